"""Whether Paddle's headers declare a name. Only the headers that could are parsed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from phi_codegen.cpp import FunctionHead, SourceFile, SourceSet
from phi_codegen.cpp.declarations import declared_names
from phi_codegen.cpp.masking import mask

Name = tuple[str, ...]

API_HEADER = "paddle/phi/api/include/api.h"  # Generated, so a checkout lacks it.
_API = ("paddle", "experimental")
_USING_NAMESPACE = re.compile(rb"\busing\s+namespace\s+(?:::)?([\w:]+)")


def declares(file: SourceFile, name: Name) -> bool:
    word = name[-1].encode()
    return name in file.namespaces or any(
        scope == name[:-1] and word in text and word in declared_names(text)
        for scope, text in file.statements
    )


class PaddleNames:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._headers = SourceSet()
        self._parsed: dict[Path, SourceFile] = {}
        self._missing: dict[Name, Name | None] = {}
        self._words: dict[tuple[str, str], bool] = {}

    def first_missing(self, name: Name) -> Name | None:
        """The shortest start of a qualified name that the headers lack."""
        if name not in self._missing:
            self._missing[name] = self._look_up(name)
        return self._missing[name]

    def mentions(self, word: str, header: str = "") -> bool:
        """Whether the code of any header, or of the one whose path ends so, has the word."""
        if (word, header) not in self._words:
            pattern = re.compile(rb"\b%b\b" % word.encode())
            self._words[word, header] = any(
                word.encode() in text and path.as_posix().endswith(header)
                and pattern.search(mask(text))
                for path, text in self._texts.items()
            )  # fmt: skip
        return self._words[word, header]

    def api_functions(self, name: Name) -> list[FunctionHead]:
        """The overloads of `paddle::NAME` or `paddle::experimental::NAME`, if api.h has it."""
        api, word = self.root / API_HEADER, name[-1].encode()
        if name[:-1] not in (_API[:1], _API) or b" %b(" % word not in self._texts[api]:
            return []
        paths = [path for path in self._api_headers if b" %b(" % word in self._texts[path]]
        return [
            head
            for file in self._parse(paths)
            for table in (file.functions, file.value_functions)
            for head in table.get(name[-1], ())
            if head.scope in (_API, name[:-1])
        ]

    def namesakes(self, include: str) -> list[str]:
        """The headers of that file name, as an #include names them."""
        name = include.rpartition("/")[2]
        return [path.relative_to(self.root).as_posix() for path in self._texts if path.name == name]

    @cached_property
    def _texts(self) -> dict[Path, bytes]:
        paths = sorted(path for path in (self.root / "paddle").rglob("*.h*") if path.is_file())
        return {path: path.read_bytes() for path in paths}

    @cached_property
    def _api_headers(self) -> list[Path]:
        folder = (self.root / API_HEADER).parent
        return [path for path in self._texts if path.parent == folder]

    def _look_up(self, name: Name) -> Name | None:
        # The names in dynload are those of other libraries, whose macros rename them.
        if len(name) == 1 or name[:2] == ("phi", "dynload"):
            return None
        if missing := self.first_missing(name[:-1]):
            return missing
        if self._is_declared(name):
            return None
        # What is inside a class, an enum or an alias is not traced.
        is_namespace = any(name[:-1] in file.namespaces for file in self._around(name[:-1]))
        return None if not is_namespace and self.mentions(name[-1]) else name

    def _is_declared(self, name: Name) -> bool:
        scope, word = name[:-1], name[-1].encode()
        if any(declares(file, name) for file in self._around(scope, word)):
            return True
        used = {
            tuple(directive[1].decode().split("::"))
            for file in self._around(scope, b"using namespace")
            for around, text in file.statements
            if around == scope and (directive := _USING_NAMESPACE.search(text))
        }
        for other in (*used, *((*scope, *each) for each in used)):
            if any(declares(file, (*other, name[-1])) for file in self._around(other, word)):
                return True
        # A macro can paste a name together, so that no header spells it.
        return any(declares(file, name) for file in self._around(scope, b"##"))

    def _around(self, scope: Name, word: bytes = b"") -> Iterator[SourceFile]:
        """The headers that may open the namespace, and have the word."""
        opening = re.compile(rb"namespace\s+(?:\w+::)*%b\b" % scope[-1].encode())
        texts = self._texts
        paths = [path for path, text in texts.items() if word in text and opening.search(text)]
        # The search ends at the first declaration, so the likely headers go first.
        likely = re.compile(
            rb"(?m)^(?:using|class|struct|enum|namespace|inline|PADDLE_API) [\w :&*<>,]*"
            rb"\b%b\b ?(?:[({=;]|final|: )" % re.escape(word or scope[-1].encode())
        )
        return self._parse(
            sorted(paths, key=lambda path: (not likely.search(texts[path]), len(texts[path])))
        )

    def _parse(self, paths: Iterable[Path]) -> Iterator[SourceFile]:
        for path in paths:
            if path not in self._parsed:
                self._parsed[path] = self._headers.add(str(path), self._texts[path])
            yield self._parsed[path]
