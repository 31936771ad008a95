"""Operators that make tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.ir.sizes import is_size
from phi_kernels.readers.operand import Operand, call, constant, whole
from phi_kernels.readers.paddle.signatures import DType, Ints, Site, rule


@rule("shape", "shape64")
def shape_of(at: Site, input: Operand) -> Operand:
    return input.constant(input.shape, np.int32 if at.op == "shape" else np.int64)


@rule("numel")
def numel(at: Site, x: Operand) -> Operand:
    return x.constant(x.size, np.int64)


@rule("full")
def full(
    at: Site, shape: Ints = (), value: float = 0, dtype: DType = None, str_value: str = ""
) -> Operand:
    """A legacy file holds the value as a float32, and again exactly as text."""
    if str_value:
        value = int(str_value) if str_value.lstrip("-").isdecimal() else float(str_value)
    return _filled(at, shape, value, dtype or "float32")


def _filled(at: Site, shape: Ints, value: float, dtype: Any) -> Operand:
    if is_size(value):
        return Operand(at.builder, at.builder.sizes(value)).cast(dtype).expand(*shape)
    return constant(at.builder, np.asarray(value).astype(dtype)).expand(*shape)


@rule("full_like")
def full_like(at: Site, x: Operand, value: float = 0, dtype: DType = None) -> Operand:
    return _filled(at, x.shape, value, dtype or x.dtype)


@rule("full_with_tensor")
def full_with_tensor(at: Site, value: Operand, shape: Ints, dtype: DType = None) -> Operand:
    return value.cast(dtype or "float32").reshape().expand(*shape)


@rule("full_batch_size_like")
def full_batch_size_like(
    at: Site,
    input: Operand,
    shape: Ints,
    dtype: DType = None,
    value: float = 0,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    str_value: str = "",
) -> Operand:
    sizes = list(shape)
    sizes[output_dim_idx] = input.shape[input_dim_idx]
    return full(at, sizes, value, dtype, str_value)


@rule("full_int_array")
def full_int_array(at: Site, value: Ints, dtype: DType = None) -> Operand:
    return constant(at.builder, np.array(value, dtype or "int64"))


@rule("assign_value")
def assign_value(
    at: Site,
    output: Operand | None = None,
    shape: Ints = (),
    dtype: DType = None,
    values: Sequence[float] = (),
    bool_values: Sequence[float] = (),
    int32_values: Sequence[float] = (),
    int64_values: Sequence[float] = (),
    fp32_values: Sequence[float] = (),
    fp64_values: Sequence[float] = (),
) -> Operand:
    given = values or bool_values or int32_values or int64_values or fp32_values or fp64_values
    return constant(at.builder, np.array(given).astype(dtype).reshape(shape))


@rule("arange")
def arange(at: Site, start: Operand, end: Operand, step: Operand, dtype: DType = None) -> Operand:
    numbers = [start.item(), end.item(), step.item()]
    # PIR stores the bounds of an integer range as floats.
    if np.dtype(dtype or start.dtype).kind == "i" and not any(each % 1 for each in numbers):
        numbers = list(map(whole, numbers))
    if any(map(is_size, numbers)):
        return call(at.builder, "arange", *numbers, dtype or start.dtype.name)[0]
    return start.constant(np.arange(*numbers), dtype)


@rule("linspace")
def linspace(
    at: Site, start: Operand, stop: Operand, number: Operand, dtype: DType = None
) -> Operand:
    return start.constant(np.linspace(start.item(), stop.item(), number.item()), dtype)


@rule("eye")
def eye(at: Site, num_rows: int, num_columns: int = -1, dtype: DType = None) -> Operand:
    columns = num_rows if num_columns == -1 else num_columns
    return constant(at.builder, np.eye(int(num_rows), int(columns), dtype=dtype or "float32"))


@rule("one_hot")
def one_hot(at: Site, x: Operand, num_classes: int, dtype: DType = None) -> Operand:
    return x.apply("one_hot", int(num_classes)).cast(dtype or "float32")


@rule("meshgrid")
def meshgrid(at: Site, inputs: Sequence[Operand]) -> list[Operand]:
    shape = [each.size for each in inputs]
    return [
        x.reshape(x.size).along(axis, len(shape)).expand(*shape) for axis, x in enumerate(inputs)
    ]


@rule("uniform")
def uniform(
    at: Site, diag_num: int = 0, diag_step: int = 0, diag_val: float = 1, **rest: Any
) -> Operand:
    """A legacy file can ask for `diag_num` elements, `diag_step` + 1 apart, to be `diag_val`."""
    (drawn,) = at.call(**rest)
    if not diag_num:
        return drawn
    places = drawn.constant(np.arange(diag_num) * (diag_step + 1), np.int64)
    values = drawn.constant(diag_val).expand(diag_num)
    return (
        drawn.reshape(drawn.size).apply("put_along_axis", places, values, 0).reshape(*drawn.shape)
    )
