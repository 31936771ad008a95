"""What the node tests leave out, against ONNX Runtime: old opsets, and combined attributes."""

import functools
import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import phi_kernels as phi
from phi_kernels import onnx_backend

pytestmark = pytest.mark.unsanitized

RNG = np.random.default_rng(0)
NOTHING = np.zeros(0, np.float32)


def x(*shape):
    """An input that is fed. Other arrays are stored in the model."""
    return {"fed": RNG.standard_normal(shape, np.float32)}


def w(*shape):
    return RNG.standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def form(op, *inputs, opset=11, outputs=1, **attributes):
    label = "-".join([op, str(opset), *(f"{k}={v}" for k, v in attributes.items())])
    return pytest.param(op, inputs, opset, outputs, attributes, id=label.replace(" ", ""))


def old_forms():
    for op, axis in itertools.product(
        ["Softmax", "LogSoftmax", "Hardmax"], [{}, {"axis": 0}, {"axis": -2}]
    ):
        yield form(op, x(2, 3, 2, 4), **axis)
    for op in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]:
        yield form(f"Reduce{op}", x(2, 3, 4), axes=[0, -1])
        yield form(f"Reduce{op}", x(2, 3, 4), keepdims=0)
    yield form("Squeeze", x(1, 3, 1, 1), axes=[0, -1])
    yield form("Squeeze", x(1, 3, 1))
    yield form("Unsqueeze", x(2, 3), axes=[-1, 0, 2])
    yield form("Split", x(2, 6), outputs=2, axis=-1, split=[2, 4])
    yield form("Split", x(6, 2), outputs=3)
    yield form("Dropout", x(2, 3), ratio=0.4)
    yield form("Clip", x(4, 5), None, np.array(0.5, np.float32))
    yield form("Clip", x(4, 5), opset=9, min=-0.5)
    yield form("Pad", x(2, 5), opset=9, pads=[0, 2, 1, -1], value=3.0)
    yield form("Slice", x(4, 5), opset=9, starts=[-3], ends=[100], axes=[1])
    yield form("TopK", x(4, 5), opset=9, outputs=2, k=2, axis=0)
    yield form("ArgMax", x(4, 5), axis=-1, keepdims=0)
    yield form("Flatten", x(2, 3, 4), axis=-1)
    yield form("Gemm", x(3, 2), w(4, 3), w(4), transA=1, transB=1, alpha=0.5, beta=2.0)
    yield form("Reshape", x(2, 3, 4), ints(0, -1))
    for shape in [(2, 3), (2, 3, 4), (2, 3, 4, 2), (2, 3, 2, 2, 2)]:
        yield form("BatchNormalization", x(*shape), w(3), w(3), w(3), w(3) ** 2, epsilon=0.01)
    for shape in [(3, 1, 1), (1,), (4,), (3, 2, 4)]:
        yield form("PRelu", x(2, 3, 2, 4), w(*shape))


def cuts():
    huge = 2**63 - 1
    bounds = [(-1, -huge, -1), (huge, 0, -2), (-9, -9, -1), (1, huge, 3), (4, 2, 1), (-9, 9, 1)]
    for start, end, step in bounds:
        yield form("Slice", x(2, 6), ints(start), ints(end), ints(-1), ints(step))
    for mode in ["constant", "reflect", "edge"]:
        yield form("Pad", x(2, 4, 5), ints(0, 2, -1, 1, 0, 2), mode=mode)
    yield form("Gather", x(3, 4, 2), ints(-1, 0, 2).reshape(3, 1), axis=1)
    yield form("Gather", x(3, 4), np.array(-2), axis=-1)
    yield form("GatherElements", x(3, 4), ints(2, -1).reshape(1, 2), axis=1)
    yield form("GatherND", x(2, 3, 4), ints(-1, 2, 0, -3).reshape(2, 1, 2), opset=12, batch_dims=1)
    yield form("ScatterElements", x(3, 4), ints(2, -1).reshape(1, 2), w(1, 2), axis=1)
    yield form("ScatterND", x(3, 4, 2), ints(2, -1, 0, 1).reshape(2, 2), w(2, 2))
    yield form("Expand", x(3, 1), ints(2, 1, 4))
    for equation in ["bij,bjk,kl->lib", "...ij,...jk,kl", "bij,bjk,kk->b"]:
        yield form("Einsum", x(2, 3, 4), w(2, 4, 5), w(5, 5), opset=12, equation=equation)


