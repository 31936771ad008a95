"""What `gen` can write. A target is a package here with `render(specs) -> Generated`.

Free text from a spec enters a template only through one of the filters below.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import jinja2

from phi_codegen.diagnostics import Diagnostic
from phi_codegen.spec import Literal


@dataclass(frozen=True)
class Generated:
    files: Mapping[str, str]  # by path, relative to the output folder
    warnings: tuple[Diagnostic, ...] = ()
    editable: frozenset[str] = frozenset()  # stubs: once edited, they are not replaced


def cpp_string(text: str) -> str:
    """A C++ string literal, quotes included. Escapes are octal, since hex ones have no end."""
    escaped = re.sub(
        rb'["\\]|[^ -~]|(?<=\?)\?|(?<=\*)/|(?<=/)[*/]',
        lambda match: b"\\" + match[0] if match[0] in b'"\\' else b"\\%03o" % ord(match[0]),
        text.encode(),
    )
    return f'"{escaped.decode()}"'


def cpp_comment(text: str) -> str:
    """One line that is safe after `//` and inside `/* */`."""
    line = "".join(c if c.isprintable() else " " for c in text)
    line = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", " ".join(line.split()))
    return line + "." if line.endswith("\\") else line  # A last backslash would join the next line.


def cpp_literal(value: Literal) -> str:
    """A literal default as C++. A float is a double literal, and a list is in braces."""
    if isinstance(value, tuple):
        return "{" + ", ".join(map(cpp_literal, value)) + "}"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return cpp_string(value)
    if isinstance(value, float) and math.isinf(value):
        return f"{'-' if value < 0 else ''}std::numeric_limits<double>::infinity()"
    if isinstance(value, int) and not -(2**63) < value < 2**63:
        return f"({value + 1} - 1)" if value < 0 else f"{value}ULL"
    return repr(value)


def python_docstring(text: str) -> str:
    """Text that is safe between triple double quotes; line breaks stay."""
    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    return re.sub(r'\\|"(?="|\Z)|(?<=")"', r"\\\g<0>", printable)


def template_environment(package: str) -> jinja2.Environment:
    """For the templates in `package`'s `templates` folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    for escape in (cpp_string, cpp_comment, cpp_literal, python_docstring):
        environment.filters[escape.__name__] = escape
    return environment
