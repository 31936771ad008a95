"""Matrix products."""

from __future__ import annotations

from phi_kernels.readers import integers
from phi_kernels.readers.einsum import einsum
from phi_kernels.readers.onnx.rules import Site, rule
from phi_kernels.readers.operand import Operand


@rule("MatMul")
def matmul(at: Site, x: Operand, y: Operand) -> Operand:
    return integers.matmul(x, y)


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
    c = c if beta else None
    is_dense_layer = b.is_constant and alpha == beta == 1 and not transA and a.size and b.size
    # As one kernel, a 16-bit layer is rounded once without being widened. Only the host has `fc`.
    if c and a.is_half and is_dense_layer and at.builder.place == "cpu":
        b, transB = b.transpose(1, 0) if transB else b, 0
        if c.shape in (b.shape[1:], (1, *b.shape[1:])):
            return a.apply("fc", b, c)
    product = integers.matmul(a, b, bool(transA), bool(transB))
    if a.is_integer:
        return integers.weighted_sum([(product, alpha), *([(c, beta)] if c else [])]).cast(a.dtype)
    return product.scaled(alpha) + c.scaled(beta) if c else product.scaled(alpha)


@rule("Det")
def determinant(at: Site, x: Operand) -> Operand:
    return x.apply("det")


@rule("Einsum")
def einstein_sum(at: Site, *operands: Operand, equation: str) -> Operand:
    return einsum(equation, operands)
