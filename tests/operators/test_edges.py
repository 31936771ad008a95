"""The answers at the edges, where other libraries disagree. They hold on every backend."""

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from arrays import ones
from phi_kernels.conformance.comparison import TOLERANCE

pytestmark = pytest.mark.usefixtures("backend")


def floats(values):
    return np.array(values, np.float32)


def test_same_padding_resets_dilation_and_warns():
    x = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    with pytest.warns(UserWarning, match="conv2d.*SAME.*dilations"):
        y = phi.conv2d(x, ones(1, 1, 3, 3), padding_algorithm="SAME", dilations=2)
    assert_array_equal(y[0, 0, 0], [12, 21, 27, 33, 24])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("kind", "exclusive"), [("max", True), ("avg", True), ("avg", False)])
def test_a_window_without_real_elements_stays(kind, exclusive, dtype):
    x = np.ones((1, 1, 5, 5), dtype)
    attrs = dict(kernel_size=2, paddings=1, ceil_mode=True, pooling_type=kind, exclusive=exclusive)
    y = phi.pool2d(x, **attrs).numpy()
    assert y.shape == (1, 1, 4, 4) and y[0, 0, 1, 1] == 1
    empty = np.finfo(dtype).min if kind == "max" else 0
    assert_array_equal([y[0, 0, 3], y[0, 0, :, 3]], np.full((2, 4), empty))
    dy = np.ones_like(y)
    dy[..., :3, :3] = 0
    assert not np.any(phi.pool2d_grad(x, y, dy, **attrs))


def test_an_inclusive_average_counts_padding_but_not_the_overhang():
    attrs = dict(ceil_mode=True, exclusive=False, pooling_type="avg")
    assert_array_equal(phi.pool2d(ones(1, 1, 5, 5), 2, 2, **attrs), ones(1, 1, 3, 3))
    v = [2 / 3, 1, 1 / 2]
    assert_allclose(phi.pool2d(ones(1, 1, 4, 4), 3, 2, 1, **attrs)[0, 0], np.outer(v, v), 1e-6)
    uneven = phi.pool2d(ones(1, 1, 1, 5), [1, 4], [1, 3], [0, 0, 0, 1], **attrs)
    assert_allclose(uneven[0, 0, 0], [1, 2 / 3], 1e-6)


def test_adaptive_windows_overlap_where_sizes_do_not_divide():
    x = np.arange(10, dtype=np.float32).reshape(1, 1, 1, 10)
    y = phi.pool2d(x, [1, 6], adaptive=True, pooling_type="avg")
    assert_array_equal(y[0, 0, 0], [0.5, 2, 3.5, 5.5, 7, 8.5])


@pytest.mark.parametrize(("ceil_mode", "width"), [(True, 385), (False, 384)])
def test_ceil_mode_adds_a_window(ceil_mode, width):
    assert phi.pool2d(ones(1, 16, 48, 769), 2, ceil_mode=ceil_mode).shape == (1, 16, 24, width)


@pytest.mark.parametrize(
    ("window", "largest", "position"),
    [
        ([nan, 1, 2, 3], nan, 0),
        ([1, 2, nan, 0], nan, 2),
        ([inf, 2, nan, nan], nan, 2),
        ([-inf] * 4, -inf, 0),
        ([-inf, np.finfo(np.float32).min, -inf, -inf], np.finfo(np.float32).min, 1),
        ([-inf, 1, inf, 3], inf, 2),
    ],
)
def test_max_pool_of_non_finite_values(window, largest, position):
    x = np.stack([floats(window), floats([4, 7, 5, 6])]).reshape(1, 2, 2, 2)
    y = phi.pool2d(x, 2)
    assert_array_equal(y.numpy().ravel(), floats([largest, 7]))
    dx = phi.pool2d_grad(x, y, ones(1, 2, 1, 1), 2).numpy().reshape(2, 4)
    assert_array_equal(dx, np.eye(4)[[position, 1]])


def test_global_and_adaptive_together_keep_the_size_as_in_paddle(normal):
    x = normal(1, 2, 6, 5)
    assert_array_equal(phi.pool2d(x, 2, global_pooling=True, adaptive=True), x)


@pytest.mark.parametrize("bounds", [(nan, 1), (0, nan)])
def test_hardtanh_refuses_a_nan_bound_as_clip_does(bounds):
    for op in phi.hardtanh, phi.clip:
        with pytest.raises(phi.ArgumentValueError, match="an infinity for no bound"):
            op(ones(3), *bounds)


@pytest.mark.parametrize("attributes", [{"scale": -1}, {"alpha": -1}])
def test_selu_has_no_gradient_where_out_hides_the_sign_of_x(attributes):
    with pytest.raises(phi.ArgumentValueError, match=r"selu_grad: .* neither to be negative"):
        phi.grad(lambda x: phi.sum(phi.selu(x, **attributes)))(floats([-1, 2]))


def test_relu_keeps_nan():
    x = np.tile(floats([nan, -inf, inf, -1, 2]), 20)
    assert_array_equal(phi.relu(x), np.maximum(x, 0))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("repeats", [1, 37])
def test_softmax_of_non_finite_values(repeats, axis):
    rows = [[0, -inf, 0], [-1e30] * 3, [inf, 1, 2], [1, nan, 2], [-inf] * 3]
    want = np.tile([[0.5, 0, 0.5], [1 / 3] * 3, *[[nan] * 3] * 3], repeats) / repeats
    x = np.tile(floats(rows), repeats)
    x, want = (x.T.copy(), want.T) if axis == 0 else (x, want)
    assert_allclose(phi.softmax(x, axis), want, rtol=1e-6)
    with np.errstate(divide="ignore"):
        assert_allclose(phi.log_softmax(x, axis), np.log(want), rtol=0, atol=TOLERANCE)


