from pathlib import Path

import pytest


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", ["phi_kernels torch paddle", "paddle torch phi_kernels"])
def test_beside_paddle_and_pytorch(run_python, order):
    script = (Path(__file__).parent / "beside_peers.py").read_text()
    assert "all agree" in run_python(script, *order.split(), prelude="")
