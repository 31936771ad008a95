"""Convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError
from phi_kernels.ir.sizes import ceil_divide, maximum, minimum
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand
from phi_kernels.readers.windows import window_count

Ints = Sequence[int]
AUTO_PADS = ("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


class _Axis(NamedTuple):
    """A sliding window along one spatial axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after

    def count(self, ceil_mode: int) -> int:
        """The number of windows. Unlike Paddle, ONNX drops one that starts after the input."""
        room = self.padded - self.span + (self.stride - 1 if ceil_mode else 0)
        count = window_count(room, self.stride)
        inside = ceil_divide(self.before + self.size, self.stride)
        return count - minimum(maximum(count - inside, 0), 1) if ceil_mode else count

    def padded_by(self, total: int, auto_pad: str) -> _Axis:
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return self._replace(before=before, after=total - before)


def _axes(x: Operand, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints) -> list[_Axis]:
    rank = x.rank - 2
    ones, pads = [1] * rank, pads or [0] * (2 * rank)
    columns = (x.shape[2:], kernel, strides or ones, dilations or ones, pads[:rank], pads[rank:])
    if not 1 <= rank <= 3 or any(len(column) != rank for column in columns):
        raise ArgumentValueError(
            f"the input has shape {x.shape} and the kernel {tuple(kernel)}; expected 1 to 3 "
            "spatial axes, and as many in the kernel, strides, dilations and pads"
        )
    if min(*kernel, *strides, *dilations, 1) < 1:
        raise ArgumentValueError("a kernel size, stride or dilation is below 1")
    return [_Axis(*values) for values in zip(*columns, strict=True)]


def _auto_padded(axes: list[_Axis], auto_pad: str) -> list[_Axis]:
    if not auto_pad.startswith("SAME"):
        return axes
    return [
        a.padded_by(
            maximum((ceil_divide(a.size, a.stride) - 1) * a.stride + a.span - a.size, 0), auto_pad
        )
        for a in axes
    ]


def _geometry(axes: Sequence[_Axis]) -> dict[str, list[int]]:
    return {
        "strides": [axis.stride for axis in axes],
        "paddings": [width for axis in axes for width in (axis.before, axis.after)],
    }


def _with_height(x: Operand) -> Operand:
    """Unlike a reshape, this leaves a channels-last signal as it is in memory."""
    return x.apply("unsqueeze", [2])


_FLAT_AXIS = _Axis(size=1, kernel=1, stride=1, dilation=1, before=0, after=0)


