"""Print the compiler flags for a plug-in.

They go after the sources. `phi-kernels build` needs none of this.

  g++ my_kernel.cc -o my_kernel.so $(phi-kernels flags --onednn)
"""

from __future__ import annotations

import argparse
import shlex

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINE
from phi_kernels.commands.options import errors_as_wrong_calls


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--onednn", action="store_true", help="the plug-in calls oneDNN")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    print(shlex.join(phi.compile_flags(onednn=args.onednn)))
    return EXIT_FINE
