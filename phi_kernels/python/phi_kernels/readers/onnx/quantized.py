"""Products of quantized tensors. Their sums are exact, since they are taken in float64."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.readers.onnx.products import matmul_integer
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.onnx.windows import AUTO_PADS, conv
from phi_kernels.readers.operand import Operand


def _wide(parameter: Operand, axis: int, rank: int) -> Operand:
    """A scale or zero point in float64. A vector of them lies along `axis`."""
    wide = parameter.cast(np.float64)
    return wide.reshape() if wide.size == 1 else wide.along(axis, rank) if wide.rank == 1 else wide


def _quantized(values: Operand, scale: Operand, zero_point: Operand) -> Operand:
    steps = (values / _wide(scale, 0, 2)).apply("round") + _wide(zero_point, 0, 2)
    limits = np.iinfo(zero_point.dtype)
    return steps.apply("clip", float(limits.min), float(limits.max)).cast(zero_point.dtype)


@rule("QLinearMatMul")
def linear_matmul(
    at: Site,
    a: Operand,
    a_scale: Operand,
    a_zero: Operand,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand,
    y_scale: Operand,
    y_zero: Operand,
) -> Operand:
    sums = matmul_integer(at, a, b, a_zero, b_zero).cast(np.float64)
    return _quantized(sums * _wide(a_scale, 0, 2) * _wide(b_scale, 0, 1), y_scale, y_zero)


@rule("ConvInteger", refuse=only(auto_pad=AUTO_PADS))
def integer_conv(
    at: Site,
    x: Operand,
    weight: Operand,
    x_zero: Operand | None = None,
    weight_zero: Operand | None = None,
    **attributes: Any,
) -> Operand:
    x, weight = x.cast(np.float64), weight.cast(np.float64)
    if x_zero:
        x -= x_zero.cast(np.float64).reshape()
    if weight_zero:
        weight -= _wide(weight_zero, 0, weight.rank)
    return conv(at, x, weight, **attributes).cast(np.int64).cast(np.int32)


@rule("QLinearConv", refuse=only(auto_pad=AUTO_PADS))
def linear_conv(
    at: Site,
    x: Operand,
    x_scale: Operand,
    x_zero: Operand,
    weight: Operand,
    weight_scale: Operand,
    weight_zero: Operand,
    y_scale: Operand,
    y_zero: Operand,
    bias: Operand | None = None,
    **attributes: Any,
) -> Operand:
    sums = integer_conv(at, x, weight, x_zero, weight_zero, **attributes).cast(np.float64)
    if bias:
        sums += _wide(bias, 1, x.rank)
    scale = x_scale.cast(np.float64).reshape() * _wide(weight_scale, 1, x.rank)
    return _quantized(sums * scale, y_scale, y_zero)
