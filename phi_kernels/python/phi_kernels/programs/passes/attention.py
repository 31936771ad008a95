"""Finds softmax(scale * q @ k^T + mask) @ v, and the reshapes that split and join its heads."""

from __future__ import annotations

import math

from phi_kernels.ir.sizes import identity, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import either_order, permutation, unscaled
from phi_kernels.programs.schedule import Schedule, producer

_SWAP_HEADS_AND_POSITIONS = [0, 2, 1, 3]


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "matmul" and schedule.target.runs("attention", step.out):
        return _core(schedule, step)
    if step.op in ("reshape", "flatten"):
        return _with_heads(schedule, step)
    return None


def _core(schedule: Schedule, last: Step) -> Value | None:
    softmax = schedule.sole_producer(last[0], "softmax")
    if softmax is None or last["transpose_x"] or last["transpose_y"]:
        return None
    if softmax["axis"] not in (-1, softmax.out.ndim - 1) or softmax.out.size == 0:
        return None
    plus = schedule.sole_producer(softmax[0], "add")
    for scores, mask in either_order(plus) if plus else [(softmax[0], None)]:
        product, scale, scales = unscaled(schedule, scores)
        first = schedule.sole_producer(product, "matmul")
        if first is None or first["transpose_x"]:
            continue
        (q, q_scale, q_scales), (k, k_scale, k_scales) = (
            unscaled(schedule, first[side]) for side in (0, 1)
        )
        v, scale = last[1], scale * q_scale * k_scale
        batches = {(tensor.ndim, identity(tensor.shape[:-2])) for tensor in (q, k, v, softmax.out)}
        fits = len(batches) == 1 and q.ndim >= 2 and scores.shape == softmax.out.shape
        if not (fits and q.size and v.size):
            continue
        keys = k if first["transpose_y"] else _swap_last_axes(schedule, k)
        parts = [*q_scales, *k_scales, first, *scales, *filter(None, [plus]), softmax, last]
        return schedule.emit("attention", q, keys, v, mask, scale, replaces=parts)
    return None


def _swap_last_axes(schedule: Schedule, x: Value) -> Value:
    order = list(range(x.ndim))
    if transpose := producer(x, "transpose"):
        x, order = transpose[0], permutation(transpose)
    order[-2:] = order[-1], order[-2]
    return x if order == sorted(order) else schedule.emit("transpose", x, order)


def _with_heads(schedule: Schedule, join: Step) -> Value | None:
    """[batch, positions, heads * size] tensors need no copies into [batch, heads, ...]."""
    back = schedule.sole_producer(join[0], "transpose")
    core = schedule.sole_producer(back[0], "attention") if back else None
    if not (back and core) or core["num_heads"] or permutation(back) != _SWAP_HEADS_AND_POSITIONS:
        return None
    splits = [producer(core[index], "transpose") for index in range(3)]
    if not all(split and permutation(split) == _SWAP_HEADS_AND_POSITIONS for split in splits):
        return None
    q, k, v = (_heads_joined(schedule, split[0]) for split in splits if split)
    heads = core.out.shape[1]
    out = schedule.emit("attention", q, k, v, core[3], core["scale"], heads, replaces=[core, back])
    shape = join.out.shape
    return out if same(out.shape, shape) else schedule.emit("reshape", out, shape)


def _heads_joined(schedule: Schedule, x: Value) -> Value:
    shape = (*x.shape[:2], math.prod(x.shape[2:]))
    source: Value = split[0] if (split := producer(x, "reshape")) else x
    return source if same(source.shape, shape) else schedule.emit("reshape", source, shape)
