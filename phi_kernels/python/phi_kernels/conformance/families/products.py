"""conv2d_transpose_bias, matmul_with_flatten and legacy_matmul."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.families import conv, matmul
from phi_kernels.conformance.families.epilogue import spoil


def _draw_conv_transpose_bias(draw: Draw) -> Arguments:
    call = conv.draw_conv(draw, 2, transposed=True)
    call.pop("Bias", None)
    call.pop("ResidualData", None)
    # Near zero, sqrt would magnify a rounding error beyond any tolerance.
    bounds = (28, 32) if call.get("fuse_activation") == "sqrt" else (None, None)
    bias = draw.tensor([call["filter"].shape[1] * call["groups"]], *bounds)
    return {**call, "bias": spoil(draw, bias)}


def _conv_transpose_bias_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has this kernel only inside programs that its oneDNN passes have rewritten."""
    names = "x filter strides paddings output_padding output_size padding_algorithm groups"
    result = paddle._C_ops.conv2d_transpose(
        *(call[name] for name in names.split()), call["dilations"], call["data_format"]
    )
    return result + call["bias"].reshape([-1, 1, 1] if call["data_format"] == "NCHW" else [-1])


@reference(
    "conv2d_transpose_bias",
    _draw_conv_transpose_bias,
    dtypes=FLOATS,
    terms=conv.transposed_terms,
    paddle=_conv_transpose_bias_in_paddle,
    differs=conv.transposed_differs,
)
def conv_transpose_bias(bias: Array, **call: Any) -> Array:
    return conv.conv_transpose(**{**call, "Bias": bias})


def draw_matmul_with_flatten(draw: Draw) -> Arguments:
    rows, inner, columns = (draw.shape(1, 2) for _ in range(3))
    return {
        "x": draw.tensor(rows + ([math.prod(inner)] if draw.chance(0.3) else inner)),
        "y": draw.tensor(inner + columns),
        "x_num_col_dims": len(rows),
        "y_num_col_dims": len(inner),
    }


def flattened_depth(call: Arguments) -> int:
    return math.prod(call["y"].shape[: call["y_num_col_dims"]])


def _matmul_with_flatten_in_paddle(paddle: Any, call: Arguments) -> Any:
    splits = ["x_num_col_dims", call["x_num_col_dims"], "y_num_col_dims", call["y_num_col_dims"]]
    return paddle._legacy_C_ops.mul(call["x"], call["y"], *splits)


@reference(
    "matmul_with_flatten",
    draw_matmul_with_flatten,
    dtypes=FLOATS,
    terms=flattened_depth,
    paddle=_matmul_with_flatten_in_paddle,
)
def matmul_with_flatten(x: Array, y: Array, x_num_col_dims: int, y_num_col_dims: int) -> Array:
    alike = x.reshape(x.shape[:x_num_col_dims] + y.shape[:y_num_col_dims])
    return np.tensordot(alike, y, y_num_col_dims)


def _draw_legacy_matmul(draw: Draw) -> Arguments:
    return {**matmul.draw_matmul(draw), "alpha": draw.pick((1.0, 0.5, -3.0))}


def _legacy_matmul_in_paddle(paddle: Any, call: Arguments) -> Any:
    x, y = call["x"], call["y"]
    attributes = ["transpose_X", call["transpose_x"], "transpose_Y", call["transpose_y"]]
    return paddle._legacy_C_ops.matmul(x, y, paddle.empty([]), *attributes, "alpha", call["alpha"])


def _legacy_matmul_differs(call: Arguments) -> str | None:
    x, y = call["x"], call["y"]
    if min(x.ndim, y.ndim) == 1:
        return "a 1-d operand is treated as in matmul"
    if x.shape[:-2] != y.shape[:-2] and min(x.ndim, y.ndim) > 2:
        return "batch axes broadcast as in matmul"
    return None


@reference(
    "legacy_matmul",
    _draw_legacy_matmul,
    dtypes=FLOATS,
    terms=matmul.depth,
    paddle=_legacy_matmul_in_paddle,
    differs=_legacy_matmul_differs,
)
def legacy_matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool, alpha: float) -> Array:
    return np.asarray(alpha * matmul.matmul(x, y, transpose_x, transpose_y))
