"""Time kernels and networks beside PyTorch, Paddle, ONNX Runtime, OpenVINO and ncnn.

Each library runs in its own process, and results are compared before they are timed. The ratio is
the fastest peer's time over ours: above 1, we are faster. A peer that is not installed is left out.
The status is 1 if a library failed or gave another result; a missed target does not change it.

  phi-kernels bench --download --output results
  phi-kernels bench --only conv --threads 1 --json
  phi-kernels bench --only model --match ResNet-18 --peer onnxruntime
  phi-kernels bench --load my_op --op my_op --shape 64x512 scale=3 --torch "scale * x * x"
"""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import sys
import time
from collections.abc import Generator
from pathlib import Path

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_kernels.benchmarks import chart, machine, model_files, report, workloads
from phi_kernels.benchmarks.case import Case
from phi_kernels.benchmarks.groups import (
    BUSY,
    CODEGEN,
    FALLBACK,
    FOOTPRINT,
    GROUPS,
    ON_REQUEST,
    QUANTIZED,
    SHAPES,
    cases_of,
)
from phi_kernels.benchmarks.libraries import LIBRARIES, OURS
from phi_kernels.benchmarks.results import Results, Row, Run
from phi_kernels.benchmarks.runner import Runner
from phi_kernels.commands import bench_operator
from phi_kernels.commands.options import errors_as_wrong_calls, positive
from phi_kernels.whole_files import replace_text

