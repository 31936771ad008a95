"""The macros that hold at one point of a file: its own, and those of the headers above."""

from __future__ import annotations

import re
from collections.abc import Callable

from phi_codegen.cpp.macros import Macro
from phi_codegen.cpp.op_builders import OP_MACROS
from phi_codegen.cpp.registrations import REGISTRATION_MACROS
from phi_codegen.cpp.source_file import SourceFile

# Only such a name is looked for in headers. UNUSED stays as it is, so that a fix can keep it.
_LOOKS_LIKE_MACRO = re.compile(rb"(?!\w*UNUSED)(?:[A-Z_][A-Z\d_]+|\w*(?:KERNEL|REGISTER)\w*)")
_READ_AS_WRITTEN = {
    *REGISTRATION_MACROS, *OP_MACROS, b"PD_KERNEL", b"PD_INFER_SHAPE", b"PD_INFER_DTYPE",
}  # fmt: skip

MacroFinder = Callable[[SourceFile, bytes], Macro | None]


class MacroTable:
    def __init__(self, file: SourceFile, find_in_headers: MacroFinder) -> None:
        self._file = file
        self._find_in_headers = find_in_headers
        self._undefined: set[bytes] = set()
        self._found: dict[bytes, Macro | None] = {}

    def include(self, header: str) -> None:
        self._file.includes.append(header)
        self._found.clear()

    def define(self, macro: Macro, *, is_conditional: bool) -> None:
        earlier = self._file.macros.get(macro.name) if is_conditional else None
        self._file.macros[macro.name] = macro.or_else(earlier)
        self._found.pop(macro.name, None)

    def undefine(self, name: bytes) -> None:
        self._file.macros.pop(name, None)
        self._undefined.add(name)
        self._found.pop(name, None)

    def find(self, name: bytes) -> Macro | None:
        """None for a registration's own macro, which is read as it is written."""
        if name not in self._found:
            self._found[name] = None if name in _READ_AS_WRITTEN else self._look_up(name)
        return self._found[name]

    def _look_up(self, name: bytes) -> Macro | None:
        own = self._file.macros.get(name)
        if name in self._undefined or not _LOOKS_LIKE_MACRO.fullmatch(name):
            return own
        included = self._find_in_headers(self._file, name)
        return own.or_else(included) if own else included
