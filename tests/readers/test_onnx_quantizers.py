"""What ONNX Runtime's quantizers and optimisers write, against ONNX Runtime."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized

LEVELS = onnxruntime.GraphOptimizationLevel
U8, S8 = QuantType.QUInt8, QuantType.QInt8


class Network:
    """Collects nodes. An array among a node's inputs is stored, and None is an absent input."""

    def __init__(self, opset=17, **examples):
        """Each input has a function from the number of an example to its array."""
        self.opset, self.nodes, self.constants = opset, [], []
        self.examples = [{name: make(case) for name, make in examples.items()} for case in (0, 1)]

    def __call__(self, op, *inputs, outputs=1, **attributes):
        domain, _, op = op.rpartition(".")
        label = f"{op}{len(self.nodes)}"
        results = [f"{label}.{index}" for index in range(outputs)]
        names = list(map(self._name, inputs))
        self.nodes.append(helper.make_node(op, names, results, label, None, domain, **attributes))
        return results[0] if outputs == 1 else results

    def _name(self, given):
        if given is None or isinstance(given, str):
            return given or ""
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(given), name))
        return name

    def model(self, *outputs, dtype=TensorProto.FLOAT):
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(first.dtype),
                [a if a == b else None for a, b in zip(first.shape, second.shape, strict=True)],
            )
            for (name, first), second in zip(
                self.examples[0].items(), self.examples[1].values(), strict=True
            )
        ]  # fmt: skip
        results = [helper.make_tensor_value_info(name, dtype, None) for name in outputs]
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "test", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), self.examples


def weights(seed=0):
    rng = np.random.default_rng(seed)
    return lambda *shape: rng.normal(0, 0.3, shape).astype(np.float32)


