"""`build --target paddle`, on one plug-in that has every kind of argument and source."""

import importlib.util
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

paddle = pytest.importorskip("paddle")
pytestmark = pytest.mark.unsanitized

X = np.arange(6, dtype="float32").reshape(2, 3) - 2
BIAS = np.array([1, 10, 100], "float32")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, phi_command):
    copy = tmp_path_factory.mktemp("paddle") / "sampler"
    shutil.copytree(Path(__file__).parent / "paddle_plugins/sampler", copy)
    done = phi_command("build", copy, "--target", "paddle", CXXFLAGS="-O0")
    assert done.returncode == 0, done.stderr
    return copy


@pytest.fixture(scope="module")
def ops(folder):
    found = importlib.util.spec_from_file_location("ops", folder / "build/paddle/sampler_ops.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


@pytest.fixture(params=["eager", "static", "open sizes", "bytecode"])
def run(request):
    """Calls a function of tensors in one of Paddle's modes."""

    def call(function, *tensors):
        if request.param == "eager":
            return function(*tensors)
        specs = [
            paddle.static.InputSpec([-1] * t.ndim, t.dtype, stop_gradient=t.stop_gradient)
            for t in tensors
        ]

        if request.param == "bytecode":
            return paddle.jit.to_static(function, full_graph=False)(*tensors)

        @paddle.jit.to_static(
            input_spec=[specs] if request.param != "static" else None, full_graph=True
        )
        def named(tensors):  # It cannot read a lambda's source.
            return function(*tensors)

        return named(list(tensors))

    return call


def tensor(values):
    return paddle.to_tensor(np.array(values, "float32"))


def leaf(values):
    return paddle.to_tensor(np.array(values, "float32"), stop_gradient=False)


def fields(echoed):
    text = echoed.numpy().tobytes().rstrip(b"\0").decode()
    return dict(item.split("=", 1) for item in text.split("|"))


def static_shapes(function, *shapes):
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        inputs = [paddle.static.data(f"x{i}", shape) for i, shape in enumerate(shapes)]
        return [list(result.shape) for result in paddle.utils.flatten(function(*inputs))]


def test_attributes_have_the_defaults_of_the_spec(ops):
    assert fields(ops.echo(tensor(X))) == {
        **dict(number="int64:2", sizes="1, 2", dtype="float64", wide="0.1", big=str(2**63 - 1)),
        **dict(third=repr(float(np.float32(1 / 3))), pair="[]", reals="[]", flags="0", numbers="0"),
        **dict(text="a b", texts="[]", flag="True", small="7", nhwc="True", cpu="True"),
        **dict(mode="plain", has_mode="False", steps="[1]"),
    }


def test_every_attribute_arrives_exactly(ops, run):
    given = dict(
        **dict(number=2**60 + 1, sizes=(4, -5), dtype=paddle.bfloat16, wide=1e-300, third=-np.inf),
        **dict(big=-(2**63), pair=3, reals=[np.nan, 0.1], flags=[True, False, True]),
        **dict(numbers=[1, 2.5], text="é; '%41\n", texts=["", "None"], flag=False, layout="NCHW"),
        **dict(small=2**32 - 1, place=paddle.CPUPlace(), loud=True, echo_steps=[]),
    )
    assert fields(run(lambda x: ops.echo(x, **given), tensor(X))) == {
        **dict(number=f"int64:{2**60 + 1}", sizes="4, -5", dtype="bfloat16", wide="1e-300"),
        **dict(third="-inf", big=str(-(2**63)), pair="[3, 3]", reals="[nan, 0.1]", flags="2"),
        **dict(numbers="2", text="é; '%41\n", texts="[, None]", flag="False", nhwc="False"),
        **dict(small=str(2**32 - 1), cpu="True", mode="loud", has_mode="True", steps="[]"),
    }


@pytest.mark.parametrize("full_graph", [True, False])
def test_to_static_takes_an_operator_itself(ops, full_graph):
    gram = paddle.jit.to_static(ops.gram, full_graph=full_graph)
    assert_allclose(gram(tensor(X), tensor(X)), X @ X.T + 1)
    assert_allclose(gram(tensor(X), y=tensor(X), gram_shift=2.0), X @ X.T + 3)


def test_an_extra_stays_in_its_call(ops):
    with pytest.raises(ValueError):
        ops.gram(tensor(X), tensor(X.T), gram_shift=5)
    assert_allclose(ops.gram(tensor(X), tensor(X)), X @ X.T + 1)

    def shifted(shift):
        return ops.gram(tensor([[0]]), tensor([[0]]), gram_shift=shift or None).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shifted, [0, 1, 2, 3] * 50)) == [1, 2, 3, 4] * 50


