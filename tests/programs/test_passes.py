"""Each pass keeps the results, fuses what it should, and leaves near misses alone."""

import itertools
import math

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.programs.passes.gemm import why_not_fuse

pytestmark = pytest.mark.usefixtures("backend")


def planned(function, *examples, optimize=True):
    """The plan's operators, once its cold and warm results have matched eager ones."""
    program = phi.capture(function, *examples, optimize=optimize)
    feeds = {spec.name: x for spec, x in zip(program.inputs, examples, strict=True)}
    expected = function(*map(phi.Tensor, examples))
    expected = expected if isinstance(expected, tuple) else (expected,)
    for _ in range(2):
        for found, wanted in zip(program.run(feeds).values(), expected, strict=True):
            assert found.shape == wanted.shape
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
    return [step.op for step in program.explain(feeds).steps]


def test_constants_fold_and_dead_code_goes(normal):
    w = normal(4, 3)

    def function(x):
        phi.softmax(x)
        return x + phi.relu(phi.transpose(w, [1, 0]))

    assert planned(function, normal(3, 4), optimize=False) == ["add"]


def test_shapes_fold_without_reading_values(normal):
    nodes = [
        Node("shape", (Ref("x"),), outputs=("sizes",)),
        Node("flip", (Ref("sizes"), [0]), outputs=("reversed",)),
        Node("reshape", (Ref("x"), Ref("reversed")), outputs=("y",)),
    ]
    program = phi.Program(Graph([TensorSpec("x")], [TensorSpec("y")], nodes))
    for shape in [(2, 3), (2, 3), (4, 1, 5)]:
        assert program.run({"x": normal(*shape)})["y"].shape == shape[::-1]
    assert program.cache_info().plans == 2
    assert [step.op for step in program.explain().steps] == ["reshape"]


def test_random_operators_are_not_folded():
    program = phi.capture(lambda: phi.gaussian([8]))
    assert program.run({})["out"].tolist() != program.run({})["out"].tolist()


def test_an_attribute_follows_the_values_of_an_input(normal):
    nodes = [
        Node("multiply", (Ref("halves"), 2), outputs=("shape",)),
        Node("reshape", (Ref("x"), Ref("shape")), outputs=("y",)),
    ]
    program = phi.Program(Graph([TensorSpec("x"), TensorSpec("halves")], [TensorSpec("y")], nodes))
    x = normal(24)
    for halves in ([1, 6], [2, 3], [3, 2], [6, 1], [1, 6]):
        y = program.run({"x": x, "halves": np.array(halves)})["y"]
        np.testing.assert_array_equal(y, x.reshape(2 * halves[0], -1))
    assert program.cache_info().plans <= 3  # The reshapes share plans.
    with pytest.raises(ValueError, match="values of 'halves'"):
        program.cost({"x": (24,), "halves": (2,)})


def test_idle_steps_go_and_reshapes_join(normal):
    def function(x):
        flat = phi.reshape(phi.cast(x, "float32") * 1.0 + -0.0, [-1])
        return phi.relu(phi.reshape(flat, [4, 3]))

    assert planned(function, normal(3, 4)) == ["reshape", "relu"]


@pytest.mark.parametrize(
    ("op", "shape", "filter_shape", "options"),
    [
        ("conv1d", (2, 4, 7), (6, 4, 3), {}),
        ("conv2d", (2, 4, 7, 7), (6, 2, 3, 3), {"groups": 2}),
        ("conv2d", (2, 7, 7, 4), (6, 4, 3, 3), {"data_format": "NHWC"}),
        ("depthwise_conv2d", (2, 6, 7, 7), (6, 1, 3, 3), {"groups": 6}),
        ("conv2d_transpose", (2, 4, 5, 5), (4, 3, 2, 2), {"groups": 2, "strides": 2}),
    ],
)
def test_batch_norm_folds(normal, op, shape, filter_shape, options):
    w, bias = normal(*filter_shape), normal(6)
    statistics = normal(6), np.abs(normal(6)) + 0.1, normal(6), normal(6)
    layout = options.get("data_format", "NCHW")

    def function(x):
        y = getattr(phi, op)(x, w, Bias=bias, **options)
        return phi.batch_norm(y, *statistics, is_test=True, epsilon=0.01, data_format=layout).out

    assert planned(function, normal(*shape), optimize=["batch_norm"]) == [op]


