"""The operators on 8-bit tensors that ONNX Runtime's quantizers and optimisers write.

Each is spelled with the standard's operators, mostly as a float operator between a dequantization
and a quantization. The passes turn that into integer steps, as they do for a model in QDQ form.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx import microsoft, microsoft_attention, recurrent, windows
from phi_kernels.readers.onnx.narrow_integers import NARROW
from phi_kernels.readers.onnx.quantized import (
    dequantize,
    dynamic_quantize,
    linear_conv,
    matmul_integer,
    quantize,
)
from phi_kernels.readers.onnx.rules import RULES, Site, only, rule
from phi_kernels.readers.operand import Operand, concat

rule("com.microsoft.DequantizeLinear")(dequantize)


def _standard(at: Site, op_type: str, *inputs: Operand | None, **attributes: Any) -> Operand:
    result = RULES[op_type].lower(at._replace(op_type=op_type), *inputs, **attributes)
    assert isinstance(result, Operand)
    return result


@rule("com.microsoft.QuantizeLinear")
def quantize_to_any_width(
    at: Site, x: Operand, scale: Operand, zero: Operand | None = None, **attributes: Any
) -> Operand:
    """`output_dtype` may be one of narrow_integers.py."""
    narrow = NARROW.get(attributes.get("output_dtype", 0))
    if not (narrow and zero):
        return quantize(at, x, scale, zero, **attributes)
    attributes["output_dtype"] = 0
    if narrow.bits < 8:
        steps = quantize(at, x, scale, zero, **attributes)
        return steps.apply("clip", narrow.lowest, narrow.highest)
    shift = 1 << narrow.bits - 1  # from int16 to uint16
    steps = quantize(at, x, scale, (zero - shift).cast(np.int16), **attributes)
    return steps.cast(narrow.held_in) + shift


def _quantize_like(
    at: Site, y: Operand, scale: Operand, zero: Operand | None, like: Operand
) -> Operand:
    """Without a zero point the result has the input's dtype, where the standard's has uint8."""
    return quantize(at, y, scale, zero or like.constant(0))


def _on_channels_first(
    x: Operand, channels_last: int, function: Callable[[Operand], Operand]
) -> Operand:
    if not channels_last:
        return function(x)
    y = function(x.transpose(0, x.rank - 1, *range(1, x.rank - 1)))
    return y.transpose(0, *range(2, y.rank), 1)


@rule("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(
    at: Site,
    a: Operand,
    a_scale: Operand,
    a_zero: Operand | None,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand | None,
    y_scale: Operand,
    y_zero: Operand | None = None,
) -> Operand:
    left, right = dequantize(at, a, a_scale, a_zero), dequantize(at, b, b_scale, b_zero)
    y = left + right if at.op_type.endswith("Add") else left * right
    return _quantize_like(at, y, y_scale, y_zero, a)


@rule(
    "com.microsoft.QLinearSigmoid",
    "com.microsoft.QLinearLeakyRelu",
    "com.microsoft.QLinearSoftmax",
    "com.microsoft.QLinearAveragePool",
    "com.microsoft.QLinearGlobalAveragePool",
    refuse=only(auto_pad=windows.AUTO_PADS),
)
def unary(
    at: Site,
    x: Operand,
    x_scale: Operand,
    x_zero: Operand | None,
    y_scale: Operand,
    y_zero: Operand | None = None,
    *,
    channels_last: int = 0,
    opset: int = 0,
    **attributes: Any,
) -> Operand:
    """`opset` is that of the Softmax which the node replaced."""
    op_type = at.op_type.removeprefix("com.microsoft.QLinear")
    if op_type == "Softmax":
        at, attributes = at._replace(opset=opset), {"axis": -1} | attributes

    def in_floats(steps: Operand) -> Operand:
        y = _standard(at, op_type, dequantize(at, steps, x_scale, x_zero), **attributes)
        return _quantize_like(at, y, y_scale, y_zero, x)

    return _on_channels_first(x, channels_last, in_floats)


@rule("com.microsoft.NhwcMaxPool", refuse=only(auto_pad=windows.AUTO_PADS))
def max_pool_channels_last(at: Site, x: Operand, **attributes: Any) -> Operand:
    return _on_channels_first(x, 1, lambda image: _standard(at, "MaxPool", image, **attributes))


@rule("com.microsoft.QLinearConv", refuse=only(auto_pad=windows.AUTO_PADS))
def conv(
    at: Site, x: Operand, *others: Operand, channels_last: int = 0, **attributes: Any
) -> Operand:
    return _on_channels_first(
        x, channels_last, lambda image: linear_conv(at, image, *others, **attributes)
    )


def _requantize(
    at: Site, x: Operand, scale: Operand, zero: Operand, y_scale: Operand, y_zero: Operand
) -> Operand:
    def are_equal(a: Operand, b: Operand) -> bool:
        return a.is_constant and b.is_constant and a.dtype == b.dtype and a.item() == b.item()

    if are_equal(scale, y_scale) and are_equal(zero, y_zero):
        return x
    return quantize(at, dequantize(at, x, scale, zero), y_scale, y_zero)


@rule("com.microsoft.QLinearConcat")
def linear_concat(
    at: Site, y_scale: Operand, y_zero: Operand, *inputs: Operand, axis: int
) -> Operand:
    if len(inputs) % 3 or not all(inputs):
        raise ArgumentValueError("expected a tensor, its scale and its zero point for each part")
    parts = zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    return concat([_requantize(at, *part, y_scale, y_zero) for part in parts], axis)


@rule("com.microsoft.QLinearWhere")
def linear_where(
    at: Site,
    condition: Operand,
    a: Operand,
    a_scale: Operand,
    a_zero: Operand,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand,
    y_scale: Operand,
    y_zero: Operand,
) -> Operand:
    return condition.choose(
        _requantize(at, a, a_scale, a_zero, y_scale, y_zero),
        _requantize(at, b, b_scale, b_zero, y_scale, y_zero),
    )


@rule("com.microsoft.QGemm")
def linear_gemm(
    at: Site,
    a: Operand,
    a_scale: Operand,
    a_zero: Operand,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand,
    c: Operand | None = None,
    y_scale: Operand | None = None,
    y_zero: Operand | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Operand:
    """C is added to the integer sums. Without `y_scale`, the result stays in floats."""
    a, b = a.transpose(1, 0) if transA else a, b.transpose(1, 0) if transB else b
    b_scale = b_scale.scaled(alpha)
    y = dequantize(at, a, a_scale, a_zero).apply("matmul", dequantize(at, b, b_scale, b_zero))
    if c:
        y += c.cast(np.float32) * (a_scale * b_scale)
    return _quantize_like(at, y, y_scale, y_zero, a) if y_scale else y


@rule("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    at: Site,
    a: Operand,
    b: Operand,
    a_scale: Operand,
    b_scale: Operand,
    a_zero: Operand | None = None,
    b_zero: Operand | None = None,
    bias: Operand | None = None,
) -> Operand:
    scale = a_scale.cast(np.float32) * b_scale.cast(np.float32)
    y = matmul_integer(at, a, b, a_zero, b_zero).cast(np.float32) * scale
    return (y + bias.cast(np.float32) if bias else y).cast(a_scale.dtype)


@rule("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    at: Site,
    a: Operand,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand | None = None,
    bias: Operand | None = None,
) -> Operand:
    steps, scale, zero = dynamic_quantize(at, a)
    return matmul_integer_to_float(at, steps, b, scale, b_scale, zero, b_zero, bias)


@rule("com.microsoft.QAttention", refuse=only(do_rotary=(0,), past_present_share_buffer=(0,)))
def attention(
    at: Site,
    x: Operand,
    weights: Operand,
    bias: Operand,
    x_scale: Operand,
    weight_scale: Operand,
    mask: Operand | None = None,
    x_zero: Operand | None = None,
    weight_zero: Operand | None = None,
    past: Operand | None = None,
    *,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **attributes: Any,
) -> list[Operand]:
    """Only the projection is quantized."""
    given = x, weights, x_scale, weight_scale, x_zero, weight_zero, bias
    projected = matmul_integer_to_float(at, *given)
    return microsoft_attention.attend_to_projections(at, projected, mask, past, **attributes)


@rule("com.microsoft.QEmbedLayerNormalization")
def embed_layer_norm(
    at: Site,
    ids: Operand,
    segment_ids: Operand | None,
    *inputs: Any,
    epsilon: float = microsoft.EPSILON,
) -> list[Operand]:
    """`inputs` are three tables, the norm's two vectors, the mask, five scales and five zero
    points. Only the rows that are looked up are dequantized."""
    words, places, segments, gamma, beta = zip(inputs[:5], inputs[6:11], inputs[11:], strict=True)

    def rows(indices: Operand, table: Operand, scale: Operand, zero: Operand) -> Operand:
        return dequantize(at, indices.apply("embedding", table), scale, zero)

    total = rows(ids, *words) + rows(ids.arange(ids.shape[1]), *places)
    if segment_ids:
        total += rows(segment_ids, *segments)
    y = total.apply("layer_norm", dequantize(at, *gamma), dequantize(at, *beta), epsilon, 2)
    return [y, microsoft.sequence_lengths(ids, inputs[5])]


@rule("com.microsoft.DynamicQuantizeLSTM", refuse=RULES["LSTM"].objection)
def dynamic_lstm(
    at: Site, x: Operand, weights: Operand, recurrences: Operand, *inputs: Any, **attributes: Any
) -> list[Operand]:
    """`inputs` are LSTM's other five, and then a scale and a zero point for each matrix.

    ONNX Runtime also rounds the hidden state to 8 bits in each step. Here it keeps its digits.
    """

    def matrices(steps: Operand, scale: Operand, zero: Operand) -> Operand:
        """From [directions, inputs, gates], with a scale for each direction or each gate too."""
        centred = steps.transpose(0, 2, 1).cast(np.float32) - zero.cast(np.float32).along(0, 3)
        return centred * scale.along(0, 3)

    return recurrent.recurrent(
        at._replace(op_type="LSTM"),
        dequantize(at, *dynamic_quantize(at, x)),
        matrices(weights, *inputs[5:7]),
        matrices(recurrences, *inputs[7:]),
        *inputs[:5],
        **attributes,
    )
