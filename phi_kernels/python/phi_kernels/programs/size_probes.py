"""Which sizes of a graph's tensors follow its dynamic axes, or its data.

InferMeta takes plain numbers, so it is asked again with other sizes on those axes, and wherever it
answers -1. A size that differs in any such probe is dynamic for certain. One that differs in none
could still differ for sizes that were not tried, so whoever relies on it adds a check from
`size_checks.py` to the graph.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from phi_kernels import registry
from phi_kernels.errors import Error
from phi_kernels.ir.graph import Graph, Node, Ref, leaves, map_leaves
from phi_kernels.ir.steps import dtype_name, signature
from phi_kernels.registry import Meta

Shape = tuple[int, ...]


class Captured(NamedTuple):
    """What a captured tensor stands for."""

    ref: Ref
    shape: Shape  # on the examples
    is_dynamic: bool  # whether it comes from a dynamic axis, or a size that depends on data


ShapeOf = Callable[[Captured], Shape]

# Multiples pass reshapes that need a divisor, a large one outruns strides, and 1 meets the end of
# a slice.
_CHANGES: tuple[Callable[[int], int], ...] = (
    lambda size: 2 * size,
    lambda size: size + 1,
    lambda size: 1024 * size,
    lambda size: 1,
)


class SizeProbes:
    """Follows a graph as it grows. Nothing is inferred until `shapes_of` is asked."""

    def __init__(self, graph: Graph, examples: Mapping[str, Meta]) -> None:
        self._graph = graph
        self._nodes_done = 0
        # For the tensors that are attributes, by name: their number, given a probe's shapes.
        self.numbers: dict[str, Callable[[ShapeOf], Any]] = {}
        # For the results with a size that depends on data, by name: their shape on the examples.
        self.data_shapes: dict[str, Shape] = {}
        axes = [
            (spec.name, axis)
            for spec in graph.inputs
            for axis, size in enumerate(spec.shape or ())
            if size is None
        ]
        # All together, since sizes often must agree; and each alone, since one may be stuck.
        groups = [axes, *([axis] for axis in axes)] if len(axes) > 1 else [axes]
        self._probes = [
            (change, {name: _changed(name, meta, group, change) for name, meta in examples.items()})
            for group in groups
            for change in _CHANGES
        ]

    def shapes_of(self, name: str) -> list[Shape]:
        """Its shape in each probe that the operators before it accept."""
        for node in self._graph.nodes[self._nodes_done :]:
            self._nodes_done += 1
            for change, metas in self._probes if node.outputs else ():
                for output, meta in zip(node.outputs, self._infer(node, metas), strict=False):
                    pairs = zip(meta.shape, self.data_shapes.get(output, meta.shape), strict=True)
                    shape = tuple(change(example) if n < 0 else n for n, example in pairs)
                    metas[output] = Meta(shape, meta.dtype)
        return [metas[name].shape for _, metas in self._probes if name in metas]

    def _infer(self, node: Node, metas: Mapping[str, Meta]) -> list[Meta]:
        try:
            types, arguments = signature(node.op).types, {}
            for name, argument in node.kwargs.items():
                is_tensor = types.get(name, "Tensor").startswith("Tensor")
                stand_in = self._meta_of if is_tensor else self._number_of
                arguments[name] = map_leaves(argument, Ref, functools.partial(stand_in, metas))
            inferred = registry.infer_meta(node.op, **arguments)
        except (KeyError, ArithmeticError, Error):
            return []
        return list(leaves(in_node_order(node.op, inferred), Meta))

    def _number_of(self, metas: Mapping[str, Meta], ref: Ref) -> Any:
        return self.numbers[ref.name](lambda value: metas[value.ref.name].shape)

    def _meta_of(self, metas: Mapping[str, Meta], ref: Ref) -> Meta:
        array = self._graph.constants.get(ref.name)
        return metas[ref.name] if array is None else Meta(array.shape, dtype_name(array.dtype))


def in_node_order(op: str, outputs: Sequence[Any]) -> list[Any]:
    """An operator's outputs, with the intermediate ones last."""
    shown = signature(op).shown_outputs
    return [outputs[i] for i in sorted(range(len(outputs)), key=lambda i: i not in shown)]


def _changed(
    name: str, meta: Meta, axes: Sequence[tuple[str, int]], change: Callable[[int], int]
) -> Meta:
    shape = (change(n) if (name, axis) in axes else n for axis, n in enumerate(meta.shape))
    return Meta(tuple(shape), meta.dtype)
