"""Compare a backend's float32 kernels with cpu's float64 ones, on seeded random cases.

Cases vary shapes, attributes, fused extras, memory layouts and non-finite values. Each failure
prints a command that runs it alone.

  phi-kernels conform
  phi-kernels conform --ops conv2d,pool2d --cases 500 --load my_kernels.so
"""

from __future__ import annotations

import argparse
import shlex
from collections import Counter
from collections.abc import Iterable

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE
from phi_kernels.commands.options import (
    add_backend_options,
    errors_as_wrong_calls,
    natural,
    positive,
    print_table,
    show_progress,
)
from phi_kernels.conformance import Case, Result, Verdict, check, make_case

_FAILURES_SHOWN_PER_OP = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ops", metavar="A,B", help="the default is every operator")
    add_backend_options(parser)
    parser.add_argument("--cases", type=positive, default=50, help="for each operator (50)")
    parser.add_argument("--seed", type=natural, default=0)
    parser.add_argument(
        "--case", type=natural, metavar="N", help="run only the case of this number"
    )


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    ops = list(dict.fromkeys(op.strip() for op in args.ops.split(","))) if args.ops else None
    ops = ops or phi.operators()
    for op in ops:
        phi.kernels(op)
    numbers = range(args.cases) if args.case is None else [args.case]
    cases: Iterable[Case] = (make_case(op, args.seed, n) for op in ops for n in numbers)
    if args.load:
        # A plug-in may replace cpu's kernels, so the expected values are computed before it loads.
        cases = list(cases)
        for plugin in args.load:
            phi.load_plugin(plugin)
    backend = args.backend or next(iter(phi.backends()))

    results: dict[str, list[Result]] = {op: [] for op in ops}
    with phi.backend(backend):
        for case in cases:
            show_progress(f"{case.op} {case.number}")
            results[case.op].append(check(case))
    show_progress("")

    print(f"{backend} ({phi.backends()[backend]}) against cpu in float64, seed {args.seed}\n")
    header = ["operator", "implementation", *Verdict, "error / tolerance"]
    print_table([header, *(_row(op, found) for op, found in results.items())], left_aligned=2)
    _print_failures(results, backend, args)
    totals = Counter(result.verdict for found in results.values() for result in found)
    print("\n" + ", ".join(f"{totals[verdict]} {verdict}" for verdict in Verdict))
    return EXIT_FINDINGS if totals[Verdict.FAILED] else EXIT_FINE


def _row(op: str, results: list[Result]) -> list[str]:
    counts = Counter(result.verdict for result in results)
    names = sorted({result.implementation for result in results if result.implementation})
    worst = max(result.error for result in results)
    return [op, ", ".join(names) or "-", *(str(counts[v]) for v in Verdict), f"{worst:.2f}"]


def _print_failures(
    results: dict[str, list[Result]], backend: str, args: argparse.Namespace
) -> None:
    for op, found in results.items():
        failures = [result for result in found if result.verdict is Verdict.FAILED]
        for result in failures[:_FAILURES_SHOWN_PER_OP]:
            command = ["phi-kernels", "conform", "--backend", backend, "--ops", op]
            command += ["--seed", str(args.seed), "--case", str(result.number)]
            command += [word for plugin in args.load for word in ("--load", plugin)]
            print(f"\n{result.problem}\n  {shlex.join(command)}")
