"""Finds the rotation of the halves of the last axis of x, in its two spellings."""

from __future__ import annotations

import itertools

from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import Part, as_part, either_order, scaling
from phi_kernels.programs.schedule import Schedule


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in ("add", "concat") or not schedule.target.runs("rotary_embedding", step.out):
        return None
    return (_as_a_whole if step.op == "add" else _by_halves)(schedule, step)


def _as_a_whole(schedule: Schedule, step: Step) -> Value | None:
    """x * cos + concat(-second, first) * sin, as in Hugging Face's models."""
    for terms in either_order(step):
        straight, turned = (schedule.sole_producer(term, "multiply") for term in terms)
        if not (straight and turned):
            return None
        for rotated, sin in either_order(turned):
            join = schedule.sole_producer(rotated, "concat")
            if not (join and _joins_two(join)):
                continue
            minus = schedule.sole_producer(join[0][0], "multiply", "scale")
            if not (minus and (negated := scaling(minus)) and negated[1] == -1):
                continue
            whole = _whole_of(join[0][1], negated[0])
            for x, cos in either_order(straight):
                if x is whole and same(x.shape, step.out.shape):
                    parts = [straight, minus, join, turned, step]
                    return schedule.emit("rotary_embedding", x, cos, sin, replaces=parts)
    return None


def _by_halves(schedule: Schedule, join: Step) -> Value | None:
    """concat(first * cos - second * sin, second * cos + first * sin), as in ONNX's definition."""
    if not _joins_two(join):
        return None
    minus, plus = map(schedule.sole_producer, join[0], ("subtract", "add"))
    if not (minus and plus):
        return None
    found = [schedule.sole_producer(term, "multiply") for term in minus.inputs + plus.inputs]
    products = [each for each in found if each]
    if len(products) < 4:
        return None
    later = {frozenset(each.inputs) for each in products[2:]}
    for (first, cos), (second, sin) in itertools.product(*map(either_order, products[:2])):
        x = _whole_of(first, second)
        if not x or later != {frozenset([second, cos]), frozenset([first, sin])}:
            continue
        are_wide = all(same(table.shape[-1:], first.shape[-1:]) for table in (cos, sin))
        if are_wide and same(x.shape, join.out.shape):
            tables = (schedule.emit("concat", [table, table], -1) for table in (cos, sin))
            parts = [*products, minus, plus, join]
            return schedule.emit("rotary_embedding", x, *tables, replaces=parts)
    return None


def _joins_two(concat: Step) -> bool:
    return len(concat[0]) == 2 and concat["axis"] in (-1, concat.out.ndim - 1)


def _whole_of(first: Value, second: Value) -> Value | None:
    """The tensor of whose last axis they are the halves."""
    part = as_part(first)
    if part is None or not first.ndim == second.ndim == part.whole.ndim:
        return None
    x, half, last = part.whole, part.stop, first.ndim - 1
    halves = Part(x, last, 0, half), Part(x, last, half, 2 * half)
    return x if (part, as_part(second)) == halves and same(x.shape[-1:], [2 * half]) else None
