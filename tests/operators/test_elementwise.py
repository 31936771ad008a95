"""What conformance's small random cases do not reach: accuracy, large tilings and integer edges."""

import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from arrays import channels_last

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# With the largest relative error, in units of float32's epsilon. Tails count as much as the middle.
ACCURACY = {
    "exp": (np.exp, 87, 2),
    "erf": (erf, 6, 4),
    "sigmoid": (sigmoid, 80, 3),
    "tanh": (np.tanh, 30, 3),
    "elu": (lambda x: np.where(x > 0, x, np.expm1(x)), 50, 2),
    "expm1": (np.expm1, 88, 3),
    "logsigmoid": (lambda x: -np.logaddexp(0, -x), 80, 4),
    "softplus": (lambda x: np.logaddexp(0, x), 80, 4),
    "swish": (lambda x: x * sigmoid(x), 80, 3),
    "mish": (lambda x: x * np.tanh(np.logaddexp(0, x)), 80, 5),
    "gelu": (lambda x: x * erfc(-x / math.sqrt(2)) / 2, 5, 12),
}


@pytest.mark.parametrize("name", ACCURACY)
def test_vector_functions_are_accurate_over_their_range(name):
    exact, limit, units = ACCURACY[name]
    magnitudes = np.r_[np.linspace(0, limit, 20001), np.geomspace(1e-30, 1, 5000)]
    x = np.r_[magnitudes, -magnitudes].astype(np.float32)
    with phi.backend("onednn", fallback=False):
        got = getattr(phi, name)(x)
    assert_allclose(got, exact(x.astype(float)), rtol=units * np.finfo(np.float32).eps)


def test_log1p_is_accurate_near_zero_and_far_from_it(backend):
    x = np.float32([*np.geomspace(1e-30, 3e38, 9000), *-np.geomspace(1e-30, 0.999999, 9000)])
    assert_allclose(phi.log1p(x), np.log1p(x.astype(float)), rtol=3 * np.finfo(np.float32).eps)
    assert_array_equal(phi.log1p(np.float32([-1, -2, inf, nan])), [-inf, nan, inf, nan])


def test_a_fused_gelu_keeps_its_tail(backend):
    x = np.linspace(-5, 5, 999, dtype=np.float32).reshape(1, 1, 1, -1)
    fused = np.asarray(phi.conv2d(x, np.ones((19, 1, 1, 1), np.float32), fuse_activation="gelu"))
    assert_allclose(fused[:, -1:], ACCURACY["gelu"][0](x.astype(float)), rtol=12 * 2.0**-23)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_cast_keeps_the_sign_of_zero(backend, dtype):
    narrow = phi.cast(np.float32([-0.0, 0.0] * 9), np.dtype(dtype).name)
    assert_array_equal(np.signbit(phi.cast(narrow, "float32").numpy()), [True, False] * 9)


def test_loops_take_any_byte_as_a_bool():
    odd = np.uint8([0, 1, 2, 128, 255] * 15).view(bool)
    plain = odd.view(np.uint8) != 0
    with phi.backend("onednn", fallback=False):
        assert_array_equal(phi.cast(odd, "float32"), plain)
        assert np.all(phi.equal(odd, plain).numpy())
        assert_array_equal(phi.where(odd, np.int64([-7]), np.int64([3])), np.where(plain, -7, 3))


def test_log_is_accurate_from_subnormals_to_the_largest_float(backend):
    x = np.float32([*np.geomspace(2e-45, 3.4e38, 20000), *np.linspace(0.5, 2, 20000)])
    assert_allclose(phi.log(x), np.log(x.astype(float)), rtol=3 * np.finfo(np.float32).eps)
    assert_array_equal(phi.log(np.float32([0, -1, inf, -inf, nan])), [-inf, nan, inf, nan, nan])


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("exp", [nan, inf, 0, inf, 0]),
        ("erf", [nan, 1, -1, 1, -1]),
        ("sigmoid", [nan, 1, 0, 1, 0]),
        ("tanh", [nan, 1, -1, 1, -1]),
        ("elu", [nan, inf, -1, 3e38, -1]),
        ("relu6", [nan, 6, 0, 6, 0]),
        ("hardsigmoid", [nan, 1, 0, 1, 0]),
        ("softplus", [nan, inf, 0, 3e38, 0]),
        ("gelu", [nan, inf, nan, 3e38, 0]),
        ("hardswish", [nan, inf, nan, 3e38, 0]),
    ],
)
def test_extreme_inputs_saturate_and_nan_stays(backend, name, want):
    got = getattr(phi, name)(np.float32([nan, inf, -inf, 3e38, -3e38]))
    assert_array_equal(got, np.float32(want))


def test_loops_without_avx2_agree_with_cpu(run_python):
    script = """
        x = np.float32([*np.linspace(-9, 9, 1001), np.nan, np.inf, -np.inf])
        for name in "exp log erf sigmoid tanh gelu mish sqrt relu6 round".split():
            function = getattr(phi, name)
            with phi.backend("onednn", fallback=False):
                got = function(x)
            np.testing.assert_allclose(got, function(x, use_onednn=False), rtol=1e-5)
        np.testing.assert_allclose(phi.pow(x, 2), x * x)
        np.testing.assert_array_equal(phi.where(phi.isnan(x), -x, x), x)
        np.testing.assert_array_equal(phi.cast(x, "float16").numpy(), x.astype(np.float16))
        half = x.astype(np.float16)
        np.testing.assert_array_equal(phi.abs(half).numpy(), abs(half))
    """
    run_python(script, ONEDNN_MAX_CPU_ISA="SSE41")


