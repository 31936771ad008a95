"""Comparisons, logical and bitwise operators, and where."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.pointwise import binary, unary, values

_BINARY = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less_than": np.less,
    "less_equal": np.less_equal,
    "greater_than": np.greater,
    "greater_equal": np.greater_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}


def _register(op: str, function: Callable[[Array, Array], Array]) -> None:
    reference(op, binary, exact=True)(lambda x, y: function(x, y))


for _op, _function in _BINARY.items():
    _register(_op, _function)

reference("isfinite", unary(), exact=True)(lambda x: np.isfinite(x))
reference("isinf", unary(), exact=True)(lambda x: np.isinf(x))
reference("isnan", unary(), exact=True)(lambda x: np.isnan(x))
reference("logical_not", unary(), exact=True)(lambda x: np.logical_not(x))
reference("bitwise_not", unary(), exact=True)(lambda x: ~x)


def _shifts(draw: Draw) -> Arguments:
    shape, width = draw.shape(), 8 * draw.dtype.itemsize
    low, high = (-2, width + 2) if draw.chance(0.3) else (0, width - 1)
    return {
        "x": values(draw, draw.broadcastable(shape)),
        "y": draw.tensor(draw.broadcastable(shape), low, high),
        "is_arithmetic": not draw.chance(0.5),
    }


reference("bitwise_left_shift", _shifts, exact=True)(lambda x, y: np.left_shift(x, y))


@reference("bitwise_right_shift", _shifts, exact=True)
def bitwise_right_shift(x: Array, y: Array, is_arithmetic: bool) -> Array:
    dtype = x.dtype if is_arithmetic else np.dtype(f"u{x.itemsize}")
    return np.asarray(np.right_shift(x.astype(dtype), y.astype(dtype))).astype(x.dtype)


def _where_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    condition = draw.tensor(draw.broadcastable(shape), dtype="bool")
    return {"condition": condition, **{n: values(draw, draw.broadcastable(shape)) for n in "xy"}}


reference("where", _where_cases, exact=True, paddle=lambda paddle, call: paddle.where(**call))(
    lambda condition, x, y: np.where(condition, x, y)
)
