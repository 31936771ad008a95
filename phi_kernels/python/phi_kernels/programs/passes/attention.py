"""Finds softmax(scale * q @ k^T + mask) @ v, with what exporters put around it.

That is a boolean mask, PyTorch's guard against NaN, the copies that give each head of a group its
keys and values, and the reshape that joins the heads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import (
    before_reshapes,
    either_order,
    number,
    permutation,
    reshaped,
    scaling,
    unscaled,
)
from phi_kernels.programs.schedule import Schedule, producer

SWAP_HEADS_AND_POSITIONS = [0, 2, 1, 3]

_MOST_GROUPED_AXES = 8


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "matmul" and schedule.target.runs("grouped_attention", step.out):
        return _core(schedule, step)
    if step.op in ("reshape", "flatten"):
        return _with_heads_joined(schedule, step)
    return None


class _Weights(NamedTuple):
    """A softmax, and the steps after it that make some of its weights 0."""

    softmax: Step
    steps: list[Step]
    nan_as_zero: bool = False
    cleared_rows: Value | None = None


class _Masking(NamedTuple):
    """The steps compute where(condition, scores, fill_value) + the masks, or a part of that."""

    scores: Value
    steps: list[Step]
    masks: list[Value]
    condition: Value | None = None
    fill_value: float = 0.0
    is_inverted: bool = False


def _core(schedule: Schedule, last: Step) -> Value | None:
    weights = _weights(schedule, last[0])
    if weights is None or last["transpose_x"] or last["transpose_y"]:
        return None
    softmax = weights.softmax
    if softmax["axis"] not in (-1, softmax.out.ndim - 1) or softmax.out.size == 0:
        return None
    for masking in _maskings(schedule, softmax[0]):
        product, scale, scales = unscaled(schedule, masking.scores)
        first = schedule.sole_producer(product, "matmul")
        if first is None or first["transpose_x"] or product.shape != softmax.out.shape:
            continue
        (q, q_scale, q_scales), (k, k_scale, k_scales) = (
            unscaled(schedule, first[side]) for side in (0, 1)
        )
        v = last[1]
        if not (_batches_fit(q, k, v) and q.size and v.size):
            continue
        q, early_scale, early_scales = _unscaled_heads(schedule, q)
        k = k if first["transpose_y"] else _swap_last_axes(schedule, k)
        k, v = _without_repeated_heads(schedule, k, v)
        products = [*early_scales, *q_scales, *k_scales, first, *scales]
        out = schedule.emit(
            "grouped_attention",
            *(q, k, v, *_mask_and_condition(schedule, masking)),
            scale=scale * q_scale * k_scale * early_scale,
            fill_value=masking.fill_value,
            group_size=1 if same(q.shape[:-2], v.shape[:-2]) else q.shape[-3] // v.shape[-3],
            nan_as_zero=weights.nan_as_zero,
            replaces=[*products, *masking.steps, softmax, *weights.steps, last],
        )
        return _cleared(schedule, out, weights.cleared_rows) if weights.cleared_rows else out
    return None


def _weights(schedule: Schedule, value: Value) -> _Weights | None:
    """PyTorch writes where(isnan(p), 0, p), and ONNX's Attention clears rows that see no key."""
    if softmax := schedule.sole_producer(value, "softmax"):
        return _Weights(softmax, [])
    choice = schedule.sole_producer(value, "where")
    softmax = producer(choice[2], "softmax") if choice and number(choice[1]) == 0 else None
    if not (choice and softmax and same(softmax.out.shape, value.shape)):
        return None
    test, uses = schedule.sole_producer(choice[0], "isnan"), schedule.use_count(softmax.out)
    if test and test[0] is softmax.out and uses == 2:
        return _Weights(softmax, [test, choice], nan_as_zero=True)
    if same(choice[0].shape[-1:], [1]) and uses == 1:
        return _Weights(softmax, [choice], cleared_rows=choice[0])
    return None


def _cleared(schedule: Schedule, out: Value, rows: Value) -> Value:
    """Zero weights give NaN where a value is not finite. One query that sees no key finds where."""
    assert out.producer is not None
    arguments = out.producer.args
    query = schedule.emit("slice", arguments["q"], [out.ndim - 2], [0], [1])
    blind: dict[str, Any] = {"q": query, "mask": -math.inf, "condition": None, "nan_as_zero": True}
    zeros = schedule.emit("grouped_attention", **arguments | blind)
    return schedule.emit("where", rows, zeros, out)


