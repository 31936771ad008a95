"""Cases at the edges of a dtype, where a careless rewrite gives another answer."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

pytestmark = pytest.mark.usefixtures("backend")
halves = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])


def both_ways(function, *inputs, **extras):
    """The result with every pass and with none, as float64, and the first plan's operators."""
    results = []
    for optimize in (False, True):
        program = phi.capture(function, *inputs, optimize=optimize).with_extras(**extras)
        feeds = {spec.name: x for spec, x in zip(program.inputs, inputs, strict=True)}
        results.insert(0, program.run(feeds)["out"].numpy().astype(np.float64))
    return *results, [step.op for step in program.explain(feeds).steps]


@halves
@pytest.mark.parametrize("factor", [1e-5, 0.3, 700])
def test_a_factor_is_not_rounded_into_16_bit_weights(normal, half, factor):
    x, w = (30 * normal(1, 16, 6, 6)).astype(half), (0.01 * normal(8, 16, 3, 3)).astype(half)
    fused, apart, _ = both_ways(lambda x: phi.conv2d(x, w) * np.array(factor, half), x)
    assert_array_equal(fused, apart)


@halves
def test_batch_norm_is_not_rounded_into_16_bit_weights(normal, half):
    x, w = normal(1, 4, 5, 5, dtype=half), (0.01 * normal(3, 4, 3, 3)).astype(half)
    statistics = [np.full(3, value, half) for value in (0, 5e4, 0.003, 0)]
    fused, apart, _ = both_ways(
        lambda x: phi.batch_norm(phi.conv2d(x, w), *statistics, is_test=True).out, x
    )
    assert_array_equal(fused, apart)


@halves
def test_what_16_bits_hold_exactly_is_folded(half):
    x, w = np.ones((1, 1, 2, 2), half), np.full((1, 1, 1, 1), -4096, half)
    bias, one, two = np.array([4096], half), np.array(1, half), np.array(2, half)
    fused, apart, ops = both_ways(lambda x: (phi.conv2d(x, w, Bias=bias) + one) * two, x)
    assert ops == ["conv2d"]
    assert (fused == 2).all() and (apart == 2).all()  # A 16-bit bias of 4097 would give 0.


@pytest.mark.parametrize(
    ("pixels", "weights", "factor"),
    [
        ([1e30, 0], [1e-30, 1e-30], 1e-20),  # The weights would be 0.
        ([np.inf, 1], [1e-30, 1], 1e-20),  # One would be 0, and meet an infinity.
        ([1e30, 1e30], [1.2345e-38, 0], 1e-5),  # One would be subnormal.
        ([1e-10, 0], [1e36, 1e36], 1e4),  # They would be infinite.
        ([1e20, 1e20], [2, -1], 1e30),  # Their products would be, with both signs.
        ([1, 0], [1, 1], np.inf),
        ([np.inf, 1], [1, 1], 0),
    ],
)
def test_a_float32_fold_leaves_no_range(pixels, weights, factor):
    x, w = (np.float32(each).reshape(1, 2, 1, 1) for each in (pixels, weights))
    fused, apart, _ = both_ways(lambda x: phi.conv2d(x, w) * np.float32([factor]), x)
    assert_allclose(fused, apart, rtol=1e-6)


def test_a_folded_bias_does_not_overflow():
    x, w = np.full((1, 1, 1, 1), -1e38, np.float32), np.ones((1, 1, 1, 1), np.float32)
    fused, apart, _ = both_ways(lambda x: phi.conv2d(x, w, Bias=np.float32([1e38])) * 8, x)
    assert fused.item() == apart.item() == 0


def test_attention_leaves_a_factor_that_keeps_the_scores_finite(normal):
    def function(q, k, v):
        return phi.softmax(phi.matmul(q * 1e-25, k * 1e-25, transpose_y=True)) @ v

    fused, apart, ops = both_ways(function, 1e25 * normal(8, 4), 1e25 * normal(8, 4), normal(8, 3))
    assert "grouped_attention" in ops and np.isfinite(apart).all()
    assert_allclose(fused, apart, atol=1e-5)


def test_adding_zero_clears_the_sign_of_a_zero():
    x = np.float32([-0.0, 2])
    for function in (lambda x: phi.reciprocal(x + 0), lambda x: phi.reciprocal(phi.scale(x, 1, 0))):
        assert both_ways(function, x)[0].tolist() == [np.inf, 0.5]
    assert both_ways(lambda x: phi.relu(x) + 0, x)[2] == ["relu"]


def test_a_leaky_relu_without_a_slope_still_multiplies():
    x, w = np.full((1, 1, 1, 1), -np.inf, np.float32), np.ones((1, 1, 1, 1), np.float32)
    fused, apart, _ = both_ways(lambda x: phi.leaky_relu(phi.conv2d(x, w), 0), x)
    assert_array_equal(fused, apart)


@pytest.mark.parametrize("extras", [{"fuse_activation": "abs"}, {"fuse_alpha": 0.5}])
def test_a_programs_extras_are_for_the_operators_of_its_graph(normal, extras):
    w, bias, linear = normal(3, 3, 1, 1), normal(3, 1, 1), normal(4, 4)

    def function(x):
        return phi.relu(phi.conv2d(x, w) + bias) @ linear + linear[0]

    fused, apart, _ = both_ways(function, normal(2, 3, 4, 4), **extras)
    assert_allclose(fused, apart, atol=1e-5)


def test_a_step_that_rounds_to_bfloat16_goes_on_rounding(normal):
    w = normal(3, 3, 1, 1)
    fused, apart, ops = both_ways(
        lambda x: phi.relu6(phi.conv2d(x, w), onednn_data_type="bfloat16"), normal(1, 3, 4, 4)
    )
    assert ops == ["conv2d", "relu6"]
    assert_array_equal(fused, apart)
