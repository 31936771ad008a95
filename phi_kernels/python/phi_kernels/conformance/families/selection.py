"""Operators whose result has a size that depends on the data."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference


def _shape(draw: Draw) -> list[int]:
    """The long one spans several of the chunks that threads share."""
    return [3, 3001] if draw.chance(0.1) and not draw.gradient else draw.shape()


def _mask(draw: Draw, shape: list[int]) -> Array:
    return np.asarray(draw.rng.random(shape) < draw.pick((0.5, 0.05, 1.0, 0.0)))


def _nonzero_cases(draw: Draw) -> Arguments:
    shape = _shape(draw)
    values = draw.tensor(shape, non_finite=True)
    return {"condition": draw.cast(np.where(_mask(draw, shape), values, draw.cast(-0.0)))}


@reference("nonzero", _nonzero_cases, exact=True)
def nonzero(condition: Array) -> Array:
    return np.argwhere(condition)


def _masked_select_cases(draw: Draw) -> Arguments:
    shapes = [shape := _shape(draw), draw.broadcastable(shape)]
    x_shape, mask_shape = shapes[::-1] if draw.chance(0.3) else shapes
    return {"x": draw.tensor(x_shape, non_finite=True), "mask": _mask(draw, mask_shape)}


@reference("masked_select", _masked_select_cases, exact=True)
def masked_select(x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return np.asarray(x[mask])
