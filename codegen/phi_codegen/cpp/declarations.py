"""The names that a namespace-scope statement declares."""

from __future__ import annotations

import re

_BRACKETED = re.compile(rb"<[^<>()]*+>|\([^()]*+\)|\[[^\[\]]*+\]")
# A type is followed by another word; what is declared is followed by punctuation.
_DECLARED = re.compile(rb"\b([A-Za-z_]\w*+)\s*+(?=[@=,]|:(?!:)|final\b|$)")
_FUNCTION_POINTER = re.compile(rb"\(\s*\*\s*(\w+)\s*\)")
_MAX_NESTING = 16


def declared_names(head: bytes) -> list[bytes]:
    """`head` is masked, and ends before its `;` or `{`. It errs towards too many names."""
    pointers = _FUNCTION_POINTER.findall(head)
    for _ in range(_MAX_NESTING):
        head, count = _BRACKETED.subn(lambda part: b" " if part[0][:1] == b"<" else b"@", head)
        if not count:
            break
    declarators, equals, _ = head.partition(b"=")
    return pointers + _DECLARED.findall(declarators + equals)
