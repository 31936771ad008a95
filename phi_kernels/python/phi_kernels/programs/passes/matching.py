"""Small patterns that several passes look for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value, dtype_name
from phi_kernels.programs.schedule import Schedule, producer
from phi_kernels.registry import activations, tags

# How far a stored constant may lie from the exact one: a few of its dtype's roundings.
_TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-6, "float64": 1e-14}

# A pass moves no factor larger than this, or smaller than its inverse, across a sum. Such a factor
# may be what keeps the terms within float32's range.
LARGEST_MOVED_FACTOR = 2.0**16

_SCALINGS = ("multiply", "divide", "scale", "add")


def is_float(value: Value) -> bool:
    return dtype_name(value.dtype) in _TOLERANCES


def are_constant(*values: Value | None) -> bool:
    return all(value is None or value.is_constant for value in values)


def tagged_producer(value: Value, tag: str) -> Step | None:
    """As `producer`, for any operator whose entry has the tag."""
    step = value.producer
    return producer(value, step.op) if step and tag in tags(step.op) else None


def number(value: Value) -> float | None:
    """The one element of a constant."""
    if value.constant is None or value.size != 1:
        return None
    return float(value.constant.array.reshape(()))


def is_about(found: float | None, exact: float, like: Value) -> bool:
    return found is not None and math.isclose(found, exact, rel_tol=_TOLERANCES[like.dtype.name])


def either_order(step: Step) -> Iterator[tuple[Value, Value]]:
    yield step[0], step[1]
    yield step[1], step[0]


def scaling(step: Step) -> tuple[Value, float] | None:
    """(x, c) if the step is x * c for a finite number c other than 0, however it is spelt."""
    x, factor = None, None
    if step.op == "scale" and step["bias"] == 0:
        x, factor = step[0], float(step["scale"])
    elif (shifted := shifting(step)) and shifted[1] == 0:  # Paddle exports x * c as x * c + 0.
        x, factor = shifted[0], 1.0
    elif step.op == "divide" and (divisor := number(step[1])):
        x, factor = step[0], 1 / divisor
    elif step.op == "multiply":
        x, factor = next(((a, number(b)) for a, b in either_order(step) if number(b)), (x, factor))
    if x is None or not factor or not math.isfinite(factor) or not _keeps(step, x):
        return None
    return x, factor


def shifting(step: Step | None) -> tuple[Value, float] | None:
    """(x, c) if the step is x + c for a number c."""
    if step and step.op == "scale" and step["scale"] == 1 and _keeps(step, step[0]):
        return step[0], float(step["bias"])
    if step and step.op == "add":
        for x, other in either_order(step):
            if (shift := number(other)) is not None and _keeps(step, x):
                return x, shift
    return None


def _keeps(step: Step, x: Value) -> bool:
    return is_float(x) and (x.shape, x.dtype) == (step.out.shape, step.out.dtype)


@dataclass
class Product:
    """`coefficient` times the `factors`, which `steps` compute."""

    factors: list[Value] = field(default_factory=list)
    coefficient: float = 1.0
    steps: list[Step] = field(default_factory=list)


def product(schedule: Schedule, last: Step, most_steps: int = 6) -> Product:
    """Takes apart the multiplications that end in `last`, however they are bracketed."""
    found = Product()

    def take(step: Step | None) -> bool:
        if step is None or len(found.steps) == most_steps:
            return False
        if scaled := scaling(step):
            operands = [scaled[0]]
            found.coefficient *= scaled[1]
        elif step.op == "multiply":
            operands = [step[0], step[1]]
        else:
            return False
        found.steps.insert(0, step)
        for operand in operands:
            if not take(schedule.sole_producer(operand, *_SCALINGS)):
                found.factors.append(operand)
        return True

    take(last)
    return found


def unscaled(schedule: Schedule, value: Value) -> tuple[Value, float, list[Step]]:
    """(x, c, steps) such that the steps, which have no other use, compute `value` as x * c."""
    factor, steps = 1.0, list[Step]()
    while step := schedule.sole_producer(value, *_SCALINGS):
        if not (scaled := scaling(step)):
            break
        if not 1 / LARGEST_MOVED_FACTOR <= abs(factor * scaled[1]) <= LARGEST_MOVED_FACTOR:
            break
        value, factor = scaled[0], factor * scaled[1]
        steps.insert(0, step)
    return value, factor, steps


def as_fused_activation(step: Step) -> dict[str, Any] | None:
    """The extras that make another operator apply this activation."""
    for name, activation in activations().items():
        if step.op in activation.ops and all(step[k] == v for k, v in activation.fixed.items()):
            return _activation_extras(name, [step[key] for key in activation.attributes])
    return None


def _activation_extras(name: str, parameters: list[Any]) -> dict[str, Any] | None:
    if not all(parameter is not None and abs(parameter) < 1e38 for parameter in parameters):
        return None
    if name == "leaky_relu" and np.float32(parameters[0]) == 0:  # Fused, 0 * -inf would be 0.
        return None
    if name == "clip" and parameters[0] > parameters[1]:
        return None
    names = ("fuse_alpha", "fuse_beta")
    return {"fuse_activation": name, **dict(zip(names, map(float, parameters), strict=False))}


def has_activation(step: Step) -> bool:
    return bool(step["fuse_activation"] or step["fuse_relu"])


def with_activation(step: Step, activation: dict[str, Any]) -> dict[str, Any]:
    """The step's arguments, less any parameters that were left from having no activation."""
    stale = ("fuse_alpha", "fuse_beta", "fuse_relu")
    return {name: value for name, value in step.args.items() if name not in stale} | activation


class Part(NamedTuple):
    """A run of one axis of `whole`."""

    whole: Value
    axis: int
    start: int
    stop: int


def as_part(value: Value) -> Part | None:
    """If a slice or split cuts it out of one axis of a fixed size. It may drop that axis."""
    step = value.producer
    if not step or step.op not in ("slice", "split", "split_with_num") or step.varies:
        return None
    whole: Value = step[0]
    axes = as_list(step["axes" if step.op == "slice" else "axis"])
    if len(axes) != 1 or step.sized_attributes or not are_fixed([whole.shape[axes[0]]]):
        return None
    axis = axes[0] % whole.ndim
    if step.op == "slice":
        bounds = slice(*as_list(step["starts"]), *as_list(step["ends"]))
        start, stop, _ = bounds.indices(whole.shape[axis])
    else:
        start = sum(each.shape[axis] for each in step.outputs[: step.outputs.index(value)])
        stop = start + value.shape[axis]
    return Part(whole, axis, start, stop) if start < stop else None


def before_reshapes(value: Value) -> Value:
    while step := tagged_producer(value, "reshape"):
        value = step[0]
    return value


def reshaped(schedule: Schedule, value: Value, shape: Sequence[int]) -> Value:
    """With no more than one reshape."""
    if same(value.shape, shape):
        return value
    source = before_reshapes(value)
    return source if same(source.shape, shape) else schedule.emit("reshape", source, list(shape))


def permutation(transpose: Step) -> list[int]:
    rank = transpose.out.ndim
    return [axis % rank for axis in as_list(transpose["perm"])]


def as_list(attribute: Any) -> list[Any]:
    return list(attribute) if isinstance(attribute, (list, tuple)) else [attribute]
