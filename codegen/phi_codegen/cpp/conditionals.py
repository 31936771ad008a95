"""What `#if` makes of masked text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from phi_codegen.cpp.macros import MAX_VARIANTS
from phi_codegen.cpp.masking import DIRECTIVE, blank, blank_directives

_KEYWORD = re.compile(rb"\s*#\s*(\w*)\s*(.*)", re.DOTALL)
_MAX_CHOICES = 32


def split_directive(directive: bytes) -> tuple[bytes, bytes]:
    match = _KEYWORD.match(directive)
    assert match is not None
    return match[1], match[2].strip()


def blank_disabled(masked: bytes) -> bytes:
    """Blanks what `#if 0` turns off, and the `#else` of an `#if 1`."""
    if not re.search(rb"#\s*if\s+[01]\s", masked):
        return masked
    text = bytearray(masked)
    conditions: list[tuple[bytes, int | None]] = []
    for directive in DIRECTIVE.finditer(masked):
        keyword, rest = split_directive(directive[0])
        if keyword.startswith(b"if"):
            conditions.append((rest, directive.end() if rest == b"0" else None))
        elif conditions and keyword.startswith((b"el", b"endif")):
            condition, off_since = conditions.pop()
            if off_since is not None:
                text[off_since : directive.start()] = blank(masked[off_since : directive.start()])
            if keyword != b"endif":
                conditions.append((condition, directive.end() if condition == b"1" else None))
    return bytes(text)


def branches(statement: bytes) -> list[bytes]:
    """The statement under each choice among its conditions. It may start inside a branch."""
    return list(dict.fromkeys(islice(_choices(statement, {}), MAX_VARIANTS)))


def _choices(statement: bytes, chosen: dict[bytes, bool]) -> Iterator[bytes]:
    kept, start = [], 0
    # For each open #if: whether this branch is on, and whether any has been.
    levels = [(True, True)]
    for directive in DIRECTIVE.finditer(statement):
        if all(is_on for is_on, _ in levels):
            kept.append(statement[start : directive.start()])
        start = directive.end()
        keyword, condition = split_directive(directive[0])
        if keyword == b"endif":
            levels = levels[:-1] or [(True, True)]
        elif keyword.startswith((b"if", b"el")):
            was_on = keyword.startswith(b"el") and levels.pop()[1]
            if keyword != b"else" and condition not in chosen and len(chosen) < _MAX_CHOICES:
                for value in (True, False):
                    yield from _choices(statement, chosen | {condition: value})
                return
            holds = keyword == b"else" or chosen.get(condition, True) != keyword.endswith(b"ndef")
            levels.append((holds and not was_on, holds or was_on))
    if all(is_on for is_on, _ in levels):
        kept.append(statement[start:])
    yield blank_directives(b"".join(kept))


def conditions_at(masked: bytes, offset: int) -> list[bytes]:
    """What the `#if`s around `offset` test, without an include guard or an `#if 1`."""
    levels: list[bytes] = []
    for directive in DIRECTIVE.finditer(masked, 0, offset):
        keyword, rest = split_directive(directive[0])
        if keyword.startswith(b"if"):
            levels.append(rest)
        elif levels and keyword.startswith(b"elif"):
            levels[-1] += b" " + rest
        elif levels and keyword == b"endif":
            levels.pop()
        elif levels and keyword == b"define" and rest.split()[:1] == levels[-1:]:
            levels[-1] = b""
    return [level for level in levels if level not in (b"", b"0", b"1")]
