"""Convolutions and pools. Paddle takes a window that is longer than its input, and ours do not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from phi_kernels.ir.steps import signature
from phi_kernels.readers.operand import Operand, call
from phi_kernels.readers.paddle.signatures import Ints, Site, rule
from phi_kernels.readers.windows import window_count


class _Image(NamedTuple):
    axes: range  # the spatial ones
    paddings: list[int]  # before and after, for each
    padded: list[int]


def _image(x: Operand, given: Mapping[str, Any]) -> _Image | None:
    """None where every window fits, or where our operator will say what is wrong."""
    rank, algorithm = x.rank - 2, given["padding_algorithm"]
    paddings = [0] * rank if algorithm == "VALID" else list(given["paddings"])
    if len(paddings) == rank:
        paddings = [width for width in paddings for _ in range(2)]
    if algorithm == "SAME" or not len(paddings) == 2 * rank == 2 * len(given["strides"]):
        return None
    axes = range(1, rank + 1) if given["data_format"].endswith("C") else range(2, rank + 2)
    padded = [x.shape[a] + sum(paddings[2 * i : 2 * i + 2]) for i, a in enumerate(axes)]
    return _Image(axes, paddings, padded)


@rule("conv2d", "depthwise_conv2d", "conv3d", "fused_conv2d", "fused_conv3d")
def convolution(at: Site, **rest: Any) -> list[Operand]:
    """What the window covers beyond the padding counts as more padding."""
    given = signature(at.op).defaults | rest
    if image := _image(rest["input"], given):
        columns = (image.padded, rest["filter"].shape[2:], given["dilations"], given["strides"])
        for index, (size, kernel, dilation, stride) in enumerate(zip(*columns, strict=False)):
            if 0 < (missing := (kernel - 1) * dilation + 1 - size) < stride:
                image.paddings[2 * index + 1] += missing
                rest |= {"paddings": image.paddings, "padding_algorithm": "EXPLICIT"}
    return at.call(**rest)


@rule("pool2d", "pool3d")
def pool(at: Site, x: Operand, kernel_size: Ints = (), **rest: Any) -> list[Operand]:
    """A window ends where the padding does."""
    rest["strides"] = rest.get("strides") or kernel_size
    given = signature(at.op).defaults | rest
    image = None if given["global_pooling"] or given["adaptive"] else _image(x, given)
    if image and len(kernel_size) == len(image.axes) and min(given["strides"]) > 0:
        shape = list(x.shape)
        columns = (image.axes, image.padded, kernel_size, given["strides"])
        for axis, size, kernel, stride in zip(*columns, strict=True):
            shape[axis] = window_count(size - kernel + (stride - 1) * given["ceil_mode"], stride)
        if all(size >= 0 for size in shape):
            if 0 in shape:
                return [x.empty(*shape)]
            kernel_size = list(map(min, kernel_size, image.padded))
    return at.call(x=x, kernel_size=kernel_size, **rest)


@rule("max_pool2d_with_index", like="pool2d")
def max_pool(at: Site, **rest: Any) -> list[Operand]:
    """Without the index. Paddle stores every adaptive max pool so."""
    return pool(at._replace(op="pool2d"), pooling_type="max", **rest)


@rule("depthwise_conv2d_transpose", like="conv2d_transpose")
def depthwise_conv_transpose(at: Site, **rest: Any) -> list[Operand]:
    return call(at.builder, "conv2d_transpose", **rest)
