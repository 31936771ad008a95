"""Prints requirements from pyproject.toml.

`base` is for building and running, `gpu` for benchmarks/run_on_gpu.sh, and any other name an extra.
"""

import sys
import tomllib
from pathlib import Path

config = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
# An isolated build adds CMake and Ninja by itself where the system lacks them.
base = [*config["build-system"]["requires"], "cmake", "ninja", *config["project"]["dependencies"]]
gpu = [each for each in base if not each.startswith(("onednn", "patchelf"))] + ["pytest"]
groups = {"base": base, "gpu": gpu, **config["project"]["optional-dependencies"]}
print(*groups[sys.argv[1]], sep="\n")
