"""The gradients of strided and 1x1 convolutions by our own loops, against float64."""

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
    ((2, 64, 9, 11), (70, 64, 3, 3), dict(strides=2, paddings=1)),
    ((3, 80, 17, 19), (65, 80, 1, 1), {}),
    ((1, 259, 5, 7), (301, 259, 1, 1), {}),
    ((2, 64, 8, 7), (67, 64, 1, 1), dict(strides=[2, 3], paddings=[1, 0, 0, 2])),
    ((1, 96, 13, 12), (64, 96, 2, 3), dict(strides=[4, 2], dilations=[3, 2])),
    ((1, 64, 2, 3), (64, 64, 3, 3), dict(strides=5, paddings=4)),
    ((2, 9, 9, 64), (64, 64, 2, 2), dict(strides=2, data_format="NHWC")),
    ((3, 64, 28, 27), (64, 64, 3, 3), dict(strides=2, paddings=1)),
    ((3, 256, 19, 19), (288, 256, 1, 1), {}),
    ((2, 256, 47, 43), (256, 256, 1, 1), dict(strides=2)),
]


@pytest.mark.parametrize(("image", "weights", "attrs"), CASES)
def test_the_error_bound(set_threads, image, weights, attrs):
    _, w, dy = arrays = operands(image, weights, attrs)
    assert methods(*arrays, **attrs) == ("direct", "direct")
    expected = exact(arrays, attrs)
    products = w.size // w.shape[1], dy.size // len(w)
    for threads in (1, 2, 3):
        set_threads(threads)
        grads = phi.conv2d_grad(*arrays, **attrs)
        for found, wanted, count in zip(grads, expected, products, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=0, atol=BOUND * count**0.5)
        np.testing.assert_array_equal(phi.conv2d_grad(*arrays, **attrs)[1], grads[1])


def test_a_constant_serves_images_of_any_size():
    w = operands((1, 64, 9, 9), (64, 64, 3, 3), {})[1]
    kept = phi.constant(w)
    for size in [(8, 8), (8, 2), (2, 8), (9, 12)]:
        for attrs in (dict(strides=2, paddings=1), dict(strides=3, paddings=2)):
            x, _, dy = operands((1, 64, *size), w.shape, attrs)
            grads = [phi.conv2d_grad(x, form, dy, **attrs)[0] for form in (kept, w)]
            np.testing.assert_array_equal(*grads)


def test_conv_algorithm_can_leave_them_to_onednn():
    arrays, attrs = operands(*CASES[0]), CASES[0][2]
    assert methods(*arrays, **attrs, conv_algorithm="direct") == ("direct", "direct")
    assert methods(*arrays, **attrs, conv_algorithm="onednn") == (None, None)


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize(("image", "weights", "attrs"), CASES[7:9])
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
    image, weights, attrs = CASES[0]
    arrays = operands(image, weights, attrs)
    alone = phi.grad(lambda x, w: phi.sum(phi.conv2d(x, w, **attrs) * arrays[2]), which)
    np.testing.assert_array_equal(alone(*arrays[:2]), phi.conv2d_grad(*arrays, **attrs)[which])


def test_an_empty_batch():
    attrs = dict(strides=2, paddings=1)
    dx, dw = phi.conv2d_grad(*operands((0, 64, 8, 8), (64, 64, 3, 3), attrs), **attrs)
    assert tuple(dx.shape) == (0, 64, 8, 8)
    np.testing.assert_array_equal(dw, np.zeros((64, 64, 3, 3)))
