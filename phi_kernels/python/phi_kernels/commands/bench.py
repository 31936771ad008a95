"""Time kernels and programs beside their peers, in float32.

Results are compared before they are timed. The ratio is the peer's time, in its fastest form, over
ours: above 1, we are faster.

network, conv, pool and softmax, the default groups, run beside PyTorch eager. chain runs 1,000
tiny operators beside ONNX Runtime. gemm runs matmul + bias + activation as a program fuses it,
beside the other ways to fuse it or not.

  phi-kernels bench
  phi-kernels bench --only conv --threads 1 --json
  phi-kernels bench --only chain --only gemm
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import importlib.util
import json
from collections.abc import Iterator

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINE, CommandError
from phi_kernels.benchmarks.timing import Timing, Workload, measure
from phi_kernels.commands.options import (
    errors_as_wrong_calls,
    positive,
    print_table,
    show_progress,
)

_BESIDE_TORCH = ("network", "conv", "pool", "softmax")
# What each group imports. The first is its peer.
_PACKAGES = {
    **dict.fromkeys(_BESIDE_TORCH, ("torch",)),
    "chain": ("onnxruntime", "onnx"),
    "gemm": (),
}
_TITLES = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime"}
_JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=list(_PACKAGES), action="append", help="may be repeated")
    parser.add_argument("--threads", type=positive, help="for both; the default is OpenMP's")
    parser.add_argument("--rounds", type=positive, default=9, help="each time is their median (9)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    groups = args.only or _BESIDE_TORCH
    for package in (package for group in groups for package in _PACKAGES[group]):
        if not importlib.util.find_spec(package):
            title = _TITLES.get(package, package)
            raise CommandError(f"it needs {title}; install this package's bench extra")
    threads = args.threads or phi.get_num_threads()
    phi.set_num_threads(threads)
    by_peer: dict[str, list[Timing]] = {}
    for group in groups:
        for workload in _workloads(group, threads):
            show_progress(workload.name)
            by_peer.setdefault(_peer(group), []).append(measure(workload, args.rounds))
    show_progress("")

    ours = next(iter(phi.backends().values()))
    if args.json:
        rows = [
            {**dataclasses.asdict(timing), "ratio": timing.ratio, "peer": peer}
            for peer, timings in by_peer.items()
            for timing in timings
        ]
        setup = {"version": _JSON_VERSION, "ours": ours, "peer": ", ".join(by_peer)}
        print(json.dumps({**setup, "threads": threads, "timings": rows}, indent=2))
        return EXIT_FINE
    for position, (peer, timings) in enumerate(by_peer.items()):
        print("\n" * bool(position) + f"phi-kernels ({ours}) beside {peer}; threads: {threads}\n")
        table = [
            [t.name, t.peer_layout, f"{t.ours_ms:.4g}", f"{t.peer_ms:.4g}", f"{t.ratio:.2f}"]
            for t in timings
        ]
        header = ["work", "the peer's form", "ours, ms", "peer, ms", "ratio"]
        print_table([header, *table], left_aligned=2)
    return EXIT_FINE


def _peer(group: str) -> str:
    if not _PACKAGES[group]:
        return "its own other forms"
    package = _PACKAGES[group][0]
    return f"{_TITLES[package]} {importlib.import_module(package).__version__}"


def _workloads(group: str, threads: int) -> Iterator[Workload]:
    if group in _BESIDE_TORCH:
        import torch

        from phi_kernels.benchmarks.workloads import WORKLOADS

        torch.set_num_threads(threads)
        with torch.inference_mode():
            yield from WORKLOADS[group]()
    else:
        from phi_kernels.benchmarks import programs

        yield from programs.chain(threads) if group == "chain" else programs.gemm()
