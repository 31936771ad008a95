"""What release 0.1.0 saved and pickled still opens, and gives the right values."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi

SAVED = Path(__file__).parent / "saved"


def unpickled():
    return pickle.loads((SAVED / "program-and-tensors-1.pickle").read_bytes())


@pytest.mark.parametrize("is_pickled", [False, True])
def test_a_captured_program(is_pickled):
    program = unpickled()[0] if is_pickled else phi.load(SAVED / "captured-1.phi")
    x = np.arange(12, dtype=np.float32).reshape(2, 1, 2, 3)
    windows = np.lib.stride_tricks.sliding_window_view(x[:, 0], (2, 2), (1, 2))
    sums = np.einsum("nhwij,cij->nchw", windows, np.arange(-4.0, 4).reshape(2, 2, 2))
    expected = np.minimum(sums + np.reshape([0.5, -1.5], (2, 1, 1)), 30)
    np.testing.assert_array_equal(program.run({"x": x})["y"].numpy(), expected, strict=True)
    assert program.metadata == {"labels": "cat\n\u732b"}
    assert program.cache_info().max_plans == 5


@pytest.mark.parametrize("is_pickled", [False, True])
def test_a_program_that_names_a_retired_pass(is_pickled):
    if is_pickled:
        program = pickle.loads((SAVED / "log-sum-1.pickle").read_bytes())
    else:
        program = phi.load(SAVED / "log-sum-1.phi")
    assert program.passes == ("simplify", "layout")
    np.testing.assert_allclose(program.run({"x": [[2, 2, 2]]})["out"], [np.log(3)], 1e-6)


def test_pickled_tensors():
    _, plain, constant = unpickled()
    np.testing.assert_array_equal(plain.numpy(), np.int32([[1, 2], [3, 4]]), strict=True)
    np.testing.assert_array_equal(constant.numpy(), np.float32([0.5, -2]), strict=True)


@pytest.mark.parametrize(("flag", "expected"), [(True, [[2, -3]]), (False, [[12, 4]])])
def test_a_program_from_onnx(flag, expected):
    program = phi.load(SAVED / "onnx-1.phi")
    assert program.run({"x": [[1, 2]], "flag": flag})["y"].numpy().tolist() == expected
    assert program.passes == ("simplify",)


def test_a_program_from_paddle(checkout):
    case = checkout / "tests/readers/legacy/recurrent.0"
    outputs = phi.load(SAVED / "paddle-1.phi").run(dict(np.load(f"{case}.in.npz")))
    for got, want in zip(outputs.values(), np.load(f"{case}.out.npz").values(), strict=True):
        np.testing.assert_allclose(got.numpy(), want, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("state", [(), (1,), (np.ones(2), [1.0], True), (1, [1.0], "yes")])
def test_a_damaged_tensor_pickle(state):
    with pytest.raises(phi.ArgumentValueError, match="pickle is damaged"):
        phi.Tensor.__new__(phi.Tensor).__setstate__(state)
