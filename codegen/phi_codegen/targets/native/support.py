"""Which operators the runtime can dispatch. The others get kernel declarations alone."""

from __future__ import annotations

import keyword
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from phi_codegen.spec import Kernel, Namespace, Operator, Specs
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.targets.native import callees, cpp, infer_calls


@dataclass(frozen=True)
class Support:
    operators: list[Operator]  # those that can be called, each with its dense kernel first
    callees: dict[str, callees.Callee]  # for those of them that have no kernel of their own
    declared_only: list[tuple[Operator, str]]  # the others, each with the reason


def split_by_support(
    specs: Specs, builtin: Iterable[Operator] = (), paddles_infer_meta: Container[str] = ()
) -> Support:
    """A plug-in's entries may invoke `builtin` ones, and name InferMetas in Paddle's style."""
    ops = [
        replace(op, kernels=tuple(sorted(op.kernels, key=_is_dense, reverse=True)))
        for op in specs.operators
    ]
    reasons = {(op.namespace, op.name): _why_not(op, paddles_infer_meta) for op in ops}
    waiting = [op for op in ops if not reasons[op.namespace, op.name]]
    # Of the entries that name one kernel, the one that is called like it gets the registrations.
    owners: dict[str, Operator] = {}
    with_kernels = (op for op in waiting if op.kernels)
    for op in sorted(with_kernels, key=lambda op: op.name != op.kernels[0].name):
        owners.setdefault(op.kernels[0].name, op)
    callable_ops = {op.name: op for op in (*builtin, *owners.values())}
    found: dict[str, callees.Callee] = {}
    waiting = [op for op in waiting if callable_ops.get(op.name) is not op]
    # An entry may invoke one that invokes a third, so this goes on while any is resolved.
    while waiting:
        for op in waiting:
            try:
                found[op.name] = (
                    callees.sharing_kernel(op, owners[op.kernels[0].name])
                    if op.kernels
                    else callees.invoked(op, callable_ops)
                )
            except callees.NoCalleeError as error:
                reasons[op.namespace, op.name] = str(error)
            else:
                reasons[op.namespace, op.name] = None
                callable_ops[op.name] = op
        left = [op for op in waiting if op.name not in found]
        waiting = left if len(left) < len(waiting) else []
    return Support(
        [op for op in ops if not reasons[op.namespace, op.name]],
        found,
        [(op, reason) for op in ops if (reason := reasons[op.namespace, op.name])],
    )


def _is_dense(kernel: Kernel) -> bool:
    return all("DenseTensor" in p.type for p in kernel.params if p.source.type.is_tensor)


def _why_not(op: Operator, paddles_infer_meta: Container[str]) -> str | None:
    if op.namespace is not Namespace.DENSE:
        return f"the runtime has no {op.namespace} tensors"
    if not op.kernels and not op.invoke:
        return "it has no kernel"
    if op.kernels and not _is_dense(op.kernels[0]):
        return "it has no kernel for dense tensors"
    if not op.outputs:
        return "it has no output"
    if len({output.name for output in op.outputs}) < len(op.outputs):
        return "two of its outputs have one name"
    if cpp.dtype_arg(op) is None:
        return "no required input or DataType gives its dtype"
    if op.kernels and (reason := _why_not_infer_meta(op, paddles_infer_meta)):
        return reason
    return _why_not_types(op) or _why_not_in_place(op) or why_not_names(op)


def _why_not_infer_meta(op: Operator, paddles_infer_meta: Container[str]) -> str | None:
    if op.infer_meta is None:
        return "it has no infer_meta"
    for arg in cpp.infer_meta_args(op):
        if arg not in op.args and arg.default and cpp.default_value(arg) is None:
            return f"its infer_meta takes {arg.default.text}, which the runtime does not have"
    for output in op.outputs if op.infer_meta.function in paddles_infer_meta else ():
        if output.type.is_list and not infer_calls.list_size(op, output):
            return (
                f"{op.infer_meta.function} takes no InferContext, so {output.name} needs a size "
                "such as {x.size()}"
            )
    return None


def _why_not_types(op: Operator) -> str | None:
    for arg in op.args:
        if arg.type.name not in cpp.ARGUMENT_TYPES:
            return f"the runtime has no {arg.type} arguments"
        if arg.default and cpp.default_value(arg) is None:
            return f"the default of {arg.name} is not a literal"
    for extra in op.extras:
        if not cpp.carries_extra(extra):
            return f"the runtime cannot carry its extra {extra.name}"
    return None


def _why_not_in_place(op: Operator) -> str | None:
    sources = cpp.overwritten(op)
    for output in op.outputs:
        if output.name in sources and cpp.argument(op, sources[output.name]).type != output.type:
            return f"its inplace pairs {output.name} with an input of another type"
    if op.name.endswith("_") and not sources:
        return "its name says that it works in place, and it has no `inplace`"
    return None


def why_not_names(op: Operator) -> str | None:
    for name in (op.name, *(kernel.name for kernel in op.kernels[:1])):
        if name in RESERVED_NAMES or name in ("assert", "extras"):
            return f"the name {name} is taken in C++"
    names = [op.name, *(arg.name for arg in op.args), *(output.name for output in op.outputs)]
    names += [spelling for extra in op.extras for spelling in extra.spellings]
    for name in names:
        if keyword.iskeyword(name) or name.startswith("_"):
            return f"the name {name} cannot be used in Python"
    return None