def test_softmax_does_not_clip():
    np.testing.assert_allclose(phi.log_softmax(floats([0, -100])), [-np.exp(-100), -100], 0, 1e-38)
    assert_allclose(phi.softmax(floats([0, -80]))[1], np.exp(-80), rtol=1e-5)
    assert_allclose(phi.softmax(np.array([0, -500.0]))[1], np.exp(-500), rtol=1e-14)


@pytest.mark.parametrize("special", [nan, inf])
@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (32, 1), (6, 2), (19, 19)])
def test_a_non_finite_input_reaches_only_the_outputs_that_read_it(special, channels, groups):
    x, per_group = ones(2, channels, 12, 12), channels // groups
    x[1, per_group - 1, 5, 6] = special
    y = phi.conv2d(x, ones(channels, per_group, 3, 3), paddings=1, groups=groups)
    touched = np.zeros(x.shape, bool)
    touched[1, :per_group, 4:7, 5:8] = True
    assert_array_equal(~np.isfinite(y), touched)


def test_empty_tensors_get_numpys_shapes_and_values():
    assert_array_equal(
        phi.matmul(ones(2, 0), ones(0, 3)), np.zeros((2, 3), np.float32), strict=True
    )
    assert phi.softmax(ones(3, 0)).shape == (3, 0)
    assert phi.add(ones(0, 1), ones(5)).shape == (0, 5)
    assert_array_equal(phi.add_grad(ones(0, 1), ones(5), ones(0, 5)).y_grad, np.zeros(5))
    assert phi.conv2d(ones(1, 2, 4, 4), ones(0, 2, 3, 3)).shape == (1, 0, 2, 2)
    no_channels = phi.conv2d(ones(1, 0, 4, 4), ones(2, 0, 3, 3), Bias=floats([1, 2]))
    assert_array_equal(no_channels[0, :, 1, 1], [1, 2])
    grads = phi.conv2d_grad(ones(0, 2, 4, 4), ones(3, 2, 3, 3), ones(0, 3, 2, 2))
    assert grads.input_grad.shape == (0, 2, 4, 4)
    assert_array_equal(grads.filter_grad, np.zeros((3, 2, 3, 3)))
    assert phi.reshape(ones(0, 3, 4), [0, -1]).shape == (0, 12)
    assert phi.reshape(ones(0, 3), [5, 0]).shape == (5, 0)
    assert phi.reshape(ones(0, 3), [-1, 2]).shape == (0, 2)
    assert_array_equal(phi.batch_norm(ones(0, 2), floats([3, 4]), ones(2)).mean_out, [3, 4])


def test_a_channels_last_result_reads_right_anywhere(normal):
    x, w = normal(1, 5, 7, 3), normal(4, 3, 3, 3)
    y = phi.conv2d(x, w, data_format="NHWC")
    want = phi.conv2d(x.transpose(0, 3, 1, 2), w).numpy().transpose(0, 2, 3, 1)
    assert y.shape == (1, 3, 5, 4)
    assert_allclose(y, want, atol=1e-5)
    assert_allclose(phi.relu(y, use_onednn=False), np.maximum(want, 0), atol=1e-5)


def test_weights_that_change_in_place_are_read_again():
    x, w = ones(1, 8, 5, 5), ones(8, 8, 3, 3)
    tensor = phi.Tensor(w)
    assert np.all(phi.conv2d(x, tensor, is_test=True) == 72)
    w *= 2
    assert np.all(phi.conv2d(x, tensor, is_test=True) == 144)


def test_a_long_sum_in_a_gradient_keeps_its_precision():
    dy = np.full((1 << 20, 2), 0.1, np.float32)
    assert_allclose(phi.add_grad(dy, ones(2), dy).y_grad, [dy[0, 0] * len(dy)] * 2, rtol=1e-6)


def test_huge_attributes_do_not_overflow():
    big = 2**31 - 1
    assert phi.conv2d(ones(1, 2, 3, 3), ones(1, 2, 1, 1), big, dilations=big).tolist() == [[[[2]]]]
    assert phi.pool2d(ones(1, 1, 3, 3), big, paddings=big // 2).tolist() == [[[[1]]]]


DTYPES = [
    bool,
    np.uint8,
    np.int8,
    np.int16,
    np.int32,
    np.int64,
    np.float16,
    ml_dtypes.bfloat16,
    np.float32,
    np.float64,
]


@pytest.mark.parametrize("target", DTYPES)
@pytest.mark.parametrize("source", DTYPES)
def test_cast_is_astype(source, target):
    x = np.array([0, 0.4, 0.5, 1.5, 2.5, 2.9, 100.25, 127]).astype(source)[::-1]
    got = phi.cast(x, target)
    assert (
        got.dtype == target
        and got.numpy().tobytes() == x.astype(np.float64).astype(target).tobytes()
    )


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_every_half_precision_value_and_tie_converts_exactly(half):
    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    wide = every.astype(np.float32)
    assert_array_equal(phi.cast(every, "float32"), wide)
    # The vector instructions for bfloat16 flush float32's subnormals.
    steps = np.sort(wide[np.isfinite(wide) & ((wide == 0) | (np.abs(wide) > 1e-37))])
    ties = steps[:-1] / 2 + steps[1:] / 2
    x = np.concatenate(
        [steps, ties, np.nextafter(ties, inf), floats([nan, inf, -inf, 65520, 3.4e38])]
    )
    x = x[~((x != 0) & (np.abs(x) < 1e-37))]
    with np.errstate(over="ignore"):
        assert_array_equal(
            phi.cast(x, half).numpy().astype(np.float32), x.astype(half).astype(np.float32)
        )