def _maskings(schedule: Schedule, masked: Value, most_masks: int = 2) -> Iterator[_Masking]:
    """Each way to read it. Models with a position bias add that and then the padding's mask."""
    if (plus := schedule.sole_producer(masked, "add")) and not scaling(plus):
        for rest, mask in either_order(plus) if most_masks else ():
            for inner in _maskings(schedule, rest, most_masks - 1):
                masks = [*inner.masks, _unexpanded(mask)]
                yield inner._replace(steps=[*inner.steps, plus], masks=masks)
    elif choice := schedule.sole_producer(masked, "where"):
        for kept, filled in (1, 2), (2, 1):
            if (fill := number(_unexpanded(choice[filled]))) is not None:
                yield _Masking(choice[kept], [choice], [], _unexpanded(choice[0]), fill, kept == 2)
    else:
        yield _Masking(masked, [], [])


def _mask_and_condition(schedule: Schedule, masking: _Masking) -> tuple[Value | None, Value | None]:
    masks, condition = masking.masks, masking.condition
    mask = schedule.emit("add", *masks) if len(masks) == 2 else next(iter(masks), None)
    return mask, schedule.emit("logical_not", condition) if masking.is_inverted else condition


def _unexpanded(mask: Value) -> Value:
    """The kernel broadcasts it."""
    return expand[0] if (expand := producer(mask, "expand")) else mask


def _batches_fit(q: Value, k: Value, v: Value) -> bool:
    """They are the same, except that one head of k and v may serve all."""
    if not (q.ndim == k.ndim == v.ndim >= 2 and same(k.shape[:-2], v.shape[:-2])):
        return False
    if same(q.shape[:-2], k.shape[:-2]):
        return True
    has_one_head = same((*q.shape[:-3], 1), k.shape[:-2])
    return has_one_head and q.ndim <= _MOST_GROUPED_AXES and are_fixed(q.shape[-3:-2])


def _unscaled_heads(schedule: Schedule, q: Value) -> tuple[Value, float, list[Step]]:
    """As `unscaled`, for a factor that came before the split into heads."""
    transpose = schedule.sole_producer(q, "transpose")
    split = schedule.sole_producer(transpose[0], "reshape") if transpose else None
    if transpose and split:
        x, factor, steps = unscaled(schedule, split[0])
        if steps:
            heads = reshaped(schedule, x, split.out.shape)
            return schedule.emit("transpose", heads, transpose["perm"]), factor, steps
    return q, 1.0, []


def _swap_last_axes(schedule: Schedule, x: Value) -> Value:
    order = list(range(x.ndim))
    if transpose := producer(x, "transpose"):
        x, order = transpose[0], permutation(transpose)
    elif transpose := producer(before_reshapes(x), "transpose"):
        # PyTorch merges the batch axes for the transpose, and parts them again.
        rank = transpose.out.ndim
        swaps = permutation(transpose) == [*range(rank - 2), rank - 1, rank - 2]
        if swaps and same(transpose.out.shape[-2:], x.shape[-2:]):
            return reshaped(schedule, transpose[0], (*x.shape[:-2], x.shape[-1], x.shape[-2]))
    order[-2:] = order[-1], order[-2]
    return x if order == sorted(order) else schedule.emit("transpose", x, order)


def _without_repeated_heads(schedule: Schedule, k: Value, v: Value) -> tuple[Value, Value]:
    """Undoes [..., H, 1, S, D] -> [..., H, G, S, D] -> [..., H * G, S, D], if both did that."""
    sources = []
    for x in k, v:
        expand = producer(before_reshapes(x), "expand")
        if not (expand and 3 <= x.ndim == expand.out.ndim - 1 <= _MOST_GROUPED_AXES):
            return k, v
        heads, times = expand.out.shape[-4:-2]
        batch, matrix = x.shape[:-3], x.shape[-2:]
        repeats = same(expand[0].shape, (*batch, heads, 1, *matrix))
        if not (repeats and are_fixed([heads, times]) and same([heads * times], x.shape[-3:-2])):
            return k, v
        sources.append((expand[0], (*batch, heads, *matrix)))
    if sources[0][1][-3] != sources[1][1][-3]:
        return k, v
    return reshaped(schedule, *sources[0]), reshaped(schedule, *sources[1])


def _with_heads_joined(schedule: Schedule, join: Step) -> Value | None:
    back = schedule.sole_producer(join[0], "transpose")
    core = schedule.sole_producer(back[0], "attention", "grouped_attention") if back else None
    if not (back and core) or permutation(back) != SWAP_HEADS_AND_POSITIONS:
        return None
    if core["num_heads"] or core["join_heads"]:
        return None
    arguments = {name: value for name, value in core.args.items() if name != "num_heads"}
    arguments = {"mask": None, "condition": None} | arguments | {"join_heads": True}
    out = schedule.emit("grouped_attention", **arguments, replaces=[core, back])
    return reshaped(schedule, out, join.out.shape)
