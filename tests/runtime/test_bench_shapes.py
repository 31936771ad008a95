"""The benchmark of whole models, on a small stand-in for MiniLM."""

import json

import numpy as np
import onnx
import pytest

from phi_kernels.benchmarks import first_answers, inside_models, model_files, shapes, traffic

pytestmark = pytest.mark.unsanitized

STAND_IN = """
<ir_version: 8, opset_import: ["" : 13]>
g (int64[b, n] input_ids, int64[b, n] attention_mask, int64[b, n] token_type_ids)
  => (float[b, n] y) {
  ids = Cast<to = 1>(input_ids)
  y = Sqrt(ids)
}"""


@pytest.fixture
def models(tmp_path):
    onnx.save(onnx.parser.parse_model(STAND_IN), tmp_path / model_files.MINILM)
    return tmp_path


def test_a_row_is_checked_and_timed_or_says_that_its_model_is_absent(phi_command, models):
    rows = "--only", "shapes", "--match", "MiniLM", "--match", "piper", "--models", models
    done = phi_command("bench", *rows, "--peer", "onnxruntime", "--threads", 1, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    present, absent = json.loads(done.stdout)["runs"][0]["rows"]
    assert present["ratio"] and {time["rounds"] for time in present["times"]} <= {2, 3}
    assert not absent["times"] and "pass --download" in absent["skipped"]


def test_first_answers_and_memory(models, monkeypatch):
    monkeypatch.setenv(model_files.FOLDER_VARIABLE, str(models))
    monkeypatch.setattr(shapes, "why_absent", lambda name: "" if name == "MiniLM" else "absent")
    first, new_shape, peak, absent = first_answers.measure(True, rounds=1)
    assert first.value > 0 and "piper is absent" in first.detail
    assert new_shape.value is not None and peak.value > 0
    assert (absent.value, absent.detail, absent.has_failed) == (None, "absent", False)


@pytest.mark.parametrize(("dtype", "falls_back"), [("float", False), ("double", True)])
def test_a_step_on_cpu_is_noticed(tmp_path, dtype, falls_back):
    text = f"""<ir_version: 8, opset_import: ["" : 13]>
    g ({dtype}[64, 64] x) => ({dtype}[64, 64] y) {{ y = MatMul(x, x) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    feeds = {"x": np.ones((64, 64), "float64" if falls_back else "float32")}
    share, detail = inside_models._fallback(tmp_path / "model.onnx", feeds)
    assert share == pytest.approx(100 * falls_back) and ("matmul" in detail) == falls_back


@pytest.mark.parametrize("name", traffic.TRAFFIC)
def test_no_timed_shape_has_been_seen(name):
    sizes = traffic.TRAFFIC[name].sizes
    assert traffic.TRAFFIC[name].first not in sizes
    assert len(set(sizes)) == len(sizes) or name == "MiniLM"  # Natural lengths repeat.
