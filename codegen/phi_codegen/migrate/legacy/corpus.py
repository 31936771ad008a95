"""The given files, and the headers that they include from the same source tree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cpp.sources import SUFFIXES
from phi_codegen.migrate.legacy.outline import Class, Function, Outline, read_outline
from phi_codegen.migrate.text.source import Source, UnreadableError, read_source

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|[^\n])*)", re.MULTILINE)
_CLASS = re.compile(r"(?:class|struct)\s+(\w+)")
_ALIAS = re.compile(r"\busing\s+(\w+)\s*=\s*([^;]+);|\btypedef\s+([^;{]+?)\s+(\w+)\s*;")


class Corpus:
    """Files that were not given are only ever read."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        self._given = set(sources)
        self._by_path: dict[Path, Source | None] = {s.path.resolve(): s for s in sources}
        self._by_file_name: dict[str, list[Source]] = defaultdict(list)
        for source in sources:
            self._by_file_name[source.path.name].append(source)
        self._outlines: dict[Source, Outline] = {}
        self._includes: dict[Source, list[Source]] = {}
        self._resolved: dict[tuple[Path, str], Source | None] = {}
        self._visible: dict[Source, dict[Source, None]] = {}
        self._macros: dict[Source, list[tuple[str, str]]] = {}
        self._visible_macros: dict[Source, dict[str, list[str]]] = {}
        self._declared_classes: dict[Source, set[str]] = {}
        self._users: dict[Source, list[Source]] = {}
        self._others: dict[Path, list[Source]] = {}
        self._given_functions: dict[str, list[Function]] = defaultdict(list)
        self.legacy_sources = [s for s in sources if "ExecutionContext" in s.text]
        for source in progress.counted(self.legacy_sources, "parsing files"):
            for function in self.outline(source).functions:
                if function.context_index is not None:
                    self._given_functions[function.name].append(function)

    def is_given(self, source: Source) -> bool:
        return source in self._given

    def outline(self, source: Source) -> Outline:
        if source not in self._outlines:
            self._outlines[source] = read_outline(source)
        return self._outlines[source]

    def read(self, path: Path) -> Source | None:
        path = path.resolve()
        if path not in self._by_path:
            try:
                self._by_path[path] = read_source(path)
            except (OSError, UnreadableError):
                self._by_path[path] = None
        return self._by_path[path]

    def resolve_include(self, source: Source, name: str) -> Source | None:
        key = (source.folder, name)
        if key not in self._resolved:
            self._resolved[key] = self._find_include(*key)
        return self._resolved[key]

    def _find_include(self, folder: Path, name: str) -> Source | None:
        for root in (folder, *folder.parents):
            if (root / name).is_file():
                return self.read(root / name)
        # Files copied out of their tree keep their includes, so a unique file name is enough.
        same_name = self._by_file_name.get(Path(name).name, [])
        return same_name[0] if len(same_name) == 1 else None

    def visible(self, source: Source) -> dict[Source, None]:
        """The file and all that it includes, nearest first."""
        if source not in self._visible:
            order, seen = [source], {source: None}
            for current in order:
                if current not in self._includes:
                    names = INCLUDE.findall(current.text)
                    found = (self.resolve_include(current, name) for name in names)
                    self._includes[current] = [header for header in found if header]
                for header in self._includes[current]:
                    if header not in seen:
                        seen[header] = None
                        order.append(header)
            self._visible[source] = seen
        return self._visible[source]

    def users_of(self, source: Source) -> list[Source]:
        """The file, and those that include it: given ones, and others near it."""
        if source not in self._users:
            users = [source]
            if source.path.name in self._included_names:
                users += [s for s in self.sources if s is not source and source in self.visible(s)]
            if source.is_header:
                users += [s for s in self._others_near(source) if source in self.visible(s)]
            self._users[source] = users
        return self._users[source]

    @cached_property
    def _included_names(self) -> set[str]:
        return {name.rpartition("/")[2] for s in self.sources for name in INCLUDE.findall(s.text)}

    def _others_near(self, source: Source) -> list[Source]:
        """In its folder; in Paddle, of any operator, since helpers such as mlu/ serve them all."""
        around = (source.folder, *source.folder.parents)
        top = next((each for each in around if each.match("fluid/operators")), None)
        folder = top or source.folder
        if folder not in self._others:
            listed = folder.rglob("*") if top else folder.iterdir()
            paths = (path for path in sorted(listed) if path.suffix in SUFFIXES)
            found = (self.read(path) for path in paths if path.is_file())
            self._others[folder] = [s for s in found if s and not self.is_given(s)]
        return self._others[folder]

    def context_functions(self, name: str, seen_from: Source) -> list[Function]:
        """The visible declarations and definitions of `name` that take an ExecutionContext."""
        visible = self.visible(seen_from)
        found = [f for f in self._given_functions.get(name, []) if f.source in visible]
        if found:
            return found
        return [
            function
            for header in visible
            if not self.is_given(header) and name in header.text
            for function in self.outline(header).functions
            if function.name == name and function.context_index is not None
        ]

    def given_context_functions(self, name: str) -> list[Function]:
        return self._given_functions.get(name, [])

    def classes(self, name: str, seen_from: Source) -> Iterator[Class]:
        for source in self.visible(seen_from):
            if name in self._class_names(source):
                yield from (found for found in self.outline(source).classes if found.name == name)

    def _class_names(self, source: Source) -> set[str]:
        if source not in self._declared_classes:
            self._declared_classes[source] = set(_CLASS.findall(source.text))
        return self._declared_classes[source]

    def is_unused(self, name: str, seen_from: Source) -> bool:
        """Whether a new function in this file can take the name without meeting another."""
        word = re.compile(rf"(?<![\w:]){name}\b")
        return not any(
            name in source.text and word.search(source.masked) for source in self.visible(seen_from)
        )

    def macros(self, source: Source) -> list[tuple[str, str]]:
        """Each macro that the file defines: its name, then its parameters and text."""
        if source not in self._macros:
            self._macros[source] = _MACRO.findall(source.masked) if "define" in source.text else []
        return self._macros[source]

    def visible_macros(self, source: Source) -> dict[str, list[str]]:
        if source not in self._visible_macros:
            found = self._visible_macros[source] = {}
            for header in self.visible(source):
                for name, text in self.macros(header):
                    found.setdefault(name, []).append(text)
        return self._visible_macros[source]


def type_aliases(masked: str) -> dict[str, str]:
    return {m[1] or m[4]: (m[2] or m[3]).strip() for m in _ALIAS.finditer(masked)}
