"""Compiles and links a plug-in, doing only the steps whose inputs have changed."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_kernels.authoring.cuda_compiler import Toolkit
from phi_kernels.plugin_folder import digest
from phi_kernels.plugins import compile_flags

# Precompiling a header costs about as much as reading it twice.
_FEWEST_TO_PRECOMPILE_FOR = 4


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
        preludes: Mapping[Path, Path] | None = None,
    ) -> None:
        """`flags` stand in for those that build against our own runtime. `preludes` gives the
        header that comes before all else in a source."""
        self._preludes = preludes or {}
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
        with self._ready_for(sources) as pool:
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

    def check(self, sources: Sequence[Path], support: Sequence[Path]) -> dict[Path, str]:
        """What the compiler or the linker has against each source, which may use `support`."""

        def link(chosen: Iterable[Path]) -> str:
            command = [*self._driver, *(str(self._object(each)) for each in (*support, *chosen))]
            command += [*self._link_flags, "-fopenmp"]
            library = self._objects / "checked.so"
            return _objection(lambda: self._make(library, library.with_suffix(".stamp"), command))

        with self._ready_for([*support, *sources]) as pool:
            list(pool.map(self._compile, support))
            outputs = pool.map(lambda each: _objection(lambda: self._compile(each)), sources)
            found = dict(zip(sources, outputs, strict=True))
        compiled = [source for source in sources if not found[source]]
        if compiled and link(compiled):
            found |= {source: link([source]) for source in compiled}
        return found

    @contextmanager
    def _ready_for(self, sources: Sequence[Path]) -> Iterator[ThreadPoolExecutor]:
        """A precompiled header has hundreds of megabytes, so it goes when its sources are done."""
        if not self._driver or not shutil.which(self._driver[0]):
            name = "".join(self._driver[:1])
            raise CommandError(
                f"there is no compiler {name!r}; install g++ 12 or later, or set CXX"
            )
        self._objects.mkdir(parents=True, exist_ok=True)
        stale = Counter(self._preludes.get(each) for each in sources if not self._is_compiled(each))
        shared = [
            each for each, count in stale.items() if each and count >= _FEWEST_TO_PRECOMPILE_FOR
        ]
        with ExitStack() as stack:
            for header in set(self._preludes.values()):
                Path(f"{header}.gch").unlink(missing_ok=True)  # A killed build may have left it.
                stack.callback(Path(f"{header}.gch").unlink, missing_ok=True)
            pool = stack.enter_context(ThreadPoolExecutor(len(os.sched_getaffinity(0))))
            list(pool.map(self._precompile, shared))
            yield pool

    def _precompile(self, header: Path) -> None:
        command = [*self._driver, "-x", "c++-header", str(header), *self._compile_flags]
        command += ["-MMD", "-MF", os.devnull]
        self._make(Path(f"{header}.gch"), header.with_suffix(".stamp"), command)

    def _object(self, source: Path) -> Path:
        return self._objects / f"{hashlib.sha256(os.fsencode(source)).hexdigest()[:12]}.o"

    def _command(self, source: Path) -> list[str]:
        command = [*self._driver, "-c", str(source)]
        if source in self._preludes:
            command += ["-fpch-deps", "-include", str(self._preludes[source])]
        command += self._compile_flags
        if source.suffix == ".cu":
            command = [*self._nvcc, "-c", str(source)]
        return [
            *command,
            "-MMD",
            "-MT",
            "object",
            "-MF",
            str(self._object(source).with_suffix(".d")),
        ]

    def _is_compiled(self, source: Path) -> bool:
        target = self._object(source)
        inputs = _prerequisites(target.with_suffix(".d"))
        return _is_current(target, target.with_suffix(".stamp"), self._command(source), inputs)

    def _compile(self, source: Path) -> Path:
        target, command = self._object(source), self._command(source)
        stamp, rule = target.with_suffix(".stamp"), target.with_suffix(".d")
        if not self._is_compiled(source):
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


def _objection(step: Callable[[], object]) -> str:
    try:
        step()
    except CompileError as error:
        return str(error) or "the compiler failed without a message"
    return ""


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
