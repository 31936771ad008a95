"""The nodes for branches and loops, which every model format's own are turned into.

A subgraph reads nothing of the graph around it, except through its inputs.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Graph, Node, Ref, map_leaves

ALIAS, BRANCH, LOOP = "control.alias", "control.branch", "control.loop"
OPERATORS = (ALIAS, BRANCH, LOOP)


def alias(source: Ref, name: str) -> Node:
    """Another name for a tensor."""
    return Node(ALIAS, (source,), {}, (name,))


def branch(
    condition: Ref, captured: Sequence[Ref], then: Graph, otherwise: Graph, outputs: Sequence[str],
    name: str,
) -> Node:  # fmt: skip
    """Both graphs take `captured`."""
    graphs = {"then": then, "otherwise": otherwise}
    return Node(BRANCH, (condition, *captured), graphs, tuple(outputs), name)


def loop(
    limit: Ref | None, condition: Ref | None, carried: Sequence[Ref], captured: Sequence[Ref],
    body: Graph, outputs: Sequence[str], name: str, stacking: Iterable[Sequence[int]] = (),
) -> Node:  # fmt: skip
    """As ONNX's Loop. It runs while the condition holds, at most `limit` times.

    The body takes the number of the iteration, the condition, `carried` and `captured`. It gives
    the next condition and carried tensors, and then those that are stacked over all iterations.
    The outputs are the last carried tensors, and the stacks. `stacking` has each stack's axis, and
    whether it runs backwards.
    """
    keywords = {"body": body, "carried": len(carried), "stacking": list(map(list, stacking))}
    return Node(LOOP, (limit, condition, *carried, *captured), keywords, tuple(outputs), name)


def inlined(node: Node, graph: Graph, prefix: str) -> tuple[list[Node], dict[str, Any]]:
    """The nodes and constants that stand for a branch node, if it takes `graph`."""
    if len(graph.inputs) != len(node.args) - 1 or len(graph.outputs) < len(node.outputs):
        raise ModelError(
            f"a branch has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs; expected "
            f"{len(node.args) - 1} and {len(node.outputs)}"
        )
    outer = {spec.name: ref for spec, ref in zip(graph.inputs, node.args[1:], strict=True)}

    def renamed(ref: Ref) -> Ref:
        found: Ref = outer.get(ref.name) or Ref(prefix + ref.name)
        return found

    nodes = [
        dataclasses.replace(
            each,
            args=tuple(map_leaves(each.args, Ref, renamed)),
            kwargs=map_leaves(each.kwargs, Ref, renamed),
            outputs=tuple(name and prefix + name for name in each.outputs),
            name=each.label,
        )
        for each in graph.nodes
    ]
    results = zip(graph.outputs, node.outputs, strict=False)
    nodes += [alias(renamed(Ref(spec.name)), name) for spec, name in results if name]
    return nodes, {prefix + name: array for name, array in graph.constants.items()}
