"""push_sparse on the device. Gradients are multiples of 1/8, so every order of summing is exact."""

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.sparse import embedding_sparse_grad, push_sparse


def batch(rows, width, count):
    rng = np.random.default_rng(count)
    keys = (rng.zipf(1.2, count) - 1) % rows
    return keys, (rng.integers(-8, 9, (count, width)) / 8).astype(np.float32)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
@pytest.mark.parametrize("padding_idx", [None, 0])
@pytest.mark.parametrize(
    "rows, width, count", [(1, 3, 65), (17, 1, 64), (5000, 5, 9001), (300, 70, 333)]
)
def test_sparse_push_follows_numpy(cuda, optimizer, padding_idx, rows, width, count):
    keys, grads = batch(rows, width, count)
    sums = np.zeros((rows, width))
    np.add.at(sums, keys[keys != padding_idx], grads[keys != padding_idx])
    table = cuda(np.ones((width, rows), np.float32).T[::-1])
    moment = cuda(np.ones((rows, width), np.float32)) if optimizer == "adagrad" else None
    options = {"optimizer": optimizer, "moment": moment, "padding_idx": padding_idx}
    push_sparse(table, cuda(keys), cuda(grads), 0.5, **options)
    if moment is not None:
        np.testing.assert_allclose(moment, 1 + sums**2, rtol=1e-6)
        sums /= np.sqrt(1 + sums**2) + 1e-6
    np.testing.assert_allclose(table, 1 - 0.5 * sums, atol=1e-6)


@pytest.mark.parametrize("bad", [-1, 20, 2**40])
def test_sparse_push_of_a_key_out_of_range_changes_nothing(cuda, bad):
    table, (keys, grads) = cuda(np.ones((20, 2), np.float32)), batch(20, 2, 500)
    keys[321] = bad
    with pytest.raises(phi.ArgumentValueError, match=f"keys holds {bad}; expected 0 to 19"):
        push_sparse(table, cuda(keys), cuda(grads))
    assert (table.numpy() == 1).all()


def test_sparse_push_takes_the_table_as_its_gradients(cuda):
    values = np.arange(400, dtype=np.float32).reshape(200, 2)
    table = cuda(values)
    push_sparse(table, cuda(np.arange(200, dtype=np.int32)[::-1]), table, 1)
    np.testing.assert_array_equal(table, values - values[::-1])


def test_sparse_gradient_stays_on_the_device(cuda):
    weight, (keys, grads) = np.ones((9, 2), np.float32), batch(9, 2, 40)
    dense = embedding_sparse_grad(cuda(keys), cuda(weight), cuda(grads), 0).to_dense()
    assert dense.place == "cuda:0"
    np.testing.assert_array_equal(dense, phi.embedding_grad(keys, weight, grads, 0))
