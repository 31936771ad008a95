"""What a captured function does is recorded, or is an error that names its line."""

import contextlib
import copy
import gc
import inspect
import itertools
import math
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

W = np.arange(12, dtype=np.float32).reshape(3, 4) / 7
BATCH = {"x": [0]}


def run(program, x):
    return program.run({"x": x})["out"].numpy()


def line_of(function):
    """That of its comment `# here`, or else its first."""
    lines, first = inspect.getsourcelines(function)
    return first + next((i for i, line in enumerate(lines) if "# here" in line), 0)


def assert_refused(function, example, advice, **options):
    where = re.escape(f"{__file__}:{line_of(function)}: ")
    with pytest.raises(phi.UnsupportedError, match=f"^capture: {where}.*{advice}"):
        phi.capture(function, example, **options)


def assert_as_eager(function, example, *others, dynamic=BATCH):
    program = pickle.loads(pickle.dumps(phi.capture(function, example, dynamic=dynamic)))
    for x in others:
        wanted = np.asarray(function(phi.Tensor(x)))
        assert_allclose(run(program, x), wanted, rtol=1e-5, atol=1e-6, strict=True)


def on_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def test_a_mean_over_a_dynamic_axis_is_not_frozen():
    def mean(x):
        return phi.sum(x, 0) / x.shape[0]

    program = phi.capture(mean, np.ones((2, 3), np.float32), dynamic=BATCH)
    assert run(program, np.ones((6, 3), np.float32)).tolist() == [1, 1, 1]
    assert run(phi.capture(mean, np.ones((2, 3))), np.ones((2, 3))).tolist() == [1, 1, 1]


def test_a_comparison_is_not_frozen():
    program = phi.capture(lambda x: phi.where(x > 0, x, x * 0.1), np.float32([0.5]))
    assert run(program, [-1]) == np.float32(-0.1)


def test_numpy_on_integers_is_not_frozen():
    def scaled(x):
        return np.asarray(x) / 255  # here

    assert_refused(scaled, np.zeros(3, np.uint8), "phi.cast")


def swallowed(x):
    try:
        peak = float(phi.max(x))  # here
    except Exception:
        peak = 1.0
    return x / peak


def translated(x):
    try:
        return x * phi.max(x).item()  # here
    except ValueError:
        raise KeyError from None


def written_through_numpy(x):
    y = phi.relu(x)
    y.numpy()[0] = 7  # here
    return y


def written_through_a_view(x):
    row = x[0]
    row += 1  # here
    return x


def accumulated(x):
    total = np.zeros((2, 3), np.float32)
    total += x  # here
    return total


def stored(x):
    rows = np.zeros((2, 3), np.float32)
    rows[0] = x[0]  # here
    return rows


def read_on_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: np.asarray(x)).exception()  # here
    return x


