"""Strided and 1x1 convolutions, and their gradients, by our own loops, against float64."""

import numpy as np
import pytest

import phi_kernels as phi

ONE = np.ones((1, 1, 3, 3), "f")
pytestmark = pytest.mark.skipif(
    phi.explain(phi.conv2d, ONE, ONE, conv_algorithm="direct").kernel.name != "simd",
    reason="this CPU lacks AVX2",
)

# As docs/performance.md states it, in units of the root of the sum of the squared products.
BOUND = 1e-5
PAIRS = dict(conv_algorithm="winograd2")


def operands(image, weights, attrs):
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal(image, np.float32), rng.standard_normal(weights, np.float32)
    return x, w, rng.standard_normal(phi.conv2d(x, w, **attrs).shape, np.float32)


def exact(arrays, attrs):
    attrs = {name: value for name, value in attrs.items() if name != "conv_algorithm"}
    with phi.backend("cpu"):
        grads = phi.conv2d_grad(*(array.astype("d") for array in arrays), **attrs)
    return [np.asarray(grad) for grad in grads]


def methods(*arrays, **attrs):
    """Of the input's gradient and of the filter's."""
    notes = phi.explain(phi.conv2d_grad, *arrays, **attrs).notes
    found = dict(note.split(",")[0].split(" by ") for note in notes if "gradient by " in note)
    return found.get("the input's gradient"), found.get("the filter's gradient")


CASES = [
    ("direct", (2, 64, 9, 11), (70, 64, 3, 3), dict(strides=2, paddings=1)),
    ("direct", (3, 80, 17, 19), (65, 80, 1, 1), {}),
    ("direct", (1, 259, 5, 7), (301, 259, 1, 1), {}),
    ("direct", (2, 64, 8, 7), (67, 64, 1, 1), dict(strides=[2, 3], paddings=[1, 0, 0, 2])),
    ("direct", (1, 96, 13, 12), (64, 96, 2, 3), dict(strides=[4, 2], dilations=[3, 2])),
    ("direct", (1, 64, 2, 3), (64, 64, 3, 3), dict(strides=5, paddings=4)),
    ("direct", (2, 9, 9, 64), (64, 64, 2, 2), dict(strides=2, data_format="NHWC")),
    ("winograd2", (3, 64, 28, 27), (64, 64, 3, 3), dict(strides=2, paddings=1)),
    ("winograd2", (2, 3, 45, 38), (5, 3, 7, 7), dict(PAIRS, strides=2, paddings=3)),
    ("winograd2", (1, 19, 12, 15), (37, 19, 3, 4), dict(PAIRS, strides=[2, 3], paddings=[0, 2])),
    ("winograd2", (1, 9, 14, 16), (270, 9, 5, 1), dict(PAIRS, paddings=[2, 1, 0, 0])),
    ("winograd2", (9, 1, 47, 48), (1, 1, 3, 3), dict(PAIRS, strides=2, dilations=2)),
    ("strassen", (3, 256, 19, 19), (288, 256, 1, 1), {}),
    ("strassen", (2, 256, 47, 43), (256, 256, 1, 1), dict(strides=2)),
]


@pytest.mark.parametrize(("method", "image", "weights", "attrs"), CASES)
def test_the_error_bound(set_threads, method, image, weights, attrs):
    _, w, dy = arrays = operands(image, weights, attrs)
    assert methods(*arrays, **attrs) == (method, method)
    expected = exact(arrays, attrs)
    products = w.size // w.shape[1], dy.size // len(w)
    for threads in (1, 2, 3):
        set_threads(threads)
        grads = phi.conv2d_grad(*arrays, **attrs)
        for found, wanted, count in zip(grads, expected, products, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=0, atol=BOUND * count**0.5)
        np.testing.assert_array_equal(phi.conv2d_grad(*arrays, **attrs)[1], grads[1])


