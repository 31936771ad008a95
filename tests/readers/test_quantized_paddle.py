"""What Paddle's quantizers write, in both formats, gives Paddle's results."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantized")
    script = Path(__file__).with_name("export_quantized_paddle.py")
    subprocess.run([sys.executable, script, folder], check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("name", ["observed", "widths", "attributes", "by_channel", "by_tensor"])
def test_results(models, name, backend):
    program = phi.load(models / name)
    for case in (0, 1):
        outputs = program.run(dict(np.load(models / f"{name}.{case}.in.npz")))
        expected = np.load(models / f"{name}.{case}.out.npz").values()
        for (label, got), want in zip(outputs.items(), expected, strict=True):
            np.testing.assert_allclose(got.numpy(), want, 1e-5, 1e-6, err_msg=label, strict=True)


@pytest.mark.parametrize(
    ("stored", "changed", "message"),
    [
        ('"D":127},"N":"qmax"', '"D":448},"N":"qmax"', "8-bit floats"),
        ('"D":true},"N":"is_test"', '"D":false},"N":"is_test"', "training mode"),
        ('"D":1},"N":"quant_axis"', '"D":2},"N":"quant_axis"', "6 scales; expected 5"),
    ],
)
def test_refusals(models, tmp_path, stored, changed, message):
    (tmp_path / "m.json").write_text((models / "widths.json").read_text().replace(stored, changed))
    (tmp_path / "m.pdiparams").write_bytes((models / "widths.pdiparams").read_bytes())
    with pytest.raises(phi.Error, match=message):
        phi.load(tmp_path / "m").run(dict(np.load(models / "widths.0.in.npz")))


@pytest.mark.parametrize("name", ["observed", "by_channel", "by_tensor"])
def test_products_are_of_integers(models, name):
    steps = phi.load(models / name).explain(dict(np.load(models / f"{name}.0.in.npz"))).steps
    products = [step.op for step in steps if "conv" in step.op or "matmul" in step.op]
    assert products == ["quantized_conv", "quantized_conv", "quantized_matmul"]
