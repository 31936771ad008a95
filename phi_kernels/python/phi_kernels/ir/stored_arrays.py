"""Arrays from the bytes of a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ModelError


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
