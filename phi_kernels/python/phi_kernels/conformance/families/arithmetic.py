"""The four arithmetic operators, and relu."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families.pointwise import binary, quotients, unary

reference("add", binary)(lambda x, y: x + y)
reference("subtract", binary)(lambda x, y: x - y)
reference("multiply", binary)(lambda x, y: x * y)


def _divide_differs(call: Arguments) -> str | None:
    return None if is_float(call["x"].dtype) else "Paddle's eager mode divides integers as float32"


@reference("divide", quotients, differs=_divide_differs)
def divide(x: Array, y: Array) -> Array:
    """Integers are divided towards zero, and by zero they give 0."""
    return np.asarray(x / y if is_float(x.dtype) else (x - np.fmod(x, y)) // y)


@reference("relu", unary(), exact=True)
def relu(x: Array) -> Array:
    return np.asarray(np.maximum(x, np.zeros_like(x)))
