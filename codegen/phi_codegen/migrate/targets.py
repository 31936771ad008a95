"""The two runtimes that migrated code can be written for."""

from __future__ import annotations

from enum import StrEnum

from phi_codegen.spec import Specs


class Target(StrEnum):
    PADDLE = "paddle"
    PHI = "phi"  # phi-kernels' own


def target_of(specs: Specs) -> Target:
    """Only this project's specs have an extras.yaml."""
    return Target.PHI if specs.extras else Target.PADDLE
