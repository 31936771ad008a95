"""A set of C++ files, with the headers that they include and that can be found on disk."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.cpp.macros import Macro
from phi_codegen.cpp.registrations import Registration
from phi_codegen.cpp.scanner import scan
from phi_codegen.cpp.source_file import FunctionHead, SourceFile, encoding_problem

SUFFIXES = (
    ".cc",
    ".cpp",
    ".cxx",
    ".c++",
    ".cu",
    ".mm",
    ".kps",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".cuh",
    ".hip",
    ".inl",
    ".inc",
)
_MAX_NESTED_SCANS = 8
# A macro of any name can register, but its file has one of these.
_REGISTRATION_WORDS = (b"REGISTER", b"_KERNEL", b"_LAYOUT", b"PD_BUILD", b"paddle::Tensor")


def find_sources(paths: Iterable[Path]) -> list[str]:
    """Named files as they are, and the C++ files under named folders, outside hidden ones."""
    found: dict[str, str] = {}
    for path in paths:
        if path.is_file():
            files = [str(path)]
        elif path.is_dir():
            files = list(_walk(path))
            if not files:
                raise CommandError(f"{path} holds no C++ files")
        else:
            raise CommandError(f"{path} is not a file or a folder")
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def tracked_sources() -> list[str]:
    """The C++ files that git tracks in and under the current folder."""
    done = subprocess.run(["git", "ls-files", "-z"], capture_output=True)
    if done.returncode:
        raise CommandError(f"git cannot list the files here: {os.fsdecode(done.stderr).strip()}")
    names = (os.path.normpath(os.fsdecode(name)) for name in done.stdout.split(b"\0"))
    return [name for name in names if name.endswith(SUFFIXES) and os.path.isfile(name)]


def _walk(root: Path) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (os.path.normpath(os.path.join(folder, name)) for name in sorted(names))
        yield from (file for file in files if file.endswith(SUFFIXES) and os.path.isfile(file))


def _matching(
    files: Iterable[SourceFile], function: str, around: tuple[str, ...], *, only_void: bool
) -> list[FunctionHead]:
    *qualifier, name = function.removeprefix("::").split("::")
    heads: list[FunctionHead] = []
    for file in files:
        heads += file.functions.get(name, ())
        heads += () if only_void else file.value_functions.get(name, ())
    for depth in range(len(around), -1, -1):
        scope = (*around[:depth], *qualifier)
        if exact := [head for head in heads if head.scope == scope]:
            return exact
    # A using-directive or a namespace alias may be at work, if there is just one choice.
    is_one = len({head.scope for head in heads}) == 1 and qualifier[:1] != ["phi"]
    return heads if is_one else []


class SourceSet:
    """Each file is read once, when it is first needed.

    The files `around` are searched for headers and declarations, but not for registrations.
    """

    def __init__(self, paths: Iterable[str] = (), around: Iterable[str] = ()) -> None:
        self.paths = {os.path.realpath(path): path for path in paths}
        self._known = {os.path.realpath(path): path for path in around} | self.paths
        self._files: dict[str, SourceFile] = {}
        self._headers: dict[tuple[str, str], str | None] = {}
        self._nested_scans = 0
        self._by_name: dict[str, list[str]] = {}
        for real_path in self._known:
            self._by_name.setdefault(os.path.basename(real_path), []).append(real_path)

    def add(self, path: str, data: bytes) -> SourceFile:
        """Takes `data` for the content of `path`, which need not exist."""
        self.paths[os.path.realpath(path)] = self._known[os.path.realpath(path)] = path
        self.__dict__.pop("files_with_registrations", None)
        return self._scan(os.path.realpath(path), data)

    def holds(self, file: SourceFile) -> bool:
        """Whether the file was given, and not just included."""
        return os.path.realpath(file.path) in self.paths

    def files(self, containing: tuple[bytes, ...] = (b"",)) -> Iterator[SourceFile]:
        return self._files_among(self.paths, containing)

    def knows(self, file: SourceFile) -> bool:
        """Whether the file was given, or is among those around."""
        return os.path.realpath(file.path) in self._known

    def known_files(self, containing: tuple[bytes, ...]) -> Iterator[SourceFile]:
        return self._files_among(self._known, containing)

    def files_beside(
        self, files: Iterable[SourceFile], containing: tuple[bytes, ...]
    ) -> Iterator[SourceFile]:
        """The readable C++ files in the same folders, whether they were given or not."""
        folders = {os.path.dirname(os.path.realpath(file.path)) for file in files}
        paths = sorted(
            os.path.realpath(path)
            for folder in folders
            for path in Path(folder).glob("*")
            if path.name.endswith(SUFFIXES) and path.is_file() and os.access(path, os.R_OK)
        )
        return self._files_among(paths, containing)

    def _files_among(
        self, real_paths: Iterable[str], containing: tuple[bytes, ...]
    ) -> Iterator[SourceFile]:
        for real_path in real_paths:
            if real_path in self._files:
                yield self._files[real_path]
                continue
            data = Path(real_path).read_bytes()
            if any(word in data for word in containing) or encoding_problem(data):
                yield self._scan(real_path, data)

    def registrations(self) -> Iterator[tuple[SourceFile, Registration]]:
        for file in self.files_with_registrations:
            for registration in file.registrations:
                yield file, registration

    @cached_property
    def files_with_registrations(self) -> list[SourceFile]:
        """And any other whose text suggests one."""
        paths = progress.counted(self.paths, "checking files")
        return list(self._files_among(paths, _REGISTRATION_WORDS))

    def functions_for(self, file: SourceFile, registration: Registration) -> list[FunctionHead]:
        """The definitions and declarations that the registration's function name can mean."""
        names = dict.fromkeys((registration.function, *registration.other_functions))
        return [head for name in names for head in self._named(file, name, registration.scope)]

    def heads_of(
        self, file: SourceFile, function: str, around: tuple[str, ...] = ()
    ) -> list[FunctionHead]:
        """The heads of that name, whatever they return, in the file and what it includes."""
        return _matching(self.visible_from(file), function, around, only_void=False)

    def definitions_of(
        self, file: SourceFile, function: str, around: tuple[str, ...] = ()
    ) -> list[FunctionHead]:
        """For a function that the file only declares, those in the files beside it."""
        heads = self.heads_of(file, function, around)
        if heads and not any(head.is_definition for head in heads):
            beside = self.files_beside([file], (heads[0].name.encode(),))
            heads = _matching(beside, function, around, only_void=False)
        return [head for head in heads if head.is_definition]

    def _named(
        self, file: SourceFile, function: str, around: tuple[str, ...]
    ) -> list[FunctionHead]:
        name = function.rpartition("::")[2]

        def matching(files: Iterable[SourceFile]) -> list[FunctionHead]:
            return _matching(files, function, around, only_void=True)

        own = matching([file])
        if any(head.is_definition for head in own):
            return own
        found = matching(self.visible_from(file))
        if found:
            return found
        folder = os.path.dirname(file.path)
        beside = [real for real, path in self._known.items() if os.path.dirname(path) == folder]
        return matching(self._files_among(beside, (name.encode(),)))

    def find_alias(self, file: SourceFile, name: str) -> str | None:
        return next(
            (seen.aliases[name] for seen in self.visible_from(file) if name in seen.aliases), None
        )

    def macros_of(self, file: SourceFile) -> dict[bytes, Macro]:
        """Every definition in the file and its headers; those of one name are alternatives."""
        macros: dict[bytes, Macro] = {}
        for seen in self.visible_from(file):
            for macro in seen.every_macro:
                macros[macro.name] = macro.or_else(macros.get(macro.name))
        return macros

    def visible_from(self, file: SourceFile) -> Iterator[SourceFile]:
        """The file, and then what it includes, the nearest first."""
        queue, seen = [file], {file}
        for current in queue:
            yield current
            folder = os.path.dirname(os.path.abspath(current.path))
            for include in tuple(current.includes):
                header = self._header(folder, include)
                if header and header not in seen:
                    seen.add(header)
                    queue.append(header)

    def finds_header(self, file: SourceFile, include: str) -> bool:
        return self._header(os.path.dirname(os.path.abspath(file.path)), include) is not None

    def _scan(self, real_path: str, data: bytes) -> SourceFile:
        file = self._files[real_path] = SourceFile(self._known.get(real_path, real_path), data)
        self._nested_scans += 1
        scan(file, self._find_macro)
        self._nested_scans -= 1
        return file

    def _find_macro(self, file: SourceFile, name: bytes) -> Macro | None:
        if self._nested_scans > _MAX_NESTED_SCANS:
            return None
        headers = (seen for seen in self.visible_from(file) if seen is not file)
        return next((seen.macros[name] for seen in headers if name in seen.macros), None)

    def _header(self, folder: str, include: str) -> SourceFile | None:
        if (folder, include) not in self._headers:
            self._headers[folder, include] = self._find_header(folder, include)
        path = self._headers[folder, include]
        if path is None:
            return None
        return self._files.get(path) or self._scan(path, Path(path).read_bytes())

    def _find_header(self, folder: str, include: str) -> str | None:
        """There are no -I options, so try the folders above, and then the files that were given."""
        if not include.endswith(SUFFIXES) or "\0" in include:
            return None
        parent, previous = folder, ""
        while parent != previous:
            candidate = os.path.join(parent, include)
            if os.path.isfile(candidate) and os.access(candidate, os.R_OK):
                return os.path.realpath(candidate)
            parent, previous = os.path.dirname(parent), parent
        given = [
            path
            for path in self._by_name.get(os.path.basename(include), ())
            if path.endswith(os.sep + include)
        ]
        return max(given, key=lambda path: len(os.path.commonpath([path, folder])), default=None)
