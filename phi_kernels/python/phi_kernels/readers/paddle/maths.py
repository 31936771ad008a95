"""Operators that compute, where what is stored differs from our call."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.ir.sizes import is_size, scaled
from phi_kernels.readers import integers
from phi_kernels.readers.einsum import einsum
from phi_kernels.readers.operand import Operand, whole
from phi_kernels.readers.paddle.signatures import Ints, Number, Site, rule


@rule("dropout")
def dropout(
    at: Site,
    x: Operand,
    seed_tensor: Operand | None = None,
    p: float = 0.5,
    is_test: bool = True,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> Operand:
    return x if mode == "upscale_in_train" else x.scaled(1 - p)


@rule(
    "add", "subtract", "multiply", "divide", "maximum", "minimum", "remainder", "floor_divide",
    "elementwise_pow", "equal", "not_equal", "less_than", "less_equal", "greater_than",
    "greater_equal",
)  # fmt: skip
def binary(at: Site, x: Operand, y: Operand, axis: int = -1, **rest: Any) -> list[Operand]:
    """A legacy `axis` says where the operand with fewer axes starts."""
    if axis != -1 and x.rank != y.rank:
        rank = max(x.rank, y.rank)
        x, y = (each if each.rank == rank else each.along(axis, rank) for each in (x, y))
    return at.call(x=x, y=y, **rest)


@rule("sum", "mean", "max", "min", "prod", "all", "any", "logsumexp")
def reduction(at: Site, axis: Ints = (), reduce_all: bool = False, **rest: Any) -> list[Operand]:
    return at.call(axis=[] if reduce_all else axis, **rest)


@rule("clip")
def clip(
    at: Site, x: Operand, min: Number = -math.inf, max: Number = math.inf, **rest: Any
) -> Operand:
    low = -math.inf if isinstance(min, Operand) else min
    high = math.inf if isinstance(max, Operand) else max
    (y,) = at.call(x=x, min=low, max=high, **rest)
    for op, bound in (("maximum", min), ("minimum", max)):
        y = y.apply(op, bound.cast(y.dtype)) if isinstance(bound, Operand) else y
    return y


@rule("scale")
def scale_and_shift(at: Site, x: Operand, scale: Number = 1.0, **rest: Any) -> Operand:
    if not isinstance(scale, Operand) or x.is_integer:
        return at.call(x=x, scale=scale, **rest)[0]
    factor = scale.cast(x.dtype)
    if rest.get("bias_after_scale", True):
        return at.call(x=x * factor, **rest)[0]
    return at.call(x=x, **rest)[0] * factor


@rule("increment")
def increment(at: Site, x: Operand, value: float = 1) -> Operand:
    return x + value


@rule("mean_all")
def mean_all(at: Site, x: Operand) -> Operand:
    return x.reduce("mean", range(x.rank))


@rule("p_norm")
def p_norm(
    at: Site,
    x: Operand,
    porder: float = 2,
    axis: int = -1,
    epsilon: float = 0,
    keepdim: bool = False,
    asvector: bool = False,
) -> Operand:
    axes = range(x.rank) if asvector else [axis]
    if math.isinf(porder):
        return x.apply("abs").reduce("max" if porder > 0 else "min", axes, keepdim)
    if porder == 0:
        return x.binary("not_equal", 0).cast(x.dtype).reduce("sum", axes, keepdim)
    return x.apply("abs").apply("pow", porder).reduce("sum", axes, keepdim).apply("pow", 1 / porder)


@rule("matmul")
def matmul(at: Site, x: Operand, y: Operand, **rest: Any) -> Operand:
    if x.dtype in (np.int32, np.int64):
        return integers.matmul(x, y, rest.get("transpose_x", False), rest.get("transpose_y", False))
    return at.call(x=x, y=y, **rest)[0]


@rule("bmm")
def batched_matmul(at: Site, x: Operand, y: Operand) -> Operand:
    return integers.matmul(x, y)


@rule("einsum")
def einstein_sum(at: Site, x: Sequence[Operand], equation: str) -> Operand:
    return einsum(equation, x)


@rule("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def interpolate(
    at: Site,
    x: Operand,
    out_size: Operand | None = None,
    size_tensor: Sequence[Operand] = (),
    scale_tensor: Operand | None = None,
    **rest: Any,
) -> list[Operand]:
    sizes = [whole(size.item()) for size in size_tensor] or (out_size.ints() if out_size else [])
    if sizes:
        rest |= dict(zip(("out_d", "out_h", "out_w")[-len(sizes) :], sizes, strict=True), scale=[])
    elif scale_tensor:
        rest["scale"] = scale_tensor.array().ravel().tolist()
    scales = list(rest.get("scale", ()))
    scales *= x.rank - 2 if len(scales) == 1 else 1
    first = 1 if rest.get("data_format", "").endswith("C") else 2
    lengths = x.shape[first : first + x.rank - 2]
    is_float32 = all(float(np.float32(each)) == each for each in scales)
    if len(scales) != len(lengths) or not is_float32 or (scale_tensor and at.is_paddle_3):
        return at.call(x=x, **rest)

    # The releases that stored a float32 multiplied in float32, where 10 times 0.7 is 7, not 6.
    pairs = list(zip(lengths, scales, strict=True))
    sizes = [scaled(length, scale) for length, scale in pairs]
    # A result that stays a Size was not rounded.
    if all(
        is_size(n) or n == int(length * scale)
        for n, (length, scale) in zip(sizes, pairs, strict=True)
    ):
        return at.call(x=x, **rest)
    if at.op == "nearest_interp" and not rest.get("align_corners", True):
        # The larger scale below would break ties in another way.
        for axis, (size, scale) in enumerate(zip(sizes, scales, strict=True), start=first):
            places = np.float32(1 / scale) * np.arange(size, dtype=np.float32)
            x = x.take(places.clip(0, x.shape[axis] - 1), axis)
        return [x]
    rest["scale"] = [
        max(scale, math.nextafter(size / length, math.inf))
        for size, (length, scale) in zip(sizes, pairs, strict=True)
    ]
    return at.call(x=x, **rest)


@rule("legacy_nearest_interp", "legacy_bilinear_interp", like="bilinear_interp")
def legacy_interpolate(
    at: Site,
    x: Operand,
    out_size: Operand | None = None,
    size_tensor: Sequence[Operand] = (),
    scale_tensor: Operand | None = None,
    scale: float = 0,
    **rest: Any,
) -> list[Operand]:
    """Its one scale gives the result's size, and has no part in the coordinates."""
    scale = scale_tensor.item() if scale_tensor else scale
    if scale > 0:
        sizes = x.shape[1:3] if rest.get("data_format") == "NHWC" else x.shape[2:]
        rest["out_h"], rest["out_w"] = (scaled(size, scale) for size in sizes)
    return interpolate(
        at._replace(op=at.op.removeprefix("legacy_")), x, out_size, size_tensor, **rest
    )


@rule("amax", "amin", like="max")
def extreme(at: Site, axis: Ints = (), reduce_all: bool = False, **rest: Any) -> list[Operand]:
    return reduction(at._replace(op=at.op.removeprefix("a")), axis, reduce_all, **rest)


@rule(
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "erf", "exp", "expm1", "log",
    "log1p", "reciprocal", "rsqrt", "sigmoid", "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip
def real_function(at: Site, x: Operand, **rest: Any) -> list[Operand]:
    return at.call(x=_as_real(x), **rest)


def _as_real(x: Operand) -> Operand:
    return x.cast(np.float32) if x.is_integer else x


@rule("round")
def nearest_whole(at: Site, x: Operand, decimals: int = 0, **rest: Any) -> list[Operand]:
    return [x] if x.is_integer and decimals >= 0 else at.call(x=x, decimals=decimals, **rest)


@rule("log2", "log10")
def logarithm(at: Site, x: Operand) -> Operand:
    return _as_real(x).apply("log") / math.log(int(at.op.removeprefix("log")))
