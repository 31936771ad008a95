"""Paddle's conditional blocks and `while`, in both formats, as our own control flow.

A block may write to the variables around it. A subgraph cannot, so those become further results.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from phi_kernels.ir import control_flow
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.readers.paddle.assembly import Assembler

# Adds a block's operators to the assembler, and gives the tensors that the block yields.
Block = Callable[[], Sequence[Ref]]


class _Closure(NamedTuple):
    nodes: list[Node]
    results: list[Ref]

    def free(self) -> list[Ref]:
        made = {name for node in self.nodes for name in node.outputs}
        read = [*(ref for node in self.nodes for ref in node.refs()), *self.results]
        return [ref for ref in read if ref.name not in made]

    def graph(self, inputs: Sequence[Ref]) -> Graph:
        taken, given = ([TensorSpec(ref.name) for ref in refs] for refs in (inputs, self.results))
        return Graph(taken, given, self.nodes)


class Blocks:
    def __init__(self, assembler: Assembler, variables: dict[Any, Any]) -> None:
        """`variables` is the reader's own record of what each of the file's names now holds."""
        self._assembler, self._variables = assembler, variables

    def add_branch(
        self,
        condition: Ref,
        then: Block,
        otherwise: Block,
        written: Sequence[Any],
        results: list[Ref],
    ) -> None:
        before = {key: self._present(key) for key in written}
        sides = [self._read(block, before) for block in (then, otherwise)]
        captured = list(dict.fromkeys(ref for side in sides for ref in side.free()))
        first, second = (side.graph(captured) for side in sides)
        outputs = self._outputs(results, written)
        self._add(control_flow.branch(condition, captured, first, second, outputs, "if"))

    def add_loop(
        self, condition: Ref, body: Block, arguments: dict[Any, Ref], written: Sequence[Any],
        results: list[Ref],
    ) -> None:  # fmt: skip
        """`body` yields the next condition, and the next value of each of `arguments`."""
        initial = arguments | {key: self._present(key) for key in written}
        parameters = {key: self._assembler.fresh("carried") for key in initial}
        self._variables.update((key, parameters[key]) for key in arguments)
        closure = self._read(body, {key: parameters[key] for key in written})
        own = [*map(self._assembler.fresh, ("iteration", "condition")), *parameters.values()]
        captured = list(dict.fromkeys(ref for ref in closure.free() if ref not in own))
        graph, outputs = closure.graph(own + captured), self._outputs(results, written)
        carried = list(initial.values())
        self._add(control_flow.loop(None, condition, carried, captured, graph, outputs, "while"))

    def _read(self, block: Block, written: dict[Any, Ref]) -> _Closure:
        graph = self._assembler.graph
        outer, graph.nodes = graph.nodes, []
        self._variables.update(written)
        results = [*block(), *(self._variables[key] for key in written)]
        inner, graph.nodes = graph.nodes, outer
        return _Closure(inner, results)

    def _present(self, key: Any) -> Ref:
        """A variable that nothing has written yet is empty."""
        if key not in self._variables:
            self._variables[key] = self._assembler.fresh("unset")
            self._add(
                Node("full", ([0], 0, np.dtype(np.float32)), {}, (self._variables[key].name,))
            )
        present: Ref = self._variables[key]
        return present

    def _outputs(self, results: list[Ref], written: Sequence[Any]) -> list[str]:
        self._variables.update((key, self._assembler.fresh("written")) for key in written)
        return [ref.name for ref in [*results, *(self._variables[key] for key in written)]]

    def _add(self, node: Node) -> None:
        self._assembler.graph.nodes.append(node)
