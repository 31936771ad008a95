import copy
import gc
import pickle
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi


def random(*shape, seed=0):
    return np.random.default_rng((seed, *shape)).standard_normal(shape, np.float32)


def sum_of_squares(x):
    return phi.sum(x * x)


def test_gradients_are_nested_like_their_argument():
    Pair = namedtuple("Pair", "used unused")
    tree = {"a": [np.float32([1, 2]), None], "b": Pair(3.0, np.ones(2))}

    def function(tree):
        return phi.cast(sum_of_squares(tree["a"][0]), "float64") * tree["b"].used

    value, found = phi.value_and_grad(function)(tree)
    assert (value.item(), found["a"][0].tolist(), found["a"][1]) == (15, [6, 12], None)
    assert (found["b"].used.item(), found["b"].unused.tolist()) == (5, [0, 0])
    assert (found["a"][0].dtype, found["b"].used.dtype) == (np.float32, np.float64)


def test_argnums_and_aux():
    def function(x, _, y, *, factor):
        return x * y * factor, {"twice": x + x, "name": "kept"}

    (dy, dx), aux = phi.grad(function, (-1, 0), has_aux=True)(2.0, "text", 3.0, factor=10)
    assert (dx.item(), dy.item()) == (30, 20)
    assert (np.asarray(aux["twice"]), aux["name"]) == (4, "kept")


def test_each_gradient_has_memory_of_its_own():
    def function(x, y):
        return phi.sum(phi.conv2d(np.ones((1, 1, 2, 2)), np.ones((1, 1, 1, 1)), ResidualData=x + y))

    dx, dy = phi.grad(function, (0, 1))(np.ones((1, 1, 2, 2)), np.ones((1, 1, 2, 2)))
    np.asarray(dx)[:] = 0
    assert_array_equal(dy, 1)


def test_no_grad_and_stop_gradient_give_constants():
    def function(x):
        with phi.no_grad():
            view, doubled = phi.reshape(x, [1]), x * 2
        return phi.sum(x * view + x * doubled + x * phi.stop_gradient(x))

    assert phi.grad(function)(np.array([3.0])).tolist() == [12]


def test_a_gradient_under_no_grad_is_taken_but_constant():
    def function(x):
        with phi.no_grad():
            slope = phi.grad(lambda y: y * y * x)(x)
        return slope * x

    assert [t.item() for t in phi.value_and_grad(function)(3.0)] == [54, 18]


def test_nested_gradients_do_not_confuse_their_variables():
    assert phi.grad(lambda x: x * phi.grad(lambda y: x + y)(x))(5.0).item() == 1
    assert phi.grad(phi.grad(phi.grad(phi.sin)))(0.5).item() == pytest.approx(-np.cos(0.5))


@pytest.mark.parametrize("as_tensor", [False, True])
def test_later_writes_do_not_reach_the_gradient(as_tensor):
    x, w, index = random(4, 3), random(3, 2), np.array([0, 0, 3])

    def function(x, w):
        return phi.tanh(phi.gather(phi.matmul(phi.reshape(x, [4, 3]), w), index))

    seed = random(3, 2, seed=1)
    expected = [np.array(g) for g in phi.vjp(function, x, w)[1](seed)]
    value, pull_back = phi.vjp(function, *(map(phi.Tensor, (x, w)) if as_tensor else (x, w)))
    x[:], w[:], index[:] = 7, 8, 1
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(value)[:] = 0
    for found, wanted in zip(pull_back(seed), expected, strict=True):
        assert_array_equal(found, wanted)


def test_a_buffer_can_be_reused_inside_the_function():
    def function(w):
        buffer, total = np.zeros(2), 0
        for fill in (1, 10, 100):
            buffer[:] = fill
            total = phi.sum(w * buffer) + total
        return total

    assert phi.grad(function)(np.ones(2)).tolist() == [111, 111]


def test_a_node_saves_only_what_its_spec_reads():
    x = np.ones(1 << 18, np.float32)

    def kept_by(function):
        before = phi.cache_info().live_bytes
        _held = phi.vjp(lambda x: phi.sum(function(x)), x)
        return round((phi.cache_info().live_bytes - before) / x.nbytes)

    assert kept_by(lambda x: phi.transpose(phi.reshape(x + x - x, [2, -1]), [1, 0])) == 0
    assert kept_by(lambda x: phi.relu(x + x)) == 1
    assert kept_by(lambda x: x * x + x * x) == 1


