"""Products by constant matrices, in every format that their weights are kept in."""

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi

NARROW = {"bfloat16": ml_dtypes.bfloat16, "float16": np.float16, "float32": np.float32}
# They take in each way of widening, a short last panel, and sums that are put aside between chunks.
SHAPES = [(1, 1, 1), (1, 700, 200), (5, 130, 7), (7, 33, 81), (13, 600, 40), (270, 1100, 70)]


def format_of(x, w, **attributes):
    notes = phi.explain(phi.matmul, x, w, **attributes).notes
    if not (found := [note.split()[3] for note in notes if note.startswith("our product by")]):
        pytest.skip("nothing packs weights here")
    return found[0]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES)
@pytest.mark.parametrize("name", NARROW)
def test_narrow_weights_change_no_bit(normal, set_threads, name, rows, depth, columns, transposed):
    set_threads(1 + rows % 3)
    x, w = normal(rows, depth), normal(depth, columns + 1).astype(NARROW[name]).astype("f")
    w[-1, -1] = 1 + 2.0**-20  # So the last column keeps the whole matrix wide.
    w[0, 0] = 1 + 2.0 ** -{"bfloat16": 1, "float16": 10, "float32": 20}[name]
    narrow, wide = (phi.constant(m.T.copy() if transposed else m.copy()) for m in (w[:, :-1], w))
    assert format_of(x, narrow, transpose_y=transposed) == name
    assert format_of(x, wide, transpose_y=transposed) == "float32"
    got = phi.matmul(x, narrow, transpose_y=transposed).numpy()
    np.testing.assert_array_equal(got, phi.matmul(x, wide, transpose_y=transposed).numpy()[:, :-1])
    np.testing.assert_array_equal(got[:1], phi.matmul(x[:1], narrow, transpose_y=transposed))
    np.testing.assert_allclose(got, x.astype("d") @ w[:, :-1], rtol=0, atol=2e-5 * depth**0.5)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        *[(value, "bfloat16") for value in (np.inf, np.nan, -0.0, 2.0**100, 2.0**-130)],
        *[(value, "float16") for value in (65504, 1023 * 2.0**-24)],
        *[(value, "float32") for value in (65504 * 2, 1023 * 2.0**-25, 1e-45)],
    ],
)
def test_the_edges_of_the_formats(value, name):
    x, w = np.ones((1, 40), "f"), np.zeros((40, 70), "f")
    w[37, 66] = value
    assert format_of(x, phi.constant(w)) == name
    np.testing.assert_array_equal(phi.matmul(x, phi.constant(w)), w[37:38])


@pytest.mark.parametrize("transposed", [False, True])
def test_one_wide_weight_in_the_last_slab(transposed):
    x, w = np.ones((1, 1500), "f"), np.zeros((1500, 1500), "f")
    w[-1, -1] = 0.1
    got = phi.matmul(x, phi.constant(w), transpose_y=transposed)
    np.testing.assert_array_equal(got, w[-1:])


@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES)
def test_the_epilogue(normal, set_threads, rows, depth, columns):
    set_threads(2)
    x, w = normal(2, rows, depth), normal(depth, columns).astype("e").astype("f")
    bias, residual, product = normal(columns), normal(2, rows, columns), x.astype("d") @ w
    got = phi.fc(x, phi.constant(w), bias, 2, "tanh")
    np.testing.assert_allclose(got, np.tanh(product + bias), rtol=0, atol=1e-3)
    got = phi.fused_matmul(x, phi.constant(w), residual, fuse_activation="relu")
    np.testing.assert_allclose(got, np.maximum(product + residual, 0), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, "expected 2, 4 or 8"),
        ({"block_size": 0}, "expected at least 1"),
        ({"bits": 8}, "at least 64 bytes"),
        ({"weight": np.zeros((3, 32), "i1")}, "expected uint8"),
        ({"zero_point": np.zeros((3, 1), "f")}, "one for each block"),
        ({"bias": np.zeros(4, "f")}, "one for each row"),
    ],
)
def test_bad_integer_weights(change, message):
    call = dict(x=np.ones(64, "f"), weight=np.zeros((3, 32), "u1"), scale=np.ones((3, 2), "f"))
    np.testing.assert_array_equal(phi.weight_only_matmul(**call), [-8 * 64] * 3)
    with pytest.raises(phi.Error, match=message):
        phi.weight_only_matmul(**call | change)
