"""Check operator specs, and check C++ kernels against them or against Paddle's headers.

Without SOURCE, the specs themselves are checked. With SOURCE, each registered kernel's parameters
are compared with the reference, and each custom operator (PD_BUILD_OP) with its functions and with
Paddle's headers. Nothing is compiled, and Paddle is not imported.

  phi-kernels check --yaml my_specs
  phi-kernels check --paddle --fix backends/npu/kernels
  phi-kernels check my_custom_ops
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phi_codegen.cli import EXIT_FINDINGS, CommandError
from phi_codegen.commands.options import (
    add_headers_option,
    add_yaml_option,
    exit_status,
    load_with_inherited_extras,
)
from phi_codegen.cpp import SourceSet, find_sources
from phi_codegen.cpp.sources import tracked_sources
from phi_codegen.diagnostics import Diagnostic, Location, Severity, has_errors, in_file_order
from phi_codegen.drift import Verdict, check_sources, findings
from phi_codegen.drift.coverage import backend_table, kernel_table, operator_table
from phi_codegen.drift.custom_ops import OpVerdict, check_operators, has_api, missing_apis
from phi_codegen.drift.fix import apply_fixes, plan_fixes
from phi_codegen.drift.formats import RULES, as_json, as_sarif
from phi_codegen.drift.headers import (
    describe_headers,
    installed_include_root,
    reference_from_headers,
    require_include_root,
)
from phi_codegen.drift.reference import Reference, reference_from_specs
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.in_place import settle_killed_runs
from phi_codegen.spec.layout import find_spec_dir

_SHORT_TABLE = 40

_DETAILS = """\
what is read:
  Kernels are registered by PD_REGISTER_KERNEL and its PLUGIN, BUILTIN, GENERAL and FOR_ALL forms,
  by PD_BUILD_PHI_KERNEL, or by any PD_ macro with REGISTER and KERNEL in its name that takes a
  name, a backend, a layout and a function. Macros of the same file are expanded, and so are those
  of headers whose names are in capitals or contain KERNEL or REGISTER. A header is looked for from
  each folder above the including file, and then among the sources. Sources in UTF-16 or UTF-32 are
  an `encoding` error.

  Every branch of an #if is read, except what `#if 0` or `#if 1` turns off, in up to 16 combinations
  of macros. Where they give several functions, or the specs several definitions, one match is
  enough. Paddle's headers hold no registrations, so there a kernel is paired with its function by
  name. Parameters of one type count as moved if their names trade places.

custom operators:
  Wrappers such as PD_BUILD_STATIC_OP are expanded. Names must be string literals, bare or in Vec,
  Optional, Grad and New. A kernel returns the outputs that are not in place, or all of them; shape
  and dtype functions return only the former. Results are counted only where a `return` lists them
  in braces. A missing-api is only a warning under an #if that tests more than CUDA or HIP, and is
  not looked for in a file that includes Paddle Inference or Lite. A checkout lacks the generated
  api.h, so it gives apis-unchecked.

--fix:
  Names are compared without case, underscores and a final _t. An added parameter whose name the
  body or a macro has taken gets a trailing underscore. It counts as unused on purpose if it is
  [[maybe_unused]], UNUSED, __attribute__((unused)), unnamed or cast to void. A function is left if:
  - its body uses a parameter that must go, or holds an #include;
  - a type must change, and the body takes the parameter's address, size or data(), uses it while
    it changes between integer, unsigned, floating and bool, or compares what becomes a Scalar;
  - a type must narrow, and the body does more than pass the parameter to a plain function;
  - other code calls, instantiates, specialises or points to it; calls are fine if types only widen;
  - a registration's InputAt, AttributeAt or OutputAt would mean another parameter, or the function
    also serves a kernel that has other parameters or is not checked;
  - a declaration, an overload or another branch of an #if disagrees with it and with the reference;
  - a macro writes its parameters, an #if stands among them, or a default would no longer be last;
  - it is not found, or a file that declares it is read-only or not among the sources;
  - the reference gives the kernel two signatures.

--json:
  An array of {file, line, column, kernel, severity, code, message, reference}. kernel is null for a
  finding about no one kernel.

codes for specs:
  A file that cannot be read (status 2): encoding, yaml-syntax, yaml-limit.
  A value that cannot be read: syntax, unknown-type, bad-name, bad-default, bad-value, missing-key.
  A mistake, which in Paddle's own specs is a warning: misspelt-key, misplaced-key, duplicate-key,
  duplicate-op, duplicate-name, missing-op, unknown-name, default-type, argument-order, tag-count,
  kernel-conflict, backward-mismatch, extra-shadows-argument.
  Something new, which is a warning: unknown-key, unknown-file.

codes for sources:
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS + "\n".join(f"  {code:20}{text}" for code, text in RULES.items())
    parser.add_argument(
        "sources", nargs="*", type=Path, metavar="SOURCE", help="C++ files or folders"
    )
    reference = parser.add_mutually_exclusive_group()
    add_yaml_option(reference)
    reference.add_argument(
        "--paddle", action="store_true", help="compare with the installed Paddle's headers"
    )
    add_headers_option(reference)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the findings as a JSON array")
    output.add_argument("--sarif", action="store_true", help="print the findings as SARIF 2.1.0")
    output.add_argument(
        "--coverage",
        action="store_true",
        help=f"list every kernel's dtypes, even if there are over {_SHORT_TABLE}",
    )
    parser.add_argument(
        "--fix", action="store_true", help="rewrite drifted parameter lists, where that is safe"
    )
    parser.add_argument("--renames", action="store_true", help="also note renamed parameters")
    parser.add_argument("--strict", action="store_true", help="exit with status 1 on warnings too")
    parser.add_argument(
        "--allow-empty",
        action="store_true",
        help="pass even if no registration was checked, as a hook on changed files must",
    )
    parser.add_argument(
        "--in-repository",
        action="store_true",
        help="look for headers and declarations in all the files that git tracks",
    )


