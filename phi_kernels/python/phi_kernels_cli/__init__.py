"""The `phi-kernels` command.

It stands outside phi_kernels, so that the commands on specs and sources load nothing compiled.
"""

from __future__ import annotations

from collections.abc import Sequence

from phi_codegen.cli import COMMANDS, Command, run

RUNTIME_COMMANDS = {
    "doc": Command("phi_kernels.commands.doc", "print the operator reference"),
    "new": Command("phi_kernels.commands.new", "start a plug-in with an operator of your own"),
    "build": Command("phi_kernels.commands.build", "generate and compile a plug-in"),
    "conform": Command("phi_kernels.commands.conform", "check kernels against their references"),
    "run": Command("phi_kernels.commands.run", "run a model on .npy inputs"),
    "inspect": Command(
        "phi_kernels.commands.inspect", "show a model's inputs, outputs and operators"
    ),
    "explain": Command("phi_kernels.commands.explain", "show which kernel serves a call, and why"),
    "bench": Command(
        "phi_kernels.commands.bench", "time kernels and networks beside other libraries"
    ),
    "flags": Command("phi_kernels.commands.flags", "print the compiler flags for a plug-in"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run({**COMMANDS, **RUNTIME_COMMANDS}, prog="phi-kernels", argv=argv)
