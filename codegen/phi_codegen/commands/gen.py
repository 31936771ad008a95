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

_DETAILS = """\
the folder:
  .phi-kernels-TARGET.json lists what gen wrote; if a file of yours is in the way, gen stops. It
  keeps a stub that you have edited, and an edited file that it no longer makes, and overwrites
  other edits. After an error or Ctrl-C the folder is as it was. After a kill, the next run undoes
  the half that was done and starts again.

--target native:
  An entry gets kernel declarations but no dispatch if it has no dense kernel, no output, a Python
  keyword as a name, or an attribute of type DataLayout, bool[], int32_t, uint32_t, long or size_t,
  or if it invokes C++ that is no entry. The generated operators.md gives each reason.

  Of several kernels, the dense one is called. A kernel that several entries name is registered with
  the entry of its name. `invoke` passes arguments, constants, x.dtype(), !flag and paddle::none,
  and infer_meta.param may hold a bool, a number or a DataType. A Place argument runs the kernel
  there; with {} the tensors decide, or else the backend scope. An absent optional Tensor[] is an
  empty list. An optional output is None if InferMeta gives it no dtype, or the kernel no memory.

--target paddle:
  Paddle's declarations are looked up under --headers, else in the checkout that holds the specs,
  else in the installed Paddle.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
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
