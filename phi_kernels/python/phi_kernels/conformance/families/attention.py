"""attention."""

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
