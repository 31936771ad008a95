"""How many values a function returns, where its `return` statements show it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from phi_codegen.cpp.bodies import body_span
from phi_codegen.cpp.masking import blank, closing_bracket, split_call, split_items
from phi_codegen.cpp.source_file import FunctionHead
from phi_codegen.cpp.sources import SourceSet
from phi_codegen.diagnostics import Location

# A lambda or a local class has returns of its own.
_INNER_BODY = re.compile(
    rb"\[(?:[\s&=,*\w]*+)\]\s*+(?:<[^<>]*+>\s*+)?(?:\((?:[^()]|\([^()]*+\))*+\))?[\w\s]*+"
    rb"(?:->[^;{}]*+)?\{|\b(?:struct|class)\b[^;(){}]*+\{"
)
_RETURN = re.compile(rb"\breturn\b\s*+([^;]*+);")
_AFTER_THROW = re.compile(rb"(?:THROW|\bthrow|\babort|\bexit|\bassert)\b[^;{}]*+;\s*+$")
_LIST = re.compile(rb"(?:(?:std::)?vector\s*<[\w\s:<>]*>\s*)?\{(.*)\}\s*", re.DOTALL)
_CALL = re.compile(rb"((?:\w+::)*\w+)\s*(?:<[^;()]*>\s*)?(?=\()")
_TEMPLATE_ARGUMENTS = re.compile(rb"(?<=\w)<[\w\s:,*&]*+>")
# `{3, x}` and `{v.begin(), v.end()}` call other constructors, and a macro can be several items.
_NO_ITEM = re.compile(rb"\d+\w*|.*\.(?:size|c?begin)\(\)(?:\s*[-+].*)?|[A-Z_]{2}[A-Z_\d]*(?:\(.*)?")
_MAKER = rb"paddle::(?:experimental::)?(?:(?:empty|full|zeros|ones)(?:_like)?|Tensor)\s*\("
_ONE_VALUE = re.compile(
    rb"%b.*|(?:\w+::)*DataType::\w+|\{(?:.*,)?\s*(?:-?\d+|\w+\[\d\])\s*(?:,.*)?\}" % _MAKER,
    re.DOTALL,
)
_MAX_CALL_DEPTH = 3


class Return(NamedTuple):
    values: int | None  # None: the statement does not show it
    location: Location


def returns_of(head: FunctionHead, sources: SourceSet) -> list[Return]:
    """A call of one of the sources' functions stands for that function's returns."""
    return list(_returns(head, sources, {head}, 0))


def _returns(
    head: FunctionHead, sources: SourceSet, seen: set[FunctionHead], depth: int
) -> Iterator[Return]:
    span = body_span(head)
    if span is None:
        yield Return(None, head.location)
        return
    body = _without_inner_bodies(head.file.code[span[0] : span[1]])
    for statement in _RETURN.finditer(body):
        if _AFTER_THROW.search(body, max(0, statement.start() - 1000), statement.start()):
            continue
        callee = _callee(statement[1], head, sources) if depth < _MAX_CALL_DEPTH else None
        if callee is None:
            location = head.file.locate(span[0] + statement.start())
            yield Return(_count(statement[1], head.parameters + body), location)
        elif callee not in seen:
            seen.add(callee)
            yield from _returns(callee, sources, seen, depth + 1)


def _without_inner_bodies(body: bytes) -> bytes:
    position = 0
    while inner := _INNER_BODY.search(body, position):
        position = closing_bracket(body, inner.end())
        body = body[: inner.end()] + blank(body[inner.end() : position]) + body[position:]
    return body


def _callee(expression: bytes, caller: FunctionHead, sources: SourceSet) -> FunctionHead | None:
    name = _CALL.match(expression)
    call = split_call(expression, name.end()) if name else None
    if name is None or call is None or expression[call[1] :].strip():
        return None
    heads = sources.definitions_of(caller.file, name[1].decode(), caller.scope)
    is_one = len(heads) == 1 and b"vector" in heads[0].returns
    return heads[0] if is_one else None


def _count(expression: bytes, function: bytes) -> int | None:
    braces = _LIST.fullmatch(expression)
    if braces is None or b"#" in expression or b"..." in expression:
        return None
    items = split_items(_TEMPLATE_ARGUMENTS.sub(b"", _TEMPLATE_ARGUMENTS.sub(b"", braces[1])))
    if any(_NO_ITEM.fullmatch(item) for item in items):
        return None
    # `{all}` copies a whole list.
    return len(items) if len(items) != 1 or _is_one_value(items[0], function) else None


def _is_one_value(item: bytes, function: bytes) -> bool:
    if not re.fullmatch(rb"\w+", item):
        return bool(_ONE_VALUE.fullmatch(item))
    typed = rb"(?:\bTensor|\bDataType|\bvector\s*<\s*int64_t\s*>)[\s&]*\b%b\b" % item
    return bool(re.search(rb"%b|\bauto\s+%b\s*=\s*%b" % (typed, item, _MAKER), function))
