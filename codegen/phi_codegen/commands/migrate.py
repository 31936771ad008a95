"""Turn legacy OpKernel classes into PHI kernel functions.

Prints a diff, and on standard error what is left for a person to decide. A kernel that cannot be
converted with certainty is left as it is. Give the helper headers too: only given files change,
the specs, which get a draft for each operator that they lack, and the files of a Paddle checkout
that lacks the NPU or MLU context, or the extras of oneDNN's.

With --out it writes whole operators as a plug-in for the installed Paddle, and compiles each.

  phi-kernels migrate paddle/fluid/operators --ops rank_loss,fsp --out revived
  phi-kernels migrate softmax_mkldnn_op.cc --write
  phi-kernels migrate paddle/fluid/operators paddle/phi/ops/compat --yaml paddle/phi/api/yaml
"""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

from phi_codegen.cli import EXIT_BAD_CALL, EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.commands.options import add_yaml_option
from phi_codegen.diagnostics import Severity
from phi_codegen.drift.headers import installed_include_root
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.in_place import apply_changes, settle_killed_runs
from phi_codegen.migrate.changes import unified_diff
from phi_codegen.migrate.findings import Status
from phi_codegen.migrate.plugin.folder import OutFolder
from phi_codegen.migrate.plugin.run import migrate_to_plugin
from phi_codegen.migrate.renaming import rename
from phi_codegen.migrate.report import as_json, as_text
from phi_codegen.migrate.run import migrate, read_sources, refusing_deep_nesting
from phi_codegen.migrate.targets import Target, target_of
from phi_codegen.migrate.verification import read_commands
from phi_codegen.spec import load_specs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", metavar="SOURCE", type=Path, nargs="+", help="C++ files or folders"
    )
    add_yaml_option(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write a plug-in folder, and leave the sources alone",
    )
    parser.add_argument("--ops", metavar="A,B", help="with --out: only these, and their gradients")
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
    if args.out:
        return _write_plugin(args)
    if args.ops is not None:
        raise CommandError("--ops goes with --out")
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


def _write_plugin(args: argparse.Namespace) -> int:
    for option in ("write", "rename_only", "target", "compile_commands"):
        if getattr(args, option):
            raise CommandError(
                f"--{option.replace('_', '-')} is for changing files in place, not --out"
            )
    out, root = OutFolder(args.out), args.out.resolve()
    for path in args.sources:
        if path.resolve().is_relative_to(root):
            raise CommandError(
                f"{args.out} holds {path}, and `build` would compile the legacy code too; "
                "give --out a folder of its own"
            )
    include = installed_include_root()
    if include is None:
        raise CommandError(
            "--out writes for the installed Paddle, and this Python has none; "
            "run `pip install paddlepaddle`"
        )
    specs = load_specs(args.yaml) if args.yaml else None
    if errors := [d for d in specs.diagnostics if d.severity is Severity.ERROR] if specs else []:
        print_diagnostics(errors, sys.stderr)
        return EXIT_BAD_CALL
    ops = list(dict.fromkeys((args.ops or "").replace(",", " ").split()))
    if args.ops is not None and not ops:
        raise CommandError("--ops names no operator")
    sources = [s for s in read_sources(args.sources) if not s.folder.is_relative_to(root)]
    with refusing_deep_nesting():
        outcomes = migrate_to_plugin(sources, ops, specs, include, out, _note)
    if args.json:
        print(as_json(outcomes))
    else:
        print(*as_text(outcomes, with_progress=True), sep="\n", file=sys.stderr)
    for piece in out.kept:
        _note(f"{piece} was edited, and is kept with its operator; delete it to migrate that again")
    count = len(out.operators())
    advice = f"; next: phi-kernels build {shlex.quote(str(args.out))} --target paddle"
    print(f"{args.out} holds {count_of(count, 'operator')}{advice * bool(count)}", file=sys.stderr)
    is_done = all(outcome.status is Status.MIGRATED for outcome in outcomes)
    return EXIT_FINE if is_done and not out.kept else EXIT_FINDINGS


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
