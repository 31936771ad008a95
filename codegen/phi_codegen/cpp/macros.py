"""Macro definitions and their expansion, on masked text."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from phi_codegen.cpp.masking import spell, split_call

MAX_EXPANSION_DEPTH = 64
MAX_EXPANSION_BYTES = 4_000_000
MAX_VARIANTS = 16

_DEFINE = re.compile(rb"\s*#\s*define\s+(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_CONTINUATION = re.compile(rb"\\[ \t]*\r?\n")
_WORD = re.compile(rb"\b[A-Za-z_]\w*")
_BODY_TOKEN = re.compile(rb"\s*##\s*|#\s*\w+|\w+")
_OPENING = re.compile(rb"\s*\(")
_LAST_WORD = re.compile(rb"\b[A-Za-z_]\w*+\s*+$")
_COMMA_BEFORE_REST = re.compile(rb", ?## ?__VA_ARGS__\b")
_IF_REST = re.compile(rb"\b__VA_OPT__ ?\(((?:[^()]|\([^()]*+\))*+)\)")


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
    alternatives: tuple[Macro, ...] = ()  # what other branches of an #if make of it

    def or_else(self, other: Macro | None) -> Macro:
        if other is None:
            return self
        every = (self, *self.alternatives, other, *other.alternatives)
        _, *rest = dict.fromkeys(replace(macro, alternatives=()) for macro in every)
        return replace(self, alternatives=tuple(rest[:MAX_VARIANTS]))


def parse_define(directive: bytes) -> Macro | None:
    match = _DEFINE.match(_CONTINUATION.sub(b" ", directive))
    if match is None:
        return None
    name, params, body = match.groups()
    names = None if params is None else tuple(b"".join(p.split()) for p in params.split(b","))
    return Macro(name, names, b" ".join(body.split()))


class Expander:
    """Expands the macros of one file, within one budget."""

    def __init__(
        self,
        lookup: Callable[[bytes], Macro | None],
        stringify: Callable[[bytes], bytes] = lambda _: b'""',
    ) -> None:
        self._lookup = lookup
        self._stringify = stringify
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
                call = _call_at(text, end)
                if call is None:
                    continue
                body, end = self._substitute(macro, call[0], active, depth), call[1]
            self._spend(len(body))
            body = self.expand(body, (*active, macro.name), depth + 1)
            # It may end with the name of a macro whose arguments follow it in the text.
            if (last := self._macro_at_end(body)) and (call := _call_at(text, end)):
                called = self.expand(last[0] + text[end : call[1]], active, depth + 1)
                body, end = body[: last.start()] + called, call[1]
            pieces += [text[done : word.start()], body]
            done = end
        return b"".join([*pieces, text[done:]])

    def _macro_at_end(self, text: bytes) -> re.Match[bytes] | None:
        last = _LAST_WORD.search(text, max(0, len(text) - 256))
        macro = self._lookup(last[0].rstrip()) if last else None
        return last if macro and macro.params is not None else None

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
        has_rest = bool(values.get(b"__VA_ARGS__"))
        body = _COMMA_BEFORE_REST.sub(b", __VA_ARGS__" if has_rest else b"", macro.body)
        body = _IF_REST.sub(rb"\1" if has_rest else b"", body)

        def value_of(token: re.Match[bytes]) -> bytes:
            text = token[0]
            if b"##" in text:
                return b""
            if text.startswith(b"#"):
                return self._stringify(values.get(text[1:].strip(), b""))
            if text not in values:
                return text
            self._spend(len(values[text]))
            before, after = (
                body[max(0, token.start() - 3) : token.start()],
                body[token.end() : token.end() + 3],
            )
            is_pasted = b"##" in before or b"##" in after
            return values[text] if is_pasted else self.expand(values[text], active, depth + 1)

        return _BODY_TOKEN.sub(value_of, body)


def _call_at(text: bytes, position: int) -> tuple[list[bytes], int] | None:
    opening = _OPENING.match(text, position)
    return split_call(text, opening.end() - 1) if opening else None


class VariantExpander:
    """Expands a text once for each choice among the definitions that an #if gives its macros."""

    def __init__(self, lookup: Callable[[bytes], Macro | None]) -> None:
        self._lookup = lookup
        self._chosen: dict[bytes, Macro] = {}
        self._open: dict[bytes, Macro] = {}
        # Two budgets, so that the further variants cannot stop the reading of a file.
        self._first, self._further = Expander(self._choose, spell), Expander(self._choose, spell)

    def expand(self, text: bytes) -> list[bytes]:
        """The first takes each macro's last definition."""
        variants: list[bytes] = []
        choices: list[dict[bytes, Macro]] = [{}]
        for chosen in choices:
            self._chosen, self._open = chosen, {}
            if chosen:
                with suppress(ExpansionLimitError):
                    variants.append(self._further.expand(text))
            else:
                variants.append(self._first.expand(text))
            for name, macro in self._open.items():
                further = (chosen | {name: other} for other in macro.alternatives)
                choices += [choice for choice in further if choice not in choices]
                del choices[MAX_VARIANTS:]
        return list(dict.fromkeys(variants))

    def _choose(self, name: bytes) -> Macro | None:
        macro = self._chosen.get(name) or self._lookup(name)
        if macro and macro.alternatives:
            self._open[name] = macro
        return macro