@pytest.mark.parametrize(
    "shape", [(2, 3, 70, 90), (3, 37, 21, 19), (2, 2100, 5, 3), (900, 2, 3, 7)]
)
@pytest.mark.parametrize("arrange", [np.asarray, channels_last, lambda x: x[::-1, :, ::-1]])
def test_every_broadcast_pattern_over_many_tiles(backend, normal, shape, arrange):
    x = arrange(normal(*shape))
    for kept in np.ndindex(2, 2, 2, 2):
        y = normal(*np.where(kept, shape, 1))
        assert_array_equal(phi.subtract(y, x), y - x)
    mask, low = normal(*shape[1:]) > 0, np.int16(9 * normal(shape[2], 1))
    assert_array_equal(phi.where(mask, np.int16(9 * x), low), np.where(mask, np.int16(9 * x), low))


@pytest.mark.parametrize(
    "function",
    [
        phi.sigmoid,
        phi.sin,
        lambda x: phi.clip(x, 0, 1),
        lambda x: phi.multiply(np.ones((2, 8, 1, 1), np.float32), x),
        lambda x: phi.divide(x, 6.0),
        lambda x: phi.prelu(x, np.ones(8, np.float32), mode="channel"),
        lambda x: phi.add_n([x, x, x]),
        lambda x: phi.fused_elementwise_add(x, x, fuse_activation="relu"),
    ],
)
def test_channels_last_stays_channels_last(normal, function):
    x = channels_last(normal(2, 8, 3, 5))
    assert np.asarray(function(x)).strides == x.strides


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division_never_traps(dtype):
    lowest = np.iinfo(dtype).min
    x, y = np.array([[lowest, 7, -7, 7, -7], [-1, 0, 2, -2, -2]], dtype)
    assert_array_equal(phi.divide(x, y), [lowest, 0, -3, -3, 3])
    assert_array_equal(phi.floor_divide(x, y), [lowest, 0, -4, -4, 3])
    assert_array_equal(phi.remainder(x, y), [0, 0, 1, -1, -1])


def test_int64_attributes_lose_no_digit():
    big = 2**62 + 1
    x = np.int64([big - 1, big + 1])
    assert np.asarray(phi.clip(x, big, inf)).tolist() == [big, big + 1]
    assert np.asarray(phi.scale(np.int64([1]), big, 2)).tolist() == [big + 2]


def test_float32_meets_a_threshold_as_float32(backend):
    x = np.float32([0.1])
    assert phi.hardshrink(x, 0.1).item() == 0
    assert phi.clip_grad(x, np.float32([1]), 0, 0.1).item() == 1


@pytest.mark.parametrize(
    ("gradient", "want"),
    [
        (lambda x, dy: phi.abs_grad(x, dy), [-1, 0, 1]),
        (lambda x, dy: phi.leaky_relu_grad(x, dy, 0.5), [0.5, 1, 1]),
        (lambda x, dy: phi.clip_grad(x, dy, -1, 0), [1, 1, 0]),
        (lambda x, dy: phi.hardswish_grad(3 * x, dy), [0, 0.5, 1]),
        (lambda x, dy: phi.prelu_grad(x, dy[:1] / 2, dy).x_grad, [0.5, 0.5, 1]),
        (lambda x, dy: phi.maximum_grad(x, 0 * x, dy).x_grad, [0, 0.5, 1]),
    ],
)
def test_slopes_at_kinks_are_paddles(backend, gradient, want):
    assert_allclose(gradient(np.float32([-1, 0, 1]), np.ones(3, np.float32)), want, rtol=1e-6)


@pytest.mark.unsanitized
def test_fused_operators_match_paddles_onednn_kernels(run_python):
    run_python(Path(__file__).with_name("fused_elementwise_in_paddle.py").read_text(), prelude="")


X, WHOLE = np.ones((2, 3), np.float32), np.ones(3, np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi.clip(X, nan, 1), "clip: min and max are nan and 1"),
        (lambda: phi.clip(WHOLE, 0.5, 1), "expected whole numbers"),
        (lambda: phi.clip(WHOLE, 256, 300), "some uint8 value"),
        (lambda: phi.pow(WHOLE, 0.5), "y is 0.5; expected a whole number"),
        (lambda: phi.scale(WHOLE, inf), "expected finite numbers"),
        (lambda: phi.sqrt(WHOLE), "uint8, which has no kernel"),
        (lambda: phi.where(X, X, X), "condition is float32; expected bool"),
        (lambda: phi.where(X > 0, X, X.T), "do not broadcast"),
        (lambda: phi.prelu(X, X[:, 0], mode="channel"), "expected a size of 3"),
        (lambda: phi.prelu(X[0], X[0], mode="channel"), "rank of at least 2"),
        (lambda: phi.prelu(X, X, mode="each"), "mode is 'each'"),
        (lambda: phi.add_n([]), "inputs is empty"),
        (lambda: phi.add_n([X, X[0]]), r"has shape \[3\]; expected \[2, 3\]"),
        (lambda: phi.sgd(X, X, X), "expected one element"),
        (lambda: phi.fused_elementwise_add(X, X[0], axis=2), "axis is 2"),
        (lambda: phi.fused_elementwise_add(X, X, scale_x=0), "scale_x is 0"),
        (lambda: phi.fused_elementwise_add(X, X, fused_unsqueeze2_axes=[0, -4]), "different axes"),
        (lambda: phi.fused_softplus(X, fuse_activation="rleu"), "rleu"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(phi.Error, match=message):
        call()