@pytest.mark.parametrize("has_bias", [True, False])
def test_several_outputs_an_optional_input_and_a_0d_gradient(ops, run, has_bias):
    x, scale, bias = leaf(X), leaf(3), leaf(BIAS)
    out, scaled = run(lambda x, s, b: ops.affine(x, s, b if has_bias else None), x, scale, bias)
    assert_allclose(out, 3 * X + has_bias * BIAS)
    (out.sum() + 2 * scaled.sum()).backward()
    assert_allclose(x.grad, np.full_like(X, 9))
    assert scale.grad.shape == [] and float(scale.grad) == 3 * X.sum()
    if has_bias:
        assert_allclose(bias.grad, [2, 2, 2])


def test_an_unused_output_has_a_zero_gradient(ops, run):
    x = leaf(X)
    run(lambda x, scale: ops.affine(x, scale).scaled, x, tensor(3)).sum().backward()
    assert_allclose(x.grad, np.full_like(X, 3))


def test_a_gradient_operator_is_offered_too(ops):
    ones, count = tensor(np.ones((2, 3))), paddle.to_tensor(6)
    result = ops.affine_grad(tensor(X), tensor(3), None, count, ones, ones)
    assert result.bias_grad is None and float(result.scale_grad) == 2 * X.sum()


def test_an_extra_tensor(ops, run):
    out, _ = run(lambda x, s, b: ops.affine(x, s, Bias=b), tensor(X), tensor(1), tensor(BIAS))
    assert_allclose(out, X + BIAS)


def test_no_gradient_is_left_out_in_silence(ops):
    with pytest.raises(Exception, match="does not list the extra Bias"):
        ops.affine(leaf(X), tensor(1), Bias=tensor(BIAS)).out.sum().backward()
    with pytest.raises(Exception, match="no gradient for more"):
        ops.pieces([tensor(X)], [leaf(X)])[0].sum().backward()
    x = leaf(X)
    (first,) = paddle.grad(ops.bump(x).sum(), x, create_graph=True)
    assert_allclose(first, 2 * X)
    with pytest.raises(Exception, match="differentiated again"):
        (first * x).sum().backward()


def test_lists_in_and_out(ops, run):
    x, y = leaf(X), leaf(5)
    pieces = run(lambda x, y, z: ops.pieces([x, y], [z, z]), x, y, tensor(0))
    for piece, expected in zip(pieces, [X + 2, 2 * X + 2, 7, 12], strict=True):
        assert_array_equal(piece.numpy(), np.float32(expected), strict=True)
    (pieces[0].sum() + pieces[1].sum() + 5 * pieces[3]).backward()
    assert_allclose(x.grad, np.full_like(X, 3))
    assert float(y.grad) == 10
    assert len(ops.pieces([tensor(X)], copies=3)) == 3
    assert ops.pieces([tensor(X)], [], copies=0) == []


def test_in_place_without_a_gradient_writes_the_memory(ops):
    x = tensor(X)
    address = x.data_ptr()
    assert_allclose(ops.bump(x), X * X + 1)
    assert ops.bump_(x, 2) is x and x.data_ptr() == address
    assert_allclose(x, X * X + 2)

    whole = tensor(X)
    ops.bump_(whole[:, 1])
    assert_allclose(whole, [[-2, 2, 0], [1, 5, 3]])

    saved = tensor(X)
    out = (leaf(X) * saved).sum()
    ops.bump_(saved)
    with pytest.raises(Exception, match="inplace"):
        out.backward()


def test_in_place_in_a_graph(ops, run):
    def function(x, state):
        ops.bump_(state)
        ops.bump_(state)
        y, z = x * 2, x.detach() + 1
        ops.bump_(y)
        ops.mark_first_([z])
        return y + state - 25, z

    x, state = leaf(X), tensor(2)
    y, z = run(function, x, state)
    assert state.item() == 26
    assert_allclose(y, 4 * X * X + 2)
    assert_allclose(z, [[-1, 0, 1], [2, 3, 4]])
    y.sum().backward()
    assert_allclose(x.grad, 8 * X)


def test_a_branch_cannot_overwrite_an_outer_tensor(ops):
    @paddle.jit.to_static(full_graph=True)
    def function(x):
        y = x * 1
        if x.sum() > 0:
            ops.bump_(y)
        return y

    with pytest.raises(NotImplementedError, match="a branch or loop"):
        function(tensor(X))


