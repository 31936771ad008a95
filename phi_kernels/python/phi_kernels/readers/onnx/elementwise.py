"""Arithmetic, comparisons, activations and conversions."""

from __future__ import annotations

import functools

import numpy as np

from phi_kernels.readers import integers
from phi_kernels.readers.onnx.rules import Site, dtype_of, only, only_our_dtypes, rule
from phi_kernels.readers.operand import Operand

_SAME_NAME = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp",
    "Expm1", "Floor", "HardSwish", "IsNaN", "Log", "Log1p", "Reciprocal", "Round", "Sigmoid",
    "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh",
)  # fmt: skip
_UNARY = {name: name.lower() for name in _SAME_NAME} | {
    "Not": "logical_not",
    "BitwiseNot": "bitwise_not",
}
_BINARY = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Equal": "equal",
    "Less": "less_than",
    "LessOrEqual": "less_equal",
    "Greater": "greater_than",
    "GreaterOrEqual": "greater_equal",
    "And": "logical_and",
    "Or": "logical_or",
    "Xor": "logical_xor",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
}
_VARIADIC = {"Sum": "add", "Mean": "add", "Max": "maximum", "Min": "minimum"}


@rule(*_UNARY)
def unary(at: Site, x: Operand) -> Operand:
    if at.op_type == "Erf" and x.is_integer:  # Until opset 13.
        return x.cast(np.float64).apply("erf").cast(x.dtype)
    return x.apply(_UNARY[at.op_type])


@rule(*_BINARY)
def binary(at: Site, x: Operand, y: Operand) -> Operand:
    return x.apply(_BINARY[at.op_type], y)


@rule(*_VARIADIC)
def variadic(at: Site, *terms: Operand) -> Operand:
    result = functools.reduce(lambda x, y: x.apply(_VARIADIC[at.op_type], y), terms)
    return result / len(terms) if at.op_type == "Mean" else result


@rule("Neg")
def negative(at: Site, x: Operand) -> Operand:
    return x.constant(0) - x if x.is_integer else x * -1


@rule("BitShift", refuse=only(direction=("LEFT", "RIGHT")))
def bit_shift(at: Site, x: Operand, y: Operand, *, direction: str) -> Operand:
    return x.apply(f"bitwise_{direction.lower()}_shift", y)


@rule("Mod")
def modulo(at: Site, x: Operand, y: Operand, *, fmod: int = 0) -> Operand:
    if not fmod:
        return x.apply("remainder", y)
    if x.is_integer:
        return x - x / y * y
    return x.apply("abs").apply("remainder", y.apply("abs")) * x.apply("sign")


@rule("Pow")
def power(at: Site, x: Operand, y: Operand) -> Operand:
    if x.is_integer:
        exponent = y.cast(np.int64)
        exact = x.cast(np.int64).apply("elementwise_pow", exponent).cast(x.dtype)
        if y.is_integer:
            return exact
        rounded = x.cast(np.float64).apply("elementwise_pow", y.cast(np.float64)).cast(x.dtype)
        return y.apply("equal", exponent.binary("maximum", 0).cast(y.dtype)).choose(exact, rounded)
    if y.is_constant and y.size == 1 and y.rank <= x.rank:
        return x.apply("pow", float(y.item()))
    # Rounding the exponent to the dtype of x could turn an odd one even.
    wide = np.float64 if y.is_integer or y.dtype == np.float64 else x.dtype
    return x.cast(wide).apply("elementwise_pow", y.cast(wide)).cast(x.dtype)


@rule("IsInf")
def is_infinite(
    at: Site, x: Operand, *, detect_negative: int = 1, detect_positive: int = 1
) -> Operand:
    if detect_negative and detect_positive:
        return x.apply("isinf")
    return x.binary("equal", -np.inf if detect_negative else np.inf if detect_positive else np.nan)


@rule("Where")
def where(at: Site, condition: Operand, x: Operand, y: Operand) -> Operand:
    return condition.choose(x, y)


