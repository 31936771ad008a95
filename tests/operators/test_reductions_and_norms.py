"""What small random cases do not reach: long rows, large means, threads, and wrong calls."""

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from arrays import channels_last, ones

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1_000_003,), [0]),
        ((3, 200_001), [1]),
        ((100_001, 3), [0]),
        ((2, 301, 1100), [1]),
        ((70, 5, 700), [0, 2]),
    ],
)
def test_long_reductions_are_right_to_the_last_digits(normal, shape, axis):
    x = normal(*shape) + np.float32(1000)
    for name in ("sum", "mean", "max", "min"):
        wanted = getattr(x.astype(float), name)(tuple(axis))
        assert_allclose(getattr(phi, name)(x, axis), wanted, rtol=2**-22)


@pytest.mark.parametrize("place", [0, 31, 65_536, 199_999])
def test_one_nan_in_a_long_row_wins(normal, place):
    x = normal(200_000)
    x[place] = nan
    assert np.isnan(phi.max(x))
    assert np.isnan(phi.min(x))
    assert np.asarray(phi.argmax(x)) == place


def test_a_mean_survives_a_sum_that_float32_cannot_hold():
    assert_array_equal(phi.mean(np.full((40, 40), 3e38, np.float32)), np.float32(3e38))


def test_a_mean_survives_a_sum_that_int64_cannot_hold():
    x = np.array([[2**63 - 1, 2**63 - 2], [-(2**63), 1 - 2**63]])
    assert phi.mean(x, 1).tolist() == [2**63 - 2, 1 - 2**63]


def test_integer_reductions_are_exact_beyond_float64():
    x = np.array([2**62 + 1, 2, -1])
    assert_array_equal(phi.sum(x), 2**62 + 2)
    assert_array_equal(phi.max(x), 2**62 + 1)
    assert_array_equal(phi.prod(x), x.prod())
    assert_array_equal(phi.cumsum(x), x.cumsum())
    assert_array_equal(phi.topk(np.array([2**62, 2**62 + 1])).indices, [1])


def test_equal_maxima_share_the_gradient():
    x = np.array([1, 3, 3], np.float32)
    assert_array_equal(phi.max_grad(x, phi.max(x), ones()), [0, 0.5, 0.5])


@pytest.mark.parametrize(("mean", "length"), [(1e4, 768), (-1e6, 37), (1e3, 100_003)])
def test_layer_norm_keeps_its_digits_beside_a_large_mean(normal, mean, length):
    x, dy = normal(3, length) + np.float32(mean), normal(3, length)
    centred = x - x.mean(1, float, keepdims=True)
    deviation = np.sqrt((centred**2).mean(1, keepdims=True) + 1e-5)
    y = centred / deviation
    assert_allclose(phi.layer_norm(x), y, atol=2e-6)
    dx = (dy - dy.mean(1, float, keepdims=True) - y * (dy * y).mean(1, keepdims=True)) / deviation
    grads = phi.layer_norm_grad(x, out_grad=dy)
    assert_allclose(grads.x_grad, dx, atol=2e-6)
    assert_allclose(grads.scale_grad, (dy * y).sum(0), atol=2e-6)


def test_a_bfloat16_norm_takes_float32_parameters(normal):
    x, scale, bias = normal(4, 16, dtype=ml_dtypes.bfloat16), normal(16), normal(16)
    wanted = np.asarray(phi.layer_norm(x.astype(np.float32), scale, bias)).astype(x.dtype)
    assert_array_equal(np.asarray(phi.layer_norm(x, scale, bias)), wanted, strict=True)
    grads = phi.layer_norm_grad(x, scale, bias, out_grad=x)
    assert [grad.dtype for grad in grads] == [x.dtype, scale.dtype, bias.dtype]


def test_a_constant_row_normalises_to_the_bias():
    assert_array_equal(phi.layer_norm(ones(2, 100) * 1e7 / 3, bias=ones(100)), ones(2, 100))


def test_nearest_interp_keeps_channels_last(normal):
    x = channels_last(normal(2, 24, 40, 50))
    y = np.asarray(phi.nearest_interp(x, scale=[4], align_corners=False))
    assert_array_equal(y, x.repeat(4, 2).repeat(4, 3))
    assert y.strides[1] == y.itemsize


