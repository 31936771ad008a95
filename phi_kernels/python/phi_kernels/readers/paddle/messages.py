"""The fields of Paddle's framework.proto that inference models use."""

from __future__ import annotations

from phi_kernels.readers.dtypes import Dtypes
from phi_kernels.readers.protobuf import Fields, message_classes

DTYPES = Dtypes({
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64",
    20: "uint8", 21: "int8", 22: "bfloat16",
})  # fmt: skip
DENSE_TENSOR = 7

# Enumerations are read as int32.
_MESSAGES: Fields = {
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


_CLASSES = message_classes(_MESSAGES)
Program, Tensor = _CLASSES["Program"], _CLASSES["Tensor"]
