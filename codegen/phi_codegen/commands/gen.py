"""Generate code from operator specs.

Unchanged files are not touched, and only files that gen wrote are replaced or removed. If the specs
have an error, nothing is written.

  phi-kernels gen --out build/generated
  phi-kernels gen --yaml Paddle/paddle/phi/ops/yaml --target paddle --out generated
"""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import EXIT_FINE, CommandError
from phi_codegen.commands.options import (
    add_headers_option,
    add_yaml_option,
    exit_status,
    load_with_inherited_extras,
    report_spec_problems,
)
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.output import write_output
from phi_codegen.targets import Generated


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_yaml_option(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument(
        "--target",
        choices=("native", "paddle"),
        default="native",
        help="native (default): for this project's runtime; paddle: for Paddle's own headers",
    )
    add_headers_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.headers and args.target != "paddle":
        raise CommandError("--headers goes with --target paddle")
    options = {"headers": args.headers} if args.headers else {}
    specs = load_with_inherited_extras(args.yaml)
    if status := report_spec_problems(specs):
        return _nothing_written(status)
    target = importlib.import_module(f"phi_codegen.targets.{args.target}")
    with progress.step("generating"):
        generated: Generated = target.render(specs, **options)
    print_diagnostics(generated.warnings, sys.stderr)
    if status := exit_status(generated.warnings):
        return _nothing_written(status)
    with progress.step(f"writing to {args.out}"):
        result = write_output(args.out, args.target, generated.files, generated.editable)
    for name in result.kept:
        print(f"note: kept {args.out / name}, which was edited", file=sys.stderr)
    print(
        f"{args.out}: {count_of(len(result.written), 'file')} written, "
        f"{len(result.unchanged)} unchanged, {len(result.removed)} removed"
    )
    return EXIT_FINE


def _nothing_written(status: int) -> int:
    print("nothing was written", file=sys.stderr)
    return status
