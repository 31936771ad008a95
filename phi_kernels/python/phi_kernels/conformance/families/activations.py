"""Activations, other than relu."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.pointwise import binary, unary, values

_erfc = np.vectorize(math.erfc, otypes=[float])

# Thresholds are exact in every dtype, so that the side an element is on does not depend on it.
_THRESHOLDS = (0.5, 0.0, 1.0, 2.25)
_ALPHAS = (1.0, 0.3, 2.0)


def _at_zero(call: Arguments) -> dict[str, Array]:
    """The function bends beside 0, or is flat only there, so differences miss its slopes."""
    return {"x": call["x"] == 0}


def _hardshrink_differs(call: Arguments) -> str | None:
    at_threshold = np.any(abs(call["x"]) == call["threshold"])
    return "Paddle keeps an x at the threshold; ONNX and PyTorch do not" if at_threshold else None


def _mish_differs(call: Arguments) -> str | None:
    above = np.any(call["x"] > call["threshold"]) and call["threshold"] < 20
    return "above a low threshold, Paddle's gradient of mish is not its slope" if above else None


def _gate_cases(draw: Draw) -> Arguments:
    """No infinity meets a gate that only float32 rounds to 0, since that product is left open."""
    call = binary(draw)
    if np.isinf(call["y"]).any():
        call["x"] = draw.cast(np.maximum(call["x"], -8))
    return call


def _loses_the_tail(call: Arguments) -> str | None:
    is_magnified = (call["x"] < -2) & (abs(call["y"]) > 1)
    return (
        "Paddle's gelu loses its negative tail, which y magnifies" if is_magnified.any() else None
    )


def _gate_in_paddle(paddle: Any, call: Arguments) -> Any:
    functions, x = paddle.nn.functional, call["x"]
    gate = functions.gelu(x, call["approximate"]) if "approximate" in call else functions.silu(x)
    return gate * call["y"]


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def gelu(x: Array, approximate: bool) -> Array:
    if approximate:
        return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return np.asarray(x / 2 * _erfc(-x / math.sqrt(2)))


def elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


def softplus(x: Array, beta: float, threshold: float) -> Array:
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


reference("celu", unary(alpha=_ALPHAS), kinks=_at_zero)(
    lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha))
)
reference("elu", unary(alpha=(*_ALPHAS, -0.5)), kinks=_at_zero)(elu)
reference("gelu", unary(approximate=(False, True)))(gelu)
reference(
    "hardshrink",
    unary(threshold=_THRESHOLDS),
    kinks=_at_zero,
    differs=_hardshrink_differs,
    exact=True,
)(lambda x, threshold: np.where(abs(x) <= threshold, 0, x))
reference("hardsigmoid", unary(slope=(0.2, 1 / 6, -0.5), offset=(0.5, 0.25)))(
    lambda x, slope, offset: np.clip(slope * x + offset, 0, 1)
)
reference("hardswish", unary())(lambda x: x * np.clip(x + 3, 0, 6) / 6)
reference("hardtanh", unary(t_min=(0.0, -1.0, -2.5), t_max=(24.0, 1.0, 0.5)), exact=True)(
    lambda x, t_min, t_max: np.clip(x, t_min, t_max)
)
reference("leaky_relu", unary(negative_slope=(0.02, 0.0, -0.5, 3.0)))(
    lambda x, negative_slope: np.where(x > 0, x, negative_slope * x)
)
reference("logsigmoid", unary())(lambda x: -np.logaddexp(0, -x))
reference("mish", unary(threshold=(20.0, 1.5)), differs=_mish_differs)(
    lambda x, threshold: x * np.tanh(softplus(x, 1, threshold))
)
reference("relu6", unary(), exact=True)(lambda x: np.clip(x, 0, 6))
reference(
    "selu", unary(scale=(1.0507009873554805, 3.0), alpha=(1.6732632423543772, 0.5)), kinks=_at_zero
)(lambda x, scale, alpha: scale * elu(x, alpha))
reference("sigmoid", unary())(sigmoid)
reference(["silu", "swish"], unary())(lambda x: x * sigmoid(x))
reference("silu_gate", _gate_cases, paddle=_gate_in_paddle)(lambda x, y: x * sigmoid(x) * y)
reference(
    "gelu_gate",
    lambda draw: {**_gate_cases(draw), "approximate": draw.chance(0.5)},
    paddle=_gate_in_paddle,
    differs=_loses_the_tail,
)(lambda x, y, approximate: gelu(x, approximate) * y)
reference("softplus", unary(beta=(1.0, 0.5, 4.0, -2.0), threshold=(20.0, 1.5)))(softplus)
reference("softshrink", unary(threshold=_THRESHOLDS), kinks=_at_zero)(
    lambda x, threshold: np.where(abs(x) <= threshold, 0, x - np.sign(x) * threshold)
)
reference("softsign", unary(), kinks=_at_zero)(lambda x: x / (1 + abs(x)))
reference("stanh", unary(scale_a=(0.67, -2.0), scale_b=(1.7159, 0.5)))(
    lambda x, scale_a, scale_b: scale_b * np.tanh(scale_a * x)
)
reference("tanh", unary())(lambda x: np.tanh(x))
reference("tanh_shrink", unary())(lambda x: x - np.tanh(x))
reference("thresholded_relu", unary(threshold=_THRESHOLDS, value=(0.0, -1.5)), exact=True)(
    lambda x, threshold, value: np.where(x <= threshold, value, x)
)


def _alpha_shape(shape: tuple[int, ...], data_format: str, mode: str) -> tuple[int, ...]:
    if mode == "channel":
        return shape[-1:] if data_format == "NHWC" else (shape[1], *[1] * (len(shape) - 2))
    return shape[1:] if mode == "element" else ()


def _prelu_cases(draw: Draw) -> Arguments:
    mode, data_format = draw.pick(("all", "channel", "element")), draw.pick(("NCHW", "NHWC"))
    x = values(draw, draw.shape({"all": 0, "channel": 2, "element": 1}[mode], 5))
    size = math.prod(_alpha_shape(x.shape, data_format, mode))
    alpha = draw.tensor([1, *x.shape[1:]] if mode == "element" else [size])
    return {"x": x, "alpha": alpha, "data_format": data_format, "mode": mode}


@reference("prelu", _prelu_cases)
def prelu(x: Array, alpha: Array, data_format: str, mode: str) -> Array:
    return np.where(x > 0, x, alpha.reshape(_alpha_shape(x.shape, data_format, mode)) * x)