@rule("Clip")
def clip(
    at: Site,
    x: Operand,
    low: Operand | None = None,
    high: Operand | None = None,
    *,
    min: float = -np.inf,
    max: float = np.inf,
) -> Operand:
    if not x.is_integer and all(bound is None or bound.is_constant for bound in (low, high)):
        return x.apply(
            "clip", float(low.item() if low else min), float(high.item() if high else max)
        )
    x = x.apply("maximum", low.reshape()) if low else x
    return x.apply("minimum", high.reshape()) if high else x


@rule("Relu")
def relu(at: Site, x: Operand) -> Operand:
    return x.binary("maximum", 0) if x.is_integer else x.apply("relu")


@rule("LeakyRelu")
def leaky_relu(at: Site, x: Operand, *, alpha: float = 0.01) -> Operand:
    return x.apply("leaky_relu", alpha)


@rule("Elu", "Celu", "ThresholdedRelu")
def with_alpha(at: Site, x: Operand, *, alpha: float = 1.0) -> Operand:
    return x.apply({"Elu": "elu", "Celu": "celu"}.get(at.op_type, "thresholded_relu"), alpha)


@rule("Shrink")
def shrink(at: Site, x: Operand, *, bias: float = 0.0, lambd: float = 0.5) -> Operand:
    if x.is_integer:
        is_low, is_high = integers.is_below(x, -lambd), integers.is_above(x, lambd)
        one = x.constant(1)
        raised, lowered = (
            integers.weighted_sum([(x, 1), (one, shift)]).cast(x.dtype) for shift in (bias, -bias)
        )
    else:
        is_low, is_high = x.binary("less_than", -lambd), x.binary("greater_than", lambd)
        raised, lowered = x + bias, x - bias
    return is_low.choose(raised, is_high.choose(lowered, x.constant(0)))


@rule("Selu")
def selu(at: Site, x: Operand, *, alpha: float = 1.67326324, gamma: float = 1.05070098) -> Operand:
    return x.apply("selu", gamma, alpha)


@rule("HardSigmoid")
def hard_sigmoid(at: Site, x: Operand, *, alpha: float = 0.2, beta: float = 0.5) -> Operand:
    return x.apply("hardsigmoid", alpha, beta)


@rule("Gelu", refuse=only(approximate=("none", "tanh")))
def gelu(at: Site, x: Operand, *, approximate: str = "none") -> Operand:
    return x.apply("gelu", approximate == "tanh")


@rule("Mish")
def mish(at: Site, x: Operand) -> Operand:
    return x.apply("mish", 20.0)


@rule("PRelu")
def prelu(at: Site, x: Operand, slope: Operand) -> Operand:
    if not x.is_integer and slope.size == 1 and slope.rank <= x.rank:
        return x.apply("prelu", slope.reshape(1), "NCHW", "all")
    aligned = (1,) * (x.rank - slope.rank) + slope.shape
    if not x.is_integer and x.rank == 4 and aligned == (1, x.shape[1], 1, 1):
        return x.apply("prelu", slope.reshape(slope.size), "NCHW", "channel")
    return x.binary("less_than", 0).choose(x * slope, x)


# saturate and round_mode concern the 8-bit floats alone.
@rule("Cast", refuse=only_our_dtypes("to"))
def cast(at: Site, x: Operand, *, to: int, saturate: int = 1, round_mode: str = "up") -> Operand:
    return x.cast(dtype_of(to))


@rule("BitCast", refuse=only_our_dtypes("to"))
def bit_cast(at: Site, x: Operand, *, to: int) -> Operand:
    dtype = dtype_of(to)
    return x.apply("bitcast", "uint8" if dtype.kind == "b" else dtype.name).cast(dtype)


@rule("CastLike")
def cast_like(
    at: Site, x: Operand, like: Operand, *, saturate: int = 1, round_mode: str = "up"
) -> Operand:
    return x.cast(like.dtype)