def caught_a_bad_index(x):
    with contextlib.suppress(phi.Error):
        return phi.gather(W, phi.cast(phi.flatten(x, 0, 1), "int64") + 99)  # here
    return x


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x - x.numpy().mean(), "phi's operators"),
        (lambda x: phi.relu(np.array(phi.tanh(x))), "phi's operators"),
        (lambda x: phi.relu(np.from_dlpack(x)), "phi's operators"),
        (lambda x: phi.relu(np.cbrt(x)), "np.cbrt is not recorded"),
        (lambda x: x / np.add.reduce(x), r"phi\.sum"),
        (lambda x: x - np.median(x), "phi's operators"),
        (lambda x: np.concatenate([x, x]), "phi's operators"),
        (lambda x: np.where(x > 0, x, 0), r"phi\.where"),
        (lambda x: W[phi.argmax(x)], r"phi\.gather"),
        (lambda x: x * np.array_equal(x, x), "phi's operators"),
        (lambda x: phi.relu([x[0], x[1]]), "phi's operators"),
        (lambda x: x / phi.max(x).item(), "Keep it a tensor"),
        (lambda x: x * x.tolist()[0][0], "Keep it a tensor"),
        (lambda x: x * float(x[0, 0]), "Keep it a tensor"),
        (lambda x: x * int(phi.sum(x)), "Keep it a tensor"),
        (lambda x: x * math.exp(phi.sum(x)), "Keep it a tensor"),
        (lambda x: x * [1, 2, 3][phi.argmax(x)[0]], "Keep it a tensor"),
        (lambda x: x * len(bytes(phi.argmax(x))), "Keep it a tensor"),
        (lambda x: x if phi.sum(x) > -99 else -x, r"phi\.where"),
        (lambda x: x if phi.any(x > 99) else -x, r"phi\.where"),
        (lambda x: x * max(x[0]), r"phi\.where"),
        (lambda x: x * (7 in x[0]), r"phi\.where"),
        (lambda x: x[x > 0], r"phi\.where"),
        (lambda x: x[: phi.argmax(x)[0]], "Keep it a tensor"),
        (lambda x: x * (x > 0).any(), r"Use phi\.any"),
        (lambda x: x * x[0].strides[0], "phi's operators"),
        (lambda x: phi.scale(x, phi.max(x)), "an attribute"),
        (lambda x: phi.clip(x, 0, x[0, 0]), "Keep it a tensor"),
        (lambda x: phi.reshape(x, phi.shape(x)), "an attribute"),
        (lambda x: pickle.loads(pickle.dumps(x)), "copy.copy"),
        (lambda x: x @ phi.constant(phi.transpose(x, [1, 0])), "as it is"),
        (lambda x: phi.capture(phi.relu, W[:2, :3]).run({"x": x}), "that program's function"),
        (lambda x: phi.capture(lambda y: y + x, W[:2, :3]), "Make it an input"),
        (lambda x: phi.push_sparse(W[:, :3].copy(), [0, 1], x), "sparse_sgd"),
        (read_on_a_thread, "phi's operators"),
        (lambda x: x + phi.gaussian([3]).numpy(), "phi's operators"),
        (swallowed, "Keep it a tensor"),
        (translated, "Keep it a tensor"),
        (written_through_numpy, "phi's operators"),
        (written_through_a_view, "Make a new tensor"),
        (accumulated, "Make a new tensor"),
        (stored, "phi's operators"),
        (caught_a_bad_index, "no branches"),
    ],
)
def test_a_read_of_values_is_an_error_that_names_its_line(function, advice):
    assert_refused(function, np.ones((2, 3), np.float32), advice, check=False)
    assert phi.relu([-1.0]).tolist() == [0]


def padded_if_odd(x):
    try:
        return phi.reshape(x, [-1, 4])  # here
    except ValueError:
        return x


def rows_until_the_end(x):
    total = x[0]
    with contextlib.suppress(IndexError):
        for row in itertools.count(1):
            total = total + x[row]  # here
    return total


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / len(x),
        lambda x: x / np.prod(x.shape),
        lambda x: x + np.zeros(x.shape, np.float32),
        lambda x: sum(row for row in x),
        lambda x: phi.stack([x[i] for i in range(x.shape[0])]),
        lambda x: x if x.shape[0] > 100 else -x,
        lambda x: x if x.shape == (2, 3) else -x,
        lambda x: x * {(2, 3): 2}.get(x.shape, 1),
        lambda x: x / len(x[:2]),
        lambda x: x / len(x[::64]),
        lambda x: x * phi.squeeze(x).ndim,
        lambda x: x[[True, False]],
        lambda x: x / phi.registry.infer_meta("relu", x)[0].shape[0],
        lambda x: x / math.sqrt(x.shape[0] + 1),
        lambda x: x if x.shape[0] % 2 else -x,
        lambda x: x + np.ones(3, np.float32) * x.shape[0],
        lambda x: x + W[: x.shape[0], :3],
        lambda x: phi.cast(x, "uint8") + x.shape[0],
        lambda x: x / len(phi.arange(0, x.shape[0] + 1)),
        lambda x: phi.grad(lambda y: phi.sum(phi.scale(y, x.shape[0])))(x),
        padded_if_odd,
        rows_until_the_end,
    ],
)
def test_a_read_of_a_dynamic_size_is_an_error_that_names_its_line(function):
    assert_refused(function, np.ones((2, 3), np.float32), "", dynamic=BATCH, check=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / x.size,
        lambda x: x * x.shape[0] ** -0.5,
        lambda x: phi.reshape(x, [x.shape[0], -1]),
        lambda x: x + phi.full(x.shape, 1),
        lambda x: x / phi.transpose(x @ W, [1, 0]).shape[1],
        lambda x: x / phi.flatten(x, 0, 1).shape[0],
        lambda x: x / (x > 0).size,
        lambda x: (2 - x.shape[0] * 3) // 4 % 5 * x,
        lambda x: x[x.shape[0] // 2 :] + x[x.shape[0] - 1] - x[:1] * x.shape[0],
        lambda x: x + phi.Tensor(np.tile(W.T, (3, 1)))[: x.shape[0]],
        lambda x: phi.arange(0, x.shape[0] * 2, dtype="float32") / math.prod(x.shape),
        lambda x: x / phi.reshape(x, [3 * x.shape[0], 1]).shape[0],
        lambda x: phi.scale(x, 1 / x.shape[0]),
        lambda x: phi.pool2d(phi.tile(x[None, None], [1, 1, 2, 1]), [x.shape[0], 1]),
        lambda x: phi.grad(lambda y: phi.sum(phi.reshape(y * y, [y.size]) / y.shape[0]))(x),
    ],
)
def test_arithmetic_on_a_dynamic_size_is_recorded(function, normal):
    assert_as_eager(function, normal(2, 3), *(normal(rows, 3) for rows in (5, 1, 8, 3, 2)))


