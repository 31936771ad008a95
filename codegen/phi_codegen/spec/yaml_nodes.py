"""YAML text to a tree of located nodes, within stated limits.

The tree is built from parser events, because PyYAML's own composer recurses without a bound and
drops repeated keys. Scalars stay text: `on` and `1e-5` mean what the key that holds them says.
"""

from __future__ import annotations

import bisect
import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from phi_codegen.diagnostics import Location, quote
from phi_codegen.spec.log import SpecLog

MAX_DEPTH = 32
MAX_ALIAS_CHARACTERS = 4_000_000
MAX_FILE_BYTES = 32 * 2**20
MAX_VALUE_CHARACTERS = 65_536

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


@dataclass(slots=True)
class Text:
    value: str
    location: Location
    plain: bool  # written without quotes
    source_lines: list[str]  # the first starts at `location`
    # By word: its offsets in the value, and its places in the file.
    _occurrences: dict[str, tuple[list[int], list[Location]]] = field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS

    def locate(self, word: str, offset: int | None = None) -> Location:
        """Where `word`, which starts at `offset` in the value, stands in the file."""
        if offset is None:
            match = re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.value)
            offset = match.start() if match else 0
        start = self.location
        if self.plain and len(self.source_lines) == 1 and self.source_lines[0] == self.value:
            return Location(start.file, start.line, start.column + offset)
        # Folding and quoting shift offsets, but keep the order of a word's occurrences.
        if word and word not in self._occurrences:
            self._occurrences[word] = _offsets(word, self.value), self._places_of(word)
        offsets, places = self._occurrences.get(word, ((), ()))
        earlier = bisect.bisect_right(offsets, offset - len(word))
        return places[earlier] if earlier < len(places) else start

    def _places_of(self, word: str) -> list[Location]:
        start, source = self.location, "\n".join(self.source_lines)
        places, line, line_start, scanned = [], start.line, 1 - start.column, 0
        for at in _offsets(word, source):
            if breaks := source.count("\n", scanned, at):
                line, line_start = line + breaks, source.rindex("\n", scanned, at) + 1
            places.append(Location(start.file, line, at - line_start + 1))
            scanned = at
        return places


def _offsets(word: str, text: str) -> list[int]:
    found, at = [], text.find(word)
    while at >= 0:
        found.append(at)
        at = text.find(word, at + len(word))
    return found


@dataclass(slots=True)
class Sequence:
    location: Location
    items: list[Node] = field(default_factory=list)


@dataclass(slots=True)
class Mapping:
    location: Location
    pairs: dict[str, tuple[Text, Node]] = field(default_factory=dict)


Node = Text | Sequence | Mapping


def flatten(node: Node) -> str:
    """A node as one line of text."""
    if isinstance(node, Text):
        return " ".join(node.value.split())
    if isinstance(node, Sequence):
        return "[" + ", ".join(map(flatten, node.items)) + "]"
    pairs = (f"{key} : {flatten(value)}" for key, (_, value) in node.pairs.items())
    return "{" + ", ".join(pairs) + "}"


def read_entries(path: Path, log: SpecLog) -> list[Node] | None:
    """The items of the file's top-level list; None, with an error, if it cannot be read."""
    try:
        documents = _TreeBuilder(str(path), _decode(path), log).build()
    except _UnreadableError as error:
        log.error(error.location, error.code, error.message)
        return None
    entries: list[Node] = []
    for document in documents:
        if isinstance(document, Sequence):
            entries += document.items
        elif not (isinstance(document, Text) and document.is_null):
            message = "a spec file is a list of entries; start each entry with '- '"
            log.error(document.location, "yaml-syntax", message)
            return None
    return entries


@dataclass
class _UnreadableError(Exception):
    location: Location
    code: str
    message: str


def _too_deep(location: Location) -> _UnreadableError:
    message = f"nesting is deeper than the limit of {MAX_DEPTH} levels; flatten it"
    return _UnreadableError(location, "yaml-limit", message)


def _end_of(file: str, text: str) -> Location:
    return Location(file, text.count("\n") + 1, len(text) - text.rfind("\n"))


def _decode(path: Path) -> str:
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        message = f"the file is over the limit of {MAX_FILE_BYTES // 2**20} MiB; split it"
        raise _UnreadableError(Location(str(path)), "yaml-limit", message)
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        location = _end_of(str(path), data[: error.start].decode(encoding, "replace"))
        message = (
            f"byte 0x{data[error.start]:02x} is not {encoding.upper()}; save the file as UTF-8"
        )
        raise _UnreadableError(location, "encoding", message) from None
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if match := _UNPRINTABLE.search(text):
        message = f"control character {match[0]!a}; remove it, and save the file as UTF-8"
        raise _UnreadableError(_end_of(str(path), text[: match.start()]), "encoding", message)
    return text


@dataclass(slots=True)
class _Built:
    """A node with what it would measure if its aliases were written out."""

    node: Node
    size: int = 1
    height: int = 0


@dataclass(slots=True)
class _Open:
    built: _Built
    anchor: str | None
    key: Text | None = None
    merges: list[Node] = field(default_factory=list)


