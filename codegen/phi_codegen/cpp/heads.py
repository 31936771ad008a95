"""The parts of a function's head, in masked text."""

from __future__ import annotations

import re
from typing import NamedTuple

from phi_codegen.cpp.masking import blank, split_call

_VOID_FUNCTION = re.compile(rb"\bvoid\s+(?:[A-Z_]+\s+)*((?:\w+::)*)(\w+)\s*(?=\()")
_NAME = re.compile(rb"(?<![\w:])((?:\w++::)*+)(\w++)\s*+(?=\()")
_TEMPLATE = rb"template\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*+>)*+>)*+>"
_SPECIFIER = re.compile(
    _TEMPLATE + rb'|\[\[[^\]]*+\]\]|\b__\w+\s*\((?:[^()]|\([^()]*+\))*+\)|"[\s\w]*"'
    rb"|\b(?:static|inline|extern|constexpr|__\w+__|[A-Z]+_[A-Z_]+)\b(?!\s*\()"
)
_TRAILING_TYPE = re.compile(rb"[\w\s]*->(.*)", re.DOTALL)


class Head(NamedTuple):
    returns: bytes
    qualifier: tuple[str, ...]
    name: str
    name_offset: int
    parameters: bytes  # with the parentheses
    template_arity: int  # 0 if it is no template


def split_head(text: bytes) -> Head | None:
    if b"(" not in text:
        return None
    returns = b"void"
    function = _VOID_FUNCTION.search(text)
    if function is None:
        plain = _SPECIFIER.sub(lambda match: blank(match[0]), text)
        function = _NAME.search(plain)
        returns = plain[: function.start()].strip() if function else b""
    call = split_call(text, function.end()) if function else None
    if function is None or call is None or b"=" in returns or b"(" in returns:
        return None
    if trailing := returns == b"auto" and _TRAILING_TYPE.match(text, call[1]):
        returns = trailing[1].strip()
    _, is_template, before = text[: function.start()].partition(b"template")
    return Head(
        returns,
        tuple(function[1].decode().split("::")[:-1]),
        function[2].decode(),
        function.start(2),
        text[function.end() : call[1]],
        before.count(b",") + 1 if is_template else 0,
    )