def test_the_backward_has_the_extras_of_its_forward_on_any_thread():
    x, w = random(1, 4, 5, 5), random(4, 1, 3, 3)
    with phi.backend("cpu"), phi.extra_attrs(fuse_relu_before_depthwise_conv=True):
        value, pull_back = phi.vjp(lambda x: phi.depthwise_conv2d(x, w, groups=4), x)
    dy = random(*value.shape)

    def elsewhere():
        with phi.extra_attrs(fuse_relu_before_depthwise_conv=False, use_onednn=True):
            return pull_back(dy)[0], phi.explain_all(pull_back, dy)

    with ThreadPoolExecutor(1) as pool:
        found, calls = pool.submit(elsewhere).result()
    plain = phi.depthwise_conv2d_grad(x, w, dy, groups=4).input_grad
    assert_allclose(found, np.asarray(plain) * (x > 0), atol=1e-5)
    assert [c.kernel.backend for c in calls if c.op == "depthwise_conv2d_grad"] == ["cpu"]


@pytest.mark.parametrize("in_scope", [False, True])
def test_a_fused_convolution_has_the_gradients_of_its_parts(in_scope):
    inputs = random(2, 3, 6, 6), random(4, 3, 3, 3), random(4), random(2, 4, 4, 4)

    def fused(x, w, bias, residual):
        extras = {"Bias": bias, "ResidualData": residual, "fuse_activation": "gelu"}
        with phi.extra_attrs(**extras if in_scope else {}):
            return sum_of_squares(phi.conv2d(x, w, **{} if in_scope else extras))

    def separate(x, w, bias, residual):
        return sum_of_squares(phi.gelu(phi.conv2d(x, w) + phi.reshape(bias, [4, 1, 1]) + residual))

    for found, wanted in zip(
        *(phi.grad(f, range(4))(*inputs) for f in (fused, separate)), strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("force_fp32_output", [False, True])
def test_rounding_to_bfloat16_passes_the_gradient_through(force_fp32_output):
    x, w = random(3, 4), random(4, 2)
    extras = {"onednn_data_type": "bfloat16", "force_fp32_output": force_fp32_output}
    found = phi.grad(lambda w: phi.sum(phi.matmul(x, w, **extras)))(w)
    assert_allclose(np.asarray(found), x.T @ np.ones((3, 2), np.float32), atol=0.02, strict=True)


def test_operators_on_other_threads_are_recorded():
    def function(x):
        with ThreadPoolExecutor(2) as pool:
            return phi.add_n(list(pool.map(lambda k: x * k, range(4))))

    assert phi.grad(function)(1.0).item() == 6


def test_no_grad_reaches_no_other_thread():
    def function(x):
        with phi.no_grad(), ThreadPoolExecutor(1) as pool:
            return pool.submit(phi.square, x).result()

    assert phi.grad(function)(3.0).item() == 6


def test_threads_take_gradients_at_once():
    barrier = threading.Barrier(3)

    def function(x):
        y = x * x
        barrier.wait(30)
        return y * x

    with ThreadPoolExecutor(3) as pool:
        assert [g.item() for g in pool.map(phi.grad(function), (1.0, 2.0, 3.0))] == [3, 12, 27]


def test_an_error_leaves_nothing_behind():
    leaked = []

    def function(x):
        leaked.append(phi.sum(phi.tanh(x)))
        raise KeyError

    gc.collect()
    before = phi.cache_info().live_bytes
    with pytest.raises(KeyError):
        phi.grad(function)(np.zeros(1 << 16))
    gc.collect()
    assert phi.cache_info().live_bytes - before < 100
    assert phi.grad(lambda x: x * np.asarray(leaked[0] + 2) + leaked[0])(1.0).item() == 2


@pytest.mark.parametrize(
    "escape",
    [np.asarray, np.from_dlpack, phi.constant, np.cbrt, lambda x: x.std(), lambda x: x.numpy(),
     pickle.dumps, lambda x: phi.scale(x, phi.sum(x)), lambda x: phi.full([2], phi.sum(x)),
     lambda x: phi.resize(np.ones((2, 2)), [4, 4], x),
     lambda x: phi.extra_attrs(fuse_alpha=phi.sum(x)),
     lambda x: phi.push_sparse(np.ones((2, 2)), [0], phi.reshape(x, [1, 2])),
     lambda x: phi.capture(phi.relu, np.ones(2)).run({"x": x})],
)  # fmt: skip
def test_a_way_around_the_operators_is_refused(escape):
    with pytest.raises(phi.ArgumentTypeError, match="would lose the gradient"):
        phi.grad(escape)(np.ones(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi.grad(phi.relu)(np.ones(2)), r"shape \(2,\); expected one number"),
        (lambda: phi.grad(float)(1.0), "returned float"),
        (lambda: phi.grad(phi.sum)(np.arange(2)), "int64 values"),
        (lambda: phi.grad(phi.sum, 1)(1.0), "argnums"),
        (lambda: phi.grad(phi.sum, has_aux=True)(1.0), "a pair"),
        (lambda: phi.vjp(phi.relu, np.ones(2))[1](np.ones(3)), "cotangent has shape"),
        (lambda: phi.vjp(lambda x: {"y": x}, 1.0)[1]({"z": 1.0}), "not nested like"),
        (lambda: phi.grad(lambda x: phi.sum(phi.sgd(x, 0.1, x)))(np.ones(2)), "sgd: no gradient"),
        (
            lambda: phi.grad(lambda x: phi.matmul(x, x, onednn_data_type="int8"))(random(1, 1)),
            "no gradient is defined with onednn_data_type='int8'",
        ),
        (
            lambda: phi.grad(lambda x: phi.sum(phi.cross_entropy_with_softmax(x, [0]).softmax))(
                random(1, 3)
            ),
            "through its output softmax",
        ),
        (
            lambda: phi.grad(
                lambda y: phi.sum(phi.cross_entropy_with_softmax(random(1, 3), y, True).loss)
            )(random(1, 3)),
            "for its input label",
        ),
    ],
)
def test_what_has_no_gradient_is_an_error(call, message):
    with pytest.raises(phi.Error, match=message):
        call()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: copy.deepcopy([x])[0]])
