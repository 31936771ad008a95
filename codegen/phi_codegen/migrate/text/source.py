"""A C++ file as text in which one character is one byte, so that tree offsets index it."""

from __future__ import annotations

import codecs
import re
from functools import cached_property
from pathlib import Path

import tree_sitter

from phi_codegen.cpp import cpp_parser
from phi_codegen.cpp.macros import Expander, ExpansionLimitError, parse_define
from phi_codegen.cpp.masking import DIRECTIVE, blank_directives, mask
from phi_codegen.cpp.source_file import encoding_problem
from phi_codegen.migrate.findings import Todo

_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)(?:\\\n|[^\n])*", re.MULTILINE)
_LAUNCH = re.compile(rb"<<<([^;]*?)>>>(?=\s*\()")


class UnreadableError(Exception):
    pass


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("ascii", "surrogateescape")


def readable(text: str) -> str:
    """For a report: real characters in place of their bytes."""
    return to_bytes(text).decode("utf-8", "replace")


def masked(text: str) -> str:
    return to_text(mask(to_bytes(text)))


def parse(text: str) -> tree_sitter.Node:
    # The grammar lacks `= {...}` as a default argument; a call in its place has the same extent.
    data = re.sub(rb"= \{([\w\s.,+-]*)\}(?=\s*[,)])", rb"=_(\1)", to_bytes(text))
    # Nor does it know that blanks may follow the backslash that joins two lines.
    data = re.sub(rb"(\\)([ \t]+)(?=\r?\n)", rb"\2\1", data)
    # Nor does it know CUDA's `kernel<<<grid, block>>>(x)`, which reads as `kernel(grid, block)(x)`.
    return cpp_parser().parse(_LAUNCH.sub(rb"(  \1  )", _unguarded(data))).root_node


def _unguarded(data: bytes) -> bytes:
    """Blanks each `#if` without an `#else` that holds only a piece of a statement.

    The grammar takes conditionals only around whole statements, so such a piece, an `else` branch
    or a link in a chain of calls, is read as if its condition held.
    """
    if b"#endif" not in data:
        return data
    code, blanked = to_text(mask(data)), bytearray(data)
    opened: list[re.Match[str] | None] = []
    for directive in _CONDITIONAL.finditer(code):
        if directive[1] == "if":
            opened.append(directive)
        elif opened and directive[1] == "el":
            opened[-1] = None
        elif opened and (opening := opened.pop()):
            inside = code[opening.end() : directive.start()].strip()
            if re.match(r"else\b|[.,]", inside) or inside.count("{") != inside.count("}"):
                for start, end in (opening.span(), directive.span()):
                    blanked[start:end] = re.sub(rb"[^\n]", b" ", data[start:end])
    return bytes(blanked)


class Source:
    """`text` has no byte order mark, and plain newlines unless the file mixes several kinds."""

    def __init__(self, path: Path, raw: bytes) -> None:
        self.path, self.raw = path, raw
        if problem := encoding_problem(raw):
            raise UnreadableError(f"{path} {problem}")
        if b"\0" in raw:
            raise UnreadableError(f"{path} is not text: it holds a NUL byte")
        self._mark = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
        endings = set(re.findall(rb"\r\n?|\n", raw)) if b"\r" in raw else set()
        self._newline = endings.pop() if len(endings) == 1 else b"\n"
        self.text = to_text(raw.removeprefix(self._mark).replace(self._newline, b"\n"))

    def encode(self, text: str) -> bytes:
        """`text` with the mark, line ends and encoding that the file came in."""
        return self._mark + to_bytes(text).replace(b"\n", self._newline)

    @property
    def is_header(self) -> bool:
        return self.path.suffix not in (".cc", ".cpp", ".cxx", ".cu")

    @cached_property
    def folder(self) -> Path:
        return self.path.absolute().parent.resolve()

    @cached_property
    def masked(self) -> str:
        return masked(self.text)

    @cached_property
    def root(self) -> tree_sitter.Node:
        return parse(self.text)

    def of(self, node: tree_sitter.Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def todo(self, offset: int, reason: str) -> Todo:
        before = readable(self.text[self.text.rfind("\n", 0, offset) + 1 : offset])
        return Todo(str(self.path), self.line(offset), len(before) + 1, readable(reason))

    def conditions_at(self, offset: int) -> list[str]:
        """The `#if`, `#elif` or `#else` of each conditional around the offset."""
        around: list[str] = []
        for directive in _CONDITIONAL.finditer(self.masked, 0, offset):
            del around[len(around) - (directive[1] != "if") :]
            around += [directive[0]] * (directive[1] != "endif")
        return around

    def is_in_macro(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self._directives)

    @cached_property
    def _directives(self) -> list[tuple[int, int]]:
        return [each.span() for each in DIRECTIVE.finditer(to_bytes(self.masked))]


def read_source(path: Path) -> Source:
    return Source(path, path.read_bytes())


def expand_macros(source: Source) -> Source:
    """A copy, for reading only, in which the file's own macros are expanded."""
    data = to_bytes(source.text)
    defined = (parse_define(directive[0]) for directive in DIRECTIVE.finditer(data))
    macros = {macro.name: macro for macro in defined if macro}
    try:
        return Source(source.path, Expander(macros.get).expand(blank_directives(data)))
    except ExpansionLimitError:
        return source
