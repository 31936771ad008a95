"""Merges what follows a convolution into its filter and its extras."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.ir.steps import Step, Value, signature
from phi_kernels.programs.passes.matching import (
    LARGEST_MOVED_FACTOR,
    are_constant,
    as_fused_activation,
    either_order,
    has_activation,
    is_float,
    tagged_producer,
    with_activation,
)
from phi_kernels.programs.schedule import Schedule

Array = NDArray[Any]


def fold_affine(schedule: Schedule, step: Step) -> Value | None:
    """Batch norm by stored statistics, or a constant factor or term for each channel."""
    fold = schedule.builder.fold
    if step.op == "batch_norm":
        conv = _open_convolution(schedule, step[0], "Bias")
        if conv and channel_axis(conv) == channel_axis(step):
            affine = norm_as_affine(schedule, step)
            return affine and _with_affine(schedule, conv, step, *affine)
    if step.op in ("add", "multiply"):
        for x, other in either_order(step):
            conv = _open_convolution(schedule, x, "Bias")
            if conv and other.is_constant and _is_per_channel(other, conv):
                values = fold(_for_each_channel, other, x.shape[channel_axis(conv)])
                factor_and_term = (None, values) if step.op == "add" else (values, None)
                return _with_affine(schedule, conv, step, *factor_and_term)
    return None


def norm_as_affine(schedule: Schedule, norm: Step) -> tuple[Value, Value] | None:
    """A float64 factor and term for each channel, if the statistics are stored constants."""
    mean, variance, scale, bias = (norm[name] for name in ("mean", "variance", "scale", "bias"))
    if not (_uses_stored_statistics(norm) and are_constant(mean, variance, scale, bias)):
        return None
    factor = schedule.builder.fold(_norm_factor, variance, scale, norm["epsilon"])
    return factor, schedule.builder.fold(_norm_term, mean, bias, factor)


def fuse_epilogue(schedule: Schedule, step: Step) -> Value | None:
    """A residual, and then an activation."""
    if step.op == "add":
        for x, other in either_order(step):
            conv = _open_convolution(schedule, x, "ResidualData")
            if conv and (x.shape, x.dtype) == (other.shape, other.dtype):
                extras = {"ResidualData": other, "fuse_residual_connection": True}
                return schedule.emit(conv.op, **conv.args | extras, replaces=[conv, step])
    elif activation := as_fused_activation(step):
        conv = _open_convolution(schedule, step[0], "fuse_activation")
        if conv and schedule.target.runs(conv.op, conv.out, activation):
            return schedule.emit(
                conv.op, **with_activation(conv, activation), replaces=[conv, step]
            )
    return None


def _open_convolution(schedule: Schedule, value: Value, extra: str) -> Step | None:
    """The convolution that makes `value`, if nothing in its epilogue comes after `extra`."""
    conv = tagged_producer(value, "convolution")
    conv = conv and schedule.sole_producer(value, conv.op)
    if conv is None or not is_float(value):
        return None
    if has_activation(conv) or (conv["ResidualData"] and extra != "fuse_activation"):
        return None
    return conv if schedule.target.runs(conv.op, value, [extra]) else None


def _with_affine(
    schedule: Schedule, conv: Step, step: Step, factor: Value | None, term: Value | None
) -> Value | None:
    fold, read = schedule.builder.fold, schedule.builder.read
    weights, bias = conv[1], conv["Bias"]
    if not are_constant(bias) or (factor and not weights.is_constant):
        return None
    changes = {}
    if factor:
        groups = conv["groups"] if conv.op == "conv2d_transpose" else 0
        scaled = fold(_scaled_filter, weights, factor, groups)
        if not read(fold(_loses_nothing, weights, factor, groups, scaled)):
            step.note = f"not fused: {weights.dtype} cannot hold the scaled filter"
            return None
        changes[signature(conv.op).names[1]] = scaled
    if bias or term:
        changes["Bias"] = fold(_new_bias, bias, factor, term, weights.dtype)
        if not read(fold(_is_finite, changes["Bias"])):
            return None
    return schedule.emit(conv.op, **conv.args | changes, replaces=[conv, step])


def _uses_stored_statistics(norm: Step) -> bool:
    return bool(norm["use_global_stats"] or (norm["is_test"] and not norm["trainable_statistics"]))


def channel_axis(step: Step) -> int:
    return step.out.ndim - 1 if step["data_format"].endswith("C") else 1


def _is_per_channel(other: Value, conv: Step) -> bool:
    sizes = [1] * (conv.out.ndim - other.ndim) + list(other.shape)
    if len(sizes) != conv.out.ndim or other.dtype != conv.out.dtype:
        return False
    axis = channel_axis(conv)
    return sizes.pop(axis) in (1, conv.out.shape[axis]) and all(size == 1 for size in sizes)


def _for_each_channel(values: Array, channels: int) -> Array:
    return np.broadcast_to(values.astype(np.float64).ravel(), channels)


def _norm_factor(variance: Array, scale: Array | None, epsilon: float) -> Array:
    factor: Array = 1 / np.sqrt(variance.astype(np.float64) + epsilon)
    return factor if scale is None else factor * scale.astype(np.float64)


def _norm_term(mean: Array, bias: Array | None, factor: Array) -> Array:
    term: Array = -mean.astype(np.float64) * factor
    return term if bias is None else term + bias.astype(np.float64)


def _for_each_weight(factor: Array, weights: Array, transposed_groups: int) -> Array:
    """A transposed convolution's filter is [in, out / groups, ...]; the others' [out, ...]."""
    if groups := transposed_groups:
        per_group = weights.shape[1]
        factor = np.repeat(factor.reshape(groups, per_group), len(weights) // groups, axis=0)
    return factor.reshape(factor.shape + (1,) * (weights.ndim - factor.ndim))


def _scaled_filter(weights: Array, factor: Array, transposed_groups: int) -> Array:
    precision = _precision_of_sums(weights.dtype)
    factor = _for_each_weight(factor, weights, transposed_groups)
    scaled: Array = weights.astype(precision, copy=False) * factor.astype(precision)
    return scaled.astype(weights.dtype, copy=False)


def _loses_nothing(weights: Array, factor: Array, transposed_groups: int, scaled: Array) -> bool:
    """Whether `scaled` gives results as good as those of `weights` and then `factor`.

    Rounding a weight is harmless only in the precision of the sums, which round as much. So a
    16-bit filter must be exact. A weight that overflows turns zeros into NaN, and one that
    underflows loses digits and turns infinities into NaN.
    """
    limits = np.finfo(_precision_of_sums(weights.dtype))
    sizes = np.abs(factor[factor != 0])
    if not (np.all(sizes <= LARGEST_MOVED_FACTOR) and np.all(sizes >= limits.smallest_normal)):
        return False
    factor = _for_each_weight(factor, weights, transposed_groups)
    if weights.dtype != limits.dtype:
        exact = weights.astype(np.float64) * factor
        return bool(np.isfinite(exact).all() and (scaled.astype(np.float64) == exact).all())
    magnitudes = np.abs(scaled)
    is_small = magnitudes < limits.smallest_normal
    underflows = is_small.any() and (is_small & (weights != 0) & (factor != 0)).any()
    return bool(magnitudes.max(initial=0) <= limits.max and not underflows)


def _precision_of_sums(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)


def _is_finite(values: Array) -> Any:
    return np.isfinite(values).all()


def _new_bias(
    bias: Array | None, factor: Array | None, term: Array | None, dtype: np.dtype[Any]
) -> Array:
    scaled = (
        0 if bias is None else bias.astype(np.float64).ravel() * (1 if factor is None else factor)
    )
    total = np.asarray(scaled + (0 if term is None else term)).astype(_precision_of_sums(dtype))
    # A 16-bit convolution also takes a float32 bias.
    narrow = total.astype(dtype)
    return narrow if np.array_equal(narrow.astype(total.dtype), total) else total
