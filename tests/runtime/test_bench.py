"""The benchmark's machinery. No test depends on how long anything takes."""

import contextlib
import importlib.util
import json
import os
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from phi_codegen.spec import load_specs
from phi_kernels.benchmarks import busy, classifiers, codegen, process, targets
from phi_kernels.benchmarks.groups import GROUPS, cases_of
from phi_kernels.benchmarks.libraries import LIBRARIES
from phi_kernels.benchmarks.report import as_markdown
from phi_kernels.benchmarks.results import Results, Row, Time
from phi_kernels.benchmarks.runner import compare, contenders

pytestmark = pytest.mark.unsanitized
QUICKLY = "--rounds", 1, "--threads", 1, "--json"

# Stands in for PyTorch. Each tiny call goes wrong in its own way, except the last.
BROKEN_PEER = """
import contextlib, os, numpy as np
__version__, tensor, inference_mode = "0", np.array, contextlib.nullcontext
def softmax(x, axis): os.abort()
def add(x, y): return x + 1.01 * y
def conv2d(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, w)
"""


def row(target, ratio):
    times = [Time("ours", "", 1, 1), Time("torch", "", 9, 1), Time("ncnn", "", ratio, 1)]
    return Row("group", "name", target, times=times if ratio else [])


def test_each_installed_peer_agrees_with_us_and_is_timed(phi_command, tmp_path):
    names = ["conv 64x56x56 to 64, 3x3/1", "max pool 64x112x112, 3x3/2", "softmax 64x1000"]
    matches = [word for name in names for word in ("--match", name)]
    groups = "--only", "conv", "--only", "pool", "--only", "softmax"
    done = phi_command("bench", *groups, *matches, *QUICKLY, "--output", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report == json.loads((tmp_path / "bench.json").read_text())
    assert report["is_complete"] and report["runs"][0]["threads"] == 1

    peers = {"torch", "paddle", "onnxruntime", "openvino"}
    installed = {name for name in peers if importlib.util.find_spec(name)}
    assert peers - installed == peers & set(report["absent"])
    for result in report["runs"][0]["rows"]:
        assert {time["library"] for time in result["times"]} == {"ours", *installed}
        fastest = min(time["ms"] for time in result["times"] if time["library"] != "ours")
        ours = min(time["ms"] for time in result["times"] if time["library"] == "ours")
        assert result["ratio"] == fastest / ours
    assert set(names) <= {text.text for text in ElementTree.parse(tmp_path / "bench.svg").iter()}
    assert all(f"| {name} " in (tmp_path / "bench.md").read_text() for name in names)


def test_the_further_groups_agree_with_their_peers(phi_command):
    groups = "elementwise", "movement", "dtypes", "conv1d"
    names = "add + relu", "pad3d", "3x3/2, bfloat16", "768, uint8", "7/1 dilated"
    options = [f"--only={group}" for group in groups] + [f"--match={name}" for name in names]
    done = phi_command("bench", *options, *QUICKLY)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = json.loads(done.stdout)["runs"][0]["rows"]
    assert {row["group"] for row in rows} == set(groups) and all(row["ratio"] for row in rows)


def test_the_commands_are_timed_on_ten_copies_of_the_specs(tmp_path):
    entry = "- op : a\n  args : (Tensor x)\n  output : Tensor(out)\n  kernel :\n    func : a\n"
    (tmp_path / "ops.yaml").write_text(entry)
    codegen._write_scaled_copy(tmp_path, tmp_path.with_suffix(".copy"))
    scaled = load_specs(tmp_path.with_suffix(".copy"))
    assert len(scaled.operators) == len(scaled.kernels) == 10
    with contextlib.closing(codegen.measure(tmp_path, None, rounds=1)) as rows:
        first = next(rows)
    assert first.value and first.name.startswith("gen: "), first


def test_a_busy_machine_is_measured_beside_onnxruntime(monkeypatch):
    monkeypatch.setattr(busy, "_ROUND_SECONDS", 0.05)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    results = Results("", "", "", [], busy=list(busy.measure(["onnxruntime"], rounds=1)))
    assert [each.library for each in results.busy] == ["ours", "onnxruntime"]
    assert all(each.by_default > 0 and each.one_thread_each > 0 for each in results.busy)
    assert "| ONNX Runtime, 2 processes " in as_markdown(results) and not results.has_failures


def test_a_peer_that_crashes_or_differs_costs_only_its_row(phi_command, tmp_path):
    (tmp_path / "torch.py").write_text(BROKEN_PEER)
    options = "--only", "tiny", "--peer", "torch", *QUICKLY
    done = phi_command("bench", *options, PYTHONPATH=str(tmp_path))
    assert done.returncode == 1, done.stderr
    crashed, differs, fine = json.loads(done.stdout)["runs"][0]["rows"]
    assert "died" in crashed["failures"][0] and not crashed["times"]
    assert "differs" in differs["failures"][0] and not differs["times"]
    assert fine["ratio"] and not fine["failures"]


def test_a_peer_that_cannot_be_imported_leaves_the_others(phi_command, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no libtorch')")
    options = "--match", "softmax 64x1000", "--peer", "torch", "--peer", "onnxruntime", *QUICKLY
    done = phi_command("bench", *options, PYTHONPATH=str(tmp_path))
    (result,) = json.loads(done.stdout)["runs"][0]["rows"]
    assert done.returncode == 1 and result["ratio"] and "no libtorch" in result["failures"][0]


def test_an_idle_process_is_stopped_and_a_hung_one_is_ended(monkeypatch):
    with contextlib.closing(process.Process("ours", 1)) as ours:
        ours.ask("version")
        pid = ours._child.pid
        assert "State:\tT" in Path(f"/proc/{pid}/status").read_text()
        with pytest.raises(process.Failure, match="KeyError"):
            ours.ask("results", "no such form")
        monkeypatch.setattr(process, "TIMEOUT_SECONDS", 0.1)
        with pytest.raises(process.Failure, match="no answer"):
            ours.receive()
        with pytest.raises(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "tiny", "--match", "no such row"], "no row's name"),
        (["--only", "tiny", "--peer", "ncnn"], "needs PyTorch or Paddle"),
        (["--models", "/dev/null"], "not a folder"),
        (["--only", "tiny", "--output", "/dev/null/results"], "cannot write"),
    ],
)
def test_a_wrong_call_is_refused_before_any_timing(phi_command, options, message):
    done = phi_command("bench", *options)
    assert done.returncode == 2 and message in done.stderr


