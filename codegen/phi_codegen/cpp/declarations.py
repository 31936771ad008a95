"""The names that a namespace-scope statement declares."""

from __future__ import annotations

import re

_BRACKETED = re.compile(rb"<[^<>()]*+>|\([^()]*+\)|\[[^\[\]]*+\]")
# A type is followed by another word; what is declared is followed by punctuation.
_DECLARED = re.compile(rb"\b([A-Za-z_]\w*+)\s*+(?=[@=,]|:(?!:)|final\b|$)")
_IN_PARENTHESES = re.compile(rb"\([\s*]*+(\w+)\s*\)\s*\(")  # void (*name)(int)
_MAX_NESTING = 16


def declared_names(head: bytes) -> list[bytes]:
    """`head` is masked, and ends before its `;` or `{`. It errs towards too many names."""
    wrapped = _IN_PARENTHESES.findall(head)
    for _ in range(_MAX_NESTING):
        head, count = _BRACKETED.subn(lambda part: b" " if part[0][:1] == b"<" else b"@", head)
        if not count:
            break
    declarators, equals, _ = head.partition(b"=")
    return wrapped + _DECLARED.findall(declarators + equals)
