"""Reads an ONNX model."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Dimension, Graph, Node, Ref, TensorSpec
from phi_kernels.readers.onnx import lowering  # noqa: F401  It fills the table of rules.
from phi_kernels.readers.onnx.bodies import Call, Translator
from phi_kernels.readers.onnx.functions import Functions, Scope, opset_of
from phi_kernels.readers.onnx.registered import with_inputs
from phi_kernels.readers.onnx.rules import DTYPES, dtype_name
from phi_kernels.readers.reading import Reading, contents


def read(file: Path) -> Reading:
    try:
        model = onnx.ModelProto.FromString(contents(file))
    except DecodeError as error:
        raise ModelError("the file is truncated, or is not an ONNX model") from error
    return from_proto(model, file)


def from_proto(model: onnx.ModelProto, file: Path | None = None) -> Reading:
    if not model.graph.output or not model.opset_import:
        raise ModelError(
            "the file is truncated, or is not an ONNX model: it has no outputs or opset"
        )
    newest = onnx.defs.onnx_opset_version()
    opset = opset_of(model, newest)
    functions = Functions(model.functions)
    functions.check_size(model.graph.node, Scope(opset))
    translator = Translator(file, functions)
    unsupported = translator.unsupported
    body = translator.graph(model.graph, Scope(opset))
    for each in {opset, *(opset_of(function, opset) for function in model.functions)}:
        if each > newest:
            unsupported[f"opset {each}, which the installed onnx package does not know"] += 1

    stored = {tensor.name for tensor in model.graph.initializer}
    graph = Graph(
        inputs=[_spec(each, unsupported) for each in model.graph.input if each.name not in stored],
        outputs=[_spec(each, unsupported) for each in model.graph.output],
        nodes=[_node(call, opset) for call in body["calls"]],
        constants=body["constants"],
        metadata={entry.key: entry.value for entry in model.metadata_props},
    )
    return Reading(str(file or "the model"), f"ONNX, opset {opset}", graph, unsupported)


def _node(call: Call, opset: int) -> Node:
    inputs = tuple(Ref(name) if name else None for name in call["inputs"])
    outputs, attributes = tuple(call["outputs"]), call["attributes"]
    if op := call.get("operator"):
        keywords = attributes | with_inputs(op, call["input_names"], inputs)
        return Node(op, (), keywords, outputs, call["name"])
    op = f"onnx.{call['op_type']}"
    return Node(op, inputs, attributes, outputs, call["name"], call.get("opset", opset))


def _spec(value: onnx.ValueInfoProto, unsupported: Counter[str]) -> TensorSpec:
    kind, tensor = value.type.WhichOneof("value"), value.type.tensor_type
    if kind not in (None, "tensor_type"):
        unsupported[f"an input or output of {kind.replace('_', ' ')}"] += 1
    elif tensor.elem_type and tensor.elem_type not in DTYPES:
        unsupported[f"an input or output of dtype {dtype_name(tensor.elem_type)}"] += 1
    shape = tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorSpec(value.name, shape, DTYPES.get(tensor.elem_type))


def _dimension(dimension: onnx.TensorShapeProto.Dimension) -> Dimension:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return dimension.dim_param if dimension.dim_param not in ("", "?") else None
