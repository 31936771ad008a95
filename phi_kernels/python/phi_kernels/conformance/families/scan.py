"""Searches, sorts and running totals along one axis."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.reduction import draw_factors


def _search_cases(draw: Draw) -> Arguments:
    shape = draw.shape(empty=False)
    return {
        "x": draw.tensor(shape, non_finite=True, ties=True),
        "axis": draw.axis(len(shape)),
        "keepdims": draw.chance(0.5),
        "flatten": draw.chance(0.2),
        "dtype": np.dtype(draw.pick(("int64", "int32"))),
    }


def _search(find: Any, x: Array, call: Arguments) -> Array:
    axis = None if call["flatten"] or x.ndim == 0 else call["axis"]
    return np.asarray(find(x, axis, keepdims=call["keepdims"]), call["dtype"])


def _search_in_paddle(name: str, paddle: Any, call: Arguments) -> Any:
    axis = None if call["flatten"] else call["axis"]
    keepdims = call["keepdims"] and call["x"].ndim > 0  # Paddle would add an axis.
    return getattr(paddle, name)(call["x"], axis, keepdims, call["dtype"])


@reference("argmax", _search_cases, exact=True, paddle=partial(_search_in_paddle, "argmax"))
def argmax(x: Array, **call: Any) -> Array:
    return _search(np.argmax, x, call)


@reference("argmin", _search_cases, exact=True, paddle=partial(_search_in_paddle, "argmin"))
def argmin(x: Array, **call: Any) -> Array:
    return _search(np.argmin, x, call)


def _accumulate(combine: np.ufunc, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    step = -1 if reverse else 1
    lines = np.moveaxis(np.atleast_1d(x), axis, 0)[::step]
    start = np.full((1, *lines.shape[1:]), combine.identity, x.dtype)
    totals = combine.accumulate(np.concatenate([start, lines]), dtype=x.dtype)
    return np.moveaxis((totals[:-1] if exclusive else totals[1:])[::step], 0, axis).reshape(x.shape)


def _direction(draw: Draw) -> Arguments:
    return {"exclusive": draw.chance(0.4), "reverse": draw.chance(0.4)}


def _cumsum_cases(draw: Draw) -> Arguments:
    shape, flatten = draw.shape(), draw.chance(0.2)
    axis = draw.axis(1 if flatten else len(shape))
    x = draw.tensor(shape, non_finite=True)
    return {"x": x, "axis": axis, "flatten": flatten, **_direction(draw)}


def _length(call: Arguments) -> int:
    x = np.atleast_1d(call["x"])
    return int(
        x.size if call.get("flatten") else x.shape[call["axis" if "axis" in call else "dim"]]
    )


def _no_axes(call: Arguments) -> str | None:
    return "a 0-d tensor counts as 1-d" if call["x"].ndim == 0 else None


@reference("cumsum", _cumsum_cases, terms=_length, differs=_no_axes)
def cumsum(x: Array, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Array:
    return _accumulate(np.add, *((x.ravel(), 0) if flatten else (x, axis)), exclusive, reverse)


def _starts_from_nothing(call: Arguments) -> str | None:
    return "an exclusive sum starts at log(0), -inf" if call["exclusive"] else _no_axes(call)


@reference("logcumsumexp", _cumsum_cases, terms=_length, differs=_starts_from_nothing)
def logcumsumexp(x: Array, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Array:
    return np.asarray(np.log(cumsum(np.exp(x), axis, flatten, exclusive, reverse)))


def _cumprod_cases(draw: Draw) -> Arguments:
    shape = draw.shape()
    return {"x": draw_factors(draw, shape), "dim": draw.axis(len(shape)), **_direction(draw)}


@reference("cumprod", _cumprod_cases, terms=_length, differs=_no_axes)
def cumprod(x: Array, dim: int, exclusive: bool, reverse: bool) -> Array:
    return _accumulate(np.multiply, x, dim, exclusive, reverse)


def _topk_cases(draw: Draw) -> Arguments:
    shape = draw.shape()
    axis = draw.axis(len(shape))
    length = shape[axis] if shape else 1
    return {
        "x": draw.tensor(shape, non_finite=True, ties=True),
        "k": draw.integer(min(length, 1), length),
        "axis": axis,
        "largest": not draw.chance(0.4),
        "sorted": not draw.chance(0.2),
    }


def _unordered(call: Arguments) -> str | None:
    if call.get("stable"):
        return None
    if not call.get("sorted", True):
        return "Paddle leaves the order open unless sorted is set"
    tied = len(np.unique(call["x"])) < call["x"].size
    return "Paddle leaves the order of equal elements open" if tied else None


@reference("topk", _topk_cases, exact=True, differs=_unordered)
def topk(x: Array, k: int, axis: int, largest: bool) -> tuple[Array, Array]:
    if x.ndim == 0:
        return x, np.zeros((), np.int64)
    # Ranks, in which NaN is the largest and which can be negated in any dtype.
    ranks = np.searchsorted(np.unique(x), x)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable")
    indices = order.take(np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _topk_grad_cases(draw: Draw) -> Arguments:
    call = _topk_cases(draw)
    _, indices = topk(call["x"].astype(float), call["k"], call["axis"], call["largest"])
    return {**call, "indices": indices, "out_grad": draw.tensor(indices.shape)}


def _argsort_cases(draw: Draw) -> Arguments:
    shape = draw.shape()
    return {
        "x": draw.tensor(shape, non_finite=True, ties=True),
        "axis": draw.axis(len(shape)),
        "descending": draw.chance(0.5),
        "stable": draw.chance(0.5),
    }


@reference("argsort", _argsort_cases, exact=True, differs=_unordered)
def argsort(x: Array, axis: int, descending: bool) -> tuple[Array, Array]:
    return topk(x, np.atleast_1d(x).shape[axis], axis, descending)


def _argsort_grad_cases(draw: Draw) -> Arguments:
    call = _argsort_cases(draw)
    _, indices = argsort(call["x"].astype(float), call["axis"], call["descending"])
    return {**call, "indices": indices, "out_grad": draw.tensor(indices.shape)}


@reference("argsort_grad", _argsort_grad_cases, exact=True, differs=_unordered)
@reference("topk_grad", _topk_grad_cases, exact=True, differs=_unordered)
def topk_grad(x: Array, indices: Array, out_grad: Array, axis: int) -> Array:
    grad = np.zeros(np.atleast_1d(x).shape)
    places: list[Array] = list(np.indices(np.atleast_1d(indices).shape))
    places[axis] = np.atleast_1d(indices)
    np.add.at(grad, tuple(places), np.atleast_1d(out_grad))
    return grad.reshape(x.shape)
