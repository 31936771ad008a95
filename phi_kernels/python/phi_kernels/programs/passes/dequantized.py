"""Finds the 8-bit integers behind a float tensor, and keeps them narrow for as long as it can."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value, signature
from phi_kernels.programs.passes.matching import as_list, number, permutation
from phi_kernels.programs.schedule import Schedule, producer
from phi_kernels.registry import tags

# Within these, no step of 8 bits overflows float32 or loses digits to underflow.
_SMALLEST_SCALE, _LARGEST_SCALE = 2.0**-100, 2.0**100
_SIGN_SHIFT = 128


@dataclass(frozen=True)
class Dequantized:
    """A tensor that is `source`, after `moves`, less `zero_point` and times `scale`."""

    source: Value
    scale: Value
    zero_point: Value | None
    axis: int | None  # after the moves; None if the parameters hold one value
    moves: tuple[Step, ...] = ()

    @property
    def grid(self) -> tuple[Any, ...] | None:
        return grid_of(self.source, self.scale, self.zero_point)

    def emit(self, schedule: Schedule) -> Value:
        """The integers."""
        value = self.source
        for step in self.moves:
            first = signature(step.op).names[0]
            value = schedule.emit(step.op, **step.args | {first: value}, replaces=[step])
        return value

    def named(self, schedule: Schedule, name: str) -> dict[str, Value | None]:
        """As the arguments of a quantized operator."""
        return {
            name: self.emit(schedule),
            f"{name}_scale": self.scale,
            f"{name}_zero_point": self.zero_point,
        }


def grid_of(integers: Value, scale: Value, zero_point: Value | None) -> tuple[Any, ...] | None:
    """Equal for integers that mean the same. None unless there is one ordinary, constant scale."""
    step, zero = number(scale), number(zero_point) if zero_point else 0
    if step is None or zero is None or not _SMALLEST_SCALE < step < _LARGEST_SCALE:
        return None
    return integers.dtype, step, zero


def dequantized(value: Value) -> Dequantized | None:
    if step := producer(value, "dequantize_affine"):
        parameters = [each for each in (step["scale"], step["zero_point"]) if each]
        is_uniform = all(same([each.size], [1]) for each in parameters)
        axis = None if is_uniform else step["axis"] % value.ndim
        return Dequantized(step[0], step["scale"], step["zero_point"], axis)
    step = value.producer
    if step is None or not producer(value, step.op) or not _only_picks(step):
        return None
    found = dequantized(step[0])
    if found is None or (step.op == "pool2d" and found.grid is None):
        return None
    if found.axis is not None:
        if step.op != "transpose":
            return None
        found = replace(found, axis=permutation(step).index(found.axis))
    return replace(found, moves=(*found.moves, step))


def on_one_grid(value: Value) -> Dequantized | None:
    found = dequantized(value)
    return found if found and found.grid else None


def _only_picks(step: Step) -> bool:
    """Whether each element of the result is one of the first input's."""
    if step.op in ("transpose", "slice", "gather") or "reshape" in tags(step.op):
        return True
    if step.op != "pool2d" or step["pooling_type"] != "max":
        return False
    if step["global_pooling"] or step["adaptive"] or step["padding_algorithm"] != "EXPLICIT":
        return not step["ceil_mode"]
    # No window may lie wholly in the padding.
    window, paddings = as_list(step["kernel_size"]), as_list(step["paddings"])
    strides = as_list(step["strides"] or window)
    if not are_fixed([*window, *paddings, *strides]):
        return False
    return bool(max(paddings) + (max(strides) if step["ceil_mode"] else 1) <= min(window))


def make_unsigned(schedule: Schedule, step: Step) -> Value | None:
    """Integers that only stand between two floats become uint8, which kernels need not copy."""
    if step.op != "dequantize_affine" or step[0].dtype != np.int8:
        return None
    quantize = schedule.sole_producer(step[0], "quantize_affine")
    if quantize is None:
        return None
    zeros = quantize["zero_point"], step["zero_point"] or schedule.builder.constant(0, np.int8)
    if not all(zero.is_constant for zero in zeros):
        return None
    first, second = (schedule.builder.fold(_shifted, zero) for zero in zeros)
    unsigned = schedule.emit(quantize.op, quantize[0], quantize["scale"], first, quantize["axis"])
    return schedule.emit(step.op, unsigned, step["scale"], second, step["axis"])


def _shifted(zero_point: NDArray[np.int8]) -> NDArray[np.uint8]:
    return np.asarray(zero_point.astype(np.int16) + _SIGN_SHIFT, np.uint8)


def look_up_first(schedule: Schedule, step: Step) -> Value | None:
    """Only the rows that are taken from a quantized table are dequantized."""
    table = step.op == "gather" and dequantized(step.out)
    if not (table and table.source.is_constant):
        return None
    return schedule.emit("dequantize_affine", table.emit(schedule), table.scale, table.zero_point)


def fold_remaining(schedule: Schedule, step: Step) -> Value | None:
    """Dequantizes, once, the weights that no integer kernel has taken."""
    return schedule.builder.folded(step)
