"""Prints requirements from pyproject.toml: `base` for building and running, or an extra's name."""

import sys
import tomllib
from pathlib import Path

config = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
# An isolated build adds CMake and Ninja by itself where the system lacks them.
base = [*config["build-system"]["requires"], "cmake", "ninja", *config["project"]["dependencies"]]
print(*{"base": base, **config["project"]["optional-dependencies"]}[sys.argv[1]], sep="\n")
