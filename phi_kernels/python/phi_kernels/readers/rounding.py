"""A model's operator on 16-bit floats computes in float32, and rounds its result once.

Each of our kernels does so by itself. A rule that chains several would round between them, where a
sum of squares overflows or a difference loses its digits. So an `Operand` counts how often it was
rounded to 16 bits, and a rule whose result was rounded twice is applied again, to float32 operands.
Nothing reads the steps of the first try, so they are dropped with the other dead code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phi_kernels.ir.graph import leaves, map_leaves
from phi_kernels.readers.operand import Operand

Results = Sequence[Operand | None]


def rounded_once(lower: Callable[[Any], Results], operands: Any) -> Results:
    """`lower(operands)`. They may be in lists and dicts, among other things."""
    results = lower(operands)
    is_rounded_twice = any(each and each.is_half and each.roundings > 1 for each in results)
    if is_rounded_twice and any(each.is_half for each in leaves(operands, Operand)):
        wide = lower(map_leaves(operands, Operand, _widened))
        pairs = zip(results, wide, strict=True)
        results = [first and second and second.cast(first.dtype) for first, second in pairs]
    # The next operator starts its own count.
    return [each and Operand(each.builder, each.value) for each in results]


def _widened(operand: Operand) -> Operand:
    return operand.cast(np.float32) if operand.is_half else operand
