"""Turns the nodes of a graph, branch or function into plain data, and notes what we cannot run."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import Error, ModelError, UnsupportedError
from phi_kernels.onnx_mappings import OUR_DOMAIN, NodeMapping
from phi_kernels.readers.onnx import registered
from phi_kernels.readers.onnx.calls import Body, Call
from phi_kernels.readers.onnx.declarations import spec_of
from phi_kernels.readers.onnx.functions import DEFAULT_DOMAINS, Bound, Functions, Scope
from phi_kernels.readers.onnx.messages import ATTRIBUTE_FIELDS
from phi_kernels.readers.onnx.narrow_integers import NARROW
from phi_kernels.readers.onnx.rules import DTYPES, RULES, dtype_name
from phi_kernels.readers.onnx.schemas import fault_of, schema_of
from phi_kernels.readers.onnx.tensors import StoredTensors

if TYPE_CHECKING:
    import onnx

_LITERAL_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


class Translator:
    def __init__(
        self, tensors: StoredTensors | None = None, functions: Functions | None = None
    ) -> None:
        self._tensors, self._functions = tensors or StoredTensors(), functions or Functions()
        self.unsupported: Counter[str] = Counter()

    def graph(self, graph: onnx.GraphProto, scope: Scope) -> Body:
        stored = [(scope.name(tensor.name), tensor) for tensor in graph.initializer]
        body = self.nodes(graph.node, [output.name for output in graph.output], scope)
        used = free_names(body)
        defined = [*(name for name, _ in stored), *body["constants"]]
        _refuse_repeats([*defined, *(name for call in body["calls"] for name in call["outputs"])])
        for name, tensor in stored:
            if name in used and tensor.data_type in NARROW:
                body.setdefault("narrow", {})[name] = tensor.data_type
                body["constants"][name] = self._tensors.array_of(tensor)
            elif name in used:
                body["constants"][name] = self._array(tensor)
        self.unsupported.update("a sparse initializer" for _ in graph.sparse_initializer)
        return body

    def nodes(self, nodes: Iterable[onnx.NodeProto], outputs: Sequence[str], scope: Scope) -> Body:
        constants, calls = [], []
        for node, inner in self._functions.expand(nodes, scope):
            if node.op_type == "Constant" and node.domain in DEFAULT_DOMAINS:
                constants.append((inner.name(node.output[0]), self._constant(node, inner)))
            else:
                calls.append(self._call(node, inner))
        _refuse_repeats(name for name, _ in constants)
        results = list(map(scope.name, outputs))
        return Body(constants=dict(constants), calls=_in_running_order(calls), outputs=results)

    def _subgraph(self, graph: onnx.GraphProto, scope: Scope) -> Body:
        body = self.graph(graph, scope)
        stored = {tensor.name for tensor in graph.initializer}
        fed = [each for each in graph.input if each.name not in stored]
        body["inputs"] = [scope.name(spec_of(each, self.unsupported).name) for each in fed]
        body["declared"] = [spec_of(each, self.unsupported) for each in graph.output]
        return body

    def _array(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        if tensor.data_type in DTYPES:
            return self._tensors.array_of(tensor)
        self.unsupported[f"a constant of dtype {dtype_name(tensor.data_type)}"] += 1
        return np.zeros(())

    def _constant(self, node: onnx.NodeProto, scope: Scope) -> NDArray[Any]:
        ((name, bound),) = scope.attributes_of(node).items()
        if name == "value":
            return self._array(bound.attribute.t)
        if name not in _LITERAL_DTYPES:
            self.unsupported[f"Constant with {name}"] += 1
            return np.zeros(())
        return np.array(self._attribute(bound), _LITERAL_DTYPES[name])

    def _attribute(self, bound: Bound) -> Any:
        attribute = bound.attribute
        field = ATTRIBUTE_FIELDS.get(attribute.type)
        if field == "t":
            return self._array(attribute.t)
        if field == "tensors":
            return list(map(self._array, attribute.tensors))
        if field == "g":
            return self._subgraph(attribute.g, bound.scope)
        if field == "s":
            return attribute.s.decode(errors="replace")
        if field == "strings":
            return [text.decode(errors="replace") for text in attribute.strings]
        if field in ("ints", "floats"):
            return list(getattr(attribute, field))
        return getattr(attribute, field) if field in ("i", "f") else None

    def _call(self, node: onnx.NodeProto, scope: Scope) -> Call:
        is_standard = node.domain in DEFAULT_DOMAINS
        attributes, outputs = scope.attributes_of(node), list(map(scope.name, node.output))
        call = Call(
            op_type=node.op_type if is_standard else f"{node.domain}.{node.op_type}",
            name=scope.name(node.name),
            inputs=_without_trailing_blanks(map(scope.name, node.input)),
            outputs=outputs if node.op_type == "Split" else _without_trailing_blanks(outputs),
            attributes={name: self._attribute(bound) for name, bound in attributes.items()},
            opset=scope.opset,
        )
        if mapping := registered.mapping_of(node.domain, node.op_type):
            self._bind(call, mapping)
        elif node.domain == OUR_DOMAIN:
            self.unsupported[f"{call['op_type']}, which no loaded plug-in defines"] += 1
        elif objection := _objection(call, scope.opset):
            self.unsupported[objection] += 1
        else:
            _check(call, attributes)
            if node.op_type in ("If", "Loop", "Scan"):
                bodies = [each for each in call["attributes"].values() if isinstance(each, dict)]
                captured = sorted(
                    {name for body in bodies for name in free_names(cast("Body", body))}
                )
                call["attributes"]["captured"] = captured
                call["inputs"] += captured
        return call

    def _bind(self, call: Call, mapping: NodeMapping) -> None:
        try:
            names, arguments = registered.bind(mapping, call["inputs"], call["attributes"])
            outputs = _without_trailing_blanks(registered.in_our_order(mapping, call["outputs"]))
        except UnsupportedError as error:
            self.unsupported[f"{call['op_type']} with {error}"] += 1
        except Error as error:
            label = call["name"] or "".join(call["outputs"][:1])
            raise ModelError(f"{call['op_type']} {label!r}: {error}") from error
        else:
            call["operator"], call["input_names"] = mapping.op, names
            call["attributes"], call["outputs"] = arguments, outputs


def _objection(call: Call, opset: int) -> str | None:
    op_type, attributes = call["op_type"], call["attributes"]
    rule = RULES.get(op_type)
    if rule is None:
        return op_type
    if opset < rule.since and not _is_unchanged_until(op_type, opset, rule.since):
        return f"{op_type} of opset {opset}"
    if rule.max_outputs and len(call["outputs"]) > rule.max_outputs:
        return f"{op_type} with {len(call['outputs'])} outputs"
    if rule.attributes is not None and (unknown := attributes.keys() - rule.attributes):
        return f"{op_type} with {', '.join(sorted(unknown))}"
    reason = rule.objection and rule.objection(attributes)
    return f"{op_type} with {reason}" if reason else None


def _check(call: Call, attributes: Mapping[str, Bound]) -> None:
    values = {name: bound.attribute for name, bound in attributes.items()}
    if fault := fault_of(call["op_type"], call["opset"], call["inputs"], call["outputs"], values):
        label = call["name"] or "".join(call["outputs"][:1])
        raise ModelError(f"{call['op_type']} {label!r}: {fault}")


def _refuse_repeats(names: Iterable[str]) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ModelError(f"the tensor {name!r} is defined twice")


def free_names(body: Body) -> set[str]:
    """What a body reads, and does not define."""
    read = {name for call in body["calls"] for name in call["inputs"]}.union(body["outputs"])
    defined = {name for call in body["calls"] for name in call["outputs"]}.union(body["constants"])
    return read - defined - {"", *body.get("inputs", ())}


def _without_trailing_blanks(names: Iterable[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _is_unchanged_until(op_type: str, opset: int, later: int) -> bool:
    schema = schema_of(op_type, later)
    return schema is not None and schema.since <= opset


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
