"""Prints requirements from pyproject.toml.

`base` is for building and running, `gpu` for benchmarks/run_on_gpu.sh, `lowest` for running on the
oldest versions that are allowed, and any other name an extra.
"""

import sys
import tomllib
from pathlib import Path

config = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
running = config["project"]["dependencies"]
# An isolated build adds CMake and Ninja by itself where the system lacks them.
gpu = [*config["build-system"]["requires"], "cmake", "ninja", *running]
groups = {
    "base": [*gpu, *config["tool"]["scikit-build"]["build"]["requires"]],
    "gpu": [*gpu, "pytest", "pytest-xdist"],
    "lowest": [each.replace(">=", "==") for each in running],
    **config["project"]["optional-dependencies"],
}
print(*groups[sys.argv[1]], sep="\n")
