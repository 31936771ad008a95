"""NaN, infinities and precision, where NVIDIA's libraries have to give our answer too."""

import os

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi

ON_GPU = os.environ["PHI_TEST_CUDA"] == "gpu"
# The libraries choose a kernel by dtype and size, and their stand-ins do not.
DTYPES = pytest.mark.parametrize(
    "dtype", [np.float32, np.float16, ml_dtypes.bfloat16] if ON_GPU else [np.float32]
)
CHANNELS = 64 if ON_GPU else 4
LAYOUTS = pytest.mark.parametrize("last", [False, True], ids=["NCHW", "NHWC"])
SEARCHES = pytest.mark.parametrize("search", [False, True], ids=["guessed", "timed"])


@pytest.fixture(autouse=True)
def libraries():
    with phi.extra_attrs(use_cudnn=True):
        yield


def laid_out(image, last):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(image, 1, -1)), -1, 1) if last else image


@DTYPES
@pytest.mark.parametrize("length", [5, 300, 5000])
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_of_rows_that_are_not_finite(agrees, normal, name, length, dtype):
    x, op = normal(7, length) * 5, getattr(phi, name)
    x[0, :-1], x[1], x[2, -1], x[3, 1], x[4, 0] = -np.inf, -np.inf, np.nan, np.inf, -np.inf
    x[5] -= 3e4
    x = x.astype(dtype)
    agrees(op, x, terms=length)
    y = op(x.astype(np.float32)).numpy().astype(dtype)
    agrees(getattr(phi, f"{name}_grad"), y, normal(7, length, dtype=dtype), terms=length)


@DTYPES
@LAYOUTS
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("windows", [(2, 2, 0), (3, 2, 1), (12, 1, 0), ((2, 3, 3), 2, 1)], ids=str)
def test_pooling_of_values_that_are_not_finite(agrees, normal, windows, kind, last, dtype):
    spatial = (4, 6, 6) if isinstance(windows[0], tuple) else (12, 12)
    op, grad = (phi.pool2d, phi.pool2d_grad) if len(spatial) == 2 else (phi.pool3d, phi.pool3d_grad)
    x = normal(2, 8, *spatial)
    x[0, 0, 0], x[0, 1, ..., 3, 4], x[0, 2], x[0, 3, ..., 5, 5] = np.nan, np.nan, -np.inf, np.inf
    x = laid_out(x.astype(dtype), last)
    agrees(op, x, *windows, pooling_type=kind, terms=144)
    y = op(x, *windows, pooling_type=kind).numpy()
    dy = normal(*y.shape)
    dy[1, 0, 0, 0], dy[1, 1, -1, -1] = np.nan, np.inf
    agrees(grad, x, y, laid_out(dy.astype(dtype), last), *windows, pooling_type=kind, terms=9)


