"""One expression, on arrays and on tensors: eagerly, under phi.grad and under phi.capture."""

import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

ROW = np.float32([0.5, 2, 3, 1])
# Their first axis is dynamic in a capture.
EXPRESSIONS = """
    x.T; x[0].T; x.sum().T; x.transpose(); x.transpose(None); x.transpose(1, 0, -1)
    x.transpose((2, 0, 1)); np.transpose(x, [1, 2, 0]); np.moveaxis(x, 0, -1)
    x.reshape(-1); x.reshape(-1, 6); x.reshape((x.shape[0], 2, -2)); x.reshape([x.size])
    x.reshape(np.array([-1, 2])); x.reshape(2, -1, order="F"); np.reshape(x, (-1, 4))
    x.max(keepdims=True).reshape(()); x[:0].reshape(4, 0)
    x.astype(np.float64); x.astype(float); x.astype("int32"); x.astype(bool); x.copy()
    x.astype(x.dtype, copy=False); x[:, 0].astype(np.float64).T.reshape(-1)
    x.sum(); x.sum(0); x.sum(axis=(0, -1), keepdims=True); x.sum(()); x.sum(1, np.float64)
    x.sum().sum(0); x[:0].sum(0); np.sum(x, 1); (x > 1).sum(); (x > 1).sum(0, np.int32)
    x.mean(); x.mean(-1); x.mean((0, 1), keepdims=True); x.mean(dtype="float64"); np.mean(x)
    (x > 1).mean(0); x.max(); x.max(1); x.max(()); np.max(x, 0); x.min((1, 2), keepdims=True)
    x**2; x**0.5; 2**x; x**ROW; ROW**x; x ** np.float64(2); abs(x - ROW); -x; +x; x // 2; 7 % x
    x / 2; 2 / x; x / x.sum(); x * 0.5; x + ROW; x - ROW.astype(float); x @ ROW; x / x.shape[0]
    ROW + x; ROW - x; ROW / x; ROW @ x.transpose(0, 2, 1); np.sqrt(2) * x; np.float32(2) * x
    np.arange(4) * x; x * (x > 1); (x > 1) * x; (ROW < x) * x; x * (ROW > 1); x * np.isfinite(x)
    x.astype(bool) * x; ~x.astype(bool) | (x > 2); x.astype(int) & 3; np.logical_and(x, ROW > 1)
    x[0]; x[-1, 1, 2]; x[1:, ::-2]; x[..., None, 1]; x[:, [2, 0, 2]]; x[[0, 1], :, [3, 1]]
    x[:, :, ROW > 1]; x[: x.shape[0] - 1]; sum(row * row for row in x.T); x[0] * x; x[0][1] ** 2
    np.maximum(x, 1.5); np.minimum(ROW, x); np.power(x, 3); np.subtract(1, x); np.square(x)
    np.sqrt(x); np.exp(x); np.log(x); np.tanh(x); np.sin(x); np.arctan(x); np.arccos(x / 9)
    np.floor(x); np.sign(x); np.rint(x * 0.3); np.log1p(x); np.fabs(x); np.reciprocal(x * 1.0)
    np.exp(x - x.max(-1, keepdims=True)) / np.exp(x).sum(-1, keepdims=True)
"""


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


CASES = cases(EXPRESSIONS)


def function_of(case):
    return eval(f"lambda x: {case}")


def values(rows, dtype):
    """Distinct, and away from the kinks of the expressions."""
    shuffled = np.random.default_rng(rows).permutation(rows * 12).reshape(rows, 3, 4)
    return (shuffled / (rows * 3) + 1.013).astype(dtype)


def assert_same(found, wanted, case):
    if wanted.dtype == np.uint64:  # Tensors lack it.
        found, wanted = np.asarray(found).astype(np.int64), wanted.astype(np.int64)
    tolerance = 2e-3 if wanted.dtype == np.float16 else 1e-5
    assert_allclose(np.asarray(found), wanted, tolerance, 1e-6, err_msg=case, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint8])
