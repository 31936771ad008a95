"""Compiles and links a plug-in, doing only the steps whose inputs have changed."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_kernels.authoring.cuda_compiler import Toolkit
from phi_kernels.plugin_folder import digest
from phi_kernels.plugins import compile_flags


class CompileError(Exception):
    """Holds what the compiler printed."""


class Compiler:
    def __init__(
        self,
        objects: Path,
        includes: Sequence[Path],
        onednn: bool,
        cuda: Toolkit | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        """`flags` stand in for those that build against our own runtime."""
        flags = flags or compile_flags(onednn=onednn)
        self._objects, self._cuda = objects, cuda
        self._driver = shlex.split(os.environ.get("CXX") or "g++")
        self._link_flags = [flag for flag in flags if flag.startswith(("-L", "-l", "-shared"))]
        shared = [
            *(f"-I{folder}" for folder in includes),
            *(flag for flag in flags if flag not in self._link_flags),
            "-Wall",
        ]
        self._nvcc = cuda.command(shared) if cuda else []
        self._compile_flags = [
            *shared,
            *(cuda.include_flags if cuda else ()),
            *shlex.split(os.environ.get("CXXFLAGS", "")),
        ]
        # A function that the spec names and nothing defines fails here, not at load.
        self._link_flags += ["-Wl,-z,defs", *shlex.split(os.environ.get("LDFLAGS", ""))]
        self.compiled: list[Path] = []
        self.warnings: list[str] = []

    def build(
        self,
        sources: Sequence[Path],
        library: Path,
        link_flags: Sequence[str] = (),
        with_cuda_runtime: bool = False,
    ) -> None:
        if not self._driver or not shutil.which(self._driver[0]):
            name = "".join(self._driver[:1])
            raise CommandError(
                f"there is no compiler {name!r}; install g++ 12 or later, or set CXX"
            )
        self._objects.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            started = pool.map(self._compile, sources)
            objects = [next(started) for _ in progress.counted(sources, "compiling files")]
        command = [*self._driver, *map(str, objects), *link_flags, *self._link_flags]
        if self._cuda and (with_cuda_runtime or any(path.suffix == ".cu" for path in sources)):
            command += self._cuda.link_flags
        stamp = self._objects / f"{library.name}.stamp"
        if not _is_current(library, stamp, command, objects):
            with progress.step("linking"):
                self._make(library, stamp, command)
            stamp.write_text(_fingerprint(command, objects))

    def _compile(self, source: Path) -> Path:
        unique = hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
        target = self._objects / f"{unique}.o"
        stamp, rule = target.with_suffix(".stamp"), target.with_suffix(".d")
        command = [*self._driver, "-c", str(source), *self._compile_flags]
        if source.suffix == ".cu":
            command = [*self._nvcc, "-c", str(source)]
        command += ["-MMD", "-MT", "object", "-MF", str(rule)]
        if not _is_current(target, stamp, command, _prerequisites(rule)):
            before = digest(source)
            self._make(target, stamp, command)
            self.compiled.append(source)
            if digest(source) == before:
                stamp.write_text(_fingerprint(command, _prerequisites(rule)))
        return target

    def _make(self, target: Path, stamp: Path, command: list[str]) -> None:
        """The old file stays until the new one is whole, and a process may go on using it."""
        stamp.unlink(missing_ok=True)
        unfinished = target.with_suffix(".part")
        done = subprocess.run(
            [*command, "-o", str(unfinished)], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            unfinished.unlink(missing_ok=True)
            raise CompileError(done.stdout + done.stderr)
        self.warnings.append(done.stderr)
        unfinished.replace(target)


def _prerequisites(rule: Path) -> list[Path]:
    """The files in a rule that the compiler wrote for make."""
    if not rule.exists():
        return []
    text = os.fsdecode(rule.read_bytes()).replace("\\\n", " ").partition(":")[2]
    words = re.findall(r"(?:\\.|\S)+", text)
    return [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]


def _fingerprint(command: Sequence[str], inputs: Iterable[Path]) -> str:
    # A file that cannot be read matches no earlier fingerprint.
    digests = [digest(path) if path.is_file() else os.urandom(8).hex() for path in inputs]
    return hashlib.sha256(ascii([command, digests]).encode()).hexdigest()


def _is_current(target: Path, stamp: Path, command: Sequence[str], inputs: list[Path]) -> bool:
    return target.exists() and stamp.exists() and stamp.read_text() == _fingerprint(command, inputs)
