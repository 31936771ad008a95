"""Turn legacy OpKernel classes into PHI kernel functions.

Prints a diff, and on standard error what is left for a person to decide. A kernel that cannot be
converted with certainty is left as it is. Give the helper headers too: only given files change,
and the specs, which get a draft for each operator that they lack.

  phi-kernels migrate softmax_mkldnn_op.cc --write
  phi-kernels migrate paddle/fluid/operators paddle/phi/ops/compat --yaml paddle/phi/api/yaml
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from phi_codegen.cli import EXIT_BAD_CALL, EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.commands.options import add_yaml_option
from phi_codegen.diagnostics import Severity
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.in_place import apply_changes, settle_killed_runs
from phi_codegen.migrate.changes import unified_diff
from phi_codegen.migrate.findings import Status
from phi_codegen.migrate.renaming import rename
from phi_codegen.migrate.report import as_json, as_text
from phi_codegen.migrate.run import migrate, read_sources
from phi_codegen.migrate.targets import Target, target_of
from phi_codegen.migrate.verification import read_commands
from phi_codegen.spec import load_specs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", metavar="SOURCE", type=Path, nargs="+", help="C++ files or folders"
    )
    add_yaml_option(parser)
    parser.add_argument("--write", action="store_true", help="change the files, all or none")
    parser.add_argument(
        "--json", action="store_true", help="print the outcomes in place of the diff"
    )
    parser.add_argument(
        "--target",
        choices=[target.value for target in Target],
        help="the runtime to write for (default: phi with this project's specs, else paddle)",
    )
    parser.add_argument(
        "--compile-commands",
        type=Path,
        metavar="FILE",
        help="run the commands of this compile_commands.json on the result, and keep what compiles",
    )
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="how many compilers run at once"
    )
    parser.add_argument("--rename-only", action="store_true", help="only rename mkldnn to onednn")


def run(args: argparse.Namespace) -> int:
    if args.jobs < 1:
        raise CommandError(f"--jobs is {args.jobs}; give 1 or more")
    if args.rename_only and args.compile_commands:
        raise CommandError("--rename-only compiles nothing; leave out --compile-commands")
    if args.write:
        settle_killed_runs([*args.sources, *filter(None, [args.yaml])])
    sources = read_sources(args.sources)
    if args.rename_only:
        result = rename(sources, args.sources)
    else:
        specs = load_specs(args.yaml)
        if errors := [item for item in specs.diagnostics if item.severity is Severity.ERROR]:
            print_diagnostics(errors, sys.stderr)
            return EXIT_BAD_CALL
        commands = read_commands(args.compile_commands) if args.compile_commands else []
        target = Target(args.target or target_of(specs))
        result = migrate(sources, specs, target, commands, args.jobs)
    if args.write:
        apply_changes(result.changes)
    if args.json:
        print(as_json(result.outcomes))
    else:
        for change in () if args.write else result.changes:
            sys.stdout.buffer.writelines(unified_diff(change))
        sys.stdout.flush()
        for line in as_text(result.outcomes, with_progress=not args.rename_only):
            print(line, file=sys.stderr)
        changed = count_of(len(result.changes), "file")
        advice = "; --write changes them" if result.changes else ""
        print(
            f"{changed} changed" if args.write else f"{changed} would change{advice}",
            file=sys.stderr,
        )
    is_done = all(outcome.status is Status.MIGRATED for outcome in result.outcomes)
    return EXIT_FINE if is_done else EXIT_FINDINGS
