"""Whether a device and Paddle's CPU gave the same answer."""

from __future__ import annotations

import math
from itertools import starmap

import numpy as np

from phi_kernels.conformance.calls import Outputs, tensors_in, widened
from phi_kernels.conformance.comparison import Values, check_shape, magnitudes, tolerance
from phi_kernels.conformance.draw import Array, as_dtype, is_float
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Reference

# Both sides round, and may round between their steps.
_FURTHER_TOLERANCES = 3
# Two samples of one distribution fail once in this many comparisons.
_ODDS = 1e9
_SPREADS = 4


def compare(got: Outputs, expected: Outputs, terms: float, precision: str) -> float:
    """The largest error as a multiple of the tolerance. Raises Finding if that is above 1."""
    worst, finest = 0.0, as_dtype(precision)
    finest = finest if is_float(finest) else as_dtype("float64")
    for label, values, want in _pairs(got, expected):
        if want.dtype.kind == "c":
            values, want = (np.stack([x.real, x.imag], -1) for x in (values, want))
        allowance: float | Array = 0
        if is_float(want.dtype):
            share = max(tolerance(want.dtype, terms), tolerance(finest, terms))
            finite = np.nan_to_num(want.astype(np.float64), posinf=0, neginf=0)
            allowance = _FURTHER_TOLERANCES * share * magnitudes(finite, terms)
        reference = Reference(
            "", np.asarray, terms=lambda _: terms, allowance=lambda call: call["allowance"]
        )
        outputs, dtypes = widened({label: want}), {label: want.dtype}
        expectation = Values(reference, {"allowance": allowance}, outputs, dtypes, finest)
        worst = max(worst, expectation.judge({label: values}))
    return worst


def compare_samples(got: Outputs, expected: Outputs, spread: float) -> float:
    """The same for random results, by the two-sample Kolmogorov-Smirnov test.

    That test takes the elements to be independent. `spread`, the largest `distance` between the
    CPU's own samples, widens it where they are not.
    """
    worst = 0.0
    for label, values, want in _pairs(got, expected):
        if not np.isfinite(values).all():
            raise Finding(Fault.VALUES, f"{label} holds NaN or an infinity")
        if want.size:
            point, share, due = _furthest_apart(values, want)
            bound = max(math.sqrt(math.log(2 * _ODDS) / want.size), _SPREADS * spread)
            worst = max(worst, abs(share - due) / bound)
            if worst > 1:
                found = f"{share:.0%} of {label} is at most {point:.4g}"
                raise Finding(Fault.VALUES, f"{found}; expected {due:.0%}")
    return worst


def distance(first: Outputs, second: Outputs) -> float:
    pairs = ((x, second[label]) for label, x in first.items() if x.size and second[label].size)
    return max((abs(a - b) for _, a, b in starmap(_furthest_apart, pairs)), default=0)


def _furthest_apart(*samples: Array) -> tuple[float, float, float]:
    """The point at which two distribution functions differ most, and their values there."""
    ordered = [np.sort(np.real(x).astype(np.float64), None) for x in samples]
    points = np.concatenate(ordered)
    first, second = (np.searchsorted(x, points, "right") / x.size for x in ordered)
    at = np.abs(first - second).argmax()
    return float(points[at]), float(first[at]), float(second[at])


def _pairs(got: Outputs, expected: Outputs) -> list[tuple[str, Array, Array]]:
    found, pairs = dict(tensors_in(got)), []
    for label, want in tensors_in(expected):
        values = check_shape(label, found.get(label), want.shape)
        if values.dtype != want.dtype:
            raise Finding(Fault.META, f"{label} is {values.dtype}; expected {want.dtype}")
        pairs.append((label, values, want))
    return pairs