def test_every_target_has_cases():
    cases = [case for group in GROUPS if group != "gemm" for case in cases_of(group).values()]
    assert {case.target for case in cases} - {None} == set(targets.TARGETS) - {targets.EVERY_ROW}
    assert {name for case in cases for name in case.peers} <= set(LIBRARIES)


@pytest.mark.parametrize(
    ("network", "parameters", "billions_of_products"),
    [
        (classifiers.resnet(18, 1), 11_689_512, 1.81),
        (classifiers.resnet(50, 1), 25_557_032, 4.09),
        (classifiers.mobilenet_v2(1), 3_504_872, 0.30),
    ],
)
def test_the_classifiers_have_torchvisions_sizes(network, parameters, billions_of_products):
    # Before folding, a convolution has batch norm's scale and bias.
    weighted = [layer for layer in network.layers if layer.filter_shape]
    assert parameters == sum(
        np.prod(layer.filter_shape) + layer.filter_shape[0] * (1 + (layer.kind == "conv"))
        for layer in weighted
    )
    assert round(network.flops / 2e9, 2) == billions_of_products


@pytest.mark.parametrize(
    ("target", "ratios", "is_met"),
    [
        ("3x3", [1, 4], True),
        ("3x3", [1, 3], False),
        ("3x3", [4, None], None),
        ("3x3", [1, None], None),
        ("ResNet-18", [1.8, 4], False),
        ("ResNet-18", [1.9, 2], True),
        ("transformers", [1, 1.5], True),
        ("transformers", [0.9, 4], False),
        ("transformers", [0.9, 4, None], False),
        ("ResNet-18", [2, None], None),
        ("ResNet-18", [1, None], False),
    ],
)
def test_a_target_is_met_only_by_measured_rows(target, ratios, is_met):
    standing, _ = targets.standings([row(target, ratio) for ratio in ratios])
    assert (standing.target, standing.is_met) == (target, is_met)


@pytest.mark.parametrize("theirs", [[1, 1.001], [1, np.nan], [1, np.inf], [[1, 1]]])
def test_results_must_agree(theirs):
    compare([np.ones(2)], [np.ones(2) + 1e-5], 1e-4)
    with pytest.raises(process.Failure):
        compare([np.ones(2)], [np.array(theirs)], 1e-4)


def test_a_quantized_result_may_differ_in_a_few_values_but_not_in_all():
    ones, few, all_of_them = np.ones(100), np.r_[1.5, np.ones(99)], np.full(100, 1.2)
    compare([few], [ones], 0.1, is_quantized=True)
    with pytest.raises(process.Failure, match="root mean square"):
        compare([all_of_them], [ones], 0.1, is_quantized=True)


def test_only_a_form_that_is_surely_slow_leaves_the_rounds():
    samples = {
        ("ours", "slow"): [9, 9],
        ("torch", "fastest"): [0.01, 0.01],
        ("torch", "disturbed"): [0.09, 0.012],
        ("paddle", "timed once"): [0.09],
        ("paddle", "slow"): [0.02, 0.02],
    }
    assert contenders(samples) == list(samples)[:-1]