@rule("Conv", refuse=only(auto_pad=AUTO_PADS))
def conv(
    at: Site,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Operand:
    attributes = conv_attributes(x, weight, auto_pad, dilations, group, kernel_shape, pads, strides)
    return x.apply(f"conv{x.rank - 2}d", weight, **attributes, **({"Bias": bias} if bias else {}))


def conv_attributes(
    x: Operand,
    weight: Operand,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> dict[str, Any]:
    """Ours, for ONNX's."""
    if kernel_shape and tuple(kernel_shape) != weight.shape[2:]:
        raise ArgumentValueError(f"kernel_shape is {kernel_shape}, but W has shape {weight.shape}")
    axes = _auto_padded(_axes(x, weight.shape[2:], strides, dilations, pads), auto_pad)
    return {**_geometry(axes), "dilations": [axis.dilation for axis in axes], "groups": group}


@rule("ConvTranspose", refuse=only(auto_pad=AUTO_PADS))
def conv_transpose(
    at: Site,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Operand:
    axes = _axes(x, weight.shape[2:], strides, dilations, pads)
    added = list(output_padding or [0] * len(axes))
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-len(axes) :] or [axis.size * axis.stride for axis in axes]
        for index, (axis, size) in enumerate(zip(axes, wanted, strict=True)):
            surplus = (axis.size - 1) * axis.stride + axis.span + added[index] - size
            axes[index] = axis.padded_by(max(surplus, 0), auto_pad)
            added[index] -= min(surplus, 0)

    if len(axes) == 3 or any(more >= a.stride for a, more in zip(axes, added, strict=True)):
        return _conv_transpose_as_conv(x, weight, bias, axes, added, group)
    is_flat = len(axes) == 1
    if is_flat:
        x, weight = _with_height(x), _with_height(weight)
        axes, added = [_FLAT_AXIS, *axes], [0, *added]
    y = x.apply(
        "conv2d_transpose",
        weight,
        **_geometry(axes),
        output_padding=added,
        dilations=[axis.dilation for axis in axes],
        groups=group,
        **({"Bias": bias} if bias else {}),
    )
    return y.apply("squeeze", [2]) if is_flat else y


def _conv_transpose_as_conv(
    x: Operand, weight: Operand, bias: Operand | None, axes: list[_Axis], added: Ints, group: int
) -> Operand:
    """Puts zeros between the input's elements, and convolves with the mirrored filter."""
    for index, (axis, more) in enumerate(zip(axes, added, strict=True), start=2):
        x = x.replace_axis(index, axis.size, 1)
        x = x.pad([(0, axis.stride - 1 if a == index + 1 else 0) for a in range(x.rank)])
        x = x.reshape(*x.shape[:index], axis.size * axis.stride, *x.shape[index + 2 :])
        border = (axis.span - 1 - axis.before, axis.span - axis.stride - axis.after + more)
        x = x.pad([border if a == index else (0, 0) for a in range(x.rank)])
    inputs, outputs, *kernel = weight.shape
    weight = weight.apply("flip", list(range(2, weight.rank))).replace_axis(
        0, group, inputs // group
    )
    weight = weight.transpose(0, 2, 1, *range(3, weight.rank))
    return x.apply(
        f"conv{len(axes)}d",
        weight.reshape(group * outputs, inputs // group, *kernel),
        dilations=[axis.dilation for axis in axes],
        groups=group,
        **({"Bias": bias} if bias else {}),
    )


@rule("MaxPool", "AveragePool", "LpPool", refuse=only(auto_pad=AUTO_PADS))
def pool(
    at: Site,
    x: Operand,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> Operand | list[Operand]:
    axes = _auto_padded(_axes(x, kernel_shape, strides, dilations, pads), auto_pad)
    counts = [axis.count(ceil_mode) for axis in axes]
    if any(count < 0 for count in counts):
        raise ArgumentValueError(f"kernel_shape is {kernel_shape}, too large for {x.shape}")
    if 0 in counts:
        nothing = x.empty(*x.shape[:2], *counts)
        return [nothing, nothing.cast(np.int64)]
    if at.op_type == "LpPool":
        powers = x.apply("abs").apply("pow", p)
        return _reduce_windows(powers, axes, ceil_mode, "sum").apply("pow", 1 / p)
    y = _pool(x, axes, ceil_mode, at.op_type == "MaxPool", bool(count_include_pad))
    return (
        y if at.output_count == 1 else [y, _positions_of_maxima(x, axes, ceil_mode, storage_order)]
    )


def _pool(
    x: Operand, axes: list[_Axis], ceil_mode: int, is_max: bool, counts_padding: bool
) -> Operand:
    if any(axis.dilation != 1 for axis in axes):
        if is_max:
            return _reduce_windows(x, axes, ceil_mode, "max")
        sums = _reduce_windows(x, axes, ceil_mode, "sum")
        # ONNX's own test counts ceil_mode's overhang here, although ONNX Runtime does not.
        whole = math.prod(axis.kernel for axis in axes)
        return sums / x.constant(whole if counts_padding else _real_elements(axes, ceil_mode))

    is_flat = len(axes) == 1
    if is_flat:
        x, axes = _with_height(x), [_FLAT_AXIS, *axes]
    y = x.apply(
        f"pool{len(axes)}d",
        [min(axis.kernel, axis.padded) for axis in axes],
        **_geometry(axes),
        ceil_mode=bool(ceil_mode),
        exclusive=not counts_padding,
        pooling_type="max" if is_max else "avg",
    )
    for index, axis in enumerate(axes, start=2):
        y = y.slice(index, 0, axis.count(ceil_mode))
    return y.apply("squeeze", [2]) if is_flat else y


def window_taps(count: int, kernel: int, stride: int, dilation: int) -> NDArray[np.int64]:
    """The positions that each window covers, one window a row."""
    return np.add.outer(np.arange(count) * stride, np.arange(kernel) * dilation).astype(np.int64)


def _reduce_windows(x: Operand, axes: list[_Axis], ceil_mode: int, op: str) -> Operand:
    neutral = 0 if op == "sum" else np.iinfo(x.dtype).min if x.is_integer else -np.inf
    for index, axis in enumerate(axes, start=2):
        taps = window_taps(axis.count(ceil_mode), axis.kernel, axis.stride, axis.dilation)
        widths = (axis.before, axis.after + 2 * axis.stride)
        x = x.pad([widths if a == index else (0, 0) for a in range(x.rank)], neutral)
        x = x.take(taps, index).reduce(op, [index + 1])
    return x


def _real_elements(axes: list[_Axis], ceil_mode: int) -> NDArray[Any]:
    """How many of each window's elements are not padding."""
    sizes = np.ones(())
    for axis in axes:
        taps = window_taps(axis.count(ceil_mode), axis.kernel, axis.stride, axis.dilation)
        is_real = (axis.before <= taps) & (taps < axis.before + axis.size)
        sizes = np.multiply.outer(sizes, is_real.sum(1))
    return sizes


def _positions_of_maxima(x: Operand, axes: list[_Axis], ceil_mode: int, by_column: int) -> Operand:
    """MaxPool's Indices: the flat position in x of each window's first maximum."""
    rank, planes = len(axes), math.prod(x.shape[:2])
    counts = [axis.count(ceil_mode) for axis in axes]
    # Padding reads the window's nearest real element instead, which changes no maximum.
    coordinates = []
    for index, (axis, count) in enumerate(zip(axes, counts, strict=True)):
        taps = window_taps(count, axis.kernel, axis.stride, axis.dilation) - axis.before
        is_real = (taps >= 0) & (taps < axis.size)
        first, last = (np.where(is_real, taps, fill) for fill in (axis.size - 1, 0))
        taps = taps.clip(first.min(1, keepdims=True), last.max(1, keepdims=True))
        shape = [1] * (2 * rank)
        shape[index], shape[rank + index] = taps.shape
        coordinates.append(taps.reshape(shape))
    read, reported = (
        np.ravel_multi_index(coordinates, x.shape[2:], order=order).reshape(math.prod(counts), -1)
        for order in ("C", "F" if by_column else "C")
    )
    area = math.prod(x.shape[2:])
    best = x.reshape(planes, area).take(read, 1).apply("argmax", 2)
    within = best.constant(reported.ravel()).take(
        best + best.constant(np.arange(len(read)) * read.shape[1]), 0
    )
    return (within + best.constant(np.arange(planes)[:, None] * area)).reshape(
        *x.shape[:2], *counts
    )


@rule("GlobalAveragePool", "GlobalMaxPool")
def global_pool(at: Site, x: Operand) -> Operand:
    is_max = at.op_type == "GlobalMaxPool"
    if x.rank == 4:
        return x.apply("pool2d", pooling_type="max" if is_max else "avg", global_pooling=True)
    return x.reduce("max" if is_max else "mean", range(2, x.rank), keepdim=True)


@rule("GlobalLpPool")
def global_lp_pool(at: Site, x: Operand, *, p: int = 2) -> Operand:
    sums = x.apply("abs").apply("pow", p).reduce("sum", range(2, x.rank), keepdim=True)
    return sums.apply("pow", 1 / p)
