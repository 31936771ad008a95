"""Show what changed for kernel authors between two versions of the specs or of Paddle's headers.

OLD and NEW are each a spec folder, a Paddle checkout, or Paddle's package or include folder. With
SOURCE, only the kernels registered there are shown. A breaking change gives exit status 1.

  phi-kernels diff old/paddle/phi/api/yaml new/paddle/phi/ops/yaml
  phi-kernels diff old/paddle/phi/ops/yaml .venv/lib/python3.11/site-packages/paddle backends/npu
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE, CommandError
from phi_codegen.commands.options import exit_status
from phi_codegen.cpp import SourceSet, find_sources
from phi_codegen.diagnostics import Severity
from phi_codegen.drift import Verdict, check_sources
from phi_codegen.drift.changes import Change, signature_changes, value_changes
from phi_codegen.drift.headers import find_include_root, reference_from_headers
from phi_codegen.drift.reference import Reference, loose_name, reference_from_specs
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.spec import Specs, load_specs
from phi_codegen.spec.layout import find_spec_dir

_DETAILS = """\
Two spec folders also give changed defaults and extras. Specs against headers give only the kernels
that both have. --json prints an array of {kernel, code, breaking, message, file, line, old, new}.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
    parser.add_argument("old", type=Path, metavar="OLD", help="the version that the kernels follow")
    parser.add_argument("new", type=Path, metavar="NEW", help="the version to move to")
    parser.add_argument(
        "sources", nargs="*", type=Path, metavar="SOURCE", help="C++ files or folders"
    )
    parser.add_argument("--json", action="store_true", help="print the changes as a JSON array")


def run(args: argparse.Namespace) -> int:
    paths = find_sources(args.sources)
    (old, old_specs), (new, new_specs) = _load(args.old), _load(args.new)
    errors = [
        found
        for specs in (old_specs, new_specs)
        for found in (specs.diagnostics if specs else ())
        if found.severity is Severity.ERROR
    ]
    if errors:
        print_diagnostics(errors, sys.stderr)
        return exit_status(errors)
    changes = list(signature_changes(old, new))
    if old_specs and new_specs:
        changes += value_changes(old_specs, new_specs)
    if paths:
        changes = _touching(changes, check_sources(SourceSet(paths), new))
    changes.sort(key=lambda change: change.kernel)
    if args.json:
        print(json.dumps([_row(change, old, new) for change in changes], indent=1))
    else:
        for change in changes:
            prefix = f"{change.location}: " if paths else ""
            print(
                f"{prefix}{'breaking' if change.breaking else 'note'}: {change.kernel}: "
                f"{change.message}"
            )
    broken = {change.kernel for change in changes if change.breaking}
    print(
        f"from {old} to {new}: {count_of(len(changes), 'change')}, breaking "
        f"{count_of(len(broken), 'kernel')}",
        file=sys.stderr if args.json else sys.stdout,
    )
    return EXIT_FINDINGS if broken else EXIT_FINE


def _load(folder: Path) -> tuple[Reference, Specs | None]:
    if find_spec_dir(folder):
        specs = load_specs(folder)
        return reference_from_specs(specs), specs
    if root := find_include_root(folder):
        return reference_from_headers(root), None
    problem = (
        "holds neither operator specs nor Paddle's kernel headers"
        if folder.is_dir()
        else "is not a folder"
    )
    raise CommandError(f"{folder} {problem}")


def _touching(changes: Sequence[Change], verdicts: Sequence[Verdict]) -> list[Change]:
    """Each change once for each registration of its kernel, unless that has already followed it."""
    by_kernel: dict[str, list[Change]] = {}
    for change in changes:
        by_kernel.setdefault(loose_name(change.kernel), []).append(change)
    return [
        replace(change, kernel=verdict.registration.kernel, location=verdict.location)
        for verdict in verdicts
        for change in by_kernel.get(loose_name(verdict.registration.kernel), ())
        if not (verdict.agrees and change.code.startswith(("parameter-", "kernel-")))
    ]


def _row(change: Change, old: Reference, new: Reference) -> dict[str, object]:
    return {
        "kernel": change.kernel,
        "code": change.code,
        "breaking": change.breaking,
        "message": change.message,
        "file": change.location.file,
        "line": change.location.line,
        "old": str(old),
        "new": str(new),
    }
