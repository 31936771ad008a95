"""Reductions over any set of axes."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float


def _axes(x: Array, call: Arguments) -> tuple[int, ...] | None:
    return None if x.ndim == 0 or call.get("reduce_all") else tuple(call["axis"]) or None


def _over(x: Array, call: Arguments) -> Arguments:
    return {"axis": _axes(x, call), "keepdims": call["keepdim"]}


def _count(call: Arguments) -> int:
    x = call["x"]
    return int(math.prod(x.shape[axis] for axis in _axes(x, call) or range(x.ndim)))


def _cases(draw: Draw, *, empty: bool = True, **values: Any) -> Arguments:
    shape = draw.shape(0, 5, empty=empty)
    x = draw.tensor(shape, non_finite=True, **values)
    return {"x": x, "axis": draw.axes(len(shape)), "keepdim": draw.chance(0.5)}


def _sum_cases(draw: Draw) -> Arguments:
    call = _cases(draw)
    if draw.chance(0.25):
        integers = () if is_float(draw.dtype) else ("int32",)
        call["dtype"] = np.dtype(draw.pick(("float32", "float64", *integers)))
    return call


def _narrowed(call: Arguments) -> float:
    """A sum in a narrower dtype than the kernel's has that dtype's rounding."""
    if call["dtype"] != np.dtype("float32"):
        return 0
    return float(np.abs(call["x"][np.isfinite(call["x"])].astype(float)).sum()) * 2**-23


def _keeps_small_integers(call: Arguments) -> str | None:
    small = call["x"].dtype.kind in "iu" and call["x"].itemsize < 4
    return "Paddle sums 8- and 16-bit integers in their own dtype" if small else None


@reference("sum", _sum_cases, terms=_count, allowance=_narrowed, differs=_keeps_small_integers)
def total(x: Array, dtype: Any, **call: Any) -> Array:
    if dtype is None:
        dtype = float if is_float(x.dtype) else np.int64
    return np.asarray(x.sum(dtype=float if is_float(np.dtype(dtype)) else dtype, **_over(x, call)))


@reference("mean", lambda draw: _cases(draw, empty=is_float(draw.dtype)), terms=_count)
def mean(x: Array, **call: Any) -> Array:
    count = _count({"x": x, **call})
    if is_float(x.dtype):
        quotient = x.sum(**_over(x, call)) / count
    else:  # Python's integers, since a float holds only 53 bits and an int64 sum may wrap.
        total = np.asarray(x.astype(object).sum(**_over(x, call)), object)
        quotient = np.frompyfunc(lambda n: abs(n) // count * (1 if n >= 0 else -1), 1, 1)(total)
    return np.asarray(quotient).astype(x.dtype)


_extreme_cases = partial(_cases, empty=False, ties=True)


def _tied(call: Arguments) -> dict[str, Array]:
    values, counts = np.unique(call["x"], return_counts=True)
    return {"x": np.isin(call["x"], values[counts > 1])}


def _many_axes(call: Arguments) -> str | None:
    wrong = "out_grad" in call and call["x"].ndim > 4
    return "Paddle's gradient is garbage for some reductions of 5 axes" if wrong else None


@reference("max", _extreme_cases, exact=True, kinks=_tied, differs=_many_axes)
def largest(x: Array, **call: Any) -> Array:
    return np.asarray(x.max(**_over(x, call)))


@reference("min", _extreme_cases, exact=True, kinks=_tied, differs=_many_axes)
def smallest(x: Array, **call: Any) -> Array:
    return np.asarray(x.min(**_over(x, call)))


def draw_factors(draw: Draw, shape: list[int]) -> Array:
    """Values whose long products stay in range, now and then with zeros."""
    x = draw.tensor(shape)
    if is_float(draw.dtype):
        x = np.sign(x) * np.exp(draw.tensor(shape, dtype=float) / math.sqrt(max(x.size, 4)))
    return draw.cast(x * (draw.rng.random(shape) > 0.2) if draw.chance(0.3) else x)


def _prod_cases(draw: Draw) -> Arguments:
    call = _cases(draw)
    return {**call, "x": draw_factors(draw, call["x"].shape), "reduce_all": draw.chance(0.2)}


def _divides(call: Arguments) -> str | None:
    zeros = "out_grad" in call and not call["x"].all()
    return "Paddle's gradient divides by x" if zeros else None


@reference("prod", _prod_cases, terms=_count, differs=_divides)
def prod(x: Array, **call: Any) -> Array:
    return np.asarray(x.prod(dtype=x.dtype, **_over(x, call)))


def _logsumexp_cases(draw: Draw) -> Arguments:
    return {**_cases(draw, scale=draw.pick((1, 5, 100))), "reduce_all": draw.chance(0.2)}


def _logsumexp_in_paddle(paddle: Any, call: Arguments) -> Any:
    everything = call["reduce_all"] or not call["axis"]
    return paddle.logsumexp(call["x"], None if everything else call["axis"], call["keepdim"])


@reference(
    "logsumexp",
    _logsumexp_cases,
    terms=_count,
    paddle=_logsumexp_in_paddle,
    differs=lambda call: "Paddle takes up to 4 axes" if call["x"].ndim > 4 else None,
)
def logsumexp(x: Array, **call: Any) -> Array:
    return np.asarray(np.logaddexp.reduce(x, initial=-np.inf, **_over(x, call)))


def _truth_cases(draw: Draw) -> Arguments:
    call = _cases(draw)
    kept = draw.rng.random(call["x"].shape) < draw.pick((0.5, 0.03, 0.97))
    x = call["x"]
    nonzero = np.where(x == 0, np.ones_like(x), x)
    return {**call, "x": draw.cast(np.where(kept, nonzero, np.zeros_like(x)))}


@reference("all", _truth_cases, exact=True)
def every(x: Array, **call: Any) -> Array:
    return np.asarray(x.all(**_over(x, call)))


@reference("any", _truth_cases, exact=True)
def some(x: Array, **call: Any) -> Array:
    return np.asarray(x.any(**_over(x, call)))
