"""One call of a registered kernel, on poisoned memory between guard zones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from phi_kernels import _native
from phi_kernels.conformance.calls import Outputs, as_arrays
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Arguments

# The first is NaN in every float dtype, and the second is huge.
POISONS = (0xFF, 0x7B)


class Observation(NamedTuple):
    outputs: Outputs  # copies on the host, the intermediate ones too
    implementation: str
    fell_back: bool


def observe(
    op: str, arguments: Arguments, poison: int = POISONS[0], busy_seconds: float = 0
) -> Observation:
    """With `busy_seconds`, the kernel is run again and again for that long, without the GIL."""
    seen = _native.observe(op, arguments, poison, busy_seconds)
    if seen["damage"]:
        raise Finding(Fault.OVERRUN, seen["damage"][0])
    fell_back = seen["backend"] != seen["requested"]
    return Observation(as_arrays(seen["outputs"], op, np.array), seen["kernel"], fell_back)
