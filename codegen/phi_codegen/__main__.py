"""`python -m phi_codegen`: the commands that need nothing compiled. The build runs this."""

import sys

from phi_codegen.cli import COMMANDS, run

sys.exit(run(COMMANDS, prog="python -m phi_codegen"))
