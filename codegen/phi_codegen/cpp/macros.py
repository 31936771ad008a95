"""Macro definitions and their expansion, on masked text."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from phi_codegen.cpp.masking import split_call

MAX_EXPANSION_DEPTH = 64
MAX_EXPANSION_BYTES = 4_000_000

_DEFINE = re.compile(rb"\s*#\s*define\s+(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_CONTINUATION = re.compile(rb"\\\r?\n")
_WORD = re.compile(rb"\b[A-Za-z_]\w*")
_BODY_TOKEN = re.compile(rb"\s*##\s*|#\s*\w+|\w+")
_OPENING = re.compile(rb"\s*\(")


class ExpansionLimitError(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"macros expand past the limit of {MAX_EXPANSION_DEPTH} levels or "
            f"{MAX_EXPANSION_BYTES:,} bytes a file"
        )


@dataclass(frozen=True, slots=True)
class Macro:
    name: bytes
    params: tuple[bytes, ...] | None  # None: it takes no parentheses
    body: bytes


def parse_define(directive: bytes) -> Macro | None:
    match = _DEFINE.match(_CONTINUATION.sub(b" ", directive))
    if match is None:
        return None
    name, params, body = match.groups()
    names = None if params is None else tuple(b"".join(p.split()) for p in params.split(b","))
    return Macro(name, names, b" ".join(body.split()))


class Expander:
    """Expands the macros of one file, within one budget."""

    def __init__(self, lookup: Callable[[bytes], Macro | None]) -> None:
        self._lookup = lookup
        self._budget = MAX_EXPANSION_BYTES

    def expand(self, text: bytes, active: tuple[bytes, ...] = (), depth: int = 0) -> bytes:
        if depth > MAX_EXPANSION_DEPTH:
            raise ExpansionLimitError
        pieces, done = [], 0
        for word in _WORD.finditer(text):
            macro = self._lookup(word[0]) if word.start() >= done else None
            if macro is None or macro.name in active:
                continue
            body, end = macro.body, word.end()
            if macro.params is not None:
                opening = _OPENING.match(text, end)
                call = split_call(text, opening.end() - 1) if opening else None
                if call is None:
                    continue
                body, end = self._substitute(macro, call[0], active, depth), call[1]
            self._spend(len(body))
            pieces += [
                text[done : word.start()],
                self.expand(body, (*active, macro.name), depth + 1),
            ]
            done = end
        return b"".join([*pieces, text[done:]])

    def _spend(self, size: int) -> None:
        self._budget -= size + 32  # An empty expansion takes time too.
        if self._budget < 0:
            raise ExpansionLimitError

    def _substitute(
        self, macro: Macro, arguments: list[bytes], active: tuple[bytes, ...], depth: int
    ) -> bytes:
        values = {}
        for index, param in enumerate(macro.params or ()):
            if param.endswith(b"..."):
                values[param[:-3] or b"__VA_ARGS__"] = b",".join(arguments[index:]).strip()
            else:
                values[param] = b"".join(arguments[index : index + 1]).strip()

        def replace(token: re.Match[bytes]) -> bytes:
            text = token[0]
            if b"##" in text:
                return b""
            if text.startswith(b"#"):
                return b'""'
            if text not in values:
                return text
            self._spend(len(values[text]))
            before, after = (
                macro.body[max(0, token.start() - 3) : token.start()],
                macro.body[token.end() : token.end() + 3],
            )
            is_pasted = b"##" in before or b"##" in after
            return values[text] if is_pasted else self.expand(values[text], active, depth + 1)

        return _BODY_TOKEN.sub(replace, macro.body)
