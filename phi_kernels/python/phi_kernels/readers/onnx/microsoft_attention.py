"""The attention operators that ONNX Runtime's optimisers write, with ONNX Runtime's results."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand, concat

_MASK_FILTER_VALUE = -10000.0


@rule("com.microsoft.Attention", refuse=only(do_rotary=(0,), past_present_share_buffer=(0,)))
def attention(
    at: Site,
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    mask: Operand | None = None,
    past: Operand | None = None,
    attention_bias: Operand | None = None,
    past_sequence_length: Operand | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = _MASK_FILTER_VALUE,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Operand]:
    projected = x.apply("matmul", weights)
    return attend_to_projections(
        at,
        projected + bias if bias else projected,
        mask,
        past,
        attention_bias,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        qkv_hidden_sizes=qkv_hidden_sizes,
        scale=scale,
        unidirectional=unidirectional,
    )


def attend_to_projections(
    at: Site,
    projected: Operand,
    mask: Operand | None,
    past: Operand | None,
    attention_bias: Operand | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = _MASK_FILTER_VALUE,
    qkv_hidden_sizes: Sequence[int] = (),
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Operand]:
    """`projected` has the queries, keys and values side by side."""
    q, k, v = parts_of(projected, qkv_hidden_sizes or [projected.shape[-1] // 3] * 3)
    if past or at.output_count > 1:
        k, v = split_heads(k, num_heads), split_heads(v, num_heads)
    if past:
        k, v = concat([past.take(0, 0), k], 2), concat([past.take(1, 0), v], 2)
    earlier = (past.shape[3] if past else 0) if unidirectional else None
    added = _added_to_scores(q, k.shape[-2], mask, mask_filter_value, attention_bias, earlier)
    y = _attend(q, k, v, added, num_heads, scale)
    if at.output_count == 1:
        return [y]
    return [y, concat([each.reshape(1, *each.shape) for each in (k, v)], 0)]


@rule("com.microsoft.MultiHeadAttention", max_outputs=3)
def multi_head_attention(
    at: Site,
    q: Operand,
    k: Operand | None = None,
    v: Operand | None = None,
    bias: Operand | None = None,
    mask: Operand | None = None,
    attention_bias: Operand | None = None,
    past_key: Operand | None = None,
    past_value: Operand | None = None,
    *shared_buffer: Operand | None,
    num_heads: int,
    mask_filter_value: float = _MASK_FILTER_VALUE,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Operand]:
    if any(shared_buffer):
        raise UnsupportedError("past_sequence_length and cache_indirection are not supported")
    if k is None:
        q, k, v = _unpacked(q)
    elif v is None:
        k, v = _unpacked(k)
    if bias:
        q_bias, k_bias, v_bias = parts_of(
            bias, [q.shape[2], q.shape[2], bias.size - 2 * q.shape[2]]
        )
        q += q_bias
        if k.rank == 3:  # Keys and values that come by heads are a cache, and have their bias.
            k, v = k + k_bias, v + v_bias
    if k.rank == 3 and (past_key or at.output_count > 1):
        k, v = split_heads(k, num_heads), split_heads(v, num_heads)
    # A single query sees every key, also where more than one is new.
    is_causal = unidirectional and (k.shape[-2] == q.shape[1] or q.shape[1] > 1)
    if past_key or past_value:
        if not (past_key and past_value):
            raise ArgumentValueError("it has only one of past_key and past_value")
        k, v = concat([past_key, k], 2), concat([past_value, v], 2)
    earlier = (past_key.shape[2] if past_key else 0) if is_causal else None
    added = _added_to_scores(q, k.shape[-2], mask, mask_filter_value, attention_bias, earlier)
    return [_attend(q, k, v, added, num_heads, scale), k, v]


def parts_of(x: Operand, sizes: Sequence[int]) -> list[Operand]:
    bounds = [0, *itertools.accumulate(sizes)]
    if bounds[-1] != x.shape[-1]:
        raise ArgumentValueError(f"cannot cut {x.shape[-1]} columns into q, k and v of {sizes}")
    return [x.slice(x.rank - 1, start, stop) for start, stop in itertools.pairwise(bounds)]


def _unpacked(x: Operand) -> list[Operand]:
    """From [batch, positions, heads, parts, size] to each part, with its heads side by side."""
    batch, length, heads, parts, size = x.shape
    return [x.take(part, 3).reshape(batch, length, heads * size) for part in range(parts)]


def split_heads(x: Operand, heads: int) -> Operand:
    return x.replace_axis(2, heads, x.shape[2] // heads).transpose(0, 2, 1, 3)


def _attend(
    q: Operand, k: Operand, v: Operand, added: Operand | None, heads: int, scale: float
) -> Operand:
    """`k` and `v` have their heads side by side, as `q` has, or on an axis of their own."""
    scale = scale or float(q.shape[2] // heads) ** -0.5
    if k.rank == 3:
        return q.apply("attention", k, v, added, scale, heads)
    y = split_heads(q, heads).apply("attention", k, v, added, scale)
    return y.transpose(0, 2, 1, 3).reshape(*q.shape[:2], heads * v.shape[3])


def _added_to_scores(
    q: Operand,
    keys: int,
    mask: Operand | None,
    penalty: float,
    bias: Operand | None,
    earlier: int | None,
) -> Operand | None:
    """With `earlier` keys from the past, a query sees those and the new ones up to its own."""
    terms, zero = [bias] if bias else [], q.constant(0)
    if mask:
        terms.append(_is_visible(mask, q.shape[0], keys).choose(zero, q.constant(penalty)))
    if earlier is not None:
        is_later = (
            (q.arange(q.shape[1]) + q.constant(earlier, np.int64))
            .along(0, 2)
            .apply("less_than", q.arange(keys))
        )
        terms.append(is_later.choose(q.constant(-np.inf), zero))
    return functools.reduce(operator.add, terms) if terms else None


def _is_visible(mask: Operand, batch: int, keys: int) -> Operand:
    """As [batch, 1, queries or 1, keys]."""
    if mask.rank in (2, 3):
        return mask.binary("greater_than", 0).replace_axis(0, mask.shape[0], *[1] * (4 - mask.rank))
    if mask.rank != 1 or not (mask.size == batch or mask.size == 2 * batch):
        raise UnsupportedError(
            f"the mask has shape {mask.shape}; expected each sequence's end, the ends and then the "
            "starts, or a flag for each key or each score"
        )
    places, bounds = mask.arange(keys), mask.cast(np.int64).along(0, 4)
    is_visible = places.apply("less_than", bounds.slice(0, 0, batch))
    if mask.size == batch:
        return is_visible
    starts = bounds.slice(0, batch, 2 * batch)
    return is_visible.apply("logical_and", places.apply("greater_equal", starts))
