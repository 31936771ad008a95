"""activations.yaml: the operators that another can apply to its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from phi_codegen.diagnostics import quote
from phi_codegen.spec.defaults import parse_number
from phi_codegen.spec.entry import BOOLEANS, Entry, FieldError, identifier, open_entry
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Activation, Extra, Operator, Specs
from phi_codegen.spec.yaml_nodes import Node, Text

_EXTRA = "fuse_activation"
_MAX_ATTRIBUTES = 2  # fuse_alpha and fuse_beta

Entries = Mapping[str, tuple[Entry, Text]]


def open_activations(nodes: Iterable[Node], log: SpecLog) -> Entries:
    """The entries by name. The extras need those names before any operator is read."""
    entries: dict[str, tuple[Entry, Text]] = {}
    for entry, name in filter(None, (open_entry(node, ("activation",), log) for node in nodes)):
        entry.check_keys(("activation", "op", "fixed", "parameters", "formula"))
        if name.value in entries:
            message = f"'{name.value}' is listed twice; remove one"
            entry.mistake("activation", name.location, "duplicate-name", message)
        entries.setdefault(name.value, (entry, name))
    return entries


def with_activation_choices(extras: dict[str, Extra], entries: Entries) -> dict[str, Extra]:
    if not entries or _EXTRA not in extras:
        return extras
    return extras | {_EXTRA: replace(extras[_EXTRA], choices=("", *sorted(entries)))}


def read_activations(entries: Entries, specs: Specs) -> tuple[Activation, ...]:
    usable = {
        op.name: op
        for op in specs.operators
        if "pointwise" in op.tags and len(op.inputs) == len(op.outputs) == 1
    }
    activations = []
    for entry, name in entries.values():
        words = entry.words("op") or [(name.value, name.location)]
        what = "a pointwise operator of one tensor"
        if all([entry.is_among("op", *word, usable, what) for word in words]):  # noqa: C419
            try:
                activations.append(_read(entry, name, [usable[op] for op, _ in words]))
            except FieldError as error:
                entry.fail("activation", error)
    return tuple(activations)


def _read(entry: Entry, name: Text, ops: list[Operator]) -> Activation:
    op = ops[0]
    fixed = {}
    if child := entry.child("fixed"):
        child.check_keys([attr.name for attr in op.attrs])
        texts = {attr.name: child.text(attr.name) for attr in op.attrs}
        fixed = {attr: _number(text) for attr, text in texts.items() if text}
    free = [attr for attr in op.attrs if attr.name not in fixed]
    own = [float(_number(text)) for text in entry.texts("parameters")]
    defaults = [attr.default.value if attr.default else None for attr in free]
    usual = own or [float(value) for value in defaults if isinstance(value, int | float)]
    if own and op.attrs:
        problem = f"{op.name} has attributes, which are the parameters; remove `parameters`"
    elif len(usual) < len(free):
        problem = f"an attribute of {op.name} has no number as its default; put it under `fixed`"
    elif len(usual) + len(fixed) > _MAX_ATTRIBUTES:
        problem = f"it has more than {_MAX_ATTRIBUTES} attributes, which no fused call can carry"
    elif free != list(op.attrs[: len(free)]):
        problem = f"a fixed attribute of {op.name} precedes a free one; fix both"
    else:
        formula = entry.text("formula")
        return Activation(
            name=identifier(name.value, name.location),
            ops=tuple(each.name for each in ops),
            formula=identifier(formula.value, formula.location) if formula else op.name,
            usual=tuple(usual),
            attributes=tuple(attr.name for attr in free),
            fixed=tuple(fixed.items()),
        )
    raise FieldError(name.location, "bad-value", problem)


def _number(text: Text) -> bool | float:
    value = BOOLEANS.get(text.value.lower(), parse_number(text.value))
    if value is None:
        message = f"found {quote(text.value)}; write a number, true or false"
        raise FieldError(text.location, "bad-value", message)
    return value