def heads(x):
    _, width = x.shape
    y = phi.reshape(x @ W, [-1, 2, W.shape[1] // 2])
    return phi.reshape(y, [-1, math.prod(y.shape[1:])]) * width**-0.5 * y.ndim


def residual(x):
    y = phi.tanh(x)
    return x + y if x.shape == y.shape else y


def with_a_fallback(x):
    try:
        return x @ phi.reshape(phi.sum(x, 0) * 0 + W[:, 0], [3, 1]) + phi.reshape(W, [5])
    except ValueError:
        return x


@pytest.mark.parametrize(
    "function",
    [
        heads,
        residual,
        with_a_fallback,
        lambda x: phi.sum(x, 0) / phi.cast(phi.shape(x)[0], "float32"),
        lambda x: x / len(phi.sum(x, 0)) / x[0].size,
        lambda x: phi.stack([column * 2 for column in phi.transpose(x, [1, 0])]),
        lambda x: phi.where((x > -0.5) & ~(x >= 0.5) | (x == 2), x, -x),
        lambda x: phi.where(W[:, 0] < x, x, 0),
        lambda x: phi.where(phi.Tensor(W[:, 0]) <= x, x, 0),
        lambda x: phi.cast(x != x[0], "int32"),
        lambda x: (x < 0) * x + (x > 1).astype("float32"),
        lambda x: (x > 0) + (x < -1),
        lambda x: x - x[0] * 2 + abs(-x[-1]) ** 2,
        lambda x: np.float32(2) * x,
        lambda x: W[:, 0].astype(np.float64) - x,
        lambda x: W.T @ phi.transpose(x, [1, 0]),
        lambda x: phi.Tensor(W)[phi.argmax(x)],
        lambda x: x[:, phi.argmax(x[0])],
        lambda x: copy.deepcopy({"x": x})["x"] + copy.copy(x[0]),
        lambda x: x + on_a_thread(phi.tanh, x),
        lambda x: x + phi.tanh(W).numpy().sum() + phi.gaussian([3], seed=1).numpy(),
    ],
)
def test_ordinary_code_is_recorded(function, normal):
    assert_as_eager(function, np.ones((2, 3), np.float32), normal(1, 3), normal(7, 3))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, ml_dtypes.bfloat16, np.float32])
