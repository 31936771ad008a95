"""Check kernels against NumPy references in float64, on seeded random cases.

Cases vary shapes, attributes, extras, dtypes, memory layouts and non-finite values. Gradients are
held to finite differences. Kernels run in child processes, between guard zones. Each failure is
shrunk, and prints a command that runs it alone.

  phi-kernels conform
  phi-kernels conform --ops conv2d,pool2d --cases 500 --load my_kernels.so
  phi-kernels conform --backend paddle:cpu --dtypes float32 --html report.html
  phi-kernels conform --backend paddle:npu
  phi-kernels conform --load revived --backend paddle:cpu --against old/bin/python
"""

from __future__ import annotations

import argparse
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.diagnostics import did_you_mean, has_errors, quote
from phi_codegen.tables import table_row
from phi_kernels.commands.options import (
    errors_as_wrong_calls,
    natural,
    positive,
)
from phi_kernels.conformance import Verdict, in_paddle, planning, reports, runner
from phi_kernels.conformance.device.registry import kernels_of
from phi_kernels.conformance.device.subjects import specs_in
from phi_kernels.conformance.legacy.running import LegacyRun
from phi_kernels.conformance.planning import Cell, Settings
from phi_kernels.plugins import provider_of
from phi_kernels.whole_files import replace_text

_LONGEST_TIMEOUT = 86400
_SHORT_TABLE = 40
_FINDINGS = Verdict.FAILED, Verdict.UNCHECKED
_FIRST_COLUMNS = "operator", "implementation"
_SECOND_COLUMN_WIDTH = 16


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


