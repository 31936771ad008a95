"""What ONNX Runtime allows the nodes of its own operators, in the form of `schemas.Schema`."""

from __future__ import annotations

from typing import Any


def _schema(inputs: str, outputs: str = "1", required: str = "", **fields: str) -> list[list[Any]]:
    attributes = {name: field for field, names in fields.items() for name in names.split()}
    return [[1, inputs, outputs, attributes, required.split()]]


_WINDOW = "kernel_shape pads strides"
_QUANTIZED = {
    "DequantizeLinear": _schema("11?", i="axis"),
    "DynamicQuantizeLSTM": _schema(
        "111?????1111",
        "???",
        i="hidden_size input_forget",
        f="clip",
        s="direction",
        floats="activation_alpha activation_beta",
        strings="activations",
    ),
    "DynamicQuantizeMatMul": _schema("111??"),
    "GatherBlockQuantized": _schema("111?", i="bits block_size gather_axis quantize_axis"),
    "MatMulBnb4": _schema(
        "111", "1", "K N block_size quant_type", i="K N block_size quant_type training_mode transB"
    ),
    "MatMulIntegerToFloat": _schema("1111???"),
    "NhwcMaxPool": _schema(
        "1", "1", "kernel_shape", i="ceil_mode", s="auto_pad", ints=f"dilations {_WINDOW}"
    ),
    "QAttention": _schema(
        "11111????",
        "1?",
        "num_heads",
        i="num_heads do_rotary past_present_share_buffer unidirectional",
        f="mask_filter_value scale",
    ),
    "QEmbedLayerNormalization": _schema("1?11?11?11?1111?11", "11", f="epsilon"),
    "QGemm": _schema("111111???", i="transA transB", f="alpha"),
    "QLinearAdd": _schema("11?11?1?"),
    "QLinearAveragePool": _schema(
        "11?1?",
        "1",
        "kernel_shape",
        i="ceil_mode channels_last count_include_pad",
        s="auto_pad",
        ints=_WINDOW,
    ),
    "QLinearConcat": _schema("11+", "1", "axis", i="axis"),
    "QLinearConv": _schema(
        "11111111?", i="channels_last group", s="auto_pad", ints=f"dilations {_WINDOW}"
    ),
    "QLinearGlobalAveragePool": _schema("11111", i="channels_last"),
    "QLinearLeakyRelu": _schema("11?1?", f="alpha"),
    "QLinearMul": _schema("11?11?1?"),
    "QLinearSigmoid": _schema("11?1?"),
    "QLinearSoftmax": _schema("11?11", "1", "opset", i="axis opset"),
    "QLinearWhere": _schema("111111111"),
    "QuantizeLinear": _schema("11?", i="axis"),
}
_IN_ITS_DOMAIN = {
    **_QUANTIZED,
    "Attention": _schema(
        "11?????",
        "1?",
        "num_heads",
        i="num_heads do_rotary past_present_share_buffer rotary_embedding_dim unidirectional",
        f="mask_filter_value scale",
        ints="qkv_hidden_sizes",
    ),
    "BiasGelu": _schema("11"),
    "EmbedLayerNormalization": _schema("1?11?11??", "1??", i="mask_index_type", f="epsilon"),
    "FastGelu": _schema("1?"),
    "FusedConv": _schema(
        "11??",
        i="group",
        s="activation auto_pad",
        ints="dilations kernel_shape pads strides",
        floats="activation_params",
    ),
    "FusedGemm": _schema(
        "11?", i="transA transB", f="alpha beta activation_alpha activation_beta", s="activation"
    ),
    "FusedMatMul": _schema("11", i="transA transB transBatchA transBatchB", f="alpha"),
    "Gelu": _schema("1"),
    "GroupQueryAttention": _schema(
        "1????11??????????",
        "1???",
        "num_heads kv_num_heads",
        i="num_heads kv_num_heads do_rotary local_window_size qk_output rotary_interleaved "
        "smooth_softmax",
        f="scale softcap",
    ),
    "MatMulNBits": _schema(
        "111???", "1", "K N block_size", i="K N accuracy_level bits block_size weight_prepacked"
    ),
    "MultiHeadAttention": _schema(
        "1?????????", "1???", "num_heads", i="num_heads unidirectional", f="mask_filter_value scale"
    ),
    "QuickGelu": _schema("1", f="alpha"),
    "RotaryEmbedding": _schema(
        "1111", i="interleaved is_packed_batching num_heads rotary_embedding_dim", f="scale"
    ),
    "SkipLayerNormalization": _schema("111??", "1???", f="epsilon"),
    "SkipSimplifiedLayerNormalization": _schema("111?", "1???", f="epsilon"),
}

SCHEMAS = {f"com.microsoft.{name}": schema for name, schema in _IN_ITS_DOMAIN.items()} | {
    # It writes these two in the standard's domain, the first also before the standard had it.
    "LayerNormalization": _schema("11?", "1??", i="axis stash_type", f="epsilon"),
    "SimplifiedLayerNormalization": _schema("11", "1?", i="axis stash_type", f="epsilon"),
}
