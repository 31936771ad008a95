"""The signatures of Paddle's operators and kernels.

Its wheel has no YAML, but three sets of headers that were generated from it or written to it:
api.h has the arguments of each eager operator, pd_op.h the names of outputs and the gradient
operators, and the kernels' own headers the forms that no operator calls.
"""

from __future__ import annotations

import ast
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phi_codegen.cpp import SourceSet
from phi_codegen.drift.headers import declarations_by_kernel, installed_include_root
from phi_codegen.drift.reference import loose_name, read_function
from phi_codegen.spec import Operator

_API_HEADERS = "paddle/phi/api/include/api.h", "paddle/phi/api/include/fused_api.h"
_OP_HEADER = "paddle/fluid/pir/dialect/operator/ir/pd_op.h"
_KERNEL_FOLDERS = "paddle/phi/kernels", "paddle/phi/kernels/legacy"
_FUNCTION = re.compile(r"^PADDLE_API .*? (\w+)\((.*)\);$", re.MULTILINE)
_COMMA_OUTSIDE_BRACES = re.compile(r", (?![^{]*\})")
_PARAMETER = re.compile(r"(.*?) ?(\w+)(?: ?= ?(.*))?")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # as the YAML spells it; a kernel's output is "Tensor*"
    default: Any = None  # None if there is none, or if it is no literal
    optional: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("Tensor")


Parameters = tuple[Parameter, ...]


def _read(relative: str) -> str:
    root = installed_include_root()
    return (root / relative).read_text() if root and (root / relative).is_file() else ""


def _parameter(cpp_type: str, name: str, default: str | None = None) -> Parameter:
    plain = re.sub(r"\bconst |&|\b(paddle|phi|std|pir)::|Dense", "", cpp_type).strip()
    plain, optional = re.subn(r"^optional<(.*)>$", r"\1", plain)
    plain = re.sub(r"^vector<(.*?)\*?>$", r"\1[]", plain).replace("string", "str")
    return Parameter(name, plain.replace("Value", "Tensor"), _literal(default), bool(optional))


def _literal(text: str | None) -> Any:
    if text is None or text.startswith("DataType::"):
        return text and text.removeprefix("DataType::").lower()
    if not text.startswith('"'):
        text = re.sub(r"(?<=[\d.])[fL]\b", "", text).replace("{", "[").replace("}", "]")
        text = text.replace("true", "True").replace("false", "False")
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None


def _parameters(text: str) -> Parameters:
    matches = map(_PARAMETER.fullmatch, _COMMA_OUTSIDE_BRACES.split(text))
    return tuple(_parameter(*match.groups()) for match in matches if match)


@functools.cache
def eager_operators() -> dict[str, Parameters]:
    """The arguments of the forward operators in paddle._C_ops."""
    return {
        name: _parameters(re.sub(r"(, )?paddle::optional<[^&]*> predefined_out.*", "", text))
        for header in _API_HEADERS
        for name, text in _FUNCTION.findall(_read(header))
    }


def from_spec(op: Operator) -> Parameters:
    return tuple(
        Parameter(
            arg.name,
            re.sub(r"\(.*", "", arg.type.name),
            _literal(arg.default.text) if arg.default else None,
            arg.optional,
        )
        for arg in op.args
    )


@functools.cache
def _op_classes() -> dict[str, str]:
    parts = re.split(r'name\(\) \{ return "pd_op\.(\w+)"; \}', _read(_OP_HEADER))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def output_names(op: str) -> list[str]:
    return re.findall(r"(\w+)\(\) \{ return result\(", _op_classes().get(op, ""))


def gradient_parameters(op: str) -> Parameters:
    """Empty if the headers do not have this operator."""
    found = re.search(r"void Build\([^,]*,[^,]*, (.*)\);", _op_classes().get(op, ""))
    return _parameters(re.sub(r"(Value \w+)_\b", r"\1", found[1])) if found else ()


def form_parameters(kernel: str) -> Parameters | None:
    """Those of a kernel such as add_raw, after the context."""
    return _forms().get(loose_name(kernel))


@functools.cache
def _forms() -> dict[str, Parameters]:
    root = installed_include_root()
    paths: list[Path] = [p for f in _KERNEL_FOLDERS if root for p in sorted((root / f).glob("*.h"))]
    marks = re.compile(rb"(Raw|Infer)Kernel")
    headers = SourceSet(str(path) for path in paths if marks.search(path.read_bytes()))
    return {
        loose_name(kernel): tuple(_parameter(*param) for param in function.params)
        for kernel, heads in declarations_by_kernel(headers).items()
        if (function := read_function(heads[0], headers))
    }
