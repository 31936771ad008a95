"""Calls in place: `relu_`, `adam_`."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from phi_kernels.conformance.calls import map_tensors
from phi_kernels.conformance.cases import make_case, quietly
from phi_kernels.registry import infer_meta, schema

FORMS = [op for op in phi.operators() if schema(op).overwrites and not op.endswith("_")]
ENTRIES = [op for op in phi.operators() if schema(op).works_in_place]


def with_gaps(x):
    wide = np.zeros((*x.shape, 2), x.dtype)
    wide[..., 0] = x
    return wide[..., 0]


def cases_of(op, count=4):
    dtype = "int32" if op.startswith("bitwise") else "float32"
    return [make_case(op, 0, number, dtype) for number in range(count)]


def results_by_name(op, results):
    names = [output.name for output in schema(op).outputs if not output.intermediate]
    return dict(zip(names, results if len(names) > 1 else [results], strict=True))


def test_each_form_writes_what_its_operator_returns_or_refuses(backend):
    written = set()
    for op in FORMS:
        for number, case in enumerate(cases_of(op)):
            call = map_tensors(case.arguments, lambda _, x, n=number: with_gaps(x) if n % 2 else x)
            targets = schema(op).overwrites
            with quietly():
                plain = results_by_name(op, getattr(phi, op)(**call))
                wanted = {output: np.array(plain[output]) for output in targets}
                fits = all(
                    (wanted[output].shape, wanted[output].dtype) == (x.shape, x.dtype)
                    for output, name in targets.items()
                    for x in [call[name]]
                )
                if not fits:
                    with pytest.raises(phi.Error, match=f"{op}_: .* cannot hold the result"):
                        getattr(phi, f"{op}_")(**call)
                    continue
                results = results_by_name(op, getattr(phi, f"{op}_")(**call))
            for output, name in targets.items():
                assert results[output] is call[name]
                assert_array_equal(call[name], wanted[output], str(case))
            written.add(op)
    assert written >= {"relu", "add", "softmax", "cumsum", "tril", "scale", "sparse_adagrad"}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("op", ENTRIES)
def test_each_entry_writes_what_its_reference_gives(op, dtype):
    for number in range(8):
        case = make_case(op, 0, number, dtype)
        call = map_tensors(
            case.arguments, lambda _, x, n=number: with_gaps(x) if n % 2 else x.copy()
        )
        results = getattr(phi, op)(**call)._asdict()
        assert all(results[out] is call.get(name) for out, name in schema(op).overwrites.items())
        with quietly():
            case.expectation.judge({k: v for k, v in results.items() if v is not None})


def test_a_tensor_is_updated_and_returned():
    x = phi.scale([-1.0, 2.0])
    assert phi.relu_(x) is x and x.tolist() == [0, 2]
    assert phi.relu_.__doc__.startswith("relu, in place") and "relu_" in phi.__all__
    assert phi.kernels(phi.relu_) == phi.kernels("relu")


def test_an_element_wise_form_takes_any_axis_order_and_broadcasts(normal):
    x, y = normal(70, 90).T, normal(70)
    wanted = np.maximum(x + y, 0)
    phi.relu_(phi.add_(x, y))
    assert_array_equal(phi.multiply_(x, x[0]), wanted * wanted[0])


def test_other_inputs_may_overlap_the_target():
    x = np.arange(50_000, dtype=np.float32)
    wanted = x[1:] + x[:-1]
    phi.add_(x[1:], x[:-1])
    assert_array_equal(x[1:], wanted)
    square = np.arange(9.0).reshape(3, 3)
    assert_array_equal(phi.transpose_(square, [1, 0]), np.arange(9.0).reshape(3, 3).T)
    param = np.arange(50_000.0)
    wanted = param - 0.5 * param[::-1]
    phi.sgd_(param, 0.5, param[::-1])
    assert_array_equal(param, wanted)


def read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (read_only, "read-only or a constant"),
        (phi.constant, "read-only or a constant"),
        (lambda x: np.lib.stride_tricks.as_strided(x, strides=(0,)), "may share memory"),
        (lambda x: x.astype(">f4"), "byte-swapped"),
        (np.ndarray.tolist, "is a list"),
    ],
)
def test_what_cannot_be_written_is_refused(spoil, message):
    x = spoil(np.full(3, -1, np.float32))
    with pytest.raises(phi.Error, match=f"relu_: x .*{message}"):
        phi.relu_(x)
    assert_array_equal(x, [-1] * 3)


def test_a_result_of_another_shape_or_dtype_is_refused():
    x = np.ones(3, np.float32)
    with pytest.raises(phi.ArgumentValueError, match=r"add_: x is float32\[3\] .* float32\[2, 3\]"):
        phi.add_(x, np.ones((2, 3), np.float32))
    with pytest.raises(phi.ArgumentTypeError, match=r"which is bool\[3\]"):
        phi.equal_(x, x)
    assert x.tolist() == [1, 1, 1]


def test_nothing_is_written_behind_a_tape_or_a_capture():
    x, total = np.full(2, -1.0), np.zeros(2)
    with pytest.raises(phi.ArgumentTypeError, match="relu_: x is tracked"):
        phi.grad(lambda x: phi.sum(phi.relu_(x * 2)))(x)
    with pytest.raises(phi.ArgumentTypeError, match="would lose the gradient"):
        phi.grad(lambda x: phi.sum(phi.add_(total, x)))(x)
    for function in (phi.relu_, lambda x: phi.add_(total, 1) + x):
        with pytest.raises(phi.UnsupportedError, match="cannot be captured"):
            phi.capture(function, x)
    assert x.tolist() == [-1, -1] and not total.any()


def test_a_later_write_does_not_change_a_gradient():
    factor = np.array([2.0, 3.0])

    def loss(x):
        product = x * factor
        phi.scale_(factor, 10)
        return phi.sum(product)

    assert phi.grad(loss)(np.ones(2)).tolist() == [2, 3]


def test_autocast_leaves_the_target_alone(normal):
    x = normal(5).astype(np.float16)
    wanted = phi.exp(x)
    with phi.autocast("bfloat16"):
        assert_array_equal(phi.exp_(x), wanted)


def test_threads_that_write_to_one_tensor_take_turns():
    x = np.zeros(50_000, np.float32)
    threads = [
        threading.Thread(target=lambda: [phi.add_(x, 1) for _ in range(50)]) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x == 150).all()


def adam_state(param):
    zeros = {name: np.zeros(param.shape, np.float32) for name in ("moment1", "moment2")}
    powers = {"beta1_pow": np.array([0.9], "f"), "beta2_pow": np.array([0.999], "f")}
    return zeros | powers


def test_a_refused_step_changes_nothing():
    param = np.ones(3, np.float32)
    state = adam_state(param)
    with pytest.raises(phi.ArgumentValueError, match="adam_: beta2_pow holds 1"):
        phi.adam_(param, param, 0.1, **state | {"beta2_pow": np.ones(1, "f")})
    with pytest.raises(phi.ArgumentValueError, match="moment1 and moment2 may share memory"):
        phi.adam_(param, param, 0.1, **state | {"moment2": state["moment1"]})
    with pytest.raises(phi.ArgumentValueError, match="amsgrad needs moment2_max"):
        phi.adamw_(param, param, 0.1, **state, amsgrad=True)
    assert (param == 1).all() and not state["moment1"].any()
    assert state["beta1_pow"] == np.float32(0.9)
    assert infer_meta("adam_", param, param, 0.1, **state)[3] is None


@pytest.mark.unsanitized
@pytest.mark.parametrize("amsgrad", [False, True])
def test_adamw_follows_pytorchs(normal, amsgrad):
    torch = pytest.importorskip("torch")
    param = normal(40)
    theirs = torch.tensor(param, requires_grad=True)
    optimizer = torch.optim.AdamW([theirs], 0.05, weight_decay=0.1, amsgrad=amsgrad)
    ours, state = torch.tensor(param), adam_state(param) | {"moment2_max": np.zeros_like(param)}
    for step in range(10):
        grad = normal(40) / (1 + 9 * step)
        theirs.grad = torch.tensor(grad)
        optimizer.step()
        phi.adamw_(ours, grad, 0.05, **state, coeff=0.1, with_decay=True, amsgrad=amsgrad)
    assert_allclose(ours, theirs.detach(), atol=1e-4)
    assert ours._version == 10


def test_a_master_copy_keeps_steps_that_16_bits_would_lose():
    param, master = np.ones(2, np.float16), np.ones(2, np.float32)
    for _ in range(100):
        phi.sgd_(param, np.float32(1e-4), np.ones_like(param), master, multi_precision=True)
    assert_allclose(master, 0.99, rtol=1e-5)
    assert_array_equal(param, master.astype(np.float16))
