"""Finds nvcc, and the flags that compile and link a plug-in's .cu files."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from phi_codegen.cli import CommandError
from phi_kernels import _native

_BACKEND_LIBRARY = Path(_native.__file__).parent / "lib/libphi_kernels_cuda.so"
# The cuda backend's own, with PTX for later GPUs.
_ARCHITECTURES = (
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
)
_NAMES_AN_ARCHITECTURE = re.compile(r"-(arch|gencode|-gpu-architecture|-generate-code)\b")
_OLDEST_RELEASE = 12  # The first with C++20.


@dataclass(frozen=True)
class Toolkit:
    nvcc: Sequence[str]
    include_flags: Sequence[str]
    link_flags: Sequence[str]

    def command(self, flags: Sequence[str]) -> list[str]:
        """`flags` are the host compiler's."""
        own = shlex.split(os.environ.get("NVCCFLAGS", ""))
        chosen = any(map(_NAMES_AN_ARCHITECTURE.match, own))
        host = shlex.split(os.environ.get("CXX", ""))
        return [
            *self.nvcc,
            *(["-ccbin", host[0]] if len(host) == 1 else []),
            *(f if f.startswith(("-I", "-std", "-O")) else f"-Xcompiler={f}" for f in flags),
            "--expt-relaxed-constexpr",
            "-diag-suppress=3189",  # The headers have a variable named `module`.
            *(() if chosen else _ARCHITECTURES),
            *own,
        ]


def find_toolkit(needed_by: str) -> Toolkit:
    nvcc = shlex.split(os.environ.get("NVCC", "")) or _installed_nvcc()
    if not nvcc or not shutil.which(nvcc[0]):
        missing = f"there is no compiler {nvcc[0]!r}" if nvcc else "nvcc is missing"
        raise CommandError(
            f"{needed_by} needs CUDA, and {missing}; install the CUDA toolkit "
            f"{_OLDEST_RELEASE} or later, or set NVCC or CUDA_HOME"
        )
    found = re.search(r"release (\d+)\.\d+", _output_of([*nvcc, "--version"]))
    if not found or int(found[1]) < _OLDEST_RELEASE:
        what = f"is {found[0]}" if found else "does not say its release"
        raise CommandError(f"{nvcc[0]} {what}; {needed_by} needs CUDA {_OLDEST_RELEASE} or later")
    # Only nvcc knows where its toolkit is: what is on the PATH may be a script that calls it.
    plan = _output_of([*nvcc, "--dryrun", "-c", "-x", "cu", os.devnull])

    def setting(name: str) -> list[str]:
        return shlex.split(" ".join(re.findall(rf"^#\$ {name}=(.*)", plan, re.MULTILINE)[-1:]))

    # The runtime stays the plug-in's own, as the backend's does, and is never unloaded.
    runtime = "-lcudart_static", "-ldl", "-lrt", "-lpthread", "-Wl,-z,nodelete,--exclude-libs,ALL"
    includes = [*setting("INCLUDES"), *setting("SYSTEM_INCLUDES")]
    return Toolkit(nvcc, includes, [*setting("LIBRARIES"), *runtime])


def backend_link_flags(needed_by: str) -> list[str]:
    if not _BACKEND_LIBRARY.exists():
        raise CommandError(
            f"{needed_by} is for the cuda backend, and this phi-kernels was built without that; "
            "install it with -Ccmake.define.PHI_WITH_CUDA=ON"
        )
    return [f"-L{_BACKEND_LIBRARY.parent}", "-lphi_kernels_cuda"]


def refuse_unsafe_paths(paths: Iterable[Path]) -> None:
    """nvcc hands paths to a shell between double quotes, and splits its options at commas."""
    for path in paths:
        if found := re.search(r'[$`"\\,\n]', str(path)):
            raise CommandError(f"nvcc cannot take the {found[0]!r} in {path}; rename or move it")


def _installed_nvcc() -> list[str]:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    places = [f"{home}/bin/nvcc"] if home else ["nvcc", "/usr/local/cuda/bin/nvcc"]
    return [found for place in places if (found := shutil.which(place))][:1]


def _output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr
