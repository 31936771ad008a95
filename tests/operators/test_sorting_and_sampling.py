"""argsort, grid_sample and rms_norm where small random cases do not reach."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from arrays import channels_last, ones


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_lines_sort_stably(dtype, axis):
    rng = np.random.default_rng(0)
    if dtype.startswith("float"):
        x = np.round(rng.standard_normal((300, 500)), 2).astype(dtype)
        x.flat[:3000:7] = np.resize([nan, -nan, inf, -inf, 0.0, -0.0], 429)
    else:
        limits = np.iinfo(dtype)
        x = rng.integers(limits.min, limits.max, (300, 500), dtype, endpoint=True)
    ranks = np.searchsorted(np.unique(x), x)
    for descending in (False, True):
        order = np.argsort(-ranks if descending else ranks, axis, kind="stable")
        out, indices = phi.argsort(x, axis, descending)
        assert_array_equal(indices, order)
        assert np.asarray(out).tobytes() == np.take_along_axis(x, order, axis).tobytes()
        for k in (3, 100):
            assert_array_equal(phi.topk(x, k, axis, descending).indices, order.take(range(k), axis))


@pytest.mark.unsanitized
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize(
    ("mode", "axes"),
    [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)],
)
def test_grid_sample_and_its_gradient_are_torchs(mode, axes, padding, aligned):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3, 5, 4, 9, 7)[: axes + 2])
    grid = rng.uniform(-5, 5, (*(3, 41, 19, 2)[: axes + 1], axes)) * rng.random()
    inputs = [torch.tensor(a, requires_grad=True) for a in (x, grid)]
    wanted = torch.nn.functional.grid_sample(*inputs, mode, padding, aligned)
    out_grad = rng.standard_normal(wanted.shape)
    wanted.backward(torch.tensor(out_grad))
    for image in (x, channels_last(x)):
        out = phi.grid_sample(image, grid, mode, padding, aligned)
        assert_allclose(out, wanted.detach(), atol=1e-11)
        gradients = phi.grid_sample_grad(image, grid, out_grad, mode, padding, aligned)
        for got, tensor in zip(gradients, inputs, strict=True):
            assert_allclose(got, tensor.grad, atol=1e-10)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize(
    ("padding", "wanted"),
    [
        ("zeros", [nan, 0, 0, 0, 0]),
        ("border", [nan, 3, 1, 3, 1]),
        ("reflection", [nan, nan, nan, 2, 2]),
    ],
)
def test_points_that_are_nowhere_or_far_away(mode, padding, wanted):
    x = np.array([[[[1, 2, 3]]]], "f")
    grid = np.array([[[(u, 0) for u in (nan, inf, -inf, 3e38, -3e38)]]], "f")
    assert_allclose(np.ravel(phi.grid_sample(x, grid, mode, padding)), wanted, rtol=1e-6)
    x_grad, _ = phi.grid_sample_grad(x, grid, ones(1, 1, 1, 5), mode, padding)
    assert np.isfinite(x_grad).all()


def test_nearest_rounds_half_to_even_in_the_precision_of_the_grid():
    x = np.arange(5, dtype="f").reshape(1, 1, 1, 5)
    grid = np.array([[[(u, 0) for u in (-0.6, -0.2, 0.2, 0.6)]]], "f")
    positions = ((grid[..., 0] + 1) * 5 - 1) / 2
    out = phi.grid_sample(x, grid, "nearest", align_corners=False)
    assert_array_equal(np.ravel(out), np.rint(positions).ravel())


@pytest.mark.usefixtures("backend")
def test_rms_norm_keeps_signs_and_survives_squares_that_overflow():
    y, invvar = phi.rms_norm(np.array([[-0.0, 0.0, 2, -2], [3e30, -3e30, 3e30, 3e30]], "f"), None)
    assert_allclose(y, [[0, 0, 2**0.5, -(2**0.5)], [1, -1, 1, 1]], rtol=1e-5)
    assert_array_equal(np.signbit(y)[0], [True, False, False, True])
    assert invvar.shape == (2,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi.rms_norm(ones(2, 3), None, [2]), r"normalized_shape is \[2\]"),
        (lambda: phi.rms_norm(ones(2, 3), ones(2)), r"scale has shape \[2\]"),
        (lambda: phi.argsort(ones(2, 3), 2), "axis is 2"),
        (lambda: phi.grid_sample(ones(1, 1, 2, 2), ones(1, 2, 2, 3)), r"expected \[1, H, W, 2\]"),
        (lambda: phi.grid_sample(ones(1, 1, 0, 2), ones(1, 2, 2, 2)), "expected pixels"),
        (lambda: phi.grid_sample(ones(1, 1, 2, 2), ones(1, 2, 2, 2), "area"), "mode is 'area'"),
    ],
)
def test_wrong_calls_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