@DTYPES
@LAYOUTS
@SEARCHES
@pytest.mark.parametrize(
    ("inputs", "window", "stride", "groups"),
    [(CHANNELS, 3, 1, 1), (3, 7, 2, 1), (CHANNELS, 3, 2, 1), (CHANNELS, 1, 1, 1), (1, 3, 1, 0)]
    + [(4, 3, 1, 16), (1, 5, 2, 0)] * ON_GPU,
)
def test_a_nan_reaches_only_the_results_that_depend_on_it(
    agrees, normal, inputs, window, stride, groups, search, last, dtype
):
    groups = groups or CHANNELS
    x = laid_out(normal(2, inputs * groups, 16, 16, dtype=dtype), last)
    w = normal(CHANNELS, inputs, window, window, dtype=dtype)
    attrs = dict(strides=stride, paddings=window // 2, groups=groups, exhaustive_search=search)
    dy = laid_out(normal(2, CHANNELS, 16 // stride, 16 // stride, dtype=dtype), last)
    x[0, 1, 7, 8] = dy[1, 2, 4, 3] = np.nan
    agrees(phi.conv2d, x, w, terms=w[0].size, **attrs)
    agrees(phi.conv2d_grad, x, w, dy, terms=4096, **attrs)


@DTYPES
@pytest.mark.parametrize("use_cudnn", [True, False])
@pytest.mark.parametrize("activation", ["relu", "relu6", "hard_swish"])
def test_a_fused_activation_keeps_nan(agrees, normal, activation, use_cudnn, dtype):
    x, w, bias = (normal(*s, dtype=dtype) for s in ((2, 8, 3, 3), (8, 8, 1, 1), (8,)))
    x[0, 0, 0, 0], x[1, 1, 1, 1] = np.nan, np.inf
    extras = dict(terms=8, fuse_activation=activation, use_cudnn=use_cudnn)
    for last in False, True:
        agrees(phi.conv2d, laid_out(x, last), w, Bias=bias, **extras)
    agrees(phi.fc, laid_out(x, True).transpose(0, 2, 3, 1), w[..., 0, 0], bias, 3, **extras)


@pytest.mark.parametrize("use_cudnn", [True, False])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("term", ["Bias", "ResidualData"])
@pytest.mark.parametrize("op", [phi.conv2d, phi.conv2d_transpose])
def test_a_16_bit_sum_is_rounded_after_the_term_that_cancels_it(cuda, op, term, groups, use_cudnn):
    x = np.full((1, 2, 3, 3), 33, np.float16)
    w = np.full((2, 2 // groups, 1, 1), 65 * groups, np.float16)  # The sums are 4290, between two.
    shape = (2,) if term == "Bias" else x.shape
    extras = {term: cuda(np.full(shape, -4288, np.float16)), "use_cudnn": use_cudnn}
    assert (op(cuda(x), cuda(w), groups=groups, **extras).numpy() == 2).all()


def test_long_sums_of_equal_terms(cuda):
    x = np.full((1, 1, 512, 512), np.float32(0.1))
    average = phi.pool2d(cuda(x), 1, pooling_type="avg", global_pooling=True)
    np.testing.assert_allclose(average.numpy(), 0.1, rtol=1e-6)
    row = np.zeros((1, 1 << 18), np.float32)
    row[0, :2048] = 2.3
    powers = np.exp(row.astype(float))
    np.testing.assert_allclose(phi.softmax(cuda(row)).numpy(), powers / powers.sum(), rtol=1e-6)


@LAYOUTS
@SEARCHES
@pytest.mark.parametrize("window", [1, 3])
def test_no_direction_of_a_convolution_rounds_to_tf32(cuda, window, search, last):
    def results(x, w, dy):
        x, dy = (np.full((4, CHANNELS, 16, 16), each, np.float32) for each in (x, dy))
        w = np.full((CHANNELS, CHANNELS, window, window), w, np.float32)
        x, w, dy = (cuda(laid_out(each, last)) for each in (x, w, dy))
        attrs = dict(paddings=window // 2, exhaustive_search=search)
        return map(np.asarray, [phi.conv2d(x, w, **attrs), *phi.conv2d_grad(x, w, dy, **attrs)])

    fine = 1 + 2**-12  # TF32 makes this 1.
    for got, plain in zip(results(fine, fine, fine), results(1, 1, 1), strict=True):
        np.testing.assert_allclose(got, plain * fine**2, rtol=2**-14)


@LAYOUTS
@SEARCHES
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_sums_of_16_bit_numbers_are_kept_in_float32(cuda, dtype, search, last):
    side = 64 if ON_GPU else 32
    x, w = (cuda(laid_out(np.ones(s, dtype), last)) for s in ((4, 8, side, side), (8, 8, 1, 1)))
    _, filter_grad = phi.conv2d_grad(x, w, x, exhaustive_search=search)
    assert (filter_grad.numpy() == 4 * side**2).all()
    row = cuda(np.ones((2, 4 * side**2), dtype))
    assert (phi.matmul(row, row, transpose_y=True).numpy() == 4 * side**2).all()
