"""The text of a repaired parameter list. Names, comments and layout stay as they were written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from phi_codegen.cpp import FunctionHead, Parameter
from phi_codegen.cpp.masking import mask
from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.drift.marks import ANY_MARK, MARK
from phi_codegen.drift.reference import KernelFunction
from phi_codegen.drift.repairs import Repair

_COMMENT = re.compile(rb"//(?:[^\r\n\\]|\\[ \t]*\r?\n|\\)*|/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True)
class _Slot:
    """One parameter's text, with the comments that belong to it."""

    text: bytes
    before: bytes = b""
    after: tuple[bytes, ...] = ()


def rewrite_parameters(function: KernelFunction, repair: Repair) -> bytes:
    """The new text for `function.head.parameters`."""
    head = function.head
    assert function.context and head.offset is not None
    source = head.file.data[head.offset : head.offset + len(head.parameters)]
    prefix = "" if head.scope[:1] == ("phi",) and b"phi::" not in head.parameters else "phi::"

    def spell(cpp_type: str) -> bytes:
        return with_namespace(cpp_type, prefix).encode()

    new_types = {function.written[index]: spell(new) for index, new in repair.retyped.items()}
    if repair.only_retypes:
        return _retype(source, (0, len(source)), new_types)

    written = (function.context, *function.written)
    context, *slots = _slots(source, written, new_types)
    result = [context]
    for index in range(len(repair.signature.params)):
        if param := repair.added.get(index):
            text = spell(param.type) + b" " + param.name.encode()
            result.append(_Slot(text, after=(MARK,) if head.is_definition else ()))
        else:
            result.append(slots[repair.partners[index]])
    # The comments of a removed parameter stay, after the last one.
    orphans = [
        comment
        for index, slot in enumerate(slots)
        if index not in repair.partners.values()
        for comment in _COMMENT.findall(slot.before + slot.text + b" " + b"\n".join(slot.after))
        if not ANY_MARK.fullmatch(comment)
    ]
    result[-1] = replace(result[-1], after=(*result[-1].after, *orphans))
    return _join(result, head, source, written[0].span[0])


def _retype(source: bytes, span: tuple[int, int], new_types: dict[Parameter, bytes]) -> bytes:
    pieces, (done, end) = [], span
    for parameter in sorted(new_types, key=lambda parameter: parameter.span):
        start, stop = parameter.type_span
        if done <= start < end:
            gap = b" " if re.match(rb"\w", source[stop : stop + 1]) else b""  # `Scalar &x`
            comments = b"".join(
                b" " + comment + b"\n" * comment.startswith(b"//")
                for comment in _COMMENT.findall(source[start:stop])
            )
            pieces += [source[done:start], new_types[parameter] + comments + gap]
            done = stop
    return b"".join([*pieces, source[done:end]])


def _slots(
    source: bytes, written: Sequence[Parameter], new_types: dict[Parameter, bytes]
) -> list[_Slot]:
    masked = mask(source)
    slots = []
    before = source[1 : written[0].span[0]]
    for parameter, following in zip(
        written, [*(p.span[0] for p in written[1:]), len(source) - 1], strict=True
    ):
        end = parameter.span[1]
        # What follows the comma is this parameter's only if a line break comes before the next one.
        comma = masked.find(b",", end, following)
        line_end = masked.find(b"\n", comma, following)
        cut = following if comma < 0 else line_end if line_end >= 0 else comma + 1
        after = tuple(_COMMENT.findall(source[end:cut]))
        slots.append(_Slot(_retype(source, parameter.span, new_types), before.lstrip(), after))
        before = source[cut:following]
    return slots


def _join(slots: Sequence[_Slot], head: FunctionHead, source: bytes, first: int) -> bytes:
    data = head.file.data
    assert head.offset is not None
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    line = data[data.rfind(b"\n", 0, head.offset + first) + 1 : head.offset + first]
    line_break = newline + re.sub(rb"[^\t]", b" ", line)
    one_line = b"\n" not in source[first:]
    text = b"(" + source[1 : len(source) - len(source[1:].lstrip())]
    for index, slot in enumerate(slots):
        is_last = index == len(slots) - 1
        text += slot.before + slot.text
        comma = b"" if is_last else b","
        for comment in slot.after:
            if text.endswith(line_break):
                text += comment
            elif comment.startswith(b"//"):
                text, comma = text + comma + b"  " + comment, b""
            else:
                text += b" " + comment
            text += line_break if comment.startswith(b"//") else b""
        if not text.endswith(line_break) and not is_last:
            text += comma + (b" " if one_line else line_break)
    return text + b")"
