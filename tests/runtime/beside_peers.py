"""Imports the libraries in the order given, and runs a convolution on each."""

import importlib
import sys
import tempfile

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
np, onnx, ort = map(importlib.import_module, ["numpy", "onnx", "onnxruntime"])
phi, paddle, torch = modules["phi_kernels"], modules["paddle"], modules["torch"]

x = np.random.default_rng(0).standard_normal((2, 16, 20, 20), np.float32)
layer = paddle.nn.Conv2D(16, 16, 3, bias_attr=False)
w = layer.weight.numpy()

# Paddle reaches its oneDNN only through the inference interface.
with tempfile.TemporaryDirectory() as folder:
    paddle.jit.save(layer, f"{folder}/m", input_spec=[paddle.static.InputSpec(x.shape)])
    config = paddle.inference.Config(f"{folder}/m.json", f"{folder}/m.pdiparams")
    config.enable_onednn()
    config.disable_glog_info()
    (paddles,) = paddle.inference.create_predictor(config).run([paddle.to_tensor(x)])

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    conv (float[2, 16, 20, 20] x, float[16, 16, 3, 3] w) => (float[2, 16, 18, 18] y) {
        y = Conv(x, w)
    }""")
(orts,) = ort.InferenceSession(model.SerializeToString()).run(None, {"x": x, "w": w})
torchs = torch.conv2d(torch.tensor(x), torch.tensor(w))
with phi.backend("onednn", fallback=False):
    ours = [phi.conv2d(x, w, conv_algorithm=algorithm) for algorithm in ("auto", "onednn")]

windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
numpys = np.einsum("nchwij,kcij->nkhw", windows, w, optimize=True)
for result in (*ours, paddles.numpy(), torchs, orts):
    np.testing.assert_allclose(result, numpys, atol=1e-4)
print("all agree;", phi.backends()["onednn"])
