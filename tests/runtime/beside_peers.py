"""Imports the libraries in the order given, and runs a convolution on each one's own oneDNN."""

import importlib
import sys
import tempfile

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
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

with phi.backend("onednn", fallback=False):
    ours = phi.conv2d(x, w)
np.testing.assert_allclose(ours, paddles.numpy(), atol=1e-4)
np.testing.assert_allclose(ours, torch.conv2d(torch.tensor(x), torch.tensor(w)), atol=1e-4)
print("all agree;", phi.backends()["onednn"])
