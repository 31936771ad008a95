"""Operators that make a tensor without reading one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype, is_float
from phi_kernels.registry import schema


def draw_value(draw: Draw, dtype: Any = None) -> float:
    """A number that the dtype, by default the kernel's, holds exactly."""
    dtype = draw.dtype if dtype is None else as_dtype(dtype)
    if is_float(dtype):
        return draw.pick((0.0, 1.5, -3, *(() if draw.gradient else (-math.inf, math.nan))))
    return draw.pick({"b": (False, True), "u": (0, 7, 255)}.get(dtype.kind, (0, 7, -128)))


def stored(values: ArrayLike, dtype: Any) -> Array:
    """`values` as a tensor of this dtype holds them."""
    return np.asarray(values).astype(as_dtype(dtype))


def _with_place(op: str) -> Callable[[Any, Arguments], Any]:
    """Paddle's call has the place as a last argument."""

    def call_paddle(paddle: Any, call: Arguments) -> Any:
        place = paddle.framework._current_expected_place()
        return getattr(paddle._C_ops, op)(*(call[arg.name] for arg in schema(op).args), place)

    return call_paddle


def _full_cases(draw: Draw) -> Arguments:
    value = draw_value(draw)
    if draw.dtype == np.int64 and draw.chance(0.3):
        value = 2**62 + 1
    return {"shape": draw.shape(), "value": value, "dtype": draw.dtype.name}


@reference("full", _full_cases, exact=True, fixed=["dtype"], paddle=_with_place("full"))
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


def _gaussian_cases(draw: Draw) -> Arguments:
    return {
        "shape": draw.pick(([4001], [50, 80], [3, 7, 99], [], [2, 0])),
        "mean": draw.pick((0.0, 3.0, -0.5)),
        "std": draw.pick((1.0, 0.25, 10.0, 0.0)),
        "seed": draw.pick((1, 0, 77, -5)),
        "dtype": draw.dtype.name,
    }


def _judge_gaussian(call: Arguments, outputs: dict[str, Any]) -> str | None:
    """Each bound is six standard errors wide, so a right kernel fails once in 10^8 cases."""
    out = np.asarray(outputs["out"], float).ravel()
    if call["std"] == 0 or out.size == 0:
        return None if (out == call["mean"]).all() else "with std 0, an element is not the mean"
    z = (out - call["mean"]) / call["std"]
    if not (np.abs(z) < 9).all():
        return f"an element is {np.abs(z).max():.3g} deviations from the mean"
    if z.size < 1000:
        return None
    statistics = {
        "mean": (z.mean(), 0, 1),
        "variance": ((z**2).mean(), 1, math.sqrt(2)),
        "fourth moment": ((z**4).mean(), 3, math.sqrt(96) * 1.5),  # Its tail is heavy.
        "correlation of neighbours": ((z[1:] * z[:-1]).mean(), 0, 1),
    }
    for name, (found, expected, spread) in statistics.items():
        if abs(found - expected) > 6 * spread / math.sqrt(z.size):
            return f"the standardised {name} is {found:.3g}; expected {expected}"
    return None


@reference(
    "gaussian",
    _gaussian_cases,
    judge=_judge_gaussian,
    random=True,
    paddle=_with_place("gaussian"),
    fixed=["dtype"],
)
def gaussian(shape: list[int], mean: float, std: float, dtype: Any) -> Array:
    return stored(np.random.default_rng(0).normal(mean, std, shape), dtype)


def _shape_cases(draw: Draw) -> Arguments:
    return {"input": draw.tensor(draw.shape(0, 5))}


@reference("shape", _shape_cases, exact=True)
def shape(input: Array) -> Array:
    return np.array(input.shape, np.int32)
