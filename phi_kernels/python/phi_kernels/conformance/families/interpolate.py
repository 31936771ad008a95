"""Paddle's five interpolations, and ONNX's resize."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families.windows import FORMATS, image_shape

_SIZES = ("out_d", "out_h", "out_w")
_RANKS = {"linear": [1], "bilinear": [2], "bicubic": [2], "trilinear": [3], "nearest": [2, 3]}
_HALF = Fraction(1, 2)
_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "round_prefer_floor": lambda at: math.ceil(at - _HALF),
    "round_prefer_ceil": lambda at: math.floor(at + _HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
_COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)


def _pick(x: Array, axis: int, positions: Array) -> Array:
    return np.asarray(x.take(positions.astype(int), axis, mode="clip"))


def _mix(
    x: Array,
    axis: int,
    positions: Array,
    cubic: float | None,
    width: float = 1,
    inside: bool = False,
) -> Array:
    """Filters an axis whose edges are repeated, or with `inside` left out."""
    margin = math.ceil(2 * width) + 2
    samples = np.arange(-margin, max(x.shape[axis], math.ceil(positions.max())) + margin)
    d = np.abs(samples - positions[:, None]) / width
    if cubic is None:
        weights = np.maximum(1 - d, 0)
    else:
        near, far = np.polyval([cubic + 2, -cubic - 3, 0, 1], d), np.polyval([1, -5, 8, -4], d)
        weights = np.select([d <= 1, d < 2], [near, cubic * far])
    if inside:
        weights = weights * ((samples >= 0) & (samples < x.shape[axis]))
    weights = weights / weights.sum(1, keepdims=True)
    lines = np.moveaxis(_pick(x, axis, samples), axis, -1)
    # A sample without weight is not read, so its infinity makes no NaN.
    return np.stack([lines[..., row != 0] @ row[row != 0] for row in weights], axis)


def _interp_cases(draw: Draw, method: str) -> Arguments:
    rank = draw.pick(_RANKS[method])
    data_format, sides = draw.pick(FORMATS[2]), draw.integers(rank, 1, 4 if rank == 3 else 7)
    shape = image_shape(draw.batch(), draw.pick((1, 2, 3, 9)), sides, data_format)
    call = {
        "x": draw.tensor(shape, non_finite=method == "nearest"),
        "data_format": data_format,
        "align_corners": draw.chance(0.4),
        "align_mode": draw.integer(0, 1),
        **dict(zip(_SIZES, draw.integers(3, 1, 6 if rank == 3 else 11), strict=True)),
    }
    if draw.chance(0.4):
        factors = (2.0, 1.0, 1.5, 1.1) + (0.5, 0.7) * (min(sides) > 1)
        call["scale"] = [draw.pick(factors) for _ in range(1 if draw.chance(0.3) else rank)]
    return call


def interp(x: Array, scale: list[float], interp_method: str, **call: Any) -> Array:
    rank, first = x.ndim - 2, 1 if call["data_format"].endswith("C") else 2
    sides = x.shape[first : first + rank]
    factors = list(scale) * (rank if len(scale) == 1 else 1)
    sizes = [int(side * f) for side, f in zip(sides, factors, strict=False)]
    sizes = sizes or [call[name] for name in _SIZES[-rank:]]
    if tuple(sizes) == sides:
        return x
    shape = (*x.shape[:first], *sizes, *x.shape[first + rank :])
    if 0 in shape:
        return np.empty(shape, x.dtype)
    corners = call["align_corners"]
    for i, (side, size) in enumerate(zip(sides, sizes, strict=True)):
        ratio = 1 / factors[i] if factors else side / size
        ratio = (side - 1) / max(size - 1, 1) if corners else ratio
        ratio = 0 if size == 1 and rank == 2 else ratio
        if interp_method == "nearest":
            positions = (np.float32(ratio) * np.arange(size, dtype=np.float32)).astype(float)
            x = _pick(x, first + i, positions + 0.5 * corners)
            continue
        cubic = -0.75 if interp_method == "bicubic" else None
        shift = 0.5 if not corners and (cubic or call["align_mode"] == 0) else 0
        x = _mix(x, first + i, ratio * (np.arange(size) + shift) - shift, cubic)
    return x


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    x, rank = call["x"], call["x"].ndim - 2
    scale = list(call["scale"]) * (rank if len(call["scale"]) == 1 else 1)
    attributes = list({**call, "scale": scale}.values())[1:]
    return getattr(paddle._C_ops, f"{call['interp_method']}_interp")(
        x, None, None, None, *attributes
    )


for _method in _RANKS:
    reference(
        f"{_method}_interp",
        partial(_interp_cases, method=_method),
        terms=lambda call: 4 ** (call["x"].ndim - 2),
        exact=_method == "nearest",
        fixed=["interp_method"],
        paddle=_in_paddle,
    )(interp)


def _resize_cases(draw: Draw) -> Arguments:
    shape = draw.integers(draw.integer(0, 4), 1, 6)
    call: Arguments = {
        "x": draw.tensor(shape),
        "sizes": [draw.integer(1, 9) if draw.chance(0.6) else side for side in shape],
        "mode": draw.pick(("nearest", "linear", "cubic")) if is_float(draw.dtype) else "nearest",
        "coordinate_transformation_mode": draw.pick(_COORDINATES),
        "nearest_mode": draw.pick(list(_ROUNDINGS)),
        "cubic_coeff_a": draw.pick((-0.75, -0.5)),
        "exclude_outside": draw.chance(0.3),
        "antialias": draw.chance(0.3),
    }
    if draw.chance(0.4):
        pairs = zip(call["sizes"], shape, strict=True)
        call["scales"] = [(size + draw.pick((0, 0.3, 0.8))) / side for size, side in pairs]
    return call


def _positions(mode: str, side: int, size: int, scale: Fraction) -> list[Fraction]:
    def position(i: int) -> Fraction:
        centred = (i + _HALF) / scale - _HALF
        return {
            "half_pixel": centred,
            "half_pixel_symmetric": side * _HALF * (1 - size / (scale * side)) + centred,
            "pytorch_half_pixel": centred * (size > 1),
            "align_corners": Fraction(i * (side - 1), max(size - 1, 1)),
            "asymmetric": i / scale,
        }[mode]

    return list(map(position, range(size)))


def _simple_fraction(scale: float, of_sizes: Fraction) -> Fraction:
    """One that rounds to `scale`, in float32 if that holds it."""
    exact = Fraction(scale)
    slack = exact / 2 ** (24 if float(np.float32(scale)) == scale else 52)
    candidates = (of_sizes, *(exact.limit_denominator(2**bits) for bits in range(64)), exact)
    return next(each for each in candidates if abs(each - exact) <= slack)


@reference("resize", _resize_cases, terms=lambda call: 64, paddle="it is ONNX's operator")
def resize(x: Array, sizes: list[int], scales: list[float], mode: str, **call: Any) -> Array:
    if 0 in sizes:
        return np.empty(sizes, x.dtype)
    coordinates = call["coordinate_transformation_mode"]
    for axis, (side, size) in enumerate(zip(x.shape, sizes, strict=True)):
        factor = Fraction(scales[axis]) if scales else Fraction(size, side)
        if mode == "nearest":
            factor = _simple_fraction(float(factor), Fraction(size, side))
            exact = _positions(coordinates, side, size, factor)
            x = _pick(x, axis, np.array(list(map(_ROUNDINGS[call["nearest_mode"]], exact))))
            continue
        positions = np.array(_positions(coordinates, side, size, factor), float)
        cubic = call["cubic_coeff_a"] if mode == "cubic" else None
        width = max(float(1 / factor), 1) if call["antialias"] else 1
        x = _mix(x, axis, positions, cubic, width, call["exclude_outside"])
    return x
