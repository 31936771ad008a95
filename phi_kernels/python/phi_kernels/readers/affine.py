"""The sampling grid of an affine map, which both formats have."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.operand import Operand


def affine_grid(theta: Operand, sizes: Sequence[int], align_corners: bool) -> Operand:
    """Where each of the matrices `theta` sends the pixels of an image that spans -1 to 1."""
    rank = len(sizes)
    if theta.shape[1:] != (rank, rank + 1):
        raise ArgumentValueError(f"theta has shape {theta.shape}; expected [N, {rank}, {rank + 1}]")

    def column(index: int) -> Operand:
        return theta.take(index, 2).replace_axis(1, *[1] * rank, rank)

    terms = [column(rank)]
    for axis, size in enumerate(sizes):
        steps = theta.arange(size, np.float64)
        count = steps.constant(size)
        if align_corners:
            spread = steps * 2 / (count - 1).binary("maximum", 1) - 1
        else:
            spread = (steps * 2 + 1) / count - 1
        terms.append(spread.cast(theta.dtype).along(1 + axis, rank + 2) * column(rank - 1 - axis))
    return functools.reduce(operator.add, terms)
