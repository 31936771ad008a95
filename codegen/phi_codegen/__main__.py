"""The commands that need nothing compiled: `phi-codegen`, and `python -m phi_codegen`."""

import sys

from phi_codegen.cli import COMMANDS, run


def main(prog: str = "phi-codegen") -> int:
    return run(COMMANDS, prog)


if __name__ == "__main__":
    sys.exit(main("python -m phi_codegen"))
