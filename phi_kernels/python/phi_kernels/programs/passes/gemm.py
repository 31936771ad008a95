"""Fuses matmul + bias + activation where that is faster. `phi-kernels bench --only gemm` checks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from phi_kernels.programs.passes.matching import (
    as_fused_activation,
    either_order,
    is_float,
    is_plain,
)
from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.steps import Step, Value


class Gemm(NamedTuple):
    """[rows, depth] @ [depth, columns] + bias, and then an activation unless that is ""."""

    backend: str
    dtype: str
    rows: int
    depth: int
    columns: int
    activation: str


def why_not_fuse(gemm: Gemm) -> str:
    """An empty string if the fused form is the faster one."""
    if gemm.backend == "cuda" and gemm.dtype not in ("float16", "bfloat16"):
        return f"fusing {gemm.dtype} on cuda has not been measured to be a gain"
    return ""


def fuse_epilogue(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "add" and is_float(step.out) and is_plain(step):
        for product, bias in either_order(step):
            if matmul := schedule.sole_producer(product, "matmul"):
                return _with_bias(schedule, matmul, step, bias)
    activation = as_fused_activation(step)
    if activation and len(activation) == 1:  # fc takes no parameters for it.
        fc = schedule.sole_producer(step[0], "fc")
        name = activation["fuse_activation"]
        if fc and not fc["activation_type"] and is_plain(fc) and _pays(schedule, fc, name):
            return schedule.emit("fc", **fc.args | {"activation_type": name}, replaces=[fc, step])
    return None


def _with_bias(schedule: Schedule, matmul: Step, add: Step, bias: Value) -> Value | None:
    x, weights, out = matmul[0], matmul[1], matmul.out
    if x.ndim < 2 or weights.ndim != 2 or matmul["transpose_x"] or not is_plain(matmul):
        return None
    if not (weights.is_constant and bias.is_constant and schedule.target.runs("fc", out)):
        return None
    is_row = bias.shape[-1:] == out.shape[-1:] == (bias.size,) and add.out.shape == out.shape
    if not (is_row and x.size and out.size and bias.dtype == out.dtype):
        return None
    if not _pays(schedule, matmul, ""):
        return None
    fold = schedule.builder.fold
    weights = fold(np.transpose, weights) if matmul["transpose_y"] else weights
    return schedule.emit("fc", x, weights, fold(np.ravel, bias), x.ndim - 1, replaces=[matmul, add])


def _pays(schedule: Schedule, step: Step, activation: str) -> bool:
    columns = step.out.shape[-1]
    rows = step.out.size // max(columns, 1)
    depth = step[0].size // max(rows, 1)
    gemm = Gemm(schedule.target.backend, step.out.dtype.name, rows, depth, columns, activation)
    if why := why_not_fuse(gemm):
        step.note = f"not fused: {why}"
    return not why
