"""What a function's body does with a name.

It reads masked text, not a syntax tree, so a body may be in any dialect and hold any #if.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from phi_codegen.cpp.macros import ExpansionLimitError, VariantExpander
from phi_codegen.cpp.masking import DIRECTIVE, blank_directives, closing_bracket
from phi_codegen.cpp.source_file import FunctionHead, SourceFile
from phi_codegen.cpp.sources import SourceSet

_OPENING = re.compile(rb"[^;{}()]*+\{")
_BRACE_OR_DIRECTIVE = re.compile(rb"[{}]|" + DIRECTIVE.pattern, re.MULTILINE)
_INCLUDE = re.compile(rb"^[ \t]*#\s*include\b", re.MULTILINE)
_CONTEXT_BYTES = 200
_MEMBER_OF = re.compile(rb"(?:\.|(?<!-)->|::)(?: ?template)?$")
_WORD_BEFORE = re.compile(rb"\b[A-Za-z_]\w*$")
_BEFORE_EXPRESSION = frozenset(
    b"return else case do throw delete sizeof not and or xor bitand bitor compl not_eq".split()
)
_TYPE_BEFORE = re.compile(
    rb"(?:^|[;{}(])(?: ?(?:const|static))* ?(?!return\b)[\w:]+(?:<[^;()]*>[ &*]*| ?[&*]+)$"
)


@dataclass(frozen=True, slots=True)
class Mention:
    """A name, between the text around it, in which each run of white space is one space."""

    before: bytes
    after: bytes

    @property
    def is_read(self) -> bool:
        is_assigned = re.match(rb"=(?!=)", self.after) and not self.before.endswith(b"*")
        return not is_assigned and not re.search(rb"\b(?:sizeof|decltype) ?\(?$", self.before)

    @property
    def is_declaration(self) -> bool:
        if word := _WORD_BEFORE.search(self.before):
            return word[0] not in _BEFORE_EXPRESSION
        return bool(_TYPE_BEFORE.search(self.before) and re.match(rb"=(?!=)|[;:{(]", self.after))


@dataclass(frozen=True, slots=True)
class Body:
    written: bytes  # masked, with the braces
    expansions: tuple[bytes, ...]  # by each choice among its macros; none if they are too long

    @property
    def is_whole(self) -> bool:
        """Whether all of its code is in sight."""
        return bool(self.expansions) and not _INCLUDE.search(self.written)

    def names(self, name: str) -> bool:
        """Whether the name stands for anything but a member: a parameter, a local or a global."""
        return any(any(_mentions(text, name)) for text in (self.written, *self.expansions))

    def uses(self, parameter: str) -> list[Mention]:
        """The mentions that no local of the same name hides, once macros are expanded."""
        found = []
        for text in self.expansions or (blank_directives(self.written),):
            hidden_until = 0
            for offset, mention in _mentions(text, parameter):
                if offset < hidden_until:
                    continue
                if mention.is_declaration:
                    hidden_until = _scope_end(text, offset)
                else:
                    found.append(mention)
        return found


def read_body(file: SourceFile, offset: int, sources: SourceSet) -> Body | None:
    """The body after the parameter list that ends at `offset`; None for a declaration."""
    written = block_after(file.code, offset)
    return None if written is None else Body(written, expand(written, file, sources))


def expand(text: bytes, file: SourceFile, sources: SourceSet) -> tuple[bytes, ...]:
    """A part of `file` under every macro that it or its headers ever define."""
    with suppress(ExpansionLimitError):
        return tuple(VariantExpander(sources.macros_of(file).get).expand(blank_directives(text)))
    return ()


def body_span(head: FunctionHead) -> tuple[int, int] | None:
    """None if a macro wrote the head, or an #if cuts the body in two."""
    if head.offset is None:
        return None
    code, end = head.file.code, head.offset + len(head.parameters)
    block, start = block_after(code, end), code.find(b"{", end)
    return (start, start + len(block)) if block and code.startswith(block, start) else None


def block_after(code: bytes, offset: int) -> bytes | None:
    """The braces that open next, before any semicolon, and what they hold."""
    opening = _OPENING.match(code, offset)
    if opening is None:
        return None
    pieces, start, depth = [], opening.end() - 1, 0
    depth_at_if: list[int] = []
    # The head may stand in one branch of an #if. The other branches are then no part of the body.
    is_other_branch = False
    for mark in _BRACE_OR_DIRECTIVE.finditer(code, start):
        keyword = mark[0].lstrip(b" \t#")
        if keyword.startswith(b"if"):
            depth_at_if.append(depth)
        elif keyword.startswith(b"el") and depth_at_if:
            depth = depth_at_if[-1]
        elif keyword.startswith(b"el") and not is_other_branch:
            pieces.append(code[start : mark.start()])
            is_other_branch = True
        elif keyword.startswith(b"endif") and depth_at_if:
            depth_at_if.pop()
        elif keyword.startswith(b"endif") and is_other_branch:
            start, is_other_branch = mark.end(), False
        elif not is_other_branch:
            depth += (keyword == b"{") - (keyword == b"}")
            if depth == 0 and not depth_at_if:
                return b"".join([*pieces, code[start : mark.end()]])
    return b"".join([*pieces, code[start:]])


def mention_at(text: bytes, start: int, end: int) -> Mention:
    before, after = text[max(0, start - _CONTEXT_BYTES) : start], text[end : end + _CONTEXT_BYTES]
    return Mention(b" ".join(before.split()), b" ".join(after.split()))


def _mentions(text: bytes, name: str) -> Iterator[tuple[int, Mention]]:
    pattern = rb"(?<![\w\x80-\xff])%b(?![\w\x80-\xff])" % re.escape(name.encode())
    for word in re.finditer(pattern, text) if name else ():
        mention = mention_at(text, *word.span())
        if not _MEMBER_OF.search(mention.before):
            yield word.start(), mention


def _scope_end(text: bytes, declaration: int) -> int:
    end = closing_bracket(text, declaration)
    if text[end : end + 1] != b")":
        return end
    # A loop's variable, or a lambda's parameter, lasts through the statement that follows.
    following = re.compile(rb"[;{]").search(text, end)
    if following is None:
        return len(text)
    return closing_bracket(text, following.end()) if following[0] == b"{" else following.end()
