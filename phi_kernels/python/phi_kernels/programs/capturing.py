"""Records the operators that a function calls, as a program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, UnsupportedError
from phi_kernels.programs.constants import fingerprint
from phi_kernels.programs.graph import Graph, Node, Ref, TensorSpec, map_leaves
from phi_kernels.programs.program import Optimize, Program


def capture(
    function: Callable[..., Any],
    /,
    *examples: Any,
    dynamic: Mapping[str, Iterable[int]] | None = None,
    optimize: Optimize = True,
    check: bool = True,
) -> Program:
    """Calls `function(*examples)` with tensors, and records its operators.

    The inputs take the names of its parameters. `dynamic` lists, by input, the axes whose size may
    differ from the example's. Any other tensor that an operator gets is copied as a constant. With
    `check`, the function is called again on other values, to find work done outside our operators.
    """
    if not callable(function):
        raise ArgumentTypeError(f"capture: got {function!r}; expected a function")
    names = _input_names(function, len(examples))
    tensors = [Tensor(example) for example in examples]
    arrays = [tensor.numpy() for tensor in tensors]
    places = [tensor.place for tensor in tensors]
    graph = _Recording(names, arrays, places).of(function)
    if check:
        second = _Recording(names, [_other_values(array) for array in arrays], places).of(function)
        _check_same(graph, second)
    _free_axes(graph, dynamic or {})
    return Program(graph, optimize)


class _Recording:
    def __init__(self, names: list[str], arrays: Sequence[Any], places: list[str]) -> None:
        # Copies, so that two inputs, or an input and a weight, are never the same memory.
        copies = (Tensor(np.array(array, order="C")) for array in arrays)
        self._inputs = [t.to(place) for t, place in zip(copies, places, strict=True)]
        self._graph = Graph()
        self._known: dict[Hashable, Ref] = {}
        self._constants: dict[Hashable, Ref] = {}
        self._alive: list[Tensor] = []  # No other tensor may get a known address.
        self._seen: dict[Ref, tuple[Tensor, Hashable]] = {}
        for name, tensor in zip(names, self._inputs, strict=True):
            self._graph.inputs.append(TensorSpec(name, tensor.shape, tensor.dtype))
            self._define(tensor, name)

    def of(self, function: Callable[..., Any]) -> Graph:
        result = _native.record_calls(lambda: function(*self._inputs), self._on_call)
        graph, renamed = self._graph, dict[str, str]()
        unnamed = {name for node in graph.nodes for name in node.outputs}
        for name, item in _named_results(result).items():
            if not hasattr(item, "shape"):
                raise ArgumentTypeError(f"capture: the result {name!r} is {item!r:.80}, no tensor")
            tensor = Tensor(item)
            ref = self._refer(tensor)
            if ref.name != name and any(spec.name == name for spec in graph.inputs):
                raise ArgumentValueError(f"capture: {name!r} names an input and an output")
            if ref.name in unnamed:
                unnamed.remove(ref.name)
                renamed[ref.name] = name
            elif ref.name != name:
                graph.nodes.append(Node("assign", (), {"x": ref}, (name,)))
            graph.outputs.append(TensorSpec(name, tensor.shape, tensor.dtype))
        graph.nodes = [_renamed(node, renamed) for node in graph.nodes]
        return graph

    def _on_call(self, op: str, arguments: dict[str, Any], results: list[Tensor]) -> None:
        kwargs = map_leaves(arguments, Tensor, self._refer)
        names = tuple(f"%{len(self._graph.nodes)}.{index}" for index in range(len(results)))
        self._graph.nodes.append(Node(op, (), kwargs, names, f"call {len(self._graph.nodes)}"))
        for name, tensor in zip(names, results, strict=True):
            self._define(tensor, name)

    def _define(self, tensor: Tensor, name: str) -> None:
        self._alive.append(tensor)
        self._known[_native.identity(tensor)] = Ref(name)
        self._seen[Ref(name)] = tensor, fingerprint(tensor.numpy())

    def _refer(self, tensor: Tensor) -> Ref:
        array = tensor.numpy()
        contents = fingerprint(array)
        if ref := self._known.get(_native.identity(tensor)):
            if contents != self._seen[ref][1]:
                raise UnsupportedError(f"capture: a tensor was changed in place. {_ADVICE}")
            return ref
        if contents not in self._constants:
            ref = self._constants[contents] = Ref(f"%constant.{len(self._constants)}")
            self._graph.constants[ref.name] = np.array(array, order="C")
        return self._constants[contents]


_ADVICE = (
    "Only calls of phi's operators are recorded: not NumPy, indexing, .item(), other threads, "
    "or Python's branches on a tensor's values"
)


def _input_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else f"input_{i}" for i in range(count)]


def _named_results(result: Any) -> dict[str, Any]:
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        return {str(name): item for name, item in result.items()}
    if isinstance(result, (tuple, list)):
        return {f"out_{index}": item for index, item in enumerate(result)}
    return {"out": result}


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    kwargs = map_leaves(node.kwargs, Ref, lambda ref: Ref(names.get(ref.name, ref.name)))
    outputs = tuple(names.get(name, name) for name in node.outputs)
    return Node(node.op, node.args, kwargs, outputs, node.name)


def _other_values(array: Any) -> Any:
    """Integers may be indices, so they only change places."""
    if array.dtype.kind in "biu":
        return np.roll(array, 1) if array.ndim else array
    noise = np.random.default_rng(0).uniform(0.1, 0.4, array.shape)
    with np.errstate(all="ignore"):
        return np.asarray(array.astype(np.float64) * (1 - noise) + noise / 2).astype(array.dtype)


def _check_same(first: Graph, second: Graph) -> None:
    def summary(graph: Graph) -> list[tuple[Node, Any]]:
        prints = {name: fingerprint(array) for name, array in graph.constants.items()}
        return [(n, (n.op, repr(n), [prints.get(r.name) for r in n.refs()])) for n in graph.nodes]

    for (node, one), (_, other) in zip(summary(first), summary(second), strict=False):
        if one != other:
            where = f"the result {node.outputs[0]!r}" if not node.name else f"{node}"
            raise UnsupportedError(
                f"capture: on other inputs, {where} gets other arguments that are not results of "
                f"recorded operators. {_ADVICE}"
            )
    if len(first.nodes) != len(second.nodes):
        raise UnsupportedError(f"capture: on other inputs, other operators are called. {_ADVICE}")


def _free_axes(graph: Graph, dynamic: Mapping[str, Iterable[int]]) -> None:
    positions = {spec.name: index for index, spec in enumerate(graph.inputs)}
    if not isinstance(dynamic, Mapping):
        raise ArgumentTypeError(
            f"capture: dynamic is {dynamic!r}; expected axes by input, such as {{'x': [0]}}"
        )
    for name, axes in dynamic.items():
        if name not in positions:
            raise ArgumentValueError(f"capture: dynamic names {name!r}; expected {list(positions)}")
        spec = graph.inputs[positions[name]]
        shape = list(spec.shape or ())
        for axis in [axes] if isinstance(axes, int) else axes:
            if not -len(shape) <= axis < len(shape):
                raise ArgumentValueError(f"capture: dynamic names axis {axis} of {spec}")
            shape[axis] = None
        graph.inputs[positions[name]] = spec._replace(shape=tuple(shape))
    if dynamic:
        graph.outputs = [s._replace(shape=(None,) * len(s.shape or ())) for s in graph.outputs]
