"""MatMulNBits, and products whose weights are dequantized constants."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import phi_kernels as phi

K, N = 83, 37


def ops_of(program, x):
    return [row.op for row in program.cost({"x": x}).rows]


def in_onnxruntime(model, x):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


@pytest.fixture
def nbits(onnx_model, normal):
    def build(bits=4, zeros=None, groups=None, bias=None, dtype="f", depth=K, **changes):
        rng, blocks = np.random.default_rng(bits), -(-depth // 16)
        constants = {
            "b": rng.integers(256, size=(N, blocks, 2 * bits), dtype="u1"),
            "scales": (normal(N * blocks) / 2**bits).astype(dtype),
            "zeros": {
                None: None,
                "packed": rng.integers(256, size=N * -(-blocks * bits // 8), dtype="u1"),
                "floats": rng.uniform(0, 2**bits, N * blocks).astype(dtype),
            }[zeros],
            "groups": groups,
            "bias": bias,
        }
        names = ["" if array is None else name for name, array in constants.items()]
        attributes = {"K": depth, "N": N, "bits": bits, "block_size": 16} | changes
        node = helper.make_node(
            "MatMulNBits", ["x", *names], ["y"], domain="com.microsoft", **attributes
        )
        x = normal(2, 3, depth).astype(dtype)
        model = onnx_model([node], {"x": x}, {name: constants[name] for name in names if name})
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model, x

    return build


@pytest.mark.parametrize(
    "form",
    [
        *[{"bits": bits, "zeros": zeros} for bits in (2, 4, 8) for zeros in (None, "packed")],
        {"zeros": "floats", "depth": 96},
        {"bias": np.arange(N, dtype="f")},
        {"dtype": "e", "zeros": "packed"},
        {"groups": (np.arange(96, dtype="i4") * 5) % 6, "depth": 96},
    ],
)
def test_matmul_nbits_agrees_with_onnxruntime(nbits, form):
    model, x = nbits(**form)
    got, want = phi.load(model).run({"x": x})["y"].numpy(), in_onnxruntime(model, x)
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, rtol=0, atol=2e-2 if x.dtype == "e" else 1e-4)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"K": K + 1}, "K to be the last size"),
        ({"block_size": 0}, "positive sizes"),
        ({"N": N + 1}, "B has shape"),
        ({"bits": 3}, "bits=3"),
        ({"dtype": "i4"}, "expected floats"),
        ({"groups": np.zeros(K, "i4")}, "g_idx"),
    ],
)
def test_a_bad_matmul_nbits(nbits, form, message):
    model, x = nbits(**form)
    with pytest.raises(phi.Error, match=message):
        phi.load(model).run({"x": x})


@pytest.mark.parametrize("product", ["MatMul", "Transpose", "Gemm"])
@pytest.mark.parametrize("scales", ["tensor", "columns", "blocks", "rows"])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "has_zeros"),
    [
        ("i1", -128, 127, False),
        ("u1", 0, 255, True),
        (ml_dtypes.int4, -8, 7, True),
        ("u1", 200, 203, False),
    ],
)
def test_dequantized_weights_stay_narrow(
    onnx_model, normal, product, scales, dtype, low, high, has_zeros
):
    rng = np.random.default_rng(0)
    shape = {"tensor": (), "columns": (N,), "blocks": (6, N), "rows": (K,)}[scales]
    q, zero = (rng.integers(low, high + 1, each).astype(dtype) for each in ((K, N), shape))
    scale, zero = (
        rng.uniform(0.001, 0.01, shape).astype("f"),
        zero if has_zeros else np.zeros_like(zero),
    )
    spread = {"blocks": lambda p: p.repeat(16, 0)[:K], "rows": lambda p: p[:, None]}
    spread = spread.get(scales, np.asarray)
    x, bias = normal(3, K), normal(N)
    want = np.maximum(x @ ((q.astype("d") - spread(zero.astype("d"))) * spread(scale)) + bias, 0)

    constants = {"q": q, "scale": scale} | ({"zero": np.asarray(zero)} if has_zeros else {})
    axis = int(scales == "columns")
    if product != "MatMul":
        constants, axis = {name: array.T for name, array in constants.items()}, 1 - axis
    blocks = {"block_size": 16} if scales == "blocks" else {}
    nodes = [helper.make_node("DequantizeLinear", list(constants), ["w"], axis=axis, **blocks)]
    if product == "Transpose":
        nodes.append(helper.make_node("Transpose", ["w"], ["turned"]))
    if product == "Gemm":
        nodes.append(helper.make_node("Gemm", ["x", "w", "bias"], ["sum"], transB=1))
    else:
        nodes.append(helper.make_node("MatMul", ["x", *nodes[-1].output], ["product"]))
        nodes.append(helper.make_node("Add", ["product", "bias"], ["sum"]))
    nodes.append(helper.make_node("Relu", ["sum"], ["y"]))
    program = phi.load(onnx_model(nodes, {"x": x}, constants | {"bias": bias}, opset=21))
    for each in (program, pickle.loads(pickle.dumps(program))):
        np.testing.assert_allclose(each.run({"x": x})["y"], want, rtol=0, atol=1e-4)
    if scales != "rows":
        assert ops_of(program, x) == ["weight_only_matmul"]
        bits = (high - low).bit_length()
        assert len(pickle.dumps(program)) < K * N * bits // 8 + 6000


def test_dequantized_weights_with_other_uses(onnx_model, normal):
    q, x = np.arange(K * N).reshape(K, N).astype("i1"), normal(2, K)
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale"], ["w"]),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
        helper.make_node("MatMul", ["x", "w"], ["z"]),
    ]
    constants = {"q": q, "scale": np.array(0.25, "f")}
    results = phi.load(onnx_model(nodes, {"x": x}, constants, ["y", "z", "w"])).run({"x": x})
    np.testing.assert_array_equal(results["w"], q / 4)
    np.testing.assert_allclose([results["y"], results["z"]], [x @ (q / 4)] * 2, rtol=0, atol=1e-3)


def test_quantized_weights_can_be_overridden(onnx_model, normal):
    q, x = np.ones((K, N), "i1"), normal(2, K)
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale"], ["w"]),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    model = onnx_model(nodes, {"x": x, "q": q}, {"q": q, "scale": np.array(1, "f")})
    (got,) = phi.InferenceSession(model.SerializeToString()).run(None, {"x": x, "q": 3 * q})
    np.testing.assert_allclose(got, 3 * x @ q, rtol=0, atol=1e-4)
