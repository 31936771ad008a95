"""The fused extras: Bias, ResidualData and an activation."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families import activations, maths  # noqa: F401
from phi_kernels.conformance.references import REFERENCES
from phi_kernels.registry import activations as fused_activations

ACTIVATIONS = fused_activations()


def _relu(x: Array, slope: float) -> Array:
    return np.where(x < 0, slope * x if slope else 0, x)


def _relu6(x: Array, alpha: float, beta: float) -> Array:
    # Paddle has stored the bounds as (0, 6), and earlier as (6, 0).
    return np.asarray(np.clip(x, alpha, beta) if beta else np.clip(x, 0, alpha or 6))


# Any other activation has its operator's reference, from the families that are imported above.
_FUSED_FORMS: dict[str, Callable[..., Array]] = {
    "hard_swish": lambda x, a, b: x * np.clip(a * x + b, 0, 1),
    "leaky_relu": _relu,
    "relu": _relu,
    "relu6": _relu6,
    "swish": lambda x, a: x * activations.sigmoid(a * x),
}


def activate(x: Array, call: Arguments) -> Array:
    """Applies the call's fuse_activation, if it has one."""
    if not (name := call.get("fuse_activation")):
        return x
    activation = ACTIVATIONS[name]
    function = _FUSED_FORMS.get(name) or REFERENCES[activation.ops[0]][""].compute
    parameters = activation.parameters(call.get("fuse_alpha"), call.get("fuse_beta"))
    return np.asarray(function(x, *parameters, **activation.fixed))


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
