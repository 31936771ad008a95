"""The fused extras: Bias, ResidualData and an activation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw
from phi_kernels.conformance.draw import is_float

_erfc = np.vectorize(math.erfc, otypes=[float])


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _gelu(x: Array) -> Array:
    return np.asarray(x / 2 * _erfc(-x / math.sqrt(2)))


def _relu(x: Array, slope: float) -> Array:
    return np.where(x < 0, slope * x if slope else 0, x)


def _relu6(x: Array, alpha: float, beta: float) -> Array:
    # Paddle has stored the bounds as (0, 6), and earlier as (6, 0).
    return np.asarray(np.clip(x, alpha, beta) if beta else np.clip(x, 0, alpha or 6))


# Each function, with the usual values of the parameters that it reads.
ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[float, ...]]] = {
    "relu": (_relu, (0,)),
    "abs": (np.abs, ()),
    "clip": (np.clip, (-np.inf, np.inf)),
    "gelu": (_gelu, ()),
    "gelu_erf": (_gelu, ()),
    "gelu_tanh": (lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)), ()),
    "hard_sigmoid": (lambda x, a, b: np.clip(a * x + b, 0, 1), (0.2, 0.5)),
    "hard_swish": (lambda x, a, b: x * np.clip(a * x + b, 0, 1), (1 / 6, 0.5)),
    "leaky_relu": (_relu, (0.02,)),
    "mish": (lambda x: x * np.tanh(np.logaddexp(0, x)), ()),
    "relu6": (_relu6, (0, 0)),
    "sigmoid": (_sigmoid, ()),
    "sqrt": (np.sqrt, ()),
    "swish": (lambda x, a: x * _sigmoid(a * x), (1,)),
    "tanh": (np.tanh, ()),
}


def activate(x: Array, call: Arguments) -> Array:
    """Applies the call's fuse_activation, if it has one."""
    if not call.get("fuse_activation"):
        return x
    function, usual = ACTIVATIONS[call["fuse_activation"]]
    return function(x, *map(call.get, ("fuse_alpha", "fuse_beta"), usual))


def apply_epilogue(result: Array, call: Arguments) -> Array:
    """`result` is in the call's data_format."""
    if call.get("Bias") is not None:
        trailing = 0 if call["data_format"].endswith("C") else result.ndim - 2
        result = result + call["Bias"].reshape(-1, *[1] * trailing)
    if call.get("ResidualData") is not None:
        result = result + call["ResidualData"]
    return activate(result, call)


def spoil(draw: Draw, terms: Array) -> Array:
    """Now and then puts NaN and infinities among what is added before an activation."""
    if draw.gradient or not is_float(terms.dtype) or not draw.chance(0.5):
        return terms
    spoilt = terms.copy()
    places = draw.rng.permutation(terms.size)[: max(terms.size // 4, 3)]
    spoilt.flat[places] = np.resize([np.nan, -np.inf, np.inf], len(places))
    return spoilt


def draw_epilogue(draw: Draw, shape: Sequence[int], data_format: str) -> Arguments:
    """Fused extras for a result of this shape."""
    extras: Arguments = {}
    if draw.chance(0.5):
        extras["Bias"] = draw.tensor([shape[-1 if data_format.endswith("C") else 1]])
    if draw.chance(0.3):
        extras["ResidualData"] = draw.tensor(shape)
    if draw.chance(0.5):
        extras["fuse_activation"] = draw.pick(list(ACTIVATIONS))
        if extras["fuse_activation"] == "sqrt":
            # Near zero, sqrt would magnify a rounding error beyond any tolerance.
            extras["ResidualData"] = draw.tensor(shape, 28, 32)
        if draw.chance(0.5):
            extras.update(fuse_alpha=draw.pick((-0.5, 0.1, 0.25)), fuse_beta=draw.pick((0.5, 2.0)))
        for name in filter(extras.__contains__, ("Bias", "ResidualData")):
            extras[name] = spoil(draw, extras[name])
    return extras
