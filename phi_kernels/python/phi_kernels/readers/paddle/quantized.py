"""quantize_linear and dequantize_linear.

Paddle's scale is the largest magnitude, which stands for the integer `qmax`, and its kernels ignore
the zero point. It keeps the integers in floats. Where they fit, they pass through int8 here, so
that the passes can give the operators between to integer kernels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.readers.operand import Operand
from phi_kernels.readers.paddle.signatures import Site, rule

_INT8_MAX = 127
_FLOAT8_MAXIMA = (448, 57344)
_TIES_TO_EVEN = 0
# To a scale that is no larger than the first, Paddle adds the second before it divides.
_VANISHING_SCALE, _SCALE_GUARD = 1e-30, 1e-6


@rule("quantize_linear", "dequantize_linear", outputs=("y",))
def linear(
    at: Site,
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    in_accum: Operand | None = None,
    in_state: Operand | None = None,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int | None = None,
    qmax: int | None = None,
    round_type: int = _TIES_TO_EVEN,
    is_test: bool = True,
    only_observer: bool = False,
    moving_rate: float = 0.9,
) -> Operand:
    """Older files have only `bit_length`. In newer ones, `qmax` alone counts."""
    if only_observer:
        return x
    if qmax is None and not 2 <= bit_length <= 16:
        raise ArgumentValueError(f"bit_length is {bit_length}; expected 2 to 16")
    qmax = (1 << bit_length - 1) - 1 if qmax is None else qmax
    count = 1 if quant_axis < 0 else x.shape[x.axis(quant_axis)]
    if scale.size != count:
        raise ArgumentValueError(f"there are {scale.size} scales; expected {count}")
    scale = scale.reshape() if quant_axis < 0 else scale.reshape(scale.size)
    if at.op == "dequantize_linear":
        return _dequantize(x, scale, max(quant_axis, 0), qmax)
    if not is_test:
        raise UnsupportedError("it is in training mode; call eval() before saving")
    if qmax in _FLOAT8_MAXIMA:
        raise UnsupportedError("8-bit floats are not supported")
    return _quantize(x, scale, max(quant_axis, 0), qmax, round_type)


def _spread(scale: Operand, axis: int, x: Operand) -> Operand:
    return scale.along(axis, x.rank) if scale.rank else scale


def _quantize(x: Operand, scale: Operand, axis: int, qmax: int, round_type: int) -> Operand:
    is_vanishing = scale.binary("less_equal", _VANISHING_SCALE)
    divisor = is_vanishing.choose(scale + _SCALE_GUARD, scale)
    factor = divisor.constant(1) / divisor * qmax
    is_int8 = qmax == _INT8_MAX and round_type == _TIES_TO_EVEN
    # A weight is rounded only once, so it may as well be by Paddle's very arithmetic.
    if is_int8 and _has_kernels(x) and not x.is_constant:
        step = factor.constant(1) / factor
        return x.apply("quantize_affine", step, x.constant(0, np.int8), axis).cast(x.dtype)
    factor = _spread(factor, axis, x)
    if round_type == _TIES_TO_EVEN:
        return (x * factor).apply("round").apply("clip", -qmax - 1.0, float(qmax))
    limit = _spread(scale, axis, x)
    exact = x.apply("minimum", limit).apply("maximum", limit * -1) * factor
    whole = exact.apply("trunc")
    return whole + ((exact - whole) * 2).apply("trunc")  # Ties go away from zero.


def _dequantize(x: Operand, scale: Operand, axis: int, qmax: int) -> Operand:
    if _has_kernels(scale) and (steps := _as_int8(x)):
        return steps.apply("dequantize_affine", scale / qmax, None, axis)
    return x.cast(scale.dtype) * _spread(scale, axis, x) / qmax


def _has_kernels(floats: Operand) -> bool:
    return floats.dtype == np.float32 and floats.builder.place == "cpu"


def _as_int8(x: Operand) -> Operand | None:
    """If it is known to hold such integers."""
    if x.dtype == np.int8:
        return x
    if x.is_constant:
        narrowed = Operand(x.builder, x.builder.fold(_narrowed_or_empty, x.value))
        return narrowed if narrowed.shape == x.shape else None
    step = x.value.producer
    if step and step.op == "cast" and step[0].dtype == np.int8:
        return Operand(x.builder, step[0])
    return None


def _narrowed_or_empty(values: NDArray[Any]) -> NDArray[np.int8]:
    with np.errstate(invalid="ignore"):
        narrowed = values.astype(np.int8)
    return narrowed if np.array_equal(narrowed, values) else np.empty(0, np.int8)
