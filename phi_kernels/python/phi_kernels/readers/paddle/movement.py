"""Operators that cut, rearrange and overwrite tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from phi_kernels.readers.operand import Operand, unrolled
from phi_kernels.readers.paddle.signatures import DType, Ints, LegacyOperand, Site, rule


@rule("assign", "share_data")
def assign(at: Site, x: Operand) -> Operand:
    return x


@rule("split")
def split(at: Site, x: Operand, sections: Ints = (), axis: int = 0, num: int = 0) -> list[Operand]:
    return x.apply_all("split_with_num", num, axis) if num else x.apply_all("split", sections, axis)


@rule("unbind", "unstack")
def unstack(at: Site, x: Operand, axis: int = 0, num: int = 0) -> list[Operand]:
    return [x.take(index, x.axis(axis)) for index in unrolled(x.shape[axis])]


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


@rule("set_value_with_tensor")
def set_slice(
    at: Site,
    x: Operand,
    values: Operand,
    starts: Ints,
    ends: Ints,
    steps: Ints,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
) -> Operand:
    """x[...] = values."""
    slices = [slice(None)] * x.rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # An index of -1 is stored as the slice from -1 to 0.
        slices[axis] = slice(start, end or None if axis in decrease_axes else end, step)
    places = np.arange(x.size).reshape(x.shape)[tuple(slices)].squeeze(tuple(decrease_axes))
    shape = np.expand_dims(places, tuple(none_axes)).shape
    shape = (1,) * (values.rank - len(shape)) + shape
    spread = values.cast(x.dtype).expand(*shape).reshape(places.size)
    flat = x.reshape(x.size).apply(
        "put_along_axis", x.constant(places.ravel(), np.int64), spread, 0
    )
    return flat.reshape(*x.shape)


@rule("set_value")
def set_value(
    at: Site,
    x: Operand,
    starts: Ints,
    ends: Ints,
    steps: Ints,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
    shape: Ints = (),
    values: Sequence[float] = (),
    value_tensor: LegacyOperand = None,
    dtype: DType = None,
) -> Operand:
    given = value_tensor or x.constant(np.reshape(values, shape))
    return set_slice(at, x, given, starts, ends, steps, axes, decrease_axes, none_axes)
