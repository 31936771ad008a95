"""`in_frameworks.py NAME STEP`, beside the built plug-in NAME: holds one framework to a formula.

The first step, `torch`, saves the formula's values and gradients by PyTorch's own operators.
"""

import sys

import numpy as np

NAME, STEP = sys.argv[1:]
SHAPES, ATTRIBUTES = {
    "my_op": ([(3, 5)], {"scale": 3.0, "my_op_offset": 0.5}),
    "fused_add_rms_norm": ([(3, 5), (3, 5), (5,)], {"epsilon": 0.25, "weight_offset": 1.0}),
}[NAME]
random = np.random.default_rng(0)
INPUTS = [random.normal(size=shape).astype("float32") for shape in SHAPES]
COTANGENTS = random.normal(size=(2, 3, 5)).astype("float32")
NAMES = [f"x{index}" for index in range(len(INPUTS))]
OUTPUTS = 1 if NAME == "my_op" else 2


def formula(x, residual=None, weight=None):
    if NAME == "my_op":
        return 3 * x * x + 0.5
    total = x + residual
    return total / ((total * total).mean(-1, keepdim=True) + 0.25).sqrt() * (weight + 1), total


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def with_gradients(function, leaf):
    """The outputs, and then the inputs' gradients."""
    leaves = list(map(leaf, INPUTS))
    outputs = listed(function(*leaves))
    sum((out * leaf(c)).sum() for out, c in zip(outputs, COTANGENTS, strict=False)).backward()
    return [tensor.detach().numpy() for tensor in (*outputs, *(x.grad for x in leaves))]


def check(what, results, count=None):
    expected = list(np.load(f"{NAME}.npz").values())[:count]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True, err_msg=what)
    print(what)


def in_torch():
    import torch

    import phi_kernels as phi

    phi.load_plugin(NAME)
    import phi_kernels.torch as ops

    def leaf(values):
        return torch.tensor(values, requires_grad=True)

    np.savez(NAME, *with_gradients(formula, leaf))
    check("torch", with_gradients(lambda *x: getattr(ops, NAME)(*x, **ATTRIBUTES), leaf))


def in_onnx():
    import onnx
    from onnx import helper

    import phi_kernels as phi

    phi.load_plugin(NAME)
    results = [f"y{index}" for index in range(OUTPUTS)]
    shapes = dict(zip(NAMES, SHAPES, strict=True)) | dict.fromkeys(results, SHAPES[0])
    typed = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in shapes.items()]
    node = helper.make_node(NAME, NAMES, results, domain="phi", **ATTRIBUTES)
    graph = helper.make_graph([node], NAME, typed[: len(NAMES)], typed[len(NAMES) :])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("phi", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), f"{NAME}.onnx")
    outputs = phi.load(f"{NAME}.onnx").run(dict(zip(NAMES, INPUTS, strict=True)))
    check("onnx", [out.numpy() for out in outputs.values()], OUTPUTS)


def paddle_operator():
    """From a folder that was moved, and without our packages."""
    sys.modules["phi_kernels"] = sys.modules["phi_codegen"] = None
    sys.path.insert(0, f"shipped_{NAME}")
    return getattr(__import__(f"{NAME}_ops"), NAME)


def in_paddle():
    import paddle

    operator = paddle_operator()

    class Model(paddle.nn.Layer):
        def forward(self, inputs):
            return operator(*inputs, **ATTRIBUTES)

    def leaf(values):
        return paddle.to_tensor(values, stop_gradient=False)

    specs = [
        paddle.static.InputSpec([None, 5][-len(shape) :], "float32", name, stop_gradient=False)
        for name, shape in zip(NAMES, SHAPES, strict=True)
    ]
    check("eager", with_gradients(lambda *x: Model()(list(x)), leaf))
    static = paddle.jit.to_static(Model(), input_spec=[specs], full_graph=True)
    check("static", with_gradients(lambda *x: static(list(x)), leaf))
    paddle.jit.save(static, f"saved/{NAME}")


def in_inference():
    paddle_operator()
    from paddle import inference

    config = inference.Config(f"saved/{NAME}.json", f"saved/{NAME}.pdiparams")
    predictor = inference.create_predictor(config)
    for name, values in zip(NAMES, INPUTS, strict=True):
        predictor.get_input_handle(name).copy_from_cpu(values)
    predictor.run()
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    check("inference", [handle.copy_to_cpu() for handle in handles], OUTPUTS)


globals()[f"in_{STEP}"]()