def test_comparisons_and_arrays_have_numpys_dtypes(dtype):
    def function(x):
        tests = [x > 0.1, x < 300, x >= -1, x == 2, x <= np.float64(0.1), x != [0, 1, 2, 3]]
        return [*tests, x[:] / 255, x[:] * 0.5, x[:] + 100, -x[:], x[:] // 2, x[:] % 2]

    x = np.array([0.1, 1, 2, 200]).astype(dtype)
    found = phi.capture(function, np.zeros(4, dtype)).run({"x": x}).values()
    for ours, numpys in zip(found, function(phi.Tensor(x)), strict=True):
        assert_array_equal(ours.numpy(), numpys, strict=True)


def test_indexing_is_numpys():
    rng = np.random.default_rng(0)
    bounds = [None, None, 0, 1, 2, -1, -2, 9, -9, 10**30]
    makers = [
        lambda: int(rng.integers(-2, 2)),
        lambda: slice(*rng.choice(bounds, 2), rng.choice([None, 1, 2, -1, -3])),
        lambda: slice(None),
        lambda: None,
        lambda: ...,
        lambda: rng.integers(-2, 2, [(), (2,), (3, 1), (1,), (0,)][rng.integers(5)]),
        lambda: [1, 0],
        lambda: np.array([True, False, True]),
    ]
    example, other = np.zeros((2, 3, 3, 4)), rng.standard_normal((5, 3, 3, 2))
    compared = 0
    for _ in range(400):
        key = tuple(makers[i]() for i in rng.integers(len(makers), size=rng.integers(6)))
        try:
            wanted = other[key]
            example[key]
        except IndexError:
            continue
        program = phi.capture(lambda x, key=key: x[key], example, dynamic={"x": [0, 3]})
        assert_array_equal(run(program, other), wanted, strict=True, err_msg=str(key))
        compared += 1
    assert compared > 200


def test_an_index_out_of_range_is_an_error_at_capture_and_at_a_run():
    with pytest.raises(IndexError, match="out of range"):
        phi.capture(lambda x: x[3], np.ones(3))
    for index in (2, -3):
        program = phi.capture(lambda x, i=index: x[i], np.ones(3), dynamic=BATCH)
        with pytest.raises(phi.ArgumentValueError):
            run(program, np.ones(2))


def test_a_size_that_only_looked_fixed_is_checked_by_the_program(tmp_path):
    def tail(x):
        return phi.sum(x) / (1 + len(x[5000:]))  # here

    def same(x):
        return x if x.shape[0] == x.shape[1] else -x  # here

    for function, fits, other in ((tail, (9, 2), (5001, 2)), (same, (3, 3), (3, 2))):
        phi.capture(function, np.ones((2, 2)), dynamic={"x": [0, 1]}).save(tmp_path / "net.phi")
        program = phi.load(tmp_path / "net.phi")
        assert_array_equal(run(program, np.ones(fits)), function(phi.Tensor(np.ones(fits))))
        with pytest.raises(ValueError, match=f"'test_capture.py:{line_of(function)}'"):
            run(program, np.ones(other))


def test_a_captured_tensor_is_printed_without_its_values():
    shown = []
    phi.capture(lambda x: shown.append(f"{x} {x.shape}") or x, W, dynamic=BATCH, check=False)
    assert shown == ["Tensor(captured, shape=(?, 4), dtype=float32) (?, 4)"]
    kept = []

    def function(x):
        kept.append(phi.squeeze(x))
        assert f"{kept[0]} {x[0, 0]:.2f}".count("captured") == 2
        return x

    phi.capture(function, W, dynamic=BATCH)
    assert repr(kept[0]) == "Tensor(captured, dtype=float32)"


@pytest.mark.parametrize("view", [memoryview, np.frombuffer, lambda x: memoryview(x[0])])
def test_a_captured_tensor_has_no_buffer(view):
    with pytest.raises((TypeError, phi.UnsupportedError)):
        phi.capture(lambda x: np.asarray(view(x)), W)


def test_a_tensor_that_is_kept_cannot_be_used():
    state = {"hidden": np.zeros((3, 4), np.float32)}

    def step(x):
        state["hidden"] = phi.tanh(x + state["hidden"])  # here
        return state["hidden"]

    assert_refused(step, W, "as an input")
    for use in (phi.relu, np.asarray, float, lambda t: t > 0, lambda t: t.shape, copy.copy):
        with pytest.raises(phi.UnsupportedError, match=r"test_capture\.py:\d+: .*was kept"):
            use(state["hidden"])


def test_a_capture_holds_no_memory_afterwards():
    gc.collect()
    before = phi.cache_info().live_bytes
    phi.capture(lambda x: phi.tanh(phi.exp(x))[0], np.ones((64, 64)), dynamic=BATCH)
    assert phi.cache_info().live_bytes == before


def test_random_draws_are_made_afresh_or_refused():
    program = phi.capture(lambda x: x + phi.gaussian([3, 4]) * 2, W)
    assert not np.array_equal(run(program, W), run(program, W))
    rng = np.random.default_rng(0)

    def noisy(x):
        y = phi.tanh(x)
        return phi.relu(y + rng.random(4, np.float32))  # here

    assert_refused(noisy, W, "phi.gaussian")
    frozen = phi.capture(noisy, W, check=False)
    assert_array_equal(run(frozen, W), run(frozen, W))


def test_captures_on_several_threads_stay_apart():
    def captured(factor):
        def function(x):
            with ThreadPoolExecutor(2) as pool:
                return phi.add_n(list(pool.map(lambda n: np.float32(n) * x, range(factor))))

        return run(phi.capture(function, np.float32([0])), [1]).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(captured, range(2, 10))) == [n * (n - 1) / 2 for n in range(2, 10)]


