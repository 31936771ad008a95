"""Expands a model's own functions, once it is known that the result is not too large."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import onnx
import onnx.inliner

from phi_kernels.errors import ModelError
from phi_kernels.readers.reading import MAX_MODEL_BYTES

MAX_NODES = 250_000
MAX_DEPTH = 100


def with_functions_expanded(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions:
        return model
    _Tally(model).add(model.graph.node, {}, 0)
    try:
        return onnx.inliner.inline_local_functions(model)
    except (onnx.checker.ValidationError, RuntimeError) as error:
        raise ModelError(f"its functions cannot be expanded: {error}") from error


class _Bound(NamedTuple):
    """A function's attribute, with the attributes that a graph in it may refer to."""

    attribute: onnx.AttributeProto
    scope: dict[str, _Bound]


class _Tally:
    """Thirty functions that each call the next twice are a billion nodes."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._functions = {_key(f.domain, f.name, f.overload): f for f in model.functions}
        self._nodes = self._bytes = 0

    def add(self, nodes: Iterable[onnx.NodeProto], scope: dict[str, _Bound], depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ModelError(f"its functions call themselves, or nest over {MAX_DEPTH} levels deep")
        for node in nodes:
            self._count(1, node.ByteSize() if depth else 0)
            given = {}
            for attribute in node.attribute:
                if not attribute.ref_attr_name:
                    given[attribute.name] = _Bound(attribute, scope)
                elif bound := scope.get(attribute.ref_attr_name):
                    given[attribute.name] = bound
                    self._count(0, bound.attribute.ByteSize())
            for attribute, outer in given.values():
                for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    self.add(graph.node, outer, depth + 1)
            if function := self._functions.get(_key(node.domain, node.op_type, node.overload)):
                defaults = {each.name: _Bound(each, {}) for each in function.attribute_proto}
                self.add(function.node, defaults | given, depth + 1)

    def _count(self, nodes: int, size: int) -> None:
        self._nodes += nodes
        self._bytes += size
        if self._nodes > MAX_NODES or self._bytes > MAX_MODEL_BYTES:
            raise ModelError(
                f"its functions expand beyond the limit of {MAX_NODES:,} nodes or 2 GiB"
            )


def _key(domain: str, name: str, overload: str) -> tuple[str, str, str]:
    return "" if domain == "ai.onnx" else domain, name, overload
