"""Resize."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.ir.sizes import scaled
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

# The transformations that our `resize` operator lacks.
_SAMPLED_HERE = ("tf_crop_and_resize", "tf_half_pixel_for_nn")
_HALF = Fraction(1, 2)
_ROUNDINGS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "floor": lambda places: places // 1,
    "ceil": lambda places: -(-places // 1),
    "round_prefer_floor": lambda places: -((_HALF - places) // 1),
    "round_prefer_ceil": lambda places: (places + _HALF) // 1,
}


class _Filter(NamedTuple):
    mode: str
    nearest_mode: str
    cubic_coeff_a: float
    exclude_outside: bool

    def sample(self, x: Operand, axis: int, places: NDArray[Any]) -> Operand:
        """`places` holds fractions, so that a tie is one."""
        last = int(x.shape[axis]) - 1
        if self.mode == "nearest":
            return x.take(_ROUNDINGS[self.nearest_mode](places).clip(0, last), axis)
        below, beyond = (places // 1).clip(-2, last + 1).astype(int), (places % 1).astype(float)
        offsets = np.array([0, 1] if self.mode == "linear" else [-1, 0, 1, 2])[:, None]
        sources, d, a = below + offsets, np.abs(offsets - beyond), self.cubic_coeff_a
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
        weights = 1 - d if self.mode == "linear" else np.where(d < 1, near, far)
        if self.exclude_outside:
            weights = np.where((sources >= 0) & (sources <= last), weights, 0)
        terms = []
        for source, weight in zip(sources.clip(0, last), weights / weights.sum(0), strict=True):
            # A sample without weight is not read, so its infinity makes no NaN.
            is_read = x.constant(weight != 0, bool).along(axis, x.rank)
            term = x.take(source, axis) * x.constant(weight).along(axis, x.rank)
            terms.append(term if weight.all() else is_read.choose(term, x.constant(0)))
        return sum(terms[1:], terms[0])


def _objection(attributes: Mapping[str, Any]) -> str | None:
    if attributes.get("coordinate_transformation_mode") in _SAMPLED_HERE:
        return only(mode=("nearest", "linear", "cubic"), antialias=(0,))(attributes)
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
    # Exact fractions need plain numbers.
    is_exact = (
        coordinate_transformation_mode in _SAMPLED_HERE or keep_aspect_ratio_policy != "stretch"
    )
    shape = tuple(map(int, x.shape)) if is_exact else x.shape
    if sizes and sizes.size:
        wanted = dict(zip(axes, map(int, sizes.ints()) if is_exact else sizes.ints(), strict=True))
        factors = {}
        if keep_aspect_ratio_policy != "stretch":
            choose = min if keep_aspect_ratio_policy == "not_larger" else max
            factor = choose(Fraction(size, shape[axis]) for axis, size in wanted.items())
            factors = dict.fromkeys(axes, float(factor))
            wanted = {axis: math.floor(factor * shape[axis] + _HALF) for axis in axes}
    elif scales and scales.size:
        factors = dict(zip(axes, map(float, scales.array().flat), strict=True))
        wanted = {axis: scaled(shape[axis], factors[axis]) for axis in axes}
    else:
        raise ArgumentValueError("neither scales nor sizes is given")

    method = _Filter(mode, nearest_mode, cubic_coeff_a, bool(exclude_outside))
    y = _as_floats(x) if x.is_integer and mode != "nearest" else x
    is_inside = np.ones((), bool)
    if coordinate_transformation_mode == "tf_crop_and_resize":
        whole = [0] * len(axes) + [1] * len(axes)
        bounds = list(map(_fraction_of, roi.array().tolist() if roi and roi.size else whole))
        for axis, start, end in zip(axes, bounds[: len(axes)], bounds[len(axes) :], strict=True):
            count, last = wanted[axis], shape[axis] - 1
            if start == 0 and end == 1 and count == shape[axis]:
                continue
            shares = _counting(count) / (count - 1) if count > 1 else _counting(count) + _HALF
            places = last * (start + shares * (end - start))
            column = places.reshape(-1, *[1] * (x.rank - axis - 1))
            is_inside = is_inside & (column >= 0) & (column <= last)
            y = method.sample(y, axis, places)
    elif coordinate_transformation_mode == "tf_half_pixel_for_nn":
        for axis in (axis for axis in axes if wanted[axis] != shape[axis]):
            of_sizes = Fraction(wanted[axis], shape[axis])
            factor = _fraction_of(factors[axis], of_sizes) if factors else of_sizes
            y = method.sample(y, axis, (_counting(wanted[axis]) + _HALF) / factor)
    else:
        y = y.apply(
            "resize",
            [wanted.get(axis, size) for axis, size in enumerate(shape)],
            [factors.get(axis, 1.0) for axis in range(x.rank)] if factors else [],
            coordinate_transformation_mode=coordinate_transformation_mode,
            antialias=bool(antialias),
            **method._asdict(),
        )
    if y.dtype != x.dtype:
        y = _as_integers(y, x.dtype, is_cut=mode == "linear" and not antialias)
    if is_inside.all():
        return y
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        extrapolation_value = min(max(int(extrapolation_value), limits.min), limits.max)
    return y.constant(is_inside, bool).choose(y, y.constant(extrapolation_value))


def _counting(count: int) -> NDArray[Any]:
    return np.asarray(np.arange(count).astype(object) * Fraction(1))


def _fraction_of(stored: float, *likely: Fraction) -> Fraction:
    """The simple fraction that a float32 stands for: 3/5 for 0.60000002."""
    exact = Fraction(stored)
    candidates = (*likely, *(exact.limit_denominator(1 << bits) for bits in range(24)), exact)
    return next(each for each in candidates if abs(each - exact) <= abs(exact) / (1 << 24))


def _as_floats(x: Operand) -> Operand:
    if x.dtype == np.int64:
        raise UnsupportedError("only 'nearest' resizes int64, whose digits no float would hold")
    return x.cast(np.float32 if x.dtype.itemsize == 1 else np.float64)


def _as_integers(y: Operand, dtype: np.dtype[Any], is_cut: bool) -> Operand:
    """ONNX Runtime cuts a plain linear result towards 0, and rounds the others."""
    limits = np.iinfo(dtype)
    if is_cut:
        # A whole number that rounding has left just short is not cut to the one below.
        y += y.apply("sign") * (4 * float(np.finfo(y.dtype).eps) * (limits.max - limits.min))
    else:
        y = y.apply("round")
    return y.apply("clip", float(limits.min), float(limits.max)).cast(dtype)
