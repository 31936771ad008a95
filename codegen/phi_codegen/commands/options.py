"""What the commands that read specs have in common."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from phi_codegen.cli import EXIT_BAD_CALL, EXIT_FINDINGS, EXIT_FINE
from phi_codegen.diagnostics import Diagnostic, Severity, has_errors
from phi_codegen.excerpts import count_of, print_diagnostics
from phi_codegen.spec import Specs, load_specs
from phi_codegen.spec.log import UNREADABLE_CODES

_MAX_LISTED_WARNINGS = 10


def add_yaml_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--yaml", type=Path, metavar="DIR", help="the spec folder (default: this project's own)"
    )


def add_headers_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--headers",
        type=Path,
        metavar="DIR",
        help="take Paddle's headers from this package, include folder or checkout",
    )


def load_with_inherited_extras(folder: Path | None) -> Specs:
    """Specs that lie beside C++ files are a plug-in's, and may list the built-in extras."""
    if folder and any(path.suffix in (".cc", ".cpp") for path in folder.glob("*")):
        return load_specs(folder, inherited=load_specs().extras)
    return load_specs(folder)


def exit_status(diagnostics: Sequence[Diagnostic]) -> int:
    if any(diagnostic.code in UNREADABLE_CODES for diagnostic in diagnostics):
        return EXIT_BAD_CALL
    return EXIT_FINDINGS if has_errors(diagnostics) else EXIT_FINE


def report_spec_problems(specs: Specs) -> int:
    """Prints the specs' errors, and their warnings if they are few. Returns the exit status."""
    errors = [found for found in specs.diagnostics if found.severity is Severity.ERROR]
    warnings = len(specs.diagnostics) - len(errors)
    if warnings <= _MAX_LISTED_WARNINGS:
        print_diagnostics(specs.diagnostics, sys.stderr)
    else:
        # What was not read bears on every command, so it is always shown.
        unread = [
            found for found in specs.diagnostics if found.code in ("unknown-file", "unknown-key")
        ]
        print_diagnostics([*unread[:_MAX_LISTED_WARNINGS], *errors], sys.stderr)
        print(
            f"note: the specs have {count_of(warnings, 'warning')}; "
            f"`phi-kernels check --yaml {specs.root}` lists them",
            file=sys.stderr,
        )
    return exit_status(errors)
