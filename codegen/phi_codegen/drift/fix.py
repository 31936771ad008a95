"""Rewrites drifted parameter lists. Names, comments and bodies stay as the author wrote them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from phi_codegen.cpp import FunctionHead, Parameter, SourceFile, SourceSet
from phi_codegen.cpp.masking import mask
from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.diagnostics import Diagnostic, Severity
from phi_codegen.drift.alignment import Difference, Kind
from phi_codegen.drift.check import Verdict
from phi_codegen.drift.reference import KernelFunction, read_function
from phi_codegen.in_place import Change, apply_changes

_COMMENT = re.compile(rb"//(?:[^\r\n\\]|\\\r?\n|\\)*|/\*.*?\*/", re.DOTALL)

Edit = tuple[int, int, bytes]


@dataclass
class Repair:
    edits: dict[SourceFile, set[Edit]] = field(default_factory=dict)
    notes: list[Diagnostic] = field(default_factory=list)


def plan_repair(sources: SourceSet, verdicts: Sequence[Verdict]) -> Repair:
    uses: dict[FunctionHead, list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.function:
            uses.setdefault(verdict.function.head, []).append(verdict)
    repair = Repair()
    for head, group in uses.items():
        drifting = [use for use in group if use.drifts]
        if not drifting:
            continue
        verdict = drifting[0]
        kernel = verdict.registration.kernel
        copies = _copies(sources, verdict)
        if obstacle := _obstacle(sources, copies, group):
            message = f"{kernel}: {head.name} is not rewritten, because {obstacle}"
            repair.notes.append(
                Diagnostic(head.location, Severity.NOTE, "not-fixed", message, kernel)
            )
            continue
        for function in copies:
            start = function.head.offset
            assert start is not None
            edit = (start, start + len(function.head.parameters), _rewrite(function, verdict))
            repair.edits.setdefault(function.head.file, set()).add(edit)
        repair.notes.append(_fixed_note(verdict))
    return repair


def apply_repair(repair: Repair) -> None:
    changes = []
    for file, edits in repair.edits.items():
        data = file.data
        for start, end, text in sorted(edits, reverse=True):
            data = data[:start] + text + data[end:]
        changes.append(Change(Path(file.path), file.to_bytes(file.data), file.to_bytes(data)))
    apply_changes(changes)


def _copies(sources: SourceSet, verdict: Verdict) -> list[KernelFunction]:
    """The function, and every declaration of it."""
    assert verdict.function is not None
    head, types = verdict.function.head, [param.type for param in verdict.function.params]
    visible = [*sources.visible_from(head.file), *sources.visible_from(verdict.file)]
    # A declaration's definition may stand beside it, in a file that nothing includes.
    if not head.is_definition:
        visible += [
            file
            for file in sources.files((head.name.encode(),))
            if head.file in sources.visible_from(file)
        ]
    others = dict.fromkeys(
        other
        for file in visible
        for other in file.functions.get(head.name, ())
        if other is not head
        and (other.scope, other.template_arity) == (head.scope, head.template_arity)
    )
    functions = (read_function(other, sources) for other in others)
    return [
        verdict.function,
        *(
            other
            for other in functions
            if other and [param.type for param in other.params] == types
        ),
    ]


def _obstacle(
    sources: SourceSet, copies: Sequence[KernelFunction], uses: Sequence[Verdict]
) -> str | None:
    wanted = {use.signature.types: use.registration.kernel for use in uses if use.signature}
    if len(wanted) > 1:
        return (
            f"it serves {' and '.join(wanted.values())}, whose parameters differ; "
            "give each its own function"
        )
    for function in copies:
        head = function.head
        if head.offset is None:
            return f"a macro writes it at {head.location}; change the macro"
        if head.is_conditional or function.context is None:
            return (
                f"its parameters at {head.location} have an #if among them or no context; "
                "change them by hand"
            )
        if not sources.holds(head.file):
            return f"{head.file.path} declares it and is not among the sources; add that file"
        if not os.access(head.file.path, os.W_OK):
            return f"{head.file.path} is read-only"
    return None


def _to_mend(verdict: Verdict) -> list[Difference]:
    """A type that is unknown, or that the specs have no word for, stays as it is."""
    assert verdict.function and verdict.alignment
    written = verdict.function.written
    wrong = {found.location for found in verdict.diagnostics if found.code == "parameter-retyped"}
    return [
        found
        for found in verdict.alignment.drift
        if found.kind is not Kind.RETYPED or written[found.actual or 0].location in wrong
    ]


def _fixed_note(verdict: Verdict) -> Diagnostic:
    function, signature = verdict.function, verdict.signature
    assert function and signature
    changes = []
    for difference in _to_mend(verdict):
        have = None if difference.actual is None else function.params[difference.actual]
        want = None if difference.expected is None else signature.params[difference.expected]
        if have is None:
            changes.append(f"added '{want}', which the body must now honour")
        elif want is None:
            changes.append(f"removed '{have}'")
        elif difference.kind is Kind.MOVED:
            changes.append(f"moved '{have.name}'")
        else:
            changes.append(f"'{have}' is now {want.type}")
    kernel = verdict.registration.kernel
    message = (
        f"{kernel}: rewrote {function.head.name}: {'; '.join(changes)}; check its body and callers"
    )
    return Diagnostic(function.head.location, Severity.NOTE, "fixed", message, kernel)


@dataclass(frozen=True)
class _Slot:
    """One parameter's text, with the comments that belong to it."""

    text: bytes
    before: bytes = b""
    after: tuple[bytes, ...] = ()


def _rewrite(function: KernelFunction, verdict: Verdict) -> bytes:
    head, signature, alignment = function.head, verdict.signature, verdict.alignment
    assert signature and alignment and function.context and head.offset is not None
    source = head.file.data[head.offset : head.offset + len(head.parameters)]
    prefix = "" if head.scope[:1] == ("phi",) and b"phi::" not in head.parameters else "phi::"

    def spell(cpp_type: str) -> bytes:
        return with_namespace(cpp_type, prefix).encode()

    new_types = {
        function.written[found.actual]: spell(signature.params[found.expected].type)
        for found in _to_mend(verdict)
        if found.kind is Kind.RETYPED and found.actual is not None and found.expected is not None
    }
    if len(new_types) == len(_to_mend(verdict)):
        return _retype(source, (0, len(source)), new_types)

    written = (function.context, *function.written)
    context, *slots = _slots(source, written, new_types)
    paired = set(alignment.partners.values())
    taken = {function.context.name, *(function.params[index].name for index in paired)}
    result = [context]
    for index, param in enumerate(signature.params):
        if index in alignment.partners:
            result.append(slots[alignment.partners[index]])
            continue
        name = param.name
        while name and name in taken:
            name += "_"
        taken.add(name)
        result.append(_Slot((spell(param.type) + b" " + name.encode()).rstrip()))
    # The comments of a removed parameter stay, after the last one.
    orphans = [
        comment
        for index, slot in enumerate(slots)
        if index not in paired
        for comment in _COMMENT.findall(slot.before + slot.text + b" " + b"\n".join(slot.after))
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
