"""Convolution, matmul and pooling in int8, and with onednn_data_type or force_fp32_output."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype
from phi_kernels.conformance.families import conv, matmul, pool, products
from phi_kernels.conformance.families.epilogue import apply_epilogue
from phi_kernels.conformance.families.quantize import draw_quantized, saturate
from phi_kernels.conformance.references import REFERENCES

Cases = Callable[[Draw], Arguments]

_BYTES = ("int8", "uint8")
_SCALES = (1.0, 2.0, 0.75, 10.0, 63.5)
_NOT_IN_PADDLE = "Paddle's eager calls take no extras"


def quantized(tensor: Array, scales: Any) -> Array:
    """As float64, in which sums of such integers are exact."""
    if tensor.dtype.kind == "f":
        tensor = saturate(tensor.astype(np.float32) * np.asarray(scales, np.float32), np.int8)
    return tensor.astype(float)


def divisors(call: Arguments) -> Array:
    scales = np.array(call.get("Scale_weights", [1.0]))
    return np.asarray(call.get("Scale_in", 1.0) * np.where(scales == 0, np.inf, scales))


def stored(values: Array, call: Arguments, dtype: str = "int8") -> Array:
    if call.get("force_fp32_output"):
        return np.asarray(values, np.float32)
    return saturate(values * call.get("Scale_out", 1.0), dtype)


def quantize_call(draw: Draw, call: Arguments, names: tuple[str, str], channels: int) -> Arguments:
    """Redraws the input and the weights of a product, and adds scales that keep it in range."""
    source, weights = names
    extras: Arguments = {}
    if draw.extras:
        count = channels if draw.chance(0.6) else 1
        extras = {
            "Scale_in": draw.pick(_SCALES) * 16,
            "Scale_weights": [float(s) for s in draw.rng.choice((0, *_SCALES), max(count, 1)) * 64],
            "Scale_out": draw.pick(_SCALES),
            "force_fp32_output": draw.chance(0.4),
        }
        if draw.dtype == np.float32 or draw.chance(0.3):
            extras["onednn_data_type"] = "int8"
    elif draw.dtype == np.float32:
        return call
    if draw.dtype != np.float32:
        call[source] = draw_quantized(draw, call[source].shape)
    shape = call[weights].shape
    if draw.chance(0.3):
        call[weights] = draw.tensor(shape, dtype="float32")
    else:
        call[weights] = draw_quantized(draw, shape, "uint8" if draw.chance(0.1) else "int8")
    return {**call, **extras}


def draw_int8_conv(draw: Draw, depthwise: bool) -> Arguments:
    call = conv.draw_conv(draw, 2, depthwise=depthwise)
    call.pop("fuse_relu_before_depthwise_conv", None)
    if "Bias" in call:
        call["Bias"] = draw.tensor(call["Bias"].shape, dtype="float32")
    if "ResidualData" in call:
        dtype = draw.pick((*_BYTES, "float32"))
        call["ResidualData"] = draw_quantized(draw, call["ResidualData"].shape, dtype)
        call["Scale_in_eltwise"] = draw.pick(_SCALES)
    return quantize_call(draw, call, ("input", "filter"), len(call["filter"]))


def int8_conv(input: Array, filter: Array, **call: Any) -> Array:
    weight_scales = np.reshape(call.get("Scale_weights", [1.0]), (-1, 1, 1, 1))
    image, weights = quantized(input, call.get("Scale_in", 1.0)), quantized(filter, weight_scales)
    per_channel = (-1, 1, 1) if call["data_format"] == "NCHW" else (-1,)
    values = conv.correlate(image, weights, call) / divisors(call).reshape(per_channel)
    unsigned = call.get("fuse_activation") in ("relu", "relu6") and not call.get("fuse_alpha")
    if (residual := call.get("ResidualData")) is not None:
        unsigned |= residual.dtype == np.uint8
        call["ResidualData"] = residual / call.get("Scale_in_eltwise", 1.0)
    return stored(apply_epilogue(values, call), call, "uint8" if unsigned else "int8")


def _draw_int8_matmul(draw: Draw) -> Arguments:
    call = matmul.draw_matmul(draw)
    columns = call["y"].shape[-2 if call["transpose_y"] else -1] if call["y"].ndim > 1 else 1
    return quantize_call(draw, call, ("x", "y"), columns)


def _int8_matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool, **call: Any) -> Array:
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    x, y = quantized(x, call.get("Scale_in", 1.0)), quantized(y, call.get("Scale_weights", 1.0))
    return stored(matmul.matmul(x, y, transpose_x, False) / divisors(call).squeeze(), call)


def _draw_int8_matmul_with_flatten(draw: Draw) -> Arguments:
    call = products.draw_matmul_with_flatten(draw)
    columns = math.prod(call["y"].shape[call["y_num_col_dims"] :])
    return quantize_call(draw, call, ("x", "y"), columns)


def _int8_matmul_with_flatten(x: Array, y: Array, **call: Any) -> Array:
    rows, columns = x.shape[: call["x_num_col_dims"]], y.shape[call["y_num_col_dims"] :]
    depth = products.flattened_depth({**call, "y": y})
    x, y = x.reshape(math.prod(rows), depth), y.reshape(depth, math.prod(columns))
    return _int8_matmul(x, y, False, False, **call).reshape(rows + columns)


def _draw_int8_pool(draw: Draw, rank: int) -> Arguments:
    call = pool.draw_pool(draw, rank)
    if draw.extras and draw.chance(0.3):
        call["onednn_data_type"] = "int8"
    return {**call, "x": draw_quantized(draw, call["x"].shape)}


def _int8_pool(x: Array, **call: Any) -> Array:
    # Means of fewer than 1000 integers are halves or far from them, so this only undoes rounding.
    return saturate(np.round(pool.pool(**call, x=x.astype(float)).clip(-256, 256), 9), x.dtype)


def _tie_allowance(call: Arguments) -> float:
    """The last bit of exp or tanh decides whether a saturated activation is an exact half."""
    activation = call.get("fuse_activation") or call.get("activation_type") or ""
    is_transcendental = activation.startswith(("gelu", "mish", "sigmoid", "stanh", "swish", "tanh"))
    return float(is_transcendental and not call.get("force_fp32_output"))


def add_int8(op: str, cases: Cases, compute: Callable[..., Array], *, of_floats: bool) -> None:
    reference(
        op, cases, variant="int8", dtypes=_BYTES, allowance=_tie_allowance, paddle=_NOT_IN_PADDLE
    )(compute)
    if of_floats:
        reference(
            op,
            cases,
            variant="as int8",
            dtypes=["float32"],
            allowance=_tie_allowance,
            paddle=_NOT_IN_PADDLE,
        )(compute)


def add_bfloat16(op: str, *, takes_force_fp32: bool) -> None:
    """The plain reference, on rounded inputs."""
    plain = REFERENCES[op][""]
    parameters = inspect.signature(plain.compute).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    def cases(draw: Draw) -> Arguments:
        assert plain.cases
        call = plain.cases(draw)
        if draw.dtype == np.float32 or (draw.dtype != np.float16 and draw.chance(0.5)):
            call["onednn_data_type"] = "bfloat16"
        if takes_force_fp32:
            call["force_fp32_output"] = draw.dtype == np.float16 or draw.chance(0.5)
        return call

    def compute(**call: Any) -> Array:
        rounds, half = call.get("onednn_data_type") == "bfloat16", as_dtype("bfloat16")
        arguments = {
            name: value.astype(half).astype(float)
            if rounds and isinstance(value, np.ndarray)
            else value
            for name, value in call.items()
            if takes_all or name in parameters
        }
        result = np.asarray(plain.compute(**arguments))
        if call.get("force_fp32_output"):
            return result.astype(np.float32)
        return result.astype(half) if rounds and takes_force_fp32 else result

    dtypes = ["float32", "bfloat16", *["float16"] * takes_force_fp32]
    reference(
        op, cases, variant="bfloat16", dtypes=dtypes, terms=plain.terms, paddle=_NOT_IN_PADDLE
    )(compute)


add_int8("conv2d", partial(draw_int8_conv, depthwise=False), int8_conv, of_floats=True)
add_int8("depthwise_conv2d", partial(draw_int8_conv, depthwise=True), int8_conv, of_floats=True)
add_int8("matmul", _draw_int8_matmul, _int8_matmul, of_floats=True)
add_int8(
    "matmul_with_flatten", _draw_int8_matmul_with_flatten, _int8_matmul_with_flatten, of_floats=True
)
for _rank in (2, 3):
    add_int8(f"pool{_rank}d", partial(_draw_int8_pool, rank=_rank), _int8_pool, of_floats=False)
    add_bfloat16(f"pool{_rank}d", takes_force_fp32=False)
for _op in (
    *("conv1d", "conv2d", "conv3d", "depthwise_conv2d", "conv2d_transpose"),
    *("conv2d_transpose_bias", "matmul", "matmul_with_flatten", "legacy_matmul"),
):
    add_bfloat16(_op, takes_force_fp32=True)
