"""Lowers a Paddle node, and holds the rules for those that are not simply one of our operators."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from phi_kernels.errors import UnsupportedError
from phi_kernels.programs.graph import map_leaves
from phi_kernels.programs.steps import Value
from phi_kernels.readers.einsum import einsum
from phi_kernels.readers.operand import Operand, call, constant
from phi_kernels.readers.paddle.signatures import DType, Ints, Site, rule, signature_of
from phi_kernels.readers.reading import errors_showing_operands

if TYPE_CHECKING:
    from phi_kernels.programs.builder import Builder
    from phi_kernels.programs.graph import Node


def has_rule(op: str) -> bool:
    return signature_of(op) is not None


def lower_node(builder: Builder, node: Node) -> list[Value]:
    at = Site(builder, node.op.removeprefix("paddle."))
    signature = signature_of(at.op)
    if signature is None:
        raise UnsupportedError(f"there is no operator {at.op}")
    with errors_showing_operands(node):
        arguments = map_leaves(node.kwargs, Value, lambda value: Operand(builder, value))
        for name, kind in signature.types.items():
            if name in arguments and not kind.startswith("Tensor"):
                arguments[name] = _attribute(arguments[name], kind)
        results = signature.lower(at, **arguments)
    listed = [results] if isinstance(results, Operand) else results
    return [result.value for result in listed[: len(node.outputs)]]


def _attribute(given: Any, kind: str) -> Any:
    """Paddle may pass an attribute as a tensor, and a list as one tensor or several."""
    is_list = kind.endswith(("[]", "Array"))
    if isinstance(given, Operand):
        given = given.array().ravel().tolist() if is_list else given.item()
    elif isinstance(given, list):
        given = [each.item() if isinstance(each, Operand) else each for each in given]
    if kind.startswith(("int", "IntArray")):
        return [int(each) for each in given] if isinstance(given, list) else int(given)
    return given


@rule("assign", "share_data")
def assign(at: Site, x: Operand) -> Operand:
    return x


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


@rule("shape", "shape64")
def shape_of(at: Site, input: Operand) -> Operand:
    return input.constant(input.shape, np.int32 if at.op == "shape" else np.int64)


@rule("numel")
def numel(at: Site, x: Operand) -> Operand:
    return x.constant(x.size, np.int64)


@rule("full")
def full(
    at: Site, shape: Ints = (), value: float = 0, dtype: DType = None, str_value: str = ""
) -> Operand:
    """A legacy file holds the value as a float32, and again exactly as text."""
    if str_value:
        value = int(str_value) if str_value.lstrip("-").isdecimal() else float(str_value)
    return _filled(at, shape, value, dtype or "float32")


def _filled(at: Site, shape: Ints, value: float, dtype: Any) -> Operand:
    return constant(at.builder, np.asarray(value).astype(dtype)).expand(*shape)


@rule("full_like")
def full_like(at: Site, x: Operand, value: float = 0, dtype: DType = None) -> Operand:
    return _filled(at, x.shape, value, dtype or x.dtype)


@rule("full_with_tensor")
def full_with_tensor(at: Site, value: Operand, shape: Ints, dtype: DType = None) -> Operand:
    return value.cast(dtype or "float32").reshape().expand(*shape)


@rule("full_batch_size_like")
def full_batch_size_like(
    at: Site,
    input: Operand,
    shape: Ints,
    dtype: DType = None,
    value: float = 0,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    str_value: str = "",
) -> Operand:
    sizes = list(shape)
    sizes[output_dim_idx] = input.shape[input_dim_idx]
    return full(at, sizes, value, dtype, str_value)


@rule("full_int_array")
def full_int_array(at: Site, value: Ints, dtype: DType = None) -> Operand:
    return constant(at.builder, np.array(value, dtype or "int64"))


@rule("assign_value")
def assign_value(
    at: Site,
    output: Operand | None = None,
    shape: Ints = (),
    dtype: DType = None,
    values: Sequence[float] = (),
    bool_values: Sequence[float] = (),
    int32_values: Sequence[float] = (),
    int64_values: Sequence[float] = (),
    fp32_values: Sequence[float] = (),
    fp64_values: Sequence[float] = (),
) -> Operand:
    given = values or bool_values or int32_values or int64_values or fp32_values or fp64_values
    return constant(at.builder, np.array(given).astype(dtype).reshape(shape))


@rule("arange")
def arange(at: Site, start: Operand, end: Operand, step: Operand, dtype: DType = None) -> Operand:
    values = np.arange(start.item(), end.item(), step.item())
    return start.constant(values, dtype)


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


@rule("split")
def split(at: Site, x: Operand, sections: Ints = (), axis: int = 0, num: int = 0) -> list[Operand]:
    return x.apply_all("split_with_num", num, axis) if num else x.apply_all("split", sections, axis)


@rule("unbind", "unstack")
def unstack(at: Site, x: Operand, axis: int = 0, num: int = 0) -> list[Operand]:
    return [x.take(index, x.axis(axis)) for index in range(x.shape[axis])]


@rule("strided_slice")
def strided_slice(
    at: Site,
    x: Operand,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    infer_flags: Ints = (),
    decrease_axis: Ints = (),
) -> Operand:
    y = x.apply("strided_slice", axes, starts, ends, strides)
    return y.apply("squeeze", decrease_axis) if decrease_axis else y


@rule("flatten2")
def flatten_to_matrix(at: Site, x: Operand, axis: int = 1) -> Operand:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rule("expand_as")
def expand_as(at: Site, x: Operand, y: Operand | None = None, target_shape: Ints = ()) -> Operand:
    return x.expand(*(y.shape if y else target_shape))


@rule("index_select")
def index_select(at: Site, x: Operand, index: Operand, axis: int = 0) -> Operand:
    return x.take(index, x.axis(axis))


@rule("roll")
def roll(at: Site, x: Operand, shifts: Ints = (), axis: Ints = ()) -> Operand:
    y = x if axis else x.reshape(x.size)
    for shift, along in zip(shifts, axis or [0], strict=True):
        y = y.take(np.roll(np.arange(y.shape[along]), shift), y.axis(along))
    return y.reshape(*x.shape)


@rule("tril_triu")
def triangle(at: Site, x: Operand, diagonal: int = 0, lower: bool = True) -> Operand:
    return x.apply("tril" if lower else "triu", diagonal)


@rule("pixel_shuffle")
def pixel_shuffle(
    at: Site, x: Operand, upscale_factor: int = 1, data_format: str = "NCHW"
) -> Operand:
    x = x if data_format == "NCHW" else x.transpose(0, 3, 1, 2)
    (batch, channels, height, width), factor = x.shape, upscale_factor
    blocks = x.replace_axis(1, channels // factor**2, factor, factor).transpose(0, 1, 4, 2, 5, 3)
    y = blocks.reshape(batch, channels // factor**2, height * factor, width * factor)
    return y if data_format == "NCHW" else y.transpose(0, 2, 3, 1)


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
