"""Protobuf messages from a table of their fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# By message and field: the number and the type. "[]" marks a repeated field.
Fields = Mapping[str, Mapping[str, tuple[int, str]]]


def message_classes(messages: Fields) -> dict[str, Any]:
    """In a pool of their own, which cannot clash with another package's in the same process."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="messages.proto")
    for message, fields in messages.items():
        described = file.message_type.add(name=message)
        for name, (number, spelt) in fields.items():
            kind = spelt.removesuffix("[]")
            label = field.LABEL_OPTIONAL if kind == spelt else field.LABEL_REPEATED
            added = described.field.add(name=name, number=number, label=label)
            if kind in messages:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages
    }
