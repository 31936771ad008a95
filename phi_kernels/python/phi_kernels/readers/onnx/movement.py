"""Operators that make, reshape, cut and index tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError
from phi_kernels.ir.sizes import broadcast, ceil_divide, is_count, is_size, maximum, minimum, same
from phi_kernels.readers.onnx.rules import Site, dtype_of, ints_of, only, only_our_dtypes, rule
from phi_kernels.readers.operand import Operand, call, checked_axis, concat

Ints = Sequence[int]
_REDUCTIONS = {
    "none": "assign",
    "add": "add",
    "mul": "mul",
    "max": "amax",
    "min": "amin",
    "mean": "mean",
}


@rule("Identity")
def identity(at: Site, x: Operand) -> Operand:
    return x


@rule("Shape")
def shape_of(at: Site, x: Operand, *, start: int = 0, end: int | None = None) -> Operand:
    return x.constant(x.shape[start:end], np.int64)


@rule("Size")
def size_of(at: Site, x: Operand) -> Operand:
    return x.constant(x.size, np.int64)


@rule("ConstantOfShape")
def constant_of_shape(at: Site, shape: Operand, *, value: NDArray[Any] | None = None) -> Operand:
    filler = np.zeros((), np.float32) if value is None else value.reshape(())
    return shape.constant(filler, filler.dtype).expand(*shape.ints())


@rule("Range")
def arange(
    at: Site, start: Operand, limit: Operand, delta: Operand, *, stash_type: int = 1
) -> Operand:
    bounds = start.item(), limit.item(), delta.item()
    if bounds[2] == 0:
        raise ArgumentValueError("delta is 0")
    if any(map(is_size, bounds)):
        return call(at.builder, "arange", *bounds, start.dtype.name)[0]
    return start.constant(np.arange(*bounds).astype(start.dtype))


@rule("EyeLike", refuse=only_our_dtypes("dtype"))
def eye_like(at: Site, x: Operand, *, dtype: int = 0, k: int = 0) -> Operand:
    rows, columns = x.shape
    is_on = (x.arange(rows).along(0, 2) + k).apply("equal", x.arange(columns))
    return is_on.cast(dtype_of(dtype) if dtype else x.dtype)


@rule("OneHot")
def one_hot(
    at: Site, indices: Operand, depth: Operand, values: Operand, *, axis: int = -1
) -> Operand:
    count, axis = int(depth.item()), checked_axis(axis, indices.rank + 1)
    wanted = indices.cast(np.int64).reshape(*indices.shape[:axis], 1, *indices.shape[axis:])
    classes = wanted.constant(np.arange(count)).along(axis, wanted.rank)
    is_on = wanted.apply("equal", classes).apply(
        "logical_or", wanted.apply("equal", classes - count)
    )
    return is_on.choose(values.take(1, 0), values.take(0, 0))


@rule("Reshape")
def reshape(at: Site, x: Operand, shape: Operand, *, allowzero: int = 0) -> Operand:
    sizes = shape.ints()
    if not allowzero:
        sizes = [_copied_if_zero(size, x, axis) for axis, size in enumerate(sizes)]
    if any(map(is_count, sizes)):
        loses_elements = minimum(abs(math.prod(sizes)), 1) < minimum(x.size, 1)
    else:
        loses_elements = 0 in sizes and x.size > 0
    if loses_elements:
        raise ArgumentValueError(f"cannot reshape {x.shape} to {tuple(sizes)}")
    return x.reshape(*sizes)


def _copied_if_zero(size: int, x: Operand, axis: int) -> int:
    if not is_count(size) or axis >= x.rank:
        return x.shape[axis] if size == 0 else size
    is_zero = 1 - minimum(abs(size), 1)
    return size if same([size], [x.shape[axis]]) else size + is_zero * x.shape[axis]


@rule("Flatten")
def flatten(at: Site, x: Operand, *, axis: int = 1) -> Operand:
    axis = axis if axis == x.rank else x.axis(axis)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rule("Squeeze")
def squeeze(
    at: Site, x: Operand, given: Operand | None = None, *, axes: Ints | None = None
) -> Operand:
    named = ints_of(given, axes) or [axis for axis, size in enumerate(x.shape) if size == 1]
    dropped = set(map(x.axis, named))
    if any(x.shape[axis] != 1 for axis in dropped):
        raise ArgumentValueError(f"cannot squeeze axes {sorted(dropped)} of shape {x.shape}")
    return x.reshape(*(size for axis, size in enumerate(x.shape) if axis not in dropped))


@rule("Unsqueeze")
def unsqueeze(
    at: Site, x: Operand, given: Operand | None = None, *, axes: Ints | None = None
) -> Operand:
    added = ints_of(given, axes) or []
    shape = list(x.shape)
    for axis in sorted(checked_axis(axis, x.rank + len(added)) for axis in added):
        shape.insert(axis, 1)
    return x.reshape(*shape)


@rule("Transpose")
def transpose(at: Site, x: Operand, *, perm: Ints | None = None) -> Operand:
    return x.transpose(*(reversed(range(x.rank)) if perm is None else perm))


@rule("Expand")
def expand(at: Site, x: Operand, shape: Operand) -> Operand:
    return x.expand(*broadcast(x.shape, shape.ints()))


@rule("Tile")
def tile(at: Site, x: Operand, repeats: Operand) -> Operand:
    shape = [size * count for size, count in zip(x.shape, repeats.ints(), strict=True)]
    if same(shape, x.shape):
        return x
    return x.apply("tile", repeats.ints()) if all(shape) else x.empty(*shape)


@rule("Concat")
def concatenate(at: Site, *parts: Operand, axis: int) -> Operand:
    # PyTorch lets an empty vector join tensors of any rank.
    are_vectors = all(part.rank == 1 for part in parts)
    kept = [p for p in parts if p.rank != 1 or (are_vectors and is_count(p.size)) or p.size]
    return concat(kept or parts, axis)


@rule("Split")
def split(
    at: Site,
    x: Operand,
    given: Operand | None = None,
    *,
    axis: int = 0,
    split: Ints | None = None,
    num_outputs: int = 0,
) -> list[Operand]:
    axis = x.axis(axis)
    size, count = x.shape[axis], at.output_count
    if num_outputs not in (0, count):
        raise ArgumentValueError(f"num_outputs is {num_outputs}, but there are {count} outputs")
    sizes = ints_of(given, split)
    if sizes:
        bounds = [0, *itertools.accumulate(sizes)]
    else:
        bounds = [minimum(index * ceil_divide(size, count), size) for index in range(count + 1)]
    if bounds[-1] != size or bounds != sorted(bounds) or len(bounds) != at.output_count + 1:
        raise ArgumentValueError(
            f"cannot split a size of {size} into {at.output_count} outputs of sizes {sizes}"
        )
    return [x.slice(axis, start, stop) for start, stop in itertools.pairwise(bounds)]


@rule("Slice")
def slice_(
    at: Site,
    x: Operand,
    given_starts: Operand | None = None,
    given_ends: Operand | None = None,
    given_axes: Operand | None = None,
    given_steps: Operand | None = None,
    *,
    starts: Ints | None = None,
    ends: Ints | None = None,
    axes: Ints | None = None,
) -> Operand:
    starts, ends = ints_of(given_starts, starts) or [], ints_of(given_ends, ends) or []
    axes = ints_of(given_axes, axes) or range(len(starts))
    steps = given_steps.ints() if given_steps else [1] * len(starts)
    for axis, start, end, step in zip(map(x.axis, axes), starts, ends, steps, strict=True):
        if step == 1:
            x = x.slice(axis, start, end)
        else:
            # Unlike Python, ONNX starts a backward slice at 0 if it would start before that.
            start = maximum(start, -x.shape[axis]) if step < 0 and start < -1 else start
            x = x.apply("strided_slice", [axis], [start], [end], [step])
    return x


@rule("Pad", refuse=only(mode=("constant", "reflect", "edge", "wrap")))
def pad(
    at: Site,
    x: Operand,
    given: Operand | None = None,
    constant_value: Operand | None = None,
    axes: Operand | None = None,
    *,
    mode: Any = "constant",
    pads: Ints | None = None,
    value: float = 0,
) -> Operand:
    pads = ints_of(given, pads) or []
    padded = [x.axis(axis) for axis in axes.ints()] if axes else range(x.rank)
    widths = [(0, 0)] * x.rank
    for axis, before, after in zip(padded, pads[: len(padded)], pads[len(padded) :], strict=True):
        widths[axis] = (before, after)
    if mode == "constant":
        has_value = constant_value is not None and constant_value.size
        return x.pad(widths, constant_value.item() if constant_value and has_value else value)
    x = x.pad([(minimum(before, 0), minimum(after, 0)) for before, after in widths])
    for axis, (before, after) in enumerate(widths):
        if before > 0 or after > 0:
            x = x.take(_padding_sources(x, axis, maximum(before, 0), maximum(after, 0), mode), axis)
    return x


def _padding_sources(x: Operand, axis: int, before: int, after: int, mode: str) -> Operand:
    """For each position of the padded axis, the one that it copies."""
    size = x.shape[axis]
    if size == 0:
        raise ArgumentValueError(f"the axis {axis} is empty, so {mode!r} has nothing to repeat")
    places = x.arange(before + size + after) - before
    if mode == "wrap":
        return places.binary("remainder", size)
    if mode == "edge":
        return places.binary("maximum", 0).binary("minimum", size - 1)
    # There and back again is one period.
    period = maximum(2 * size - 2, 1)
    phase = places.binary("remainder", period)
    return phase.binary("minimum", phase.constant(period) - phase)


@rule("Trilu")
def triangle(at: Site, x: Operand, k: Operand | None = None, *, upper: int = 1) -> Operand:
    reach = maximum(*x.shape[-2:])
    diagonal = maximum(-reach, minimum(k.item() if k else 0, reach))
    return x.apply("triu" if upper else "tril", diagonal)


@rule("DepthToSpace", refuse=only(mode=("DCR", "CRD")))
def depth_to_space(at: Site, x: Operand, *, blocksize: int, mode: str = "DCR") -> Operand:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    if mode == "DCR":
        x = x.replace_axis(1, blocksize, blocksize, depth).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.replace_axis(1, depth, blocksize, blocksize).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * blocksize, width * blocksize)


@rule("SpaceToDepth", refuse=only(mode=("DCR", "CRD")))
def space_to_depth(at: Site, x: Operand, *, blocksize: int, mode: str = "DCR") -> Operand:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    perm = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(*perm).reshape(batch, channels * blocksize**2, rows, columns)


@rule("Gather")
def gather(at: Site, x: Operand, indices: Operand, *, axis: int = 0) -> Operand:
    return x.take(indices, x.axis(axis))


@rule("GatherElements")
def gather_elements(at: Site, x: Operand, indices: Operand, *, axis: int = 0) -> Operand:
    axis = x.axis(axis)
    for other, size in enumerate(indices.shape):
        x = x if other == axis else x.slice(other, 0, size)
    return x.apply("take_along_axis", indices, axis)


@rule("GatherND")
def gather_nd(at: Site, x: Operand, indices: Operand, *, batch_dims: int = 0) -> Operand:
    return x.reshape(*_rows(x, batch_dims + indices.shape[-1])).take(
        _row_numbers(x, indices, batch_dims), 0
    )


@rule("ScatterND", refuse=only(reduction=tuple(_REDUCTIONS)))
def scatter_nd(
    at: Site, x: Operand, indices: Operand, updates: Operand, *, reduction: str = "none"
) -> Operand:
    rows, numbers = x.reshape(*_rows(x, indices.shape[-1])), _row_numbers(x, indices, 0)
    updates = updates.reshape(numbers.size, *rows.shape[1:])
    numbers = numbers.reshape(numbers.size).along(0, rows.rank).expand(*updates.shape)
    return _put(rows, numbers, updates, reduction).reshape(*x.shape)


@rule("ScatterElements", "Scatter", refuse=only(reduction=tuple(_REDUCTIONS)))
def scatter_elements(
    at: Site,
    x: Operand,
    indices: Operand,
    updates: Operand,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> Operand:
    # Flat positions, because Paddle would broadcast indices that are smaller than x.
    axis = x.axis(axis)
    if any(indices.shape[a] > x.shape[a] for a in range(x.rank) if a != axis):
        raise ArgumentValueError(f"indices of shape {indices.shape} exceed data of shape {x.shape}")
    places = _offsets(indices, x.shape[axis:])
    for other in (a for a in range(x.rank) if a != axis):
        stride = math.prod(x.shape[other + 1 :])
        places += (x.arange(indices.shape[other]) * stride).along(other, x.rank)
    flat, places, updates = (each.reshape(each.size) for each in (x, places, updates))
    return _put(flat, places, updates, reduction).reshape(*x.shape)


def _put(x: Operand, rows: Operand, updates: Operand, reduction: str) -> Operand:
    if reduction != "mean" or not x.is_integer:
        return x.apply("put_along_axis", rows, updates, 0, _REDUCTIONS[reduction])
    one = x.constant(1, np.int64)
    sums = _put(x.cast(np.int64), rows, updates.cast(np.int64), "add")
    counts = _put(one.expand(*x.shape), rows, one.expand(*updates.shape), "add")
    return sums.apply("floor_divide", counts).cast(x.dtype)


def _rows(x: Operand, leading: int) -> tuple[int, ...]:
    return (math.prod(x.shape[:leading]), *x.shape[leading:])


def _offsets(indices: Operand, sizes: Ints) -> Operand:
    """Flat offsets of indices into the first of `sizes`. The look-up checks their range."""
    return (indices.arange(sizes[0]) * math.prod(sizes[1:])).take(indices, 0)


def _row_numbers(x: Operand, indices: Operand, batch_dims: int) -> Operand:
    depth = indices.shape[-1]
    sizes = [x.shape[axis] for axis in range(batch_dims, batch_dims + depth)]
    batches = x.arange(math.prod(x.shape[:batch_dims])).reshape(*x.shape[:batch_dims])
    numbers = (batches * math.prod(sizes)).along(0, indices.rank - 1)
    for column in range(depth):
        numbers += _offsets(indices.take(column, indices.rank - 1), sizes[column:])
    return numbers.expand(*indices.shape[:-1])


@rule("ReverseSequence")
def reverse_sequence(
    at: Site, x: Operand, lengths: Operand, *, batch_axis: int = 1, time_axis: int = 0
) -> Operand:
    steps = x.arange(x.shape[time_axis], lengths.dtype).along(time_axis, x.rank)
    lengths = lengths.along(batch_axis, x.rank)
    sources = steps.apply("less_than", lengths).choose(lengths - steps - 1, steps)
    return x.apply("take_along_axis", sources.expand(*x.shape), time_axis)