@pytest.mark.parametrize("activation", ["relu", "swish", "tanh"])
@pytest.mark.parametrize(
    ("method", "image", "weights", "attrs"), [case for case in CASES if case[0] != "direct"]
)
def test_the_result(set_threads, method, image, weights, attrs, activation):
    x, w, residual = operands(image, weights, attrs)
    w /= np.float32(w[0].size ** 0.5)
    added = dict(Bias=np.linspace(-1, 1, len(w), dtype="f"), ResidualData=residual)
    attrs = dict(attrs, fuse_activation=activation)
    assert f"the result by {method}" in str(phi.explain(phi.conv2d, x, w, **attrs, **added))
    with phi.backend("cpu"):
        wide = {name: array.astype("d") for name, array in added.items()}
        expected = phi.conv2d(x.astype("d"), w.astype("d"), **attrs, **wide)
    for threads, form in [(1, w), (2, phi.constant(w)), (3, np.asfortranarray(w))]:
        set_threads(threads)
        result = phi.conv2d(x, form, **attrs, **added)
        np.testing.assert_allclose(result, expected, rtol=0, atol=BOUND)


def test_a_constant_serves_images_whose_taps_pair_differently():
    w = operands((1, 4, 9, 9), (5, 4, 3, 3), {})[1]
    kept = phi.constant(w)
    for size in [(8, 8), (8, 2), (2, 8), (9, 12)]:
        for paddings in (1, 2):
            attrs = dict(PAIRS, strides=2, paddings=paddings)
            x, _, dy = operands((1, 4, *size), w.shape, attrs)
            np.testing.assert_array_equal(phi.conv2d(x, kept, **attrs), phi.conv2d(x, w, **attrs))
            grads = [phi.conv2d_grad(x, form, dy, **attrs)[0] for form in (kept, w)]
            np.testing.assert_array_equal(*grads)


SAVING = [CASES[7][1:], CASES[12][1:]]


@pytest.mark.parametrize(("image", "weights", "attrs"), SAVING)
def test_conv_algorithm_turns_the_savings_off(image, weights, attrs):
    arrays = operands(image, weights, attrs)
    assert methods(*arrays, **attrs, conv_algorithm="direct") == ("direct", "direct")
    assert methods(*arrays, **attrs, conv_algorithm="onednn") == (None, None)
    notes = phi.explain(phi.conv2d, *arrays[:2], **attrs, conv_algorithm="direct").notes
    assert any("our direct convolution" in note for note in notes)
    arrays[2][:, 5] = 0
    assert not np.any(phi.conv2d_grad(*arrays, **attrs, conv_algorithm="direct")[1].numpy()[5])


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize(("image", "weights", "attrs"), SAVING)
def test_an_odd_value_reaches_only_what_depends_on_it(image, weights, attrs, which, value):
    arrays = [abs(array) / 8 for array in operands(image, weights, attrs)]
    # The middle tap meets no padding, which oneDNN skips and our direct loop multiplies as 0.
    middle = weights[2] // 2
    arrays[which][0, 3, middle, middle] = value

    def everything(**extras):
        result = phi.conv2d(*arrays[:2], **attrs, **extras)
        return result, *phi.conv2d_grad(*arrays, **attrs, **extras)

    for found, wanted in zip(everything(), everything(conv_algorithm="onednn"), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.parametrize("which", [0, 1])
def test_one_gradient_alone(which):
    _, image, weights, attrs = CASES[0]
    arrays = operands(image, weights, attrs)
    alone = phi.grad(lambda x, w: phi.sum(phi.conv2d(x, w, **attrs) * arrays[2]), which)
    np.testing.assert_array_equal(alone(*arrays[:2]), phi.conv2d_grad(*arrays, **attrs)[which])


def test_an_empty_batch():
    attrs = dict(strides=2, paddings=1)
    dx, dw = phi.conv2d_grad(*operands((0, 64, 8, 8), (64, 64, 3, 3), attrs), **attrs)
    assert tuple(dx.shape) == (0, 64, 8, 8)
    np.testing.assert_array_equal(dw, np.zeros((64, 64, 3, 3)))
