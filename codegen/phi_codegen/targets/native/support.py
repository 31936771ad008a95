"""Which operators the runtime can dispatch. The others get kernel declarations alone."""

from __future__ import annotations

import keyword

from phi_codegen.spec import Namespace, Operator, Specs
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.targets.native import cpp


def split_by_support(specs: Specs) -> tuple[list[Operator], list[tuple[Operator, str]]]:
    """The operators that can be called, and the others, each with the reason."""
    supported: list[Operator] = []
    others: list[tuple[Operator, str]] = []
    kernel_users: dict[str, str] = {}
    for op in specs.operators:
        reason = _why_not(op)
        if not reason and kernel_users.setdefault(op.kernels[0].name, op.name) != op.name:
            reason = f"its kernel already serves {kernel_users[op.kernels[0].name]}"
        if reason:
            others.append((op, reason))
        else:
            supported.append(op)
    return supported, others


def _why_not(op: Operator) -> str | None:
    if op.namespace is not Namespace.DENSE:
        return f"the runtime has no {op.namespace} tensors"
    if len(op.kernels) != 1:
        return "it has several kernels" if op.kernels else "it has no kernel"
    if op.name.endswith("_"):
        return "the runtime has no in-place calls"
    if not op.outputs:
        return "it has no output"
    if cpp.dtype_arg(op) is None:
        return "no required input or DataType gives its dtype"
    if op.infer_meta is None:
        return "it has no infer_meta"
    if not set(op.infer_meta.params or ()) <= {arg.name for arg in op.args}:
        return "its infer_meta takes a constant"
    return _why_not_types(op) or why_not_names(op)


def _why_not_types(op: Operator) -> str | None:
    for arg in op.args:
        if arg.type.name not in cpp.ARGUMENT_TYPES:
            return f"the runtime has no {arg.type} arguments"
        if arg.optional and arg.type.is_tensor and arg.type.is_list:
            return "the runtime has no optional Tensor[] arguments"
        if arg.default and cpp.default_value(arg) is None:
            return f"the default of {arg.name} is not a literal"
    for param in op.kernels[0].params:
        if param.source.type.is_tensor and "DenseTensor" not in param.type:
            return f"{param.name} is not a dense tensor"
    for extra in op.extras:
        if not cpp.carries_extra(extra):
            return f"the runtime cannot carry its extra {extra.name}"
    return None


def why_not_names(op: Operator) -> str | None:
    for name in (op.name, op.kernels[0].name):
        if name in RESERVED_NAMES or name in ("assert", "extras"):
            return f"the name {name} is taken in C++"
    names = [op.name, *(arg.name for arg in op.args), *(output.name for output in op.outputs)]
    names += [spelling for extra in op.extras for spelling in extra.spellings]
    for name in names:
        if keyword.iskeyword(name) or name.startswith("_"):
            return f"the name {name} cannot be used in Python"
    return None
