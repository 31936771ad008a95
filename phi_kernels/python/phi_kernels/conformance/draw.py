"""Seeded random choices that are recorded, so that a case can be replayed and shrunk."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

import ml_dtypes
import numpy as np
from numpy.random import default_rng
from numpy.typing import ArrayLike, DTypeLike, NDArray

T = TypeVar("T")
Array = NDArray[Any]

FLOATS = ("float32", "float64", "bfloat16", "float16")
# On both sides of the SIMD widths.
SIZES = (1, 2, 3, 5, 8, 16, 17, 24, 32, 40)
_NON_FINITE = ([np.nan], [-np.inf], [np.inf], [np.nan, np.inf, -np.inf])


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == ml_dtypes.bfloat16


class Discarded(Exception):
    """The choices so far lead to no valid call."""


class Draw:
    """What a case generator draws from. A failure shrinks towards each method's first option."""

    def __init__(
        self,
        seeds: Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        gradient: bool = False,
        extras: bool = True,
        replay: Sequence[int] | None = None,
        attempt: int = 0,
    ) -> None:
        self.dtype = as_dtype(dtype)  # of the kernel under test
        self.gradient = gradient  # whether the call feeds a gradient operator
        self.extras = extras and not gradient  # whether result-changing extras may be added
        self.gradient_extras = extras and gradient  # the same, for those that the gradient lists
        self.rng = default_rng(seeds)  # for the elements of tensors only
        self.choices: list[int] = []
        self._replay = replay
        self._random = random.Random(int(self.rng.integers(1 << 62)) + attempt)

    def _choose(self, fresh: int, most: int) -> int:
        at = len(self.choices)
        if self._replay is not None:
            fresh = min(self._replay[at], most) if at < len(self._replay) else 0
        self.choices.append(fresh)
        return fresh

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + self._choose(self._random.randint(0, high - low), high - low)

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def chance(self, probability: float) -> bool:
        return bool(self._choose(int(self._random.random() < probability), 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def real(self, low: float, high: float) -> float:
        return low + (high - low) * self.integer(0, 16) / 16

    def permutation(self, count: int) -> list[int]:
        left = list(range(count))
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(count)]

    def axis(self, rank: int) -> int:
        """Counted from either end. A 0-d tensor has the axes 0 and -1."""
        rank = max(rank, 1)
        return self.integer(0, rank - 1) - rank * self.chance(0.4)

    def axes(self, rank: int, least: int = 0) -> list[int]:
        """Distinct, in any order, and counted from either end."""
        chosen = self.permutation(rank)[: self.integer(least, rank)]
        return [axis - rank * self.chance(0.3) for axis in chosen]

    def size(self) -> int:
        return self.pick(SIZES)

    def batch(self) -> int:
        """1 to 3, and now and then 0."""
        return 0 if self.chance(0.04) else self.integer(1, 3)

    def shape(self, least_axes: int = 0, most_axes: int = 4, *, empty: bool = True) -> list[int]:
        """Short axes and one longer, which is now and then 0 unless `empty` is false."""
        shape = self.integers(self.integer(least_axes, most_axes), 1, 4)
        if shape:
            longer = self.pick((*SIZES, 67, 131, 0 if empty else 1))
            shape[self.integer(0, len(shape) - 1)] = longer
        return shape

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to this one."""
        if not self.chance(0.6):
            return list(shape)
        return [1 if self.chance(0.4) else size for size in shape[self.integer(0, len(shape)) :]]

    def tensor(
        self,
        shape: Sequence[int],
        low: float | None = None,
        high: float | None = None,
        *,
        scale: float = 1,
        non_finite: bool = False,
        ties: bool = False,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Values of the kernel's dtype: uniform between `low` and `high`, or else normal.

        Integers default to -9..9. With `non_finite`, some cases hold NaN and infinities, but none
        for a gradient. With `ties`, some cases hold whole numbers only.
        """
        dtype = self.dtype if dtype is None else as_dtype(dtype)
        if (low is None) != (high is None):
            raise ValueError("Draw.tensor takes both of low and high, or neither")
        if not is_float(dtype):
            if low is None or high is None:
                low, high = (0, 1) if dtype.kind == "b" else (-9, 9)
            least = int(np.ceil(max(low, 0) if dtype.kind in "ub" else low))
            return np.array(self.rng.integers(least, int(np.floor(high)) + 1, tuple(shape)), dtype)
        if low is None or high is None:
            values = np.array(self.rng.standard_normal(tuple(shape)) * scale)
        else:
            values = np.array(self.rng.uniform(low, high, tuple(shape)))
        if ties and self.chance(0.25):
            values = np.array(np.round(values) if low is None else np.round(values).clip(low, high))
        if non_finite and not self.gradient and self.chance(0.2):
            specials, share = self.pick(_NON_FINITE), self.pick((0.02, 0.3, 0.9))
            for special in specials if values.size else ():
                values[self.rng.random(values.shape) < share] = special
                values.flat[self.rng.integers(values.size)] = special
        return values.astype(dtype)

    def indices(self, shape: Sequence[int], size: int, dtype: DTypeLike | None = None) -> Array:
        """Positions along an axis of this size, as int64 or int32."""
        dtype = self.pick(("int64", "int32")) if dtype is None else dtype
        return self.tensor(shape, 0, max(size - 1, 0), dtype=dtype)

    def cast(self, values: ArrayLike) -> Array:
        """To the kernel's dtype, which arithmetic on a drawn tensor may have lost."""
        return np.array(values).astype(self.dtype)

    def discard(self) -> NoReturn:
        """Gives up on these choices; the case is drawn again."""
        raise Discarded
