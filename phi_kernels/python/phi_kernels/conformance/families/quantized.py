"""The operators of quantized models: those that take scales and zero points as tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families import conv, matmul, pool
from phi_kernels.conformance.families.epilogue import ACTIVATIONS, activate
from phi_kernels.conformance.families.quantize import draw_quantized, saturate

_BYTES = ("uint8", "int8")
_NOT_IN_PADDLE = "Paddle has no such operator"
# Powers of two make exact halves common, and those must round to even.
_SCALES = (1.0, 0.5, 0.25, 0.1, 0.037, 3.0)
_CLAMPS = ("relu", "relu6", "clip")


def _draw_scale(draw: Draw, size: float = 1, channels: int = 1) -> Array:
    shape = [channels] if channels > 1 and draw.chance(0.6) else draw.pick(([], [1]))
    scales = draw.rng.choice(_SCALES, shape) if shape else draw.pick(_SCALES)
    return np.array(scales * 2.0 ** round(math.log2(size)), np.float32)


def _draw_zero(draw: Draw, dtype: Any, channels: int = 1) -> Array:
    return draw_quantized(draw, [channels] if channels > 1 and draw.chance(0.6) else [], dtype)


def _draw_grid(draw: Draw, name: str, dtype: Any, size: float = 1, channels: int = 1) -> Arguments:
    """Of an input, whose zero point may be absent."""
    zero = _draw_zero(draw, dtype, channels) if draw.chance(0.7) else None
    return {f"{name}_scale": _draw_scale(draw, size, channels), f"{name}_zero_point": zero}


def _draw_target(draw: Draw, name: str) -> Arguments:
    return {
        f"{name}_scale": _draw_scale(draw),
        f"{name}_zero_point": _draw_zero(draw, draw.pick(_BYTES)),
    }


def _draw_activation(draw: Draw) -> Arguments:
    if not (draw.extras and draw.chance(0.5)):
        return {}
    # Near zero, sqrt would magnify a rounding error beyond any tolerance.
    names = _CLAMPS if draw.chance(0.6) else [name for name in ACTIVATIONS if name != "sqrt"]
    extras: Arguments = {"fuse_activation": draw.pick(names)}
    if draw.chance(0.5):
        extras.update(fuse_alpha=draw.pick((-0.5, 0.1, 0.25)), fuse_beta=draw.pick((0.5, 20.0)))
    return extras


def _along(parameter: Array | None, axis: int, rank: int, absent: float = 0) -> Any:
    if parameter is None:
        return absent
    if parameter.size == 1:
        return parameter.astype(float).reshape(())
    return parameter.astype(float).reshape(-1, *[1] * (rank - 1 - axis % rank))


def _real(call: Arguments, name: str) -> Array:
    zero = _along(call[f"{name}_zero_point"], 0, 1)
    return np.asarray((call[name].astype(float) - zero) * _along(call[f"{name}_scale"], 0, 1))


def _on_grid(values: Array, call: Arguments, name: str = "out") -> Array:
    scale, zero = call[f"{name}_scale"], call[f"{name}_zero_point"]
    return saturate(np.rint(values / scale.reshape(())) + zero.reshape(()), zero.dtype)


def _draw_affine(draw: Draw) -> tuple[list[int], int, int]:
    """A shape, an axis, and how many parameters that may have."""
    shape = draw.shape()
    axis = draw.axis(len(shape))
    return shape, axis, shape[axis] if shape else 1


def _draw_quantize_affine(draw: Draw) -> Arguments:
    shape, axis, channels = _draw_affine(draw)
    return {
        "x": draw.tensor(shape, scale=draw.pick((1, 60)), non_finite=True, ties=True),
        "scale": draw.cast(_draw_scale(draw, draw.pick((1, 2)), channels)),
        "zero_point": _draw_zero(draw, draw.pick(_BYTES), channels),
        "axis": axis,
    }


@reference("quantize_affine", _draw_quantize_affine, paddle=_NOT_IN_PADDLE)
def quantize_affine(x: Array, scale: Array, zero_point: Array, axis: int) -> Array:
    quotients = x.astype(np.float32) / np.asarray(_along(scale, axis, x.ndim), np.float32)
    steps = np.where(np.isnan(quotients), -np.inf, np.rint(quotients))
    return saturate(steps + _along(zero_point, axis, x.ndim), zero_point.dtype)


def _draw_dequantize_affine(draw: Draw) -> Arguments:
    shape, axis, channels = _draw_affine(draw)
    scale, zero_point = _draw_grid(draw, "x", draw.dtype, 1, channels).values()
    return {
        "x": draw_quantized(draw, shape),
        "scale": scale,
        "zero_point": zero_point,
        "axis": axis,
    }


@reference("dequantize_affine", _draw_dequantize_affine, exact=True, paddle=_NOT_IN_PADDLE)
def dequantize_affine(x: Array, scale: Array, zero_point: Array | None, axis: int) -> Array:
    steps = x.astype(float) - _along(zero_point, axis, x.ndim)
    return np.asarray(steps * _along(scale, axis, x.ndim), np.float32)


def _draw_dynamic_quantize(draw: Draw) -> Arguments:
    low, high = draw.pick(((-3, 5), (0, 255), (-9, -1), (2, 7), (0, 0)))
    return {"x": draw.tensor(draw.shape(), low, high, non_finite=True, ties=True)}


@reference("dynamic_quantize", _draw_dynamic_quantize, paddle=_NOT_IN_PADDLE)
def dynamic_quantize(x: Array) -> tuple[Array, Array, Array]:
    lowest, highest = np.float32(x.min(initial=0)), np.float32(x.max(initial=0))
    scale = np.asarray(1 if lowest == highest else (highest - lowest) / np.float32(255), np.float32)
    zero_point = saturate(-lowest / scale, np.uint8)
    return quantize_affine(x, scale, zero_point, 0), scale, zero_point


def _draw_product(draw: Draw, x: Array, weight: Array, result: Array, channels: int) -> Arguments:
    """Redraws the operands of a float product, and adds scales that keep it in range."""
    dtype = draw.pick(("int8", "int8", "uint8"))
    weights = draw_quantized(draw, list(weight.shape), dtype)
    if dtype == "int8" and draw.chance(0.5):  # As trained ones are: mostly small.
        weights = saturate(draw.rng.standard_normal(weight.shape) * draw.pick((12, 35)), dtype)
    depth = weight.size / max(channels, 1) + 1
    call: Arguments = {"x": draw_quantized(draw, list(x.shape)), "weight": weights}
    call |= _draw_grid(draw, "x", draw.dtype, 1 / 16)
    call |= _draw_grid(draw, "weight", dtype, 1 / (8 * math.sqrt(depth)), channels)
    if draw.chance(0.15):
        return call | {"x_scale": None, "weight_scale": None}
    if draw.chance(0.2):
        call["x_scale"] = None
    if draw.chance(0.6):
        dtype = draw.pick(("float32", "float64"))
        call["bias"] = draw.tensor([channels], scale=8, ties=True, dtype=dtype)
    if draw.chance(0.4):
        call["residual"] = draw_quantized(draw, list(result.shape), draw.pick(_BYTES))
        call |= _draw_grid(draw, "residual", call["residual"].dtype, 1 / 4)
    if draw.chance(0.5 if "residual" in call else 0.1):
        call |= _draw_target(draw, "product")
    return call | _draw_activation(draw) | (_draw_target(draw, "out") if draw.chance(0.7) else {})


def _centred(call: Arguments, name: str, axis: int) -> Array:
    integers = call[name]
    zeros = _along(call[f"{name}_zero_point"], axis, integers.ndim)
    return np.asarray(integers.astype(float) - zeros)


def _rescaled(sums: Array, call: Arguments, axis: int) -> Array:
    if call["weight_scale"] is None:
        return sums.astype(np.int32)
    scales = _along(call["x_scale"], 0, 1, 1) * _along(call["weight_scale"], axis, sums.ndim)
    values = sums * scales + _along(call["bias"], axis, sums.ndim)
    if call["product_scale"] is not None:
        values = _real({**call, "product": _on_grid(values, call, "product")}, "product")
    if call["residual"] is not None:
        values = values + _real(call, "residual")
    values = activate(np.asarray(values), call)
    return values.astype(np.float32) if call["out_scale"] is None else _on_grid(values, call)


def _allowance(call: Arguments) -> float:
    if call["out_scale"] is None:
        # The sum is scaled in float32, and the bias may cancel it.
        return 0 if call.get("bias") is None else 1e-6 * float(np.abs(call["bias"]).max(initial=0))
    # The last bit of exp or tanh decides whether a saturated activation is an exact half.
    return float(call.get("fuse_activation", "") not in ("", *_CLAMPS))


def _draw_quantized_matmul(draw: Draw) -> Arguments:
    call = matmul.draw_matmul(draw)
    x, y = (
        call[name].swapaxes(-1, -2)
        if call[f"transpose_{name}"] and call[name].ndim > 1
        else call[name]
        for name in "xy"
    )
    return _draw_product(draw, x, y, np.asarray(x @ y), y.shape[-1] if y.ndim > 1 else 1)


@reference("quantized_matmul", _draw_quantized_matmul, allowance=_allowance, paddle=_NOT_IN_PADDLE)
def quantized_matmul(**call: Any) -> Array:
    return _rescaled(np.asarray(_centred(call, "x", 0) @ _centred(call, "weight", -1)), call, -1)


def _draw_quantized_conv(draw: Draw) -> Arguments:
    call = conv.draw_conv(draw, draw.pick((2, 2, 2, 1, 3)), depthwise=draw.chance(0.15))
    x, weight = call["input"], call["filter"]
    names = ("strides", "paddings", "padding_algorithm", "dilations", "groups", "data_format")
    result = conv.correlate(x.astype(float), weight.astype(float), call)
    return _draw_product(draw, x, weight, result, len(weight)) | {
        name: call[name] for name in names
    }


@reference("quantized_conv", _draw_quantized_conv, allowance=_allowance, paddle=_NOT_IN_PADDLE)
def quantized_conv(**call: Any) -> Array:
    sums = conv.correlate(_centred(call, "x", 0), _centred(call, "weight", 0), call)
    return _rescaled(sums, call, -1 if call["data_format"].endswith("C") else 1)


def _draw_quantized_add(draw: Draw) -> Arguments:
    shape = draw.shape()
    call = {"x": draw_quantized(draw, shape), **_draw_grid(draw, "x", draw.dtype, 1 / 4)}
    if draw.chance(0.7):
        call["y"] = draw_quantized(draw, shape, draw.pick(_BYTES))
        call |= _draw_grid(draw, "y", call["y"].dtype, 1 / 4)
    return call | _draw_activation(draw) | _draw_target(draw, "out")


@reference("quantized_add", _draw_quantized_add, allowance=_allowance, paddle=_NOT_IN_PADDLE)
def quantized_add(**call: Any) -> Array:
    values = _real(call, "x") + (0 if call["y"] is None else _real(call, "y"))
    return _on_grid(activate(np.asarray(values), call), call)


def _draw_quantized_pool(draw: Draw) -> Arguments:
    call = pool.draw_pool(draw, 2)
    del call["pooling_type"]
    call["x"] = draw_quantized(draw, call["x"].shape)
    return call | _draw_grid(draw, "x", draw.dtype) | _draw_target(draw, "out")


@reference("quantized_pool2d", _draw_quantized_pool, paddle=_NOT_IN_PADDLE)
def quantized_pool2d(**call: Any) -> Array:
    means = pool.pool(**{**call, "x": _centred(call, "x", 0)}, pooling_type="avg")
    rows, columns = ([max(each[2], 1) for each in along] for along in pool.spans(call))
    counts = np.outer(rows, columns)[..., *[None] * call["data_format"].endswith("C")]
    return _on_grid(np.rint(means * counts) * call["x_scale"].reshape(()) / counts, call)
