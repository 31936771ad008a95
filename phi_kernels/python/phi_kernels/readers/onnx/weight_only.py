"""ONNX Runtime's MatMulNBits: floats times weights of a few bits, which stay that narrow."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, UnsupportedError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand


def packed_rows(integers: NDArray[Any], bits: int, row_bytes: int) -> NDArray[np.uint8]:
    """The rows of a uint8 matrix as weight_only_matmul takes them, padded with zeros."""
    packed, per_byte = np.zeros((len(integers), row_bytes), np.uint8), 8 // bits
    for index in range(per_byte):
        fields = integers[:, index::per_byte]
        packed[:, : fields.shape[1]] |= fields << index * bits
    return packed


def _fields(packed: NDArray[Any], bits: int, places: NDArray[Any]) -> NDArray[Any]:
    """The integers at these places of each row."""
    shifts = (places * bits % 8).astype(np.uint8)
    return np.asarray(packed[:, places * bits // 8] >> shifts & (1 << bits) - 1)


def _zero_points(packed: NDArray[Any], bits: int, blocks: int) -> NDArray[Any]:
    return _fields(packed, bits, np.arange(blocks)).astype(np.float32)


def _reordered(packed: NDArray[Any], bits: int, order: NDArray[Any]) -> NDArray[Any]:
    return packed_rows(_fields(packed, bits, order), bits, packed.shape[1])


def _matrix(name: str, operand: Operand, rows: int, columns: int) -> Operand:
    if operand.size != rows * columns:
        raise ArgumentValueError(
            f"{name} has shape {operand.shape}; expected {rows} rows of {columns} elements"
        )
    return operand.reshape(rows, columns)


def _folded(function: Any, name: str, operand: Operand, *args: Any) -> Operand:
    if not operand.is_constant:
        raise UnsupportedError(f"it needs a constant {name} here")
    return Operand(operand.builder, operand.builder.fold(function, operand.value, *args))


@rule("com.microsoft.MatMulNBits", refuse=only(bits=(2, 4, 8), weight_prepacked=(0,)))
def matmul_nbits(
    at: Site,
    a: Operand,
    b: Operand,
    scales: Operand,
    zeros: Operand | None = None,
    groups: Operand | None = None,
    bias: Operand | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Operand:
    """`accuracy_level` allows a lower precision than float32, which we do not take up."""
    if a.is_integer:
        raise ArgumentTypeError(f"A is {a.dtype}; expected floats")
    if block_size < 1 or N < 0 or a.shape[-1:] != (K,):
        raise ArgumentValueError(
            f"A has shape {a.shape}, K is {K}, N is {N} and block_size is {block_size}; expected "
            "K to be the last size of A, and positive sizes"
        )
    blocks = -(-K // block_size)
    b = _matrix("B", b, N, blocks * -(-block_size * bits // 8))
    if zeros and zeros.dtype == np.uint8:
        zeros = _matrix("zero_points", zeros, N, -(-blocks * bits // 8))
        zeros = _folded(_zero_points, "zero_points", zeros, bits, blocks)
    if groups:
        # GPTQ's blocks are of terms from anywhere in the sum. Sorted, they are plain blocks.
        indices = groups.array().ravel()[:K]
        order = np.argsort(indices, kind="stable")
        if not np.array_equal(indices[order], np.arange(K) // block_size):
            raise UnsupportedError(f"g_idx does not give each block {block_size} weights")
        if not np.array_equal(order, np.arange(K)):
            a = a.take(order, a.rank - 1)
            b = _folded(_reordered, "B", b, bits, at.builder.constant(order))
    product = a.cast(np.float32).apply(
        "weight_only_matmul",
        b,
        _matrix("scales", scales, N, blocks).cast(np.float32),
        zeros and _matrix("zero_points", zeros, N, blocks).cast(np.float32),
        bias and bias.cast(np.float32),
        bits,
        block_size,
    )
    return product.cast(a.dtype)
