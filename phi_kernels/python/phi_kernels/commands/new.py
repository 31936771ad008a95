"""Start a plug-in: a folder with a spec, a kernel, a NumPy reference and a test.

It holds an operator with a gradient and an extra, unless --op or --backend is given.

  phi-kernels new my_op
  phi-kernels new fast_softmax --op softmax
  phi-kernels new my_chip --backend
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from phi_codegen.cli import EXIT_FINE
from phi_kernels.authoring import scaffold
from phi_kernels.commands.options import errors_as_wrong_calls


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="NAME", help="the name, and the new folder")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--op", help="write a kernel for this existing operator")
    kind.add_argument("--backend", action="store_true", help="write a backend called NAME")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    name = args.folder.name
    if args.op is not None:
        files, checked = scaffold.kernel_files(name, args.op), f"--ops {args.op}"
    elif args.backend:
        files, checked = scaffold.backend_files(name), f"--backend {name}"
    else:
        files, checked = scaffold.operator_files(name), f"--ops {name},{name}_grad"
    scaffold.write_folder(args.folder, files)
    folder = shlex.quote(str(args.folder))
    print(f"{args.folder}: {', '.join(name for name in files if name != '.gitignore')}. Next:")
    print(f"  phi-kernels build {folder}")
    print(f"  phi-kernels conform --load {folder} {checked}")
    return EXIT_FINE
