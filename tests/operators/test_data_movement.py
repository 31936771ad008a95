"""What conformance's small, valid calls do not reach: large copies, layouts and wrong calls."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi
from arrays import channels_last

INT64 = np.iinfo(np.int64)
X = np.arange(6, dtype=np.float32).reshape(2, 3)
X5 = X.reshape(1, 1, 1, 2, 3)
EMPTY = np.zeros((0, 3), np.float32)
HUGE = np.broadcast_to(np.int8(1), (2**55,))


def bits(shape, dtype):
    """Every bit pattern, signalling NaNs included."""
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(0).bytes(count), dtype).reshape(shape)


def assert_same_bits(found, expected):
    found = np.asarray(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


@pytest.fixture
def three_threads(set_threads):
    set_threads(3)


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.bfloat16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(3, 131, 257), (70001, 2, 3), (37, 35, 33, 4)])
def test_copies_that_span_tiles_and_threads_keep_every_bit(backend, shape, dtype):
    x = bits(shape, dtype)
    for perm in itertools.islice(itertools.permutations(range(x.ndim)), 0, None, x.ndim - 2):
        assert_same_bits(phi.transpose(x, perm), x.transpose(perm))
    views = (x[::-1], x[..., ::-1], x[:, ::2], x.T[::-1], np.broadcast_to(x[..., :1], shape))
    for view in views:
        assert_same_bits(phi.assign(view), view)
        assert_same_bits(phi.stack([view, view], -1), np.stack([view, view], -1))


@pytest.mark.usefixtures("three_threads")
def test_large_indexing_is_shared_between_threads():
    x = bits((7, 301, 67), np.float32)
    index = np.random.default_rng(0).integers(-67, 67, 200)
    for axis in (1, 2):
        assert_same_bits(phi.gather(x, index, axis), np.take(x, index, axis))
    assert_same_bits(phi.tril(x, -5), np.tril(x, -5))


def test_the_greatest_rank(backend):
    x = np.arange(8, dtype=np.float32).reshape(2, 1, 1, 1, 2, 1, 1, 1, 2)
    tiled = phi.tile(x, [2] * 9)
    assert_same_bits(tiled, np.tile(x, [2] * 9))
    assert_same_bits(phi.tile_grad(x, tiled, [2] * 9), x * 512)
    assert_same_bits(phi.transpose(tiled, list(range(8, -1, -1))), np.asarray(tiled).T)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: phi.concat([x, x], 1),
        lambda x: phi.concat([np.zeros((2, 1, 4, 5), np.float32), x], 1),
        lambda x: phi.split(x, [2, 4], 1)[1],
        lambda x: phi.slice(x, [1, 3], [1, 1], [4, 4]),
        lambda x: phi.strided_slice(x, [2], [0], [4], [2]),
        lambda x: phi.pad(x, [0, 0, 0, 0, 1, 1, 2, 0]),
        lambda x: phi.squeeze(phi.pad3d(phi.unsqueeze(x, 2), [1, 1, 1, 1, 0, 0], "reflect"), 2),
        lambda x: phi.shuffle_channel(x, 2),
        lambda x: phi.roll(x, [1], [2]),
    ],
)
def test_channels_last_stays_channels_last(backend, normal, call):
    x = normal(2, 6, 4, 5)
    plain, kept = np.asarray(call(x)), np.asarray(call(channels_last(x)))
    assert plain.flags.c_contiguous
    assert np.moveaxis(kept, 1, -1).flags.c_contiguous
    assert_same_bits(kept, plain)


def test_only_changes_of_shape_share_memory(backend):
    for view in (phi.squeeze(X5), phi.unsqueeze(X, 0), phi.flatten(X, 0, 1)):
        assert np.shares_memory(np.asarray(view), X)
    copies = [phi.assign(X), phi.concat([X]), phi.expand(X, X.shape), phi.tile(X, 1)]
    copies += [phi.slice(X, 0, 0, 2), *phi.split(X, [2]), phi.tile_grad(X, X, 1), phi.flip(X, [])]
    assert not any(np.shares_memory(np.asarray(copy), X) for copy in copies)


def test_extreme_bounds_and_steps_do_not_overflow(backend):
    extremes = (INT64.min, -1, 1, INT64.max)
    for start, end, step in itertools.product(extremes, repeat=3):
        assert_same_bits(phi.strided_slice(X, 1, start, end, step), X[:, start:end:step])
    assert_same_bits(phi.roll(X, [INT64.min, INT64.max], [1, 1]), np.roll(X, -1, 1))
    wide = range(INT64.min, INT64.max, INT64.max)
    assert np.asarray(phi.arange(wide.start, wide.stop, wide.step, "int64")).tolist() == list(wide)


def test_a_seed_fixes_gaussian_on_every_backend_and_thread_count(three_threads):
    first = np.asarray(phi.gaussian([5001], seed=7))
    phi.set_num_threads(1)
    assert_same_bits(phi.gaussian([5001], seed=7, use_onednn=False), first)
    others = [np.asarray(phi.gaussian([5001], seed=seed)).tobytes() for seed in (8, 0, 0)]
    assert len({first.tobytes(), *others}) == 4


def test_python_lists_serve_as_indices():
    assert_same_bits(phi.gather(X, [2, -3], 1), X[:, [2, 0]])
    assert_same_bits(phi.embedding([1, 1], X), X[[1, 1]])


WRONG_CALLS = [
    (lambda: phi.concat([]), "x.* at least one"),
    (lambda: phi.concat([X, X.T]), r"x\[1\] has shape \[3, 2\].*except on axis 0"),
    (lambda: phi.concat([X, X[0]], 1), r"x\[1\] has shape \[3\]"),
    (lambda: phi.concat([X, X.astype(int)]), r"x\[1\] is int64 but x\[0\] is float32"),
    (lambda: phi.concat([HUGE] * 300), r"more than 2\^56 elements"),
    (lambda: phi.stack([X, X], 3), "axis is 3; expected -3 to 2"),
    (lambda: phi.split(X, [INT64.max, INT64.max, 5], 1), "add up to 3"),
    (lambda: phi.split(X, [-1, -1], 1), "at most one -1"),
    (lambda: phi.split_with_num(X, 0), "num is 0"),
    (lambda: phi.split_with_num(EMPTY, 2**31 - 1), "expected at most"),
    (lambda: phi.slice(X, [0, -2], [0, 0], [1, 1]), "different axes"),
    (lambda: phi.slice(X, [0, 1], [0], [1, 1]), "starts is .*one for each of axes"),
    (lambda: phi.slice(X, [1], [0], [2], decrease_axis=[1]), "axes of size 1"),
    (lambda: phi.strided_slice(X, 0, 0, 1, 0), "no zero"),
    (lambda: phi.pad(X, [1, 1]), "two widths for each axis"),
    (lambda: phi.pad(X, [-2, -1, 0, 0]), "no more to be cropped"),
    (lambda: phi.pad(X.astype(np.uint8), [1] * 4, -1), "pad_value is -1.*uint8 can hold"),
    (lambda: phi.pad3d(X5, [3, 0, 0, 0, 0, 0], "reflect"), "below the size"),
    (lambda: phi.pad3d(X5[..., :0], [1] * 6, "circular"), "empty axis"),
    (lambda: phi.pad3d(X5, [INT64.max] * 6), r"up to 2\^56"),
    (lambda: phi.pad3d(X5, [0] * 6, "edge"), "mode is 'edge'"),
    (lambda: phi.expand(X, [2, 1]), "broadcasts"),
    (lambda: phi.expand(X, [-1, 2, 3]), "broadcasts"),
    (lambda: phi.tile(X, [INT64.max, 1]), r"more than 2\^56 elements"),
    (lambda: phi.tile(X, [1] * 10), "at most 9"),
    (lambda: phi.flip(X, [0, 0]), "different axes"),
    (lambda: phi.roll(X, [1, 2]), "one shift for each axis"),
    (lambda: phi.unsqueeze(X, [0] * 8), "at most 9 axes"),
    (lambda: phi.flatten(X, 1, 0), "in order"),
    (lambda: phi.shuffle_channel(X, 2), "divisor of the 3 channels"),
    (lambda: phi.fused_transpose(X, [1, 0], output_data_type="f8"), "output_data_type is 'f8'"),
    (lambda: phi.full([-1], 0), "negative size"),
    (lambda: phi.full([1], np.nan, "int32"), "int32 can hold"),
    (lambda: phi.full([1], 2.0**63, "int64"), "int64 can hold"),
    (lambda: phi.arange(0, 1, 0), "step other than 0"),
    (lambda: phi.arange(0, 200, 1, "int8"), "last value is 199"),
    (lambda: phi.arange(-1e308, 1e308, 1e-308), r"more than 2\^56 elements"),
    (lambda: phi.gaussian([1], std=-1), "std is -1"),
    (lambda: phi.shape(HUGE), "int32 can hold"),
    (lambda: phi.gather(X, [2]), "index holds 2; expected -2 to 1"),
    (lambda: phi.gather(X, [INT64.min]), "expected -2 to 1"),
    (lambda: phi.gather(EMPTY, [0]), "empty axis"),
    (lambda: phi.gather(X, [0.0]), "expected an integer dtype"),
    (lambda: phi.gather_grad(X, [5], X[:1]), "index holds 5"),
    (lambda: phi.gather_nd(X, [[0, 3]]), "index holds 3; expected -3 to 2"),
    (lambda: phi.gather_nd(X, [[0, 0, 0]]), "at most 2 coordinates"),
    (lambda: phi.scatter_nd_add(X, [[2]], X[:1]), "index holds 2"),
    (lambda: phi.scatter_nd_add(EMPTY, [[0]], X[:1]), "is empty"),
    (lambda: phi.take_along_axis(X, [[0], [0], [0]], 1), "no larger sizes"),
    (lambda: phi.take_along_axis(X, [[-4]], 1), "indices holds -4"),
    (lambda: phi.put_along_axis(X, [[3]], [[1.0]], 1), "indices holds 3"),
    (lambda: phi.put_along_axis(X, [[0]], [[1.0]], 1, "sum"), "reduce is 'sum'"),
    (lambda: phi.embedding([-1], X), "x holds -1; expected 0 to 1"),
    (lambda: phi.embedding([0], X, 2), "padding_idx is 2"),
    (lambda: phi.one_hot(np.array([3]), 3), "x holds 3; expected 0 to 2"),
    (lambda: phi.tril(X[0]), "at least 2 axes"),
    (lambda: phi.slice_grad(X, X, 0, 0, 1), r"out_grad has shape \[2, 3\]; expected \[1, 3\]"),
    (lambda: phi.concat_grad([X, X], X), r"out_grad has shape \[2, 3\]; expected \[4, 3\]"),
]


@pytest.mark.parametrize(("call", "message"), WRONG_CALLS, ids=[row[1] for row in WRONG_CALLS])
def test_a_wrong_call_says_what_is_wrong(call, message):
    with pytest.raises(phi.Error, match=message):
        call()


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_take_along_axis_where_threads_start_inside_a_row(set_threads, axis, dtype):
    rng = np.random.default_rng(0)
    arr = rng.integers(0, 200, (9, 103, 131)).astype(dtype)
    indices = rng.integers(-arr.shape[axis], arr.shape[axis], (7, 101, 127))
    part = arr[tuple(slice(None if i == axis else n) for i, n in enumerate(indices.shape))]
    set_threads(3)
    got = phi.take_along_axis(arr, indices, axis)
    assert np.array_equal(got, np.take_along_axis(part, indices, axis))
    for wrong in arr.shape[axis], -arr.shape[axis] - 1, -(2**63):
        indices[-1, -1, -1] = wrong
        with pytest.raises(phi.ArgumentValueError, match=f"indices holds {wrong}; expected"):
            phi.take_along_axis(arr, indices, axis)
