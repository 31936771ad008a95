"""Operators that pick elements by their values."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.readers.operand import Operand
from phi_kernels.readers.paddle.signatures import Site, rule


@rule("masked_fill")
def masked_fill(at: Site, x: Operand, mask: Operand, value: Operand) -> Operand:
    return mask.cast(np.bool_).choose(value.cast(x.dtype), x)


@rule("unique")
def unique(
    at: Site, return_inverse: bool = False, is_sorted: bool = False, **rest: Any
) -> list[Operand]:
    """Its first form, which does not sort, always gives the inverse."""
    return at.call(return_inverse=return_inverse or not is_sorted, is_sorted=is_sorted, **rest)
