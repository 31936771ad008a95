"""What ONNX Runtime allows the nodes of its own operators, in the form of `schemas.Schema`."""

from __future__ import annotations

from typing import Any


def _schema(inputs: str, outputs: str = "1", required: str = "", **fields: str) -> list[list[Any]]:
    attributes = {name: field for field, names in fields.items() for name in names.split()}
    return [[1, inputs, outputs, attributes, required.split()]]


_IN_ITS_DOMAIN = {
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
    "MultiHeadAttention": _schema(
        "1?????????", "1???", "num_heads", i="num_heads unidirectional", f="mask_filter_value scale"
    ),
    "QuickGelu": _schema("1", f="alpha"),
    "SkipLayerNormalization": _schema("111??", "1???", f="epsilon"),
    "SkipSimplifiedLayerNormalization": _schema("111?", "1???", f="epsilon"),
}

SCHEMAS = {f"com.microsoft.{name}": schema for name, schema in _IN_ITS_DOMAIN.items()} | {
    # It writes these two in the standard's domain, the first also before the standard had it.
    "LayerNormalization": _schema("11?", "1??", i="axis stash_type", f="epsilon"),
    "SimplifiedLayerNormalization": _schema("11", "1?", i="axis stash_type", f="epsilon"),
}
