"""The files about operators defined elsewhere: op_compat, op_version and onednn_ops_extra."""

from __future__ import annotations

import re

from phi_codegen.diagnostics import quote
from phi_codegen.spec import syntax
from phi_codegen.spec.defaults import type_mismatch
from phi_codegen.spec.entry import IDENTIFIER, Entry, FieldError, open_entry
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import (
    Checkpoint,
    Extra,
    OneDnnOp,
    OpCompat,
    OpVersion,
    TensorAttribute,
    VersionAction,
)
from phi_codegen.spec.yaml_nodes import Node, Text, flatten

_NAME_KEYS = ("op", "api")
_COMPAT_ANNOTATIONS = (
    "manual_signature",
    "get_expected_kernel_type",
    "complex_promote",
    "drop_empty_grad",
)
_COMPAT_KEYS = (
    *_NAME_KEYS,
    *_COMPAT_ANNOTATIONS,
    "backward",
    "inputs",
    "outputs",
    "attrs",
    "extra",
    "scalar",
    "int_array",
)
_TENSOR_ATTRIBUTE_KEYS = ("data_type", "support_tensor", "tensor_name", "tensors_name")
_ACTIONS = (
    "add_attr", "delete_attr", "modify_attr", "add_input", "delete_input", "add_output",
    "delete_output", "fix_bug",
)  # fmt: skip
_RENAMED = re.compile(rf"({IDENTIFIER.pattern})\s*(?:\(\s*({IDENTIFIER.pattern})\s*\))?")


def read_compat(node: Node, log: SpecLog) -> OpCompat | None:
    opened = open_entry(node, _NAME_KEYS, log)
    if opened is None:
        return None
    entry, name = opened
    entry.check_keys(_COMPAT_KEYS)
    names = _read_renamed(entry, "op", name)
    if not names:
        return None
    extra = entry.child("extra")
    if extra:
        extra.check_keys(("attrs", "inputs", "outputs"), _COMPAT_KEYS)
    op_name, legacy_name = next(iter(names.items()))
    return OpCompat(
        name=op_name,
        legacy_name=legacy_name,
        backward={
            new: old
            for text in entry.texts("backward")
            for new, old in _read_renamed(entry, "backward", text).items()
        },
        inputs=_read_name_map(entry.child("inputs")),
        outputs=_read_name_map(entry.child("outputs")),
        attrs=_read_name_map(entry.child("attrs")),
        extra_attrs=_read_declarations(extra, "attrs") if extra else (),
        extra_inputs=tuple(word for word, _ in extra.words("inputs")) if extra else (),
        extra_outputs=tuple(word for word, _ in extra.words("outputs")) if extra else (),
        tensor_attributes=_read_tensor_attributes(entry.child("scalar"))
        + _read_tensor_attributes(entry.child("int_array")),
        annotations=entry.annotations(_COMPAT_ANNOTATIONS),
        location=name.location,
    )


def read_version(node: Node, log: SpecLog) -> OpVersion | None:
    opened = open_entry(node, _NAME_KEYS, log)
    if opened is None:
        return None
    entry, name = opened
    entry.check_keys((*_NAME_KEYS, "version"))
    checkpoints = []
    for checkpoint in _children(entry, "version"):
        checkpoint.check_keys(("checkpoint", "action"))
        actions = tuple(_read_action(action) for action in _children(checkpoint, "action"))
        checkpoints.append(Checkpoint(_flat(checkpoint, "checkpoint") or "", actions))
    return OpVersion(name.value, tuple(checkpoints), name.location)


def read_onednn(node: Node, log: SpecLog) -> OneDnnOp | None:
    opened = open_entry(node, _NAME_KEYS, log)
    if opened is None:
        return None
    entry, name = opened
    entry.check_keys(
        (*_NAME_KEYS, "extra_args", "data_format_tensors", "dynamic_fallback", "traits")
    )
    return OneDnnOp(
        name=name.value,
        extra_attrs=_read_declarations(entry, "extra_args"),
        data_format_tensors=tuple(word for word, _ in entry.words("data_format_tensors")),
        dynamic_fallback=entry.flag("dynamic_fallback"),
        annotations=entry.annotations(["traits"]),
        location=name.location,
    )


def _children(entry: Entry, key: str) -> list[Entry]:
    return [child for node in entry.items(key) if (child := entry.nested(key, node))]


def _flat(entry: Entry, key: str) -> str | None:
    node = entry.node(key)
    return flatten(node) if node else None


def _read_action(action: Entry) -> VersionAction:
    action.check_keys((*_ACTIONS, "name", "comment", "default"))
    kind = next((key for key in action.mapping.pairs if key in _ACTIONS), "")
    name = _flat(action, "name") or _flat(action, kind) or ""
    return VersionAction(kind, name, _flat(action, "comment") or "", _flat(action, "default"))


def _read_renamed(entry: Entry, key: str, text: Text) -> dict[str, str]:
    """`add (elementwise_add), relu` gives {"add": "elementwise_add", "relu": "relu"}."""
    if _RENAMED.sub("", text.value).strip(", \n") or not text.value:
        message = f"cannot read {quote(text.value)}; write 'name' or 'name (legacy_name)'"
        entry.mistake(key, text.location, "syntax", message)
        return {}
    return {new: old or new for new, old in _RENAMED.findall(text.value)}


def _read_name_map(entry: Entry | None) -> dict[str, str]:
    names = {}
    for key, (key_node, value) in entry.mapping.pairs.items() if entry else ():
        if isinstance(value, Text) and value.value:
            names[key] = value.value
        elif entry:
            entry.mistake(
                key, key_node.location, "bad-value", "no legacy name; write 'name : Legacy'"
            )
    return names


def _read_tensor_attributes(entry: Entry | None) -> tuple[TensorAttribute, ...]:
    found = []
    for name in entry.mapping.pairs if entry else ():
        if entry and (fields := entry.child(name)):
            fields.check_keys(_TENSOR_ATTRIBUTE_KEYS)
            found.append(
                TensorAttribute(
                    name,
                    fields.string("data_type"),
                    fields.flag("support_tensor"),
                    fields.string("tensor_name"),
                    fields.string("tensors_name"),
                )
            )
    return tuple(found)


def _read_declarations(entry: Entry, key: str) -> tuple[Extra, ...]:
    """Declarations such as `bool use_cudnn = true`. One that is wrong changes no signature."""
    extras: dict[str, Extra] = {}
    for text in entry.texts(key):
        try:
            for item, offset in syntax.split_list(text, (0, len(text.value))):
                arg = syntax.parse_argument(text, item, offset)
                if arg.default and (mismatch := type_mismatch(arg.default, arg.type)):
                    entry.mistake(key, arg.location, "default-type", f"{arg.name}: {mismatch}")
                if arg.name in extras:
                    entry.mistake(
                        key,
                        arg.location,
                        "duplicate-name",
                        f"'{arg.name}' is declared twice; remove one",
                    )
                extras.setdefault(arg.name, Extra(arg.name, arg.type, arg.default, arg.location))
        except FieldError as error:
            entry.mistake(key, error.location, error.code, error.message)
    return tuple(extras.values())
