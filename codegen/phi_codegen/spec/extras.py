"""extras.yaml: the attributes and inputs that reach a kernel through its context."""

from __future__ import annotations

from collections.abc import Iterable

from phi_codegen.diagnostics import Location, quote
from phi_codegen.spec.defaults import as_type, literal_default, parse_number, type_mismatch
from phi_codegen.spec.entry import BOOLEANS, Entry, FieldError, identifier, open_entry
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Atom, Extra, Literal
from phi_codegen.spec.syntax import parse_type
from phi_codegen.spec.types import Element, SpecType
from phi_codegen.spec.yaml_nodes import Node, Sequence, Text, flatten

PROPERTIES = ("DEPRECATED", "SCHEDULE", "ONEDNN", "GPUDNN")
_KEYS = (
    "extra",
    "type",
    "default",
    "properties",
    "changes_result",
    "choices",
    "aliases",
    "flag_aliases",
    "doc",
)
_ELEMENTS = (Element.BOOL, Element.INT, Element.FLOAT, Element.STRING)


def read_extras(nodes: Iterable[Node], log: SpecLog) -> dict[str, Extra]:
    extras: dict[str, Extra] = {}
    owners: dict[str, Extra] = {}
    for node in nodes:
        opened = open_entry(node, ("extra",), log)
        extra = _read_extra(*opened) if opened else None
        if extra is None:
            continue
        for spelling in extra.spellings:
            if owner := owners.get(spelling):
                message = (
                    f"{extra.name}: '{spelling}' already names the extra on line "
                    f"{owner.location.line}; rename or remove one"
                )
                log.mistake(extra.location, "duplicate-name", message)
            owners.setdefault(spelling, extra)
        extras.setdefault(extra.name, extra)
    return extras


def _read_extra(entry: Entry, name: Text) -> Extra | None:
    entry.check_keys(_KEYS)
    key = "extra"
    try:
        identifier(name.value, name.location)
        key = "type"
        spec_type = _read_type(entry.text("type"), name.location)
        key = "aliases"
        aliases = tuple(identifier(*word) for word in entry.words("aliases"))
        key = "flag_aliases"
        flags = entry.child("flag_aliases")
        flag_nodes = {
            identifier(alias.value, alias.location): value
            for alias, value in (flags.mapping.pairs.values() if flags else ())
        }
    except FieldError as error:
        entry.fail(key, error)
        return None

    def values(
        key: str, nodes: Iterable[Node], choices: tuple[Literal, ...] = ()
    ) -> tuple[Literal, ...]:
        found = (_read_value(entry, key, node, spec_type, choices) for node in nodes)
        return tuple(value for value in found if value is not None)

    choices = values("choices", entry.items("choices"))
    if not spec_type.is_tensor:
        entry.require("default")
    default_pair = entry.mapping.pairs.get("default")
    default = values("default", default_pair[1:] if default_pair else (), choices)
    return Extra(
        name=name.value,
        type=spec_type,
        default=literal_default(default[0]) if default else None,
        location=name.location,
        properties=entry.names_among("properties", PROPERTIES, "a property"),
        changes_result=entry.flag("changes_result"),
        choices=choices,
        aliases=aliases,
        flag_aliases=tuple(
            (alias, value)
            for alias, node in flag_nodes.items()
            for value in values("flag_aliases", [node], choices)
        ),
        doc=entry.string("doc") or "",
    )


def _read_type(text: Text | None, entry_location: Location) -> SpecType:
    if text is None:
        raise FieldError(entry_location, "missing-key", "missing; add it")
    spec_type = parse_type(text.value, text.location)
    if spec_type.name != "Tensor" and (
        spec_type.element not in _ELEMENTS or spec_type.name == "IntArray"
    ):
        message = (
            f"an extra cannot be {spec_type}; use Tensor, bool, a number, str or a list of those"
        )
        raise FieldError(text.location, "unknown-type", message)
    return spec_type


def _read_value(
    entry: Entry, key: str, node: Node, spec_type: SpecType, choices: tuple[Literal, ...]
) -> Literal | None:
    items = node.items if isinstance(node, Sequence) else [node]
    texts = [item for item in items if isinstance(item, Text) and not item.is_null]
    if len(texts) < len(items):
        entry.wrong_shape(key, node, f"a value of type {spec_type}")
        return None
    atoms = tuple(_read_atom(text, spec_type) for text in texts)
    value = as_type(atoms if isinstance(node, Sequence) else atoms[0], spec_type)
    problem = type_mismatch(literal_default(value), spec_type)
    if problem is None and choices and value not in choices:
        problem = f"{quote(flatten(node))} is not among the choices; add it or pick one of them"
    if problem:
        entry.fail(key, FieldError(node.location, "default-type", problem))
    return None if problem else value


def _read_atom(text: Text, spec_type: SpecType) -> Atom:
    if not text.plain or spec_type.element is Element.STRING:
        return text.value
    number = parse_number(text.value)
    return BOOLEANS.get(text.value.lower(), text.value) if number is None else number
