"""Lets the operators that take any strides read heads and columns where a projection left them.

So a new key goes from its projection to the cache in one copy, and a query is not copied at all.
"""

from __future__ import annotations

from typing import Any

from phi_kernels.ir.sizes import are_fixed, same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.attention import SWAP_HEADS_AND_POSITIONS
from phi_kernels.programs.passes.matching import (
    Part,
    as_part,
    before_reshapes,
    number,
    permutation,
    reshaped,
)
from phi_kernels.programs.schedule import Schedule, producer

# Each operator, and the arguments for which it takes a view.
_READERS = {
    "attention": ("q", "k", "v"),
    "grouped_attention": ("q", "k", "v"),
    "rotary_embedding": ("x",),
    "concat": ("x",),
    "silu_gate": ("x", "y"),
    "gelu_gate": ("x", "y"),
}
# From [batch, positions, parts, heads, size] to [parts, batch, heads, positions, size].
_PARTS_FIRST = [2, 0, 3, 1, 4]


def read_in_place(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in _READERS or not schedule.target.runs("column_view", step.out):
        return None
    changes: dict[str, Any] = {}
    for name in _READERS[step.op]:
        given = step[name]
        if type(given) is list:
            changes[name] = [_heads(schedule, each) or each for each in given]
        else:
            changes[name] = _heads(schedule, given) or _columns(schedule, given) or given
    if all(value == step[name] for name, value in changes.items()):
        return None
    return schedule.emit(step.op, **step.args | changes, replaces=[step] if step.fused else [])


def _columns(schedule: Schedule, x: Value) -> Value | None:
    part = _as_columns(x)
    return schedule.emit("column_view", part.whole, part.start, part.stop) if part else None


def _as_columns(x: Value) -> Part | None:
    part = as_part(x)
    return part if part and part.axis + 1 == part.whole.ndim == x.ndim else None


def _heads(schedule: Schedule, x: Value) -> Value | None:
    """For [batch, heads, positions, size] that was copied out of [batch, positions, columns]."""
    if x.ndim != 4 or not are_fixed(x.shape[1::2]):
        return None
    batch, heads, positions, size = x.shape
    width = heads * size
    if width == 0 or not (found := _split_into_heads(x, width) or _one_of_packed_heads(x, width)):
        return None
    whole, start, columns = found
    rows = reshaped(schedule, whole, (batch, positions, columns))
    return schedule.emit("column_view", rows, start, start + width, heads)


def _split_into_heads(x: Value, width: int) -> tuple[Value, int, int] | None:
    """The tensor that holds the heads, their first column, and the length of its rows."""
    transpose = producer(x, "transpose")
    if not transpose or permutation(transpose) != SWAP_HEADS_AND_POSITIONS:
        return None
    part = _as_columns(before_reshapes(transpose[0]))
    if part and part.stop - part.start == width:
        return part.whole, part.start, part.whole.shape[-1]
    return transpose[0], 0, width


def _one_of_packed_heads(x: Value, width: int) -> tuple[Value, int, int] | None:
    """The same for q, k and v that one transpose made together, as in timm's models."""
    picked = before_reshapes(x)
    if gather := producer(picked, "gather"):
        whole, index = gather[0], number(gather[1]) if gather["axis"] == 0 else None
    elif (part := as_part(picked)) and (part.axis, part.stop) == (0, part.start + 1):
        whole, index = part.whole, part.start
    else:
        return None
    transpose = producer(whole, "transpose")
    if not transpose or permutation(transpose) != _PARTS_FIRST or index is None:
        return None
    count = whole.shape[0]
    if not (are_fixed([count]) and -count <= index < count and same(whole.shape[1:], x.shape)):
        return None
    return transpose[0], int(index) % count * width, count * width