def convolutional(opset=17):
    w = weights()
    n = Network(opset, x=lambda case: 3 * w(*[(2, 3, 12, 10), (1, 3, 7, 9)][case]))
    x = n("Relu", n("Conv", "x", w(8, 3, 3, 3), w(8), pads=[1] * 4))
    x = n("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    y = n("Conv", x, w(8, 1, 3, 3), w(8), group=8, pads=[2] * 4, dilations=[2, 2])
    y = n("Conv", n("Clip", y, np.float32(0), np.float32(6)), w(8, 4, 1, 1), group=2)
    x = n("LeakyRelu", n("Add", x, y), alpha=0.2)
    x = n("Mul", x, n("Sigmoid", n("GlobalAveragePool", x)))
    first, second = n("Split", x, np.array([3, 5]), axis=1, outputs=2)
    first = n("AveragePool", first, kernel_shape=[3, 3], pads=[1] * 4)
    x = n("Resize", n("Concat", first, second, axis=1), None, np.float32([1, 1, 2, 2]))
    x = n("Pad", x, np.array([0, 0, 1, 0, 0, 0, 0, 2]))
    features = n("Conv", x, w(6, 8, 2, 3), w(6), strides=[2, 1])
    pooled = n("Flatten", n("GlobalAveragePool", features))
    return n.model(features, n("Softmax", n("Gemm", pooled, w(5, 6), w(5), transB=1)))


def attending(opset=17):
    w, rng = weights(), np.random.default_rng(0)
    shapes = [(2, 7), (1, 3)]
    n = Network(
        opset,
        ids=lambda case: rng.integers(0, 20, shapes[case]),
        visible=lambda case: rng.random(shapes[case]) < 0.8,
    )

    def dense(x, rows, columns):
        return n("Add", n("MatMul", x, w(rows, columns)), w(columns))

    def heads(x, *perm):
        return n("Transpose", n("Reshape", dense(x, 16, 16), np.array([0, 0, 2, 8])), perm=perm)

    x = n("LayerNormalization", n("Gather", w(20, 16), "ids"), 1 + w(16), w(16))
    scores = n("Mul", n("MatMul", heads(x, 0, 2, 1, 3), heads(x, 0, 2, 3, 1)), np.float32(0.35))
    scores = n("Where", n("Unsqueeze", "visible", np.array([1, 2])), scores, np.float32(-9))
    y = n("Transpose", n("MatMul", n("Softmax", scores), heads(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = n("Add", x, n("Reshape", y, np.array([0, 0, 16])))
    return n.model(dense(n("Relu", dense(x, 16, 33)), 33, 5))


def fused_encoder():
    w, rng = weights(), np.random.default_rng(0)
    shapes = [(2, 5), (1, 3)]
    n = Network(
        ids=lambda case: rng.integers(0, 20, shapes[case], np.int32),
        segments=lambda case: rng.integers(0, 2, shapes[case], np.int32),
        mask=lambda case: np.int32([[[1] * 5, [1, 1, 1, 0, 0]], [[1] * 3]][case]),
    )
    tables = w(20, 16), w(8, 16), w(2, 16), 1 + w(16), w(16)
    x, ends = n(
        "com.microsoft.EmbedLayerNormalization", "ids", "segments", *tables, "mask", outputs=2
    )
    x = n("com.microsoft.Attention", x, w(16, 48), w(48), ends, num_heads=2)
    return n.model(n("com.microsoft.Attention", x, w(16, 48), w(48), num_heads=4, unidirectional=1))


def session(path, level=LEVELS.ORT_DISABLE_ALL, save_as=""):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level, options.optimized_model_filepath = level, str(save_as)
    # Or its sums saturate on a processor without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


def results(path, examples):
    """Pairs of ours and ONNX Runtime's."""
    program, peer = phi.load(path), session(path)
    for feeds in examples:
        ours = [each.numpy() for each in program.run(feeds).values()]
        yield from zip(ours, peer.run(None, feeds), strict=True)


def assert_close(path, examples):
    for got, want in results(path, examples):
        np.testing.assert_allclose(got, want, 1e-4, 1e-5, strict=True)


def assert_same_steps(path, examples):
    """Compares each node by itself, since one that rounds a near tie the other way would change all
    after it. Such an integer is off by 1, and they are rare."""
    model = onnx.load(path)
    made = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, made))
    peer = session(model.SerializeToString())
    known = [feeds | dict(zip(made, peer.run(made, feeds), strict=True)) for feeds in examples]
    # Each 8-bit tensor is an output where it is made, and an input where it is read.
    cuts = {name for name in made if known[0][name].dtype in (np.int8, np.uint8)}
    read = {name for node in model.graph.node for name in node.input}
    for node in model.graph.node:
        node.input[:] = [f"{name}.fed" if name in cuts else name for name in node.input]
    model.graph.input.extend(helper.make_empty_tensor_value_info(f"{n}.fed") for n in cuts & read)
    kept = [name for name in made if name in cuts or name not in read]
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, kept))
    program, differing, total = phi.load(model), 0, 0
    for values in known:
        feeds = {spec.name: values[spec.name.removesuffix(".fed")] for spec in program.inputs}
        for name, got in program.run(feeds).items():
            want, is_cut = values[name], name in cuts
            assert (got.shape, got.dtype) == (want.shape, want.dtype), name
            errors = abs(got.numpy().astype(float) - want)
            assert errors.max() <= (1 if is_cut else 1e-4 * abs(want).max()), name
            differing, total = differing + is_cut * errors.sum(), total + want.size
    assert differing <= total / 200


def assert_near(path, examples):
    """The whole model, where the differences of a step add up."""
    for got, want in results(path, examples):
        assert np.linalg.norm(got - want) <= 0.02 * np.linalg.norm(want)


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.fixture
def static(tmp_path):
    def quantize(network, form, activations=U8, stored=S8, extra=None, **options):
        model, examples = network

        class Examples(quantization.CalibrationDataReader):
            remaining = iter(examples)

            def get_next(self):
                return next(self.remaining, None)

        path = tmp_path / "static.onnx"
        if form == QuantFormat.QOperator:  # Without this, its quantizer fails on a Where.
            extra = {"ForceQuantizeNoInputCheck": True, **(extra or {})}
        quantization.quantize_static(
            model, path, Examples(), form, activation_type=activations, weight_type=stored,
            extra_options=extra, **options,
        )  # fmt: skip
        return path, examples

    return quantize