class _TreeBuilder:
    def __init__(self, file: str, text: str, log: SpecLog) -> None:
        self._file = file
        self._text = text
        self._lines = _LINE_BREAK.split(text)
        self._log = log
        self._anchors: dict[str, _Built] = {}
        self._alias_characters = 0
        self._open: list[_Open] = []
        self._documents: list[Node] = []

    def build(self) -> list[Node]:
        try:
            for event in yaml.parse(self._text, _LOADER):
                if isinstance(event, yaml.ScalarEvent):
                    self._add(_Built(self._scalar(event), 1 + len(event.value)), event.anchor)
                elif isinstance(event, yaml.CollectionStartEvent):
                    location = self._location(event)
                    self._check_depth(1, location)
                    is_mapping = isinstance(event, yaml.MappingStartEvent)
                    node = Mapping(location) if is_mapping else Sequence(location)
                    self._open.append(_Open(_Built(node, height=1), event.anchor))
                elif isinstance(event, yaml.CollectionEndEvent):
                    closed = self._open.pop()
                    self._merge(closed)
                    self._add(closed.built, closed.anchor)
                elif isinstance(event, yaml.AliasEvent):
                    self._add(self._alias(event), None)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        return self._documents

    def _location(self, event: yaml.Event) -> Location:
        mark = event.start_mark
        assert mark is not None
        return Location(self._file, mark.line + 1, mark.column + 1)

    def _scalar(self, event: yaml.ScalarEvent) -> Text:
        location, end = self._location(event), event.end_mark
        assert end is not None
        if len(event.value) > MAX_VALUE_CHARACTERS:
            message = (
                f"a value is over the limit of {MAX_VALUE_CHARACTERS:,} characters; shorten it"
            )
            raise _UnreadableError(location, "yaml-limit", message)
        if end.line + 1 == location.line and not event.style and not (event.anchor or event.tag):
            return Text(event.value, location, True, [event.value])
        lines = self._lines[location.line - 1 : end.line + 1] or [""]
        lines[-1] = lines[-1][: end.column]
        lines[0] = lines[0][location.column - 1 :]
        return Text(event.value, location, not event.style, lines)

    def _check_depth(self, height: int, location: Location) -> None:
        if len(self._open) + height > MAX_DEPTH:
            raise _too_deep(location)

    def _alias(self, event: yaml.AliasEvent) -> _Built:
        location, name = self._location(event), str(event.anchor)
        if name not in self._anchors:
            message = (
                f"no finished anchor is named {quote(name)}; define it above, outside this node"
            )
            raise _UnreadableError(location, "yaml-syntax", message)
        target = self._anchors[name]
        self._check_depth(target.height, location)
        self._alias_characters += target.size
        if self._alias_characters > MAX_ALIAS_CHARACTERS:
            message = (
                f"aliases expand to more than the limit of {MAX_ALIAS_CHARACTERS:,} characters; "
                "use fewer aliases of aliases"
            )
            raise _UnreadableError(location, "yaml-limit", message)
        return target

    def _add(self, built: _Built, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = built
        node = built.node
        if not self._open:
            self._documents.append(node)
            return
        parent = self._open[-1]
        parent.built.size += built.size
        parent.built.height = max(parent.built.height, built.height + 1)
        container = parent.built.node
        if isinstance(container, Sequence):
            container.items.append(node)
        elif parent.key is not None and isinstance(container, Mapping):
            self._set(parent, container, parent.key, node)
            parent.key = None
        elif isinstance(node, Text):
            parent.key = node
        else:
            message = "a key must be a name; put quotes around a value that starts with a bracket"
            raise _UnreadableError(node.location, "yaml-syntax", message)

    def _set(self, parent: _Open, mapping: Mapping, key: Text, value: Node) -> None:
        if key.value == "<<" and key.plain:
            parent.merges += value.items if isinstance(value, Sequence) else [value]
            return
        if key.value in mapping.pairs:
            first = mapping.pairs[key.value][0].location.line
            message = (
                f"key {quote(key.value)} is already set on line {first}; remove one of the two"
            )
            self._log.mistake(key.location, "duplicate-key", message)
        mapping.pairs[key.value] = (key, value)  # The last one wins, as in Paddle's generators.

    def _merge(self, closed: _Open) -> None:
        mapping = closed.built.node
        for source in closed.merges:
            if not (isinstance(source, Mapping) and isinstance(mapping, Mapping)):
                message = "'<<' merges mappings; give it the alias of one"
                raise _UnreadableError(mapping.location, "yaml-syntax", message)
            mapping.pairs = source.pairs | mapping.pairs

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> _UnreadableError:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        source = self._lines[line] if line < len(self._lines) else ""
        indent = source[: len(source) - len(source.lstrip())]
        problem = error.problem or "invalid YAML"
        if "nesting depth" in problem:  # The parser's own bound, met while it looks ahead.
            return _too_deep(Location(self._file, line + 1, column + 1))
        if "\t" in indent or source[column : column + 1] == "\t":
            column = source.index("\t")
            message = "YAML does not allow a tab here; indent with spaces"
        elif "\xa0" in source:
            column = source.index("\xa0")
            message = "a no-break space is not white space in YAML; type an ordinary space"
        elif "cannot start any token" in problem:
            character = quote(source[column : column + 1])
            message = f"{character} cannot start a YAML value; remove it, or quote the value"
        elif "mapping values" in problem:
            message = f"{problem}; align this key with its neighbours, or quote a value with ': '"
        else:
            if error.context_mark and error.context:
                problem += f" {error.context} that starts on line {error.context_mark.line + 1}"
            message = f"{problem}; check the indentation, colons, brackets and quotes"
        return _UnreadableError(Location(self._file, line + 1, column + 1), "yaml-syntax", message)
