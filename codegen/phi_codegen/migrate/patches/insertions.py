"""Lines for Paddle's own files, placed by the code that stands around them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source


@dataclass(frozen=True)
class Insertion:
    """`lines` go between a line that ends with `after` and one that starts with `before`."""

    path: str
    lines: str
    after: str = ""
    before: str = ""

    def offset(self, text: str) -> int | None:
        """None unless there is exactly one such place. Line breaks in the code may differ."""
        after, before = (
            r"\s*".join(map(re.escape, re.findall(r"\w+|\S", code)))
            for code in (self.after, self.before)
        )
        gap = r"\s*" if after else r"[ \t]*"
        places = list(re.finditer(rf"{after}[ \t]*\n(?={gap}{before})", text))
        return places[0].end() if len(places) == 1 else None


@dataclass(frozen=True)
class Patch:
    subject: str
    insertions: tuple[Insertion, ...]

    def files(self, corpus: Corpus, seen_from: Source) -> dict[str, Source]:
        """Raises unless every insertion has its place in the checkout around `seen_from`."""
        files = {}
        for insertion in self.insertions:
            found = corpus.resolve_include(seen_from, insertion.path)
            if found is None or insertion.offset(found.text) is None:
                raise UnprovenError(
                    f"this checkout lacks {self.subject}, and its {insertion.path} is not as "
                    "expected; add that yourself first"
                )
            files[insertion.path] = found
        return files


@dataclass(frozen=True, eq=False)
class PlacedPatch:
    patch: Patch
    files: Mapping[str, Source]


def patched(texts: Mapping[Source, str], patches: Iterable[PlacedPatch]) -> dict[Source, str]:
    edits: dict[Source, Edits] = {}
    for placed in sorted(set(patches), key=lambda each: each.patch.subject):
        for insertion in placed.patch.insertions:
            source = placed.files[insertion.path]
            edit = edits.setdefault(source, Edits(texts.get(source, source.text)))
            offset = insertion.offset(edit.text)
            assert offset is not None  # Migration leaves the framework's own code alone.
            edit.insert(offset, insertion.lines)
    return {**texts, **{source: edit.render() for source, edit in edits.items()}}