def run(args: argparse.Namespace) -> int:
    if not args.sources and (args.paddle or args.headers or args.fix):
        raise CommandError(
            "--paddle, --headers and --fix work on C++; name a SOURCE file or folder"
        )
    if args.fix:
        settle_killed_runs(args.sources)
    try:
        paths = find_sources(args.sources)
    except CommandError as error:
        if any(map(find_spec_dir, args.sources)):
            raise CommandError(f"{error}; to check specs, give their folder as --yaml") from None
        raise
    found: list[Diagnostic] = []
    if args.paddle or args.headers:
        reference = reference_from_headers(require_include_root(args.headers))
    else:
        specs = load_with_inherited_extras(args.yaml)
        reference = reference_from_specs(specs)
        checked = count_of(len(specs.definitions), "definition")
        # Paddle's own mistakes would bury what a kernel author can mend.
        errors_only = bool(paths) and reference.is_paddle_yaml
        found += [
            item for item in specs.diagnostics if item.severity is Severity.ERROR or not errors_only
        ]
    verdicts: list[Verdict] = []
    operators: list[OpVerdict] = []
    against = str(reference)
    if paths:
        sources, verdicts = _check_kernels(args, paths, reference, found)
        headers = reference.root if reference.from_headers else installed_include_root()
        operators = _check_operators(args, sources, headers, found)
        every: list[Verdict | OpVerdict] = [*verdicts, *operators]
        total = len(every)
        if not any(each.is_checked for each in every):
            found.append(_nothing_checked(args, paths, total))
        if operators:
            rules = "Paddle's rules for custom operators"
            if headers and has_api(headers) and not (verdicts and reference.from_headers):
                rules += f" and {describe_headers(headers)}"
            against = f"{against}, and {rules}" if verdicts else rules
        checked = f"{count_of(total, 'registration')} in {count_of(len(paths), 'file')} against"
    else:
        checked += " of"
    _print_findings(args, found, verdicts, operators, against)
    counts = Counter(item.severity for item in found)
    print(
        f"checked {checked} {against}: {count_of(counts[Severity.ERROR], 'error')}, "
        f"{count_of(counts[Severity.WARNING], 'warning')}",
        file=sys.stderr if args.json or args.sarif else sys.stdout,
    )
    return exit_status(found) or (EXIT_FINDINGS if args.strict and counts[Severity.WARNING] else 0)


def _check_kernels(
    args: argparse.Namespace, paths: Sequence[str], reference: Reference, found: list[Diagnostic]
) -> tuple[SourceSet, list[Verdict]]:
    around = tracked_sources() if args.in_repository else []
    sources = SourceSet(paths, around)
    verdicts = check_sources(sources, reference)
    if args.fix and has_errors(found):
        print("nothing is rewritten while the specs have errors", file=sys.stderr)
    elif args.fix:
        fixes = plan_fixes(sources, verdicts)
        apply_fixes(fixes)
        found += fixes.notes
        if fixes.edits:
            sources = SourceSet(paths, around)
            verdicts = check_sources(sources, reference)
    found += findings(sources, verdicts, renames=args.renames)
    return sources, verdicts


def _check_operators(
    args: argparse.Namespace, sources: SourceSet, headers: Path | None, found: list[Diagnostic]
) -> list[OpVerdict]:
    operators = check_operators(sources)
    own = [*missing_apis(sources, headers), *(item for op in operators for item in op.diagnostics)]
    for builder in (op.builder for op in operators if args.fix and op.drifts):
        message = f"{builder.title}: not rewritten, because either side of an error can be right"
        own.append(Diagnostic(builder.location, Severity.NOTE, "not-fixed", message, builder.title))
    found += in_file_order(own)
    return operators


def _nothing_checked(args: argparse.Namespace, paths: Sequence[str], total: int) -> Diagnostic:
    message = "nothing was checked: " + (
        f"the warnings say why {count_of(total, 'registration')} could not be"
        if total
        else "the sources have no PD_REGISTER_KERNEL, PD_BUILD_OP or the like"
    )
    if args.allow_empty:
        return Diagnostic(Location(paths[0]), Severity.NOTE, "nothing-checked", message)
    message += "; give the files that register, or pass --allow-empty if none need to"
    return Diagnostic(Location(paths[0]), Severity.ERROR, "nothing-checked", message)


def _print_findings(
    args: argparse.Namespace,
    found: Sequence[Diagnostic],
    verdicts: Sequence[Verdict],
    operators: Sequence[OpVerdict],
    reference: str,
) -> None:
    if args.json or args.sarif:
        print((as_json if args.json else as_sarif)(found, reference))
        return
    print_diagnostics(found, sys.stdout)
    if operators:
        print(f"\n{operator_table(operators)}", end="\n" if verdicts else "\n\n")
    if not verdicts:
        return
    if args.coverage or len({verdict.registration.kernel for verdict in verdicts}) <= _SHORT_TABLE:
        print(f"\n{kernel_table(verdicts)}\n\n{backend_table(verdicts)}\n")
    else:
        print(f"\n{backend_table(verdicts)}\n(--coverage lists each kernel's dtypes)\n")