_DETAILS = """\
the report:
  implementation       the backend's kernels that took cases; for a Paddle device, the reference
  passed               every check held
  fell back            the backend declined the case, and its fallback passed
  failed               one failure of each operator and backend follows the table
  differed as known    Paddle gave another answer, for a reason that is listed
  skipped              no kernel took the case; the reasons follow the table
  without a reference  nothing says what the kernel should compute, or no call reaches it
  error / tolerance    the largest among the cases that did not fail

  A failure is shrunk for up to a minute. The numbers in its --case are the generator's choices, and
  hold until the generator changes; a race may need several runs to show again. After one hang or
  five crashes, a kernel's other cases are skipped. A kernel that is registered behind another of
  the same key gets only the cases that the first declines.

gradients:
  Each input is moved along two single elements and one random direction; up to six elements are
  each moved alone. At a kink, any slope between the two one-sided ones passes. A second gradient is
  held to differences of the first one's float64 cpu kernel.

known differences of Paddle:
  These are excused: what the reference's `differs` gives a reason for; an error on an empty input
  or result; elements that depend on a NaN or an infinity; and an error within float32's tolerance
  where Paddle may keep a float64 operator's attribute in float32. A hang or a changed input always
  fails. On a device, a difference is excused only if paddle:cpu has it too.

--backend paddle:DEVICE:
  DEVICE is what paddle.set_device takes, and --ops names kernels. Inputs are prepared and results
  differentiated on the CPU, so a gradient kernel needs no forward kernel. NAME_raw and NAME_infer
  get the cases of NAME; calling a _raw kernel takes g++, or CXX. Sparse and strided kernels, higher
  derivatives and those of static graphs only are unchecked.

  For a kernel that is not one of our operators, a call is drawn from its signature up to 120 times,
  until the CPU takes it. Operators whose arguments must agree in many ways, such as einsum, get
  none. The tolerance is four times the usual one, and random results are compared by a
  Kolmogorov-Smirnov test. The CPU takes some calls that mean nothing, such as arbitrary strides; a
  device that refuses one is reported as failing.

--against:
  Arguments are paired by the plug-in's op_compat.yaml, or by their spelling. A call is drawn up to
  10,000 times, until the old operator neither raises, crashes, leaves its tensors' memory nor gives
  a random result. An operator or gradient that accepts none is a finding.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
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
        help="such as cpu, cuda, paddle:cpu or paddle:npu; the default is all on the host",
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
    add(
        "--yaml",
        type=Path,
        metavar="DIR",
        help="Paddle's specs, for a device's kernels that are not named after their operator",
    )
    add(
        "--verbose",
        action="store_true",
        help=f"a row for every operator, even if there are over {_SHORT_TABLE}",
    )
    add(
        "--against",
        metavar="PYTHON",
        help="take as the reference the legacy operators of this Python's Paddle",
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
        yaml=args.yaml,
    )
    files = [(args.junit, reports.junit), (args.html, reports.html)]
    for path, _ in files:
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            raise CommandError(f"cannot write {path}; expected a file in a writable folder")
    if args.against is not None:
        backends, cells = _against_legacy(settings, args.against)
        failed = (cell for cell in cells if cell.verdict is Verdict.FAILED)
        return _conclude(cells, runner.by_kernel(failed).values(), backends, files, settings)
    backends = planning.describe_backends(settings)
    devices = list(filter(in_paddle.is_device, backends))
    _check_specs(args.yaml, devices)
    _check_operators(args.ops, devices)
    cells = planning.plan(settings)
    _check_selection(cells, settings, devices)
    cells.sort(key=lambda cell: list(backends).index(cell.backend))

    with closing(runner.run_cases(cells, settings, progress.show)) as finished:
        for backend, description in backends.items():
            if own := [cell for cell in cells if cell.backend == backend]:
                against = "NumPy in float64" + " or paddle:cpu" * (backend in devices)
                print(f"{backend} ({description}) against {against}, seed {args.seed}\n")
                count = len({cell.op for cell in own})
                is_asked_for = args.verbose or bool(args.ops) or backend in devices
                lists_all = is_asked_for or count <= _SHORT_TABLE
                _print_matrix(own, islice(finished, count), lists_all)
        next(finished, None)
    failures = runner.explain_failures(cells, settings, progress.show)
    return _conclude(cells, failures, backends, files, settings)


def _against_legacy(settings: Settings, python: str) -> tuple[dict[str, str], list[Cell]]:
    is_folder = len(settings.plugins) == 1 and os.path.isdir(settings.plugins[0])
    if not is_folder or list(settings.backends) != [in_paddle.CPU]:
        raise CommandError("--against needs --backend paddle:cpu, and one plug-in folder in --load")
    cells: list[Cell] = []

    def finished() -> Iterator[list[Cell]]:
        for op in legacy.operators:
            progress.show(f"drawing calls of {op.name}")
            for own in legacy.cells(op):
                progress.show("")
                cells.extend(own)
                yield own

    with LegacyRun(settings, python) as legacy:
        description = f"Paddle {legacy.new.version}"
        against = f"the legacy operators of Paddle {legacy.old.version}"
        print(f"{in_paddle.CPU} ({description}) against {against}, seed {settings.seed}\n")
        _print_matrix([Cell(name, in_paddle.CPU, "") for name in legacy.names], finished(), True)
    if not cells:
        raise CommandError("no kernel is registered for these operators and dtypes")
    return {in_paddle.CPU: description}, cells


def _conclude(
    cells: Sequence[Cell],
    failures: Iterable[Sequence[Cell]],
    backends: dict[str, str],
    files: Sequence[tuple[Path | None, Callable[[Sequence[Cell], dict[str, str], int], str]]],
    settings: Settings,
) -> int:
    """Prints what the matrix does not show, and returns the exit status."""
    _print_notes(cells)
    for own in failures:
        # The other dtypes mostly fail for the same reason.
        print(f"{own[0].op} fails on {own[0].backend} in {', '.join(cell.dtype for cell in own)}")
        print(f"  {own[0].report}\n", flush=True)
    for path, render in files:
        if path:
            replace_text(path, render(cells, backends, settings.seed))

    for device in filter(in_paddle.is_device, backends):
        print(reports.coverage(cells, device))
    idle = reports.idle_backends(cells, settings.backends)
    for backend in idle:
        print(f"no case ran on {backend}")
    print(reports.summary(cells))
    has_findings = any(cell.verdict in _FINDINGS for cell in cells)
    return EXIT_FINDINGS if has_findings or idle else EXIT_FINE


def _check_specs(folder: Path | None, devices: Sequence[str]) -> None:
    if folder and not devices:
        raise CommandError("--yaml describes a device's kernels; give --backend paddle:DEVICE")
    if folder and has_errors(specs_in(folder).diagnostics):
        raise CommandError(f"the specs have errors; `phi-kernels check --yaml {folder}` lists them")


def _check_operators(names: Sequence[str], devices: Sequence[str]) -> None:
    known = set(phi.operators())
    for backend in (*devices, in_paddle.CPU) if devices else ():
        known.update(kernels_of(backend))
    for name in names:
        if name not in known:
            advice = did_you_mean(name, sorted(known), "a plug-in's operators need --load")
            raise CommandError(f"no operator is named {quote(name)}; {advice}")


def _check_selection(cells: Sequence[Cell], settings: Settings, devices: Sequence[str]) -> None:
    known = {kernel.dtype for op in phi.operators() for kernel in phi.kernels(op)}
    known.update(*(dtypes for device in devices for dtypes in kernels_of(device).values()))
    for dtype in settings.dtypes:
        if dtype not in known:
            listed = ", ".join(sorted(known))
            raise CommandError(f"no kernel has the dtype {dtype!r}; there are {listed}")
    if not cells:
        raise CommandError("no kernel is registered for these operators, backends and dtypes")


def _print_matrix(
    cells: Sequence[Cell], finished: Iterable[Sequence[Cell]], lists_all: bool
) -> None:
    """A row at a time, so the columns are chosen before there is any result."""
    backend = cells[0].backend
    in_paddles = backend.startswith(in_paddle.PREFIX)
    verdicts = [verdict for verdict in Verdict if in_paddles or verdict is not Verdict.DIFFERS]
    first, second = ("kernel", "reference") if in_paddle.is_device(backend) else _FIRST_COLUMNS
    titles = [*verdicts, "error / tolerance", "dtypes"]
    widths = [len(first), len(second), *map(len, titles)]
    if lists_all:
        widths[0] = max(len(first), *(len(cell.op) for cell in cells))
        widths[1] = _SECOND_COLUMN_WIDTH if in_paddles else 2 * _SECOND_COLUMN_WIDTH

    def print_row(*row: object) -> None:
        print(table_row(list(map(str, row)), widths, left_aligned=2), flush=True)

    def figures(own: Sequence[Cell]) -> list[object]:
        counts = (sum(cell.count(verdict) for cell in own) for verdict in verdicts)
        worst = max(result.error for cell in own for result in cell.results)
        return [*counts, f"{worst:.2f}", len({cell.dtype for cell in own})]

    print_row(first, second, *titles)
    for own in finished:
        if lists_all or provider_of(own[0].op) or any(cell.verdict in _FINDINGS for cell in own):
            names = {result.implementation for cell in own for result in cell.results}
            print_row(own[0].op, ",".join(sorted(filter(None, names))) or "-", *figures(own))
    if not lists_all:
        print_row("total", f"{len({cell.op for cell in cells})} {first}s", *figures(cells))
    print()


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
        print(flush=True)
