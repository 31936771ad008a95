"""Quantization, and products of quantized tensors.

The host has operators for 8-bit integers with float32 scales. Any other case is spelt out, with
sums in float64, which holds them exactly.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.ir.sizes import same
from phi_kernels.readers.onnx.rules import Site, dtype_of, only, only_our_dtypes, rule
from phi_kernels.readers.onnx.windows import AUTO_PADS, conv, conv_attributes
from phi_kernels.readers.operand import Operand


def _has_kernels(*integers: Operand) -> bool:
    is_8_bit = all(each.dtype in (np.int8, np.uint8) for each in integers)
    return is_8_bit and integers[0].builder.place == "cpu"


def _is_single(parameter: Operand | None) -> bool:
    return parameter is None or same([parameter.size], [1])


def _is_vector(*parameters: Operand | None) -> bool:
    return all(each is None or each.rank == 1 or _is_single(each) for each in parameters)


@rule("QuantizeLinear", refuse=only_our_dtypes("output_dtype", "precision"))
def quantize(
    at: Site,
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Operand:
    zero = zero_point or x.constant(0, dtype_of(output_dtype) if output_dtype else np.uint8)
    scale = scale.cast(dtype_of(precision)) if precision else scale
    if scale.is_integer:  # The quotient is rounded to the nearest, not cut.
        scale = scale.cast(np.float64)
    x = x.cast(scale.dtype)
    if scale.dtype == np.float32 and _has_kernels(zero) and not block_size:
        return x.apply("quantize_affine", scale, zero, axis)
    steps = (x / _spread(scale, x, axis, block_size)).apply("round").cast(np.float32)
    return _saturated(steps + _spread(zero, x, axis, block_size).cast(np.float32), zero)


@rule("DequantizeLinear", refuse=only_our_dtypes("output_dtype"))
def dequantize(
    at: Site,
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Operand:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    if _has_kernels(x) and not block_size:
        return x.apply("dequantize_affine", scale.cast(np.float32), zero_point, axis).cast(dtype)
    steps = x.cast(np.float32)
    if zero_point:
        steps -= _spread(zero_point, x, axis, block_size).cast(np.float32)
    return (steps * _spread(scale, x, axis, block_size).cast(np.float32)).cast(dtype)


@rule("DynamicQuantizeLinear")
def dynamic_quantize(at: Site, x: Operand) -> list[Operand]:
    if at.builder.place == "cpu":
        return x.apply_all("dynamic_quantize")
    lowest = x.reduce("min", range(x.rank)).binary("minimum", 0)
    width = x.reduce("max", range(x.rank)).binary("maximum", 0) - lowest
    scale = width.binary("equal", 0).choose(x.constant(1), width / 255)
    zero = _saturated((lowest * -1 / scale).apply("round"), x.constant(0, np.uint8))
    return [quantize(at, x, scale, zero), scale, zero]


def _spread(parameter: Operand, x: Operand, axis: int, block_size: int) -> Operand:
    """A scale or zero point for the whole of x, one axis or its blocks, ready to broadcast."""
    if parameter.size == 1:
        return parameter.reshape()
    axis = x.axis(axis)
    if block_size:
        return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
    return parameter.along(axis, x.rank)


def _saturated(steps: Operand, like: Operand) -> Operand:
    limits = np.iinfo(like.dtype)
    return steps.apply("clip", float(limits.min), float(limits.max)).cast(like.dtype)


def _wide(parameter: Operand, axis: int, rank: int) -> Operand:
    """A scale or zero point in float64. A vector of them lies along `axis`."""
    wide = parameter.cast(np.float64)
    return wide.reshape() if wide.size == 1 else wide.along(axis, rank) if wide.rank == 1 else wide


def _quantized(values: Operand, scale: Operand, zero_point: Operand) -> Operand:
    steps = (values / _wide(scale, 0, 2)).apply("round") + _wide(zero_point, 0, 2)
    return _saturated(steps, zero_point)


def _scales(x: Operand, weight: Operand, out: Operand) -> dict[str, Operand]:
    given = {"x_scale": x, "weight_scale": weight, "out_scale": out}
    return {name: scale.cast(np.float32) for name, scale in given.items()}


@rule("MatMulInteger")
def matmul_integer(
    at: Site, a: Operand, b: Operand, a_zero: Operand | None = None, b_zero: Operand | None = None
) -> Operand:
    if _has_kernels(a, b) and _is_single(a_zero) and _is_vector(b_zero):
        return a.apply("quantized_matmul", b, a_zero, b_zero)
    a, b = a.cast(np.float64), b.cast(np.float64)
    if a_zero:
        a -= _wide(a_zero, 0, 2)
    if b_zero:
        b -= b_zero.cast(np.float64)
    return a.apply("matmul", b).cast(np.int64).cast(np.int32)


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
    is_per_tensor = all(map(_is_single, (a_scale, a_zero, y_scale, y_zero)))
    if _has_kernels(a, b, y_zero) and is_per_tensor and _is_vector(b_scale, b_zero):
        scales = _scales(a_scale, b_scale, y_scale)
        return a.apply("quantized_matmul", b, a_zero, b_zero, **scales, out_zero_point=y_zero)
    sums = matmul_integer(at, a, b, a_zero, b_zero).cast(np.float64)
    return _quantized(sums * _wide(a_scale, 0, 2) * _wide(b_scale, 0, 1), y_scale, y_zero)


def _quantized_conv(
    x: Operand, weight: Operand, attributes: dict[str, Any], **parameters: Operand | None
) -> Operand:
    geometry = conv_attributes(x, weight, **attributes)
    data_format = ("NCL", "NCHW", "NCDHW")[x.rank - 3]
    return x.apply("quantized_conv", weight, **parameters, **geometry, data_format=data_format)


@rule("ConvInteger", refuse=only(auto_pad=AUTO_PADS))
def integer_conv(
    at: Site,
    x: Operand,
    weight: Operand,
    x_zero: Operand | None = None,
    weight_zero: Operand | None = None,
    **attributes: Any,
) -> Operand:
    if _has_kernels(x, weight):
        zeros = {"x_zero_point": x_zero, "weight_zero_point": weight_zero}
        return _quantized_conv(x, weight, attributes, **zeros)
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
    scale = x_scale.cast(np.float64).reshape() * weight_scale.cast(np.float64)
    scale = scale.reshape(scale.size)
    bias = bias and bias.cast(np.float64) * scale
    if _has_kernels(x, weight, y_zero):
        zeros = {"x_zero_point": x_zero, "weight_zero_point": weight_zero, "out_zero_point": y_zero}
        scales = _scales(x_scale, weight_scale, y_scale)
        return _quantized_conv(x, weight, attributes, **zeros, **scales, bias=bias)
    sums = integer_conv(at, x, weight, x_zero, weight_zero, **attributes).cast(np.float64)
    values = sums * _wide(scale, 1, x.rank)
    return _quantized(values + _wide(bias, 1, x.rank) if bias else values, y_scale, y_zero)
