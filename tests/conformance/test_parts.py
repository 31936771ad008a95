"""Drawing, shrinking, tolerances and finite differences, without a child process."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from phi_kernels.conformance import Draw, Fault, make_case
from phi_kernels.conformance.calls import as_reference_sees, evaluate
from phi_kernels.conformance.cases import numbers_that_vary, quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.comparison import tolerance
from phi_kernels.conformance.findings import Finding
from phi_kernels.conformance.gradients import Slopes, measure_slopes
from phi_kernels.conformance.layouts import LAYOUTS, Inputs
from phi_kernels.conformance.shrinking import shrink

FLOAT64 = np.dtype(float)


def test_a_case_is_drawn_again_from_its_choices():
    for number in range(10):
        case = make_case("conv2d", 3, number)
        again = make_case("conv2d", 3, number, choices=case.choices)
        assert str(again) == str(case) and again.conditions == case.conditions
        assert_array_equal(again.expected["out"], case.expected["out"])
    assert str(make_case("conv2d", 4, 0)) != str(make_case("conv2d", 3, 0))


def test_cases_reach_the_edges():
    cases = [make_case("softmax", 0, number) for number in range(300)]
    inputs = [case.arguments["x"] for case in cases]
    assert any(x.ndim == 0 for x in inputs) and any(x.size == 0 for x in inputs)
    assert any(np.isnan(x).any() for x in inputs) and any(np.isinf(x).any() for x in inputs)
    assert {case.conditions.layouts[0] for case in cases} == set(LAYOUTS)


def test_cases_are_added_until_every_attribute_has_varied():
    numbers, unvaried = numbers_that_vary("pool2d", 0, 2, "float32", extras=False)
    calls = [make_case("pool2d", 0, number, extras=False).arguments for number in numbers]
    assert unvaried == [] and numbers[:2] == [0, 1] and len(numbers) <= 12
    for name in set(calls[0]) - {"x"}:
        assert len({repr(call[name]) for call in calls}) > 1, name


def test_shrinking_finds_the_smallest_failure():
    def fails(choices):
        draw = Draw([0], replay=choices)
        sizes = draw.integers(draw.integer(0, 9), 0, 99)
        return tuple(draw.choices) if any(size >= 10 for size in sizes) else None

    assert shrink((5, 3, 7, 80, 2, 61), fails, lambda: True) == (1, 10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_keeps_the_values(layout):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    arranged = np.asarray(Inputs({"x": x}, {"x": layout}, None).arguments["x"])
    assert_array_equal(arranged, x)
    plain = arranged.flags.c_contiguous and arranged.ctypes.data % 64 == 0
    assert plain == (layout in ("row-major", "constant"))


def test_the_tolerance_follows_dtype_and_reduction_length():
    dtypes = "float64", "float32", "float16", "bfloat16"
    assert sorted(dtypes, key=tolerance) == list(dtypes) and tolerance("int32") == 0
    assert tolerance("float32") < 4e-6 and tolerance("float64") < 8e-15
    assert tolerance("float32", 100) == pytest.approx(10 * tolerance("float32"), rel=0.05)


@pytest.mark.parametrize("wrong", [nan, inf, 1.001])
def test_one_wrong_element_fails(wrong):
    case = make_case("add", 0, 0, choices=[])
    out = case.expected["out"].astype(np.float32)
    assert case.expectation.judge({"out": out}) < 0.1
    with quietly(), pytest.raises(Finding) as raised:
        case.expectation.judge({"out": np.asarray(out * np.float32(wrong))})
    assert raised.value.fault is Fault.VALUES


@pytest.mark.parametrize(("at_zero", "passes"), [(-1, True), (0, True), (1, True), (1.01, False)])
def test_a_kink_admits_the_slopes_between_its_sides(at_zero, passes):
    def forward(call):
        return {"out": np.abs(call["x"])}

    call, weights = {"x": np.array([-2.0, 0, 3])}, {"out": np.ones(3)}
    rng = np.random.default_rng(0)
    measured = measure_slopes(forward, call, forward(call), weights, {"dx": "x"}, {}, 1, rng)
    slopes, gradient = Slopes(measured, {"dx": FLOAT64}, FLOAT64), np.array([-1.0, at_zero, 1])
    if passes:
        assert slopes.judge({"dx": gradient}) < 0.1
    else:
        with pytest.raises(Finding, match=r"dx\[1\] is 1.01"):
            slopes.judge({"dx": gradient})


def image(side):
    return np.ones((1, 1, side, side))


POOL = dict(strides=[2, 2], paddings=[1, 1], ceil_mode=True)
INCLUSIVE = dict(pooling_type="avg", exclusive=False, **POOL)
LOWEST = np.finfo(float).min


@pytest.mark.parametrize(
    ("op", "call", "last_row"),
    [
        ("pool2d", dict(x=image(5), kernel_size=[2, 2], **POOL), [LOWEST] * 4),
        ("pool2d", dict(x=image(5), kernel_size=[2, 2], **INCLUSIVE), [0] * 4),
        ("pool2d", dict(x=image(4), kernel_size=[3, 3], **INCLUSIVE), [1 / 3, 1 / 2, 1 / 4]),
        ("pool2d", dict(x=image(2) * -inf, kernel_size=[2, 2], strides=[2, 2]), [-inf]),
        ("pool2d", dict(x=image(2) * [nan, 1], kernel_size=[2, 2], strides=[2, 2]), [nan]),
        (
            "conv2d",
            dict(input=image(5), filter=image(3), padding_algorithm="SAME", dilations=[2, 2]),
            [4, 6, 6, 6, 4],
        ),
        ("relu", dict(x=np.array([nan, -inf])), [nan, 0]),
        ("softmax", dict(x=np.array([0, -inf, 0])), [0.5, 0, 0.5]),
        ("softmax", dict(x=np.array([inf, 1, 2])), [nan] * 3),
        ("log_softmax", dict(x=np.array([0, -100.0])), [0, -100]),
    ],
)
def test_the_references_give_the_documented_answers(op, call, last_row):
    """So any backend that conforms gives them, also one that the other tests cannot reach."""
    with quietly():
        out = evaluate(references_for(op, "float32")[0], as_reference_sees(op, call))["out"]
    assert_allclose(out.reshape(-1, out.shape[-1])[-1], last_row)
