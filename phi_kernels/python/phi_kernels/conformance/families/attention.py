"""attention, and the operators around it."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.softmax import softmax


def _cases(draw: Draw) -> Arguments:
    batch, heads = [draw.batch() for _ in range(draw.integer(0, 2))], draw.integer(0, 3)
    queries, keys = draw.pick((1, 2, 5, 17, 131)), draw.pick((1, 2, 3, 8, 17, 40, 67, 0))
    depth, width = (draw.pick((1, 2, 3, 8)) * max(heads, 1) for _ in range(2))
    mask = None
    if draw.chance(0.6):
        shape = draw.broadcastable([*batch, *[heads] * (heads > 0), queries, keys])
        mask = draw.tensor(shape, scale=draw.pick((1, 10)), non_finite=True)
    return {
        "q": draw.tensor([*batch, queries, depth]),
        "k": draw.tensor([*batch, keys, depth]),
        "v": draw.tensor([*batch, keys, width]),
        "mask": mask,
        "scale": draw.pick((1.0, 0.25, -0.5)),
        "num_heads": heads,
    }


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has it only for a GPU, so it is spelt out."""
    heads = call["num_heads"]
    q, k, v = (_split(call[name], heads, paddle) for name in "qkv")
    scores = paddle.matmul(q, k, transpose_y=True) * call["scale"]
    scores = scores if call["mask"] is None else scores + call["mask"]
    return _join(paddle.nn.functional.softmax(scores) @ v, heads, paddle)


def _split(x: Any, heads: int, library: Any = np) -> Any:
    if not heads:
        return x
    return library.moveaxis(x.reshape([*x.shape[:-1], heads, x.shape[-1] // heads]), -2, -3)


def _join(x: Any, heads: int, library: Any = np) -> Any:
    if not heads:
        return x
    return library.moveaxis(x, -3, -2).reshape([*x.shape[:-3], x.shape[-2], heads * x.shape[-1]])


@reference(
    "attention",
    _cases,
    terms=lambda call: call["k"].shape[-2] * call["k"].shape[-1],
    paddle=_in_paddle,
)
def attention(
    q: Array, k: Array, v: Array, mask: Array | None, scale: float, num_heads: int
) -> Array:
    q, k, v = (_split(x, num_heads) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) * scale + (0 if mask is None else mask)
    return np.asarray(_join(softmax(scores, -1) @ v, num_heads))


def _fused_cases(draw: Draw) -> Arguments:
    group_size, join_heads = draw.pick((1, 2, 3)), draw.chance(0.5)
    has_heads = group_size > 1 or join_heads or draw.chance(0.7)
    shared = [*(draw.batch() for _ in range(draw.integer(0, 1))), draw.integer(1, 2)] * has_heads
    heads = [*shared[:-1], *(count * group_size for count in shared[-1:])]
    queries, keys = draw.pick((1, 2, 5, 17, 40, 70)), draw.pick((1, 2, 3, 8, 17, 50, 101, 0))
    depth, width = (draw.pick((1, 3, 8, 19, 64, 83)) for _ in range(2))
    scores, mask, condition = [*heads, queries, keys], None, None
    if draw.chance(0.3):
        mask = draw.tensor(draw.broadcastable(scores), scale=draw.pick((1, 10)), non_finite=True)
    elif draw.chance(0.5):
        is_seen = np.tri(queries, keys, draw.pick((0, 3) if draw.gradient else (0, 3, -2)), bool)
        mask = draw.cast(np.where(is_seen, 0, -np.inf))
    if draw.chance(0.4):
        condition = draw.tensor(draw.broadcastable(scores), dtype=bool)
    return {
        "q": draw.tensor([*heads, queries, depth]),
        "k": draw.tensor([*shared, keys, depth]),
        "v": draw.tensor([*shared, keys, width]),
        "mask": mask,
        "condition": condition,
        "scale": draw.pick((0.25, 0.125, -0.25)),
        "fill_value": draw.pick((0.0, -2.0) if draw.gradient else (0.0, -2.0, -np.inf)),
        "group_size": group_size,
        "nan_as_zero": draw.chance(0.5),
        "join_heads": join_heads,
    }


@reference(
    "grouped_attention",
    _fused_cases,
    terms=lambda call: call["k"].shape[-2] * call["k"].shape[-1],
    paddle="Paddle has no such operator",
)
def grouped_attention(q: Array, k: Array, v: Array, **call: Any) -> Array:
    if call["group_size"] > 1:
        k, v = (x.repeat(call["group_size"], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * call["scale"]
    if call["condition"] is not None:
        scores = np.where(call["condition"], scores, call["fill_value"])
    weights = softmax(scores if call["mask"] is None else scores + call["mask"], -1)
    mixed = (np.where(np.isnan(weights), 0, weights) if call["nan_as_zero"] else weights) @ v
    return np.asarray(_join(mixed, q.shape[-3] if call["join_heads"] else 0))


def _rotary_cases(draw: Draw) -> Arguments:
    shape = [*draw.shape(0, 3), 2 * draw.pick((1, 2, 5, 32))]
    tables = {name: draw.tensor(draw.broadcastable(shape), -1, 1) for name in ("cos", "sin")}
    return {"x": draw.tensor(shape, non_finite=True), **tables}


@reference("rotary_embedding", _rotary_cases, paddle="Paddle has it only for a GPU")
def rotary_embedding(x: Array, cos: Array, sin: Array) -> Array:
    first, second = np.split(x, 2, -1)
    return np.asarray(x * cos + np.concatenate([-second, first], -1) * sin)


def _view_cases(draw: Draw) -> Arguments:
    heads, start = draw.integer(0, 3), draw.integer(0, 4)
    stop = start + max(heads, 1) * draw.pick((1, 2, 5, 0))
    shape = [*draw.shape(int(heads > 0), 3), stop + draw.integer(0, 3)]
    x = draw.tensor(shape, non_finite=True)
    return {"x": x, "start": start, "stop": stop, "num_heads": heads}


@reference("column_view", _view_cases, exact=True, paddle="Paddle has no such operator")
def column_view(x: Array, start: int, stop: int, num_heads: int) -> Array:
    return np.asarray(_split(x[..., start:stop], num_heads))
