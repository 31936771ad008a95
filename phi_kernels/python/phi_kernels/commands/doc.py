"""Print the operator reference, which is generated from the specs.

It has each operator's Python signature and meaning, and a table of the extras. A file or a pipe
gets Markdown.

  phi-kernels doc conv2d pool2d
  phi-kernels doc extras
  phi-kernels doc > operators.md
"""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import textwrap
from pathlib import Path

from phi_codegen.cli import EXIT_FINE, CommandError
from phi_codegen.diagnostics import did_you_mean, quote
from phi_kernels import _native

_WIDEST = 100
_CODE_OR_TABLE = (" ", "|")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="OP", help="operators, or `extras` (default: everything)"
    )


def run(args: argparse.Namespace) -> int:
    reference = (Path(_native.__file__).parent / "docs/operators.md").read_text("utf-8")
    _, *sections = re.split(r"(?m)^(?=## )", reference)
    by_name = {section.split()[1].lower(): section.strip() for section in sections}
    forms = re.findall(r"(?m)^`phi\.(\w+)_` works in place", reference)
    by_name.update({f"{name}_": by_name[name] for name in forms})
    for name in args.names:
        if name not in by_name:
            advice = did_you_mean(name, by_name, "leave it out to print them all")
            raise CommandError(f"no operator is named {quote(name)}; {advice}")
    text = "\n\n".join(by_name[name] for name in args.names) or reference.strip()
    print(_for_reading(text) if sys.stdout.isatty() else text)
    return EXIT_FINE


def _for_reading(markdown: str) -> str:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    lines = re.sub(r"\\(.)", r"\1", markdown).split("\n")
    return "\n".join(
        line if line.startswith(_CODE_OR_TABLE) else textwrap.fill(line, width) for line in lines
    )
