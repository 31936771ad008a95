"""Finds x * cos + concat(-second, first) * sin, for the halves of the last axis of x."""

from __future__ import annotations

from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import Part, as_part, either_order, scaling
from phi_kernels.programs.schedule import Schedule


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op != "add" or not schedule.target.runs("rotary_embedding", step.out):
        return None
    for terms in either_order(step):
        straight, turned = (schedule.sole_producer(term, "multiply") for term in terms)
        if not (straight and turned):
            return None
        for rotated, sin in either_order(turned):
            for x, cos in either_order(straight):
                if same(x.shape, step.out.shape) and (steps := _rotation(schedule, rotated, x)):
                    parts = [straight, *steps, turned, step]
                    return schedule.emit("rotary_embedding", x, cos, sin, replaces=parts)
    return None


def _rotation(schedule: Schedule, rotated: Value, x: Value) -> list[Step]:
    """The negation and the concat, if they make `rotated` from the halves of x."""
    join = schedule.sole_producer(rotated, "concat")
    if not join or len(join[0]) != 2 or not same(rotated.shape, x.shape):
        return []
    minus = schedule.sole_producer(join[0][0], "multiply", "scale")
    negated = scaling(minus) if minus else None
    if not (minus and negated and negated[1] == -1 and join["axis"] % x.ndim == x.ndim - 1):
        return []
    first, second = as_part(join[0][1]), as_part(negated[0])
    if first is None:
        return []
    half, last = first.stop, x.ndim - 1
    are_halves = (first, second) == (Part(x, last, 0, half), Part(x, last, half, 2 * half))
    return [minus, join] if are_halves else []
