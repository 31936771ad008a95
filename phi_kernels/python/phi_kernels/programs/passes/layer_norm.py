"""Finds (x - mean) / sqrt(mean((x - mean)**2) + epsilon), and then its scale and bias."""

from __future__ import annotations

import numpy as np

from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import as_list, either_order, is_float, number, shifting
from phi_kernels.programs.schedule import Schedule, producer


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in ("add", "divide", "multiply") or not is_float(step.out):
        return None
    if not schedule.target.runs("layer_norm", step.out):
        return None
    if step.op == "divide":
        return _normalization(schedule, step, step[0], producer(step[1], "sqrt"))
    for x, other in either_order(step):
        if step.op == "multiply" and (root := producer(other, "rsqrt")):
            return _normalization(schedule, step, x, root)
        if norm := schedule.sole_producer(x, "layer_norm"):
            return _with_affine(schedule, norm, step, other)
    return None


def _normalization(schedule: Schedule, last: Step, top: Value, root: Step | None) -> Value | None:
    plus = producer(root[0], "add", "scale") if root else None
    shifted, centred = shifting(plus), _centred(top)
    if not (root and plus and shifted and centred and 0 <= shifted[1] <= 1e-3):
        return None
    x, axis, centring = centred
    variance = producer(shifted[0], "mean")
    if variance is None or first_reduced_axis(variance) != axis:
        return None
    square = producer(variance[0], "square", "pow", "elementwise_pow", "multiply")
    if square is None or not squares(square) or (_centred(square[0]) or ())[:2] != (x, axis):
        return None
    if last.out.shape != x.shape or x.size == 0:
        return None
    parts = [*centring, square, variance, plus, root, last]
    return schedule.emit("layer_norm", x, None, None, shifted[1], axis, replaces=parts)


def _centred(value: Value) -> tuple[Value, int, list[Step]] | None:
    minus = producer(value, "subtract")
    mean = producer(minus[1], "mean") if minus else None
    if not (minus and mean and mean[0] is minus[0]):
        return None
    axis = first_reduced_axis(mean)
    return None if axis is None else (minus[0], axis, [mean, minus])


def first_reduced_axis(mean: Step) -> int | None:
    """If it reduces all axes from there on, and keeps them."""
    rank = mean[0].ndim
    axes = sorted(axis % rank for axis in as_list(mean["axis"] or [])) if rank else []
    is_trailing = axes and axes == list(range(axes[0], rank))
    return axes[0] if is_trailing and mean["keepdim"] else None


def squares(step: Step) -> bool:
    if step.op == "multiply":
        return step[0] is step[1]
    if step.op == "elementwise_pow":
        return number(step[1]) == 2 and step.out.shape == step[0].shape
    return step.op == "square" or bool(step[1] == 2)


def _with_affine(schedule: Schedule, norm: Step, step: Step, weights: Value) -> Value | None:
    role = "scale" if step.op == "multiply" else "bias"
    trailing = norm.out.shape[norm["begin_norm_axis"] :]
    fits = weights.shape == (1,) * (weights.ndim - len(trailing)) + trailing
    if norm["bias"] or norm[role] or not (weights.is_constant and fits):
        return None
    if (step.out.shape, weights.dtype) != (norm.out.shape, norm.out.dtype):
        return None
    flat = schedule.builder.fold(np.ravel, weights)
    return schedule.emit("layer_norm", **norm.args | {role: flat}, replaces=[norm, step])
