"""Operators that select elements by index or by diagonal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.registry import schema

_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "multiply": np.multiply,
    "amin": np.minimum,
    "amax": np.maximum,
    "mean": np.add,
}


def _indices(draw: Draw, shape: list[int], size: int, dtype: str | None = None) -> Array:
    """Some cases count from the end too."""
    dtype = dtype or draw.pick(("int64", "int32"))
    return draw.tensor(shape, -size * draw.chance(0.3), size - 1, dtype=dtype)


def axis_from_the_front(op: str) -> Callable[[Any, Arguments], Any]:
    """Paddle resolves a negative axis of this operator in Python, before the call."""

    def call_paddle(paddle: Any, call: Arguments) -> Any:
        args = {arg.name: call[arg.name] for arg in schema(op).args}
        rank = next(iter(args.values())).ndim
        name = "axes" if "axes" in args else "axis"
        args[name] = np.mod(args[name], rank).tolist()
        return getattr(paddle._C_ops, op)(*args.values())

    return call_paddle


def _gather_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4, empty=False)
    axis = draw.axis(len(shape))
    index = _indices(draw, draw.pick(([1], [], [3], [7], [4, 1], [0])), shape[axis])
    return {"x": draw.tensor(shape, non_finite=True), "index": index, "axis": axis}


def _gather_differs(call: Arguments) -> str | None:
    if "out_grad" in call and call["index"].ndim == 0 and call["axis"] % call["x"].ndim > 0:
        return "Paddle's gradient loses elements for a 0-d index on an inner axis"
    return None


@reference("gather", _gather_cases, exact=True, differs=_gather_differs)
def gather(x: Array, index: Array, axis: int) -> Array:
    index, axis = index.ravel() if index.ndim else index, axis % max(x.ndim, 1)
    shape = (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :])
    if 0 in shape:  # Nothing is read, so no index is out of range.
        return np.empty(shape, x.dtype)
    return np.asarray(np.take(x, index, axis))


def _coordinates(draw: Draw, shape: list[int]) -> Array:
    depth = draw.integer(1, len(shape)) if draw.chance(0.9) else 0
    places, dtype = draw.pick(([], [1], [5], [2, 3], [0])), draw.pick(("int64", "int32"))
    index = np.empty([*places, depth], dtype)
    for axis in range(depth):
        index[..., axis] = _indices(draw, places, shape[axis], dtype)
    return index


def _gather_nd_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 3, empty=False)
    return {"x": draw.tensor(shape, non_finite=True), "index": _coordinates(draw, shape)}


@reference("gather_nd", _gather_nd_cases, exact=True)
def gather_nd(x: Array, index: Array) -> Array:
    if index.shape[-1] == 0:
        return np.broadcast_to(x, index.shape[:-1] + x.shape)
    return np.asarray(x[tuple(np.moveaxis(index, -1, 0))])


def _scatter_nd_add_cases(draw: Draw) -> Arguments:
    call = _gather_nd_cases(draw)
    return {**call, "updates": draw.tensor(gather_nd(**call).shape, non_finite=True)}


@reference("scatter_nd_add", _scatter_nd_add_cases, terms=lambda call: 1 + call["index"].size)
def scatter_nd_add(x: Array, index: Array, updates: Array) -> Array:
    out = x.copy()
    for place in np.ndindex(index.shape[:-1]):
        out[tuple(index[place])] += updates[place]
    return out


def _take_along_axis_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 3, empty=False)
    axis = draw.axis(len(shape))
    taken = [draw.integer(1, size) if draw.chance(0.2) else size for size in shape]
    taken[axis] = draw.pick((1, 2, 5, 6, 0))
    return {
        "arr": draw.tensor(shape, non_finite=True, ties=True),
        "indices": _indices(draw, taken, shape[axis]),
        "axis": axis,
    }


def _positions(indices: Array, axis: int) -> tuple[Array, ...]:
    coordinates: list[Any] = list(np.indices(indices.shape))
    coordinates[axis] = indices
    return tuple(coordinates)


@reference(
    "take_along_axis",
    _take_along_axis_cases,
    exact=True,
    paddle=axis_from_the_front("take_along_axis"),
)
def take_along_axis(arr: Array, indices: Array, axis: int) -> Array:
    return arr[_positions(indices, axis)]


def _put_along_axis_cases(draw: Draw) -> Arguments:
    call = _take_along_axis_cases(draw)
    reductions = [name for name in _REDUCTIONS if name != "mean" or is_float(draw.dtype)]
    return {
        **call,
        "values": draw.tensor(call["indices"].shape, non_finite=True, ties=True),
        "reduce": draw.pick(("assign", *reductions)),
        "include_self": not draw.chance(0.4),
    }


def _paddle_put_along_axis(paddle: Any, call: Arguments) -> Any:
    # Paddle's gradient kernel does not count a negative index from the end.
    indices = call["indices"].numpy() % call["arr"].shape[call["axis"]]
    resolved = {**call, "indices": paddle.to_tensor(indices)}
    return axis_from_the_front("put_along_axis")(paddle, resolved)


def _put_differs(call: Arguments) -> str | None:
    if "out_grad" not in call:
        return None
    if call["reduce"] in ("mul", "multiply") and not (call["arr"].all() and call["values"].all()):
        return "Paddle's gradient of a product divides by each factor, zeros included"
    picks_among_values = call["reduce"] in ("amin", "amax") and not call["include_self"]
    if picks_among_values and np.isin(call["values"], call["arr"]).any():
        return "Paddle's gradient counts arr's own element in a tie, even without include_self"
    return None


@reference(
    "put_along_axis",
    _put_along_axis_cases,
    paddle=_paddle_put_along_axis,
    differs=_put_differs,
    terms=lambda call: 1 + call["indices"].shape[call["axis"]],
)
def put_along_axis(
    arr: Array, indices: Array, values: Array, axis: int, reduce: str, include_self: bool
) -> Array:
    out, terms = arr.copy(), np.full(arr.shape, int(include_self))
    positions = _positions(indices, axis)
    # Positions within one layer of indices are distinct.
    for layer in range(indices.shape[axis]):
        at = tuple(np.take(coordinate, [layer], axis) for coordinate in positions)
        new: Any = np.take(values, [layer], axis)
        if reduce != "assign":
            new = np.where(terms[at] > 0, _REDUCTIONS[reduce](out[at], new), new)
        out[at] = new
        terms[at] += 1
    return out / np.maximum(terms, 1) if reduce == "mean" else out


def _embedding_cases(draw: Draw) -> Arguments:
    rows = draw.pick((1, 2, 5, 30))
    return {
        "x": draw.indices([draw.batch() for _ in range(draw.integer(0, 3))], rows),
        "weight": draw.tensor([rows, draw.size()], non_finite=True),
        "padding_idx": draw.integer(0, rows - 1) if draw.chance(0.5) else -1,
        "sparse": draw.chance(0.2),
    }


def _embedding_differs(call: Arguments) -> str | None:
    if "out_grad" in call and call["sparse"]:
        return "with sparse, Paddle's gradient holds only the rows that were read"
    return None


@reference("embedding", _embedding_cases, exact=True, differs=_embedding_differs)
def embedding(x: Array, weight: Array, padding_idx: int) -> Array:
    if not weight.shape[1] or not x.size:  # As in gather.
        return np.empty((*x.shape, weight.shape[1]), weight.dtype)
    return np.where(np.expand_dims(x == padding_idx, -1), np.zeros_like(weight[0]), weight[x])


def _one_hot_cases(draw: Draw) -> Arguments:
    classes = draw.pick((1, 2, 5, 17))
    return {"x": draw.indices(draw.shape(0, 2), classes, draw.dtype), "num_classes": classes}


@reference("one_hot", _one_hot_cases, exact=True)
def one_hot(x: Array, num_classes: int) -> Array:
    out = np.zeros((*x.shape, num_classes), np.float32)
    np.put_along_axis(out, x[..., None], 1, -1)
    return out


def _triangle_cases(draw: Draw) -> Arguments:
    x = draw.tensor(draw.shape(2, 4), non_finite=True)
    return {"x": x, "diagonal": draw.pick((0, 1, -1, 2, -3, 200, -200))}


@reference("tril", _triangle_cases, exact=True)
def tril(x: Array, diagonal: int) -> Array:
    return np.tril(x, diagonal)


@reference("triu", _triangle_cases, exact=True)
def triu(x: Array, diagonal: int) -> Array:
    return np.triu(x, diagonal)
