"""Time ResNet-18, conv, pool and softmax beside PyTorch eager, in float32.

Results are compared before they are timed. The ratio is PyTorch's time, in its faster memory
layout, over ours: above 1, we are faster.

  phi-kernels bench
  phi-kernels bench --only conv --threads 1 --json
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import json

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINE, CommandError
from phi_kernels.benchmarks.timing import Timing, measure
from phi_kernels.commands.options import (
    errors_as_wrong_calls,
    positive,
    print_table,
    show_progress,
)

_GROUPS = ("network", "conv", "pool", "softmax")
_JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=_GROUPS, action="append", help="may be repeated")
    parser.add_argument("--threads", type=positive, help="for both; the default is OpenMP's")
    parser.add_argument("--rounds", type=positive, default=9, help="each time is their median (9)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    if not importlib.util.find_spec("torch"):
        raise CommandError("it needs PyTorch; install this package's bench extra, or torch==2.13.0")
    import torch

    from phi_kernels.benchmarks.workloads import WORKLOADS

    threads = args.threads or phi.get_num_threads()
    phi.set_num_threads(threads)
    torch.set_num_threads(threads)
    timings: list[Timing] = []
    with torch.inference_mode():
        for group in args.only or _GROUPS:
            for workload in WORKLOADS[group]():
                show_progress(workload.name)
                timings.append(measure(workload, args.rounds))
    show_progress("")

    ours, peer = next(iter(phi.backends().values())), f"PyTorch {torch.__version__}"
    if args.json:
        rows = [{**dataclasses.asdict(timing), "ratio": timing.ratio} for timing in timings]
        setup = {"version": _JSON_VERSION, "ours": ours, "peer": peer, "threads": threads}
        print(json.dumps({**setup, "timings": rows}, indent=2))
        return EXIT_FINE
    print(f"phi-kernels ({ours}) beside {peer}; threads: {threads}\n")
    table = [
        [t.name, t.peer_layout, f"{t.ours_ms:.4g}", f"{t.peer_ms:.4g}", f"{t.ratio:.2f}"]
        for t in timings
    ]
    header = ["work", "PyTorch's layout", "ours, ms", "PyTorch, ms", "ratio"]
    print_table([header, *table], left_aligned=2)
    return EXIT_FINE