def normed(x):
    return phi.sum(phi.tanh(phi.layer_norm(x * x, W[:, 1], W[:, 2])))


def attended(x):
    rows = phi.unsqueeze(x @ W, [0])
    return phi.mean(phi.square(phi.attention(rows, rows, rows, None, 0.5, 2)))


def penalty(x):
    return phi.sum(phi.square(phi.grad(lambda x: phi.sum(phi.tanh(x * x * W[:, 1])))(x)))


@pytest.mark.parametrize(
    "loss",
    [
        lambda x: phi.mean(phi.where(x > 0, x * x, x * 0.1)),
        lambda x: phi.sum(phi.square(phi.split(x, [1, 2], 1)[1])),
        lambda x: phi.sum(phi.stop_gradient(x)),
        lambda x: phi.sum(phi.fc(copy.deepcopy(x), W, W[0], activation_type="relu")),
        normed,
        attended,
        penalty,
    ],
)
def test_a_gradient_is_recorded_for_any_batch(loss, normal):
    assert_as_eager(phi.grad(loss), normal(2, 3), normal(1, 3), normal(5, 3))


def test_a_training_step_is_recorded_for_any_image(normal):
    p = {"w": normal(4, 3, 3, 3), "b": normal(4), "scale": normal(4)}
    ones = np.ones(4, np.float32)

    def loss(p, x):
        y = phi.conv2d(x, p["w"], Bias=p["b"], fuse_activation="swish")
        y = phi.pool2d(phi.batch_norm(y, ones, ones, p["scale"], ones).out, 2)
        return phi.mean(phi.log_softmax(phi.mean(y, [2, 3])) * W[1])

    def step(x):
        return phi.sgd(p["w"], 0.5, phi.grad(loss)(p, x)["w"])

    assert_as_eager(step, normal(2, 3, 6, 6), normal(3, 3, 9, 5), dynamic={"x": [0, 2, 3]})


def test_a_capture_inside_grad_does_not_drop_the_gradient():
    def loss(w):
        return phi.sum(phi.capture(lambda x: x * w, W).run({"x": W})["out"])

    with pytest.raises(phi.ArgumentTypeError, match="would lose the gradient"):
        phi.grad(loss)(W)


@pytest.mark.unsanitized
def test_pytorch_cannot_read_a_captured_tensor():
    torch = pytest.importorskip("torch")
    assert_refused(lambda x: phi.relu(torch.from_dlpack(x).sin()), W, "phi's operators")
    assert_refused(lambda x: phi.relu(torch.tensor(x)), W, "")
    assert_refused(lambda x: phi.relu(torch.as_tensor(x[0])), W, "")
    assert_as_eager(lambda x: x * torch.arange(4.0), W, W + 1)


def positives(x):
    return phi.masked_select(x, x > 0)


@pytest.mark.parametrize("dynamic", [None, BATCH])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * phi.nonzero(x > 0).shape[0],
        lambda x: x * (positives(x) * 2).size,
        lambda x: phi.arange(positives(x).shape[0]),
        lambda x: x * float(phi.nonzero(x > 0).shape[1]),
        phi.grad(lambda x: (positives(x) ** 2).mean()),
    ],
)
def test_a_size_that_depends_on_data_is_dynamic(function, dynamic):
    program = phi.capture(lambda x: function(x), W, dynamic=dynamic)
    for x in (W, W - 1, -W):
        assert_allclose(run(program, x), function(phi.Tensor(x)), rtol=1e-6)


def test_a_size_that_depends_on_data_is_neither_declared_nor_a_number():
    outputs = phi.capture(lambda x: (positives(x), x * 2), W).outputs
    assert [output.shape for output in outputs] == [(None,), W.shape]
    with pytest.raises(phi.UnsupportedError, match="axis 0 is dynamic"):
        phi.capture(lambda x: x * len(positives(x)), W)
