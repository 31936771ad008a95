"""From a graph and its inputs' shapes to an optimized schedule."""

from __future__ import annotations

import contextvars
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phi_kernels import _native, registry
from phi_kernels.errors import Error, ModelError
from phi_kernels.ir.builder import Builder, Lowering
from phi_kernels.ir.constants import ConstantPool
from phi_kernels.ir.graph import Graph, Node, Ref, map_leaves
from phi_kernels.ir.steps import Value, signature
from phi_kernels.programs.passes import PASSES
from phi_kernels.programs.schedule import Schedule, Target
from phi_kernels.programs.size_checks import CHECKS

T = TypeVar("T")

# What a lowering or a fold raises when a node's attributes make no sense.
_SIGNS_OF_A_BAD_NODE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Feed(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    tensor: _native.Tensor | None  # None if only the shape is known


def check_operators(graph: Graph, providers: Mapping[str, str] = {}) -> None:
    """Raises ModelError with every operator that we cannot run, and the plug-ins that had them."""
    ops = graph.operators() - set(registry.operators())
    if missing := sorted(op for op in ops if "." not in op or not _lowering(op)):
        plugins = sorted({str(providers[op]) for op in missing if op in providers})
        advice = f"; load the plug-in {' and the plug-in '.join(plugins)} first" if plugins else ""
        raise ModelError(
            f"the program needs operators that are not here: {', '.join(missing)}{advice}"
        )


def specialize(
    graph: Graph,
    feeds: Sequence[Feed],
    pool: ConstantPool,
    target: Target,
    passes: Sequence[str],
    extras: Mapping[str, Any],
) -> Schedule:
    def work() -> Schedule:
        with np.errstate(all="ignore"):
            schedule = _lower(graph, feeds, Builder(pool, target.place), target)
            schedule.remove_dead_code()
            # An extra that changes the result is for the graph's operators, not the fused ones.
            _give_extras(schedule, extras, changes_result=True)
            for name in passes:
                schedule.rewrite(PASSES[name])
        _give_extras(schedule, extras, changes_result=False)
        return schedule

    return in_isolation(work)


def _give_extras(schedule: Schedule, extras: Mapping[str, Any], changes_result: bool) -> None:
    for step in schedule.steps if extras else ():
        if listed := signature(step.op).extras & extras.keys():
            described = _native.describe_extras(step.op)
            names = [name for name in listed if described[name]["changes_result"] == changes_result]
            step.args = {name: extras[name] for name in names} | step.args


def in_isolation(work: Callable[[], T]) -> T:
    """Calls `work` where no scope, hook or cache of the caller meets its operators."""
    result: T = contextvars.Context().run(_native.call_unobserved, work)
    return result


def _lower(graph: Graph, feeds: Sequence[Feed], builder: Builder, target: Target) -> Schedule:
    inputs = [
        builder.input(spec.name, *feed) for spec, feed in zip(graph.inputs, feeds, strict=True)
    ]
    values = {spec.name: value for spec, value in zip(graph.inputs, inputs, strict=True)}

    def resolve(ref: Ref) -> Value:
        if ref.name not in values:
            values[ref.name] = builder.stored(graph.constants[ref.name])
        return values[ref.name]

    for node in graph.nodes:
        builder.origin = str(node)
        args, kwargs = (map_leaves(part, Ref, resolve) for part in (node.args, node.kwargs))
        resolved = Node(node.op, tuple(args), kwargs, node.outputs, node.name, node.version)
        results = _call(builder, resolved)
        for index, name in enumerate(node.outputs):
            if name and (value := results[index] if index < len(results) else None):
                values[name] = value
            elif name:
                raise ModelError(f"{node} has no output number {index}, for {name!r}")
    outputs = [resolve(Ref(spec.name)) for spec in graph.outputs]
    return Schedule(builder, inputs, outputs, target)


def _call(builder: Builder, node: Node) -> Sequence[Value | None]:
    try:
        if "." in node.op and (lowering := _lowering(node.op)):
            results = lowering(builder, node)
            return [results] if isinstance(results, Value) else results
        return builder.call_for_all_outputs(node.op, *node.args, **node.kwargs)
    except Error as error:
        raise type(error)(f"{node}: {error}") from None
    except _SIGNS_OF_A_BAD_NODE as error:
        raise ModelError(f"{node} does not fit its inputs or attributes: {error!r}") from error


def without_dead_nodes(graph: Graph) -> Graph:
    wanted, needed = {spec.name for spec in graph.outputs}, []
    for node in reversed(graph.nodes):
        if node.op in CHECKS or not wanted.isdisjoint(node.outputs):
            needed.append(node)
            wanted.update(ref.name for ref in node.refs())
    return dataclasses.replace(graph, nodes=needed[::-1])


def _lowering(op: str) -> Lowering | None:
    if op in CHECKS:
        return CHECKS[op]

    from phi_kernels import readers

    return readers.lowering_of(op)
