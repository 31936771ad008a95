"""Turns the nodes of a graph, branch or function into plain data, and notes what we cannot run."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import onnx
from numpy.typing import NDArray

from phi_kernels.errors import ModelError
from phi_kernels.readers.onnx.rules import DTYPES, RULES, dtype_name
from phi_kernels.readers.onnx.tensors import StoredTensors

DEFAULT_DOMAINS = ("", "ai.onnx")
_LITERAL_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


class Call(TypedDict):
    op_type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Body(TypedDict):
    constants: dict[str, NDArray[Any]]
    calls: list[Call]
    outputs: list[str]


class Translator:
    def __init__(self, opset: int, model_file: Path | None = None) -> None:
        self.opset, self._tensors = opset, StoredTensors(model_file)
        self.unsupported: Counter[str] = Counter()
        self._checker = onnx.checker.C.CheckerContext()
        self._checker.ir_version = onnx.IR_VERSION
        self._checker.opset_imports = dict.fromkeys(DEFAULT_DOMAINS, opset)

    def graph(self, graph: onnx.GraphProto) -> Body:
        body = self.nodes(graph.node, [output.name for output in graph.output])
        used = free_names(body)
        defined = Counter(tensor.name for tensor in graph.initializer)
        defined.update(name for node in graph.node for name in node.output if name)
        for name, count in defined.items():
            if count > 1:
                raise ModelError(f"the tensor {name!r} is defined twice")
        for tensor in graph.initializer:
            if tensor.name in used:
                body["constants"][tensor.name] = self._array(tensor)
        self.unsupported.update("a sparse initializer" for _ in graph.sparse_initializer)
        return body

    def nodes(self, nodes: Iterable[onnx.NodeProto], outputs: Sequence[str]) -> Body:
        constants, calls = {}, []
        for node in nodes:
            if node.op_type == "Constant" and node.domain in DEFAULT_DOMAINS:
                constants[node.output[0]] = self._constant(node)
            else:
                calls.append(self._call(node))
        return Body(constants=constants, calls=_in_running_order(calls), outputs=list(outputs))

    def _array(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        if tensor.data_type in DTYPES:
            return self._tensors.array_of(tensor)
        self.unsupported[f"a constant of dtype {dtype_name(tensor.data_type)}"] += 1
        return np.zeros(())

    def _constant(self, node: onnx.NodeProto) -> NDArray[Any]:
        (attribute,) = node.attribute
        if attribute.name == "value":
            return self._array(attribute.t)
        if attribute.name not in _LITERAL_DTYPES:
            self.unsupported[f"Constant with {attribute.name}"] += 1
            return np.zeros(())
        return np.array(self._attribute(attribute), _LITERAL_DTYPES[attribute.name])

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        if attribute.type == attribute.TENSOR:
            return self._array(attribute.t)
        if attribute.type == attribute.GRAPH:
            return self.graph(attribute.g)
        if attribute.type == attribute.STRING:
            return attribute.s.decode(errors="replace")
        if attribute.type == attribute.STRINGS:
            return [text.decode(errors="replace") for text in attribute.strings]
        return onnx.helper.get_attribute_value(attribute)

    def _call(self, node: onnx.NodeProto) -> Call:
        is_standard = node.domain in DEFAULT_DOMAINS
        call = Call(
            op_type=node.op_type if is_standard else f"{node.domain}.{node.op_type}",
            name=node.name,
            inputs=_without_trailing_blanks(node.input),
            outputs=list(node.output)
            if node.op_type == "Split"
            else _without_trailing_blanks(node.output),
            attributes={attribute.name: self._attribute(attribute) for attribute in node.attribute},
        )
        if objection := self._objection(call):
            self.unsupported[objection] += 1
        elif node.op_type == "If":
            branches = [call["attributes"][name] for name in ("then_branch", "else_branch")]
            captured = sorted({name for branch in branches for name in free_names(branch)})
            call["attributes"]["captured"] = captured
            call["inputs"] += captured
        else:
            self._check(node, call)
        return call

    def _objection(self, call: Call) -> str | None:
        op_type, attributes = call["op_type"], call["attributes"]
        rule = RULES.get(op_type)
        if rule is None:
            return op_type
        if self.opset < rule.since and not _is_unchanged_until(op_type, self.opset, rule.since):
            return f"{op_type} of opset {self.opset}"
        if rule.max_outputs and len(call["outputs"]) > rule.max_outputs:
            return f"{op_type} with {len(call['outputs'])} outputs"
        if rule.attributes is not None and (unknown := attributes.keys() - rule.attributes):
            return f"{op_type} with {', '.join(sorted(unknown))}"
        reason = rule.objection and rule.objection(attributes)
        return f"{op_type} with {reason}" if reason else None

    def _check(self, node: onnx.NodeProto, call: Call) -> None:
        try:
            onnx.checker.check_node(node, self._checker)
        except onnx.checker.ValidationError as error:
            label = call["name"] or "".join(call["outputs"][:1])
            raise ModelError(f"{node.op_type} {label!r}: {str(error).splitlines()[0]}") from error


def free_names(body: Body) -> set[str]:
    """What a body reads, and does not define."""
    read = {name for call in body["calls"] for name in call["inputs"]}.union(body["outputs"])
    defined = {name for call in body["calls"] for name in call["outputs"]}.union(body["constants"])
    return read - defined - {""}


def _without_trailing_blanks(names: Iterable[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _is_unchanged_until(op_type: str, opset: int, later: int) -> bool:
    return (
        onnx.defs.has(op_type, later)
        and onnx.defs.get_schema(op_type, later).since_version <= opset
    )


def _in_running_order(calls: list[Call]) -> list[Call]:
    """ONNX asks for this order, but some converters do not keep to it."""
    makers = {name: index for index, call in enumerate(calls) for name in call["outputs"] if name}
    needs = [[makers[name] for name in call["inputs"] if name in makers] for call in calls]
    if all(need < index for index, needed in enumerate(needs) for need in needed):
        return calls
    try:
        order = list(graphlib.TopologicalSorter(dict(enumerate(needs))).static_order())
    except graphlib.CycleError as error:
        name = calls[error.args[1][0]]["outputs"][0]
        raise ModelError(f"the tensor {name!r} depends on itself") from error
    return [calls[index] for index in order]
