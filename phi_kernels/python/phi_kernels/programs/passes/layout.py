"""Moves transposes down the network until they cancel, or an operator can read through them.

A network written for NHWC then runs in that format throughout.
"""

from __future__ import annotations

from typing import Any

from phi_kernels.ir.constants import Transposed
from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value, signature
from phi_kernels.programs.passes.matching import permutation
from phi_kernels.programs.schedule import Schedule, producer
from phi_kernels.registry import tags

_TO_CHANNELS_FIRST = [0, 3, 1, 2]


def propagate(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "transpose":
        return _joined(schedule, step)
    if step.op == "matmul":
        return _read_through(schedule, step)
    if "pointwise" in tags(step.op) and len(step.outputs) == 1:
        return _sunk(schedule, step)
    if "sliding_window" in tags(step.op) and step["data_format"] == "NCHW":
        return _channels_last(schedule, step)
    return None


def _joined(schedule: Schedule, step: Step) -> Value | None:
    x: Value = step[0]
    order = permutation(step)
    if earlier := producer(x, "transpose"):
        x, order = earlier[0], [permutation(earlier)[axis] for axis in order]
    if order == sorted(order):
        return x
    return schedule.emit("transpose", x, order) if earlier else None


def _read_through(schedule: Schedule, matmul: Step) -> Value | None:
    changes: dict[str, Any] = {}
    for name in ("x", "y"):
        if source := _untransposed(schedule, matmul[name]):
            changes |= {name: source, f"transpose_{name}": not matmul[f"transpose_{name}"]}
    return schedule.emit("matmul", **matmul.args | changes) if changes else None


def _untransposed(schedule: Schedule, value: Value) -> Value | None:
    if isinstance(value.constant, Transposed):
        return schedule.builder.stored(value.constant.sources[0])
    transpose, rank = producer(value, "transpose"), value.ndim
    swaps = transpose and permutation(transpose) == [*range(rank - 2), rank - 1, rank - 2]
    return transpose[0] if transpose and swaps else None


def _sunk(schedule: Schedule, step: Step) -> Value | None:
    """Only if every operand of more than one element comes from the same kind of transpose."""
    order, changes = None, {}
    for name, value in step.args.items():
        if isinstance(value, list) and value and isinstance(value[0], Value):
            return None
        if not isinstance(value, Value) or (value.ndim < step.out.ndim and same([value.size], [1])):
            continue
        transpose = producer(value, "transpose")
        if transpose is None or order not in (None, permutation(transpose)):
            return None
        order, changes[name] = permutation(transpose), transpose[0]
    # Sinking adds a transpose, so it must also remove one.
    if not any(schedule.sole_producer(step[name], "transpose") for name in changes):
        return None
    return schedule.emit("transpose", _again(schedule, step, changes), order)


def _channels_last(schedule: Schedule, step: Step) -> Value | None:
    paddings = step["paddings"]
    if isinstance(paddings, list) and len(paddings) > 4:
        return None
    changes: dict[str, Any] = {"data_format": "NHWC"}
    for name in (signature(step.op).names[0], "ResidualData"):
        if step[name] is not None:
            transpose = producer(step[name], "transpose")
            if transpose is None or permutation(transpose) != _TO_CHANNELS_FIRST:
                return None
            changes[name] = transpose[0]
    return schedule.emit("transpose", _again(schedule, step, changes), _TO_CHANNELS_FIRST)


def _again(schedule: Schedule, step: Step, changes: dict[str, Any]) -> Value:
    return schedule.emit(step.op, **step.args | changes, replaces=[step])
