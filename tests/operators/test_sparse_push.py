from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels import embedding_sparse_grad, push_sparse

OPTIMIZERS = pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])


def zipf(count, rows):
    return (np.random.default_rng(count).zipf(1.2, count) - 1) % rows


def state_for(optimizer, table):
    moment = np.full_like(table, 0.1) if optimizer == "adagrad" else None
    return {"optimizer": optimizer, "moment": moment}


def pushed(table, keys, grads, rate, optimizer="sgd", moment=None, padding_idx=None):
    sums = np.zeros(table.shape)
    np.add.at(sums, keys[keys != padding_idx], grads[keys != padding_idx])
    if optimizer == "sgd":
        return table - rate * sums, None
    return table - rate * sums / (np.sqrt(moment + sums**2) + 1e-6), moment + sums**2


@OPTIMIZERS
@pytest.mark.parametrize("padding_idx", [None, 0, 3])
@pytest.mark.parametrize(
    "rows, width, count",
    [(1 << 23, 1, 70_000), (5000, 16, 40_000), (9, 300, 3000), (99, 8, 1024), (4, 32, 2049)],
)
def test_zipf_keys_give_the_reference(normal, optimizer, padding_idx, rows, width, count):
    table, keys = np.full((rows, width), 0.5, np.float32), zipf(count, rows)
    grads = np.round(normal(count, width) * 8) / 8  # so that every order of summing is exact
    state = state_for(optimizer, table)
    rows_hit, compact = np.unique(np.r_[0:4, keys], return_inverse=True)
    few = state_for(optimizer, table[rows_hit])
    expected = pushed(table[rows_hit], compact[4:], grads, 0.25, **few, padding_idx=padding_idx)
    push_sparse(table, keys, grads, 0.25, **state, padding_idx=padding_idx)
    np.testing.assert_allclose(table[rows_hit], expected[0], rtol=1e-6, atol=1e-6)
    if optimizer == "adagrad":
        np.testing.assert_allclose(state["moment"][rows_hit], expected[1], rtol=1e-6)
    table[rows_hit] = 0.5
    assert (table == 0.5).all()


@OPTIMIZERS
def test_the_bits_do_not_depend_on_the_threads(normal, set_threads, optimizer):
    start, keys, grads = normal(3000, 16), zipf(150_000, 3000), normal(150_000, 16)
    results = set()
    for count in (1, 2, 3, 7):
        set_threads(count)
        table = start.copy()
        push_sparse(table, keys, grads, 0.1, **state_for(optimizer, table), padding_idx=1)
        results.add(table.tobytes())
    assert len(results) == 1 and results != {start.tobytes()}


@OPTIMIZERS
@pytest.mark.parametrize("keys", [[0, 1, 0], [0, 0, 0]])
def test_padding_is_never_applied(backend, optimizer, keys):
    table, keys = np.ones((2, 4)), np.array(keys)
    grads, state = np.where(keys[:, None] == 0, np.nan, np.ones(4)), state_for(optimizer, table)
    push_sparse(table, keys, grads, **state, padding_idx=0)
    assert (table[0] == 1).all() and (table[1] < 1).all() == keys.any()
    push_sparse(table, keys, grads, **state)
    assert np.isnan(table[0]).all()


@OPTIMIZERS
@pytest.mark.parametrize("bad", [-1, 50, 2**32, -(2**63), 2**63 - 1])
def test_a_key_out_of_range_changes_nothing(normal, optimizer, bad):
    table, keys = np.ones((50, 2), np.float32), zipf(40_000, 50)
    keys[-1], state = bad, state_for(optimizer, table)
    with pytest.raises(phi.ArgumentValueError, match=f"keys holds {bad}; expected 0 to 49"):
        push_sparse(table, keys, normal(40_000, 2), **state)
    assert (table == 1).all() and (optimizer == "sgd" or np.ptp(state["moment"]) == 0)


@pytest.mark.parametrize("dtype", [np.uint64, np.uint32, np.int32, np.uint8])
def test_keys_of_any_shape_and_integer_dtype(dtype):
    table = np.zeros((3, 1), np.float32)
    push_sparse(table, np.array([[2, 0], [2, 2]], dtype).T, np.ones((2, 2, 1), np.float32), 1)
    assert table.tolist() == [[-1], [0], [-3]]


@OPTIMIZERS
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:, :8], x[:, 8:]),
        lambda x: (x[:, ::2], x[:, 1::2]),
        lambda x: (x[::-2, ::-1], x[::2].copy()),
        lambda x: (x.T[:8], x.T[8:]),
    ],
)
def test_strided_tables_are_updated_where_they_lie(normal, optimizer, views):
    whole = np.abs(normal(20, 16))
    expected = whole.copy()
    (table, moment), keys = views(whole), zipf(100, 8)
    grads, state = normal(100, table.shape[1]), {"optimizer": optimizer}
    if optimizer == "adagrad":
        state["moment"] = moment
    for view, values in zip(views(expected), pushed(table, keys, grads, 0.1, **state), strict=True):
        view[:] = view if values is None else values
    push_sparse(table, keys, grads, 0.1, **state)
    np.testing.assert_allclose(whole, expected, rtol=1e-5, atol=1e-5)


