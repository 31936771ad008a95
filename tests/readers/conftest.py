from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def onnx_model():
    """Builds a model. `inputs` and `constants` map names to arrays; an input may be a shape too."""
    from onnx import TensorProto, helper, numpy_helper

    def declared(name, like):
        if not isinstance(like, np.ndarray):
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, like)
        code = helper.np_dtype_to_tensor_dtype(like.dtype)
        return helper.make_tensor_value_info(name, code, like.shape)

    def build(nodes, inputs, constants=None, outputs=None, opset=13):
        graph = helper.make_graph(
            nodes,
            "test",
            [declared(*pair) for pair in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
            [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8
        )

    return build


@pytest.fixture
def classifier(onnx_model, normal):
    """A model that takes `image`, of any batch and size, and gives 4 `logits` for each."""
    from onnx import helper

    nodes = [
        helper.make_node("Conv", ["image", "filter", "bias"], ["a"], pads=[1] * 4, name="stem"),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("GlobalAveragePool", ["b"], ["c"]),
        helper.make_node("Flatten", ["c"], ["d"]),
        helper.make_node("Gemm", ["d", "classes"], ["logits"], transB=1),
    ]
    constants = {"filter": normal(8, 3, 3, 3), "bias": normal(8), "classes": normal(4, 8)}
    return onnx_model(nodes, {"image": ["batch", 3, None, None]}, constants)


@pytest.fixture
def saved(tmp_path):
    def save(model, name="model.onnx"):
        (tmp_path / name).write_bytes(model.SerializeToString())
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def legacy_models():
    """What export_paddle.py wrote under Paddle 2.6.2, whose legacy exporter is whole."""
    return Path(__file__).parent / "legacy"


@pytest.fixture
def one_node(onnx_model, saved):
    """Runs one ONNX node on fed arrays, and gives its first result. None is an absent input."""
    from onnx import helper

    import phi_kernels as phi

    def run(op, *inputs, opset=21, peer=False, **attributes):
        names = ["" if array is None else f"in{index}" for index, array in enumerate(inputs)]
        feeds = {name: array for name, array in zip(names, inputs, strict=True) if name}
        model = onnx_model([helper.make_node(op, names, ["y"], **attributes)], feeds, opset=opset)
        if not peer:
            return phi.load(saved(model)).run(feeds)["y"].numpy()
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]

    return run
