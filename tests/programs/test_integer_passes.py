"""Float steps between dequantize and quantize become integer ones, with the same results.

The scales are powers of two, so that float32 is exact too, and no result may differ at all.
"""

import dataclasses

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.usefixtures("backend")

f32 = np.float32
ZERO = np.uint8(121)
X = np.random.default_rng(0).uniform(-8, 8, (2, 8, 6, 6)).astype(f32)
SHAPES = [(8, 8, 3, 3), (6, 5), (5, 6), (288, 5)]
stored = {}


def rounded(x, scale=1 / 16, zero=ZERO):
    return phi.dequantize_affine(phi.quantize_affine(x, f32(scale), zero), f32(scale), zero)


def weights(*shape, axis=0):
    rng = np.random.default_rng(shape)
    scales = f32(2.0 ** rng.integers(-10, -7, shape[axis]))
    return phi.dequantize_affine(stored[shape], scales, None, axis)


def graph_of(function, x):
    """Its weights are dequantized in the program, as a model's are. `capture` would do so at once
    for constants, so they are inputs at first."""

    def taking_weights(x, a, b, c, d):
        stored.update(zip(SHAPES, (a, b, c, d), strict=True))
        return function(x)

    arrays = [np.random.default_rng(1).integers(-128, 128, shape, np.int8) for shape in SHAPES]
    graph = phi.capture(taking_weights, x, *arrays).graph
    constants = graph.constants | dict(zip("abcd", arrays, strict=True))
    return dataclasses.replace(graph, inputs=graph.inputs[:1], constants=constants)


def conv(x, **more):
    return phi.conv2d(x, weights(8, 8, 3, 3), paddings=1, Bias=np.arange(8, dtype=f32) / 4, **more)


def planned(function):
    """The plan's operators, between the first quantize step and the last dequantize step."""
    graph = graph_of(lambda x: function(rounded(x)), X)
    program, plain = phi.Program(graph), phi.Program(graph, False)
    for x in (X, X[:1, :, :, ::-1].repeat(2, 0)):
        want = plain.run({"x": x})["out"].numpy()
        np.testing.assert_array_equal(program.run({"x": x})["out"], want)
        assert len(np.unique(want)) > 4
    ops = [step.op for step in program.explain().steps]
    return ops[1 : -1 if ops[-1] == "dequantize_affine" else None]


def normed(x):
    ones = np.ones(8, f32)
    return phi.batch_norm(x, ones / 2, ones * 3, ones * f32([1, -4] * 4), ones, True, 0.9, 1.0)[0]


def shared(x):
    y = conv(x)
    return rounded(y, 1) + y


CONV, MATMUL, ADD = "quantized_conv", "quantized_matmul", "quantized_add"
QUANTIZE, DEQUANTIZE = "quantize_affine", "dequantize_affine"
CASES = {
    "float result": (lambda x: phi.relu(conv(x)), [CONV]),
    "clamp": (lambda x: rounded(phi.clip(conv(x), -1.3, 2.9)), [CONV]),
    "other activation": (lambda x: rounded(phi.leaky_relu(conv(x), 0.25)), [CONV, QUANTIZE]),
    "signed": (lambda x: conv(rounded(conv(x), 1 / 4, np.int8(-3))), [CONV, CONV]),
    "residual": (lambda x: rounded(phi.relu(x + conv(x)), 1 / 4), [CONV]),
    "rounded residual": (lambda x: rounded(rounded(conv(x), 1 / 2) + x, 1 / 4), [CONV]),
    "residual after a clamp": (lambda x: rounded(rounded(phi.relu(conv(x))) + x), [CONV, ADD]),
    "bias": (lambda x: rounded(conv(x) + f32(np.arange(8)).reshape(8, 1, 1), 1 / 4), [CONV]),
    "term by column": (lambda x: conv(x) + f32(np.arange(6)), [CONV, "add"]),
    "batch norm": (lambda x: rounded(normed(conv(x)), 1 / 2), [CONV]),
    "result used twice": (shared, [CONV, QUANTIZE, DEQUANTIZE, "add"]),
    "matmul": (lambda x: rounded(x @ weights(6, 5, axis=1) + f32(np.arange(5))), [MATMUL]),
    "transposed": (lambda x: phi.matmul(x, weights(5, 6), transpose_y=True), [MATMUL]),
    "transposed apart": (lambda x: x @ phi.transpose(weights(5, 6), [1, 0]), [MATMUL]),
    "scales along the sum": (lambda x: x @ weights(6, 5), [DEQUANTIZE, "matmul"]),
    "flattened": (lambda x: x.reshape(2, -1) @ weights(288, 5, axis=1), ["reshape", MATMUL]),
    "max pool": (lambda x: rounded(phi.pool2d(x, 3, 2, 1)), ["pool2d"]),
    "empty windows": (
        lambda x: rounded(phi.pool2d(x, 1, 1, 1), 1 / 4),
        [DEQUANTIZE, "pool2d", QUANTIZE],
    ),
    "average": (
        lambda x: rounded(phi.pool2d(x, 2, 2, 1, pooling_type="avg")),
        ["quantized_pool2d"],
    ),
    "same grid": (rounded, []),
    "same grid, clamped": (lambda x: rounded(phi.relu(x)), [ADD]),
    "other grid": (lambda x: rounded(x, 1 / 4), [ADD]),
    "concat": (lambda x: rounded(phi.concat([x, rounded(conv(x))], 1)), [CONV, "concat"]),
    "broadcast": (
        lambda x: rounded(x + x[:, :1]),
        [DEQUANTIZE, "slice", "add", QUANTIZE],
    ),
}


@pytest.mark.parametrize(("function", "ops"), CASES.values(), ids=CASES)
def test_the_plan(function, ops):
    assert planned(function) == ops


def test_dynamic_quantization_is_one_product():
    w, scales = np.arange(30, dtype=np.int8).reshape(6, 5), f32([1, 2, 3, 4, 5]) / 100

    def layer(x):
        q, scale, zero = phi.dynamic_quantize(x)
        sums = phi.cast(phi.quantized_matmul(q, w, zero), "float32")
        return phi.gelu(sums * (scale * scales) + scales)

    program = phi.capture(layer, X)
    np.testing.assert_allclose(program.run({"x": X})["out"], layer(phi.Tensor(X)), 1e-5, 1e-5)
    assert [step.op for step in program.explain().steps] == ["dynamic_quantize", "multiply", MATMUL]


def test_only_the_rows_taken_from_a_table_are_dequantized():
    ids = np.array([4, 2])
    graph = graph_of(lambda x: phi.gather(phi.dequantize_affine(stored[6, 5], f32(0.5)), x), ids)
    program, table = phi.Program(graph), graph.constants["b"]
    np.testing.assert_array_equal(program.run({"x": ids})["out"], table[ids] / 2)
    assert [step.op for step in program.explain().steps] == ["gather", DEQUANTIZE]
