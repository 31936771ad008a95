"""Collects the findings about one custom operator."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from phi_codegen.cpp import SourceFile
from phi_codegen.cpp.op_builders import GRAD, NEW, OPTIONAL, VECTOR, OpBuilder
from phi_codegen.diagnostics import Diagnostic, Location, Severity

_WRAPPERS = {GRAD: "Grad", VECTOR: "Vec", OPTIONAL: "Optional", NEW: "New"}
_SUFFIX = re.compile(f"({'|'.join(_WRAPPERS)})")
_MAX_NAME = 120


def shown(name: str) -> str:
    """`X@VECTOR@GRAD` as it is written: `Grad(Vec("X"))`."""
    base, *suffixes = _SUFFIX.split(name[:_MAX_NAME])
    if any(suffixes[1::2]):
        return f'"{name[:_MAX_NAME]}"'
    text = f'"{base}"'
    for suffix in suffixes[::2]:
        text = f"{_WRAPPERS[suffix]}({text})"
    return text


def bare(name: str) -> str:
    return name.partition("@")[0]


def split_attr(attr: str) -> tuple[str, str]:
    name, _, cpp_type = attr.partition(":")
    return name.strip(), cpp_type.strip()


@dataclass
class Report:
    file: SourceFile
    builder: OpBuilder
    found: list[Diagnostic] = field(default_factory=list)

    def error(self, location: Location, code: str, message: str) -> None:
        self._add(location, Severity.ERROR, code, message)

    def warning(self, location: Location, code: str, message: str) -> None:
        self._add(location, Severity.WARNING, code, message)

    def at(self, method: str, name: str = "") -> Location:
        """Where the chain calls `method`, or gives it `name`; its start if a macro wrote that."""
        code = self.file.code
        start = self.file.offset_of(self.builder.location)
        end = code.find(b";", start) % (len(code) + 1)
        call = re.compile(rb"\b%b\b" % method.encode()).search(code, start, end)
        if call is None:
            return self.builder.location
        pattern = rb'"%b["@]' % re.escape(bare(name).encode())
        literal = re.compile(pattern).search(self.file.data, call.end(), end) if name else None
        return self.file.locate((literal or call).start())

    def _add(self, location: Location, severity: Severity, code: str, message: str) -> None:
        title = self.builder.title
        self.found.append(Diagnostic(location, severity, code, f"{title}: {message}", title))
