"""Operators that make a tensor without reading one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype, is_float


def draw_value(draw: Draw, dtype: Any = None) -> float:
    """A number that the dtype, by default the kernel's, holds exactly."""
    dtype = draw.dtype if dtype is None else as_dtype(dtype)
    if is_float(dtype):
        return draw.pick((0.0, 1.5, -3, *(() if draw.gradient else (-math.inf, math.nan))))
    return draw.pick({"b": (False, True), "u": (0, 7, 255)}.get(dtype.kind, (0, 7, -128)))


def stored(values: ArrayLike, dtype: Any) -> Array:
    """`values` as a tensor of this dtype holds them."""
    return np.asarray(values).astype(as_dtype(dtype))


def _full_cases(draw: Draw) -> Arguments:
    value = draw_value(draw)
    if draw.dtype == np.int64 and draw.chance(0.3):
        value = 2**62 + 1
    return {"shape": draw.shape(), "value": value, "dtype": draw.dtype.name}


@reference("full", _full_cases, exact=True, fixed=["dtype"])
def full(shape: list[int], value: float, dtype: Any) -> Array:
    return stored(np.full(shape, value), dtype)


def _full_like_cases(draw: Draw) -> Arguments:
    dtype = draw.pick((None, *FLOATS, "int32", "int64", "uint8", "bool"))
    return {"x": draw.tensor(draw.shape()), "value": draw_value(draw, dtype), "dtype": dtype}


def _paddle_full_like(paddle: Any, call: Arguments) -> Any:
    return paddle.full_like(call["x"], call["value"], call["dtype"])


@reference("full_like", _full_like_cases, exact=True, paddle=_paddle_full_like)
def full_like(x: Array, value: float, dtype: Any) -> Array:
    return stored(np.full(x.shape, value), x.dtype if dtype is None else dtype)


def _arange_cases(draw: Draw) -> Arguments:
    step = draw.pick((1, 2, -1, -3, *((0.25, -1.5) if is_float(draw.dtype) else ())))
    start = draw.integer(60, 64) if draw.dtype.kind == "u" else draw.integer(-5, 5)
    end = start + step * draw.pick((1, 2, 7, 19, 0, -2)) + draw.integer(0, 1)
    return {"start": start, "end": end, "step": step, "dtype": draw.dtype.name}


def _paddle_arange(paddle: Any, call: Arguments) -> Any:
    return paddle.arange(call["start"], call["end"], call["step"], call["dtype"])


@reference("arange", _arange_cases, exact=True, fixed=["dtype"], paddle=_paddle_arange)
def arange(start: float, end: float, step: float, dtype: Any) -> Array:
    # NumPy refuses a huge count even if it is negative.
    is_empty = end <= start if step > 0 else end >= start
    return stored(np.arange(start, start if is_empty else end, step), dtype)


def _shape_cases(draw: Draw) -> Arguments:
    return {"input": draw.tensor(draw.shape(0, 5))}


@reference("shape", _shape_cases, exact=True)
def shape(input: Array) -> Array:
    return np.array(input.shape, np.int32)
