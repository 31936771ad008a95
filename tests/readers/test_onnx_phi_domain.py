"""Built-in operators as nodes of the domain `phi`. tests/runtime has those of plug-ins."""

import pickle
from functools import partial

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import phi_kernels as phi

node = partial(helper.make_node, domain="phi")


@pytest.fixture
def run(onnx_model, saved):
    """The outputs, which a pickled copy without the passes must give too."""

    def run(nodes, feeds, constants=None, outputs=None, functions=()):
        model = onnx_model(nodes, feeds, constants, outputs)
        model.functions.extend(functions)
        plain = pickle.loads(pickle.dumps(phi.load(saved(model), optimize=False))).run(feeds)
        results = phi.load(saved(model)).run(feeds)
        for name, result in results.items():
            np.testing.assert_allclose(result, plain[name], rtol=1e-4, atol=1e-5)
        return [result.numpy() for result in results.values()]

    return run


@pytest.mark.parametrize("how", ["in order", "by name", "as an attribute"])
def test_extras_go_by_name_and_passes_keep_them(run, normal, how):
    x, w, bias, shift = normal(1, 2, 5, 5), normal(3, 2, 3, 3), normal(3), normal(3, 1, 1)
    inputs, more = {
        "in order": (["x", "w", "bias"], {}),
        "by name": (["bias", "x", "w"], {"input_names": ["Bias", "input", "filter"]}),
        "as an attribute": (["x", "w"], {"Bias": numpy_helper.from_array(bias)}),
    }[how]
    nodes = [
        node("conv2d", inputs, ["a"], paddings=[1, 1], fuse_relu=1, **more),
        helper.make_node("Add", ["a", "shift"], ["y"]),
    ]
    (y,) = run(nodes, {"x": x}, {"w": w, "bias": bias, "shift": shift})
    expected = np.maximum(phi.conv2d(x, w, paddings=1).numpy() + bias[:, None, None], 0) + shift
    np.testing.assert_allclose(y, expected, atol=1e-5)


def test_lists_optional_inputs_and_several_outputs(run, normal):
    x, bias = normal(2, 3), normal(3)
    nodes = [
        node("concat", ["x", "x", "x"], ["a"], axis=0),
        node("split", ["a"], ["b", "", "c"], sections=[1, 3, 2], axis=0),
        node("layer_norm", ["c", "", "bias"], ["d", "mean"], epsilon=0.0),
        node("cast", ["b"], ["e"], dtype=TensorProto.DOUBLE),
    ]
    d, mean, e = run(nodes, {"x": x}, {"bias": bias}, ["d", "mean", "e"])
    np.testing.assert_allclose(mean, x.mean(1), atol=1e-6)
    np.testing.assert_allclose(d, (x - mean[:, None]) / x.std(1, keepdims=True) + bias, atol=1e-5)
    np.testing.assert_array_equal(e, x[:1].astype("f8"), strict=True)


def test_an_input_can_give_an_attribute(run):
    reshape = node("reshape", ["x", "to"], ["y"], input_names=["x", "shape"])
    assert run([reshape], {"x": np.ones(6, "f"), "to": np.array([3, 2])})[0].shape == (3, 2)


def test_in_a_branch(run):
    def branch(name, **attributes):
        output = helper.make_empty_tensor_value_info(name)
        return helper.make_graph([node("scale", ["x"], [name], **attributes)], name, [], [output])

    branches = dict(then_branch=branch("a", scale=2.0), else_branch=branch("b", bias=5))
    choice = helper.make_node("If", ["c"], ["y"], **branches)
    feeds = [{"x": np.float32([3]), "c": np.array(c)} for c in (True, False)]
    assert [run([choice], each)[0].item() for each in feeds] == [6, 8]


@pytest.mark.parametrize(("op", "expected"), [("relu", 0), ("not_an_operator", 3)])
def test_a_function_serves_only_if_there_is_no_such_operator(run, op, expected):
    body = [helper.make_node("Neg", ["a"], ["b"])]
    function = helper.make_function("phi", op, ["a"], ["b"], body, [helper.make_opsetid("", 13)])
    (y,) = run([node(op, ["x"], ["y"])], {"x": np.float32([-3])}, functions=[function])
    assert y.item() == expected


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        (node("my_op", ["x"], ["y"]), phi.UnsupportedError, "my_op, which no loaded plug-in"),
        (node("relu", ["x"], ["y"], axis=1), phi.UnsupportedError, "phi.relu with axis"),
        (node("relu", ["x", "x"], ["y"]), phi.UnsupportedError, "with 2 inputs"),
        (node("relu", ["x"], ["y", "z"]), phi.UnsupportedError, "with 2 outputs"),
        (node("relu", ["x"], ["y"], input_names=["z"]), phi.UnsupportedError, "the input z"),
        (node("cast", ["x"], ["y"], dtype=TensorProto.STRING), phi.UnsupportedError, "string"),
        (node("add", ["x"], ["y"]), phi.ModelError, "y is missing"),
        (node("add", ["x", "x"], ["y"], input_names=["x", "x"]), phi.ModelError, "given twice"),
        (node("softmax", ["x"], ["y"], axis=1.0), phi.ModelError, "axis is 1.0; expected int"),
        (node("gelu", ["x"], ["y"], approximate=2), phi.ModelError, "expected bool"),
        (node("conv2d", ["x", "x"], ["y"], fuse_activation="rleu"), phi.ModelError, "rleu"),
    ],
)
def test_a_node_that_does_not_fit_is_refused_at_load(onnx_model, saved, bad, error, message):
    with pytest.raises(error, match=message):
        phi.load(saved(onnx_model([bad], {"x": [2]})))
