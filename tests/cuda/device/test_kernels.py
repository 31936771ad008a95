"""Each native kernel, at sizes that reach all its variants and make it loop over its grid.

A test's name begins with that of the file that it tests, which the mutation tests rely on.
"""

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi
from arrays import channels_last

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]


@pytest.fixture(autouse=True)
def native_kernels():
    with phi.extra_attrs(use_cudnn=False):
        yield


LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, channels_last])


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16, np.int64])
def test_copy_transposes_in_tiles(cuda, dtype):
    x = np.random.default_rng(0).integers(0, 127, (7, 70, 45)).astype(dtype)
    for perm in ([0, 2, 1], [2, 1, 0], [1, 0, 2]):
        np.testing.assert_array_equal(phi.transpose(cuda(x), perm), x.transpose(perm))


def test_copy_casts_what_does_not_fit_as_the_host_does(cuda):
    x = np.array([np.nan, np.inf, -1e30, 3e9, -129.5, 300.7, 65520, 1 + 2**-11 + 2**-40, -0.0])
    for dtype in ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16"):
        got, want = (phi.cast(each, dtype).numpy().astype(np.float64) for each in (cuda(x), x))
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_elementwise_packs_and_single_elements(agrees, normal, dtype):
    x = normal(3, 16, 40, 40, dtype=dtype)
    for other in (x[::-1], x[:1, :, :1, :1], x[0, 0, 0], channels_last(x)):
        agrees(phi.add, x, other)
    agrees(phi.multiply, x[..., 1:], x[..., :-1])
    agrees(phi.relu_grad, x, x[::-1])


@LAYOUTS
@pytest.mark.parametrize("shape", [(2, 8, 3, 3), (2, 3, 4, 5)])
def test_elementwise_epilogue(agrees, normal, layout, shape):
    x, w = layout(normal(*shape)), normal(shape[1], shape[1], 1, 1)
    fused = dict(Bias=normal(shape[1]), ResidualData=normal(*shape), fuse_activation="gelu")
    agrees(phi.conv2d_transpose, x, w, terms=8, **fused)


@pytest.mark.parametrize(
    ("shape", "kept"),
    [((70, 300), (70, 1)), ((20, 2100), (2100,)), ((9001,), (1,)), ((700, 5), (5,))],
)
def test_reduce_along_and_across_rows(agrees, normal, shape, kept):
    x = normal(*shape)
    agrees(phi.add_grad, x, normal(*kept), x, terms=x.size / np.prod(kept))


@LAYOUTS
@pytest.mark.parametrize("shape", [(9, 8, 32, 32), (3, 5, 7, 3)])
def test_batch_norm_with_a_mean_far_from_zero(agrees, normal, layout, shape):
    x, scale, bias = layout(normal(*shape) + 1e4), normal(shape[1]), normal(shape[1])
    agrees(phi.batch_norm, x, bias, scale**2, scale, bias)
    saved = np.full(shape[1], 1e4, np.float32), scale**2
    statistics = dict(zip(["saved_mean", "saved_variance"], saved, strict=True))
    agrees(phi.batch_norm_grad, x, scale, bias, **statistics, out_grad=normal(*shape), terms=x.size)


# Part of a warp, a warp, a block and the online kernel, each with and without vector loads.
@pytest.mark.parametrize("length", [1000, 3, 40, 511, 512, 513, 8192, 8193, 9000])
@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax_rows(agrees, normal, length, dtype):
    rows = {1000: 70, 3: 1100}.get(length, 5)
    x, dy = normal(rows, length) * 5, normal(rows, length, dtype=dtype)
    x[0, : length - 1], x[1], x[2, -1], x[3, 1] = -np.inf, -np.inf, np.nan, np.inf
    x = x.astype(dtype)
    for op, grad in ((phi.softmax, phi.softmax_grad), (phi.log_softmax, phi.log_softmax_grad)):
        agrees(op, x, terms=length)
        agrees(grad, op(x.astype(np.float32)).numpy().astype(dtype), dy, terms=length)


