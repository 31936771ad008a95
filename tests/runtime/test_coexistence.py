import itertools
from pathlib import Path

import pytest


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", itertools.permutations(["phi_kernels", "paddle"]), ids=" ".join)
def test_beside_paddle_and_pytorch(run_python, order):
    script = (Path(__file__).parent / "beside_peers.py").read_text()
    assert "all agree" in run_python(script, order[0], "torch", order[1], prelude="")
