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

_DETAILS = """\
--out writes:
  ops.yaml, backward.yaml   entries from the OpMaker and the gradient maker. An extra that the code
                            reads is an argument, and an int that holds a dtype is a DataType
  op_compat.yaml            the legacy names
  NAME.cc                   InferMeta, the kernels, and copies of the helpers that they name
  NAME.*.partial            a partial operator, as far as it got; the build ignores these
  NAME_grad.cc.partial      NAME.cc with a gradient that did not compile, and was left out

  --yaml adds the attributes that a tree has moved from its OpMakers to op_compat. If one of
  Paddle's helpers has changed or gone, the legacy tree's is copied. An output has the dtype that
  the kernel allocates, and sizes of -1 if it takes them from data; each call is checked against
  that. A long run writes 16 operators at a time, and after Ctrl-C prints the --ops that are left.

pairing names:
  A legacy name is paired with a parameter by the argument mapping in phi/ops/compat, by op_compat,
  by the OpMaker's order if both lists have one length, or by its spelling (X is x, Out@GRAD is
  out_grad, ksize is kernel_size). The kernel is left if name and position disagree, if only the
  order tells two names of one type apart, or if an extra stands in a parameter's place. Except for
  oneDNN, an attribute that no OpMaker or SetAttr names counts as absent, and so does an input that
  the gradient maker never sets.

helpers:
  A helper that takes ctx gets an overload. The old one goes once no file that was given, or is in
  its folder or in fluid/operators, needs it. One from a header that was not given is copied. A
  kernel is left if it reaches a helper that is virtual, recursive or not found, or that hands out a
  reference to an attribute; if a macro or a [=] lambda uses ctx; or if nothing calls a member.

drafts:
  They go to the --yaml folder, so without it the kernel is partial. An in-place inferer becomes
  `inplace`, GetExpectedKernelType `data_type`, and GetKernelTypeForVar `data_transform`. The
  argument mapping is added to the operator's file. A name that a later operator took becomes
  legacy_NAME; give phi/core/compat/op_utils.h, so that it leaves deprecated_op_names.

--target:
  For paddle, a kernel is left if it reads an extra that its context cannot carry; extra inputs are
  not added to OneDNNContext, since no executor would convert their layout. For phi, inputs are
  row-major, and errors::Unimplemented passes a call on. A kernel is then left if it needs more of
  Paddle than phi/compat has, such as phi::funcs, mem_desc or ShareDataWith.

--write:
  It keeps encodings, line ends and modes. While it writes, .phi-kernels-journal.json (version 1)
  lists the changes, and a hidden copy of each old text lies beside its file.

--json prints one object for each registration of each class:
  file, line, class    where it is; class is null for a function that loses an extra
  op, kernel, backend  the legacy operator, and the PHI kernel that it becomes
  status               migrated, the only kind that is written; partial; or skipped, if there is no
                       operator to convert to
  compiled             whether a compiler accepted it; one that no command reaches stays migrated
  code                 the new function and the converted members, as far as it got
  todo, notes          "file:line:column: reason" for each obstacle; remarks
  extras               what the kernel and its helpers read from the context
  draft                YAML entries, if the specs lack the operator

--rename-only:
  It renames the types, variables and macros that the given files declare, the files, the folders
  inside the given ones, and their includes. It spares strings, flags, PADDLE_WITH_MKLDNN, a
  registration's MKLDNN and build files. A name stays, and is reported, if it is declared elsewhere
  or a file that was not given needs it.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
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