def test_an_infinity_reaches_only_the_samples_that_weigh_it():
    x = np.array([[[1, 2, inf]]], np.float32)
    assert_array_equal(phi.linear_interp(x, out_w=5)[0, 0], [1, 1.5, 2, inf, inf])


def test_attention_over_several_blocks_of_queries(normal):
    q, k, v = normal(2, 300, 24), normal(2, 77, 24), normal(2, 77, 12)
    mask = np.where(np.arange(77) < [[[[50]]], [[[77]]]], 0, -inf).astype(np.float32)
    out = np.asarray(phi.attention(q, k, v, mask, scale=0.3, num_heads=3))
    for sample, keys in enumerate((50, 77)):
        for head in range(3):
            a, b, c = (np.split(x[sample].astype(float), 3, 1)[head] for x in (q, k, v))
            weights = np.exp(0.3 * a @ b[:keys].T)
            wanted = weights / weights.sum(1, keepdims=True) @ c[:keys]
            assert_allclose(np.split(out[sample], 3, 1)[head], wanted, atol=3e-6)


IMAGE = ones(1, 6, 4, 4)


@pytest.mark.parametrize(
    ("op", "args", "keywords", "message"),
    [
        ("sum", [IMAGE], {"axis": [2**32]}, "axis is 4294967296"),
        ("sum", [IMAGE], {"axis": [3, -1]}, "at most once"),
        ("max", [ones(2, 0)], {"axis": [1]}, "expected elements"),
        ("mean", [np.ones(0, int)], {}, "no integer holds"),
        ("argmax", [IMAGE], {"axis": 1.5}, "expected an integer"),
        ("argmax", [IMAGE], {"dtype": "int8"}, "expected int64"),
        ("topk", [IMAGE], {"k": 5}, "k is 5"),
        ("topk_grad", [ones(3), np.array([3]), ones(1)], {}, "indices holds 3"),
        ("layer_norm", [IMAGE, ones(4)], {}, r"scale has shape \[4\]"),
        ("layer_norm", [IMAGE], {"begin_norm_axis": 4}, "begin_norm_axis is 4"),
        ("group_norm", [IMAGE], {"groups": 4}, "divisor of the 6 channels"),
        ("instance_norm", [ones(4)], {}, "channel axis"),
        ("lrn", [IMAGE], {"n": 0}, "n is 0"),
        ("bilinear_interp", [IMAGE], {}, "out_h is 0"),
        ("bilinear_interp", [IMAGE], {"scale": [nan]}, "scale is"),
        ("bilinear_interp", [IMAGE], {"scale": [1e15]}, r"2\^56"),
        ("bilinear_interp", [ones(1, 1, 0, 2)], {"out_h": 2, "out_w": 2}, "nothing to make"),
        ("nearest_interp", [IMAGE], {"interp_method": "bilinear"}, "expected 'nearest'"),
        ("resize", [ones(4), [1], [1e-30]], {"antialias": True}, "does not turn"),
        ("resize", [ones(4), [2]], {"mode": "area"}, "one of nearest, linear, cubic"),
        ("attention", [IMAGE] * 3, {"num_heads": 3}, "num_heads is 3"),
        ("attention", [IMAGE, IMAGE, IMAGE, ones(5)], {}, "mask has shape"),
        ("grouped_attention", [IMAGE] * 3, {"group_size": 0}, "group_size is 0"),
        ("grouped_attention", [IMAGE] * 3, {"group_size": 2}, "a head for each group"),
        ("grouped_attention", [ones(2, 3)] * 3, {"join_heads": True}, "at least 3"),
        ("rotary_embedding", [ones(2, 3)] * 3, {}, "even size"),
        ("rotary_embedding", [ones(2, 4), ones(2), ones(4)], {}, "cos has shape"),
        ("column_view", [ones(2, 4)], {"start": 1, "stop": 5}, "stop is 5"),
        ("column_view", [ones(2, 4)], {"start": 1, "stop": 4, "num_heads": 2}, "num_heads is 2"),
        ("add_norm", [ones(2, 4), ones(4)], {}, "residual has shape"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(op, args, keywords, message):
    with pytest.raises(phi.Error, match=f"{op}: .*{message}"):
        getattr(phi, op)(*args, **keywords)
