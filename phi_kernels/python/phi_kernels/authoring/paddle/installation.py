"""Finds Paddle, and what its headers need and its wheel lacks."""

from __future__ import annotations

import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.drift.headers import installed_include_root

EIGEN_PACKAGE, EIGEN_VERSION = "cmeel-eigen", "3.4.1"
_EIGEN_IN_PACKAGE = "cmeel.prefix/include/eigen3"
_SYSTEM_EIGEN = ("/usr/local/include/eigen3", "/usr/include/eigen3")
_OLDEST = (3, 3)


@dataclass(frozen=True)
class Paddle:
    """It is not imported, which would take seconds."""

    include: Path
    version: str

    @classmethod
    def installed(cls) -> Paddle:
        include = installed_include_root()
        if include is None:
            raise CommandError(
                "--target paddle needs Paddle and its headers, and this Python has none; "
                "run `pip install paddlepaddle`"
            )
        about = include.parent / "version/__init__.py"
        text = about.read_text() if about.is_file() else ""
        found = re.search(r"""^full_version\s*=\s*['"]((\d+)\.(\d+)[\w.+-]*)['"]""", text, re.M)
        if not found or (0, 0) < (int(found[2]), int(found[3])) < _OLDEST:
            version = found[1] if found else "of an unknown version"
            raise CommandError(f"--target paddle needs Paddle 3.3 or later, and this is {version}")
        return cls(include, found[1])

    @property
    def libs(self) -> Path:
        return self.include.parent / "libs"

    def infer_meta_headers(self) -> dict[str, str]:
        """The header of each of Paddle's InferMeta functions."""
        return {
            name: header.relative_to(self.include).as_posix()
            for header in sorted(self.include.glob("paddle/phi/infermeta/*.h"))
            for name in re.findall(r"\bvoid\s+(\w+)\(", header.read_text(errors="replace"))
        }

    def blas_library(self) -> str:
        names = sorted(path.name for path in self.libs.glob("libopenblas*"))
        return names[0] if names else "libmklml_intel.so"


def find_eigen() -> Path:
    """The folder that holds Eigen/. If there is none, pip puts one in the user's cache."""
    if chosen := os.environ.get("EIGEN3_INCLUDE_DIR"):
        if not _is_eigen(Path(chosen)):
            raise CommandError(f"EIGEN3_INCLUDE_DIR is {chosen}, which does not hold Eigen 3.4")
        return Path(chosen).resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phi-kernels"
    cached = cache / f"{EIGEN_PACKAGE}-{EIGEN_VERSION}"
    packages = importlib.metadata.distributions(name=EIGEN_PACKAGE)
    candidates = [
        *(Path(str(package.locate_file(_EIGEN_IN_PACKAGE))) for package in packages),
        cached / _EIGEN_IN_PACKAGE,
        *map(Path, _SYSTEM_EIGEN),
    ]
    return next(filter(_is_eigen, candidates), None) or _install_eigen(cached)


def _is_eigen(folder: Path) -> bool:
    macros = folder / "Eigen/src/Core/util/Macros.h"
    return (
        (folder / "unsupported/Eigen/CXX11/Tensor").is_file()
        and macros.is_file()
        and b"#define EIGEN_MAJOR_VERSION 4" in macros.read_bytes()
    )


def _install_eigen(target: Path) -> Path:
    requirement = f"{EIGEN_PACKAGE}=={EIGEN_VERSION}"
    print(
        f"note: Paddle's headers need Eigen; installing {requirement} in {target}", file=sys.stderr
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as staging, progress.step("installing"):
        unfinished = Path(staging, "package")
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-input"]
        command += ["--only-binary=:all:", "--target", str(unfinished), requirement]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = "".join(done.stderr.strip().splitlines()[-1:])
            raise CommandError(
                f"pip could not install Eigen ({reason}); install {requirement}, or set "
                "EIGEN3_INCLUDE_DIR to the headers of Eigen 3.4"
            )
        if not _is_eigen(target / _EIGEN_IN_PACKAGE):  # Another build may have been quicker.
            if target.exists():
                target.rename(Path(staging, "damaged"))
            unfinished.rename(target)
    return target / _EIGEN_IN_PACKAGE
