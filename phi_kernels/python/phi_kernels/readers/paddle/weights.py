"""A .pdiparams file: tensors end to end, without names, in the order of their sorted names."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import TensorSpec
from phi_kernels.ir.stored_arrays import array_from, read_range
from phi_kernels.readers.paddle import messages
from phi_kernels.readers.reading import refuse_lfs_pointer

# Far above any real file's, so that a damaged count is seen without reading on.
_MAX_SEQUENCE_LEVELS = 64
_LONGEST_HEADER = 1024  # bytes


def read_weights(
    model_file: Path, declared: Iterable[TensorSpec], quantized: Container[str] = ()
) -> dict[str, NDArray[Any]]:
    """Paddle's quantizers replace weights and scales, and leave their declarations as they were. So
    those that are `quantized` may have another dtype, and other axes of length 1."""
    specs = sorted({spec.name: spec for spec in declared}.items())
    if not specs:
        return {}
    file = model_file.with_suffix(".pdiparams")
    if not file.is_file():
        raise ModelError(f"its weights belong in {file.name} beside it, and there is no such file")
    refuse_lfs_pointer(file)
    with file.open("rb") as stream:
        reader = _Reader(stream, file.name)
        weights = {name: reader.tensor(spec, name in quantized) for name, spec in specs}
    if reader.left:
        raise ModelError(
            f"{file.name} has {reader.left} bytes after the model's {len(specs)} weights; "
            "is it another model's?"
        )
    return weights


def _long_axes(spec: TensorSpec) -> list[Any]:
    return [size for size in spec.shape or () if size != 1]


class _Reader:
    def __init__(self, stream: BinaryIO, file_name: str) -> None:
        self.stream, self.file_name = stream, file_name
        self.left = os.fstat(stream.fileno()).st_size

    def tensor(self, spec: TensorSpec, is_quantized: bool) -> NDArray[Any]:
        def claim(count: int) -> int:
            if not 0 <= count <= self.left:
                raise ModelError(
                    f"{self.file_name} ends within {spec.name!r}; "
                    "is it truncated, or another model's?"
                )
            self.left -= count
            return count

        def take(count: int) -> bytes:
            return self.stream.read(claim(count))

        version, sequence_levels = struct.unpack("<IQ", take(12))
        if version:
            raise ModelError(f"{self.file_name} is not a file of inference weights, or is damaged")
        if sequence_levels > _MAX_SEQUENCE_LEVELS:
            raise ModelError(f"{self.file_name} is damaged at {spec.name!r}")
        for _ in range(sequence_levels):
            take(*struct.unpack("<Q", take(8)))
        version, length = struct.unpack("<Ii", take(8))
        if version or length > _LONGEST_HEADER:
            raise ModelError(f"{self.file_name} is damaged at {spec.name!r}")
        try:
            header = messages.Tensor.FromString(take(length))
        except DecodeError as error:
            raise ModelError(f"{self.file_name} is damaged at {spec.name!r}") from error
        dtype, shape = messages.DTYPES.get(header.dtype), tuple(header.dims)
        stored = TensorSpec(spec.name, shape, dtype)
        is_replaced = is_quantized and _long_axes(stored) == _long_axes(spec)
        if dtype is None or not (stored == spec or is_replaced):
            raise ModelError(
                f"the model has the weight {spec}, but {self.file_name} has {stored}; "
                "is it another model's?"
            )
        length = claim(math.prod(shape) * dtype.itemsize)
        return array_from(read_range(self.stream, self.stream.tell(), length), dtype, shape)
