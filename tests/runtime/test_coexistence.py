from pathlib import Path

import pytest


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "order", ["phi_kernels onnxruntime torch paddle", "numpy paddle torch onnxruntime phi_kernels"]
)
def test_beside_numpy_paddle_pytorch_and_onnx_runtime(run_python, order):
    script = (Path(__file__).parent / "beside_peers.py").read_text()
    assert "all agree" in run_python(script, *order.split(), prelude="")
