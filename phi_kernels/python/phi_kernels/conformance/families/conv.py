"""The convolutions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import FLOATS, Arguments, Array, Crashes, Draw, reference
from phi_kernels.conformance.families.epilogue import apply_epilogue, draw_epilogue
from phi_kernels.conformance.families.windows import (
    FORMATS,
    LARGEST_SIDE,
    channels_first,
    draw_padding,
    image_shape,
    in_format,
    padding_pairs,
    spatial,
)


def _dilations(call: Arguments) -> list[int]:
    return [1 if call["padding_algorithm"] == "SAME" else step for step in call["dilations"]]


def _reaches(window: Sequence[int], call: Arguments) -> list[int]:
    return [(size - 1) * step + 1 for size, step in zip(window, _dilations(call), strict=True)]


def _taps(window: Sequence[int], counts: Sequence[int], call: Arguments) -> Iterator[Any]:
    """For each element of the window: its index in the filter, and what it meets in the image."""
    axes = list(zip(_dilations(call), call["strides"], counts, strict=True))
    for tap in np.ndindex(*window):
        met = (
            slice(at * dilation, at * dilation + (count - 1) * stride + 1, stride)
            for at, (dilation, stride, count) in zip(tap, axes, strict=True)
        )
        yield (..., *tap), (..., *met)


def _result_sides(sides: Sequence[int], window: Sequence[int], call: Arguments) -> list[int]:
    axes = zip(
        sides,
        padding_pairs(call, sides, window),
        _reaches(window, call),
        call["strides"],
        strict=True,
    )
    return [(side + sum(pair) - reach) // stride + 1 for side, pair, reach, stride in axes]


def _transposed_sides(sides: Sequence[int], window: Sequence[int], call: Arguments) -> list[int]:
    if call.get("output_size"):
        return list(call["output_size"])
    axes = zip(
        sides,
        padding_pairs(call, sides, window),
        _reaches(window, call),
        call["strides"],
        call.get("output_padding") or [0] * len(sides),
        strict=True,
    )
    return [(side - 1) * step + reach - sum(pair) + more for side, pair, reach, step, more in axes]


def correlate(image: Array, weights: Array, call: Arguments) -> Array:
    """The convolution without its extras, in the call's data_format."""
    image = channels_first(image, call["data_format"])
    (batch, channels, *sides), (outputs, _, *window) = image.shape, weights.shape
    groups, counts = call["groups"], _result_sides(sides, window, call)
    padded = np.pad(image, [[0, 0], [0, 0], *padding_pairs(call, sides, window)])
    result = np.zeros((batch, groups, outputs // groups, math.prod(counts)))
    for tap, met in _taps(window, counts, call):
        columns = padded[met].reshape(batch, groups, channels // groups, math.prod(counts))
        result += weights[tap].reshape(groups, outputs // groups, channels // groups) @ columns
    return in_format(result.reshape(batch, outputs, *counts), call["data_format"])


def conv(input: Array, filter: Array, **call: Any) -> Array:
    image = np.maximum(input, 0) if call.get("fuse_relu_before_depthwise_conv") else input
    return apply_epilogue(correlate(image, filter, call), call)


def conv_transpose(x: Array, filter: Array, **call: Any) -> Array:
    image = channels_first(x, call["data_format"])
    (batch, channels, *sides), (_, outputs, *window) = image.shape, filter.shape
    groups, wanted = call["groups"], _transposed_sides(sides, window, call)
    pairs = padding_pairs(call, sides, window)
    padded = [size + sum(pair) for size, pair in zip(wanted, pairs, strict=True)]
    result = np.zeros((batch, groups * outputs, *padded))
    columns = image.reshape(batch, groups, channels // groups, math.prod(sides))
    for tap, met in _taps(window, sides, call):
        weights = filter[tap].reshape(groups, channels // groups, outputs).swapaxes(1, 2)
        result[met] += (weights @ columns).reshape(batch, groups * outputs, *sides)
    kept = spatial((pair[0], pair[0] + size) for size, pair in zip(wanted, pairs, strict=True))
    return apply_epilogue(in_format(result[kept], call["data_format"]), call)


def conv_gradients(call: Arguments) -> dict[str, Array]:
    """Of `correlate`, by the names of conv2d_grad's outputs."""
    image, out_grad = (channels_first(call[k], call["data_format"]) for k in ("input", "out_grad"))
    weights, groups = call["filter"], call["groups"]
    (batch, channels, *sides), (outputs, per_group, *window) = image.shape, weights.shape
    counts, pairs = out_grad.shape[2:], padding_pairs(call, sides, window)
    padded = np.pad(image, [[0, 0], [0, 0], *pairs])
    rows = out_grad.reshape(batch, groups, outputs // groups, math.prod(counts))
    image_grad, filter_grad = np.zeros(padded.shape), np.zeros(weights.shape)
    for tap, met in _taps(window, counts, call):
        columns = padded[met].reshape(batch, groups, per_group, math.prod(counts))
        filter_grad[tap] = (rows @ columns.swapaxes(2, 3)).sum(0).reshape(outputs, per_group)
        back = weights[tap].reshape(groups, outputs // groups, per_group).swapaxes(1, 2)
        image_grad[met] += (back @ rows).reshape(batch, channels, *counts)
    kept = spatial((pair[0], pair[0] + size) for size, pair in zip(sides, pairs, strict=True))
    return {
        "input_grad": in_format(image_grad[kept], call["data_format"]),
        "filter_grad": filter_grad,
    }


def draw_conv(
    draw: Draw, rank: int, *, depthwise: bool = False, transposed: bool = False
) -> Arguments:
    if depthwise or draw.chance(0.1):
        groups, per_group, outputs = draw.size(), 1, draw.pick((1, 1, 2))
    else:
        groups, per_group, outputs = draw.pick((1, 1, 1, 2, 3)), draw.size(), draw.size()
    window = [draw.pick((1, 2, 3, 3, 5 if rank < 3 else 2)) for _ in range(rank)]
    window = [1] * rank if draw.chance(0.2) else window
    call, padded = draw_padding(draw, rank, 4)
    dilations = draw.integers(rank, 1, 3 if draw.chance(0.3) else 1)
    strides = draw.integers(rank, 1, draw.pick((1, 2, 3)))
    data_format = draw.pick(FORMATS[rank])
    call.update(strides=strides, dilations=dilations, groups=groups, data_format=data_format)

    sides = []
    for reach, total in zip(_reaches(window, call), padded, strict=True):
        least = 2 - reach + total if transposed else reach - total
        sides.append(max(least, draw.integer(1, LARGEST_SIDE[rank])))
    batch = draw.batch()
    image = draw.tensor(image_shape(batch, groups * per_group, sides, data_format))
    channels = (groups * per_group, outputs) if transposed else (groups * outputs, per_group)
    weights = draw.tensor([*channels, *window], scale=(math.prod(window) * per_group) ** -0.5)
    if transposed and draw.chance(0.3):
        bounds = map(max, strides, _dilations(call))
        call["output_padding"] = [draw.integer(0, bound - 1) for bound in bounds]
    elif transposed and draw.chance(0.3):
        smallest = zip(_transposed_sides(sides, window, call), strides, strict=True)
        call["output_size"] = [side + draw.integer(0, stride - 1) for side, stride in smallest]
    if depthwise and (draw.extras or draw.gradient_extras) and draw.chance(0.2):
        call["fuse_relu_before_depthwise_conv"] = True
    if draw.extras:
        counts = (_transposed_sides if transposed else _result_sides)(sides, window, call)
        shape = image_shape(batch, groups * outputs, counts, data_format)
        call.update(draw_epilogue(draw, shape, data_format))
    return {"x" if transposed else "input": image, "filter": weights, **call}


def terms(call: Arguments) -> int:
    return math.prod(call["filter"].shape[1:])


def transposed_terms(call: Arguments) -> int:
    return int(math.prod(call["filter"].shape[2:]) * len(call["filter"]) // call["groups"])


def _conv1d_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has no conv1d kernel; its own conv1d adds an axis as well."""
    axis, data_format = (1, "NHWC") if call["data_format"] == "NLC" else (2, "NCHW")
    return paddle._C_ops.conv2d(
        call["input"].unsqueeze(axis),
        call["filter"].unsqueeze(2),
        [1, *call["strides"]],
        [0] * len(call["paddings"]) + call["paddings"],
        call["padding_algorithm"],
        [1, *call["dilations"]],
        call["groups"],
        data_format,
    ).squeeze(axis)


def transposed_differs(call: Arguments) -> str | None:
    beyond = any(map(int.__ge__, call["output_padding"], call["strides"]))
    return "Paddle fails on an output_padding of a stride or more" if beyond else None


def _differs(call: Arguments) -> str | None:
    is_second_gradient = any(name.endswith("_grad_grad") for name in call)
    if is_second_gradient and not call["input"].size:
        return Crashes("Paddle's second gradient divides by the size of an empty input")
    return None


_conv = partial(reference, dtypes=FLOATS, terms=terms)
_conv("conv1d", partial(draw_conv, rank=1), paddle=_conv1d_in_paddle)(conv)
_conv("conv2d", partial(draw_conv, rank=2), differs=_differs)(conv)
_conv("conv3d", partial(draw_conv, rank=3))(conv)
_conv("depthwise_conv2d", partial(draw_conv, rank=2, depthwise=True))(conv)
_conv(
    "conv2d_transpose",
    partial(draw_conv, rank=2, transposed=True),
    terms=transposed_terms,
    differs=transposed_differs,
)(conv_transpose)
