"""What Paddle's custom operators cannot carry, found before anything is compiled."""

from __future__ import annotations

from collections.abc import Iterator

from phi_codegen.diagnostics import Diagnostic, Location, Severity
from phi_codegen.spec import Namespace, Operator
from phi_codegen.targets.custom_ops.selection import InferStyle, Selection
from phi_codegen.targets.native import cpp
from phi_codegen.targets.native.support import why_not_names

_BACKENDS = ("CPU", "OneDNN")


def problems(selection: Selection) -> tuple[Diagnostic, ...]:
    return tuple(
        Diagnostic(location, Severity.ERROR, "not-in-paddle", message)
        for location, message in _problems(selection)
    )


def _problems(selection: Selection) -> Iterator[tuple[Location, str]]:
    for registration in selection.survey.registrations:
        if registration.backend not in _BACKENDS:
            yield (
                registration.location,
                f"{registration.kernel} is registered for {registration.backend}, and in Paddle a "
                f"plug-in runs on the CPU; register it for {' or '.join(_BACKENDS)}",
            )
    kernel_users: dict[str, str] = {}
    for op in selection.offered:
        reason = _why_not(op, selection)
        if not reason and kernel_users.setdefault(op.kernels[0].name, op.name) != op.name:
            reason = f"its kernel already serves {kernel_users[op.kernels[0].name]}"
        if reason:
            yield op.location, f"{op.name} cannot be built for Paddle, since {reason}"


def _why_not(op: Operator, selection: Selection) -> str | None:
    if op.namespace is not Namespace.DENSE:
        return f"custom operators have no {op.namespace} tensors"
    if len(op.kernels) != 1:
        return "it has several kernels" if op.kernels else "it has no kernel"
    for param in op.kernels[0].params:
        if param.source.type.is_tensor and "DenseTensor" not in param.type:
            return f"{param.name} is not a dense tensor"
    for extra in op.extras:
        if not cpp.carries_extra(extra):
            return f"a context cannot carry its extra {extra.name}, of type {extra.type}"
    if not op.outputs:
        return "it has no output"
    if "data_dependent_shape" in op.tags:
        return "a custom operator's sizes must be known before it runs"
    if op.name.endswith("_") and not op.inplace:
        return "its name says that it works in place, and it has no `inplace`"
    if op.kernels[0].name not in selection.registered:
        return f"no C++ file has PD_REGISTER_KERNEL({op.kernels[0].name}, CPU, ...)"
    return why_not_names(op) or _why_not_infer_meta(op, selection) or _why_not_gradient(op)


def _why_not_infer_meta(op: Operator, selection: Selection) -> str | None:
    if op.infer_meta is None:
        return "it has no infer_meta"
    if not set(op.infer_meta.params or ()) <= {arg.name for arg in op.args}:
        return "its infer_meta takes a constant"
    style = selection.style_of(op)
    if style is None:
        return f"neither the plug-in, phi-kernels nor Paddle defines {op.infer_meta.function}"
    if style is InferStyle.PADDLES and any(output.type.is_list for output in op.outputs):
        return f"{op.infer_meta.function} needs an InferContext to say how long a Tensor[] is"
    return None


def _why_not_gradient(op: Operator) -> str | None:
    inputs = [arg.name for arg in op.forward.args if arg.type.is_tensor] if op.forward else []
    targets = [output.name.removesuffix("_grad") for output in op.outputs]
    if op.forward and not set(targets) & set(inputs):
        return f"none of its outputs is the gradient of an input of {op.forward.name}"
    return None
