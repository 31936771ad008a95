"""The fused operators that ONNX Runtime's optimisers write, with ONNX Runtime's results.

Each is taken apart into operators of ours, which the passes then fuse as suits our kernels.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.readers.onnx import norms
from phi_kernels.readers.onnx.products import gemm
from phi_kernels.readers.onnx.rules import RULES, Site, only, rule
from phi_kernels.readers.onnx.windows import AUTO_PADS, conv
from phi_kernels.readers.operand import Operand

EPSILON = 1e-12
# What may follow a fused product, and the attributes that its parameters stand for.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min", "max"),
}


@rule("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(at: Site, x: Operand, bias: Operand | None = None) -> Operand:
    return (x + bias if bias else x).apply("gelu", at.op_type.endswith("FastGelu"))


@rule("com.microsoft.QuickGelu")
def quick_gelu(at: Site, x: Operand, *, alpha: float = 1.702) -> Operand:
    return x * x.scaled(alpha).apply("sigmoid")


@rule("com.microsoft.FusedMatMul")
def fused_matmul(
    at: Site,
    a: Operand,
    b: Operand,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Operand:
    def batch_first(x: Operand, is_rows_first: int) -> Operand:
        return x.transpose(*range(1, x.rank - 1), 0, x.rank - 1) if is_rows_first else x

    a, b = batch_first(a, transBatchA), batch_first(b, transBatchB)
    return a.apply("matmul", b, bool(transA), bool(transB)).scaled(alpha)


def _activated(
    at: Site, x: Operand, activation: str, parameters: Sequence[float | None]
) -> Operand:
    if not activation:
        return x
    pairs = zip(_ACTIVATIONS[activation], parameters, strict=False)
    given = {name: value for name, value in pairs if value is not None}
    result = RULES[activation].lower(at._replace(op_type=activation), x, **given)
    assert isinstance(result, Operand)
    return result


@rule("com.microsoft.FusedGemm", refuse=only(activation=tuple(_ACTIVATIONS)))
def fused_gemm(
    at: Site,
    *inputs: Operand,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    **attributes: Any,
) -> Operand:
    product = gemm(at, *inputs, **attributes)
    return _activated(at, product, activation, [activation_alpha, activation_beta])


@rule("com.microsoft.FusedConv", refuse=only(activation=tuple(_ACTIVATIONS), auto_pad=AUTO_PADS))
def fused_conv(
    at: Site,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    residual: Operand | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **attributes: Any,
) -> Operand:
    y = conv(at, x, weight, bias, **attributes)
    return _activated(at, y + residual if residual else y, activation, activation_params)


@rule("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    at: Site,
    x: Operand,
    skip: Operand,
    scale: Operand,
    shift: Operand | None = None,
    bias: Operand | None = None,
    *,
    epsilon: float = EPSILON,
) -> list[Operand | None]:
    total = (x + bias if bias else x) + skip
    if any(at.outputs[1:3]):
        return [*norms.layer_norm(at, total, scale, shift, epsilon=epsilon), total]
    return [total.apply("layer_norm", scale, shift, epsilon, total.rank - 1), None, None, total]


@rule("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    at: Site,
    x: Operand,
    skip: Operand,
    scale: Operand,
    bias: Operand | None = None,
    *,
    epsilon: float = EPSILON,
) -> list[Operand]:
    total = (x + bias if bias else x) + skip
    y, inverse = norms.rms_norm(at, total, scale, epsilon=epsilon)
    return [y, inverse.constant(0).expand(*inverse.shape), inverse, total]


@rule("com.microsoft.EmbedLayerNormalization")
def embed_layer_norm(
    at: Site,
    ids: Operand,
    segment_ids: Operand | None,
    words: Operand,
    places: Operand,
    segments: Operand | None,
    scale: Operand,
    shift: Operand,
    mask: Operand | None = None,
    position_ids: Operand | None = None,
    *,
    epsilon: float = EPSILON,
    mask_index_type: int = 1,
) -> list[Operand]:
    _, length = ids.shape
    position_ids = position_ids or ids.arange(length)
    total = ids.apply("embedding", words) + position_ids.apply("embedding", places)
    if segment_ids:
        total += segment_ids.apply("embedding", segments)
    return [total.apply("layer_norm", scale, shift, epsilon, 2), sequence_lengths(ids, mask), total]


def sequence_lengths(ids: Operand, mask: Operand | None) -> Operand:
    if mask:
        return mask.binary("equal", 1).cast(np.int32).reduce("sum", [1])
    return ids.constant(0, np.int32).expand(ids.shape[0])
