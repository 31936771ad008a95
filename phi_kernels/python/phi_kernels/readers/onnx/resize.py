"""Resize."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

# The transformations that our `resize` operator lacks.
_SAMPLED_HERE = ("tf_crop_and_resize", "tf_half_pixel_for_nn")
_ROUNDINGS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}


def _objection(attributes: Mapping[str, Any]) -> str | None:
    if attributes.get("coordinate_transformation_mode") in _SAMPLED_HERE:
        return only(mode=("nearest", "linear"), antialias=(0,))(attributes)
    return only(keep_aspect_ratio_policy=("stretch", "not_larger", "not_smaller"))(attributes)


@rule("Resize", since=11, refuse=_objection)
def resize(
    at: Site,
    x: Operand,
    roi: Operand | None = None,
    scales: Operand | None = None,
    sizes: Operand | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Operand:
    axes = [x.axis(axis) for axis in axes or range(x.rank)]
    factors: Mapping[int, float]
    if sizes and sizes.size:
        wanted = dict(zip(axes, sizes.ints(), strict=True))
        factors = {}
        if keep_aspect_ratio_policy != "stretch":
            choose = min if keep_aspect_ratio_policy == "not_larger" else max
            factor = choose(size / x.shape[axis] for axis, size in wanted.items())
            factors = dict.fromkeys(axes, factor)
            wanted = {axis: int(factor * x.shape[axis] + 0.5) for axis in axes}
    elif scales and scales.size:
        factors = dict(zip(axes, map(float, scales.array().flat), strict=True))
        # The product is rounded to float32, so that 10 times a stored 0.7 is 7.
        wanted = {axis: int(np.float32(factors[axis] * x.shape[axis])) for axis in axes}
    else:
        raise ArgumentValueError("neither scales nor sizes is given")
    if coordinate_transformation_mode == "tf_crop_and_resize":
        bounds = roi.array().tolist() if roi and roi.size else [0] * len(axes) + [1] * len(axes)
        is_inside = np.ones((), bool)
        for axis, start, end in zip(axes, bounds[: len(axes)], bounds[len(axes) :], strict=True):
            count, last = wanted[axis], x.shape[axis] - 1
            places = last * np.linspace(start if count > 1 else (start + end) / 2, end, count)
            column = places.reshape(-1, *[1] * (x.rank - axis - 1))
            is_inside = is_inside & (column >= 0) & (column <= last)
            x = _sample(x, axis, places, mode, nearest_mode)
        return x.constant(is_inside, bool).choose(x, x.constant(extrapolation_value))
    if coordinate_transformation_mode == "tf_half_pixel_for_nn":
        for axis in (axis for axis in axes if wanted[axis] != x.shape[axis]):
            factor = factors.get(axis, wanted[axis] / x.shape[axis])
            x = _sample(x, axis, (np.arange(wanted[axis]) + 0.5) / factor, mode, nearest_mode)
        return x
    return x.apply(
        "resize",
        [wanted.get(axis, size) for axis, size in enumerate(x.shape)],
        [factors.get(axis, 1.0) for axis in range(x.rank)] if factors else [],
        mode=mode,
        coordinate_transformation_mode=coordinate_transformation_mode,
        nearest_mode=nearest_mode,
        cubic_coeff_a=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
        antialias=bool(antialias),
    )


def _sample(x: Operand, axis: int, places: NDArray[Any], mode: str, rounding: str) -> Operand:
    places = places.clip(0, x.shape[axis] - 1)
    if mode == "nearest":
        return x.take(_ROUNDINGS[rounding](places), axis)
    below, above = x.take(np.floor(places), axis), x.take(np.ceil(places), axis)
    return below + (above - below) * x.constant(places % 1).along(axis, x.rank)
