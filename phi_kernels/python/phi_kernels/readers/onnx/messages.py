"""The fields of onnx.proto that we read, under its names, so the onnx package's messages serve too.

Importing that package takes longer than loading most models, so reading does without it.
"""

from __future__ import annotations

from phi_kernels.readers.protobuf import Fields, message_classes

# Enumerations are read as int32, and what is only counted as bytes.
FIELDS: Fields = {
    "Model": {
        "ir_version": (1, "int64"),
        "producer_name": (2, "string"),
        "domain": (4, "string"),
        "model_version": (5, "int64"),
        "doc_string": (6, "string"),
        "graph": (7, "Graph"),
        "opset_import": (8, "Opset[]"),
        "metadata_props": (14, "Entry[]"),
        "functions": (25, "Function[]"),
    },
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Graph": {
        "node": (1, "Node[]"),
        "name": (2, "string"),
        "initializer": (5, "Tensor[]"),
        "doc_string": (10, "string"),
        "input": (11, "ValueInfo[]"),
        "output": (12, "ValueInfo[]"),
        "value_info": (13, "ValueInfo[]"),
        "sparse_initializer": (15, "bytes[]"),
    },
    "Function": {
        "name": (1, "string"),
        "input": (4, "string[]"),
        "output": (5, "string[]"),
        "node": (7, "Node[]"),
        "opset_import": (9, "Opset[]"),
        "domain": (10, "string"),
        "attribute_proto": (11, "Attribute[]"),
        "overload": (13, "string"),
    },
    "Node": {
        "input": (1, "string[]"),
        "output": (2, "string[]"),
        "name": (3, "string"),
        "op_type": (4, "string"),
        "attribute": (5, "Attribute[]"),
        "domain": (7, "string"),
        "overload": (8, "string"),
    },
    "Attribute": {
        "name": (1, "string"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "t": (5, "Tensor"),
        "g": (6, "Graph"),
        "floats": (7, "float[]"),
        "ints": (8, "int64[]"),
        "strings": (9, "bytes[]"),
        "tensors": (10, "Tensor[]"),
        "graphs": (11, "Graph[]"),
        "tp": (14, "bytes"),
        "type_protos": (15, "bytes[]"),
        "type": (20, "int32"),
        "ref_attr_name": (21, "string"),
        "sparse_tensor": (22, "bytes"),
        "sparse_tensors": (23, "bytes[]"),
    },
    "Tensor": {
        "dims": (1, "int64[]"),
        "data_type": (2, "int32"),
        "float_data": (4, "float[]"),
        "int32_data": (5, "int32[]"),
        "int64_data": (7, "int64[]"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "double_data": (10, "double[]"),
        "external_data": (13, "Entry[]"),
        "data_location": (14, "int32"),
        "left_in_file": (1 << 28, "Range"),  # Ours, in place of `raw_data`: see outline.py.
    },
    "Range": {"offset": (1, "int64"), "length": (2, "int64")},
    "ValueInfo": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {
        "tensor_type": (1, "TensorType"),
        "sequence_type": (4, "bytes"),
        "map_type": (5, "bytes"),
        "sparse_tensor_type": (8, "bytes"),
        "optional_type": (9, "bytes"),
    },
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "Dimension[]")},
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "string")},
}
# The field that holds an attribute's value, by its `type`.
ATTRIBUTE_FIELDS = dict(enumerate((
    "f", "i", "s", "t", "g", "floats", "ints", "strings", "tensors", "graphs", "sparse_tensor",
    "sparse_tensors", "tp", "type_protos",
), 1))  # fmt: skip
# By a tensor's `data_type`.
TYPE_NAMES = dict(enumerate((
    "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
    "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0",
    "uint2", "int2", "float6e2m3", "float6e3m2",
)))  # fmt: skip
EXTERNAL = 1  # a `data_location`

_CLASSES = message_classes(FIELDS)
Model, Node, Tensor = _CLASSES["Model"], _CLASSES["Node"], _CLASSES["Tensor"]
