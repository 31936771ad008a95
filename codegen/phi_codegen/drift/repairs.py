"""Decides what `--fix` does to one function, or why it must leave the function alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from phi_codegen.cpp import FunctionHead, SourceSet
from phi_codegen.cpp.bodies import Body, block_after, expand, read_body
from phi_codegen.cpp.masking import split_call
from phi_codegen.cpp.type_names import role_of
from phi_codegen.drift.alignment import Difference, Kind, align
from phi_codegen.drift.ambiguity import anchors_of, find_doubts
from phi_codegen.drift.check import Verdict
from phi_codegen.drift.conversions import silent_change, suits_callers
from phi_codegen.drift.namesakes import Namesakes
from phi_codegen.drift.reference import KernelFunction, Param, Signature, read_function
from phi_codegen.spec import Role

_BY_INDEX = re.compile(rb"\b(Input|Attribute|Output)At\s*\((?:\s*(\d{1,9})\s*\))?")


class UnsafeRepairError(Exception):
    """Its text follows "because", and ends with what the author can do."""


@dataclass(frozen=True)
class Repair:
    functions: tuple[KernelFunction, ...]  # the definitions and declarations; all have one type
    signature: Signature
    partners: Mapping[int, int]  # expected index -> actual index
    differences: tuple[Difference, ...]  # those to mend
    added: Mapping[int, Param]  # by expected index, under a name that is free

    @property
    def retyped(self) -> dict[int, str]:
        """The new types, by actual index."""
        return {
            found.actual: self.signature.params[found.expected].type
            for found in self.differences
            if found.kind is Kind.RETYPED and found.actual is not None
            if found.expected is not None
        }

    @property
    def only_retypes(self) -> bool:
        return all(found.kind is Kind.RETYPED for found in self.differences)


def work_out_repair(sources: SourceSet, verdict: Verdict, namesakes: Namesakes) -> Repair:
    """Raises UnsafeRepairError unless every parameter, use and caller keeps its meaning."""
    assert verdict.function and verdict.signature and verdict.alignment
    signature, partners = verdict.signature, verdict.alignment.partners
    _check_one_signature(signature, namesakes.verdicts)
    functions = _same_function(sources, verdict.function, signature, namesakes.heads)
    for function in functions:
        _check_writable(sources, function)
    for each in namesakes.verdicts:
        for function in functions:
            _check_places(function, each.signature or signature, partners)
    bodies = dict(_bodies(sources, functions))
    repair = Repair(
        functions,
        signature,
        partners,
        _to_mend(verdict),
        _added(sources, signature, partners, functions, bodies),
    )
    for function, body in bodies.items():
        _check_body(sources, repair, function, body)
    _check_defaults(repair)
    _check_uses(repair, namesakes)
    for each in namesakes.verdicts:
        _check_registration(sources, repair, each)
    return repair


def _to_mend(verdict: Verdict) -> tuple[Difference, ...]:
    """A type that is unknown, or that the specs have no word for, stays as it is."""
    assert verdict.function and verdict.alignment
    written = verdict.function.written
    wrong = {found.location for found in verdict.diagnostics if found.code == "parameter-retyped"}
    return tuple(
        found
        for found in verdict.alignment.drift
        if found.kind is not Kind.RETYPED or written[found.actual or 0].location in wrong
    )


def _check_one_signature(signature: Signature, verdicts: Sequence[Verdict]) -> None:
    kernels = " and ".join(dict.fromkeys(each.registration.kernel for each in verdicts))
    for each in verdicts:
        if each.signature is None:
            raise UnsafeRepairError(
                f"it also serves {each.registration.kernel}, which is not checked; "
                "give each kernel its own function"
            )
        if each.signature.types != signature.types:
            raise UnsafeRepairError(
                f"it serves {kernels}, whose parameters differ; give each its own function"
            )
        if each.alternatives and not signature.corrects:
            origins = " and ".join(found.origin for found in (signature, *each.alternatives))
            raise UnsafeRepairError(
                f"{origins} give it different parameters; follow one of them by hand"
            )


def _same_function(
    sources: SourceSet, own: KernelFunction, signature: Signature, heads: Sequence[FunctionHead]
) -> tuple[KernelFunction, ...]:
    functions = [own]
    for head in (head for head in heads if head is not own.head):
        other = read_function(head, sources)
        if other and (other.types, head.template_arity) == (own.types, own.head.template_arity):
            functions.append(other)
        # A declaration that is right already is what the definition is about to match.
        elif other is None or head.is_definition or other.types != signature.types:
            raise UnsafeRepairError(
                f"it has other parameters at {head.location}, in an overload, another branch of "
                "an #if or a stale declaration; make the two agree, or change them by hand"
            )
    return tuple(functions)


def _check_writable(sources: SourceSet, function: KernelFunction) -> None:
    head = function.head
    if head.offset is None:
        raise UnsafeRepairError(f"a macro writes it at {head.location}; change the macro")
    if head.is_conditional or function.context is None:
        raise UnsafeRepairError(
            f"its parameters at {head.location} have an #if among them or no context; "
            "change them by hand"
        )
    if not sources.holds(head.file):
        raise UnsafeRepairError(
            f"{head.file.path} declares it and is not among the sources; add that file"
        )
    if not os.access(head.file.path, os.W_OK):
        raise UnsafeRepairError(f"{head.file.path} is read-only")


def _check_places(
    function: KernelFunction, signature: Signature, partners: Mapping[int, int]
) -> None:
    actual, expected = function.params, signature.params
    if function.head.is_definition:
        own = align(actual, expected).partners
        if doubts := find_doubts(actual, expected, own, signature.extras):
            choices = ", and ".join(doubt.describe(actual, expected) for doubt in doubts)
            settle = "give each the name" if len(doubts) > 1 else "give it the name"
            drop = ", or delete what is gone" * any(doubt.may_be_dropped for doubt in doubts)
            raise UnsafeRepairError(
                f"{choices}; {settle} that it has in {signature.origin}{drop}, and run --fix again"
            )
        agrees = own == partners
    else:  # The compiler ignores a declaration's names, but its callers' authors do not.
        anchors = anchors_of(actual, expected)
        agrees = all(partners.get(want) == have for have, want in anchors.items())
    if not agrees:
        raise UnsafeRepairError(
            f"the names at {function.head.location} put its parameters in other places of "
            f"{signature.origin}; name them alike wherever it is declared or defined"
        )


def _bodies(
    sources: SourceSet, functions: Sequence[KernelFunction]
) -> Iterator[tuple[KernelFunction, Body]]:
    definitions = [function for function in functions if function.head.is_definition]
    if not definitions:
        raise UnsafeRepairError("its definition was not found; add that file to the sources")
    for function in definitions:
        head = function.head
        assert head.offset is not None
        body = read_body(head.file, head.offset + len(head.parameters), sources)
        if body is None or not body.is_whole:
            raise UnsafeRepairError(
                f"its body at {head.location} holds an #include or cannot be read; "
                "change it by hand"
            )
        yield function, body


def _added(
    sources: SourceSet,
    signature: Signature,
    partners: Mapping[int, int],
    functions: Sequence[KernelFunction],
    bodies: Mapping[KernelFunction, Body],
) -> dict[int, Param]:
    """A new parameter must not capture a name that the body uses for something else."""
    taken = {
        word.decode() for each in functions for word in re.findall(rb"\w+", each.head.parameters)
    }
    macros = [sources.macros_of(function.head.file) for function in functions]
    added = {}
    for index, param in enumerate(signature.params):
        if index in partners:
            continue
        name = param.name or f"argument{index + 1}"  # An unnamed one would count as ignorable.
        while (
            name in taken
            or any(name.encode() in table for table in macros)
            or any(body.names(name) for body in bodies.values())
        ):
            name += "_"
        taken.add(name)
        added[index] = Param(param.type, name)
    return added


def _check_body(sources: SourceSet, repair: Repair, function: KernelFunction, body: Body) -> None:
    def is_template(callee: bytes) -> bool:
        pattern = re.compile(rb"\btemplate\s*<[^;{}]*?\b%b\s*[({]" % re.escape(callee))
        return any(pattern.search(file.code) for file in sources.visible_from(function.head.file))

    for index, param in enumerate(function.params):
        if index not in repair.partners.values() and body.uses(param.name):
            source = "the context" if param.name in repair.signature.extras else "elsewhere"
            raise UnsafeRepairError(
                f"its body at {function.head.location} still uses '{param.name}', which "
                f"{repair.signature.origin} lacks; take the value from {source} or drop its uses, "
                "or give it the reference's name if it was renamed"
            )
    for index, new_type in repair.retyped.items():
        param = function.params[index]
        for use in body.uses(param.name):
            if change := silent_change(param.type, new_type, use, is_template):
                raise UnsafeRepairError(
                    f"'{param}' must become {new_type}, and {change}; change the type by hand, "
                    "and convert the value where the body needs the old one"
                )


def _check_defaults(repair: Repair) -> None:
    for function in repair.functions:
        text = function.head.parameters
        defaulted = {
            index for index, each in enumerate(function.written) if b"=" in text[slice(*each.span)]
        }
        order = range(len(repair.signature.params))
        has_default = [repair.partners.get(want) in defaulted for want in order]
        if has_default != sorted(has_default):
            raise UnsafeRepairError(
                f"a default argument at {function.head.location} would come before a parameter "
                "that has none; remove the default"
            )


def _check_uses(repair: Repair, namesakes: Namesakes) -> None:
    params = repair.functions[0].params
    calls_stay_right = repair.only_retypes and all(
        suits_callers(params[index].type, new) for index, new in repair.retyped.items()
    )
    stale = [str(use.location) for use in namesakes.uses if not (use.is_call and calls_stay_right)]
    if stale:
        more = f" and {len(stale) - 3} more" if len(stale) > 3 else ""
        raise UnsafeRepairError(
            f"it is called, instantiated or named with its old parameters at "
            f"{', '.join(stale[:3])}{more}; change the function and its uses together by hand"
        )


def _check_registration(sources: SourceSet, repair: Repair, verdict: Verdict) -> None:
    """A registration's body finds arguments by number, as in `kernel->InputAt(5)`."""
    file, location = verdict.file, verdict.registration.location
    start = file.offset_of(location)
    opening = re.compile(rb"\w*\s*").match(file.code, start)
    assert opening is not None
    call = (
        split_call(file.code, opening.end()) if file.code.startswith(b"(", opening.end()) else None
    )
    end = call[1] if call else opening.end()
    written = file.code[start:end] + (block_after(file.code, end) or b"")
    params, wanted = repair.functions[0].params, repair.signature.params
    for found in _BY_INDEX.finditer(b" ".join((written, *expand(written, file, sources)))):
        role = Role[found[1].decode().upper()]
        old = [index for index, param in enumerate(params) if role_of(param.type) is role]
        new = [
            repair.partners.get(index)
            for index, param in enumerate(wanted)
            if role_of(param.type) is role
        ]
        number = found[2].decode() if found[2] else "..."
        which = slice(int(number), int(number) + 1) if found[2] else slice(len(old))
        if old[which] and old[which] != new[which]:
            raise UnsafeRepairError(
                f"the registration at {location} has {found[1].decode()}At({number}), which would "
                "mean another parameter; change the parameters and the numbers together by hand"
            )
