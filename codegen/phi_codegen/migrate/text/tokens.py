"""Tokens with matched brackets.

The syntax tree cannot tell `Handler<T> h(ctx, x);` from a function declaration, and gives up on an
`#if` inside an expression. Anything that must see every use of a name therefore reads tokens.
"""

from __future__ import annotations

import bisect
import re
from typing import NamedTuple

_COMMENT = r"//(?:\\[ \t]*\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"
_STRING = r'R"(?P<fence>[^()\s\\]{0,16})\(.*?\)(?P=fence)"|"(?:\\.|[^"\\\n])*"'
_CHARACTER = r"'(?:\\.|[^'\\\n]){1,8}'"
_TOKEN = re.compile(
    rf"(?P<comment>{_COMMENT})|(?P<string>{_STRING})|(?P<character>{_CHARACTER})"
    r"|(?P<directive>#(?:\\\n|/\*.*?\*/|[^\n])*)|(?P<name>[A-Za-z_]\w*)"
    r"|(?P<number>\.?\d(?:[eEpP][+-]|'\w|[\w.])*)"
    r"|(?P<symbol><<=|>>=|::|->|\+\+|--|&&|\|\||<<|[-+*/%&|^!=<>]=|[^\s\\])",
    re.DOTALL | re.ASCII,
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}
WORD = re.compile(r"\b[A-Za-z_]\w*", re.ASCII)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


_NO_TOKEN = Token("none", "", -1, -1)


def squeeze(text: str) -> str:
    """The text without white space, to compare code that was formatted differently."""
    return "".join(text.split())


def on_one_line(code: str) -> str:
    """Without comments, and with single spaces outside its literals."""
    tokens, end, parts = Tokens(code).items, 0, list[str]()
    for token in tokens:
        parts.append(" " * (bool(parts) and token.start > end) + code[token.start : token.end])
        end = token.end
    return "".join(parts)


class Tokens:
    def __init__(self, text: str, start: int = 0, end: int | None = None) -> None:
        self.source = text
        self.items = [
            Token._make((found.lastgroup, found[0], *found.span()))
            for found in _TOKEN.finditer(text, start, len(text) if end is None else end)
            if found.lastgroup != "comment"
        ]
        self._starts = [token.start for token in self.items]
        self.partner: dict[int, int] = {}
        self.enclosing: list[int] = []
        opened: list[int] = []
        for index, token in enumerate(self.items):
            if opened and _CLOSERS.get(token.text) == self.items[opened[-1]].text:
                self.partner[index] = opened.pop()
                self.partner[self.partner[index]] = index
            self.enclosing.append(opened[-1] if opened else -1)
            if token.text in ("(", "[", "{"):
                opened.append(index)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Token:
        return self.items[index] if 0 <= index < len(self.items) else _NO_TOKEN

    def at(self, offset: int) -> int:
        """The index of the first token that starts at or after `offset`."""
        return bisect.bisect_left(self._starts, offset)

    def texts(self, first: int, last: int) -> list[str]:
        return [token.text for token in self.items[max(first, 0) : last + 1]]

    def spelling(self, first: int, last: int) -> str:
        return self.source[self[first].start : self[last].end] if first <= last else ""

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self[first].start, self[last].end

    def is_plain_name(self, index: int) -> bool:
        """Whether this is a name that a local variable could capture: not a member or a scope."""
        return (
            self[index].kind == "name"
            and self[index - 1].text not in (".", "->", "::", "template")
            and self[index + 1].text != "::"
        )

    def angle_partner(self, index: int) -> int | None:
        """The other end of the template argument list that opens or closes at `index`."""
        step = 1 if self[index].text == "<" else -1
        depth = 0
        while True:
            text = self[index].text
            if text in ("<", ">"):
                depth += step if text == "<" else -step
                if depth == 0:
                    return index
            elif text in (("(", "[") if step == 1 else (")", "]")) and index in self.partner:
                index = self.partner[index]
            elif text in ("", ";", "{", "}", "(", ")", "[", "]", "&&", "||", "?", "<<", ".", "->"):
                return None
            index += step

    def arguments(self, opener: int) -> list[tuple[int, int]]:
        """The first and last token of each comma-separated item inside a bracket."""
        closer = (
            self.angle_partner(opener) if self[opener].text == "<" else self.partner.get(opener)
        )
        if closer is None or closer == opener + 1:
            return []
        items, first, index = [], opener + 1, opener + 1
        while index < closer:
            text = self[index].text
            if text == ",":
                items.append((first, index - 1))
                first = index + 1
            elif text == "<" and self[index - 1].kind == "name":
                index = self.angle_partner(index) or index
            else:
                index = max(index, self.partner.get(index, index))
            index += 1
        return [*items, (first, closer - 1)]

    def name_before(self, index: int) -> int | None:
        """The name that ends just before `index`, looking past its template arguments."""
        index -= 1
        if self[index].text == ">":
            index = (self.angle_partner(index) or 0) - 1
        return index if self[index].kind == "name" else None

    def string(self, first: int, last: int) -> str | None:
        """The value of adjacent plain string literals, or None for anything else."""
        parts = self.items[first : last + 1]
        if parts and all(part.text[0] == '"' and "\\" not in part.text for part in parts):
            return "".join(part.text[1:-1] for part in parts)
        return None

    def variable_name(self, first: int, last: int) -> str | None:
        """The value of `"X"`, or of `GradVarName("X")` as Paddle spells it: `X@GRAD`."""
        opener = self.partner.get(last)
        if opener is not None and self[opener - 1].text == "GradVarName":
            if set(self.texts(first, opener - 2)) <= {"::", "paddle", "framework", "phi"}:
                inner = self.variable_name(opener + 1, last - 1)
                return inner and inner + "@GRAD"
            return None
        return self.string(first, last)
