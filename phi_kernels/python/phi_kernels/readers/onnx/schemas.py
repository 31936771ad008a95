"""What the standard allows a node in each opset. tests/readers/write_schemas.py writes it."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from phi_kernels.readers.onnx import microsoft_schemas
from phi_kernels.readers.onnx.messages import ATTRIBUTE_FIELDS

if TYPE_CHECKING:
    import onnx

TABLE = Path(__file__).with_suffix(".json")
_TABLE = json.loads(TABLE.read_bytes())
NEWEST_OPSET: int = _TABLE["opset"]
_VALUE_FIELDS = frozenset(ATTRIBUTE_FIELDS.values())


class Schema(NamedTuple):
    since: int
    # A letter for each: "1" is required, "?" optional, and a last "+" or "*" takes all the rest.
    inputs: str
    outputs: str
    attributes: dict[str, str]  # the field that holds each
    required: list[str]


@functools.lru_cache(1024)
def schema_of(op_type: str, opset: int) -> Schema | None:
    rows = [*microsoft_schemas.SCHEMAS.get(op_type, ()), *_TABLE["operators"].get(op_type, ())]
    versions = (Schema(*each) for each in reversed(rows))
    return next((schema for schema in versions if schema.since <= opset), None)


def fault_of(
    op_type: str,
    opset: int,
    inputs: Sequence[str],
    outputs: Sequence[str],
    attributes: Mapping[str, onnx.AttributeProto],
) -> str | None:
    schema = schema_of(op_type, opset)
    if schema is None:
        return f"opset {opset} has no such operator"
    for name, attribute in attributes.items():
        if name not in schema.attributes:
            return f"opset {opset} gives it no attribute {name!r}"
        filled = _VALUE_FIELDS.intersection(field.name for field, _ in attribute.ListFields())
        if filled | {ATTRIBUTE_FIELDS.get(attribute.type)} != {schema.attributes[name]}:
            return f"its attribute {name!r} has the wrong type"
    for name in schema.required:
        if name not in attributes:
            return f"its attribute {name!r} is missing"
    return _misfit("input", tuple(map(bool, inputs)), schema.inputs) or _misfit(
        "output", tuple(map(bool, outputs)), schema.outputs
    )


@functools.lru_cache(256)
def _misfit(role: str, given: tuple[bool, ...], letters: str) -> str | None:
    least, is_open = len(letters.rstrip("?*")), letters.endswith(("+", "*"))
    if len(given) < least or (len(given) > len(letters) and not is_open):
        most = " or more" if is_open else f" to {len(letters)}" * (len(letters) > least)
        return f"it has {role} size {len(given)}; expected {least}{most}"
    for index, (is_given, letter) in enumerate(zip(given, letters, strict=False)):
        if letter == "1" and not is_given:
            return f"its {role} {index} is required, and has no name"
    return None
