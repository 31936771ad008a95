"""Fuses matmul + bias + activation where that is faster."""

from __future__ import annotations

import numpy as np

from phi_kernels.programs.passes.fusion_cost import pays
from phi_kernels.programs.passes.matching import (
    as_fused_activation,
    either_order,
    has_activation,
    is_float,
    is_plain,
    with_activation,
)
from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.steps import Step, Value


def fuse_epilogue(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "add" and is_float(step.out) and is_plain(step):
        for product, bias in either_order(step):
            if matmul := schedule.sole_producer(product, "matmul"):
                return _with_bias(schedule, matmul, step, bias)
    if activation := as_fused_activation(step):
        fc = schedule.sole_producer(step[0], "fc")
        if not fc or fc["activation_type"] or has_activation(fc) or not is_plain(fc):
            return None
        is_possible = schedule.target.runs("fc", fc.out, activation)
        if is_possible and pays(schedule, "gemm", fc, activation["fuse_activation"]):
            return schedule.emit("fc", **with_activation(fc, activation), replaces=[fc, step])
    return None


def _with_bias(schedule: Schedule, matmul: Step, add: Step, bias: Value) -> Value | None:
    x, weights, out = matmul[0], matmul[1], matmul.out
    if x.ndim < 2 or weights.ndim != 2 or not is_plain(matmul):
        return None
    if not (weights.is_constant and bias.is_constant and schedule.target.runs("fc", out)):
        return None
    is_row = bias.shape[-1:] == out.shape[-1:] == (bias.size,) and add.out.shape == out.shape
    if not (is_row and x.size and out.size and bias.dtype == out.dtype):
        return None
    if not pays(schedule, "gemm", matmul, ""):
        return None
    if matmul["transpose_x"]:
        if x.size > out.size:  # The copy would cost more than the bias does.
            return None
        x = schedule.emit("transpose", x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
    fold = schedule.builder.fold
    weights = fold(np.transpose, weights) if matmul["transpose_y"] else weights
    return schedule.emit("fc", x, weights, fold(np.ravel, bias), x.ndim - 1, replaces=[matmul, add])
