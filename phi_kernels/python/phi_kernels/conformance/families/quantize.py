"""quantize, dequantize and requantize."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype, is_float

_SCALES = (1.0, 0.5, 2.0, 10.0, 37.25, -4.0)


def saturate(values: Array, dtype: DTypeLike) -> Array:
    """Rounds half to even; NaN becomes 0."""
    if is_float(np.dtype(dtype)):
        return np.asarray(values).astype(dtype)
    limits = np.iinfo(np.dtype(dtype).name)
    return np.asarray(np.nan_to_num(np.rint(values).clip(limits.min, limits.max))).astype(dtype)


def draw_quantized(draw: Draw, shape: list[int], dtype: DTypeLike | None = None) -> Array:
    """Over the whole range of an 8-bit dtype, or now and then only near its ends."""
    dtype = draw.dtype if dtype is None else as_dtype(dtype)
    low, high = (0, 255) if dtype == np.uint8 else (-128, 127)
    if draw.chance(0.2):
        low, high = draw.pick(((high - 1, high), (low, low + 1)))
    return draw.tensor(shape, low, high, dtype=dtype)


def _draw_shift(draw: Draw) -> float:
    return draw.pick((1.0, 128.0, 255.0, 7.0)) if draw.chance(0.6) else 0.0


def _draw_quantize(draw: Draw) -> Arguments:
    return {
        "input": draw.tensor(draw.shape(), scale=draw.pick((1, 60)), non_finite=True, ties=True),
        "is_negative_input": draw.chance(0.6),
        "scale": draw.pick(_SCALES),
        "shift": _draw_shift(draw),
        "output_format": draw.pick(("NHWC", "NCHW")),
        "bfloat16": draw.chance(0.15),
    }


def _draw_dequantize(draw: Draw) -> Arguments:
    values = draw_quantized(draw, draw.shape())
    return {"input": values, "scale": draw.pick(_SCALES), "shift": _draw_shift(draw)}


def _draw_requantize(draw: Draw) -> Arguments:
    return {
        "input": draw_quantized(draw, draw.shape()),
        "scale_in": draw.pick(_SCALES),
        "scale_out": draw.pick(_SCALES),
        "shift_in": draw.pick((0.0, 1.0, 128.0, 255.0, 7.0, 30.0))
        if draw.dtype == np.uint8
        else 0.0,
        "shift_out": _draw_shift(draw),
    }


def _in_paddle(op: str) -> Any:
    """Only Paddle's legacy interface has these, with capitalised scales and shifts."""

    def call_legacy(paddle: Any, call: Arguments) -> Any:
        attributes = []
        for name, value in call.items():
            if name != "input":
                attributes += [name.capitalize() if name[0] == "s" else name, value]
        # oneDNN has no 0-d tensors.
        flat = getattr(paddle._legacy_C_ops, op)(call["input"].reshape([-1]), *attributes)
        return paddle.to_tensor(flat.numpy().reshape(call["input"].shape))

    return call_legacy


def _quantize_differs(call: Arguments) -> str | None:
    return "Paddle has no shift for bfloat16" if call["bfloat16"] and call["shift"] else None


@reference("quantize", _draw_quantize, paddle=_in_paddle("quantize"), differs=_quantize_differs)
def quantize(
    input: Array, is_negative_input: bool, scale: float, shift: float, bfloat16: bool
) -> Array:
    dtype = "bfloat16" if bfloat16 else "int8" if is_negative_input and not shift else "uint8"
    scaled = input.astype(np.float32) * np.float32(scale) + np.float32(shift)
    return saturate(scaled, as_dtype(dtype))


@reference("dequantize", _draw_dequantize, paddle=_in_paddle("dequantize"))
def dequantize(input: Array, scale: float, shift: float) -> Array:
    return np.asarray((input.astype(float) - shift) / scale, np.float32)


def _requantize_differs(call: Arguments) -> str | None:
    ratio = call["scale_out"] / call["scale_in"]
    offset = call["shift_out"] - call["shift_in"] * ratio
    if offset != np.clip(np.rint(offset), 0, 255):
        return "Paddle rounds the two shifts to one uint8 first"
    if abs(np.frexp(ratio)[0]) != 0.5:
        return "Paddle multiplies by a float32 ratio, which moves exact halves"
    return None


@reference(
    "requantize",
    _draw_requantize,
    paddle=_in_paddle("requantize"),
    differs=_requantize_differs,
    fixed=["shift_in"],  # It varies for uint8, the only dtype that can have one.
)
def requantize(
    input: Array, scale_in: float, scale_out: float, shift_in: float, shift_out: float
) -> Array:
    scaled = (input.astype(float) - shift_in) * scale_out / scale_in + shift_out
    return saturate(scaled, np.uint8 if shift_out else input.dtype)
