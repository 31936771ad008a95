"""Turns the nodes of a stage into steps, and sets aside those that must wait for a run."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from phi_kernels import _native, registry
from phi_kernels.errors import ArgumentValueError, Error, ModelError
from phi_kernels.ir import control_flow
from phi_kernels.ir.builder import Builder, Lowering, NotComputedYet
from phi_kernels.ir.constants import Constant, fingerprint
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, map_leaves
from phi_kernels.ir.size_tensors import MAX_ELEMENTS
from phi_kernels.ir.sizes import COUNT, identity, is_count, is_size, same
from phi_kernels.ir.steps import UNKNOWN, Value
from phi_kernels.programs.size_checks import CHECKS
from phi_kernels.programs.stages import Loop, Stack, Stage, without_dead_nodes

# What a lowering or a fold raises when a node's attributes make no sense.
_SIGNS_OF_A_BAD_NODE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)

# Sets the names in a branch apart. Stages share names, so it counts for all of them.
_branch_numbers = itertools.count()


class Feed(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    tensor: _native.Tensor | None  # None if only the shape is known


class Lowered(NamedTuple):
    inputs: list[Value]
    results: list[tuple[str, Value]]  # the stage's outputs that are done, and what later parts read
    loops: list[Loop]
    rest: Stage | None


def check_operators(graph: Graph, providers: Mapping[str, str] = {}) -> None:
    """Raises ModelError with every operator that we cannot run, and the plug-ins that had them."""
    ops = graph.operators().difference(registry.operators(), control_flow.OPERATORS)
    if missing := sorted(op for op in ops if "." not in op or not _lowering(op)):
        plugins = sorted({str(providers[op]) for op in missing if op in providers})
        advice = f"; load the plug-in {' and the plug-in '.join(plugins)} first" if plugins else ""
        raise ModelError(
            f"the program needs operators that are not here: {', '.join(missing)}{advice}"
        )


def lower(stage: Stage, feeds: Sequence[Feed], builder: Builder) -> Lowered:
    return _Lowering(stage, feeds, builder).run()


class _Lowering:
    def __init__(self, stage: Stage, feeds: Sequence[Feed], builder: Builder) -> None:
        self.stage, self.builder = stage, builder
        pairs = zip(stage.inputs, feeds, strict=True)
        self.inputs = {spec.name: builder.input(spec, *feed) for spec, feed in pairs}
        for name, fixed in stage.size_tensors.items():
            builder.count_input(self.inputs[name], fixed)
        self.values = dict(self.inputs)
        self.constants = dict(stage.constants)
        self.pending = list(reversed(stage.nodes))
        self.folded: dict[Hashable, Sequence[Value | None]] = {}
        self.waiting: list[Node] = []
        self.loops: list[Loop] = []
        self.missing: set[str] = set()  # what the waiting nodes and the loops give
        self.varying: set[str] = set()  # computed, but of a shape that depends on data

    def run(self) -> Lowered:
        while self.pending:
            node = self.pending.pop()
            if self._must_wait(node):
                self._set_aside(node)
                continue
            self.builder.begin_node(str(node))
            try:
                self._add(node)
            except NotComputedYet:
                self._set_aside(node)
            except Error as error:
                raise type(error)(f"{node}: {error}") from None
            except _SIGNS_OF_A_BAD_NODE as error:
                misfit = f"{node} does not fit its inputs or attributes: {error!r}"
                raise ModelError(misfit) from error
        return self._finish()

    def _must_wait(self, node: Node) -> bool:
        if not (self.missing or self.varying):
            return False
        names = [ref.name for ref in node.refs()]
        needs_shapes = node.op not in control_flow.OPERATORS
        return not self.missing.isdisjoint(names) or (
            needs_shapes and not self.varying.isdisjoint(names)
        )

    def _add(self, node: Node) -> None:
        if node.op == control_flow.BRANCH:
            self._add_branch(node)
        elif node.op == control_flow.LOOP:
            self._add_loop(node)
        else:
            self._define(node, self._results(node))

    def _results(self, node: Node) -> Sequence[Value | None]:
        """Most nodes of an exported transformer compute shapes, and each layer the same ones."""
        inputs = []
        for ref in node.refs():
            if (contents := self._contents(ref)) is None:
                return self._call(node)
            inputs.append(contents)
        given = map_leaves([node.args, node.kwargs], Ref, type)
        attributes = repr(map_leaves(given, np.ndarray, fingerprint))
        key = node.op, node.version, tuple(map(bool, node.outputs)), tuple(inputs), attributes
        results = self.folded.get(key) or self._call(node)
        if all(value is None or value.constant or value.sizes is not None for value in results):
            self.folded[key] = results
        return results

    def _contents(self, ref: Ref) -> Hashable:
        """None unless the tensor is small, and known without a run."""
        value = self.values.get(ref.name)
        if value and value.sizes is not None:
            return value.dtype, value.shape, identity(value.sizes.flat)
        known = value.constant if value else self.constants[ref.name]
        if known is None or math.prod(known.shape) > MAX_ELEMENTS:
            return None
        return fingerprint(known.array if isinstance(known, Constant) else known)

    def _call(self, node: Node) -> Sequence[Value | None]:
        args = map_leaves(node.args, Ref, self._resolve)
        kwargs = map_leaves(node.kwargs, Ref, self._resolve) if node.kwargs else {}
        if node.op == control_flow.ALIAS:
            return list(args)
        if "." in node.op and (lowering := _lowering(node.op)):
            resolved = Node(node.op, tuple(args), kwargs, node.outputs, node.name, node.version)
            results = lowering(self.builder, resolved)
            return [results] if isinstance(results, Value) else results
        return self.builder.call_for_all_outputs(node.op, *args, **kwargs)

    def _define(self, node: Node, results: Sequence[Value | None]) -> None:
        for index, name in enumerate(node.outputs):
            if name and (value := results[index] if index < len(results) else None):
                self.values[name] = value
                if value.varies:
                    self.varying.add(name)
            elif name:
                raise ModelError(f"it has no output number {index}, for {name!r}")

    def _set_aside(self, node: Node) -> None:
        self.waiting.append(node)
        self.missing.update(filter(None, node.outputs))

    def _resolve(self, ref: Ref) -> Value:
        if ref.name not in self.values:
            self.values[ref.name] = self.builder.stored(self.constants[ref.name])
        return self.values[ref.name]

    def _add_branch(self, node: Node) -> None:
        """The plan holds for one side, so its nodes take the branch's place."""
        condition = self.builder.read(self._resolve(node.args[0]))
        if condition.size != 1:
            raise ArgumentValueError(
                f"the condition has shape {condition.shape}; expected one element"
            )
        graph = without_dead_nodes(node.kwargs["then" if condition.item() else "otherwise"])
        nodes, constants = control_flow.inlined(node, graph, f"%{next(_branch_numbers)}/")
        self.constants |= constants
        self.pending += reversed(nodes)

    def _add_loop(self, node: Node) -> None:
        limit, condition, *arguments = (ref and ref.name for ref in node.args)
        graph, count = node.kwargs["body"], node.kwargs["carried"]
        rows = graph.outputs[1 + count :]
        stacking = node.kwargs["stacking"] or [()] * len(rows)
        stacks = [Stack(row, *how) for row, how in zip(rows, stacking, strict=True)]
        if len(graph.inputs) != len(node.args) or not (
            count < len(graph.outputs) > len(node.outputs)
        ):
            raise ModelError(
                f"its body has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs; "
                f"expected {len(node.args)} and {1 + max(count, len(node.outputs))}"
            )
        # Weights stay constants in the body, where they are folded and packed.
        inner = dict(zip(graph.inputs[2 + count :], arguments[count:], strict=True))
        outer = self._stage_taking({spec.name: name for spec, name in inner.items()})
        whole = Stage.of(graph)
        body = Stage(
            [*(TensorSpec(spec.name) for spec in graph.inputs[: 2 + count]), *outer.inputs],
            whole.nodes,
            whole.outputs,
            {**whole.constants, **outer.constants},
            outer.size_tensors,
        )
        taken = {spec.name for spec in outer.inputs}
        captured = [name for spec, name in inner.items() if spec.name in taken]
        # The aliases give the results to a plan, which copies those that are the loop's inputs.
        results = [f"{name}%loop" for name in node.outputs]
        carried = arguments[:count]
        self.loops.append(
            Loop(str(node), body, limit, condition, carried, captured, results, stacks)
        )
        self.missing.update(results)
        for result, name in zip(results, node.outputs, strict=True):
            if name:
                self._set_aside(control_flow.alias(Ref(result), name))

    def _stage_taking(self, names: Mapping[str, str]) -> Stage:
        """A stage without nodes, which has these tensors of ours under names of its own."""
        inputs, size_tensors = [], {}
        constants: dict[str, Any] = {}
        for inner, name in names.items():
            value = self.values.get(name)
            if value and value.producer:  # It may dequantize weights.
                value = self.builder.folded(value.producer) or value
            if name in self.missing:
                inputs.append(TensorSpec(inner))
            elif value is None or value.constant:
                constants[inner] = value.constant if value else self.constants[name]
            else:
                shape = (COUNT if same([n], [UNKNOWN]) else _declared(n) for n in value.shape)
                inputs.append(TensorSpec(inner, tuple(shape)))
                if value.sizes is not None and float not in map(type, value.sizes.flat):
                    size_tensors[inner] = list(map(_declared, value.sizes.flat))
        return Stage(inputs, (), (), constants, size_tensors)

    def _finish(self) -> Lowered:
        names = [name for name in self.stage.outputs if name not in self.missing]
        later: list[str | None] = []
        for loop in self.loops:
            later += [loop.limit, loop.condition, *loop.carried, *loop.captured]
        rest = None
        if self.waiting:
            made = {name for node in self.waiting for name in node.outputs}
            read = (ref.name for node in self.waiting for ref in node.refs())
            rest = dataclasses.replace(
                self._stage_taking({name: name for name in read if name not in made}),
                nodes=self.waiting,
                outputs=[name for name in self.stage.outputs if name in self.missing],
            )
            later += [spec.name for spec in rest.inputs]
        at_hand = {*names, *self.inputs, *self.missing}
        names += [name for name in dict.fromkeys(later) if name and name not in at_hand]
        results = [(name, self.builder.computed(self._resolve(Ref(name)))) for name in names]
        return Lowered(list(self.inputs.values()), results, self.loops, rest)


def _declared(size: Any) -> Any:
    return COUNT if is_count(size) else None if is_size(size) else size


def _lowering(op: str) -> Lowering | None:
    if op in CHECKS:
        return CHECKS[op]

    from phi_kernels import readers

    return readers.lowering_of(op)