@pytest.mark.parametrize("case", ["training", "after an activation", "other axis", "shared"])
def test_batch_norm_stays(normal, case):
    w, statistics = normal(5, 3, 3, 3), (normal(5), np.abs(normal(5)), normal(5), normal(5))

    def function(x):
        y = phi.conv2d(x, w, fuse_activation="relu" if case == "after an activation" else "")
        layout = "NHWC" if case == "other axis" else "NCHW"
        z = phi.batch_norm(y, *statistics, is_test=case != "training", data_format=layout).out
        return (y, z) if case == "shared" else z

    assert planned(function, normal(2, 3, 7, 7)) == ["conv2d", "batch_norm"]


ACTIVATIONS = {
    "relu": lambda x: phi.relu(x),
    "relu6": lambda x: phi.relu6(x),
    "clip": lambda x: phi.clip(x, -0.5, 2),
    "gelu": lambda x: phi.gelu(x),
    "gelu_tanh": lambda x: phi.gelu(x, True),
    "hardsigmoid": lambda x: phi.hardsigmoid(x, 0.3, 0.4),
    "hardswish": lambda x: x * phi.clip(x + 3, 0, 6) / 6,
    "gated hardswish": lambda x: phi.hardsigmoid(x, 1 / 6, 0.5) * x,
    "leaky_relu": lambda x: phi.leaky_relu(x, 0.3),
    "sigmoid": lambda x: phi.sigmoid(x),
    "swish": lambda x: x * phi.sigmoid(x),
    "tanh": lambda x: phi.tanh(x),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_conv_takes_factor_bias_residual_and_activation(normal, activation):
    w, factor, bias = normal(4, 4, 3, 3), normal(1, 4, 1, 1), normal(4, 1, 1)

    def function(x):
        return ACTIVATIONS[activation](x + (phi.conv2d(x, w, paddings=1) * factor + bias))

    assert planned(function, normal(1, 4, 2, 3)) == ["conv2d"]


def test_the_epilogue_keeps_its_order(normal):
    w, along_width = normal(4, 4, 1, 1), normal(4)
    x = normal(2, 4, 4, 4)
    assert planned(lambda x: phi.relu(phi.conv2d(x, w)) + x, x) == ["conv2d", "add"]
    assert planned(lambda x: (phi.conv2d(x, w) + x) * 2, x) == ["conv2d", "multiply"]
    assert planned(lambda x: phi.conv2d(x, w) + along_width, x) == ["conv2d", "add"]
    assert planned(lambda x: phi.tanh(phi.relu(phi.conv2d(x, w))), x) == ["conv2d", "tanh"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (phi.erf(x / math.sqrt(2)) + 1) * 0.5,
        lambda x: (0.5 * x) * (1 + phi.erf(x * math.sqrt(0.5))),
        lambda x: (0.5 * x + 0) * (1 + phi.erf(x * math.sqrt(0.5) + 0)),
        lambda x: x * ((1 + phi.erf(x / math.sqrt(2))) / 2),
        lambda x: 0.5 * x * (1 + phi.tanh(0.7978845608 * (x + 0.044715 * phi.pow(x, 3)))),
        lambda x: 0.5 * x * (1 + phi.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
    ],
)
def test_gelu_is_found(normal, function):
    assert planned(function, normal(3, 5)) == ["gelu"]


def test_what_only_resembles_gelu_stays(normal):
    x, y = normal(3, 5), normal(3, 5)
    assert "gelu" not in planned(lambda x: x * (phi.erf(x / 1.42) + 1) * 0.5, x)
    assert "gelu" not in planned(lambda x: x * (phi.erf(x / math.sqrt(2)) + 1) * 0.6, x)
    assert "gelu" not in planned(lambda x, y: y * (phi.erf(x / math.sqrt(2)) + 1) * 0.5, x, y)


def normalized(x, axes, variance_axes=None):
    centred = x - phi.mean(x, axes, True)
    variance = phi.mean(phi.pow(centred, 2), variance_axes or axes, True)
    return centred / phi.sqrt(variance + 1e-5)


def test_a_choice_that_is_always_the_same_goes(normal):
    x, always, mixed = normal(2, 3), np.ones(3, bool), np.array([True, False, True])
    assert planned(lambda x: phi.where(always, phi.relu(x), x), x) == ["relu"]
    assert planned(lambda x: phi.where(~always, x, phi.relu(x)), x) == ["relu"]
    assert planned(lambda x: phi.where(mixed, phi.relu(x), x), x) == ["relu", "where"]
    assert planned(lambda x: phi.where(always, phi.sum(x), x), x) == ["sum", "where"]


def test_layer_norm_is_found(normal):
    x, scale, bias, plane = normal(2, 6, 6), normal(6), normal(6), normal(6, 6)
    assert planned(lambda x: normalized(x, [-1]) * scale + bias, x) == ["layer_norm"]
    assert planned(lambda x: phi.multiply(plane, normalized(x, [1, 2])), x) == ["layer_norm"]
    assert planned(lambda x: (normalized(x, [2]) + bias) * scale, x) == ["layer_norm", "multiply"]
    assert planned(lambda x: normalized(x, [2]) * plane, x) == ["layer_norm", "multiply"]
    assert "layer_norm" not in planned(lambda x: normalized(x, [1]), x)
    assert "layer_norm" not in planned(lambda x: normalized(x, [2], [1, 2]), x)


@pytest.mark.parametrize("masked", [False, True])
def test_attention_is_found_with_its_heads(normal, masked):
    def function(q, k, v, mask):
        def heads(x, order):
            return phi.transpose(phi.reshape(x, [2, -1, 3, 4]), order)

        scores = heads(q, [0, 2, 1, 3]) @ heads(k, [0, 2, 3, 1]) / 2
        mixed = phi.softmax(scores + mask if masked else scores) @ heads(v, [0, 2, 1, 3])
        return phi.reshape(phi.transpose(mixed, [0, 2, 1, 3]), [2, 5, 12])

    tensors = normal(2, 5, 12), normal(2, 7, 12), normal(2, 7, 12), normal(2, 1, 1, 7)
    assert planned(function, *tensors) == [*["column_view"] * 3, "grouped_attention"]


def test_attention_needs_a_softmax_over_the_keys(normal):
    def function(axis):
        return lambda q, k, v: phi.softmax(phi.matmul(q * 0.3 + 0, k, transpose_y=True), axis) @ v

    tensors = normal(2, 5, 4), normal(2, 5, 4), normal(2, 5, 3)
    assert planned(function(-1), *tensors) == ["grouped_attention"]
    assert "grouped_attention" not in planned(function(1), *tensors)


def test_a_channels_last_network_loses_its_transposes(normal):
    w = normal(4, 3, 3, 3)

    def function(x):
        y = phi.pool2d(phi.conv2d(phi.transpose(x, [0, 3, 1, 2]), w, paddings=[1, 0]), [2, 3])
        return phi.transpose(phi.sigmoid(y) * 2, [0, 2, 3, 1])

    assert planned(function, normal(2, 8, 9, 3)) == ["conv2d", "pool2d", "sigmoid", "multiply"]


def test_transposes_join_and_sink_in_any_order(normal):
    orders = [list(order) for order in itertools.permutations(range(3))]
    for a, b in itertools.product(orders, orders[1::2]):

        def function(x, a=a, b=b):
            return phi.transpose(phi.relu(phi.transpose(x, a)) + phi.transpose(x, b), b)

        assert planned(function, normal(3, 3, 3)).count("transpose") <= (1 if a == b else 3)


def test_matmul_reads_through_a_transpose(normal):
    assert planned(lambda x: x @ phi.transpose(x, [0, 2, 1]), normal(2, 3, 4)) == ["matmul"]


@pytest.mark.parametrize("transposed", [False, True])
def test_the_gemm_epilogue_fuses(normal, transposed):
    w, bias, column = normal(6, 6), normal(6), normal(6, 1)

    def layer(bias):
        return lambda x: phi.relu(phi.matmul(x, w, transpose_y=transposed) + bias)

    assert planned(layer(bias), normal(2, 6, 6)) == ["fc"]
    assert planned(layer(column), normal(2, 6, 6)) == ["matmul", "add", "relu"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fc_takes_each_activation(normal, activation):
    w, bias = normal(6, 6), normal(6)
    assert planned(lambda x: ACTIVATIONS[activation](x @ w + bias), normal(4, 6)) == ["fc"]


def test_float32_stays_unfused_on_cuda():
    assert why_not_fuse("cuda", "float32")
    assert not why_not_fuse("cuda", "float16")


@pytest.mark.parametrize(
    ("columns", "expected"), [(9, ["transpose", "fc"]), (2, ["matmul", "add"])]
)
def test_a_transposed_input_is_copied_for_fc_if_it_is_the_smaller(normal, columns, expected):
    w, bias = normal(5, columns), normal(columns)
    assert planned(lambda x: phi.matmul(x, w, transpose_x=True) + bias, normal(2, 5, 3)) == expected
