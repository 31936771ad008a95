"""Finds softmax(scale * q @ k^T + mask) @ v, with what exporters put around it.

That is a boolean mask, PyTorch's guard against NaN, the copies that give each head of a group its
keys and values, and the reshape that joins the heads.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import (
    before_reshapes,
    either_order,
    number,
    permutation,
    reshaped,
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


def _core(schedule: Schedule, last: Step) -> Value | None:
    softmax, guard = _guarded_softmax(schedule, last[0])
    if softmax is None or last["transpose_x"] or last["transpose_y"]:
        return None
    if softmax["axis"] not in (-1, softmax.out.ndim - 1) or softmax.out.size == 0:
        return None
    for scores, masks, masking in _unmasked(schedule, softmax[0]):
        product, scale, scales = unscaled(schedule, scores)
        first = schedule.sole_producer(product, "matmul")
        if first is None or first["transpose_x"]:
            continue
        (q, q_scale, q_scales), (k, k_scale, k_scales) = (
            unscaled(schedule, first[side]) for side in (0, 1)
        )
        v, scale = last[1], scale * q_scale * k_scale
        if not (_batches_fit(q, k, v) and scores.shape == softmax.out.shape and q.size and v.size):
            continue
        q, early_scale, early_scales = _unscaled_heads(schedule, q)
        keys = k if first["transpose_y"] else _swap_last_axes(schedule, k)
        keys, v = _without_repeated_heads(schedule, keys, v)
        if masks.pop("is_inverted", False):
            masks["condition"] = schedule.emit("logical_not", masks["condition"])
        scales = [*early_scales, *q_scales, *k_scales, first, *scales]
        return schedule.emit(
            "grouped_attention",
            *(q, keys, v),
            **{"mask": None, "condition": None} | masks,
            scale=scale * early_scale,
            group_size=q.shape[-3] // v.shape[-3] if not same(q.shape[:-2], v.shape[:-2]) else 1,
            nan_as_zero=bool(guard),
            replaces=[*scales, *masking, softmax, *guard, last],
        )
    return None


def _guarded_softmax(schedule: Schedule, weights: Value) -> tuple[Step | None, list[Step]]:
    """The softmax that gives them, and the steps of where(isnan(p), 0, p) if that follows it."""
    choice = schedule.sole_producer(weights, "where")
    if choice is None:
        return schedule.sole_producer(weights, "softmax"), []
    test, p = schedule.sole_producer(choice[0], "isnan"), choice[2]
    if not (test and test[0] is p and number(choice[1]) == 0 and same(p.shape, weights.shape)):
        return None, []
    return producer(p, "softmax") if schedule.use_count(p) == 2 else None, [test, choice]


def _unmasked(
    schedule: Schedule, masked: Value
) -> Iterator[tuple[Value, dict[str, Any], list[Step]]]:
    """Each way to read it as where(condition, scores, fill_value) + mask, or a part of that."""
    plus = schedule.sole_producer(masked, "add")
    for rest, mask in either_order(plus) if plus else [(masked, None)]:
        masks, steps = ({"mask": _unexpanded(mask)}, [plus]) if plus and mask else ({}, [])
        choice = schedule.sole_producer(rest, "where")
        if choice is None:
            yield rest, masks, steps
            continue
        for kept, filled in (1, 2), (2, 1):
            if (fill := number(_unexpanded(choice[filled]))) is not None:
                chosen = {"condition": _unexpanded(choice[0]), "fill_value": fill}
                yield choice[kept], masks | chosen | {"is_inverted": kept == 2}, [choice, *steps]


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