@pytest.mark.parametrize("length", [40, 1000, 9000])
def test_softmax_keeps_small_probabilities(cuda, normal, length):
    x = normal(3, length) * 8
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(phi.softmax(cuda(x)), powers / powers.sum(1, keepdims=True), 2e-5)


@LAYOUTS
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize(
    "windows",
    [
        dict(kernel_size=3, strides=2, paddings=1, ceil_mode=True, exclusive=False),
        dict(kernel_size=[7, 5], strides=6, paddings=2),
        dict(kernel_size=[3, 40], adaptive=True),
        dict(global_pooling=True),
    ],
)
def test_pool_windows(agrees, normal, layout, kind, windows):
    x = layout(normal(3, 5, 26, 23).round())  # With ties.
    x[0, 0, 3, 4] = x[0, 0, 20, 2] = np.nan
    x[1, 1] = -np.inf
    out = phi.pool2d(x, pooling_type=kind, **windows).numpy()
    agrees(phi.pool2d, x, pooling_type=kind, terms=600, **windows)
    agrees(phi.pool2d_grad, x, out, normal(*out.shape), pooling_type=kind, terms=9, **windows)


@LAYOUTS
@pytest.mark.parametrize("multiplier", [1, 2])
def test_depthwise_and_its_gradients(agrees, normal, layout, multiplier):
    x, w = layout(normal(3, 3, 44, 33)), normal(3 * multiplier, 1, 3, 2)
    attrs = dict(strides=[2, 1], paddings=[2, 1], dilations=[1, 2], groups=3)
    attrs["fuse_relu_before_depthwise_conv"] = True
    dy = layout(normal(*phi.depthwise_conv2d(x, w, **attrs).shape))
    agrees(phi.depthwise_conv2d, x, w, Bias=normal(len(w)), ResidualData=dy, terms=6, **attrs)
    agrees(phi.depthwise_conv2d_grad, x, w, dy, terms=dy.size, **attrs)


@pytest.mark.parametrize(
    "shapes", [((70, 37), (37, 67)), ((3, 900), (900, 5)), ((40, 2, 3), (40, 3, 2))]
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_gemm_matrices(agrees, normal, shapes, dtype):
    a, b = (normal(*shape, dtype=dtype) for shape in shapes)
    agrees(phi.matmul, a, b, terms=a.shape[-1])
    agrees(phi.matmul, np.asfortranarray(a), np.asfortranarray(b), terms=a.shape[-1])


@LAYOUTS
def test_gemm_convolution_and_its_gradients(agrees, normal, layout):
    x, w = layout(normal(2, 18, 23, 25)), normal(132, 9, 3, 3)
    attrs = dict(strides=[2, 1], paddings=[1, 2, 0, 1], dilations=[1, 2], groups=2)
    dy = layout(normal(*phi.conv2d(x, w, **attrs).shape))
    fused = dict(Bias=normal(132), ResidualData=dy, fuse_activation="relu")
    agrees(phi.conv2d, x, w, terms=81, **attrs, **fused)
    agrees(phi.conv2d_grad, x, w, dy, terms=600, **attrs)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_gemm_gives_float32_when_asked(cuda, agrees, normal, dtype):
    x, w = normal(1, 4, 5, 5, dtype=dtype), normal(4, 4, 3, 3, dtype=dtype)
    assert phi.conv2d(cuda(x), cuda(w), force_fp32_output=True).dtype == np.float32
    for op in (phi.conv2d, phi.conv2d_transpose):
        agrees(op, x, w, Bias=normal(4), force_fp32_output=True, terms=36)
    agrees(phi.conv2d, x, w[:, :1], groups=4, force_fp32_output=True, terms=9)
    agrees(phi.matmul, x, x, force_fp32_output=True, terms=5)
