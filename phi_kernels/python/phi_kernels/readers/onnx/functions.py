"""What the names, attributes and opset in a function's body mean for one call of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from phi_kernels.errors import ModelError
from phi_kernels.readers.onnx import messages
from phi_kernels.readers.onnx.registered import mapping_of
from phi_kernels.readers.reading import MAX_MODEL_BYTES

if TYPE_CHECKING:
    import onnx

DEFAULT_DOMAINS = ("", "ai.onnx")
MAX_NODES = 250_000
MAX_DEPTH = 100


class Bound(NamedTuple):
    """An attribute's value, and the scope that it was written in, which a graph in it reads."""

    attribute: onnx.AttributeProto
    scope: Scope


class Scope(NamedTuple):
    """The model's graph, or one call of a function."""

    opset: int
    attributes: Mapping[str, Bound] = {}
    # The model's names for the function's inputs and outputs; "" for an absent input.
    names: Mapping[str, str] = {}
    prefix: str = ""  # sets its other names apart from those of other calls

    def name(self, local: str) -> str:
        return self.names.get(local, f"{self.prefix}{local}") if self.prefix and local else local

    def attributes_of(self, node: onnx.NodeProto) -> dict[str, Bound]:
        """A reference to an attribute that the call lacks leaves the node without it."""
        found = {}
        for attribute in node.attribute:
            if not attribute.ref_attr_name:
                found[attribute.name] = Bound(attribute, self)
            elif bound := self.attributes.get(attribute.ref_attr_name):
                found[attribute.name] = bound
        return found


def opset_of(owner: onnx.ModelProto | onnx.FunctionProto, default: int) -> int:
    versions = (each.version for each in owner.opset_import if each.domain in DEFAULT_DOMAINS)
    return int(max(versions, default=default))


class Functions:
    """A model's own. `onnx.inliner` ignores their defaults, and refuses those of another opset."""

    def __init__(self, functions: Iterable[onnx.FunctionProto] = ()) -> None:
        # The body of a registered operator is there for other runtimes.
        self._functions = {
            _key(f.domain, f.name, f.overload): f
            for f in functions
            if not mapping_of(f.domain, f.name)
        }
        self._call_numbers = itertools.count()
        self._nodes = self._bytes = 0

    def expand(
        self, nodes: Iterable[onnx.NodeProto], scope: Scope
    ) -> Iterator[tuple[onnx.NodeProto, Scope]]:
        """The nodes, with a function's body in place of each call. `check_size` comes first."""
        for node in nodes:
            if function := self._called_by(node):
                inner, copies = self._enter(function, node, scope)
                yield from self.expand([*function.node, *copies], inner)
            else:
                yield node, scope

    def check_size(self, nodes: Iterable[onnx.NodeProto], scope: Scope, depth: int = 0) -> None:
        """Thirty functions that each call the next twice are a billion nodes."""
        if depth > MAX_DEPTH:
            raise ModelError(f"its functions call themselves, or nest over {MAX_DEPTH} levels deep")
        for node in nodes if self._functions else ():
            self._count(1, node.ByteSize() if depth else 0)
            for attribute, outer in scope.attributes_of(node).values():
                self._count(0, 0 if outer is scope else attribute.ByteSize())
                for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    self.check_size(graph.node, outer, depth + 1)
            if function := self._called_by(node):
                self.check_size(function.node, self._enter(function, node, scope)[0], depth + 1)

    def _called_by(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        return self._functions.get(_key(node.domain, node.op_type, node.overload))

    def _enter(
        self, function: onnx.FunctionProto, call: onnx.NodeProto, caller: Scope
    ) -> tuple[Scope, list[onnx.NodeProto]]:
        """The scope of the body, and nodes for outputs that repeat an input or another output."""
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise ModelError(
                f"a call of {function.name} has {len(call.input)} inputs and {len(call.output)} "
                f"outputs; expected at most {len(function.input)} and {len(function.output)}"
            )
        prefix = f"{function.name[:40]}#{next(self._call_numbers)}/"
        names = dict(
            itertools.zip_longest(function.input, _names(call.input, caller), fillvalue="")
        )
        copies: list[onnx.NodeProto] = []
        for local, outer in zip(function.output, _names(call.output, caller), strict=False):
            if outer and local in names:
                copy = f"{prefix}{len(copies)}"
                copies.append(messages.Node(op_type="Identity", input=[local], output=[copy]))
                names[copy] = outer
            elif outer:
                names[local] = outer
        bare = Scope(opset_of(function, caller.opset), {}, names, prefix)
        defaults = {each.name: Bound(each, bare) for each in function.attribute_proto}
        return bare._replace(attributes=defaults | caller.attributes_of(call)), copies

    def _count(self, nodes: int, size: int) -> None:
        self._nodes += nodes
        self._bytes += size
        if self._nodes > MAX_NODES or self._bytes > MAX_MODEL_BYTES:
            raise ModelError(
                f"its functions expand beyond the limit of {MAX_NODES:,} nodes or 2 GiB"
            )


def _names(local: Sequence[str], scope: Scope) -> list[str]:
    return list(map(scope.name, local))


def _key(domain: str, name: str, overload: str) -> tuple[str, str, str]:
    return "" if domain == "ai.onnx" else domain, name, overload
