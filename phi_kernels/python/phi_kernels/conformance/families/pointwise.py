"""Case generators that the element-wise families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Crashes, Draw
from phi_kernels.conformance.draw import is_float

Cases = Callable[[Draw], Arguments]


def values(draw: Draw, shape: Sequence[int], *, wide: bool = True) -> Array:
    """Mostly small numbers with ties. `wide` adds floats that saturate and integers that wrap."""
    wide = wide and not draw.gradient and draw.chance(0.25)
    if is_float(draw.dtype):
        return draw.tensor(shape, scale=20 if wide else 2.5, non_finite=True, ties=True)
    small = draw.tensor(shape)
    if not wide or draw.dtype.kind == "b":
        return small
    limits = np.iinfo(draw.dtype)
    extremes = np.array([limits.min, limits.max, limits.min + 1, limits.max - 1], draw.dtype)
    return np.where(draw.rng.random(small.shape) < 0.4, draw.rng.choice(extremes, shape), small)


def unary(*, name: str = "x", wide: bool = True, **attributes: Sequence[Any]) -> Cases:
    """Each attribute takes one of the given values."""

    def cases(draw: Draw) -> Arguments:
        x = values(draw, draw.shape(0, 5), wide=wide)
        return {name: x, **{key: draw.pick(options) for key, options in attributes.items()}}

    return cases


def within(low: float, high: float) -> Cases:
    """For a function with a domain. Some forward cases leave it."""

    def cases(draw: Draw) -> Arguments:
        shape = draw.shape(0, 5)
        if not draw.gradient and draw.chance(0.2):
            return {"x": values(draw, shape, wide=False)}
        return {"x": draw.tensor(shape, low, high)}

    return cases


def binary(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    return {name: values(draw, draw.broadcastable(shape)) for name in "xy"}


def away_from_zero(draw: Draw, x: Array) -> Array:
    wide = x.astype(float)
    return draw.cast(wide + np.copysign(0.5, wide)) if is_float(draw.dtype) else x


def quotients(draw: Draw) -> Arguments:
    """Integers are also divided by zero."""
    call = binary(draw)
    return {**call, "y": away_from_zero(draw, call["y"])}


def paddle_traps(call: Arguments) -> str | None:
    """Why Paddle cannot divide these operands."""
    x, y = np.asarray(call["x"]), np.asarray(call["y"])
    if x.dtype.kind in "iu" and np.any((y == 0) | ((y == -1) & (x == np.iinfo(x.dtype).min))):
        return Crashes("integer division by 0, or one that overflows, stops Paddle")
    return None


def divide_in_paddle(op: str) -> Callable[[Any, Arguments], Any]:
    """Keeps the calls that would end Paddle's process away from it."""

    def run(paddle: Any, call: Arguments) -> Any:
        if why := paddle_traps({name: tensor.numpy() for name, tensor in call.items()}):
            raise ArithmeticError(why)
        return getattr(paddle._C_ops, op)(call["x"], call["y"])

    return run
