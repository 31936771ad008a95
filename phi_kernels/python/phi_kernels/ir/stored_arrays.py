"""Arrays from the bytes of a file."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native
from phi_kernels.errors import ModelError

# A weight of this many bytes is worth a file of its own, which lets it leave memory once it is
# packed: see phi/core/spill.h.
SMALLEST_SPILLED = 256 << 10


def read_range(stream: IO[bytes], offset: int, length: int) -> NDArray[np.uint8]:
    """A copy, which no later change of the file can reach. The stream is left after the range.

    What a caller gave as bytes is never written to a disk.
    """
    if length >= SMALLEST_SPILLED and isinstance(stream, io.BufferedReader):
        spilled = _native.spill_range(stream.fileno(), offset, length)
        if spilled is not None:
            stream.seek(offset + length)
            return spilled
    data = np.empty(length, np.uint8)
    stream.seek(offset)
    if stream.readinto(data) != length:  # type: ignore[attr-defined]
        raise ModelError("the file was truncated while it was read")
    data.flags.writeable = False
    return data


def spilled(array: NDArray[Any]) -> NDArray[Any]:
    """For a row-major array made from those of a file: if large, a copy that can leave memory."""
    copy = _native.spill_array(array) if array.nbytes >= SMALLEST_SPILLED else None
    return array if copy is None else copy.view(array.dtype).reshape(array.shape)


def array_from(data: Any, dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
    """Shares the memory of `data`, which is any buffer."""
    if not all(type(size) is int and size >= 0 for size in shape):
        raise ModelError(f"an array has the shape {list(shape)!r:.80}")
    return with_plain_bools(np.frombuffer(data, dtype).reshape(shape))


def with_plain_bools(array: NDArray[Any]) -> NDArray[Any]:
    """Any byte but 0 is true, while a kernel may count on true being 1."""
    if array.dtype == bool and array.view(np.uint8).max(initial=0) > 1:
        return array.view(np.uint8).astype(bool)
    return array
