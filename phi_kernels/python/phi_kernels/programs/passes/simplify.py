"""Drops steps that change nothing, and joins reshapes."""

from __future__ import annotations

import math

from phi_kernels.ir.sizes import identity, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import scaling, shifting, tagged_producer
from phi_kernels.programs.schedule import Schedule
from phi_kernels.registry import tags


def drop_needless_step(schedule: Schedule, step: Step) -> Value | None:
    if "identity_if_unchanged" in tags(step.op):
        x: Value = step[0]
        if same(x.shape, step.out.shape) and x.dtype == step.out.dtype:
            return x
    if "reshape" in tags(step.op) and (earlier := tagged_producer(step[0], "reshape")):
        x = earlier[0]
        shape = step.out.shape
        return x if same(x.shape, shape) else schedule.emit("reshape", x, shape)
    if step.op == "concat":
        parts: list[Value] = [part for part in step[0] if 0 not in identity(part.shape)]
        if len(parts) == 1 and same(parts[0].shape, step.out.shape):
            return parts[0]
    if step.op == "where" and (constant := step[0].constant) and constant.array.size:
        chosen: Value = step[1] if constant.array.flat[0] else step[2]
        if chosen.shape == step.out.shape and constant.array.all() == constant.array.any():
            return chosen
    if shifted := shifting(step):
        x, term = shifted
        # -0.0 + 0.0 is 0.0, and a later quotient would show the difference.
        is_idle = math.copysign(1, term) < 0 or tagged_producer(x, "unsigned_zeros")
        return x if term == 0 and is_idle else None
    if (scaled := scaling(step)) and scaled[1] == 1:
        return scaled[0]
    return None
