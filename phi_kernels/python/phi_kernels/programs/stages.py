"""The parts of a program that are planned one after the other.

Most programs are one stage. A node must wait if it needs what only a run can tell: a size that
depends on data, the values of a computed tensor, or the results of a loop. All that need not wait
make the first stage's plan. The rest are a further stage, which takes that plan's results as its
inputs, so their sizes are symbols like any input's. A loop's body is a stage too.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from phi_kernels.ir.constants import Constant
from phi_kernels.ir.graph import Graph, Node, TensorSpec
from phi_kernels.programs.size_checks import CHECKS


@dataclass(frozen=True, eq=False)
class Stage:
    inputs: Sequence[TensorSpec]
    nodes: Sequence[Node]
    outputs: Sequence[str]
    constants: Mapping[str, NDArray[Any] | Constant]
    # The inputs that an earlier stage computed from shapes. Varying elements are None or COUNT.
    size_tensors: Mapping[str, Sequence[object]] = field(default_factory=dict)

    @staticmethod
    def of(graph: Graph) -> Stage:
        outputs = [spec.name for spec in graph.outputs]
        return Stage(graph.inputs, without_dead_nodes(graph).nodes, outputs, graph.constants)


class Stack(NamedTuple):
    """What a loop gathers from its iterations."""

    row: TensorSpec  # as the body declares it
    axis: int = 0
    is_backwards: bool = False


class Loop(NamedTuple):
    """A loop node whose inputs are at hand once a plan has run. All but the body are names."""

    origin: str
    body: Stage
    limit: str | None
    condition: str | None
    carried: Sequence[str]
    captured: Sequence[str]  # for the body's last inputs
    results: Sequence[str]
    stacks: Sequence[Stack]


def without_dead_nodes(graph: Graph) -> Graph:
    wanted, needed = {spec.name for spec in graph.outputs}, []
    for node in reversed(graph.nodes):
        if node.op in CHECKS or not wanted.isdisjoint(node.outputs):
            needed.append(node)
            wanted.update(ref.name for ref in node.refs())
    return dataclasses.replace(graph, nodes=needed[::-1])
