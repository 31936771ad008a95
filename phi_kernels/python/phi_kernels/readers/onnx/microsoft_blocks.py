"""ONNX Runtime's tables and matrices of a few bits, with a scale for each block of elements."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError
from phi_kernels.ir.sizes import ceil_divide
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

_FP4_MAGNITUDES = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
# What each code of 4 bits stands for, by `quant_type`: bitsandbytes' FP4, and NormalFloat.
_CODE_BOOKS = np.array([
    [*_FP4_MAGNITUDES, *-_FP4_MAGNITUDES],
    [-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
     0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1],
], np.float32)  # fmt: skip


def _decoded(
    codes: NDArray[Any], limits: NDArray[Any], quant_type: int, block_size: int, count: int
) -> NDArray[Any]:
    """The first of a byte's two codes is in its high bits."""
    values = _CODE_BOOKS[quant_type][np.stack([codes >> 4, codes & 15], -1).ravel()[:count]]
    values *= limits.ravel().astype(np.float32).repeat(min(block_size, count))[:count]
    return np.asarray(values, limits.dtype)


@rule("com.microsoft.MatMulBnb4", refuse=only(quant_type=(0, 1), training_mode=(0,)))
def matmul_bnb4(
    at: Site,
    a: Operand,
    codes: Operand,
    limits: Operand,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Operand:
    if not (codes.is_constant and limits.is_constant and codes.dtype == np.uint8):
        raise ArgumentValueError("expected a constant B of uint8, and a constant absmax")
    if block_size < 1 or (codes.size, limits.size) != (-(-K * N // 2), -(-K * N // block_size)):
        raise ArgumentValueError(
            f"B has {codes.size} bytes and absmax {limits.size} elements, which does not fit "
            f"{N} by {K} weights in blocks of {block_size}"
        )
    folded = at.builder.fold(_decoded, codes.value, limits.value, quant_type, block_size, K * N)
    return a.apply("matmul", Operand(at.builder, folded).reshape(N, K), False, bool(transB))


def _unpacked(x: Operand, bits: int) -> Operand:
    """Each byte's fields side by side on the last axis, the lowest first."""
    if bits == 8:
        return x
    divisors = x.constant([1 << shift for shift in range(0, 8, bits)])
    fields = x.reshape(*x.shape, 1).apply("floor_divide", divisors)
    return fields.binary("bitwise_and", (1 << bits) - 1).reshape(
        *x.shape[:-1], x.shape[-1] * divisors.size
    )


@rule("com.microsoft.GatherBlockQuantized", refuse=only(bits=(2, 4, 8)))
def gather_blocks(
    at: Site,
    table: Operand,
    indices: Operand,
    scales: Operand,
    zeros: Operand | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Operand:
    """Only what is gathered is dequantized. A table of uint8 has its elements packed in bytes; one
    of 4-bit integers comes here as int8."""
    gathered, blocked = table.axis(gather_axis), table.axis(quantize_axis)
    is_packed = table.dtype == np.uint8
    per_element, last = 8 // bits if is_packed else 1, table.rank - 1
    if per_element > 1 and (gathered == last or blocked != last):
        raise ArgumentValueError(
            "a packed table has its blocks on the last axis, and rows gathered"
        )
    shape = [*table.shape[:last], table.shape[last] * per_element]
    length = shape[blocked]
    shape[blocked] = ceil_divide(length, max(block_size, 1))
    if block_size < 1 or list(scales.shape) != shape:
        raise ArgumentValueError(
            f"the scales have shape {scales.shape}; expected {tuple(shape)} for blocks of "
            f"{block_size}"
        )
    flat = indices.reshape(indices.size).cast(np.int64)

    def rows(x: Operand, places: Operand) -> Operand:
        taken = x.take(places, gathered)
        return _unpacked(taken, bits) if is_packed and x.is_integer else taken

    def spread(parameter: Operand) -> Operand:
        if gathered == blocked:
            blocks = flat.binary("remainder", length).binary("floor_divide", block_size)
            return rows(parameter, blocks).cast(np.float32)
        return rows(parameter, flat).cast(np.float32).take(np.arange(length) // block_size, blocked)

    steps = rows(table, flat).cast(np.float32)
    if zeros or is_packed:
        steps -= spread(zeros) if zeros else 1 << bits - 1
    return (steps * spread(scales)).cast(scales.dtype).replace_axis(gathered, *indices.shape)
