"""Whether a device and Paddle's CPU gave the same answer."""

from __future__ import annotations

import math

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


def compare_samples(got: Outputs, expected: Outputs) -> float:
    """The same for random results, by the two-sample Kolmogorov-Smirnov test."""
    worst = 0.0
    for label, values, want in _pairs(got, expected):
        if not want.size:
            continue
        first, second = (np.sort(np.real(x).astype(np.float64), None) for x in (values, want))
        if not np.isfinite(first).all():
            raise Finding(Fault.VALUES, f"{label} holds NaN or an infinity")
        points = np.concatenate([first, second])
        shares = [np.searchsorted(x, points, "right") / x.size for x in (first, second)]
        at = int(np.abs(shares[0] - shares[1]).argmax())
        error = abs(shares[0][at] - shares[1][at]) / math.sqrt(math.log(2 * _ODDS) / want.size)
        if error > 1:
            found = f"{shares[0][at]:.0%} of {label} is at most {points[at]:.4g}"
            raise Finding(Fault.VALUES, f"{found}; expected {shares[1][at]:.0%}")
        worst = max(worst, error)
    return worst


def _pairs(got: Outputs, expected: Outputs) -> list[tuple[str, Array, Array]]:
    found, pairs = dict(tensors_in(got)), []
    for label, want in tensors_in(expected):
        values = check_shape(label, found.get(label), want.shape)
        if values.dtype != want.dtype:
            raise Finding(Fault.META, f"{label} is {values.dtype}; expected {want.dtype}")
        pairs.append((label, values, want))
    return pairs
