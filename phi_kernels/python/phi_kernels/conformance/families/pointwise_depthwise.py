"""pointwise_depthwise_conv2d."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.conv import conv
from phi_kernels.conformance.families.epilogue import spoil
from phi_kernels.conformance.families.windows import FORMATS, draw_padding, image_shape

_ACTIVATIONS = ("", "relu", "relu6", "hard_swish", "swish", "gelu")


def _cases(draw: Draw) -> Arguments:
    inputs, channels = draw.size(), draw.size()
    window = [draw.pick((1, 2, 3, 3, 5)) for _ in range(2)]
    call, padded = draw_padding(draw, 2, 4)
    sides = [max(n - pad, draw.integer(1, 20)) for n, pad in zip(window, padded, strict=True)]
    data_format = draw.pick(FORMATS[2])
    return {
        **call,
        "input": draw.tensor(image_shape(draw.batch(), inputs, sides, data_format)),
        "pointwise_filter": draw.tensor([channels, inputs, 1, 1], scale=inputs**-0.5),
        "pointwise_bias": draw.tensor([channels]) if draw.chance(0.7) else None,
        "filter": draw.tensor([channels, 1, *window], scale=math.prod(window) ** -0.5),
        "bias": spoil(draw, draw.tensor([channels])) if draw.chance(0.7) else None,
        "strides": draw.integers(2, 1, draw.pick((1, 2, 3))),
        "data_format": data_format,
        "pointwise_activation": draw.pick(_ACTIVATIONS),
        "activation": draw.pick(_ACTIVATIONS),
    }


def _both_layers(layer: Callable[..., Any], call: Arguments) -> Any:
    shared = dict(dilations=[1, 1], data_format=call["data_format"])
    wide = layer(
        call["input"],
        call["pointwise_filter"],
        strides=[1, 1],
        paddings=[0, 0],
        padding_algorithm="EXPLICIT",
        groups=1,
        Bias=call["pointwise_bias"],
        fuse_activation=call["pointwise_activation"],
        **shared,
    )
    return layer(
        wide,
        call["filter"],
        **{name: call[name] for name in ("strides", "paddings", "padding_algorithm")},
        groups=call["filter"].shape[0],
        Bias=call["bias"],
        fuse_activation=call["activation"],
        **shared,
    )


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has no such operator, so it is spelt out."""

    def layer(x: Any, weights: Any, Bias: Any, fuse_activation: str, **attrs: Any) -> Any:
        names = ("strides", "paddings", "padding_algorithm", "dilations", "groups", "data_format")
        y = paddle._C_ops.conv2d(x, weights, *(attrs[name] for name in names))
        if Bias is not None:
            y = y + Bias.reshape([-1] if attrs["data_format"] == "NHWC" else [-1, 1, 1])
        name = fuse_activation.replace("_", "")
        return getattr(paddle.nn.functional, name)(y) if name else y

    return _both_layers(layer, call)


@reference(
    "pointwise_depthwise_conv2d",
    _cases,
    terms=lambda call: call["pointwise_filter"].shape[1] * math.prod(call["filter"].shape[1:]),
    paddle=_in_paddle,
)
def pointwise_depthwise_conv2d(**call: Any) -> Array:
    result: Array = _both_layers(conv, call)
    return result
