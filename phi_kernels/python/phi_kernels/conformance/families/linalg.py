"""det."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference


def _cases(draw: Draw) -> Arguments:
    size, batch = draw.pick((1, 2, 3, 5, 8)), draw.integers(draw.integer(0, 2), 1, 3)
    return {"x": draw.tensor([*batch, size, size], ties=True)}


@reference("det", _cases, terms=lambda call: call["x"].shape[-1] ** 3)
def det(x: Array) -> Array:
    return np.asarray(np.linalg.det(x))
