"""Drops steps that change nothing, and joins reshapes."""

from __future__ import annotations

import math

from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import scaling, shifting
from phi_kernels.programs.schedule import Schedule, producer

_RESHAPES = ("reshape", "squeeze", "unsqueeze", "flatten")
_IDLE_IF_NOTHING_CHANGES = (*_RESHAPES, "assign", "cast", "expand", "slice", "tile")
# These give no -0.0, or are sums of products, whose zeros have no fixed sign.
_NO_SIGNED_ZERO = ("relu", "sigmoid", "softmax", "conv2d", "depthwise_conv2d", "matmul", "fc")


def drop_needless_step(schedule: Schedule, step: Step) -> Value | None:
    if step.op in _IDLE_IF_NOTHING_CHANGES:
        x: Value = step[0]
        if (x.shape, x.dtype) == (step.out.shape, step.out.dtype):
            return x
    if step.op in _RESHAPES and step.out.size and (earlier := producer(step[0], *_RESHAPES)):
        x = earlier[0]
        return x if x.shape == step.out.shape else schedule.emit("reshape", x, step.out.shape)
    if step.op == "where" and (constant := step[0].constant) and constant.array.size:
        chosen: Value = step[1] if constant.array.flat[0] else step[2]
        if chosen.shape == step.out.shape and constant.array.all() == constant.array.any():
            return chosen
    if shifted := shifting(step):
        x, term = shifted
        # -0.0 + 0.0 is 0.0, and a later quotient would show the difference.
        is_idle = math.copysign(1, term) < 0 or producer(x, *_NO_SIGNED_ZERO)
        return x if term == 0 and is_idle else None
    if (scaled := scaling(step)) and scaled[1] == 1:
        return scaled[0]
    return None
