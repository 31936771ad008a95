import numpy as np
import pytest

import phi_kernels as phi

NOTE = "the filter's gradient by winograd4"


def inputs(batch, channels, outputs, height, width, paddings):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((batch, channels, height, width), np.float32)
    w = rng.standard_normal((outputs, channels, 3, 3), np.float32)
    return x, w, rng.standard_normal(phi.conv2d(x, w, paddings=paddings).shape, np.float32)


def by_winograd(*arrays, paddings):
    call = {"paddings": paddings, "conv_algorithm": "winograd4"}
    explanation = phi.explain(phi.conv2d_grad, *arrays, **call)
    if any("needs AVX2" in reason for reason in explanation.rejected):
        pytest.skip("it needs AVX2")
    return np.asarray(phi.conv2d_grad(*arrays, **call).filter_grad), explanation.notes


@pytest.mark.parametrize(
    "case",
    [
        (1, 1, 1, 3, 3, 0),
        (2, 16, 32, 7, 7, 1),
        (3, 70, 19, 9, 6, [2, 0, 1, 2]),
        (5, 17, 66, 23, 21, 1),
    ],
)
def test_winograd_agrees_with_float64(case):
    arrays = inputs(*case)
    found, notes = by_winograd(*arrays, paddings=case[-1])
    exact = phi.conv2d_grad(*(a.astype(float) for a in arrays), paddings=case[-1]).filter_grad
    assert NOTE in notes
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-5 * abs(np.asarray(exact)).max())


def test_only_the_taps_that_meet_an_infinity_are_not_finite():
    x, w, dy = inputs(2, 16, 16, 8, 8, 0)
    x[0, 3, 0, 0] = np.inf
    found, _ = by_winograd(x, w, dy, paddings=0)
    assert np.argwhere(~np.isfinite(found)).tolist() == [[k, 3, 0, 0] for k in range(16)]
