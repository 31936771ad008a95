"""Byte-range edits that nest: a replacement may quote ranges that other edits change."""

from __future__ import annotations

import bisect
import re
from typing import NamedTuple

Span = tuple[int, int]
Part = str | Span
LINE_WIDTH = 80


class _Edit(NamedTuple):
    start: int
    end: int
    parts: tuple[Part, ...]


class Edits:
    def __init__(self, text: str) -> None:
        self.text = text
        self._edits: list[_Edit] = []

    def replace(self, span: Span, *parts: Part) -> None:
        # Insertions come first, in the order made; then the widest edit, which hides those inside.
        bisect.insort(
            self._edits, _Edit(*span, parts), key=lambda e: (e.start, e.end > e.start, -e.end)
        )

    def insert(self, offset: int, *parts: Part) -> None:
        self.replace((offset, offset), *parts)

    def remove_lines(self, span: Span) -> None:
        """Removes a range, with its lines if nothing else stands on them."""
        self.replace(whole_lines(self.text, span))

    def render(self, span: Span | None = None) -> str:
        return self._render(span or (0, len(self.text)), frozenset())

    def _render(self, span: Span, active: frozenset[int]) -> str:
        position, end = span
        pieces = []
        first = bisect.bisect_left(self._edits, position, key=lambda edit: edit.start)
        for number in range(first, len(self._edits)):
            edit = self._edits[number]
            if edit.start > end:
                break
            if edit.start < position or edit.end > end or number in active:
                continue
            pieces.append(self.text[position : edit.start])
            pieces += [
                part if isinstance(part, str) else self._render(part, active | {number})
                for part in edit.parts
            ]
            position = edit.end
        return "".join([*pieces, self.text[position:end]])


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def indent_at(text: str, offset: int) -> str:
    line = text[line_start(text, offset) : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def whole_lines(text: str, span: Span) -> Span:
    start, end = line_start(text, span[0]), text.find("\n", span[1]) + 1 or len(text)
    alone = not text[start : span[0]].strip() and not text[span[1] : end].strip()
    return (start, end) if alone else span


def dedent(text: str, indent: str) -> str:
    """Shifts every line but the first to the left, unless a literal may span lines."""
    if not indent or 'R"' in text or "\\\n" in text:
        return text
    return text.replace("\n" + indent, "\n")


def call_layout(head: str, items: list[str], tail: str) -> str:
    """`head` + items + `tail` on one line if that fits, else one item a line."""
    line = head + ", ".join(items) + tail
    if len(line) <= LINE_WIDTH:
        return line
    if len(head) + max(map(len, items), default=0) + len(tail) <= LINE_WIDTH:
        return head + (",\n" + " " * len(head)).join(items) + tail
    margin = "\n" + indent_at(head, len(head)) + "    "
    return head + margin + ("," + margin).join(items) + tail


def wrapped_choice(code: str, indent: str) -> str:
    """Breaks `a ? b : c` over three lines."""
    parts = re.fullmatch(r"(\S+) \? (\S+) : (.*)", code)
    return f"{parts[1]}\n{indent}    ? {parts[2]}\n{indent}    : {parts[3]}" if parts else code


def tidy(code: str) -> str:
    """Closes the gaps that removed declarations and shorter initialisers leave."""
    if 'R"' in code or "\\\n" in code:
        return code
    code = re.sub(r"\{\n\n+", "{\n", re.sub(r"\n{3,}", "\n\n", code))
    code = re.sub(r"( =)\n +dev_ctx\n? *(\.\w+\(\);)$", r"\1 dev_ctx\2", code, flags=re.MULTILINE)
    return re.sub(r"^([\w:<>*& ]+ =)\n +(&?\w+;)$", r"\1 \2", code, flags=re.MULTILINE)