def test_an_operator_without_inputs(ops, run):
    assert run(lambda x: ops.fill_no_grad([2]) + x.astype("int32"), tensor(1)).tolist() == [4, 4]
    assert ops.fill_no_grad([], "bfloat16").dtype == paddle.bfloat16


def test_names_that_paddle_has_too(ops, run):
    ours, theirs = run(lambda x: (ops.trace(x), paddle.trace(x)), tensor(X))
    assert (ours.tolist(), theirs.tolist()) == (42, 0)


def test_a_kernel_for_a_built_in_operator_has_paddles_gradient(ops, run):
    ours, theirs = leaf(X), leaf(X)
    (run(lambda x: ops.softmax(x), ours) * tensor(BIAS)).sum().backward()
    (paddle.nn.functional.softmax(theirs) * tensor(BIAS)).sum().backward()
    assert_allclose(ours.grad, theirs.grad, rtol=1e-5)


def test_a_declined_call_of_a_built_in_operator_goes_to_paddle(ops):
    assert_allclose(ops.softmax(tensor(X), 0), np.exp(X) / np.exp(X).sum(0), rtol=1e-5)
    assert np.isnan(ops.softmax(tensor([1000, 1000])).numpy()).all()  # The plug-in's overflows.


def test_eigen_blas_and_paddles_kernels(ops, run):
    assert_allclose(run(lambda x: ops.gram(x, x, gram_shift=0.5), tensor(X)), X @ X.T + 1.5)
    wide = paddle.to_tensor(X.astype("float64"))
    assert_array_equal(ops.gram(wide, wide).numpy(), (X @ X.T + 1).astype("float64"), strict=True)
    assert_allclose(ops.misbehave(tensor(X[:, :2]), "square"), X[:, :2] @ X[:, :2].T)


def test_strided_tensors(ops, run):
    x = leaf(X)
    out = run(lambda x: ops.bump(x.T[1:]).T, x)
    assert_allclose(out, X[:, 1:] ** 2 + 1)
    out.backward(tensor([[1, 2], [3, 4]]).T)
    assert_allclose(x.grad, 2 * X * [[0, 1, 3], [0, 2, 4]])


def test_empty_tensors(ops, run):
    x, scale = leaf(np.zeros((0, 3))), leaf(2)
    assert run(lambda x: ops.bump(x), x).shape == [0, 3]
    run(lambda x, s: ops.affine(x, s).out, x, scale).sum().backward()
    assert x.grad.shape == [0, 3] and float(scale.grad) == 0
    assert [p.shape for p in ops.pieces([x, tensor(X)], copies=1)] == [[0, 3], [2, 3]]


def test_a_result_never_shares_an_inputs_memory(ops):
    x = tensor(X[:, :2])
    ops.misbehave(x, "alias").zero_()
    assert_allclose(ops.misbehave(x, "transpose"), X[:, :2].T)


def test_sizes_that_are_known_stay_known(ops):
    affine = static_shapes(ops.affine, [-1, -1], [], [37])
    assert affine == [[-1, 37], [-1, 37]]
    assert static_shapes(ops.gram, [-1, 5], [4, -1]) == [[-1, 4]]
    assert static_shapes(lambda x: ops.pieces([x]), [-1, 3]) == [[-1, 3], [-1, 3]]
    assert static_shapes(lambda x: ops.misbehave(x, "clamp"), [-1, 50]) == [[-1]]
    with pytest.raises(ValueError, match="bias has shape"):
        static_shapes(ops.affine, [-1, 3], [], [4])
    with pytest.raises(ValueError, match="depends on a size of -1"):
        static_shapes(lambda x: ops.misbehave(x, "squeeze"), [-1])


