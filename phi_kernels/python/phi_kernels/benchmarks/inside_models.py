"""What a model holds and runs, in fresh processes: its peak memory, and its steps on `cpu`."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from phi_kernels.benchmarks import classifiers, libraries, shapes, workloads
from phi_kernels.benchmarks.footprint import Measured, last_line_from, row_of
from phi_kernels.benchmarks.network import INPUT, Network
from phi_kernels.benchmarks.onnx_export import export
from phi_kernels.benchmarks.results import Footprint
from phi_kernels.benchmarks.targets import FALLBACK_PERCENT, QUANTIZED_PEAK_RATIO
from phi_kernels.benchmarks.traffic import TRAFFIC, Feeds
from phi_kernels.benchmarks.workloads import Workload

_FEEDS = "feeds = dict(numpy.load(sys.argv[2]))\n"
_PEAK = """\
for _ in range(3):
    run(feeds)
print(megabytes("VmHWM"))
"""
_STEPS = """\
import json, phi_kernels
rows = phi_kernels.load(sys.argv[1]).cost(feeds).rows
print(json.dumps([(row.op, row.kernel, row.time_ms) for row in rows]))
"""
_NAMED_OPERATORS = 3


def quantized_peaks(has_onnxruntime: bool) -> Iterator[Footprint]:
    """Each file on its largest input."""
    for each in {each.file: each for each in workloads.QUANTIZED}.values():
        yield row_of(
            f"{each.title}: peak memory over ONNX Runtime's",
            QUANTIZED_PEAK_RATIO,
            each.why_absent if has_onnxruntime else "it needs ONNX Runtime",
            partial(_peaks, each),
        )


def fallbacks() -> Iterator[Footprint]:
    def row(title: str, skipped: str, work: partial[Measured]) -> Footprint:
        return row_of(f"{title}: its slowest step on cpu, %", FALLBACK_PERCENT, skipped, work)

    for title, network in (
        ("ResNet-18", classifiers.resnet(18, 1)),
        ("ResNet-50", classifiers.resnet(50, 1)),
        ("MobileNetV2", classifiers.mobilenet_v2(1)),
    ):
        yield row(title, "", partial(_of_network, network))
    for each in workloads.ALL:
        yield row(each.title, each.why_absent, partial(_of_workload, each))
    for name in ("BiLSTM", "piper", "detector"):  # The others' models are among those above.
        yield row(name, shapes.why_absent(name), partial(_of_traffic, name))


def _peaks(workload: Workload) -> Measured:
    scripts = (load + _PEAK for load in libraries.LOAD_MODEL.values())
    ours, theirs = (float(_run(script, workload.path, workload.feeds())) for script in scripts)
    return ours / theirs, f"{ours:.0f} against {theirs:.0f} MB resident"


def _of_network(network: Network) -> Measured:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(export(network))
        return _fallback(Path(file.name), {INPUT: network.input()})


def _of_workload(workload: Workload) -> Measured:
    return _fallback(workload.path, workload.feeds())


def _of_traffic(name: str) -> Measured:
    return _fallback(shapes.model_of(name), TRAFFIC[name].requests()[0])


def _fallback(model: Path, feeds: Feeds) -> Measured:
    steps = json.loads(_run(_STEPS, model, feeds))
    total = sum(ms for _, _, ms in steps)
    shares = [(op, 100 * ms / total) for op, kernel, ms in steps if kernel.startswith("cpu/")]
    by_operator: Counter[str] = Counter()
    for op, share in shares:
        by_operator[op] += share
    parts = [f"{len(shares)} of {len(steps)} steps, {by_operator.total():.1f}% together"]
    parts += [f"{op} {share:.1f}%" for op, share in by_operator.most_common(_NAMED_OPERATORS)]
    return max((share for _, share in shares), default=0.0), "; ".join(parts)


def _run(script: str, model: Path, feeds: Feeds) -> str:
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, allow_pickle=False, **feeds)
        return last_line_from(_FEEDS + script, str(model), file.name)
