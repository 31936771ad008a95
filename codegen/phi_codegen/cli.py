"""The command line's frame.

A command is a module with `add_arguments(parser)` and `run(args) -> int`. Its docstring is its
`--help` text and ends with an example. Only the chosen command is imported.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

EXIT_FINE = 0
EXIT_FINDINGS = 1
EXIT_BAD_CALL = 2
_EXIT_INTERRUPTED = 130
_EXIT_PIPE_CLOSED = 141


class CommandError(Exception):
    """A wrong call or unreadable input: the message is printed and the exit status is 2."""


class Command(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "gen": Command("phi_codegen.commands.gen", "generate code from operator specs"),
    "list": Command("phi_codegen.commands.list", "list operators, kernels and signatures"),
    "check": Command("phi_codegen.commands.check", "check specs, and C++ kernels against them"),
    "diff": Command("phi_codegen.commands.diff", "show what changed between two spec versions"),
    "migrate": Command("phi_codegen.commands.migrate", "turn OpKernel classes into PHI kernels"),
}


def run(commands: Mapping[str, Command], prog: str, argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog=prog, epilog="Exit status: 0 fine, 1 findings, 2 a wrong call or unreadable input."
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in commands.items():
        subparser = subparsers.add_parser(
            name, help=command.summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if words[:1] == [name]:
            module = importlib.import_module(command.module)
            subparser.description = module.__doc__
            module.add_arguments(subparser)
            subparser.set_defaults(run_command=module.run)
    args = parser.parse_args(words)
    try:
        status: int = args.run_command(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain about the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_PIPE_CLOSED
    except (CommandError, OSError) as error:
        print(f"{prog} {words[0]}: error: {error}", file=sys.stderr)
        return EXIT_BAD_CALL
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return status
