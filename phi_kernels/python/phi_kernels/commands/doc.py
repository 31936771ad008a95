"""Print the operator reference, which is generated from the specs, as Markdown.

It has each operator's Python signature and meaning, and a table of the extras.

  phi-kernels doc conv2d pool2d
  phi-kernels doc extras
  phi-kernels doc > operators.md
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from phi_codegen.cli import EXIT_FINE, CommandError
from phi_codegen.diagnostics import did_you_mean, quote
from phi_kernels import _native


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="OP", help="operators, or `extras` (default: everything)"
    )


def run(args: argparse.Namespace) -> int:
    reference = (Path(_native.__file__).parent / "docs/operators.md").read_text("utf-8")
    _, *sections = re.split(r"(?m)^(?=## )", reference)
    by_name = {section.split()[1].lower(): section.strip() for section in sections}
    for name in args.names:
        if name not in by_name:
            advice = did_you_mean(name, by_name, "leave it out to print them all")
            raise CommandError(f"no operator is named {quote(name)}; {advice}")
    print("\n\n".join(by_name[name] for name in args.names) or reference.strip())
    return EXIT_FINE
