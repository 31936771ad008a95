"""Finds activations that exporters spell out in several operators."""

from __future__ import annotations

import math
from collections.abc import Iterator

from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import (
    Product,
    either_order,
    is_about,
    is_float,
    number,
    product,
    shifting,
    unscaled,
)
from phi_kernels.programs.schedule import Schedule


def fuse_gelu(schedule: Schedule, step: Step) -> Value | None:
    """x / 2 * (1 + erf(x / sqrt(2))), and the same with the tanh that approximates erf."""
    for whole, x, gate in _gated(schedule, step, "gelu"):
        plus = schedule.sole_producer(gate, "add", "scale")
        shifted = shifting(plus)
        if not (plus and shifted and shifted[1] == 1 and whole.coefficient == 0.5):
            continue
        if not (curve := schedule.sole_producer(shifted[0], "erf", "tanh")):
            continue
        inner, factor, scales = unscaled(schedule, curve[0])
        parts = [*scales, curve, plus, *whole.steps]
        if curve.op == "erf" and inner is x and is_about(factor, math.sqrt(0.5), x):
            return schedule.emit("gelu", x, False, replaces=parts)
        if curve.op == "tanh" and is_about(factor, math.sqrt(2 / math.pi), x):
            cubic = _plus_cube(schedule, inner, x)
            return schedule.emit("gelu", x, True, replaces=cubic + parts) if cubic else None
    return None


def fuse_swish(schedule: Schedule, step: Step) -> Value | None:
    """x * sigmoid(x), x * hardsigmoid(x), and x * clip(x + 3, 0, 6) / 6."""
    for whole, x, gate in _gated(schedule, step, "swish", "hardswish"):
        curve = schedule.sole_producer(gate, "sigmoid", "hardsigmoid", "clip", "relu6")
        if curve is None:
            continue
        parts = [curve, *whole.steps]
        if curve.op == "sigmoid":
            if curve[0] is x and whole.coefficient == 1:
                return schedule.emit("swish", x, replaces=parts)
        elif curve.op == "hardsigmoid":
            usual = is_about(curve[1], 1 / 6, x) and curve[2] == 0.5
            if curve[0] is x and whole.coefficient == 1 and usual:
                return schedule.emit("hardswish", x, replaces=parts)
        elif curve.op == "relu6" or (curve[1], curve[2]) == (0, 6):
            plus = schedule.sole_producer(curve[0], "add", "scale")
            if plus and shifting(plus) == (x, 3) and is_about(whole.coefficient, 1 / 6, x):
                return schedule.emit("hardswish", x, replaces=[plus, *parts])
    return None


def fuse_gate(schedule: Schedule, step: Step) -> Value | None:
    """silu(x) * y and gelu(x) * y, the middle of a gated MLP."""
    for gate, y in either_order(step) if step.op == "multiply" else ():
        curve = schedule.sole_producer(gate, "silu", "swish", "gelu")
        if not (curve and same(gate.shape, y.shape)):
            continue
        op, *attributes = (
            ("gelu_gate", curve["approximate"]) if curve.op == "gelu" else ("silu_gate",)
        )
        if schedule.target.runs(op, step.out):
            return schedule.emit(op, curve[0], y, *attributes, replaces=[curve, step])
    return None


def _gated(schedule: Schedule, step: Step, *needed: str) -> Iterator[tuple[Product, Value, Value]]:
    """Each way to read the step as the end of c * x * gate."""
    if step.op not in ("multiply", "divide", "scale") or not is_float(step.out):
        return
    whole = product(schedule, step)
    if len(whole.factors) == 2 and all(schedule.target.runs(op, step.out) for op in needed):
        for x, gate in (whole.factors, whole.factors[::-1]):
            if (x.shape, x.dtype) == (step.out.shape, step.out.dtype):
                yield whole, x, gate


def _plus_cube(schedule: Schedule, value: Value, x: Value) -> list[Step]:
    """The steps that compute `value`, if it is x + 0.044715 * x**3."""
    plus = schedule.sole_producer(value, "add")
    for first, second in either_order(plus) if plus else ():
        last = schedule.sole_producer(second, "multiply", "scale")
        if not plus or first is not x or last is None:
            continue
        term = product(schedule, last)
        if not is_about(term.coefficient, 0.044715, x):
            continue
        if term.factors == [x, x, x]:
            return [*term.steps, plus]
        power = schedule.sole_producer(term.factors[0], "pow", "elementwise_pow")
        if power and len(term.factors) == 1 and power[0] is x:
            exponent = power[1] if power.op == "pow" else number(power[1])
            return [power, *term.steps, plus] if exponent == 3 else []
    return []
