"""Operators that cut, rearrange and overwrite tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.operand import Operand, concat, unrolled
from phi_kernels.readers.paddle.signatures import DType, Ints, LegacyOperand, Site, rule

_FAR_BEFORE = -(2**62)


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
    y = x.apply("strided_slice", axes, starts, _python_ends(at, ends, strides), strides)
    return y.apply("squeeze", decrease_axis) if decrease_axis else y


def _python_ends(at: Site, ends: Ints, steps: Ints) -> Ints:
    """Before Paddle 3, a backward slice that ends at -1 includes the first element."""
    pairs = zip(ends, steps, strict=True)
    return (
        ends
        if at.is_paddle_3
        else [_FAR_BEFORE if e == -1 and step < 0 else e for e, step in pairs]
    )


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
        size = y.shape[along]
        y = y.take((y.arange(size) - shift).binary("remainder", size), y.axis(along)) if size else y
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
    places = x.arange(x.size).reshape(*x.shape)
    for axis, start, end, step in zip(
        axes, starts, _python_ends(at, ends, steps), steps, strict=True
    ):
        # An index of -1 is stored as the slice from -1 to 0.
        end = end or -_FAR_BEFORE if axis in decrease_axes else end
        places = places.apply("strided_slice", [axis], [start], [end], [step])
    if any(places.shape[axis] != 1 for axis in decrease_axes):
        raise ArgumentValueError(f"the indices {list(starts)} are out of range for {x.shape}")
    if not places.size:
        return x
    # The shape that the values broadcast to. A new axis is numbered by the axis of x after it.
    shape: list[int] = []
    for axis, size in enumerate(places.shape):
        shape += [1] * list(none_axes).count(axis) + [size] * (axis not in decrease_axes)
    shape += [1] * sum(axis >= x.rank for axis in none_axes)
    shape = [1] * (values.rank - len(shape)) + shape
    spread = values.cast(x.dtype).expand(*shape).reshape(places.size)
    flat = x.reshape(x.size).apply("put_along_axis", places.reshape(places.size), spread, 0)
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
    bool_values: Sequence[float] = (),
    int32_values: Sequence[float] = (),
    int64_values: Sequence[float] = (),
    fp16_values: Sequence[float] = (),
    fp32_values: Sequence[float] = (),
    fp64_values: Sequence[float] = (),
) -> Operand:
    """Until Paddle 2.5, each dtype had a list of its own."""
    values = values or bool_values or int32_values or int64_values
    values = values or fp16_values or fp32_values or fp64_values
    given = value_tensor or x.constant(np.reshape(values, shape))
    return set_slice(at, x, given, starts, ends, steps, axes, decrease_axes, none_axes)


@rule("index_put")
def index_put(
    at: Site, x: Operand, indices: Sequence[Operand], value: Operand, accumulate: bool = False
) -> Operand:
    """x[indices] = value, for arrays of positions and masks over the leading axes."""
    value, first = value.cast(x.dtype), indices[0]
    is_mask = len(indices) == 1 and first.dtype == bool and first.shape == x.shape[: first.rank]
    if is_mask:
        filler = _spread_over_mask(value, first, x.shape[first.rank :])
        return first.along(0, x.rank).choose(x + filler if accumulate else filler, x)
    positions: list[Operand] = []
    for index in indices:
        if index.dtype != bool:
            positions.append(index)
        elif index.shape == x.shape[len(positions) :][: index.rank]:
            positions += [x.constant(each, np.int64) for each in np.nonzero(index.array())]
        else:
            raise ArgumentValueError(f"a mask of shape {index.shape} does not fit {x.shape}")
    leading, row = x.shape[: len(positions)], x.shape[len(positions) :]
    numbers = x.constant(0, np.int64)
    for size, position in zip(leading, positions, strict=True):
        # The look-up checks the range, and counts a negative position from the end.
        numbers = numbers * size + x.arange(size).take(position, 0)
    shape = (*numbers.shape, *row)
    updates = value.expand(*[1] * (value.rank - len(shape)), *shape).reshape(numbers.size, *row)
    if not updates.size:
        return x
    numbers = numbers.reshape(numbers.size).along(0, updates.rank).expand(*updates.shape)
    rows = x.reshape(math.prod(leading), *row)
    reduction = "add" if accumulate else "assign"
    return rows.apply("put_along_axis", numbers, updates, 0, reduction).reshape(*x.shape)


def _spread_over_mask(value: Operand, mask: Operand, row: Ints) -> Operand:
    """Has each row of `value` where the mask takes it. The plan does not depend on the mask."""
    if value.rank > len(row) + 1:
        value = value.reshape(*value.shape[-len(row) - 1 :])
    if value.rank <= len(row) or value.shape[0] == 1:
        return value.expand(*[1] * (value.rank - len(row)), *row).reshape(*row)
    count, flat = value.shape[0], mask.reshape(mask.size).cast(np.int64)
    rows = concat([value.constant(0).expand(1, *row), value.expand(count, *row)], 0)
    # Both look-ups check their range, so too few rows are an error, and so are too many.
    zero = flat.arange(1).take(flat.constant(count) - flat.reduce("sum", [0]), 0)
    return rows.take(flat.apply("cumsum", 0) + zero, 0).reshape(*mask.shape, *row)
