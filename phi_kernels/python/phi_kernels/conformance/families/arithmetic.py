"""The four arithmetic operators, and relu."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float


def _operands(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    return {name: draw.tensor(draw.broadcastable(shape), non_finite=True) for name in "xy"}


def _away_from_zero(draw: Draw) -> Arguments:
    call = _operands(draw)
    y = call["y"].astype(float)
    return {**call, "y": draw.cast(y + np.copysign(0.5 if is_float(draw.dtype) else 1, y))}


reference("add", _operands)(lambda x, y: x + y)
reference("subtract", _operands)(lambda x, y: x - y)
reference("multiply", _operands)(lambda x, y: x * y)


@reference("divide", _away_from_zero)
def divide(x: Array, y: Array) -> Array:
    """Integers are divided towards zero."""
    return np.asarray(x / y).astype(x.dtype)


@reference("relu", exact=True)
def relu(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0))