def test_grads_may_be_the_table_itself(normal):
    table, keys = normal(3000, 8), np.arange(3000)[::-1]
    expected = table - table[::-1]
    push_sparse(table, keys, table, 1)
    np.testing.assert_array_equal(table, expected)


def test_a_tensor_is_updated_in_place():
    table = phi.full([2, 2], 1.0, "float32")
    push_sparse(table, [1], [[1, 2]], 0.5)
    assert table.tolist() == [[1, 1], [0.5, 0]]


def read_only(table):
    table.flags.writeable = False
    return table


@pytest.mark.parametrize("name", ["table", "moment"])
@pytest.mark.parametrize(
    "spoil, message",
    [
        (read_only, "read-only"),
        (phi.constant, "a constant"),
        (lambda x: x.astype(">f4"), "byte-swapped"),
        (lambda x: np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1), "unaligned"),
        (lambda x: np.lib.stride_tricks.as_strided(x, strides=(0, 4)), "may share memory"),
        (lambda x: np.lib.stride_tricks.as_strided(x, strides=(4, 4)), "may share memory"),
        (np.ndarray.tolist, "cannot be updated in place"),
    ],
)
def test_what_cannot_be_updated_in_place_is_refused(name, spoil, message):
    state = {"table": np.zeros((4, 2), np.float32), "moment": np.zeros((4, 2), np.float32)}
    state[name] = spoil(state[name])
    with pytest.raises(phi.Error, match=f"push_sparse: {name} .*{message}"):
        push_sparse(keys=[1], grads=np.ones((1, 2), np.float32), optimizer="adagrad", **state)
    assert not any(np.asarray(value).any() for value in state.values())


WHOLE = np.zeros((5, 2), np.float32)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"optimizer": "adagrad", "moment": WHOLE[:4]}, "table and moment may share memory"),
        ({"optimizer": "adagrad", "moment": WHOLE[1:]}, "table and moment may share memory"),
        ({"optimizer": "adagrad"}, "go together"),
        ({"moment": np.zeros((4, 2), np.float32)}, "go together"),
        ({"optimizer": "adam"}, "expected 'sgd' or 'adagrad'"),
        ({"grads": None}, "expected keys and grads"),
        ({"grads": np.ones((2, 2), np.float32)}, r"expected \[1, 2\], a row for each key"),
        ({"grads": np.ones((1, 2))}, "cast them to one dtype"),
        ({"keys": [1.0]}, "expected an integer dtype"),
        ({"keys": np.array([2**64 - 1], np.uint64)}, f"keys holds {2**64 - 1}"),
        ({"padding_idx": 4}, "padding_idx is 4"),
        ({"learning_rate": np.nan}, "expected a finite number"),
        ({"table": np.zeros((4, 2), np.float16)}, "table is float16; expected float32"),
    ],
)
def test_a_wrong_call_is_refused(change, message):
    with pytest.raises(phi.Error, match=message):
        push_sparse(**{"table": WHOLE[:4], "keys": [1], "grads": [[1, 1]], **change})
    assert not WHOLE.any()


def test_a_capture_does_not_push_its_examples():
    table = np.zeros((2, 2), np.float32)
    with pytest.raises(phi.UnsupportedError, match="cannot be captured"):
        phi.capture(lambda g: push_sparse(table, [1], g) or g, np.ones((1, 2), np.float32))
    assert not table.any()


def test_threads_that_push_to_one_table_lose_no_update():
    table, keys = np.zeros((2000, 64), np.float32), np.arange(2000)
    grads = np.ones_like(table)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: push_sparse(table[:], keys, grads, -1), range(1000)))
    assert (table == 1000).all()


@pytest.mark.parametrize("count, width", [(0, 2), (2, 0)])
def test_an_empty_row_sparse_gradient(normal, count, width):
    keys = np.ones((count, 2), np.int64)
    dense = np.asarray(embedding_sparse_grad(keys, normal(3, width), normal(count, 2, width)))
    assert dense.shape == (3, width) and not dense.any()


def test_an_empty_batch_changes_nothing():
    table = np.ones((4, 2), np.float32)
    push_sparse(table, np.zeros(0, np.int64), np.zeros((0, 2), np.float32))
    assert (table == 1).all()


@pytest.mark.parametrize("padding_idx", [-1, 0])
def test_the_row_sparse_gradient_is_the_dense_one(normal, padding_idx):
    weight, x, out_grad = normal(30, 4), zipf(12, 30).reshape(3, 4), normal(3, 4, 4)
    dense = np.asarray(phi.embedding_grad(x, weight, out_grad, padding_idx))
    grad = embedding_sparse_grad(x, weight, out_grad, padding_idx)
    assert np.shares_memory(np.asarray(grad.value), out_grad)
    np.testing.assert_allclose(grad + grad, 2 * dense, atol=1e-5)
    expected = weight - 0.5 * dense
    push_sparse(weight, grad, learning_rate=0.5)
    np.testing.assert_allclose(weight, expected, atol=1e-5)
    with pytest.raises(phi.ArgumentValueError, match="that of table"):
        push_sparse(normal(31, 4), grad)