def windows():
    for pad, stride in itertools.product(["SAME_UPPER", "SAME_LOWER", "VALID"], [1, 2]):
        both = {"auto_pad": pad, "strides": [stride, stride]}
        yield form("Conv", x(1, 4, 7, 6), w(6, 2, 2, 3), w(6), group=2, **both)
        yield form("ConvTranspose", x(1, 4, 3, 4), w(4, 3, 2, 3), w(6), group=2, **both)
        yield form("MaxPool", x(1, 2, 7, 6), kernel_shape=[2, 3], **both)
        yield form("AveragePool", x(1, 2, 7, 6), kernel_shape=[2, 3], **both)
    yield form("Conv", x(2, 3, 9), w(4, 3, 3), pads=[2, 0], dilations=[2], strides=[2])
    yield form("Conv", x(1, 2, 4, 5, 4), w(3, 2, 2, 3, 1), w(3), pads=[1, 0, 0, 0, 2, 1])
    yield form("ConvTranspose", x(1, 2, 5), w(2, 3, 4), w(3), strides=[3], pads=[1, 2])
    yield form(
        "ConvTranspose", x(1, 4, 2, 3, 2), w(4, 1, 3, 2, 2), w(2),
        group=2, strides=[2, 1, 3], pads=[1, 0, 0, 0, 1, 0], output_padding=[1, 0, 2],
        dilations=[1, 2, 1],
    )  # fmt: skip
    for size, kernel in [(5, 2), (4, 3), (6, 3)]:
        ceil = {"kernel_shape": [kernel] * 2, "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
        yield form("MaxPool", x(1, 2, size, size), **ceil)
        yield form("MaxPool", x(1, 2, size, size), dilations=[2, 1], **ceil)
        yield form(
            "MaxPool", x(2, 2, size, 5), outputs=2, dilations=[1, 2], storage_order=size % 2, **ceil
        )
        yield form("AveragePool", x(1, 2, size, size), **ceil)
        yield form("AveragePool", x(1, 2, size, size), opset=19, count_include_pad=1, **ceil)
    for op, kernel in itertools.product(["MaxPool", "AveragePool", "LpPool"], [2, 3]):
        yield form(op, x(1, 2, 1, 5), kernel_shape=[kernel, 2], strides=[2, 2])  # over the input
    yield form(
        "MaxPool", x(1, 2, 2, 5), outputs=2, kernel_shape=[2, 2], strides=[2, 2], dilations=[2, 1]
    )
    yield form("GlobalAveragePool", x(2, 3, 5))
    yield form("GlobalLpPool", x(2, 3, 4, 2), p=3)


def resizes():
    transforms = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for mode, transform in itertools.product(["nearest", "linear", "cubic"], transforms):
        both = {"mode": mode, "coordinate_transformation_mode": transform}
        yield form("Resize", x(1, 2, 4, 6), NOTHING, floats(1, 1, 2, 0.5), **both)
        yield form("Resize", x(1, 2, 4, 6), NOTHING, NOTHING, ints(1, 2, 7, 5), **both)
    for rounding in ["floor", "ceil", "round_prefer_ceil"]:
        yield form(
            "Resize", x(1, 1, 10, 3), NOTHING, floats(1, 1, 0.7, 2.5),
            coordinate_transformation_mode="asymmetric", nearest_mode=rounding,
        )  # fmt: skip
    yield form(
        "Resize", x(1, 1, 4, 4), NOTHING, NOTHING, ints(1, 1, 3, 6),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    )  # fmt: skip


def recurrences():
    lengths = np.array([4, 2, 1], np.int32)
    for op, gates, outputs, more in [
        ("RNN", 1, 2, {}),
        ("GRU", 3, 2, {}),
        ("GRU", 3, 2, {"linear_before_reset": 1}),
        ("LSTM", 4, 3, {}),
        ("LSTM", 4, 3, {"clip": 0.5, "input_forget": 1}),
        ("GRU", 3, 2, {"clip": 0.5}),
        ("RNN", 1, 2, {"activations": ["Relu", "Softsign"]}),
        ("LSTM", 4, 3, {
            "activations": ["HardSigmoid", "Tanh", "Tanh", "Sigmoid", "LeakyRelu", "ScaledTanh"],
            "activation_alpha": [0.25, 0.1, 1.5],
            "activation_beta": [0.4, 0.5],
        }),
    ]:  # fmt: skip
        weights = w(2, gates * 5, 2), w(2, gates * 5, 5) / 2, w(2, gates * 10)
        cell = [w(2, 3, 5), w(2, 15)] if op == "LSTM" else []
        yield form(
            op, x(4, 3, 2), *weights, lengths, w(2, 3, 5), *cell,
            outputs=outputs, hidden_size=5, direction="bidirectional", **more,
        )  # fmt: skip


def fed(array, dtype=None):
    return {"fed": np.asarray(array, dtype)}


def selections():
    flags, few = RNG.random((3, 4, 5)) < 0.3, RNG.integers(0, 2, (2, 9, 2)).astype(np.float32)
    for data in (flags, few, np.zeros((2, 3), np.int64)):
        yield form("NonZero", fed(data))
    yield form("Compress", x(3, 4, 5), fed(flags[0, 0, :3]), axis=-2)
    yield form("Compress", x(3, 4, 5), fed(flags.ravel()))
    for more in ({}, {"axis": 1}, {"axis": 1, "sorted": 0}, {"sorted": 0}):
        yield form("Unique", fed(few), outputs=4, **more)
    boxes, scores = fed(abs(w(2, 60, 4))), fed(w(2, 3, 60).round(1))
    yield form("NonMaxSuppression", boxes, scores)
    yield form("NonMaxSuppression", boxes, scores, ints(99), floats(0.1))
    limits = fed(ints(7)), fed(floats(0.3)), fed(floats(0.5))
    yield form("NonMaxSuppression", boxes, scores, *limits, center_point_box=1)


def samplings():
    corners = np.sort(w(6, 2, 2) * 8 + 6, 1).reshape(6, 4)
    regions = x(2, 3, 7, 9), fed(corners), fed(ints(1, 0, 0, 1, 1, 0))
    for opset, mode, ratio in [(11, "avg", 0), (16, "avg", 0), (16, "avg", 3), (16, "max", 1)]:
        sizes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.7}
        yield form("RoiAlign", *regions, opset=opset, mode=mode, sampling_ratio=ratio, **sizes)
    for mode, padding in [("bilinear", "reflection"), ("bicubic", "zeros"), ("nearest", "border")]:
        image, grid = x(2, 3, 4, 5), x(2, 3, 6, 2)
        yield form("GridSample", image, grid, opset=16, mode=mode, padding_mode=padding)
    yield form("AffineGrid", x(2, 3, 4), ints(2, 1, 2, 3, 4), opset=20, align_corners=1)
    yield form("Upsample", x(1, 2, 3, 4), opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
    yield form("Upsample", x(1, 2, 3, 4), floats(1, 1, 3, 1.5), opset=9)
    geometry = {"dilations": [2, 1], "pads": [1, 0, 0, 2], "strides": [1, 2]}
    yield form("Col2Im", x(2, 12, 12), ints(5, 6), ints(2, 3), opset=18, **geometry)


def signals():
    yield form("DFT", x(2, 12, 3, 2), np.array(7), opset=17, inverse=1)
    yield form("DFT", x(2, 3, 5, 1), np.array(16), opset=17, axis=2, onesided=1)
    yield form("STFT", x(2, 50, 1), np.array(7), w(12) / 4, opset=17)
    yield form("STFT", x(2, 50), np.array(5), None, np.array(8), opset=17, onesided=0)
    edges = np.array(20, np.float32), np.array(7600, np.float32)
    yield form("MelWeightMatrix", *map(np.array, (80, 400, 16000)), *edges, opset=17)


def quantized():
    def steps(dtype, *shape):
        return np.asarray(RNG.integers(0, 60, shape), dtype)

    image = fed(steps(np.uint8, 2, 4, 5, 5)), np.array(0.02, "f"), steps(np.uint8)
    filters = steps(np.int8, 6, 2, 3, 3) - 30, abs(w(6)) / 50, np.zeros(6, np.int8)
    result = np.array(0.01, "f"), np.array(128, np.uint8)
    yield form("QLinearConv", *image, *filters, *result, steps(np.int32, 6), group=2, pads=[1] * 4)
    yield form("QLinearMatMul", *image, steps(np.int8, 5, 6) - 30, *filters[1:], *result)


def fused():
    def ms(op, *inputs, **more):
        return form(f"com.microsoft.{op}", *inputs, **more)

    yield ms("Gelu", x(2, 5))
    yield ms("BiasGelu", x(2, 5), w(5))
    yield ms("FastGelu", x(2, 5), w(5))
    yield ms("QuickGelu", x(2, 5))
    yield ms("FusedMatMul", x(2, 4, 3), x(2, 5, 4), transA=1, transB=1, alpha=0.5)
    yield ms("FusedMatMul", x(3, 2, 6, 4), x(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1)
    layer = x(3, 4), w(5, 4), w(5)
    yield ms("FusedGemm", *layer, transB=1, activation="LeakyRelu", activation_alpha=0.2)
    layer = x(1, 2, 4, 4), w(3, 2, 3, 3), w(3), x(1, 3, 4, 4)
    yield ms("FusedConv", *layer, pads=[1] * 4, activation="Clip", activation_params=[0.0, 2.0])
    yield ms("SkipLayerNormalization", x(2, 3, 8), x(1, 3, 8), w(8))
    sums = ["y", "", "", "sum"]
    yield ms("SkipLayerNormalization", x(2, 3, 8), x(2, 3, 8), w(8), w(8), w(8), outputs=sums)
    yield ms("SkipSimplifiedLayerNormalization", x(2, 3, 8), x(2, 3, 8), w(8), w(8), outputs=sums)
    yield form("SimplifiedLayerNormalization", x(2, 3, 8), w(8), epsilon=0.1)
    yield form("LayerNormalization", x(2, 3, 8), w(8), w(8))

    ids, flags = fed([[1, 4, 2], [0, 3, 3]], np.int32), fed([[1, 1, 1], [1, 1, 0]], np.int32)
    tables = w(5, 8), w(6, 8)
    yield ms("EmbedLayerNormalization", ids, flags, *tables, w(2, 8), w(8), w(8), flags, outputs=2)
    yield ms("EmbedLayerNormalization", ids, None, *tables, None, w(8), w(8), None, ids, outputs=3)

    layer, past = (x(2, 3, 6), w(6, 24) / 3, w(24)), x(2, 2, 2, 4, 4)
    ends, nothing = fed([3, 1], np.int32), fed([0, 2], np.int32)
    scores = fed(RNG.integers(0, 2, (2, 3, 3)) | np.eye(3, dtype=int), np.int32)
    for mask in (None, ends, fed([3, 2, 1, 0], np.int32), flags, scores):
        yield ms("Attention", *layer, mask, num_heads=2)
    yield ms("Attention", *layer, nothing, num_heads=2, mask_filter_value=-2.0, scale=0.3)
    yield ms("Attention", *layer, flags, None, x(1, 2, 3, 3), num_heads=2, unidirectional=1)
    yield ms("Attention", *layer, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    padded = fed([[1] * 7, [0, 0] + [1] * 5], np.int32)
    yield ms("Attention", *layer, padded, past, num_heads=2, unidirectional=1, outputs=2)

    q, cache = x(2, 3, 8), (x(2, 2, 4, 4), x(2, 2, 4, 4))
    attention = functools.partial(ms, "MultiHeadAttention", num_heads=2)
    yield attention(q, x(2, 7, 8), x(2, 7, 12), w(28), padded, x(2, 1, 3, 7))
    yield attention(q, x(2, 3, 8), x(2, 3, 8), None, ends, unidirectional=1)
    yield attention(
        q, x(2, 3, 8), x(2, 3, 8), w(24), padded, None, *cache, unidirectional=1, outputs=3
    )
    yield attention(q, *cache, w(24), scale=0.2)

    tables, places = (w(12, 8), w(12, 8)), fed([[0, 5, 2], [7, 8, 9]], np.int64)
    yield ms("RotaryEmbedding", x(2, 3, 32), places, *tables)
    yield ms("RotaryEmbedding", x(2, 2, 3, 16), ints(4), *tables, interleaved=1)
    yield ms("RotaryEmbedding", x(2, 3, 48), places, *tables, num_heads=2, rotary_embedding_dim=16)

    def grouped(new, past, ends, *more, packed=False, **attributes):
        qkv = [x(2, new, 128), None, None] if packed else [x(2, new, n) for n in (64, 32, 32)]
        cache = [x(2, 2, past, 16) if past else None for _ in "kv"]
        lengths = fed([end - 1 for end in ends], np.int32), fed([max(ends)], np.int32)
        heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        return ms("GroupQueryAttention", *qkv, *cache, *lengths, *more, **heads, **attributes)

    yield grouped(7, 0, [7, 7], *tables, do_rotary=1)
    yield grouped(7, 0, [7, 7], packed=True, local_window_size=3, scale=0.1)
    yield grouped(1, 5, [6, 6], *tables, do_rotary=1, rotary_interleaved=1)
    yield grouped(1, 5, [6, 3], *tables, do_rotary=1)
    yield grouped(1, 9, [4, 4], None, None, None, x(2, 1, 1, 4))


def assert_as_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    for got, want in zip(onnx_backend.run_model(model, feeds), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("op", "inputs", "opset", "outputs", "attributes"),
    [
        *old_forms(),
        *cuts(),
        *windows(),
        *resizes(),
        *recurrences(),
        *selections(),
        *samplings(),
        *signals(),
        *quantized(),
        *fused(),
    ],
)
def test_one_node(onnx_model, op, inputs, opset, outputs, attributes):
    named = {f"in{index}": value for index, value in enumerate(inputs)}
    domain, _, op = op.rpartition(".")
    node = helper.make_node(
        op,
        ["" if value is None else name for name, value in named.items()],
        outputs if isinstance(outputs, list) else [f"out{index}" for index in range(outputs)],
        domain=domain,
        **attributes,
    )
    feeds = {name: value["fed"] for name, value in named.items() if isinstance(value, dict)}
    stored = {name: value for name, value in named.items() if isinstance(value, np.ndarray)}
    model = onnx_model([node], feeds, stored, list(filter(None, node.output)), opset)
    model.opset_import.add(domain="com.microsoft", version=1)
    assert_as_onnx_runtime(model, feeds)


def test_the_first_group_norm_has_a_scale_for_each_group(one_node):
    image, scale, bias = w(2, 6, 3), w(3), w(3)
    groups = image.reshape(2, 3, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    want = (normal * scale[:, None] + bias[:, None]).reshape(image.shape)
    got = one_node("GroupNormalization", image, scale, bias, opset=18, num_groups=3)
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_same_padding_keeps_the_dilation(onnx_model):
    """ONNX Runtime refuses this; the first row is PyTorch's."""
    node = helper.make_node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", dilations=[2, 2])
    image = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    (y,) = onnx_backend.run_node(node, [image, np.ones((1, 1, 3, 3), np.float32)])
    assert y[0, 0, 0].tolist() == [24, 28, 42, 28, 32]


@pytest.mark.parametrize("rows", [1, 3])
def test_a_branch_on_a_size_reads_the_outer_graph(onnx_model, rows):
    node = helper.make_node
    branches = {
        f"{name}_branch": onnx_model([node(op, ["x", "own"], ["z"])], {}, {"own": w(2)}).graph
        for name, op in [("then", "Add"), ("else", "Mul")]
    }
    nodes = [
        node("Size", ["x"], ["size"]),
        node("Equal", ["size", "two"], ["is_one_row"]),
        node("If", ["is_one_row"], ["y"], **branches),
    ]
    model = onnx_model(nodes, {"x": [None, 2]}, {"two": np.array(2)})
    assert_as_onnx_runtime(model, {"x": w(rows, 2)})


def test_local_functions_unsorted_nodes_and_weights_listed_as_inputs(onnx_model):
    node = helper.make_node
    nodes = [node("Twice", ["a"], ["y"], domain="mine"), node("Add", ["x", "bias"], ["a"])]
    model = onnx_model(nodes, {"x": [2], "bias": [2]}, {"bias": w(2)}, outputs=["y"])
    body = [node("Add", ["u", "u"], ["v"])]
    model.functions.append(
        helper.make_function("mine", "Twice", ["u"], ["v"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("mine", 1))
    assert_as_onnx_runtime(model, {"x": w(2)})


def test_bfloat16_is_stored_and_computed_as_such(onnx_model, saved):
    """onnx before 1.19 maps it to other dtypes."""
    stored = helper.make_tensor("w", TensorProto.BFLOAT16, [2], [1.5, -2.0])
    nodes = [
        helper.make_node("Constant", [], ["w"], value=stored),
        helper.make_node("Cast", ["x"], ["rounded"], to=TensorProto.BFLOAT16),
        helper.make_node("Add", ["rounded", "w"], ["y"]),
    ]
    feeds = {"x": np.float32([1.001, 1])}
    y = phi.load(saved(onnx_model(nodes, feeds))).run(feeds)["y"]
    assert (y.dtype.name, y.tolist()) == ("bfloat16", [2.5, -1])
