"""Holds the parameters of a kernel, shape or dtype function to the registration.

Paddle sorts a function's parameters by type alone. Each kind has a counter, so the third attribute
parameter gets the third attribute, wherever it stands. A function may stop early, but cannot skip.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from phi_codegen.cpp import FunctionHead, SourceSet, canonical_type, read_parameters
from phi_codegen.cpp.op_builders import DTYPE, GRAD, KERNEL, OPTIONAL, SHAPE, VECTOR, OpDeclaration
from phi_codegen.cpp.type_names import unknown_name
from phi_codegen.diagnostics import Location, quote
from phi_codegen.drift.custom_ops.declarations import ATTRIBUTE_TYPES
from phi_codegen.drift.custom_ops.report import Report, bare, shown, split_attr


class Kind(StrEnum):
    INPUT = "input"
    LIST = "list input"  # Only shape and dtype functions count these apart.
    OUTPUT = "output"
    ATTRIBUTE = "attribute"


@dataclass(frozen=True)
class Convention:
    """What PD_KERNEL, PD_INFER_SHAPE or PD_INFER_DTYPE accepts, in canonical types."""

    macro: str
    returns: tuple[str, ...]
    kinds: Mapping[str, Kind]


def _attributes(*without: str) -> dict[str, Kind]:
    values = [name for name in ATTRIBUTE_TYPES if name not in without]
    references = [f"const {name}&" for name in values if name != "double"]
    return dict.fromkeys([*values, *references], Kind.ATTRIBUTE)


def _inferred(one: str) -> dict[str, Kind]:
    kinds = {one: Kind.INPUT, f"std::vector<{one}>": Kind.LIST}
    forms = ("{}", "const {}&", "const paddle::optional<{}>&")
    return {form.format(name): kind for name, kind in kinds.items() for form in forms}


_TENSORS = (
    "Tensor",
    "std::vector<Tensor>",
    "paddle::optional<Tensor>",
    "paddle::optional<std::vector<Tensor>>",
)
CONVENTIONS = {
    KERNEL: Convention(
        "PD_KERNEL",
        ("std::vector<Tensor>", "void"),
        {f"{const}{name}&": Kind.INPUT for name in _TENSORS for const in ("const ", "")}
        | dict.fromkeys(("Tensor*", "std::vector<Tensor*>"), Kind.OUTPUT)
        | _attributes(),
    ),
    SHAPE: Convention(
        "PD_INFER_SHAPE",
        ("std::vector<std::vector<int64_t>>",),
        _attributes() | _inferred("std::vector<int64_t>"),
    ),
    DTYPE: Convention(
        "PD_INFER_DTYPE", ("std::vector<DataType>",), _attributes("double") | _inferred("DataType")
    ),
}
_MAX_PARAMETERS = 256
# Words of a parameter's name that tell what it is of its tensor, and not which tensor.
_FILLER = re.compile(r"_(?:shapes?|dtypes?|dims|types?|tensor)$|_")


class Argument(NamedTuple):
    type: str  # canonical
    name: str
    location: Location

    def __str__(self) -> str:
        return quote(f"{self.type} {self.name}")


def resolve_type(spelling: str, head: FunctionHead, sources: SourceSet) -> str:
    # A backend's `using Tensor = phi::DenseTensor` must not take over paddle::Tensor.
    return canonical_type(
        spelling, lambda name: None if name == "Tensor" else sources.find_alias(head.file, name)
    )


def unresolved_name(canonical: str) -> str | None:
    return unknown_name(re.sub(r"\b(?:Tensor|void)\b", "int", canonical))


def read_arguments(head: FunctionHead, sources: SourceSet, report: Report) -> list[Argument] | None:
    """None, with a warning, unless the type of each is known."""
    written = None if head.is_conditional else read_parameters(head)
    if written is None or len(written) > _MAX_PARAMETERS:
        message = (
            f"cannot read the parameters of {head.name}, so they are not checked; "
            "look for an #if, a syntax error or a macro from another file"
        )
        report.warning(head.location, "unread-source", message)
        return None
    arguments = [
        Argument(resolve_type(each.type, head, sources), each.name, each.location)
        for each in written
    ]
    for argument in arguments:
        if alias := unresolved_name(argument.type):
            message = (
                f"cannot tell what '{alias}' is in {argument}, so the parameters of {head.name} "
                "are not checked; spell it out, or add its header to the sources"
            )
            report.warning(argument.location, "unknown-type", message)
            return None
    return arguments


def check_parameters(
    op: OpDeclaration, method: str, head: FunctionHead, arguments: list[Argument], report: Report
) -> None:
    convention = CONVENTIONS[method]
    refused = [argument for argument in arguments if argument.type not in convention.kinds]
    for argument in refused:
        reference = f"const {argument.type}&"
        mend = f"write '{reference}'" if reference in convention.kinds else "change the type"
        message = f"{head.name} takes {argument}, which {convention.macro} cannot pass; {mend}"
        report.error(argument.location, "parameter-retyped", message)
    if refused:
        return  # Its kind, and so every later place, is open.
    declared = {
        Kind.INPUT: [name for name in op.inputs if method == KERNEL or VECTOR not in name],
        Kind.LIST: [name for name in op.inputs if method != KERNEL and VECTOR in name],
        Kind.OUTPUT: op.outputs,
        Kind.ATTRIBUTE: op.attrs,
    }
    for kind, names in declared.items():
        taken = [argument for argument in arguments if convention.kinds[argument.type] is kind]
        if len(taken) > len(names):
            _report_surplus(op, method, head, kind, taken, names, report)
            continue
        if kind is Kind.ATTRIBUTE and not _check_attribute_types(method, head, taken, op, report):
            continue
        if method == KERNEL and kind is not Kind.ATTRIBUTE:
            for argument, name in zip(taken, names, strict=False):
                _check_tensor(op, head, argument, name, report)
        is_in_order = _check_order(head, taken, names, report)
        if is_in_order and method == KERNEL and kind is not Kind.OUTPUT and names[len(taken) :]:
            unused = ", ".join(map(shown, names[len(taken) :]))
            message = f"{head.name} has no parameter for {unused}, so Paddle passes it nothing"
            report.warning(head.location, "op-unused-argument", message)


def _report_surplus(
    op: OpDeclaration,
    method: str,
    head: FunctionHead,
    kind: Kind,
    taken: Sequence[Argument],
    names: Sequence[str],
    report: Report,
) -> None:
    known = {_loose(name) for name in names}
    strangers = [argument for argument in taken if _loose(argument.name) not in known]
    culprit = strangers[0] if len(strangers) == len(taken) - len(names) else taken[len(names)]
    is_list_attribute = (_loose(culprit.name), "std::vector<int64_t>") in (
        (_loose(attr), split_attr(attr)[1]) for attr in op.attrs
    )
    mend = (
        "PD_INFER_SHAPE takes every std::vector<int64_t> for a shape, so remove it or make the "
        "attribute a std::vector<int>"
        if method == SHAPE and is_list_attribute
        else "remove a parameter, or declare it"
    )
    message = (
        f"{head.name} takes {culprit}, and so {len(taken)} {kind}{'s' * (len(taken) > 1)} where "
        f"the operator declares {len(names)}; {mend}"
    )
    report.error(culprit.location, "parameter-added", message)


def _fits(argument: Argument, attr: str) -> bool:
    wanted = split_attr(attr)[1]
    return wanted not in ATTRIBUTE_TYPES or argument.type in (wanted, f"const {wanted}&")


def _check_attribute_types(
    method: str, head: FunctionHead, taken: Sequence[Argument], op: OpDeclaration, report: Report
) -> bool:
    """An attribute is a `paddle::any`, so nothing converts: an `int` is no `int64_t`."""
    others = [attr for attr in op.attrs if split_attr(attr)[1] != "std::vector<int64_t>"]
    agree = all(map(_fits, taken, op.attrs))
    if (
        method == SHAPE
        and not agree
        and len(taken) <= len(others)
        and all(map(_fits, taken, others))
    ):
        # The old program format skipped it, as a comment in op_meta_info.h still says.
        message = (
            f"{head.name} skips a std::vector<int64_t> attribute, so it fails in Paddle 3's static "
            "graphs; declare that attribute last"
        )
        report.warning(head.location, "op-eager-only", message)
        return False
    for argument, attr in zip(taken, op.attrs, strict=False):
        wanted = split_attr(attr)[1]
        if not _fits(argument, attr):
            if CONVENTIONS[method].kinds.get(wanted) is not Kind.ATTRIBUTE:
                mend = f"{CONVENTIONS[method].macro} cannot pass or skip that, so declare it last"
            elif _loose(argument.name) in (_loose(other) for other in op.attrs if other != attr):
                mend = "take the attributes in their declared order, and skip none"
            else:
                mend = "make the types agree"
            message = f"{head.name} takes {argument} where Paddle passes {shown(attr)}; {mend}"
            report.error(argument.location, "parameter-retyped", message)
    return agree


def _check_tensor(
    op: OpDeclaration, head: FunctionHead, argument: Argument, name: str, report: Report
) -> None:
    pair = f"{head.name} takes {argument} for {shown(name)}"
    if VECTOR in name and "vector" not in argument.type:
        message = f"{pair}, and so sees only the first of the list; take a std::vector"
        report.error(argument.location, "parameter-retyped", message)
    elif VECTOR not in name and "vector" in argument.type:
        message = f"{pair}, which is one tensor; declare {shown(name + VECTOR)} to pass a list"
        report.warning(argument.location, "op-loose-type", message)
    if "*" in argument.type:
        return
    if OPTIONAL in name and "optional" not in argument.type:
        message = f"{pair}, and gets an undefined tensor for None; take a paddle::optional"
        report.warning(argument.location, "op-loose-type", message)
    elif OPTIONAL not in name and "optional" in argument.type and report.builder.order == 0:
        message = f"{pair}, which is required; declare {shown(name + OPTIONAL)}"
        report.warning(argument.location, "op-loose-type", message)
    if not argument.type.startswith("const") and name not in op.inplace:
        message = (
            f"{pair}, but Paddle does not know that it is written; make it const, or name it in "
            "SetInplaceMap"
        )
        report.warning(argument.location, "op-loose-type", message)


def _check_order(
    head: FunctionHead, taken: Sequence[Argument], names: Sequence[str], report: Report
) -> bool:
    """Reports the first parameter that has the name of another place, and not of its own."""
    declared = [_loose(name) for name in names]
    own = [_loose(argument.name) for argument in taken]
    for index, argument in enumerate(taken):
        if not own[index] or own[index] == declared[index] or declared.count(own[index]) != 1:
            continue
        meant = declared.index(own[index])
        if own[meant : meant + 1] != [own[index]]:
            message = (
                f"{head.name} takes {argument} where Paddle passes {shown(names[index])}, not "
                f"{shown(names[meant])}; arguments go by their order, so make the two lists agree"
            )
            report.warning(argument.location, "op-argument-order", message)
            return False
    return True


def _loose(name: str) -> str:
    """What `Grad("Out")`, `grad_out` and `out_grad_shape` have in common."""
    text = _FILLER.sub("", bare(split_attr(name)[0]).lower())
    return text.replace("grad", "") + "'" * (text.count("grad") + name.count(GRAD))