@pytest.fixture
def dynamic(tmp_path):
    def quantize(network, stored=S8, extra=None, **options):
        (model, examples), path = network, tmp_path / "dynamic.onnx"
        extra = {"DefaultTensorType": TensorProto.FLOAT, **(extra or {})}
        quantization.quantize_dynamic(
            model, path, weight_type=stored, extra_options=extra, **options
        )
        return path, examples

    return quantize


STATIC_MODES = {
    "u8s8": {},
    "u8s8 by channel": {"per_channel": True},
    "u8u8": {"stored": U8},
    "u8u8 by channel, 7 bits": {"stored": U8, "per_channel": True, "reduce_range": True},
    "s8s8 by channel": {"activations": S8, "per_channel": True},
    "s8s8 symmetric": {"activations": S8, "extra": {"ActivationSymmetric": True}},
}


@pytest.mark.parametrize("mode", STATIC_MODES)
@pytest.mark.parametrize("form", QuantFormat)
@pytest.mark.parametrize("network", [convolutional, attending])
def test_static(static, network, form, mode):
    quantized = static(network(), form, **STATIC_MODES[mode])
    assert_same_steps(*quantized)
    assert_near(*quantized)


@pytest.mark.parametrize(
    "extra",
    ["AddQDQPairToWeight", "DedicatedQDQPair", "QDQKeepRemovableActivations", "UseQDQContribOps"],
)
def test_other_qdq_layouts(static, extra):
    quantized = static(convolutional(), QuantFormat.QDQ, per_channel=True, extra={extra: True})
    assert_same_steps(*quantized)
    assert_near(*quantized)


@pytest.mark.parametrize(
    ("network", "stored", "per_channel"),
    list(itertools.product([convolutional, attending, fused_encoder], [U8, S8], [False, True])),
)
def test_dynamic(dynamic, network, stored, per_channel):
    quantized = dynamic(
        network(), stored, {"MatMulConstBOnly": per_channel}, per_channel=per_channel
    )
    assert_same_steps(*quantized)
    assert_near(*quantized)


def test_the_networks_reach_the_operators(static, dynamic):
    found = operators(dynamic(fused_encoder())[0]) | operators(dynamic(convolutional())[0])
    for network in (convolutional, attending):
        found |= operators(static(network(), QuantFormat.QOperator)[0])
    linear = (
        "Add AveragePool Concat Conv GlobalAveragePool LeakyRelu MatMul Mul Sigmoid Softmax Where"
    )
    others = {"QGemm", "QAttention", "QEmbedLayerNormalization", "ConvInteger"}
    assert found >= {f"QLinear{name}" for name in linear.split()} | others


@pytest.mark.parametrize(
    ("network", "is_static", "expected"),
    [
        (convolutional, True, {"QLinearConv", "NhwcMaxPool"}),
        (attending, False, {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}),
    ],
)
def test_what_the_optimiser_saves(static, dynamic, tmp_path, network, is_static, expected):
    path, examples = static(network(), QuantFormat.QDQ) if is_static else dynamic(network())
    session(path, LEVELS.ORT_ENABLE_ALL, tmp_path / "optimised.onnx")
    assert operators(tmp_path / "optimised.onnx") >= expected
    assert_near(tmp_path / "optimised.onnx", examples)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_dynamic_lstm(dynamic, direction, per_channel):
    """The first step has no hidden state for ONNX Runtime to round, so it is the same."""
    w, count = weights(), 1 + (direction == "bidirectional")
    n = Network(x=lambda case: 3 * w(*[(1, 2, 6), (9, 3, 6)][case]))
    stored = w(count, 32, 6), w(count, 32, 8), w(count, 64)
    outputs = n("LSTM", "x", *stored, hidden_size=8, direction=direction, outputs=3)
    path, (one_step, many) = dynamic(n.model(*outputs), per_channel=per_channel)
    assert operators(path) == {"DynamicQuantizeLSTM"}
    assert_close(path, [one_step])
    for got, want in results(path, [many]):
        np.testing.assert_allclose(got, want, atol=0.005, strict=True)


