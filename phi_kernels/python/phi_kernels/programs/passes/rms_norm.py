"""Finds x / sqrt(mean(x**2) + epsilon), and then its scale."""

from __future__ import annotations

import numpy as np

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.layer_norm import first_reduced_axis, squares
from phi_kernels.programs.passes.matching import either_order, is_float, number, shifting
from phi_kernels.programs.schedule import Schedule, producer


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in ("divide", "multiply") or not is_float(step.out):
        return None
    if not schedule.target.runs("rms_norm", step.out):
        return None
    if step.op == "divide":
        root = producer(step[1], "sqrt")
        return _normalization(schedule, step[0], [root, step]) if root else None
    for x, other in either_order(step):
        if inverse_root := _inverse_root(other):
            return _normalization(schedule, x, [*inverse_root, step])
        if norm := schedule.sole_producer(x, "rms_norm"):
            return _with_scale(schedule, norm, step, other)
    return None


def _inverse_root(value: Value) -> list[Step]:
    """The steps, if they compute it as 1 / sqrt of the first one's input."""
    if whole := producer(value, "rsqrt"):
        return [whole]
    inverse = producer(value, "reciprocal", "divide")
    if inverse is None or (inverse.op == "divide" and number(inverse[0]) != 1):
        return []
    root = producer(inverse.inputs[-1], "sqrt")
    return [root, inverse] if root else []


def _normalization(schedule: Schedule, x: Value, last: list[Step]) -> Value | None:
    plus = producer(last[0][0], "add", "scale")
    shifted = shifting(plus)
    mean = producer(shifted[0], "mean") if shifted and 0 <= shifted[1] <= 1e-3 else None
    square = producer(mean[0], "square", "pow", "elementwise_pow", "multiply") if mean else None
    if not (plus and shifted and mean and square and squares(square) and square[0] is x):
        return None
    axis = first_reduced_axis(mean)
    if axis is None or not same(last[-1].out.shape, x.shape) or x.size == 0:
        return None
    parts = [square, mean, plus, *last]
    return schedule.emit("rms_norm", x, None, list(x.shape[axis:]), shifted[1], replaces=parts)


def _with_scale(schedule: Schedule, norm: Step, step: Step, weights: Value) -> Value | None:
    trailing = tuple(norm["normalized_shape"] or norm.out.shape[-1:])
    if norm["scale"] or not (weights.is_constant and are_fixed(trailing)):
        return None
    fits = weights.shape == (1,) * (weights.ndim - len(trailing)) + trailing
    if not (fits and same(step.out.shape, norm.out.shape) and weights.dtype == norm.out.dtype):
        return None
    if weights.shape != trailing:
        weights = schedule.builder.fold(np.reshape, weights, trailing)
    return schedule.emit("rms_norm", **norm.args | {"scale": weights}, replaces=[norm, step])
