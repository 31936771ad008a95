"""Normalisations."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from phi_kernels.readers.onnx.rules import Site, dtype_of, only, only_our_dtypes, rule
from phi_kernels.readers.onnx.windows import window_taps
from phi_kernels.readers.operand import Operand


@rule("BatchNormalization", max_outputs=3, refuse=only(spatial=(1,)))
def batch_norm(
    at: Site,
    x: Operand,
    scale: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> list[Operand]:
    wide = np.float64 if x.dtype == np.float64 else np.float32
    statistics = [each.cast(wide) for each in (mean, variance, scale, bias)]
    image = x.cast(wide)
    if x.rank != 4:
        image = image.reshape(x.shape[0], scale.size, math.prod(x.shape[2:]), 1)
    is_test = not training_mode and at.output_count == 1
    y, new_mean, new_variance, *_ = image.apply_all(
        "batch_norm", *statistics, is_test, momentum, epsilon
    )
    y = y.reshape(*x.shape).cast(x.dtype)
    return [y] if is_test else [y, new_mean.cast(mean.dtype), new_variance.cast(mean.dtype)]


@rule("InstanceNormalization")
def instance_norm(
    at: Site, x: Operand, scale: Operand, bias: Operand, *, epsilon: float = 1e-5
) -> Operand:
    return x.apply("instance_norm", scale, bias, epsilon)


@rule("GroupNormalization", since=18)
def group_norm(
    at: Site,
    x: Operand,
    scale: Operand,
    bias: Operand,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Operand:
    if at.opset < 21:  # They hold a value for each group, not for each channel.
        groups = np.arange(num_groups).repeat(x.shape[1] // num_groups)
        scale, bias = (e.take(groups, 0) if e.size == num_groups else e for e in (scale, bias))
    return x.apply("group_norm", scale, bias, epsilon, num_groups)


@rule("LayerNormalization", refuse=only_our_dtypes("stash_type"))
def layer_norm(
    at: Site,
    x: Operand,
    scale: Operand,
    bias: Operand | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Operand]:
    axis = x.axis(axis)
    if all(each is None or each.shape == x.shape[axis:] for each in (scale, bias)):
        y = x.apply("layer_norm", scale, bias, epsilon, axis)
    else:
        y = x.apply("layer_norm", None, None, epsilon, axis) * scale
        y = y + bias if bias else y
    if at.output_count == 1:
        return [y]
    stashed, axes = x.cast(dtype_of(stash_type)), range(axis, x.rank)
    mean = stashed.reduce("mean", axes, keepdim=True)
    variance = (stashed - mean).apply("square").reduce("mean", axes, keepdim=True)
    return [y, mean, (variance + epsilon).apply("rsqrt")]


@rule("RMSNormalization", "SimplifiedLayerNormalization", refuse=only_our_dtypes("stash_type"))
def rms_norm(
    at: Site,
    x: Operand,
    scale: Operand,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Operand]:
    axis = x.axis(axis)
    is_plain = scale.shape == x.shape[axis:] and scale.dtype == x.dtype
    y, inverse = x.apply_all("rms_norm", scale if is_plain else None, list(x.shape[axis:]), epsilon)
    inverse = inverse.reshape(*x.shape[:axis]).along(0, x.rank).cast(dtype_of(stash_type))
    return [y if is_plain else y.cast(scale.dtype) * scale, inverse]


@rule("MeanVarianceNormalization")
def mean_variance_norm(
    at: Site, x: Operand, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Operand:
    """The standard's first definition holds a float32 constant, and so fits no other dtype."""
    axes = sorted({x.axis(axis) for axis in axes or range(x.rank)})
    centred = x - x.reduce("mean", axes, keepdim=True)
    return centred / (centred.apply("square").reduce("mean", axes, True).apply("sqrt") + epsilon)


@rule("LpNormalization", refuse=only(p=(1, 2)))
def lp_norm(at: Site, x: Operand, *, axis: int = -1, p: int = 2) -> Operand:
    norm = x.apply("abs" if p == 1 else "square").reduce("sum", [x.axis(axis)], keepdim=True)
    norm = norm if p == 1 else norm.apply("sqrt")
    return x / norm.binary("equal", 0).choose(x.constant(1), norm)


@rule("LRN")
def local_response_norm(
    at: Site, x: Operand, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Operand:
    if size % 2 and x.rank == 4:
        return x.apply("lrn", size, bias, alpha / size, beta, "NCHW")
    widths = [((size - 1) // 2, size // 2) if axis == 1 else (0, 0) for axis in range(x.rank)]
    taps = window_taps(x.shape[1], size, stride=1, dilation=1)
    sums = x.apply("square").pad(widths).take(taps, 1).reduce("sum", [2])
    return x / (sums * (alpha / size) + bias).apply("pow", beta)
