"""An operator on 16-bit floats gives the float32 result, rounded once."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import phi_kernels as phi
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec

HALVES = pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
IMAGE, WINDOW = (2, 4, 6, 5), {"kernel_shape": [2, 3], "dilations": [2, 1]}
LABELS = np.array([1, 0, 3, 3, 2, 1])
CROP = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}


def test_a_norm_whose_squares_overflow(one_node, normal):
    x = (normal(768) * 10).astype(np.float16)
    assert one_node("ReduceL2", x, keepdims=0) == np.float16(np.linalg.norm(x.astype(float)))


def test_a_dilated_average_whose_sum_overflows(one_node):
    y = one_node("AveragePool", np.full(IMAGE, 20000, np.float16), **WINDOW)
    assert y.dtype == np.float16 and (y == 20000).all()


@HALVES
@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("ReduceL2", [IMAGE], {}),
        ("ReduceSumSquare", [(40, 2), np.array([1])], {}),
        ("ReduceLogSum", [(40, 9), np.array([1])], {}),
        ("AveragePool", [IMAGE], {"pads": [1] * 4, **WINDOW}),
        ("LpPool", [IMAGE], {"p": 3, **WINDOW}),
        ("GlobalLpPool", [IMAGE], {}),
        ("LpNormalization", [IMAGE], {}),
        ("LRN", [IMAGE], {"size": 2}),
        ("MeanVarianceNormalization", [IMAGE], {}),
        ("RMSNormalization", [IMAGE, (5,)], {}),
        ("LayerNormalization", [IMAGE, (5,), (5,)], {"axis": 2}),
        ("Sum", [IMAGE] * 3, {}),
        ("Mean", [IMAGE] * 2, {}),
        ("Gemm", [(6, 3), (3, 5), (6, 5)], {"alpha": 1e-3}),
        ("Einsum", [(6, 3), (3, 5)], {"equation": "ij,jk->k"}),
        ("Shrink", [IMAGE], {"bias": 200.1, "lambd": 99.99}),
        ("AffineGrid", [(2, 2, 3), np.array([2, 1, 5, 7])], {}),
        ("LogSoftmax", [IMAGE], {}),
        ("SoftmaxCrossEntropyLoss", [(6, 4), LABELS, (4,)], {}),
        ("NegativeLogLikelihoodLoss", [(6, 4), LABELS, (4,)], {}),
        ("Resize", [(6, 5), np.float32([0, 0.1, 1, 0.8]), None, np.array([9, 7])], CROP),
    ],
)
def test_onnx_operators(one_node, normal, dtype, op, inputs, attributes):
    narrow = [(normal(*e) * 100).astype(dtype) if type(e) is tuple else e for e in inputs]
    wide = [e.astype(np.float32) if e is not None and e.dtype == dtype else e for e in narrow]
    got, want = (one_node(op, *each, opset=23, **attributes) for each in (narrow, wide))
    with np.errstate(over="ignore"):
        assert got.dtype == dtype
        assert_array_equal(got.astype(float), want.astype(dtype).astype(float))


@HALVES
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("p_norm", {"porder": 3.0}), ("log10", {}), ("dropout", {"p": 0.1})],
)
def test_paddle_operators(normal, dtype, op, attributes):
    node = Node(f"paddle.{op}", (), {"x": Ref("x"), **attributes}, ("y",))
    program = phi.Program(Graph([TensorSpec("x")], [TensorSpec("y")], [node]))
    x = np.abs(normal(30, 8) * 100).astype(dtype)
    got, want = (program.run({"x": each})["y"].numpy() for each in (x, x.astype(np.float32)))
    assert_array_equal(got, want.astype(dtype), strict=True)


def test_a_branch_rounds_after_each_of_its_operators(onnx_model, saved):
    node, x = helper.make_node, np.float16([2048])
    body = [node("Add", ["x", "one"], ["a"]), node("Sub", ["a", "x"], ["b"])]
    branch = onnx_model(body, {}, {"one": np.float16([1])}).graph
    choice = node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
    model = onnx_model([choice], {"x": x}, {"yes": np.array(True)})
    assert phi.load(saved(model)).run({"x": x})["y"].numpy() == 0


@pytest.mark.parametrize(
    ("op", "weights", "attributes", "kernel"),
    [
        ("MatMul", [(8, 4)], {}, "matmul"),
        ("Gemm", [(4, 8), (4,)], {"transB": 1}, "fc"),
        ("LayerNormalization", [(8,), (8,)], {}, "layer_norm"),
        ("LogSoftmax", [], {}, "log_softmax"),
        ("ReduceMean", [], {}, "mean"),
    ],
)
def test_one_kernel_is_not_widened(onnx_model, saved, normal, op, weights, attributes, kernel):
    stored = {f"w{i}": normal(*shape, dtype=np.float16) for i, shape in enumerate(weights)}
    feeds = {"x": normal(3, 8, dtype=np.float16)}
    node = helper.make_node(op, ["x", *stored], ["y"], **attributes)
    program = phi.load(saved(onnx_model([node], feeds, stored, opset=17)), optimize=False)
    assert [row.op for row in program.cost(feeds).rows] == [kernel]


@pytest.mark.parametrize(("precision", "step"), [(1, 101), (10, 100)])
def test_quantizing_divides_in_the_precision_that_it_names(one_node, precision, step):
    x, scale = np.float32([100.51, -3, 1e6]), np.array(1, np.float32)
    got = one_node("QuantizeLinear", x, scale, opset=23, precision=precision)
    assert_array_equal(got, np.uint8([step, 0, 255]), strict=True)
