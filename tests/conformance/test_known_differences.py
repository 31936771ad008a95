"""A known difference from Paddle excuses only what it can cause."""

import dataclasses

import numpy as np
import pytest

from phi_kernels.conformance import Crashes, Fault, make_case
from phi_kernels.conformance.findings import Finding
from phi_kernels.conformance.known_differences import known_crash, known_difference


def first_case(op, fits, dtype="float32"):
    cases = (make_case(op, 0, number, dtype, extras=False) for number in range(500))
    return next(case for case in cases if fits(case.arguments["x"]))


def reason_for(case, out):
    """Of a Paddle that answers `out`, which must be wrong."""
    with pytest.raises(Finding) as caught, np.errstate(all="ignore"):
        case.expectation.judge({"out": out})
    return known_difference(case, caught.value, {"out": out})


def test_a_nan_excuses_only_the_elements_that_depend_on_it():
    case = first_case("relu", lambda x: np.isnan(x).any() and (np.isfinite(x) & (x > 0.1)).any())
    x = case.arguments["x"]
    drops_nan = np.fmax(x, 0)
    assert reason_for(case, drops_nan) == "NaN and infinities follow NumPy"
    assert reason_for(case, drops_nan * 2) is None
    assert reason_for(case, np.full_like(x, np.nan)) is None
    assert reason_for(case, drops_nan[..., None]) is None
    assert reason_for(case, drops_nan.astype(np.float64)) is None
    assert known_difference(case, Finding(Fault.ERROR, "refused"), None) is None
    assert known_crash(case) is None


def test_an_empty_tensor_excuses_only_a_refusal():
    case = first_case("relu", lambda x: x.size == 0)
    assert "empty" in known_difference(case, Finding(Fault.ERROR, "refused"), None)
    assert reason_for(case, np.zeros(1, np.float32)) is None
    assert known_crash(case) is None


@pytest.mark.parametrize(("op", "is_excused"), [("elu", True), ("tanh", False)])
def test_float32_digits_are_excused_only_where_there_is_a_real_attribute(op, is_excused):
    case = first_case(op, lambda x: x.size > 8 and (abs(x) < 10).all(), "float64")
    rounded = case.expected["out"].astype(np.float32).astype(np.float64)
    assert (reason_for(case, rounded) is not None) == is_excused
    assert reason_for(case, rounded + 0.001) is None


@pytest.mark.parametrize(("reason", "crash"), [("why", None), (Crashes("why"), "why")])
def test_a_listed_reason_excuses_a_crash_only_if_it_says_so(reason, crash):
    case = make_case("relu", 0, 0)
    reference = dataclasses.replace(case.reference, differs=lambda call: reason)
    case = dataclasses.replace(case, reference=reference)
    assert known_crash(case) == crash
    assert known_difference(case, Finding(Fault.VALUES, ""), None) == "why"
    assert known_difference(case, Finding(Fault.INPUT_CHANGED, ""), None) is None
