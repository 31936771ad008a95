"""The benchmark of changing shapes, on a small stand-in for MiniLM."""

import json

import onnx
import pytest

from phi_kernels.benchmarks import first_answers, model_files, shapes, traffic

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


@pytest.mark.parametrize("name", traffic.TRAFFIC)
def test_no_timed_shape_has_been_seen(name):
    sizes = traffic.TRAFFIC[name].sizes
    assert traffic.TRAFFIC[name].first not in sizes
    assert len(set(sizes)) == len(sizes) or name == "MiniLM"  # Natural lengths repeat.
