"""Wrote the files beside it, under release 0.1.0. Never run it again over them: a later release
must open them as they are. For a new version of a format, add files."""

import pickle
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

import phi_kernels as phi

HERE = Path(__file__).parent
BRANCHING = """
    <ir_version: 8, opset_import: ["" : 13]>
    branching (float[n, 2] x, bool flag) => (float[n, 2] y) <float[2] w = {2, -3}> {
        scaled = Mul(x, w)
        y = If(flag) <
            then_branch = yes () => (a) { a = LeakyRelu<alpha = 0.5>(scaled) },
            else_branch = no () => (b) { c = Constant<value = float {10}>() b = Add(scaled, c) }
        >
    }
"""


def network(x):
    weights = np.arange(-4, 4, dtype=np.float32).reshape(2, 1, 2, 2)
    bias = phi.cast(np.array([0.5, -1.5], ml_dtypes.bfloat16).reshape(2, 1, 1), "float32")
    y = phi.clip(phi.conv2d(x, weights) + bias, -np.inf, 30)
    return {"y": phi.cast(y, "float64")}


captured = phi.capture(network, np.ones((1, 1, 2, 3), np.float32), dynamic={"x": [0]})
captured = captured.with_extras(use_onednn=False)
captured.metadata["labels"] = "cat\n\u732b"
captured.set_cache_limit(plans=5)
captured.save(HERE / "captured-1.phi")
tensors = phi.Tensor(np.int32([[1, 2], [3, 4]])), phi.constant(np.float32([0.5, -2]))
(HERE / "program-and-tensors-1.pickle").write_bytes(pickle.dumps((captured, *tensors)))

with tempfile.TemporaryDirectory() as folder:
    onnx.save(onnx.parser.parse_model(BRANCHING), f"{folder}/m.onnx")
    phi.load(f"{folder}/m.onnx", optimize=["simplify"]).save(HERE / "onnx-1.phi")
phi.load(HERE.parents[1] / "readers/legacy/recurrent").save(HERE / "paddle-1.phi")


def log_sum(x):
    return phi.log(phi.sum(phi.exp(x - phi.max(x, [1], True)), [1]))


chosen = phi.capture(log_sum, np.ones((1, 3), "f"), optimize=["simplify", "log_sum", "layout"])
chosen.save(HERE / "log-sum-1.phi")
(HERE / "log-sum-1.pickle").write_bytes(pickle.dumps(chosen))
