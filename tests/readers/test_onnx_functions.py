"""A model's own functions."""

import pickle

import numpy as np
import onnx
import pytest

import phi_kernels as phi

X = np.float32([[[-2, 4]]])


@pytest.fixture
def load(saved):
    def parse(nodes, *functions, opset=18):
        """A function is its text, or that and a header."""
        text = f'<ir_version: 10, opset_import: ["" : {opset}, "l" : 1]>'
        text += f"g (float[1, 1, 2] x) => (y) {{ {nodes} }}"
        for function in functions:
            usual = f'opset_import: ["" : {opset}, "l" : 1]'
            body, header = (function, usual) if isinstance(function, str) else function
            text += f'<domain: "l", {header}> {body}'
        return pickle.loads(pickle.dumps(phi.load(saved(onnx.parser.parse_model(text)))))

    return parse


def result(program):
    return program.run({"x": X})["y"].numpy().ravel().tolist()


LEAKY = "leaky <a: float = 0.5> (u) => (v) { v = LeakyRelu<alpha: float = @a>(u) }"
OUTER = "outer <b> (u) => (v) { v = l.leaky<a: float = @b>(u) }"
DEFAULTED = "defaulted <b: float = 2.0> (u) => (v) { v = l.outer<b: float = @b>(u) }"
BARE = "bare <a> (u) => (v) { v = LeakyRelu<alpha: float = @a>(u) }"
BRANCH = """branch <a: float = 0.25> (u) => (v) {
    yes = Constant<value = bool {1}>()
    t = Identity(u)
    v = If<then_branch = p () => (z) { w = LeakyRelu<alpha: float = @a>(t) z = l.leaky(w) },
           else_branch = q () => (z) { z = Identity(u) }>(yes)
}"""
TIMES = (
    "times <k: float = 3.0> (u) => (v) { t = Constant<value_float: float = @k>() v = Mul(u, t) }"
)
CLIP = "clip (u, low, high) => (v) { v = Clip(u, low, high) }"
PASS = "pass (u) => (u, v, v) { v = Neg(u) }"
EITHER = """either <g> (u) => (v) {
    t = Constant<value = bool {1}>()
    v = If<then_branch: graph = @g, else_branch: graph = @g>(t)
}"""


@pytest.mark.parametrize(
    ("nodes", "want"),
    [
        ("y = l.leaky(x)", [-1, 4]),
        ("y = l.leaky<a = 0.0>(x)", [0, 4]),
        ("y = l.outer(x)", [-1, 4]),
        ("y = l.outer<b = 3.0>(x)", [-6, 4]),
        ("y = l.defaulted(x)", [-4, 4]),
        ("y = l.bare(x)", [np.float32(-0.02), 4]),
        ("y = l.branch(x)", [-0.25, 4]),
        ("t = l.branch<a = 1.0>(x) y = l.branch(t)", [-0.125, 4]),
        ("t = l.times(x) y = l.times<k = 2.0>(t)", [-12, 24]),
        ("y = l.clip(x)", [-2, 4]),
        ('low = Constant<value_float = 1.0>() y = l.clip(x, "", low)', [-2, 1]),
        ("y = l.pass(x)", [-2, 4]),
        ("a, b, c = l.pass(x) y = Sum(a, b, c)", [2, -4]),
        ("t = Neg(x) y = l.either<g = h () => (z) { z = Add(t, t) }>(x)", [4, -8]),
    ],
)
def test_attributes_inputs_and_outputs(load, nodes, want):
    functions = (LEAKY, OUTER, DEFAULTED, BARE, BRANCH, TIMES, CLIP, PASS, EITHER)
    assert result(load(nodes, *functions)) == want


def test_overloads(load):
    functions = [
        (f"f (u) => (v) {{ v = {op}(u) }}", f'overload: "{op}", opset_import: ["" : 18]')
        for op in ("Neg", "Relu")
    ]
    assert result(load("t = l.f:Neg(x) y = l.f:Relu(t)", *functions)) == [2, 0]


@pytest.mark.parametrize(
    "body",
    [
        "v = ReduceSum<axes = [2]>(s)",
        """yes = Constant<value = bool {1}>()
           v = If<then_branch = p () => (z) { z = ReduceSum<axes = [2]>(s) },
                  else_branch = q () => (z) { z = Identity(s) }>(yes)""",
    ],
)
def test_a_function_keeps_its_own_opset(load, body):
    # From opset 13 on, that softmax would be over an axis of 1, and give ones.
    function = f"f (u) => (v) {{ s = Softmax<axis = 1>(u) {body} }}", 'opset_import: ["" : 11]'
    assert result(load("y = l.f(x)", function)) == pytest.approx([1])


def test_a_function_at_opset_17_in_a_model_at_18(load):
    function = "f (u) => (v) { v = ReduceMean<axes = [2]>(u) }", 'opset_import: ["" : 17]'
    assert result(load("y = l.f(x)", function)) == [1]


def test_bad_calls(load):
    with pytest.raises(phi.ModelError, match="leaky has 2 inputs"):
        load("y = l.leaky(x, x)", LEAKY)
    with pytest.raises(phi.ModelError, match="Add"):
        load("y = l.f(x)", "f (u, w) => (v) { v = Add(u, w) }")
    with pytest.raises(phi.UnsupportedError, match=r"TfIdfVectorizer \(2x\)"):
        load("t = l.f(x) y = l.f(t)", "f (u) => (v) { v = TfIdfVectorizer(u) }")
