"""Operators that compute, where what is stored differs from our call."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.readers.einsum import einsum
from phi_kernels.readers.operand import Operand, call
from phi_kernels.readers.paddle.signatures import Ints, Site, rule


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


@rule("bmm")
def batched_matmul(at: Site, x: Operand, y: Operand) -> Operand:
    return x @ y


@rule("einsum")
def einstein_sum(at: Site, x: Sequence[Operand], equation: str) -> Operand:
    return einsum(equation, x)


@rule("depthwise_conv2d_transpose", like="conv2d_transpose")
def depthwise_conv_transpose(at: Site, **rest: Any) -> list[Operand]:
    return call(at.builder, "conv2d_transpose", **rest)


@rule("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def interpolate(
    at: Site,
    x: Operand,
    out_size: Operand | None = None,
    size_tensor: Sequence[Operand] = (),
    scale_tensor: Operand | None = None,
    **rest: Any,
) -> list[Operand]:
    sizes = [int(size.item()) for size in size_tensor] or (out_size.ints() if out_size else [])
    if sizes:
        rest |= dict(zip(("out_d", "out_h", "out_w")[-len(sizes) :], sizes, strict=True), scale=[])
    elif scale_tensor:
        factors = scale_tensor.array().ravel().tolist()
        rest["scale"] = factors * (x.rank - 2) if len(factors) == 1 else factors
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
        rest["out_h"], rest["out_w"] = (int(np.float32(size * scale)) for size in sizes)
    return interpolate(
        at._replace(op=at.op.removeprefix("legacy_")), x, out_size, size_tensor, **rest
    )


@rule("amax", "amin", like="max")
def extreme(at: Site, axis: Ints = (), reduce_all: bool = False, **rest: Any) -> list[Operand]:
    return reduction(at._replace(op=at.op.removeprefix("a")), axis, reduce_all, **rest)


@rule("log2", "log10")
def logarithm(at: Site, x: Operand) -> Operand:
    return x.apply("log") / math.log(int(at.op.removeprefix("log")))


@rule("max_pool2d_with_index", like="pool2d")
def max_pool(at: Site, **rest: Any) -> list[Operand]:
    """Without the index. Paddle stores every adaptive max pool so."""
    return call(at.builder, "pool2d", pooling_type="max", **rest)