_GROUPS = [*GROUPS, FOOTPRINT, FALLBACK, BUSY, CODEGEN]
_PEERS = [name for name in LIBRARIES if name != OURS]
_FILES = {"bench.json": report.as_json, "bench.md": report.as_markdown, "bench.svg": chart.as_svg}
_DETAILS = """\
groups:
  conv, pool, softmax    single layers of ResNet, VGG, MobileNetV2, Inception and transformers
  tiny, backward         calls on a few elements; conv2d with its gradient
  model, shapes          whole models at fixed shapes; on requests of changing shapes
  transformer            Hugging Face's models in float32, from PyTorch's default exporter
  quantized              ResNet-50, MiniLM and DistilBERT in int8, with their peak memory
  conv1d                 layers of Whisper, wav2vec 2.0, HiFi-GAN and Conformer
  fallback               for each model, the share of its slowest step on cpu
  network, training      ResNet-18 in eager code; its training step
  precision              bfloat16 and int8 convolutions, if the CPU has instructions for them
  sparse                 push_sparse of a million Zipf-distributed keys
  chain, gemm            a program of 1,000 tiny nodes; fused products beside their other forms
  elementwise, movement  those operators, beside PyTorch and NumPy
  dtypes                 layers in 16 and 8 bits, beside our float32
  footprint, busy        import time and peak memory; a process on every CPU
  codegen                gen and check

For PP-OCR, put ONNX exports named *_det*.onnx, *_cls*.onnx and *_rec*.onnx in the folder of models,
which PHI_BENCH_MODELS can name too. A library that raises, crashes or hangs for 120 s has failed.
The JSON has version 3; `runs` holds, for each thread count, every library's time in every form.
"of limit" is our speed over that of a loop of multiply-adds, or of a copy of as many bytes. It
counts the direct algorithm's operations, so Winograd can pass 100%.

With --op, the plug-in's kernel is timed beside the built-in one, its NumPy reference and --torch,
in rounds of 50 ms. Floats are normal random numbers, and integers 0 or 1. --torch may use the
arguments' names, torch and F.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
    add = parser.add_argument
    add(
        "--only",
        choices=_GROUPS,
        action="append",
        help=f"may be repeated (all but {', '.join(ON_REQUEST)})",
    )
    add("--match", metavar="TEXT", action="append", help="only the rows whose name has it")
    add("--peer", choices=_PEERS, action="append", help="may be repeated (all that are installed)")
    add("--threads", type=positive, action="append", help="may be repeated (1 and 2)")
    add("--rounds", type=positive, help="each time is their median (up to 15, by the row's cost)")
    add("--json", action="store_true", help="print one JSON object")
    add("--output", type=Path, metavar="FOLDER", help=f"keep {', '.join(_FILES)} up to date there")
    add(
        "--models",
        type=Path,
        metavar="FOLDER",
        help="of trained models (~/.cache/phi-kernels/models)",
    )
    add("--download", action="store_true", help="fetch and export the rows' models into it")
    add("--yaml", type=Path, metavar="DIR", help="the specs for codegen (the built-in ones)")
    add("--sources", type=Path, metavar="DIR", help="C++ kernels for codegen to check")
    bench_operator.add_arguments(parser)


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    if bench_operator.is_wanted(args):
        return bench_operator.run(args)
    groups = args.only or [group for group in _GROUPS if group not in ON_REQUEST]
    if (args.yaml or args.sources) and CODEGEN not in groups:
        raise CommandError(f"--yaml and --sources go with --only {CODEGEN}")
    _find_models(args)
    others = [group for group in groups if group not in GROUPS and (args.only or not args.match)]
    others += [group for group in (SHAPES, QUANTIZED) if group in groups and not args.match]
    if args.download:
        _download(_chosen_cases(groups, args.match), others)
    cases = _chosen_cases(groups, args.match)
    if not cases and not others:
        raise CommandError(f"no row's name has {' or '.join(map(repr, args.match))}")
    wanted = args.peer or _PEERS
    peers = [name for name in wanted if LIBRARIES[name].is_installed]
    if not others and not any(name in peers for _, c in cases for name in c.peers):
        titles = dict.fromkeys(LIBRARIES[name].title for _, case in cases for name in case.peers)
        raise CommandError(f"it needs {' or '.join(titles)}; install this package's bench extra")

    results = Results(
        shlex.join(["phi-kernels", *sys.argv[1:]]),
        machine.describe(),
        next(iter(phi.backends().values())),
        absent=[name for name in wanted if name not in peers],
    )
    start = time.monotonic()
    _save(results, args.output)
    with contextlib.closing(_measure(args, results, cases, peers, others)) as steps:
        for _ in steps:
            results.seconds = time.monotonic() - start
            _save(results, args.output)
    progress.show("")
    results.is_complete = True
    print((report.as_json if args.json else report.as_markdown)(results), end="")
    _save(results, args.output)
    return EXIT_FINDINGS if results.has_failures else EXIT_FINE


def _find_models(args: argparse.Namespace) -> None:
    if args.models:
        if not args.models.is_dir() and not args.download:
            raise CommandError(f"--models: {args.models} is not a folder")
        os.environ[model_files.FOLDER_VARIABLE] = str(args.models)  # The workers inherit it.


def _download(cases: list[tuple[str, Case]], others: list[str]) -> None:
    wanted = {case.model for _, case in cases}
    if FALLBACK in others:
        wanted |= {model_files.PIPER, *(each.file for each in workloads.ALL)}
    for name in filter(wanted.__contains__, model_files.HUB):
        progress.show(f"fetching {name}")
        try:
            model_files.download(name)
        except Exception as error:  # The hub's client has many kinds of its own.
            print(f"warning: {name} was not downloaded: {error}", file=sys.stderr)
    cases_of.cache_clear()  # They have noted which files were absent.


def _chosen_cases(groups: list[str], texts: list[str] | None) -> list[tuple[str, Case]]:
    """A case that two groups hold comes once."""
    chosen = {
        name: (group, case)
        for group in groups
        if group in GROUPS
        for name, case in cases_of(group).items()
        if not texts or any(text in name for text in texts)
    }
    return list(chosen.values())


def _measure(
    args: argparse.Namespace,
    results: Results,
    cases: list[tuple[str, Case]],
    peers: list[str],
    others: list[str],
) -> Generator[None, None, None]:
    """Yields whenever it has added to the results."""
    if FOOTPRINT in others:
        from phi_kernels.benchmarks import footprint

        progress.show(FOOTPRINT)
        results.footprint += footprint.measure("onnxruntime" in peers)
        results.footprint.append(footprint.measure_training("torch" in peers))
        yield
    if SHAPES in others:
        from phi_kernels.benchmarks import first_answers

        progress.show(SHAPES)
        results.footprint += first_answers.measure("onnxruntime" in peers, args.rounds)
        yield
    if QUANTIZED in others:
        from phi_kernels.benchmarks import inside_models

        progress.show(QUANTIZED)
        results.footprint += inside_models.quantized_peaks("onnxruntime" in peers)
        yield
    if FALLBACK in others:
        from phi_kernels.benchmarks import inside_models

        progress.show(FALLBACK)
        results.footprint += inside_models.fallbacks()
        yield
    if BUSY in others:
        from phi_kernels.benchmarks import busy

        progress.show(BUSY)
        results.busy += busy.measure(peers, args.rounds)
        yield
    if CODEGEN in others:
        from phi_codegen.spec import load_specs
        from phi_kernels.benchmarks import codegen

        progress.show(CODEGEN)
        specs = load_specs(args.yaml).root
        results.footprint += codegen.measure(specs, args.sources, args.rounds)
        yield
    counts = args.threads or (1, 2)[: len(os.sched_getaffinity(0))]
    for threads in dict.fromkeys(counts if cases else ()):
        with contextlib.closing(Runner(threads, peers, args.rounds)) as runner:
            # Rows wait here unmeasured, so that an unfinished run claims no target.
            rows = [Row(group, case.name, case.target) for group, case in cases]
            results.runs.append(Run(threads, runner.fma_limit / 1e9, rows))
            for index, (group, case) in enumerate(cases):
                progress.show(f"threads: {threads}; {index + 1} of {len(cases)}: {case.name}")
                rows[index] = runner.measure(group, case)
                results.versions.update(runner.versions)
                yield


def _save(results: Results, folder: Path | None) -> None:
    """Each file is replaced whole, so that an interrupted run leaves the rows so far."""
    if folder is None:
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, render in _FILES.items():
            replace_text(folder / name, render(results))
    except OSError as error:
        raise CommandError(f"--output: cannot write in {folder}: {error.strerror}") from error
