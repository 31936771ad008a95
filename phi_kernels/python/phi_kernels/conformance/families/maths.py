"""Element-wise mathematics, of one tensor and of several."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families.pointwise import (
    Cases,
    binary,
    divide_in_paddle,
    paddle_traps,
    quotients,
    unary,
    values,
    within,
)

_SMOOTH: dict[str, tuple[Callable[[Array], Array], Cases]] = {
    "acos": (np.arccos, within(-0.9, 0.9)),
    "acosh": (np.arccosh, within(1.2, 9)),
    "asin": (np.arcsin, within(-0.9, 0.9)),
    "asinh": (np.arcsinh, unary()),
    "atan": (np.arctan, unary()),
    "atanh": (np.arctanh, within(-0.9, 0.9)),
    "cos": (np.cos, unary()),
    "cosh": (np.cosh, within(-8, 8)),
    "erf": (np.vectorize(math.erf, otypes=[float]), unary()),
    "exp": (np.exp, within(-12, 8)),
    "expm1": (np.expm1, within(-2, 2)),
    "log": (np.log, within(0.1, 9)),
    "log1p": (np.log1p, within(-0.8, 9)),
    "reciprocal": (np.reciprocal, within(0.2, 9)),
    "rsqrt": (lambda x: 1 / np.sqrt(x), within(0.2, 9)),
    "sin": (np.sin, unary()),
    "sinh": (np.sinh, within(-8, 8)),
    "sqrt": (np.sqrt, within(0.1, 9)),
    "square": (np.square, unary()),
    "tan": (np.tan, within(-1.3, 1.3)),
}


def _register(op: str, function: Callable[[Array], Array], cases: Cases) -> None:
    reference(op, cases)(lambda x: function(x))


for _op, (_function, _cases) in _SMOOTH.items():
    _register(_op, _function, _cases)


def _beyond_floats(call: Arguments) -> str | None:
    x, y = call["x" if "x" in call else "input"], call.get("y", 1)
    if is_float(x.dtype) or np.all(
        abs(x.astype(float)) ** np.maximum(y, 1) < np.iinfo(x.dtype).max / 1024
    ):
        return None
    return "Paddle takes integers through floats, which round and do not wrap"


def _whole(function: Callable[[Array], Array], x: Array) -> Array:
    return function(x) if is_float(x.dtype) else x


reference("abs", unary(), exact=True)(lambda x: np.abs(x))
reference("sign", unary(), exact=True)(lambda x: np.sign(x))
reference("ceil", unary(), exact=True)(lambda x: _whole(np.ceil, x))
reference("floor", unary(), exact=True)(lambda x: _whole(np.floor, x))
reference("trunc", unary(name="input"), exact=True, differs=_beyond_floats)(
    lambda input: _whole(np.trunc, input)
)


def _round_cases(draw: Draw) -> Arguments:
    x = values(draw, draw.shape())
    return {"x": draw.cast(x / 2), "decimals": draw.pick((0, 1, 2, -1))}


@reference("round", _round_cases)
def _round(x: Array, decimals: int) -> Array:
    """NumPy gives NaN once its power of ten overflows."""
    rounded = np.round(x, max(decimals, -308))
    return np.where(np.isfinite(rounded), rounded, x)


def _clip_cases(draw: Draw) -> Arguments:
    lows, highs = ((-1.5, 0), (2.25, 1)) if is_float(draw.dtype) else ((-3, 0), (4, 1))
    return unary(min=(*lows, -math.inf, 2), max=(*highs, math.inf))(draw)


def _clip_differs(call: Arguments) -> str | None:
    if not is_float(call["x"].dtype) and math.inf in (-call["min"], call["max"]):
        return "Paddle has no infinite bound for integers"
    return "Paddle refuses a min above max" if call["min"] > call["max"] else None


@reference("clip", _clip_cases, exact=True, differs=_clip_differs)
def clip(x: Array, min: float, max: float) -> Array:
    # Each bound is applied only if it is finite, which keeps an int64 out of floats.
    wide = x if is_float(x.dtype) else x.astype(np.int64)
    wide = wide if min == -math.inf else np.maximum(wide, min)
    return np.asarray(wide if max == math.inf else np.minimum(wide, max)).astype(x.dtype)


@reference(
    "scale", unary(scale=(1.0, 2.5, -3, 0), bias=(0.0, 1.5, -2), bias_after_scale=(True, False))
)
def scale(x: Array, scale: float, bias: float, bias_after_scale: bool) -> Array:
    factor, term = (
        np.array(n if is_float(x.dtype) else _as_int64(n)).astype(x.dtype) for n in (scale, bias)
    )
    return np.asarray(x * factor + term if bias_after_scale else (x + term) * factor)


def _as_int64(number: float) -> int:
    return 0 if number != number else int(min(max(number, -(2**63)), 2**63 - 1))


def _power(x: Array, y: Array) -> Array:
    if is_float(x.dtype):
        # Spelt out as arrays, since NumPy takes sqrt for a lone 0.5, which differs at -inf.
        return np.asarray(np.power(*(a.ravel().copy() for a in np.broadcast_arrays(x, y)))).reshape(
            np.broadcast_shapes(x.shape, y.shape)
        )
    inverse = np.where((x == 1) | (x == -1), np.where(y % 2 == 1, x, 1), 0)
    return np.where(y < 0, inverse, np.power(x, np.maximum(y, 0))).astype(x.dtype)


def _pow_cases(draw: Draw) -> Arguments:
    if not is_float(draw.dtype):
        return unary(y=(1, 2, 3, 0, 7))(draw)
    if draw.chance(0.5):
        return {**within(0.2, 4)(draw), "y": draw.pick((0.5, -1.0, 1.75, -0.5))}
    return unary(wide=False, y=(1.0, 2, 3.0, 0))(draw)


def _elementwise_pow_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    shapes = draw.broadcastable(shape), draw.broadcastable(shape)
    if is_float(draw.dtype) and (draw.gradient or draw.chance(0.6)):
        return {"x": draw.tensor(shapes[0], 0.2, 4), "y": draw.tensor(shapes[1], -2, 3, ties=True)}
    y = draw.cast(draw.tensor(shapes[1], draw.pick((2, 0, -2)), 3).astype(float).round())
    return {"x": values(draw, shapes[0], wide=not is_float(draw.dtype)), "y": y}


reference("pow", _pow_cases, differs=_beyond_floats)(lambda x, y: _power(x, np.array(y, x.dtype)))
reference("elementwise_pow", _elementwise_pow_cases, differs=_beyond_floats)(_power)


reference("maximum", binary, exact=True)(lambda x, y: np.maximum(x, y))
reference("minimum", binary, exact=True)(lambda x, y: np.minimum(x, y))
reference("remainder", quotients, paddle=divide_in_paddle("remainder"), differs=paddle_traps)(
    lambda x, y: np.remainder(x, y)
)
reference("floor_divide", quotients, paddle=divide_in_paddle("floor_divide"), differs=paddle_traps)(
    lambda x, y: np.floor_divide(x, y)
)


def _add_n_cases(draw: Draw) -> Arguments:
    shape = draw.shape()
    return {"inputs": [draw.tensor(shape, non_finite=True) for _ in range(draw.integer(1, 5))]}


reference("add_n", _add_n_cases, terms=lambda call: len(call["inputs"]))(
    lambda inputs: sum(inputs[1:], inputs[0])
)
