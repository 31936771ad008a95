"""The operators that ONNX Runtime's model builder writes for decoders, with its results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.ir import sizes
from phi_kernels.readers.onnx.microsoft_attention import parts_of, split_heads
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand, concat


@rule("com.microsoft.RotaryEmbedding", refuse=only(is_packed_batching=(0,), scale=(1.0,)))
def rotary_embedding(
    at: Site,
    x: Operand,
    positions: Operand,
    cos: Operand,
    sin: Operand,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Operand:
    """The tables' width says how much of a head turns. A single position is that of the first."""
    if positions.rank < 2:
        positions = (positions + positions.arange(x.shape[-2])).reshape(1, x.shape[-2])
    if rotary_embedding_dim:
        cos, sin = (table.slice(1, 0, rotary_embedding_dim // 2) for table in (cos, sin))
    if x.rank == 4:
        return _rotated(x, positions, cos, sin, interleaved)
    heads = split_heads(x, num_heads or x.shape[2] // (2 * cos.shape[1]))
    return _rotated(heads, positions, cos, sin, interleaved).transpose(0, 2, 1, 3).reshape(*x.shape)


def _rotated(
    x: Operand, positions: Operand, cos: Operand, sin: Operand, interleaved: int
) -> Operand:
    """x is [batch, heads, positions, size], and each table has a row for each position."""
    half, size = cos.shape[1], x.shape[3]
    if 2 * half > size:
        raise ArgumentValueError(f"the tables turn {2 * half} elements, but a head has {size}")

    def swapped(y: Operand, rows: int, columns: int) -> Operand:
        if not interleaved:
            return y
        return y.replace_axis(3, rows, columns).transpose(0, 1, 2, 4, 3).reshape(*y.shape)

    rows = positions.replace_axis(0, positions.shape[0], 1)
    cos, sin = (concat([rows.apply("embedding", table)] * 2, 3) for table in (cos, sin))
    turned = swapped(x.slice(3, 0, 2 * half), half, 2).apply("rotary_embedding", cos, sin)
    turned = swapped(turned, 2, half)
    return turned if 2 * half == size else concat([turned, x.slice(3, 2 * half, size)], 3)


@rule(
    "com.microsoft.GroupQueryAttention",
    max_outputs=3,
    refuse=only(softcap=(0,), smooth_softmax=(0, -1), qk_output=(0,)),
)
def group_query_attention(
    at: Site,
    q: Operand,
    k: Operand | None,
    v: Operand | None,
    past_key: Operand | None,
    past_value: Operand | None,
    last_places: Operand,
    total_length: Operand,
    cos: Operand | None = None,
    sin: Operand | None = None,
    positions: Operand | None = None,
    attention_bias: Operand | None = None,
    *others: Operand | None,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> list[Operand]:
    """Each sequence ends at its own place in the cache. A first prompt is padded on the right."""
    if any(others):
        raise UnsupportedError("inputs after attention_bias are not supported")
    if not (k and v):
        size = q.shape[2] // (num_heads + 2 * kv_num_heads)
        q, k, v = parts_of(q, [num_heads * size, kv_num_heads * size, kv_num_heads * size])
    q, k, v = split_heads(q, num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    batch, _, count, size = q.shape
    total, ends = total_length.item(), [place + 1 for place in last_places.ints()]
    starts = [0] * len(ends) if count == total else [end - count for end in ends]
    cached = past_key.shape[2] if past_key else 0
    if len(ends) != batch or not all(0 <= start <= cached for start in starts):
        raise ArgumentValueError(
            f"seqlens_k gives the lengths {ends}; expected {batch} of them, each of the {count} "
            f"new positions and at most the {cached} in the cache"
        )
    places = q.constant(starts, np.int64).reshape(batch, 1) + q.arange(count)
    if do_rotary:
        if not (cos and sin):
            raise ArgumentValueError("do_rotary needs cos_cache and sin_cache")
        q, k = (_rotated(x, positions or places, cos, sin, rotary_interleaved) for x in (q, k))
    room = sizes.maximum(total, cached)
    k, v = _appended(past_key, k, starts, room), _appended(past_value, v, starts, room)

    keys, places = q.arange(total), places.reshape(batch, 1, count, 1)
    last = places.apply("minimum", last_places.cast(np.int64).reshape(batch, 1, 1, 1))
    is_seen = keys.apply("less_equal", last)
    if local_window_size > 0:
        is_seen = is_seen.apply("logical_and", keys.apply("greater_than", last - local_window_size))
    y = q.apply(
        "grouped_attention",
        *(k.slice(2, 0, total), v.slice(2, 0, total), attention_bias, is_seen),
        scale=scale or float(size) ** -0.5,
        fill_value=-np.inf,
        group_size=num_heads // kv_num_heads,
        join_heads=True,
    )
    return [y, k, v]


def _appended(past: Operand | None, new: Operand, starts: Sequence[int], room: int) -> Operand:
    """The cache with each sequence's new rows at its start, and then zeros up to `room`."""

    def joined(past: Operand | None, new: Operand, start: int) -> Operand:
        rows = concat([past.slice(2, 0, start), new], 2) if past and start else new
        if rows.shape[2] > room:
            raise ArgumentValueError(f"total_sequence_length is less than {rows.shape[2]}")
        return rows.pad([(0, 0), (0, 0), (0, room - rows.shape[2]), (0, 0)])

    if all(start == starts[0] for start in starts):
        return joined(past, new, starts[0] if starts else 0)
    each = [
        joined(past and past.slice(0, i, i + 1), new.slice(0, i, i + 1), start)
        for i, start in enumerate(starts)
    ]
    return concat(each, 0)