def test_eagerly(dtype):
    x = values(2, dtype)
    for case in CASES:
        with np.errstate(all="ignore"):
            function = function_of(case)
            assert_same(function(phi.Tensor(x)), np.asarray(function(x)), case)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_under_capture(dtype):
    x = values(5, dtype)
    for case in CASES:
        function = function_of(case)
        program = phi.capture(function, values(2, dtype), dynamic={"x": [0]}, check=False)
        assert_same(program.run({"x": x})["out"], np.asarray(function(x)), case)


def test_under_grad_and_under_both():
    x, rng = values(3, np.float64), np.random.default_rng(0)
    for case in CASES:
        function = function_of(case)
        if (wanted := np.asarray(function(x))).dtype.kind != "f" or "(x > 1).mean" in case:
            continue

        def loss(x, function=function):
            return np.sin(function(x)).sum()

        value, gradient = phi.value_and_grad(loss)(x)
        assert_same(value, np.sin(wanted).sum(), case)
        step = rng.standard_normal(x.shape) * 1e-6
        slope = (loss(x + step) - loss(x - step)) / 2
        assert_allclose(np.vdot(gradient, step), slope, 1e-5, 1e-12, err_msg=case)
        if "x.shape[0] - 1" not in case:  # slice_grad would need the dynamic bound.
            both = phi.capture(phi.grad(loss), values(2, float), dynamic={"x": [0]}, check=False)
            assert_same(both.run({"x": x})["out"], gradient.numpy(), case)


@pytest.mark.parametrize(
    "case",
    cases(
        "x.sum(3); x.max((0, 0)); x[:0].max(); x.mean(-4); x.reshape(5); x.reshape(0, 12); "
        "x.reshape(); x.transpose(0, 1); x[2]; x[:, [3]]; x[0, 0, 0, 0]; x[1.5]; x[::0]; "
        "x[[0, 1], [0, 1, 2]]; x + ROW[:3]; ROW[:3] + x; x.astype('nothing'); x & 1; x + 'text'; "
        "x.astype('uint8') + 300; x.astype(int) ** -1; -x.astype(bool)"
    ),
)
def test_a_mistake_is_numpys_kind_of_error(case):
    function, x = function_of(case), values(2, np.float32)
    with pytest.raises((IndexError, ValueError, TypeError, OverflowError)) as numpys:
        function(x)
    kind = next(base for base in numpys.type.__mro__ if base.__module__ == "builtins")
    for mode in (function, phi.grad(function), lambda x: phi.capture(function, x)):
        with pytest.raises(kind) as ours:
            mode(phi.Tensor(x))
        assert ours.type is not phi.UnsupportedError and "grad:" not in str(ours.value)


def test_what_is_a_tensor_and_what_stays_numpys():
    x = values(2, np.float32)
    t = phi.Tensor(x)
    for result in t.T, t.sum(), t.astype(int) / 2, ROW + t, np.sqrt(2) * t, np.exp(t), t * (t > 1):
        assert type(result) is phi.Tensor
    assert (t.astype(int) @ [1, 0, 0, 0]).numpy().tolist() == x[..., 0].astype(int).tolist()
    for case in cases(
        "x[0]; x[0, 0, 0]; x > 1; ROW < x; x == x; np.isnan(x); np.cbrt(x); np.sum(x); np.mean(x); "
        "np.max(x, 0); np.reshape(x, -1); np.add.reduce(x); np.exp(x, dtype=float); x.argmax(); "
        "np.clip(x, 2, 3); np.std(x); x.astype(complex); x.sum(where=ROW > 1); np.modf(x)[0]; "
        "np.multiply(x, 1j); np.add(x, np.ma.array(ROW, mask=ROW > 1))"
    ):
        found, wanted = function_of(case)(t), function_of(case)(x)
        assert type(found) is type(wanted), case
        assert_array_equal(found, wanted, strict=True)
    for view in t[0], t.T, t.reshape(-1), t.astype("float32", copy=False), next(iter(t)):
        assert np.shares_memory(view, x)
    for result in t.astype("float32"), t.copy(), t.sum(()), +t:
        assert not np.shares_memory(result, x)


