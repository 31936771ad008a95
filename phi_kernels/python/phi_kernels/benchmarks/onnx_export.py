"""Writes a network as an ONNX model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from phi_kernels.benchmarks.network import INPUT, Layer, Network

_OPERATORS = {"conv": "Conv", "max": "MaxPool", "avg": "AveragePool"}


def export(network: Network, nhwc: bool = False) -> bytes:
    """With `nhwc`, the input and the output have their channels on the last axis."""
    nodes: list[NodeProto] = []
    constants: dict[str, Any] = {}
    for layer in network.layers:
        nodes += _nodes(layer, constants)
    return assemble(nodes, constants, network.shape, nhwc)


def assemble(
    nodes: Sequence[NodeProto],
    constants: Mapping[str, Any],
    shape: Sequence[int],
    nhwc: bool,
    result_dtype: DTypeLike = np.float32,
) -> bytes:
    source, result = INPUT, nodes[-1].output[0]
    if nhwc:
        source, shape, rank = "nhwc", [shape[0], *shape[2:], shape[1]], len(shape)
        to_first, to_last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
        first = helper.make_node("Transpose", [source], [INPUT], perm=to_first)
        last = helper.make_node("Transpose", [result], ["nhwc_result"], perm=to_last)
        nodes, result = [first, *nodes, last], last.output[0]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(result_dtype))
    graph = helper.make_graph(
        nodes,
        "benchmark",
        [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(result, element, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def _nodes(layer: Layer, constants: dict[str, Any]) -> Iterator[NodeProto]:
    weights = {f"{layer.output}.{index}": each for index, each in enumerate(layer.weights())}
    constants.update(weights)
    inputs = [*layer.inputs, *weights]
    result = f"{layer.output}.linear" if layer.activation else layer.output
    if layer.kind in _OPERATORS:
        attributes: dict[str, Any] = dict(
            kernel_shape=[layer.window] * 2, strides=[layer.stride] * 2, pads=[layer.padding] * 4
        )
        if layer.kind == "conv":
            attributes["group"] = layer.groups
        yield helper.make_node(_OPERATORS[layer.kind], inputs, [result], **attributes)
    elif layer.kind == "mean":
        yield helper.make_node("GlobalAveragePool", inputs, [f"{result}.4d"])
        yield helper.make_node("Flatten", [f"{result}.4d"], [result])
    elif layer.kind == "linear":
        yield helper.make_node("Gemm", inputs, [result], transB=1)
    else:
        yield helper.make_node(layer.kind.capitalize(), inputs, [result])
    if layer.activation == "relu6":
        constants.update(zero=np.float32(0), six=np.float32(6))
        yield helper.make_node("Clip", [result, "zero", "six"], [layer.output])
    elif layer.activation:
        yield helper.make_node("Relu", [result], [layer.output])
