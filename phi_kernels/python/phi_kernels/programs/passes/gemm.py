"""Fuses matmul + bias + activation."""

from __future__ import annotations

import numpy as np

from phi_kernels.ir.steps import Step, Value, dtype_name
from phi_kernels.programs.passes.matching import (
    as_fused_activation,
    either_order,
    has_activation,
    is_float,
    with_activation,
)
from phi_kernels.programs.schedule import Schedule


def fuse_epilogue(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "add" and is_float(step.out):
        for product, bias in either_order(step):
            if matmul := schedule.sole_producer(product, "matmul"):
                return _with_bias(schedule, matmul, step, bias)
            narrow = _open_weight_only(schedule, product)
            if narrow and not narrow["bias"] and _is_bias(narrow, step, bias):
                args = narrow.args | {"bias": schedule.builder.fold(np.ravel, bias)}
                return schedule.emit(narrow.op, **args, replaces=[narrow, step])
    if activation := as_fused_activation(step):
        narrow = _open_weight_only(schedule, step[0])
        if narrow and schedule.target.runs(narrow.op, narrow.out, activation):
            args = with_activation(narrow, activation)
            return schedule.emit(narrow.op, **args, replaces=[narrow, step])
        fc = schedule.sole_producer(step[0], "fc")
        if not fc or fc["activation_type"] or has_activation(fc):
            return None
        if schedule.target.runs("fc", fc.out, activation) and _pays(schedule, fc):
            return schedule.emit("fc", **with_activation(fc, activation), replaces=[fc, step])
    return None


def why_not_fuse(backend: str, dtype: str) -> str:
    """An empty string if the fused form is the faster one. `bench --only gemm` checks it."""
    if backend == "cuda" and dtype not in ("float16", "bfloat16"):
        return f"on cuda, fusing {dtype} has not been measured to be a gain"
    return ""


def _pays(schedule: Schedule, step: Step) -> bool:
    """If not, the step gets a note that says why."""
    if why := why_not_fuse(schedule.target.backend, dtype_name(step.out.dtype)):
        step.note = f"not fused: {why}"
    return not why


def _open_weight_only(schedule: Schedule, value: Value) -> Step | None:
    step = schedule.sole_producer(value, "weight_only_matmul")
    return step if step and not has_activation(step) else None


def _is_bias(product: Step, add: Step, bias: Value) -> bool:
    out = product.out
    if not (bias.is_constant and bias.dtype == out.dtype):
        return False
    return bias.shape[-1:] == out.shape[-1:] == (bias.size,) and add.out.shape == out.shape


def _with_bias(schedule: Schedule, matmul: Step, add: Step, bias: Value) -> Value | None:
    x, weights, out = matmul[0], matmul[1], matmul.out
    if x.ndim < 2 or weights.ndim != 2:
        return None
    if not (weights.is_constant and schedule.target.runs("fc", out)):
        return None
    if not (_is_bias(matmul, add, bias) and x.size and out.size):
        return None
    if not _pays(schedule, matmul):
        return None
    if matmul["transpose_x"]:
        if x.size > out.size:  # The copy would cost more than the bias does.
            return None
        x = schedule.emit("transpose", x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
    fold = schedule.builder.fold
    weights = fold(np.transpose, weights) if matmul["transpose_y"] else weights
    return schedule.emit("fc", x, weights, fold(np.ravel, bias), x.ndim - 1, replaces=[matmul, add])
