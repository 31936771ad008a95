"""Typed access to the keys of one entry, with messages that name the entry and the key."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from phi_codegen.diagnostics import Location, closest, did_you_mean, quote
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.yaml_nodes import Mapping, Node, Sequence, Text, flatten

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Above this likeness to a key that the entry lacks, an unknown key is taken for a typo.
_TYPO_LIKENESS = 0.74


class FieldError(Exception):
    """A value that cannot be read. The entry's other keys are still checked."""

    def __init__(self, location: Location, code: str, message: str) -> None:
        super().__init__(message)
        self.location, self.code, self.message = location, code, message


def identifier(text: str, location: Location) -> str:
    if not IDENTIFIER.fullmatch(text):
        message = f"{quote(text)} is not a name; use ASCII letters, digits and underscores"
        raise FieldError(location, "bad-name", message)
    return text


class Entry:
    def __init__(self, mapping: Mapping, name: str, log: SpecLog, prefix: str = "") -> None:
        self.mapping, self.name, self.log, self._prefix = mapping, name, log, prefix
        self._misspelt: set[str] = set()

    def about(self, key: str, message: str) -> str:
        return f"{self.name}: {self._prefix}{key}: {message}"

    def fail(self, key: str, error: FieldError) -> None:
        self.log.error(error.location, error.code, self.about(key, error.message))

    def mistake(self, key: str, location: Location, code: str, message: str) -> None:
        self.log.mistake(location, code, self.about(key, message))

    def check_keys(self, known: Collection[str], outer: Collection[str] = ()) -> None:
        """`outer` are the keys of the level above, where a mis-indented key belongs."""
        pairs = self.mapping.pairs
        for key, (key_node, _) in pairs.items():
            if key in known:
                continue
            what = f"{self.name}: unknown key {quote(self._prefix + key)}"
            meant = closest(key, (name for name in known if name not in pairs), _TYPO_LIKENESS)
            if key in outer:
                message = f"{what} is ignored; indent it less, as a key of the entry"
                self.log.mistake(key_node.location, "misplaced-key", message)
            elif meant:
                self._misspelt.add(meant)
                self.log.mistake(
                    key_node.location, "misspelt-key", f"{what}; did you mean '{meant}'?"
                )
            else:
                advice = did_you_mean(key, known, "remove it if nothing else reads it")
                self.log.warning(key_node.location, "unknown-key", f"{what} is ignored; {advice}")

    def require(self, *keys: str) -> bool:
        missing = [key for key in keys if key not in self.mapping.pairs]
        for key in missing:
            advice = "mend the misspelt key" if key in self._misspelt else "add it"
            self.log.error(
                self.mapping.location, "missing-key", self.about(key, f"missing; {advice}")
            )
        return not missing

    def node(self, key: str) -> Node | None:
        pair = self.mapping.pairs.get(key)
        if pair is None or (isinstance(pair[1], Text) and pair[1].is_null):
            return None
        return pair[1]

    def text(self, key: str) -> Text | None:
        node = self.node(key)
        if node is None or isinstance(node, Text):
            return node
        self.wrong_shape(key, node, "text")
        return None

    def string(self, key: str) -> str | None:
        text = self.text(key)
        return text.value.strip() if text else None

    def flag(self, key: str) -> bool:
        text = self.text(key)
        if text and text.value.lower() not in BOOLEANS:
            self.wrong_shape(key, text, "true or false")
        return bool(text and BOOLEANS.get(text.value.lower()))

    def child(self, key: str) -> Entry | None:
        node = self.node(key)
        return self.nested(key, node) if node else None

    def nested(self, key: str, node: Node) -> Entry | None:
        if isinstance(node, Mapping):
            return Entry(node, self.name, self.log, f"{self._prefix}{key}.")
        self.wrong_shape(key, node, "indented keys")
        return None

    def items(self, key: str) -> list[Node]:
        node = self.node(key)
        return node.items if isinstance(node, Sequence) else [node] if node else []

    def texts(self, key: str) -> list[Text]:
        items = self.items(key)
        for item in items:
            if not isinstance(item, Text):
                self.wrong_shape(key, item, "text or a list of texts")
        return [item for item in items if isinstance(item, Text)]

    def words(self, key: str) -> list[tuple[str, Location]]:
        """The names in `a, b`, `[a, b]` or `a > b`."""
        return [
            (match[0], text.locate(match[0], match.start()))
            for text in self.texts(key)
            for match in re.finditer(r"[^\s,>]+", text.value)
        ]

    def names_among(self, key: str, known: Collection[str], what: str) -> tuple[str, ...]:
        return tuple(
            name for name, where in self.words(key) if self.is_among(key, name, where, known, what)
        )

    def is_among(
        self, key: str, name: str, location: Location, known: Collection[str], what: str
    ) -> bool:
        if name not in known:
            advice = did_you_mean(name, known, "remove it or declare it")
            self.mistake(key, location, "unknown-name", f"{quote(name)} is not {what}; {advice}")
        return name in known

    def annotations(self, keys: Iterable[str]) -> tuple[tuple[str, str], ...]:
        nodes = ((key, self.node(key)) for key in keys)
        return tuple((self._prefix + key, flatten(node)) for key, node in nodes if node)

    def wrong_shape(self, key: str, node: Node, expected: str) -> None:
        message = f"found {quote(flatten(node))}; write {expected}"
        self.fail(key, FieldError(node.location, "bad-value", message))


def open_entry(node: Node, name_keys: tuple[str, ...], log: SpecLog) -> tuple[Entry, Text] | None:
    """An entry and the text that names it, which is under one of `name_keys`."""
    if isinstance(node, Mapping):
        for key in name_keys:
            if key in node.pairs and isinstance(name := node.pairs[key][1], Text):
                label = IDENTIFIER.match(name.value)
                return Entry(node, label[0] if label else quote(name.value), log), name
        for key, (key_node, _) in node.pairs.items():
            if key not in name_keys and (meant := closest(key, name_keys, 0.5)):
                message = (
                    f"an entry has no name, and an unknown key {quote(key)}; "
                    f"did you mean '{meant}'?"
                )
                log.error(key_node.location, "missing-key", message)
                return None
    message = f"an entry has no name; start it with '- {name_keys[0]} : NAME'"
    log.error(node.location, "missing-key", message)
    return None
