"""An operator's files and the helpers that they include, without the framework itself."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from phi_codegen.migrate.legacy.corpus import INCLUDE, Corpus
from phi_codegen.migrate.plugin.preprocessing import Preprocessor
from phi_codegen.migrate.plugin.simplifying import name_constants, simplified
from phi_codegen.migrate.text.source import Source

# What the installed Paddle stands in for.
_FRAMEWORK = re.compile(
    r"paddle/(?!fluid/operators/).*|paddle/fluid/operators/(jit/|math/(blas|math_function)\b).*"
)
_PHI_HELPERS = "paddle/phi/kernels/funcs/"


class Unit(Corpus):
    """`sources` are preprocessed and simplified, and each comes after those that it includes."""

    def __init__(self, tree: Corpus, files: Sequence[Source], copied: Collection[str] = ()) -> None:
        """`copied` are headers of the legacy tree's PHI that count as the operator's own."""
        self.files, self.copied, self._tree = files, copied, tree
        self.other_headers: dict[str, Source] = {}  # each with a file that includes it
        self._prepared: dict[Path, Source] = {}
        self._originals: list[Source] = []
        self._preprocessor = Preprocessor()
        self._constants: dict[str, str] = {}
        for name in copied:
            self._include(files[0], name)
        for file in files:
            self._load(file)
        for header in self._originals:  # It grows on the way.
            beside = tree.read(header.path.with_suffix(".cc")) if header.is_header else None
            if beside and "REGISTER_OP" not in beside.text:
                self._load(beside)
        super().__init__(list(self._prepared.values()))

    def read(self, path: Path) -> Source | None:
        return self._prepared.get(path.resolve())

    def prepared(self, file: Source) -> Source:
        return self._prepared[file.path.resolve()]

    def phi_helpers(self) -> Iterator[tuple[str, Source]]:
        """The legacy tree's PHI headers that the operator reaches and does not copy."""
        pending = list(self.other_headers.items())
        seen = set(self.other_headers) | set(self.copied)
        for name, user in pending:
            if name.startswith(_PHI_HELPERS) and (header := self._tree.resolve_include(user, name)):
                yield name, header
                pending += [
                    (each, header) for each in INCLUDE.findall(header.text) if each not in seen
                ]
                seen.update(INCLUDE.findall(header.text))

    def _load(self, file: Source) -> None:
        if file not in self._originals:
            self._originals.append(file)
            text = self._preprocessor.run(file.text, lambda name: self._include(file, name))
            self._constants |= name_constants(text)
            self._prepared[file.path.resolve()] = simplified(file.path, text, self._constants)

    def _include(self, user: Source, name: str) -> None:
        is_own = name in self.copied or not _FRAMEWORK.fullmatch(name)
        if is_own and (header := self._tree.resolve_include(user, name)):
            self._load(header)
        else:
            self.other_headers.setdefault(name, user)
