"""The command line's frame.

A command is a module with `add_arguments(parser)` and `run(args) -> int`. Its docstring is its
`--help` text and ends with an example. Only the chosen command is imported.
"""

from __future__ import annotations

import argparse
import importlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import NamedTuple, NoReturn

from phi_codegen import progress
from phi_codegen.diagnostics import did_you_mean, printable, quote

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
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    if not words or words[0] not in commands:
        _answer_without_command(commands, prog, words)
    try:
        module = importlib.import_module(commands[words[0]].module)
        args = _parse(module, f"{prog} {words[0]}", words[1:])
        with progress.on_terminal():
            status: int = module.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain about the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_PIPE_CLOSED
    except (CommandError, OSError) as error:
        message = "\n".join(map(printable, _described(error).split("\n")))
        print(f"{prog} {words[0]}: error: {message}", file=sys.stderr)
        return EXIT_BAD_CALL
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return status


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and not error.filename2:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _answer_without_command(
    commands: Mapping[str, Command], prog: str, words: Sequence[str]
) -> NoReturn:
    """With the help, the version or an error."""
    listing = "".join(f"\n  {name:9}{command.summary}" for name, command in commands.items())
    parser = argparse.ArgumentParser(
        prog=prog,
        usage="%(prog)s [--version] COMMAND ...",
        description=f"commands:{listing}",
        epilog=f"Each command has help of its own, with examples:\n\n  {prog} check --help\n\n"
        "Exit status: 0 fine, 1 findings, 2 a wrong call or unreadable input.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    if parser.parse_known_args(words[:1])[0].version:
        print("phi-kernels", _version())
        parser.exit()
    if not words:
        parser.exit(EXIT_BAD_CALL, parser.format_help())
    advice = did_you_mean(words[0], commands, f"start with one of {', '.join(commands)}")
    parser.error(f"{quote(words[0])} is not a command; {advice}")


def _version() -> str:
    from importlib import metadata

    found = (metadata.distributions(name=name) for name in ("phi-kernels", "phi-codegen"))
    return next((each.version for named in found for each in named), "unbuilt")


def _parse(command: ModuleType, prog: str, words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=prog, description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    # Options may stand between the operands, but argparse then loses the meaning of "--".
    parse = parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args
    args, unknown = parse(words)
    if unknown:
        word = next((word for word in unknown if word.startswith("-")), unknown[0])
        options = re.findall(r"--[\w-]+", parser.format_usage()) if word.startswith("-") else []
        advice = did_you_mean(word.partition("=")[0], options, "--help has examples")
        parser.error(f"unrecognized argument {quote(word)}; {advice}")
    return args