def test_a_copy_keeps_its_gradient(duplicate):
    assert phi.grad(lambda x: phi.sum(duplicate(x)))(np.zeros(2)).tolist() == [1, 1]
    assert phi.grad(phi.grad(lambda x: duplicate(x) * x))(3.0).item() == 2

    def with_a_frozen_twin(x):
        with phi.no_grad():
            twin = duplicate(x)
        return twin * x * pickle.loads(pickle.dumps(phi.stop_gradient(x)))

    assert phi.grad(with_a_frozen_twin)(3.0).item() == 9


def test_an_output_without_a_gradient_is_not_a_constant_to_an_input_without_one():
    def distilled(x):
        teacher = phi.cross_entropy_with_softmax(x, [0, 1, 0]).softmax
        return phi.sum(phi.cross_entropy_with_softmax(random(3, 2), teacher, True).loss)

    def normalized_twice(x, is_test, statistics=lambda tensors: tensors):
        ones = np.ones(2, np.float32)
        first = phi.batch_norm(x, ones, ones, ones, ones)
        second = phi.batch_norm(x * x, *statistics(first[1:3]), ones, ones, is_test)
        return phi.sum(second.out * random(3, 2, seed=1))

    with pytest.raises(phi.UnsupportedError, match="for its input label"):
        phi.grad(distilled)(random(3, 2))
    gradient = phi.grad(normalized_twice)
    with pytest.raises(phi.UnsupportedError, match="for its input mean"):
        gradient(random(3, 2), True)
    # In training, the result does not depend on the running statistics.
    wanted = gradient(random(3, 2), False, phi.stop_gradient)
    assert_array_equal(gradient(random(3, 2), False), wanted)


def test_a_sparse_embedding_gives_rows_and_never_copies_its_table():
    table, keys = random(5000, 4), np.array([[1, 0], [7, 1]])

    def function(table, sparse):
        rows = [phi.embedding(k, table, padding_idx=0, sparse=sparse) for k in keys]
        return sum_of_squares(phi.concat(rows))

    before = phi.cache_info().live_bytes
    _, pull_back = phi.vjp(lambda table: function(table, True), table)
    assert phi.cache_info().live_bytes - before < table.nbytes / 10
    (rows,), dense = pull_back(1.0), phi.grad(function)(table, False)
    assert isinstance(rows, phi.SelectedRows)
    assert_allclose(rows, dense)
    tied = phi.grad(lambda table: function(table, True) + phi.sum(table))(table)
    assert_allclose(tied, dense + 1, rtol=1e-6)


def test_a_gradient_can_be_captured():
    w = random(4, 3)
    gradient = phi.grad(lambda x: phi.mean(phi.tanh(phi.matmul(x * x, w) + 1)))
    program, other = phi.capture(lambda x: gradient(x), random(2, 4)), random(2, 4, seed=1)
    (found,) = program.run({"x": other}).values()
    assert_allclose(found, gradient(other), atol=1e-6)
