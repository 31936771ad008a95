"""Reads an ONNX model."""

from __future__ import annotations

import functools
import os
from collections import Counter
from pathlib import Path
from typing import IO, TYPE_CHECKING

from google.protobuf.message import DecodeError

from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Graph, TensorSpec
from phi_kernels.readers.onnx import messages, narrow_integers
from phi_kernels.readers.onnx.bodies import Translator
from phi_kernels.readers.onnx.declarations import spec_of
from phi_kernels.readers.onnx.dequantized_weights import keep_narrow
from phi_kernels.readers.onnx.functions import Functions, Scope, opset_of
from phi_kernels.readers.onnx.nodes import nodes_of
from phi_kernels.readers.onnx.outline import outline
from phi_kernels.readers.onnx.schemas import NEWEST_OPSET
from phi_kernels.readers.onnx.tensors import StoredTensors
from phi_kernels.readers.reading import Reading, opened, with_text_names

if TYPE_CHECKING:
    import onnx

_FIRST_IR_WITH_OVERRIDES = 4  # Before it, every initializer had to be listed as an input.


def read(source: Path | bytes | onnx.ModelProto, data_folder: Path | None = None) -> Reading:
    """External data lies beside a file. A model that has none may name a folder for it."""
    file = source if isinstance(source, Path) else data_folder and data_folder / "model.onnx"
    if not isinstance(source, (Path, bytes)):
        return _translate(source, file, None)
    with opened(source) as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        kept = outline(stream, size)
        try:
            model = messages.Model.FromString(kept)
        except DecodeError as error:
            raise ModelError("the file is truncated, or is not an ONNX model") from error
        reading = _translate(model, file, stream)
    return reading._replace(infer_outputs=functools.partial(_inferred_outputs, kept))


def _inferred_outputs(model: bytes) -> list[TensorSpec]:
    from onnx import shape_inference  # It is slow to import, and few ask for this.

    declared = messages.Model.FromString(model).graph
    try:
        outputs = shape_inference.infer_shapes(model).graph.output
    except shape_inference.InferenceError:
        outputs = declared.output
    # Inference makes up a name for each size that it does not know.
    named = (*declared.input, *declared.output, *declared.value_info)
    known = {size.dim_param for value in named for size in value.type.tensor_type.shape.dim}
    for size in (size for value in outputs for size in value.type.tensor_type.shape.dim):
        if size.dim_param not in known:
            size.ClearField("dim_param")
    return [with_text_names(spec_of(value, Counter())) for value in outputs]


def _translate(model: onnx.ModelProto, file: Path | None, stream: IO[bytes] | None) -> Reading:
    if not model.graph.output or not model.opset_import:
        raise ModelError(
            "the file is truncated, or is not an ONNX model: it has no outputs or opset"
        )
    opset = opset_of(model, NEWEST_OPSET)
    functions = Functions(model.functions)
    functions.check_size(model.graph.node, Scope(opset))
    translator = Translator(StoredTensors(file, stream), functions)
    unsupported = translator.unsupported
    body = translator.graph(model.graph, Scope(opset))
    narrow_integers.follow(body, unsupported)
    for each in {opset, *(opset_of(function, opset) for function in model.functions)}:
        if each > NEWEST_OPSET:
            unsupported[f"opset {each}; the newest that this release knows is {NEWEST_OPSET}"] += 1

    listed = model.graph.input if model.ir_version >= _FIRST_IR_WITH_OVERRIDES else ()
    if not unsupported:
        keep_narrow(body, {each.name for each in listed}, stream)

    stored = {tensor.name for tensor in model.graph.initializer}
    graph = Graph(
        inputs=[
            spec_of(each, unsupported) for each in model.graph.input if each.name not in stored
        ],
        outputs=[spec_of(each, unsupported) for each in model.graph.output],
        nodes=nodes_of(body),
        constants=body["constants"],
        metadata={entry.key: entry.value for entry in model.metadata_props},
    )
    header = {
        "producer_name": model.producer_name,
        "graph_name": model.graph.name,
        "domain": model.domain,
        "description": model.doc_string,
        "graph_description": model.graph.doc_string,
        "version": model.model_version if model.HasField("model_version") else 2**63 - 1,
    }
    overridable = tuple(spec_of(each, Counter()) for each in listed if each.name in stored)
    return Reading("", f"ONNX, opset {opset}", graph, unsupported, header, overridable)
