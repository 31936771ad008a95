"""Holds what a kernel, shape or dtype function returns to the declared outputs."""

from __future__ import annotations

from phi_codegen.cpp import FunctionHead, SourceSet
from phi_codegen.cpp.op_builders import KERNEL, OPTIONAL, SHAPE, VECTOR, OpDeclaration
from phi_codegen.cpp.returns import Return, returns_of
from phi_codegen.diagnostics import quote
from phi_codegen.drift.custom_ops.parameters import (
    CONVENTIONS,
    Argument,
    resolve_type,
    unresolved_name,
)
from phi_codegen.drift.custom_ops.report import Report, shown
from phi_codegen.excerpts import count_of


def check_results(
    op: OpDeclaration,
    method: str,
    head: FunctionHead,
    arguments: list[Argument],
    sources: SourceSet,
    report: Report,
) -> None:
    convention = CONVENTIONS[method]
    returned = resolve_type(head.returns.decode(errors="replace"), head, sources)
    pointers = [argument for argument in arguments if "Tensor*" in argument.type]
    if returned and not unresolved_name(returned) and returned not in convention.returns:
        message = (
            f"{head.name} returns {quote(returned)}; {convention.macro} needs "
            f"{' or '.join(convention.returns)}"
        )
        report.error(head.location, "op-outputs", message)
    elif returned == "void":
        # Pointers take the outputs from the first on, in place or not.
        for name in op.outputs[len(pointers) :]:
            if name in op.plain_outputs and OPTIONAL not in name:
                message = (
                    f"{head.name} returns nothing, so {shown(name)} is never set; return it, or "
                    "map an input to it with SetInplaceMap"
                )
                report.error(head.location, "op-outputs", message)
    elif pointers and returned in convention.returns:
        message = f"{head.name} both returns outputs and takes {pointers[0]}; do only one"
        report.error(pointers[0].location, "op-outputs", message)
    elif not any(VECTOR in name for name in op.plain_outputs):
        definitions = sources.definitions_of(head.file, head.name, head.scope)
        if head.is_definition or len(definitions) == 1:
            returns = returns_of(head if head.is_definition else definitions[0], sources)
            check = _check_tensor_counts if method == KERNEL else _check_inferred_counts
            check(op, method, head, returns, report)


def _expected(op: OpDeclaration) -> str:
    plain = count_of(len(op.plain_outputs), "output")
    return f"the operator has {plain}" + " besides those in place" * bool(op.inplace)


def _least(op: OpDeclaration) -> int:
    return sum(OPTIONAL not in name for name in op.plain_outputs)


def _check_tensor_counts(
    op: OpDeclaration, method: str, head: FunctionHead, returns: list[Return], report: Report
) -> None:
    """A kernel returns the outputs that are not in place, or else all of them."""
    allowed = {*range(_least(op), len(op.plain_outputs) + 1), len(op.outputs)}
    has_lists = any(VECTOR in name for name in op.outputs)
    for count, location in returns:
        if count is None or count in allowed or (has_lists and count > _least(op)):
            continue
        message = f"{head.name} returns {count_of(count, 'tensor')} here, but {_expected(op)}"
        # A last `return {}` is often there only to quiet the compiler.
        if count == 0 and any(other.values != 0 for other in returns):
            report.warning(location, "op-outputs", f"{message}; throw if it cannot be reached")
        else:
            report.error(location, "op-outputs", f"{message}; make them agree")


def _check_inferred_counts(
    op: OpDeclaration, method: str, head: FunctionHead, returns: list[Return], report: Report
) -> None:
    """Paddle deals the values out to the outputs that are not in place, and drops the rest."""
    plain, noun = op.plain_outputs, "shape" if method == SHAPE else "dtype"
    for count, location in returns:
        if count is None or count == len(plain):
            continue
        message = f"{head.name} returns {count_of(count, noun)} here, but {_expected(op)}"
        if count < len(plain):
            is_filler = count == 0 and any(other.values != 0 for other in returns)
            add = report.warning if is_filler else report.error
            add(location, "op-outputs", f"{message}; return one for each")
        elif op.outputs[: len(plain)] != plain:
            message += f"; leave those out, since the first goes to {shown(plain[0])}"
            report.warning(location, "op-outputs", message)
        elif count != len(op.outputs):
            report.warning(location, "op-outputs", f"{message}; remove the rest")
