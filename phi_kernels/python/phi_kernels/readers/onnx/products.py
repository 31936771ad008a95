"""Matrix products."""

from __future__ import annotations

import numpy as np

from phi_kernels.readers.einsum import einsum
from phi_kernels.readers.onnx.rules import Site, rule
from phi_kernels.readers.operand import Operand


@rule("MatMul")
def matmul(at: Site, x: Operand, y: Operand) -> Operand:
    return x @ y


@rule("Gemm")
def gemm(
    at: Site,
    a: Operand,
    b: Operand,
    c: Operand | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Operand:
    dtype = a.dtype
    if a.is_integer:  # alpha and beta may be fractions.
        a, b, c = a.cast(np.float64), b.cast(np.float64), c and c.cast(np.float64)
    product = a.apply("matmul", b, bool(transA), bool(transB)).scaled(alpha)
    return (product + c.scaled(beta) if c and beta else product).cast(dtype)


@rule("MatMulInteger")
def matmul_integer(
    at: Site, a: Operand, b: Operand, a_zero: Operand | None = None, b_zero: Operand | None = None
) -> Operand:
    a, b = a.cast(np.int32), b.cast(np.int32)
    if a_zero:
        a -= a_zero.cast(np.int32).along(0, 2) if a_zero.size > 1 else a_zero.cast(np.int32)
    return a @ (b - b_zero.cast(np.int32) if b_zero else b)


@rule("Einsum")
def einstein_sum(at: Site, *operands: Operand, equation: str) -> Operand:
    return einsum(equation, operands)
