"""Operators that put their input's elements into a larger tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

Ints = Sequence[int]


@rule("TensorScatter", refuse=only(mode=("linear", "circular")))
def tensor_scatter(
    at: Site,
    cache: Operand,
    update: Operand,
    starts: Operand | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Operand:
    axis = cache.axis(axis)
    places = cache.arange(update.shape[axis]).along(axis, cache.rank)
    if starts:
        places += starts.along(0, cache.rank)
    if mode == "circular":
        places = places.binary("remainder", cache.shape[axis])
    return cache.apply("put_along_axis", places.expand(*update.shape), update, axis)


@rule("MaxUnpool")
def max_unpool(
    at: Site,
    x: Operand,
    indices: Operand,
    output_shape: Operand | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Operand:
    rank = len(kernel_shape)
    pads, strides = pads or [0] * (2 * rank), strides or [1] * rank
    axes = zip(x.shape[2:], kernel_shape, strides, pads[:rank], pads[rank:], strict=True)
    sizes = [(size - 1) * step + kernel - low - high for size, kernel, step, low, high in axes]
    shape = output_shape.ints() if output_shape else [*x.shape[:2], *sizes]
    zeros = x.constant(0).expand(math.prod(shape))
    flat = zeros.apply("put_along_axis", indices.reshape(x.size), x.reshape(x.size), 0)
    return flat.reshape(*shape)


@rule("Col2Im")
def columns_to_image(
    at: Site,
    x: Operand,
    image_shape: Operand,
    block_shape: Operand,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Operand:
    sizes, block = image_shape.ints(), block_shape.ints()
    rank = len(sizes)
    ones, pads = [1] * rank, pads or [0] * (2 * rank)
    if min(*block, *dilations, *strides, 1) < 1 or min(pads) < 0:
        raise ArgumentValueError("a block size, stride or dilation is below 1, or a pad below 0")
    widths = list(zip(pads[:rank], pads[rank:], strict=True))
    padded = [size + sum(pair) for size, pair in zip(sizes, widths, strict=True)]

    # The offset in the padded image of each element, as [*taps, *blocks].
    offsets = x.constant(0, np.int64)
    axes = zip(padded, block, strides or ones, dilations or ones, strict=True)
    for axis, (size, taps, stride, dilation) in enumerate(axes):
        blocks = (size - dilation * (taps - 1) - 1) // stride + 1
        within = (x.arange(taps) * dilation).along(axis, 2 * rank)
        starts = (x.arange(blocks) * stride).along(rank + axis, 2 * rank)
        offsets = offsets * size + within + starts
    batch, rows, columns = x.shape
    if rows % math.prod(block) or columns != math.prod(offsets.shape[rank:]):
        raise ArgumentValueError(
            f"the input has shape {x.shape}; expected blocks of {tuple(block)} in "
            f"{offsets.shape[rank:]} places"
        )
    planes = batch, rows // math.prod(block)
    places = offsets.reshape(offsets.size).expand(*planes, offsets.size)
    zeros = x.constant(0).expand(*planes, math.prod(padded))
    image = zeros.apply("put_along_axis", places, x.reshape(*places.shape), 2, "add")
    return image.reshape(*planes, *padded).pad([(0, 0), (0, 0), *((-a, -b) for a, b in widths)])
