"""Arithmetic on integers that keeps all 64 bits, of which float64 has room for 53.

A result that is too large for its dtype wraps around, as in NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from phi_kernels.readers.operand import Operand

_FLOAT64_BITS = 53


def matmul(x: Operand, y: Operand, transpose_x: bool = False, transpose_y: bool = False) -> Operand:
    """`matmul` for any dtype. Our kernels multiply floats.

    Integers are cut into digits so narrow that a sum of their products is exact in float64. Then
    it is long multiplication: the product of digits i and j is worth `width * (i + j)` bits more.
    """
    if not x.is_integer or x.dtype != y.dtype:
        return x.apply("matmul", y, transpose_x, transpose_y)
    depth = x.shape[-2 if transpose_x and x.rank > 1 else -1]
    width = (_FLOAT64_BITS - depth.bit_length()) // 2
    shifts = range(0, 8 * x.dtype.itemsize, width)

    def digits(whole: Operand) -> list[Operand]:
        shifted = (whole.cast(np.int64).binary("floor_divide", 1 << shift) for shift in shifts)
        return [each.binary("bitwise_and", (1 << width) - 1).cast(np.float64) for each in shifted]

    left, right = digits(x), digits(y)
    parts = [
        left[i].apply("matmul", right[j], transpose_x, transpose_y).cast(np.int64)
        * (1 << shifts[i + j])
        for i in range(len(shifts))
        for j in range(len(shifts) - i)
    ]
    return sum(parts[1:], parts[0]).cast(x.dtype)


def weighted_sum(terms: Sequence[tuple[Operand, float]]) -> Operand:
    """The sum of integers times float32 factors, cut towards 0 as a cast would. It is int64.

    A factor is n / 2^k. Of an integer q * 2^k + r, the part q * n of the product is whole, and
    only the small rest, r * factor, goes through floating point.
    """
    like = terms[0][0]
    whole, rest = like.constant(0, np.int64), like.constant(0, np.float64)
    for term, factor in terms:
        wide = term.cast(np.int64)
        numerator, denominator = float(factor).as_integer_ratio()
        if denominator < 1 << 63:
            whole += wide.binary("floor_divide", denominator) * _wrapped(numerator)
            wide = wide.binary("remainder", denominator)
        if denominator > 1:
            rest += wide.cast(np.float64) * factor
    below = rest.apply("floor")
    whole += below.cast(np.int64)
    is_cut_upwards = whole.binary("less_than", 0).apply(
        "logical_and", rest.apply("not_equal", below)
    )
    return whole + is_cut_upwards.cast(np.int64)


def is_above(x: Operand, bound: float) -> Operand:
    """The bound may have a fraction, or lie outside the dtype's range."""
    limits = np.iinfo(x.dtype)
    if bound < limits.min:
        return x.binary("greater_equal", limits.min)
    return x.binary("greater_than", math.floor(bound) if bound < limits.max else limits.max)


def is_below(x: Operand, bound: float) -> Operand:
    limits = np.iinfo(x.dtype)
    if bound > limits.max:
        return x.binary("less_equal", limits.max)
    return x.binary("less_than", math.ceil(bound) if bound > limits.min else limits.min)


def _wrapped(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)
