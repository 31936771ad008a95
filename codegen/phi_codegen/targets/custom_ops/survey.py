"""What a plug-in's C++ files include, define and register."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from phi_codegen.cpp import Registration, SourceSet
from phi_codegen.cpp.masking import mask
from phi_codegen.diagnostics import Location

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([\w./+-]+)[">]', re.MULTILINE)
_DEFINITION = re.compile(rb"\bvoid\s+(?:\w*::)*(\w+)\s*\(([^;{}]*)\)\s*\{")


@dataclass(frozen=True)
class Survey:
    includes: dict[str, Location]  # where each header is first included
    functions: dict[str, str]  # the parameters of each void function that is defined
    words: frozenset[str]
    registrations: tuple[Registration, ...]


def survey(files: Iterable[Path]) -> Survey:
    paths = list(files)
    includes: dict[str, Location] = {}
    functions: dict[str, str] = {}
    words: set[str] = set()
    for path in paths:
        text = path.read_bytes()
        code = mask(text)
        for match in _INCLUDE.finditer(text):
            if b"#" in code[match.start() : match.start(1)]:  # Not in a comment.
                line = text.count(b"\n", 0, match.start()) + 1
                includes.setdefault(match[1].decode(), Location(str(path), line))
        for name, parameters in _DEFINITION.findall(code):
            functions[name.decode()] = parameters.decode(errors="replace")
        words.update(word.decode() for word in re.findall(rb"\w+", code))
    registrations = tuple(found for _, found in SourceSet(map(str, paths)).registrations())
    return Survey(includes, functions, frozenset(words), registrations)
