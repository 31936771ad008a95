"""Check kernels against NumPy references in float64, on seeded random cases.

Cases vary shapes, attributes, extras, dtypes, memory layouts and non-finite values. Gradients are
held to finite differences. Kernels run in child processes, between guard zones. Each failure is
shrunk, and prints a command that runs it alone.

  phi-kernels conform
  phi-kernels conform --ops conv2d,pool2d --cases 500 --load my_kernels.so
  phi-kernels conform --backend paddle:cpu --dtypes float32 --html report.html
"""

from __future__ import annotations

import argparse
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.diagnostics import did_you_mean, quote
from phi_kernels.commands.options import (
    errors_as_wrong_calls,
    natural,
    positive,
    print_table,
)
from phi_kernels.conformance import Verdict, planning, reports, runner
from phi_kernels.conformance.planning import Cell, Settings
from phi_kernels.whole_files import replace_text

_LONGEST_TIMEOUT = 86400


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(","))) if text else []


def _case(text: str) -> tuple[int, tuple[int, ...] | None]:
    if not re.fullmatch(r"\d+(:\d+(\.\d+)*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 7 or 7:0.2.1")
    number, _, choices = text.partition(":")
    return int(number), tuple(map(int, choices.split("."))) if choices else None


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) <= _LONGEST_TIMEOUT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 and up to a day")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--ops",
        type=_names,
        default=[],
        metavar="A,B",
        help="the default is every operator",
    )
    add(
        "--backend",
        type=_names,
        default=[],
        metavar="A,B",
        help="such as cpu, cuda or paddle:cpu; the default is every backend on the host",
    )
    add(
        "--dtypes",
        type=_names,
        default=[],
        metavar="A,B",
        help="the default is every dtype",
    )
    add(
        "--load",
        action="append",
        default=[],
        metavar="PLUGIN",
        help="a library, a plug-in folder or a Python file to load first",
    )
    add(
        "--cases",
        type=positive,
        help=f"per operator ({planning.CASES_OF_ALL}, or {planning.CASES_OF_NAMED} with --ops);"
        " without --dtypes, other dtypes than float32 get a quarter",
    )
    add("--seed", type=natural, default=0, help="the same seed gives the same cases (0)")
    add("--case", type=_case, default=(None, None), metavar="N", help="run only this case")
    add("--jobs", type=positive, help="child processes; the default is one for each core, up to 8")
    add(
        "--timeout",
        type=_seconds,
        default=planning.DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="after which a case counts as a hang (%(default)s)",
    )
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--html", type=Path, metavar="FILE", help="also write the matrix as one page")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    settings = Settings(
        args.ops,
        args.backend,
        args.dtypes,
        args.load,
        args.cases,
        args.seed,
        only=args.case[0],
        choices=args.case[1],
        jobs=args.jobs,
        timeout=args.timeout,
    )
    files = [(args.junit, reports.junit), (args.html, reports.html)]
    for path, _ in files:
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            raise CommandError(f"cannot write {path}; expected a file in a writable folder")
    backends = planning.describe_backends(settings)
    _check_operators(args.ops)
    cells = planning.plan(settings)
    _check_selection(cells, settings)
    runner.run(cells, settings, progress.show)

    for path, render in files:
        if path:
            replace_text(path, render(cells, backends, args.seed))
    for backend, description in backends.items():
        if own := [cell for cell in cells if cell.backend == backend]:
            print(f"{backend} ({description}) against NumPy in float64, seed {args.seed}\n")
            _print_matrix(own)
            print()
    _print_notes(cells)
    _print_failures(cells)
    print(reports.summary(cells))
    has_findings = any(cell.verdict in (Verdict.FAILED, Verdict.UNCHECKED) for cell in cells)
    return EXIT_FINDINGS if has_findings else EXIT_FINE


def _check_operators(names: Sequence[str]) -> None:
    known = phi.operators()
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known, "a plug-in's operators need --load")
            raise CommandError(f"no operator is named {quote(name)}; {advice}")


def _check_selection(cells: Sequence[Cell], settings: Settings) -> None:
    known = sorted({kernel.dtype for op in phi.operators() for kernel in phi.kernels(op)})
    for dtype in settings.dtypes:
        if dtype not in known:
            raise CommandError(f"no kernel has the dtype {dtype!r}; there are {', '.join(known)}")
    if not cells:
        raise CommandError("no kernel is registered for these operators, backends and dtypes")


def _print_matrix(cells: Sequence[Cell]) -> None:
    verdicts, by_op = reports.shown_verdicts(cells), dict[str, list[Cell]]()
    for cell in cells:
        by_op.setdefault(cell.op, []).append(cell)
    rows = [["operator", "implementation", *verdicts, "error / tolerance", "dtypes"]]
    for op, own in by_op.items():
        results = [result for cell in own for result in cell.results]
        names = sorted({result.implementation for result in results if result.implementation})
        counts = (str(sum(cell.count(verdict) for cell in own)) for verdict in verdicts)
        worst = max(result.error for result in results)
        rows.append([op, ",".join(names) or "-", *counts, f"{worst:.2f}", str(len(own))])
    print_table(rows, left_aligned=2)


def _print_notes(cells: Sequence[Cell]) -> None:
    notes = [
        f"{verdict}, {reason}: {', '.join(ops)}"
        for verdict in (Verdict.DIFFERS, Verdict.SKIPPED)
        for reason, ops in reports.reasons(cells, verdict).items()
    ]
    notes += reports.reasons(cells, Verdict.UNCHECKED)
    notes += [f"no case of {c.op} varies {', '.join(c.unvaried)}" for c in cells if c.unvaried]
    for note in dict.fromkeys(notes):
        print(textwrap.fill(note, 100, subsequent_indent="  "))
    if notes:
        print()


def _print_failures(cells: Sequence[Cell]) -> None:
    """One for each operator and backend; the other dtypes mostly fail for the same reason."""
    failed: dict[tuple[str, str], list[Cell]] = {}
    for cell in cells:
        if cell.smallest:
            failed.setdefault((cell.op, cell.backend), []).append(cell)
    for (op, backend), own in failed.items():
        print(f"{op} fails on {backend} in {', '.join(cell.dtype for cell in own)}")
        print(f"  {own[0].report}\n")
