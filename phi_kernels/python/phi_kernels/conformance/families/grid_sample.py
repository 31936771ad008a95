"""grid_sample."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference

_WIDTHS = {"bilinear": 2, "nearest": 1, "bicubic": 4}


def _cases(draw: Draw) -> Arguments:
    axes, batch = draw.pick((2, 2, 3)), draw.batch()
    reach = draw.pick((1, 1.5, 6))
    image = [batch, draw.pick((1, 2, 3, 17)), *draw.integers(axes, 1, 6)]
    return {
        "x": draw.tensor(image, non_finite=True),
        "grid": draw.tensor([batch, *draw.integers(axes, 1, 4), axes], -reach, reach, ties=True),
        "mode": draw.pick(tuple(_WIDTHS)),
        "padding_mode": draw.pick(("zeros", "border", "reflection")),
        "align_corners": not draw.chance(0.5),
    }


def _reflected(position: Array, size: int, align_corners: bool) -> Array:
    """Folded into the axis by mirrors at -1 and 1 of the grid."""
    low, extent = (0, size - 1) if align_corners else (-0.5, size)
    if extent == 0:
        return np.zeros_like(position)
    return np.asarray(low + extent - abs((position - low) % (2 * extent) - extent))


def _cubic(d: Array) -> Array:
    return np.asarray(
        np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    )


def _taps(coordinate: Array, size: int, call: Arguments) -> list[tuple[Array, Array]]:
    """The indices and weights along one axis. Only an index for zeros lies outside it."""
    aligned, padding, width = call["align_corners"], call["padding_mode"], _WIDTHS[call["mode"]]
    position = (coordinate + 1) / 2 * (size - aligned) - (0 if aligned else 0.5)

    def padded(at: Array) -> Array:
        at = _reflected(at, size, aligned) if padding == "reflection" else at
        return np.asarray(np.rint(at if padding == "zeros" else at.clip(0, size - 1)), int)

    if width == 1:
        return [(padded(position), np.ones_like(position))]
    places = [np.floor(position) + 1 - width // 2 + i for i in range(width)]
    weigh = _cubic if width == 4 else lambda distance: 1 - distance
    return [(padded(place), weigh(abs(position - place))) for place in places]


def _terms(call: Arguments) -> int:
    return int(_WIDTHS[call["mode"]] ** (call["x"].ndim - 2) * max(call["x"].shape[1:]))


def _differs(call: Arguments) -> str | None:
    if call["mode"] == "bicubic":
        return "Paddle has no bicubic mode"
    if call["padding_mode"] != "zeros" and not np.isfinite(call["x"]).all():
        return "Paddle multiplies the pixel next to the border by 0"
    if "out_grad" in call and call["padding_mode"] != "zeros" and (call["grid"] % 1 == 0).any():
        return "Paddle's slope on the last pixel's centre is that towards a zero"
    return None


@reference("grid_sample", _cases, terms=_terms, differs=_differs)
def grid_sample(x: Array, grid: Array, **call: Any) -> Array:
    sizes, pixels = x.shape[2:], np.moveaxis(x, 1, -1)
    sample = np.indices(grid.shape[:-1])[0]
    out = np.zeros((*sample.shape, x.shape[1]))
    axes = [_taps(grid[..., -1 - axis], size, call) for axis, size in enumerate(sizes)]
    for taps in itertools.product(*axes):
        indices = [index for index, _ in taps]
        clipped = [index.clip(0, size - 1) for index, size in zip(indices, sizes, strict=True)]
        inside = np.asarray(np.equal(indices, clipped).all(0))
        weight = np.asarray(math.prod(weight for _, weight in taps))
        out += np.where(inside[..., None], weight[..., None] * pixels[sample, *clipped], 0)
    return np.moveaxis(out, -1, 1)