def test_writes_reach_the_memory():
    total = before = np.zeros(4, np.float32)
    total += phi.Tensor(ROW)
    assert total is before and total.tolist() == ROW.tolist()
    y = np.negative(phi.Tensor(ROW))
    y[y < -1] = 0
    np.square(y, out=y)
    np.add.at(y, [1, 1], 2)
    assert y.tolist() == [0.25, 4, 0, 1]
    with pytest.raises(ValueError, match="read-only"):
        phi.constant(ROW)[0] = 1
    with pytest.raises(phi.ArgumentTypeError, match="would lose the gradient"):
        phi.grad(lambda x: x.__setitem__(0, 1))(ROW)


def test_of_the_scopes_only_no_grad_reaches_numpys_spellings():
    def loss(x):
        with phi.no_grad():
            constant = np.exp(x).sum() + x[0] + np.cbrt(x)[0]
        return (x * constant).sum()

    wanted = np.exp(ROW).sum() + ROW[0] + np.cbrt(ROW[0])
    assert_allclose(phi.grad(loss)(ROW), np.full(4, wanted), 1e-6)
    with phi.autocast("bfloat16"):
        assert (ROW @ phi.Tensor(ROW)).dtype == np.float32


def test_a_tensor_without_axes_serves_as_a_number():
    t = phi.Tensor(ROW)
    assert f"{t.mean():.2f} {t.sum()} {t.astype(int).sum():3d}" == "1.62 6.5   6"
    assert f"{t}" == repr(t) and round(t.mean(), 1) == 1.6
    assert list(range(t.astype(int).max())) == [0, 1, 2]
    assert phi.grad(lambda x: x.sum() * float(f"{x.sum():.1f}"))(ROW).tolist() == [6.5] * 4
    for mistake in (lambda: f"{t:.2f}", lambda: range(t.max())):
        with pytest.raises(TypeError, match="without axes"):
            mistake()


def test_creation():
    for case in cases(
        "zeros(3); zeros((2, 0)); zeros(()); ones([2, 3], 'float32'); ones(2, dtype=bool); "
        "arange(5); arange(2.5); arange(0); arange(-1); arange(np.int64(3)); arange(0.0, 1, 0.25); "
        "arange(5, dtype='float32'); arange(1, 7, 2, 'int32')"
    ):
        assert_array_equal(eval(f"phi.{case}").numpy(), eval(f"np.{case}"), strict=True)
    assert phi.arange(0, 2).dtype == np.float64
    assert phi.explain(phi.arange, 3).op == "arange"

    def function(x):
        return phi.arange(x.shape[0]) + phi.ones(x.shape, "int64") + phi.zeros(x.size, int)

    program = phi.capture(function, ROW, dynamic={"x": [0]})
    assert_array_equal(program.run({"x": ROW[:3]})["out"].numpy(), np.int64([1, 2, 3]), strict=True)


def test_the_package_loads_no_more_for_a_tensors_quick_ways():
    script = (
        "import sys, phi_kernels as phi; t = phi.ones(2); print(f'{(t + 1)[0] / (-t)[1]}', "
        "any('programs' in name for name in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "-2.0 False\n"


@pytest.mark.unsanitized
def test_dask_stays_lazy_beside_a_tensor():
    da = pytest.importorskip("dask.array")
    lazy, t = da.from_array(ROW, chunks=2), phi.Tensor(ROW)
    for case in (lambda a, b: a + b, lambda a, b: a / b, lambda a, b: a**b, np.add, np.less):
        assert isinstance(case(lazy, t), da.Array)
        assert_allclose(case(lazy, t).compute(), case(ROW, ROW))
    assert isinstance(lazy < t, da.Array)
    assert_array_equal(da.from_array(t, chunks=2).compute(), ROW)
    mapped = lazy.map_blocks(phi.relu, dtype=ROW.dtype)
    assert_array_equal(mapped.compute(), ROW)
    assert math.isclose((mapped * 2).sum().compute(), 13)


def test_ufunc_at_leaves_a_constant_alone():
    constant = phi.constant(np.ones(3))
    with pytest.raises(ValueError, match="read-only"):
        np.add.at(constant, [0], 1)
    assert constant.tolist() == [1, 1, 1]


def test_in_looks_at_every_element():
    x = phi.arange(6).reshape(2, 3)
    assert 4 in x
    assert 6 not in x