def test_a_size_that_was_wrongly_taken_for_known_is_an_error(ops):
    spec = [paddle.static.InputSpec([-1], "float32")]

    @paddle.jit.to_static(input_spec=spec, full_graph=True)
    def odd(x):
        return ops.misbehave(x, "odd")

    assert odd(paddle.zeros([5])).shape == [2]
    with pytest.raises(ValueError, match="the graph was built for"):
        odd(paddle.zeros([13]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda o, x: o.affine(x, x), ValueError, r"affine: scale has shape \[2, 3\]"),
        (lambda o, x: o.affine(x, x.sum().astype("int32")), TypeError, "scale is int32 but x is"),
        (lambda o, x: o.bump(x.astype("int64")), TypeError, "there are kernels for float32"),
        (lambda o, x: o.gram(x, x.T), ValueError, "x has 3 columns"),
        (lambda o, x: o.bump(X), TypeError, "x is ndarray; expected a Paddle tensor"),
        (lambda o, x: o.bump(None), TypeError, "expected Tensor"),
        (lambda o, x: o.bump(x, "1"), TypeError, "step is '1'; expected float"),
        (lambda o, x: o.pieces(x), TypeError, r"expected Tensor\[\]"),
        (lambda o, x: o.pieces([]), ValueError, "x is empty"),
        (lambda o, x: o.pieces([x], copies=1.5), TypeError, "copies is 1.5"),
        (lambda o, x: o.pieces([x], copies=2**31), ValueError, "copies: .* out of range"),
        (lambda o, x: o.echo(x, mode="lewd"), ValueError, "did you mean 'loud'"),
        (lambda o, x: o.echo(x, mode="plain", loud=True), ValueError, "different values"),
        (lambda o, x: o.misbehave(x, "decline"), NotImplementedError, "not today"),
        (lambda o, x: o.misbehave(x, "throw"), RuntimeError, "the kernel failed: oops"),
        (lambda o, x: o.misbehave(x, "nothing"), RuntimeError, "left out unallocated"),
        (lambda o, x: o.misbehave(x, "resize"), RuntimeError, r"left out as float32\[1\]"),
        (
            lambda o, x: o.affine(*(t.astype("float64") for t in (x, x.sum())), Bias=x[0].double()),
            NotImplementedError,
            "does not implement Bias",
        ),
    ],
)
def test_errors(ops, call, error, message):
    with pytest.raises(error, match=message):
        call(ops, tensor(X))


INFERENCE = """
import sys
sys.modules["phi_kernels"] = sys.modules["phi_codegen"] = None
import numpy as np, sampler_ops
from paddle import inference
predictor = inference.create_predictor(inference.Config("model.json", "model.pdiparams"))
predictor.get_input_handle("x").copy_from_cpu(np.load("x.npy"))
predictor.run()
predictor.run()
handles = map(predictor.get_output_handle, predictor.get_output_names())
np.savez("out.npz", *(handle.copy_to_cpu() for handle in handles))
assert "libphi_kernels" not in open("/proc/self/maps").read()
"""


def test_a_saved_model_needs_nothing_of_ours(ops, folder, tmp_path):
    class Model(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            # oneDNN leaves the result of this in a layout of its own.
            self.conv = paddle.nn.Conv2D(16, 16, 3)
            self.bias = self.create_parameter([4], is_bias=False)
            self.register_buffer("calls", paddle.zeros([1]))

        def forward(self, x):
            y, _ = ops.affine(ops.bump(self.conv(x)), paddle.full([], 2.0), self.bias)
            rows = ops.pieces([y.reshape([-1, 4])])[1]
            ops.bump_(rows)
            ops.bump_(self.calls)
            return (
                self.conv(y),
                ops.gram(rows, rows, gram_shift=2),
                ops.echo(x, third=np.inf),
                self.calls + 1,
            )

    model = Model()
    model.eval()
    x = np.random.default_rng(0).normal(size=(3, 16, 6, 6)).astype("float32")
    spec = paddle.static.InputSpec([None, 16, 6, 6], "float32", "x")
    paddle.jit.save(model, str(tmp_path / "model"), input_spec=[spec])
    model(paddle.to_tensor(x))
    expected = [result.numpy() for result in model(paddle.to_tensor(x))]
    assert expected[-1] == 3
    np.save(tmp_path / "x.npy", x)
    shutil.copytree(folder / "build/paddle", tmp_path, dirs_exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-c", INFERENCE], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for result, wanted in zip(np.load(tmp_path / "out.npz").values(), expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-3, atol=1e-3)


def test_a_second_build_in_one_process_is_refused(ops, folder, tmp_path):
    shutil.copytree(folder / "build/paddle", tmp_path, dirs_exist_ok=True)
    found = importlib.util.spec_from_file_location("again", tmp_path / "sampler_ops.py")
    with pytest.raises(ImportError, match="restart Python"):
        found.loader.exec_module(importlib.util.module_from_spec(found))


def test_conform_checks_it_inside_paddle(folder, phi_command):
    chosen = "affine,affine_grad,gram,bump,bump_grad,mark_first_"
    options = ("--backend", "paddle:cpu", "--ops", chosen, "--cases", "8", "--dtypes", "float32")
    done = phi_command("conform", "--load", folder, *options)
    assert done.returncode == 1, done.stderr
    assert re.findall(r"(\w+) fails on", done.stdout) == ["bump", "bump_grad"]
    for op in ("affine", "affine_grad", "gram", "mark_first_"):
        assert re.search(rf"\n{op} +paddle +8 +0 +0 ", done.stdout), done.stdout