def steps(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


@pytest.mark.parametrize(
    ("transA", "transB", "bias"), [(0, 0, (5,)), (1, 0, (3, 1)), (0, 1, (3, 5)), (1, 1, None)]
)
def test_qgemm_to_floats(saved, transA, transB, bias):
    n = Network(a=lambda case: steps(np.uint8, *[(3, 7), (7, 3)][transA]))
    b = steps(np.uint8, *[(7, 5), (5, 7)][transB]), abs(weights()(5)) / 9, steps(np.uint8, 5)
    c = bias and steps(np.int16, *bias).astype(np.int32)
    given = "a", np.float32(0.01), np.uint8(9), *b, c
    model, examples = n.model(
        n("com.microsoft.QGemm", *given, alpha=0.7, transA=transA, transB=transB)
    )
    assert_close(saved(model), examples)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_absent_zero_points_and_an_old_softmax(saved, dtype):
    n = Network(x=lambda case: steps(dtype, 2 + case, 3, 4))
    x, scale = ("x", np.float32(0.03), None), np.float32(0.0173)
    outputs = [
        n("com.microsoft.QLinearSigmoid", *x, scale, None),
        n("com.microsoft.QLinearLeakyRelu", *x, scale, None),
        n("com.microsoft.QLinearAveragePool", *x[:2], dtype(3), scale, dtype(9), kernel_shape=[2],
          channels_last=1),
        n("com.microsoft.QLinearSoftmax", *x, np.float32(1 / 256), np.iinfo(dtype).min + dtype(0),
          axis=1, opset=11),
    ]  # fmt: skip
    model, examples = n.model(*outputs, dtype=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    assert_same_steps(saved(model), examples)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_standard_operators_on_8_bits(saved, dtype):
    n, widths = Network(x=lambda case: steps(dtype, 1, 2, 4 + case, 5)), np.array([0, 0, 1, 1] * 2)
    outputs = [
        *(n("Resize", "x", None, np.float32([1, 1, 2, 2]), mode=m) for m in ("nearest", "linear")),
        n("Pad", "x", widths, dtype(7)),
        n("Pad", "x", widths, mode="reflect"),
        n("MaxPool", "x", kernel_shape=[2, 2], dilations=[2, 2], pads=[1] * 4),
        n("Clip", "x", dtype(3), dtype(99)),
        n("GatherElements", "x", np.ones((1, 2, 4, 1), np.int64), axis=3),
        n("Cast", n("ArgMax", "x", axis=1), to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))),
    ]
    model, examples = n.model(*outputs, dtype=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    assert_close(saved(model), examples)


def test_dequantized_weights_that_no_integer_kernel_takes(saved):
    n = Network(x=lambda case: weights()(3 + case, 2, 4))

    def stored(*shape):
        return n("DequantizeLinear", steps(np.int8, *shape), np.float32(0.004), np.int8(5))

    model, examples = n.model(
        n("LSTM", "x", stored(1, 12, 4), stored(1, 12, 3), stored(1, 24), hidden_size=3),
        n("LayerNormalization", "x", stored(2, 4), stored(2, 4), axis=1),
        n("ConvTranspose", "x", stored(2, 3, 2), strides=[2]),
        stored(3, 3),
    )
    assert_close(saved(model), examples)


def test_a_matrix_of_four_bits_stays_narrow():
    n = Network(21, x=lambda case: weights()(1 + case, 64))
    matrix = n("DequantizeLinear", narrow("INT4", 64, 8), weights()(2, 8), axis=0, block_size=32)
    model, (feeds, _) = n.model(n("MatMul", "x", matrix))
    assert [step.op for step in phi.load(model).explain(feeds).steps] == ["weight_only_matmul"]


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_bnb4(saved, quant_type):
    w = weights()
    n = Network(a=lambda case: w(2, 1 + case, 21))
    stored = steps(np.uint8, 53), abs(w(7))
    y = n("com.microsoft.MatMulBnb4", "a", *stored, K=21, N=5, block_size=16, quant_type=quant_type)
    model, examples = n.model(y)
    assert_close(saved(model), examples)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_from_packed_blocks(saved, bits, has_zeros):
    n = Network(ids=lambda case: np.array([[[0, 5], [-1, 2]], [[3, 3]]][case]))
    zeros = steps(np.uint8, 6, -(-3 * bits // 8)) if has_zeros else None
    given = steps(np.uint8, 6, 6 * bits), "ids", weights()(6, 3), zeros
    model, examples = n.model(
        n("com.microsoft.GatherBlockQuantized", *given, bits=bits, block_size=16)
    )
    assert_close(saved(model), examples)


@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize(
    ("activations", "stored"),
    [
        (QuantType.QUInt16, QuantType.QInt16),
        (QuantType.QInt16, QuantType.QUInt16),
        (QuantType.QUInt16, S8),
        (U8, QuantType.QInt4),
        (U8, QuantType.QUInt4),
    ],
)
def test_other_widths(static, activations, stored, opset):
    assert_near(
        *static(convolutional(opset), QuantFormat.QDQ, activations, stored, per_channel=True)
    )


def narrow(name, *shape):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    return (steps(np.int16, *shape) >> 16 - int(name.partition("INT")[2])).astype(dtype)


@pytest.mark.parametrize("name", ["UINT16", "INT4", "UINT4"])
def test_narrow_integers_saturate_at_their_own_limits(saved, name):
    w = weights()
    n = Network(21, x=lambda case: np.sinh(30 * w(5 + case, 3)))
    given = np.float32([0.01, 0.5, 9]), narrow(name, 3)
    model, examples = n.model(n("DequantizeLinear", n("QuantizeLinear", "x", *given), *given))
    assert_close(saved(model), examples)


@pytest.mark.parametrize("name", ["INT4", "UINT4"])
def test_weights_of_four_bits_in_blocks(saved, name):
    w = weights()
    n = Network(21, x=lambda case: w(1 + case, 37), ids=lambda case: np.array([[4, -1, 2 * case]]))
    table, outputs = narrow(name, 37, 19), []
    for axis, blocks in enumerate([(3, 19), (37, 2)]):
        for given in [(w(*blocks),), (w(*blocks), narrow(name, *blocks))]:
            matrix = n("DequantizeLinear", table, *given, axis=axis, block_size=16)
            outputs.append(n("MatMul", "x", matrix))
            outputs += [
                n("com.microsoft.GatherBlockQuantized", table, "ids", *given, block_size=16,
                  quantize_axis=axis, gather_axis=gathered)
                for gathered in (0, 1)
            ]  # fmt: skip
    model, examples = n.model(*outputs)
    assert_close(saved(model), examples)


def test_narrow_integers_are_not_computed_with_or_returned():
    n = Network(21, x=lambda case: np.float32([case]))
    moved = n("Identity", n("QuantizeLinear", "x", np.float32(1), np.uint16(0)))
    model, _ = n.model(moved, n("Add", moved, moved), dtype=TensorProto.UNDEFINED)
    with pytest.raises(phi.UnsupportedError) as error:
        phi.load(model)
    assert "Add with dtype uint16" in str(error.value)
    assert "output of dtype uint16" in str(error.value)
