"""Sizes that reach the vector and threaded paths of the kernels named simd."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

pytestmark = pytest.mark.skipif(
    phi.explain("softmax", np.ones(2, np.float32)).kernel.name != "simd", reason="needs AVX2"
)

SOFTMAXES = [
    *(((70, length), 1) for length in (1, 2, 7, 8, 9, 15, 16, 17, 49, 64, 197, 1000, 4095)),
    *(((7, length), 1) for length in range(24, 270, 15)),
    ((1, 4096), 1),
    ((1, 50257), 1),
    ((5, 30011), 1),
    ((1, 600_001), 1),
    ((3, 21, 16), 1),
    ((2, 21, 1043), 1),
    ((700, 131), 0),
    ((4, 50, 3), 1),
    ((17000, 17), 0),
]

# Channels, height, width and attributes.
POOLS = [
    (64, 57, 56, dict(kernel_size=3, strides=2, paddings=1)),
    (83, 57, 56, dict(kernel_size=3, strides=2, paddings=1)),
    (83, 57, 56, dict(kernel_size=3, strides=1, paddings=1)),
    (19, 33, 47, dict(kernel_size=2, ceil_mode=True)),
    (53, 20, 16, dict(kernel_size=3, strides=1, paddings=1, exclusive=False)),
    (9, 17, 35, dict(kernel_size=[2, 5], strides=[1, 3], paddings=[0, 1, 2, 4], ceil_mode=True)),
    (3, 130, 130, dict(kernel_size=3, strides=2, paddings=1, ceil_mode=True, exclusive=False)),
    (2, 3, 2048, dict(kernel_size=[2, 1], strides=1)),
    (2, 3, 2047, dict(kernel_size=3, strides=1, paddings=1)),
    (5, 18, 18, dict(kernel_size=17, strides=1)),
    (40, 7, 7, dict(kernel_size=3, strides=2, paddings=1)),
    (115, 6, 9, dict(kernel_size=2, strides=1, paddings=[0, 1, 0, 1])),
    (32, 12, 10, dict(kernel_size=[5, 3], strides=[3, 2], ceil_mode=True)),
    (24, 23, 17, dict(kernel_size=[6, 5], adaptive=True)),
    (2048, 7, 7, dict(global_pooling=True)),
    (48, 9, 4, dict(kernel_size=[3, 5], strides=[2, 5], paddings=1)),
    (1001, 7, 7, dict(global_pooling=True)),
    (3, 45, 51, dict(global_pooling=True)),
    (20, 3, 3, dict(global_pooling=True)),
]


@pytest.fixture(params=[1, 3])
def threads(request, set_threads):
    set_threads(request.param)


def assert_like_the_reference(op, x, *, rtol, atol, **attrs):
    assert phi.explain(op, x, **attrs).kernel.name == "simd"
    with phi.backend("cpu"):
        expected = op(x.astype(np.float64), **attrs)
    assert_allclose(op(x, **attrs), expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(("shape", "axis"), SOFTMAXES)
def test_softmax_is_accurate_even_for_tiny_probabilities(threads, normal, shape, axis):
    x = 4 * normal(*shape)
    assert_like_the_reference(phi.softmax, x, axis=axis, rtol=1e-5, atol=0)
    assert_like_the_reference(phi.log_softmax, x, axis=axis, rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize("length", [3, 8, 21, 197, 300, 9000])
@pytest.mark.parametrize("order", ["C", "F"])
def test_non_finite_values_spoil_their_own_row_only(normal, length, order):
    x = normal(19, length)
    for row, place in enumerate([0, length // 2, length - 1]):
        x[4 * row : 4 * row + 4, place] = [np.nan, -np.nan, np.inf, -np.inf]
    x[12] = -np.inf
    x[13, :-1] = -np.inf
    x[14] = np.finfo(np.float32).min
    x[15, 1] = 3e38
    x = np.asarray(x, order=order)
    assert_like_the_reference(phi.softmax, x, rtol=1e-5, atol=0)
    assert_like_the_reference(phi.log_softmax, x, rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize("length", [2, 5, 8, 21, 300, 9000])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_log_softmax_near_zero_keeps_its_digits(backend, normal, length, order):
    x = normal(18, length) - np.linspace(5, 60, 18, dtype=np.float32)[:, None]
    tops = np.arange(18), np.linspace(0, length - 1, 18, dtype=int)
    x[tops] = -np.inf
    wanted = -np.log1p(np.exp(x.astype(float)).sum(1))
    x[tops] = 0
    assert_allclose(phi.log_softmax(np.asarray(x, order=order)).numpy()[tops], wanted, rtol=1e-5)
    assert_allclose(phi.log_softmax(np.zeros_like(x, order=order)), -np.log(length), rtol=1e-6)


def test_without_avx2_sums_keep_their_digits_too(run_python):
    script = """
        x = np.full((1, 1, 1000, 1000), np.float32(0.1))
        average = phi.pool2d(x, 1, pooling_type="avg", global_pooling=True)
        np.testing.assert_allclose(average, 0.1, 1e-6)
        np.testing.assert_allclose(phi.softmax(x.ravel()), 1e-6, 1e-6)
        np.testing.assert_allclose(phi.log_softmax(np.float32([-30, 0]))[1], -np.exp(-30), 1e-6)
        """
    run_python(script, ONEDNN_MAX_CPU_ISA="SSE41")


@pytest.mark.parametrize("pooling_type", ["max", "avg"])
@pytest.mark.parametrize(("channels", "height", "width", "attrs"), POOLS)
def test_pooling_in_both_layouts(threads, normal, channels, height, width, attrs, pooling_type):
    finite = normal(2, channels, height, width)
    spoilt = finite.copy()
    places = np.random.default_rng(1).integers(finite.size, size=40)
    spoilt.flat[places] = np.resize([np.nan, -np.nan, np.inf, -np.inf], 40)
    spoilt[1, -1] = -np.inf
    error = 0 if pooling_type == "max" else 1e-6
    for x in finite, spoilt:
        for image in x, x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2):
            assert_like_the_reference(
                phi.pool2d, image, pooling_type=pooling_type, rtol=0, atol=error, **attrs
            )


def test_pooling_copies_neither_layout(normal):
    x = normal(1, 32, 32, 32)
    for data_format in "NCHW", "NHWC":
        assert not phi.explain("pool2d", x, 2, data_format=data_format).transforms
        assert phi.pool2d(x, 2, data_format=data_format).numpy().flags.c_contiguous


def test_the_thread_count_does_not_change_a_long_softmax(threads, normal):
    x = normal(2, 50257)
    before = phi.softmax(x)
    phi.set_num_threads(2)
    assert_array_equal(before, phi.softmax(x))


def test_without_avx2_onednn_takes_over(phi_command):
    words = "conform", "--backend", "onednn", "--ops", "softmax,log_softmax,pool2d,attention"
    done = phi_command(*words, "--dtypes", "float32", ONEDNN_MAX_CPU_ISA="SSE41")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" builtin") == 4


@pytest.mark.parametrize("mask_shape", [None, "keys", "queries", "both"])
@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width"),
    [
        (6, 1, 1, 1),
        (40, 40, 15, 15),
        (70, 131, 32, 21),
        (3, 50, 8, 8),
        (2, 5, 4, 4),
        (20, 2100, 32, 32),
        (7, 9000, 3, 5),
    ],
)
def test_attention(threads, normal, queries, keys, depth, width, mask_shape):
    q, k, v = normal(2, queries, 2 * depth), normal(2, keys, 2 * depth), normal(2, keys, 2 * width)
    q[0, 1, 0] = np.nan
    shapes = {"keys": (2, 1, 1, keys), "queries": (queries, 1), "both": (2, queries, keys)}
    mask = mask_shape and normal(*shapes[mask_shape])
    if mask_shape:
        mask[mask < -1] = -np.inf
    with phi.backend("cpu"):
        expected = phi.attention(q, k, v, mask, scale=0.2, num_heads=2)
    for order in "CF":
        inputs = [np.asarray(x, order=order) for x in (q, k, v)]
        with phi.backend("onednn", fallback=False):
            assert_allclose(
                phi.attention(*inputs, mask, scale=0.2, num_heads=2), expected, atol=5e-6
            )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(("channels", "height", "width", "attrs"), POOLS)
def test_maxima_of_bytes(set_threads, dtype, channels, height, width, attrs):
    set_threads(3)
    pixels = np.random.default_rng(0).integers(0, 256, (2, height, width, channels), np.uint8)
    x = pixels.view(dtype).transpose(0, 3, 1, 2)
    result = phi.pool2d(x, **attrs).numpy()
    assert result.dtype == dtype
    assert_array_equal(result, phi.pool2d(x.astype("f"), **attrs))
