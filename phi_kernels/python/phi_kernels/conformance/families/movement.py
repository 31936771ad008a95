"""Operators that copy or view elements by position."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families.creation import draw_value, stored
from phi_kernels.conformance.families.indexing import axis_from_the_front
from phi_kernels.conformance.families.rearrangement import reshape

_INT64 = np.iinfo(np.int64)
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _values(draw: Draw, shape: list[int]) -> Array:
    return draw.tensor(shape, non_finite=True)


def _resized(shape: list[int], axis: int, size: int) -> list[int]:
    resized = list(shape)
    resized[axis] = size
    return resized


def _concat_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4)
    axis = draw.axis(len(shape))
    sizes = [shape[axis], *(draw.pick((1, 2, 5, 0)) for _ in range(draw.integer(0, 3)))]
    return {"x": [_values(draw, _resized(shape, axis, size)) for size in sizes], "axis": axis}


@reference("concat", _concat_cases, exact=True)
def concat(x: list[Array], axis: int) -> Array:
    return np.concatenate(x, axis)


def _stack_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 3)
    x = [_values(draw, shape) for _ in range(draw.integer(1, 4))]
    return {"x": x, "axis": draw.axis(len(shape) + 1)}


@reference("stack", _stack_cases, exact=True)
def stack(x: list[Array], axis: int) -> Array:
    return np.stack(x, axis)


def _split_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 3)
    axis = draw.axis(len(shape))
    sections = [draw.pick((1, 2, 3, 9, 0)) for _ in range(draw.integer(1, 4))]
    x = _values(draw, _resized(shape, axis, sum(sections)))
    if draw.chance(0.4):
        sections[draw.integer(0, len(sections) - 1)] = -1
    return {"x": x, "sections": sections, "axis": axis}


@reference("split", _split_cases, exact=True, paddle=axis_from_the_front("split"))
def split(x: Array, sections: list[int], axis: int) -> list[Array]:
    left = x.shape[axis] - sum(size for size in sections if size != -1)
    ends = np.cumsum([left if size == -1 else size for size in sections])
    return np.split(x, ends[:-1], axis)


def _split_with_num_cases(draw: Draw) -> Arguments:
    shape, num = draw.shape(1, 3), draw.integer(1, 4)
    axis = draw.axis(len(shape))
    return {"x": _values(draw, _resized(shape, axis, shape[axis] * num)), "num": num, "axis": axis}


@reference(
    "split_with_num",
    _split_with_num_cases,
    exact=True,
    paddle=axis_from_the_front("split_with_num"),
)
def split_with_num(x: Array, num: int, axis: int) -> list[Array]:
    return np.split(x, num, axis)


def _bounds(draw: Draw, size: int) -> tuple[int, int]:
    """Mostly around some elements, since an empty result shows little."""
    if size == 0 or draw.chance(0.1):
        return draw.integer(-size - 2, size + 2), draw.integer(-size - 2, size + 2)
    start = draw.integer(0, size - 1)
    end = draw.integer(start + 1, size)
    start = draw.pick((start, start - size, start, -size - 3, int(_INT64.min)))
    return start, draw.pick((end, end - size or size, end, size + 3, int(_INT64.max)))


def _slice_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 5)
    axes = draw.axes(len(shape), 1)
    starts, ends, decrease_axis = [], [], []
    flag = draw.pick((1, -1))
    for axis in axes:
        start, end = _bounds(draw, shape[axis])
        if shape[axis] and draw.chance(0.3):
            decrease_axis.append(axis % len(shape))
            start = -1 if flag == -1 and draw.chance(0.3) else draw.integer(0, shape[axis] - 1)
            end = start + 1
        starts.append(start)
        ends.append(end)
    return {
        "input": _values(draw, shape),
        "axes": axes,
        "starts": starts,
        "ends": ends,
        "infer_flags": [flag] * len(axes),
        "decrease_axis": sorted(decrease_axis),
    }


def _slice_differs(call: Arguments) -> str | None:
    if (-1, 0, -1) in zip(call["starts"], call["ends"], call["infer_flags"], strict=False):
        return "Paddle's strided slice kernel, unlike its dense one, misreads start -1 and end 0"
    return None


@reference(
    "slice", _slice_cases, exact=True, paddle=axis_from_the_front("slice"), differs=_slice_differs
)
def slice_(
    input: Array,
    axes: list[int],
    starts: list[int],
    ends: list[int],
    infer_flags: list[int],
    decrease_axis: list[int],
) -> Array:
    dropped = tuple(axis % input.ndim for axis in decrease_axis)
    ends = list(ends)
    for i, flag in enumerate(infer_flags[: len(axes)]):
        if (starts[i], ends[i], flag) == (-1, 0, -1) and axes[i] % input.ndim in dropped:
            ends[i] = input.shape[axes[i]]
    return strided_slice(input, axes, starts, ends, [1] * len(axes)).squeeze(dropped)


def _strided_slice_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 5)
    axes = draw.axes(len(shape), 1)
    strides = [draw.pick((1, 2, -1, 3, -2, -7, 200)) for _ in axes]
    starts, ends = [], []
    for axis, stride in zip(axes, strides, strict=True):
        start, end = _bounds(draw, shape[axis])
        # ~i is the position that mirrors i.
        starts.append(start if stride > 0 else ~start)
        ends.append(end if stride > 0 else ~end)
    x = _values(draw, shape)
    return {"x": x, "axes": axes, "starts": starts, "ends": ends, "strides": strides}


@reference(
    "strided_slice", _strided_slice_cases, exact=True, paddle=axis_from_the_front("strided_slice")
)
def strided_slice(
    x: Array, axes: list[int], starts: list[int], ends: list[int], strides: list[int]
) -> Array:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, strides, strict=True):
        index[axis] = slice(*bounds)
    return x[tuple(index)]


def _constant_widths(draw: Draw, size: int, may_crop: bool) -> list[int]:
    before = draw.integer(0, 2) - (draw.integer(0, size + 1) if may_crop else 0)
    after = draw.integer(0, 2) - (draw.integer(0, size + 1) if may_crop else 0)
    return [before, max(after, -size - before)]


def _pad_with_value(x: Array, widths: Array, value: float) -> Array:
    if x.ndim == 0:
        return x
    grown = np.pad(x, np.maximum(widths, 0), constant_values=value)
    cuts = np.maximum(-widths, 0)
    return grown[tuple(slice(a, n - b) for (a, b), n in zip(cuts, grown.shape, strict=True))]


def _pad_cases(draw: Draw) -> Arguments:
    shape, may_crop = draw.shape(1, 3), draw.chance(0.2)
    paddings = [width for size in shape for width in _constant_widths(draw, size, may_crop)]
    return {"x": _values(draw, shape), "paddings": paddings, "pad_value": draw_value(draw)}


def _crops(call: Arguments) -> str | None:
    return "Paddle does not define negative widths" if min(call["paddings"]) < 0 else None


@reference("pad", _pad_cases, exact=True, differs=_crops)
def pad(x: Array, paddings: list[int], pad_value: float) -> Array:
    return _pad_with_value(x, np.reshape(paddings, (-1, 2)), pad_value)


def _pad3d_cases(draw: Draw) -> Arguments:
    mode, data_format = draw.pick(list(_PAD_MODES)), draw.pick(("NCDHW", "NDHWC"))
    sizes = [draw.integer(1, 2), *draw.integers(2, 1, 4)]
    may_crop = draw.chance(0.2)
    paddings = []
    for size in reversed(sizes):
        if mode == "constant":
            paddings += _constant_widths(draw, size, may_crop)
        else:
            paddings += draw.integers(2, 0, size - 1 if mode == "reflect" else min(size + 2, 4))
    channels = draw.integer(1, 5)
    shape = [channels, *sizes] if data_format == "NCDHW" else [*sizes, channels]
    return {
        "x": _values(draw, [draw.batch(), *shape]),
        "paddings": paddings,
        "mode": mode,
        "pad_value": float(draw_value(draw)),
        "data_format": data_format,
    }


@reference("pad3d", _pad3d_cases, exact=True, differs=_crops)
def pad3d(x: Array, paddings: list[int], mode: str, pad_value: float, data_format: str) -> Array:
    widths = np.zeros((5, 2), int)
    first = 2 if data_format == "NCDHW" else 1
    widths[first : first + 3] = np.reshape(paddings, (3, 2))[::-1]
    if mode == "constant":
        return _pad_with_value(x, widths, pad_value)
    numpy_mode: Any = _PAD_MODES[mode]
    return np.asarray(np.pad(x, widths, numpy_mode))


def _expand_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    own = draw.broadcastable(shape)
    for axis in range(-len(own), 0):
        if shape[axis] == own[axis] and draw.chance(0.3):
            shape[axis] = -1
    return {"x": _values(draw, own), "shape": shape}


@reference("expand", _expand_cases, exact=True)
def expand(x: Array, shape: list[int]) -> Array:
    sizes = [x.shape[i - len(shape)] if size == -1 else size for i, size in enumerate(shape)]
    return np.broadcast_to(x, sizes)


def _tile_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 3)
    times = [draw.pick((1, 2, 3, 5)) for _ in range(draw.integer(0, 4))]
    if times and draw.chance(0.05):
        times[-1] = 0
    if math.prod(shape) * math.prod(times) > 5000:
        draw.discard()
    return {"x": _values(draw, shape), "repeat_times": times}


@reference("tile", _tile_cases, exact=True)
def tile(x: Array, repeat_times: list[int]) -> Array:
    return np.tile(x, repeat_times)


def _flip_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    return {"x": _values(draw, shape), "axis": draw.axes(len(shape))}


@reference("flip", _flip_cases, exact=True)
def flip(x: Array, axis: list[int]) -> Array:
    return np.asarray(np.flip(x, tuple(axis)))


def _roll_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 4)
    axis = [draw.axis(len(shape)) for _ in range(draw.integer(0, len(shape)))]
    shifts = [draw.pick((1, -1, 0, 2, -3, 7, -150)) for _ in range(max(len(axis), 1))]
    return {"x": _values(draw, shape), "shifts": shifts, "axis": axis}


@reference("roll", _roll_cases, exact=True)
def roll(x: Array, shifts: list[int], axis: list[int]) -> Array:
    return np.roll(x, shifts, axis) if axis else np.roll(x, shifts[0])


def _squeeze_cases(draw: Draw) -> Arguments:
    shape = [1 if draw.chance(0.4) else size for size in draw.shape(0, 5)]
    return {"x": _values(draw, shape), "axis": draw.axes(len(shape))}


@reference("squeeze", _squeeze_cases, exact=True)
def squeeze(x: Array, axis: list[int]) -> Array:
    listed = axis if axis and x.ndim else range(x.ndim)
    return x.squeeze(tuple({at % x.ndim for at in listed if x.shape[at] == 1}))


def _new_axes(draw: Draw, rank: int) -> list[int]:
    return [draw.axis(rank + 1 + i) for i in range(draw.integer(1, 2))]


def _unsqueeze_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 4)
    return {"x": _values(draw, shape), "axis": _new_axes(draw, len(shape))}


@reference("unsqueeze", _unsqueeze_cases, exact=True)
def unsqueeze(x: Array, axis: list[int]) -> Array:
    for position in axis:
        x = np.expand_dims(x, position)
    return x


def _flatten_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    rank = max(len(shape), 1)
    start, stop = sorted((draw.axis(rank), draw.axis(rank)), key=lambda axis: axis % rank)
    return {"x": _values(draw, shape), "start_axis": start, "stop_axis": stop}


@reference("flatten", _flatten_cases, exact=True)
def flatten(x: Array, start_axis: int, stop_axis: int) -> Array:
    shape = x.shape or (1,)
    start, end = start_axis % len(shape), stop_axis % len(shape) + 1
    return x.reshape(*shape[:start], math.prod(shape[start:end]), *shape[end:])


def _shuffle_channel_cases(draw: Draw) -> Arguments:
    group = draw.integer(1, 4)
    shape = [draw.batch(), group * draw.pick((1, 2, 3, 9)), *draw.integers(2, 1, 5)]
    return {"x": _values(draw, shape), "group": group}


def _shuffle_differs(call: Arguments) -> str | None:
    group, channels = call["group"], call["x"].shape[1]
    is_own_inverse = group in (1, channels) or group * group == channels
    if is_own_inverse or "out_grad" not in call:
        return None
    return "Paddle's gradient repeats the shuffle, and does not undo it"


@reference("shuffle_channel", _shuffle_channel_cases, exact=True, differs=_shuffle_differs)
def shuffle_channel(x: Array, group: int) -> Array:
    return x[:, np.arange(x.shape[1]).reshape(group, -1).T.ravel()]


def _assign_cases(draw: Draw) -> Arguments:
    return {"x": _values(draw, draw.shape(0, 5))}


@reference("assign", _assign_cases, exact=True)
def assign(x: Array) -> Array:
    return x


def _fused_transpose_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4)
    rank = len(shape)
    call: Arguments = {"axis": draw.permutation(rank)}
    if draw.chance(0.4):
        position = draw.integer(0, rank)
        shape.insert(position, 1)
        call["fused_squeeze2_axes"] = [position - (rank + 1) * draw.chance(0.3)]
    if draw.chance(0.3):
        call["fused_unsqueeze2_axes"] = _new_axes(draw, rank)
    elif draw.chance(0.4) and 0 not in shape:
        call["fused_reshape2_shape"] = draw.pick(([-1], [0, -1], [1, math.prod(shape)]))
    call["output_data_type"] = draw.pick(("", "fp32", "bf16", "int8", "uint8"))
    # Quarters times a power of two are exact in float32, so that ties round as they do here.
    call["scale"] = draw.pick((1.0, 0.5, 2.0, 16.0))
    call["shift"] = draw.pick((0.0, 0.0, 128.0, -3.0))
    x = draw.tensor(shape, scale=8, non_finite=True)
    return {"x": draw.cast(np.round(x * 4.0) / 4) if is_float(x.dtype) else x, **call}


@reference(
    "fused_transpose",
    _fused_transpose_cases,
    paddle="Paddle calls it only from its oneDNN inference passes",
)
def fused_transpose(
    x: Array,
    axis: list[int],
    fused_squeeze2_axes: list[int],
    fused_unsqueeze2_axes: list[int],
    fused_reshape2_shape: list[int],
    scale: float,
    shift: float,
    output_data_type: str,
) -> Array:
    out = unsqueeze(x.squeeze(tuple(fused_squeeze2_axes)).transpose(axis), fused_unsqueeze2_axes)
    out = (reshape(out, fused_reshape2_shape) if fused_reshape2_shape else out).astype(float)
    if output_data_type == "fp32":
        return stored((out - shift) * scale, "float32")
    dtype = {"": x.dtype.name, "bf16": "bfloat16"}.get(output_data_type, output_data_type)
    out = out * scale + shift
    if dtype in ("int8", "uint8"):
        out = np.rint(np.nan_to_num(out).clip(np.iinfo(dtype).min, np.iinfo(dtype).max))
    return stored(out, dtype)
