"""Fuses x + residual with the layer or RMS norm that follows. Other steps may read the sum too."""

from __future__ import annotations

from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.schedule import Schedule


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op != "add" or not same(step[0].shape, step[1].shape):
        return None
    if not schedule.target.runs("add_norm", step.out):
        return None
    for norm in schedule.readers(step.out):
        if norm.op in ("layer_norm", "rms_norm") and _fits(norm, step.out):
            is_centered = norm.op == "layer_norm"
            out = schedule.emit(
                "add_norm",
                *(step[0], step[1], norm["scale"], norm["bias"], norm["epsilon"], is_centered),
                replaces=[step, norm],
            )
            assert out.producer is not None
            schedule.promise(norm, out)
            return out.producer.outputs[1]
    return None


def _fits(norm: Step, total: Value) -> bool:
    """It is over the last axis, and its weights are there before the sum is."""
    for weights in filter(None, [norm["scale"], norm["bias"]]):
        if weights.producer or weights.dtype != total.dtype or weights.ndim != 1:
            return False
    if norm.op == "layer_norm":
        return norm["begin_norm_axis"] in (-1, total.ndim - 1)
    return len(norm["normalized_shape"] or []) <= 1
