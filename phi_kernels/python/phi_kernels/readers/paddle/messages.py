"""The fields of Paddle's framework.proto that inference models use."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

DTYPES: dict[int, np.dtype[Any]] = {
    0: np.dtype(np.bool_),
    1: np.dtype(np.int16),
    2: np.dtype(np.int32),
    3: np.dtype(np.int64),
    4: np.dtype(np.float16),
    5: np.dtype(np.float32),
    6: np.dtype(np.float64),
    20: np.dtype(np.uint8),
    21: np.dtype(np.int8),
    22: np.dtype(ml_dtypes.bfloat16),
}
DENSE_TENSOR = 7

# Each field is (number, type); "[]" marks a repeated one. Enumerations are read as int32.
_MESSAGES = {
    "Program": {"blocks": (1, "Block[]"), "version": (4, "Version")},
    "Version": {"number": (1, "int64")},  # 2006002 for 2.6.2
    "Block": {"variables": (3, "Variable[]"), "ops": (4, "Op[]")},
    "Variable": {"name": (1, "string"), "type": (2, "Type"), "persistable": (3, "bool")},
    "Type": {"kind": (1, "int32"), "dense": (3, "Dense")},
    "Dense": {"tensor": (1, "Tensor")},
    "Tensor": {"dtype": (1, "int32"), "dims": (2, "int64[]")},
    "Op": {
        "inputs": (1, "Slot[]"),
        "outputs": (2, "Slot[]"),
        "type": (3, "string"),
        "attributes": (4, "Attribute[]"),
    },
    "Slot": {"name": (1, "string"), "variables": (2, "string[]")},
    "Attribute": {
        "name": (1, "string"),
        "kind": (2, "int32"),
        "int": (3, "int32"),
        "float": (4, "float"),
        "string": (5, "string"),
        "ints": (6, "int32[]"),
        "floats": (7, "float[]"),
        "strings": (8, "string[]"),
        "bool": (10, "bool"),
        "bools": (11, "bool[]"),
        "block": (12, "int32"),
        "long": (13, "int64"),
        "blocks": (14, "int32[]"),
        "longs": (15, "int64[]"),
        "doubles": (16, "double[]"),
        "variable": (17, "string"),
        "variables": (18, "string[]"),
        "double": (19, "double"),
        "scalar": (20, "Scalar"),
        "scalars": (21, "Scalar[]"),
    },
    "Scalar": {
        "kind": (1, "int32"),
        "bool": (2, "bool"),
        "long": (3, "int64"),
        "double": (4, "double"),
    },
}
# The field that holds the value, by `kind`.
ATTRIBUTE_FIELDS = (
    "int", "float", "string", "ints", "floats", "strings", "bool", "bools", "block", "long",
    "blocks", "longs", "doubles", "variable", "variables", "double", "scalar", "scalars",
)  # fmt: skip
SCALAR_FIELDS = {1: "bool", 2: "long", 3: "double"}


def _pool() -> descriptor_pool.DescriptorPool:
    """A pool of our own, which cannot clash with Paddle's in the same process."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="paddle.proto")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, spelt) in fields.items():
            kind = spelt.removesuffix("[]")
            label = field.LABEL_OPTIONAL if kind == spelt else field.LABEL_REPEATED
            added = described.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()
Program: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Program"))
Tensor: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Tensor"))
