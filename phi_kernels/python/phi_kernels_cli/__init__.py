"""The `phi-kernels` command.

It stands outside phi_kernels, so that the commands on specs and sources load nothing compiled.
"""

from __future__ import annotations

from collections.abc import Sequence

from phi_codegen.cli import COMMANDS, Command, run

RUNTIME_COMMANDS = {
    "conform": Command("phi_kernels.commands.conform", "compare a backend's kernels with cpu's"),
    "explain": Command("phi_kernels.commands.explain", "show which kernel serves a call, and why"),
    "bench": Command("phi_kernels.commands.bench", "time kernels and a network beside PyTorch"),
    "flags": Command("phi_kernels.commands.flags", "print the compiler flags for a plug-in"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run({**COMMANDS, **RUNTIME_COMMANDS}, prog="phi-kernels", argv=argv)
