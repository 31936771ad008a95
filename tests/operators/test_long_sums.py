"""Equal terms are the worst for a float32 sum: each is rounded the same way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import phi_kernels as phi

pytestmark = pytest.mark.usefixtures("backend")
TENTH = np.float32(0.1)
layouts = pytest.mark.parametrize("last", [False, True], ids=["row-major", "channels-last"])


def tenths(*shape, last=False):
    if not last:
        return np.full(shape, TENTH)
    return np.moveaxis(np.full((shape[0], *shape[2:], shape[1]), TENTH), -1, 1)


def close(found, wanted, rtol=1e-6):
    assert_allclose(np.asarray(found), wanted, rtol=rtol)


def test_the_average_of_a_large_plane():
    close(phi.pool2d(tenths(1, 1, 4096, 4096), 1, pooling_type="avg", global_pooling=True), TENTH)


@layouts
@pytest.mark.parametrize(
    ("shape", "attrs"),
    [
        ((3, 400, 400), dict(global_pooling=True)),
        ((16, 3000, 7), dict(global_pooling=True)),
        ((16, 7, 3000), dict(global_pooling=True)),
        ((19, 150, 150), dict(global_pooling=True)),
        ((528, 40, 20), dict(global_pooling=True)),
        ((3, 301, 302), dict(kernel_size=3, adaptive=True)),
        ((16, 151, 152), dict(kernel_size=3, adaptive=True)),
        ((2, 2000, 20), dict(kernel_size=[1999, 2], strides=1)),
        *(((2, 2, 2000), dict(kernel_size=[1, 1980], strides=step)) for step in (1, 2, 3)),
    ],
)
def test_average_pools(shape, attrs, last):
    x, attrs = tenths(1, *shape, last=last), {"kernel_size": 1, "pooling_type": "avg", **attrs}
    close(phi.pool2d(x, **attrs), TENTH)
    # Unequal terms show that each is added once.
    x += np.random.default_rng(0).random(x.shape, np.float32)
    close(phi.pool2d(x, **attrs), phi.pool2d(x.astype(float), **attrs).numpy())


@layouts
def test_a_3d_pool(last):
    x = tenths(1, 3, 40, 50, 60, last=last)
    close(phi.pool3d(x, 1, pooling_type="avg", global_pooling=True), TENTH)


def test_the_gradient_of_many_overlapping_windows():
    x, dy = tenths(1, 1, 1, 3999), tenths(1, 1, 1, 2000)
    close(phi.pool2d_grad(x, dy, dy, [1, 2000], 1, pooling_type="avg")[0, 0, 0, 1999], TENTH)


@layouts
@pytest.mark.parametrize("shape", [(64, 8, 56, 56), (1, 3, 500, 500), (1 << 17, 5)])
def test_batch_norm(shape, last):
    x, ones = tenths(*shape, last=last), np.ones(shape[1], np.float32)
    result = phi.batch_norm(x, 0 * ones, ones, ones, 0 * ones, momentum=0)
    close(result.mean_out, TENTH)
    assert not result.out.numpy().any() and not result.variance_out.numpy().any()
    _, scale_grad, bias_grad = phi.batch_norm_grad(
        x, ones, None, None, None, 0 * ones, ones, None, x, 0, 1e-5, "NCHW", False, False, False
    )
    close(bias_grad, TENTH * x.size / shape[1])
    close(scale_grad, TENTH * TENTH * x.size / shape[1])


@layouts
def test_other_norms_reductions_and_bias_gradients(last):
    x, count = tenths(2, 4, 300, 300, last=last), 2 * 300 * 300
    for normalized in phi.layer_norm(x), phi.instance_norm(x), phi.group_norm(x, groups=2):
        assert not normalized.numpy().any()
    close(phi.mean(x, [0, 2, 3]), TENTH)
    close(phi.sum(x), 4 * count * TENTH)
    close(phi.cumsum(x.ravel(), 0)[-1], 4 * count * TENTH)
    close(phi.add_grad(x, tenths(4, 1, 1), x)[1], count * TENTH)


@pytest.mark.parametrize(("shape", "axis"), [((2, 4000), 1), ((1, 1 << 21), 1), ((16000, 16), 0)])
def test_softmax_its_gradient_and_its_loss(shape, axis):
    x, length = np.zeros(shape, np.float32), shape[axis]
    np.moveaxis(x, axis, 0)[0] = 2.3
    exact = np.exp(x.astype(float))
    exact /= exact.sum(axis, keepdims=True)
    close(phi.softmax(x, axis), exact)
    close(phi.log_softmax(x, axis), np.log(exact))
    labels = np.zeros(np.take(x, [0], axis).shape, np.int64)
    loss = phi.cross_entropy_with_softmax(x, labels, axis=axis).loss
    close(loss, -np.log(exact.max()), 2e-7)
    y, dy = np.full(shape, np.float32(1 / length)), tenths(*shape)
    assert np.abs(phi.softmax_grad(y, dy, axis)).max() < 1e-7 / length
    assert np.abs(phi.log_softmax_grad(np.log(y), dy, axis)).max() < 2e-7


def test_gradients_that_gather_many_terms():
    count = 1 << 17
    ids = np.arange(count) % 2 * (np.arange(count) > 4)
    ids[0] = 2
    sums = phi.gather_grad(tenths(4, 3), ids, tenths(count, 3), 0)
    close(sums, np.bincount(ids, minlength=4)[:, None] * np.full(3, float(TENTH)))
    _, pull = phi.vjp(lambda x: phi.nearest_interp(x, out_h=20000, out_w=2), tenths(1, 1, 1, 2))
    close(pull(tenths(1, 1, 20000, 2))[0], 20000 * TENTH)
    _, pull = phi.vjp(lambda x: phi.pad3d(x, [0, 19999, 0, 0, 0, 0], "replicate"), tenths(*[1] * 5))
    close(pull(tenths(1, 1, 1, 1, 20000))[0], 20000 * TENTH)


def test_deep_products():
    """Their pieces are 4,096 terms long, which lose up to 4e-5."""
    depth = (1 << 20) + 3
    x, w, bias = tenths(2, depth), np.ones((depth, 3), np.float32), np.float32([0, 1e4, -1e6])
    for weights in w, phi.constant(w):
        found = phi.fc(x, weights, bias, activation_type="relu")
        close(found, np.tile(np.maximum(depth * TENTH + bias, 0), (2, 1)), 5e-5)
    keys = np.ones((1 << 18, 1), np.float32)
    for queries in keys[:1], keys[:8]:
        close(phi.attention(queries, keys, tenths(len(keys), 1)), TENTH, 5e-5)
