"""One C++ file: its text, and what it declares at namespace scope."""

from __future__ import annotations

import bisect
import codecs
import re
from dataclasses import dataclass, field
from functools import cached_property

from phi_codegen.cpp.macros import Macro, parse_define
from phi_codegen.cpp.masking import DIRECTIVE
from phi_codegen.cpp.op_builders import OpBuilder
from phi_codegen.cpp.registrations import Registration
from phi_codegen.diagnostics import Diagnostic, Location


def encoding_problem(data: bytes) -> str | None:
    """Why this is not C++ to a compiler, as the end of a sentence about the file."""
    # Without a byte order mark, an ASCII character comes first, with a zero byte.
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and 0 not in data[:2]:
        return None
    bits = 32 if b"\0\0" in (data[:2], data[2:4]) else 16
    return f"is UTF-{bits}, which g++ does not read either; save it as UTF-8"


@dataclass(frozen=True, slots=True, eq=False)
class FunctionHead:
    """A function. Its parameters are parsed only when they are needed."""

    file: SourceFile
    scope: tuple[str, ...]
    name: str
    parameters: bytes  # masked, with the parentheses
    offset: int | None  # where `parameters` stands in the file; None if a macro wrote it
    location: Location
    is_definition: bool
    template_arity: int  # 0 if it is no template
    is_conditional: bool  # an #if stands among the parameters
    returns: bytes = b"void"  # as written; empty if a macro hides it

    @property
    def qualified_name(self) -> str:
        return "::".join((*self.scope, self.name))


@dataclass(eq=False)
class SourceFile:
    path: str
    data: bytes
    code: bytes = b""  # `data` masked, and without what `#if 0` turns off
    functions: dict[str, list[FunctionHead]] = field(default_factory=dict)
    value_functions: dict[str, list[FunctionHead]] = field(default_factory=dict)  # not void
    registrations: list[Registration] = field(default_factory=list)
    op_builders: list[OpBuilder] = field(default_factory=list)
    # Every namespace, and every other statement in one, with the namespaces around it.
    namespaces: set[tuple[str, ...]] = field(default_factory=set)
    statements: list[tuple[tuple[str, ...], bytes]] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)  # using and typedef
    macros: dict[bytes, Macro] = field(default_factory=dict)
    includes: list[str] = field(default_factory=list)
    problems: list[Diagnostic] = field(default_factory=list)

    def locate(self, offset: int) -> Location:
        line = bisect.bisect_right(self._line_starts, offset)
        before = self.data[self._line_starts[line - 1] : offset]
        return Location(self.path, line, len(before.decode("utf-8-sig", "replace")) + 1)

    def offset_of(self, location: Location) -> int:
        start = self._line_starts[location.line - 1]
        offsets = range(start, len(self.data))
        return start + bisect.bisect_left(offsets, location, key=self.locate)

    @cached_property
    def every_macro(self) -> list[Macro]:
        """Unlike `macros`, with those that are undefined or redefined further down."""
        directives = DIRECTIVE.finditer(self.code)
        return [macro for directive in directives if (macro := parse_define(directive[0]))]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(rb"\r\n?|\n", self.data))]
