"""Records the operators that a function calls, as a program."""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from phi_kernels import _native, registry
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, UnsupportedError
from phi_kernels.ir.constants import fingerprint
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, map_leaves
from phi_kernels.ir.steps import signature
from phi_kernels.programs.captured_arrays import CapturedArray
from phi_kernels.programs.program import Optimize, Program
from phi_kernels.programs.recording import Recording, Sizes
from phi_kernels.programs.source_lines import user_line
from phi_kernels.tensor_members import open_captures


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
    differ from the example's. Whatever reads an input's values or a dynamic size is recorded, or is
    an error that names the line. Any other tensor is copied as a constant. With `check`, the
    function is called twice, and one whose constants change between calls is refused.

    The outputs take the keys of a returned dict or named tuple, or are `out`, or `out_0` and so on.
    A draw without a seed is recorded, and not copied. A dynamic size takes + - * / // % and **, and
    may be an operand, an attribute, an index or a slice's bound; under `grad`, it may not be an
    attribute that the gradient takes too. The program checks each shape that the function read and
    each == of two dynamic sizes, and refuses an input that would have given another answer.
    """
    if not callable(function):
        raise ArgumentTypeError(f"capture: got {function!r}; expected a function")
    names = _input_names(function, len(examples))
    tensors = [_own_copy(Tensor(example)) for example in examples]
    specs = [TensorSpec(name, x.shape, x.dtype) for name, x in zip(names, tensors, strict=True)]
    specs = _with_free_axes(specs, dynamic or {})
    graph = _record(function, specs, tensors).graph
    if check:
        _check_repeats(graph, _record(function, specs, tensors))
    if dynamic:
        graph.outputs = [s._replace(shape=(None,) * len(s.shape or ())) for s in graph.outputs]
    return Program(graph, optimize)


def _own_copy(example: Tensor) -> Tensor:
    return Tensor(np.array(example.numpy(), order="C")).to(example.place)


def _record(
    function: Callable[..., Any], specs: list[TensorSpec], examples: list[Tensor]
) -> Recording:
    recording = Recording(specs, examples)
    open_captures.append(recording)
    try:
        recording.call(lambda *inputs: _add_outputs(recording, function(*inputs)))
    finally:
        open_captures.remove(recording)
    return recording


def _add_outputs(recording: Recording, result: Any) -> None:
    graph, renamed = recording.graph, dict[str, str]()
    unnamed = {name for node in graph.nodes for name in node.outputs}
    for name, item in _named_results(result).items():
        if not isinstance(item, Tensor | CapturedArray) and not hasattr(item, "shape"):
            raise ArgumentTypeError(f"capture: the result {name!r} is {item!r:.80}, no tensor")
        tensor = Tensor(item)
        _native.refuse_if_tracked(tensor, "capture")
        ref = recording.refer(tensor)
        if ref.name != name and any(spec.name == name for spec in graph.inputs):
            raise ArgumentValueError(f"capture: {name!r} names an input and an output")
        if ref.name in unnamed:
            unnamed.remove(ref.name)
            renamed[ref.name] = name
        elif ref.name != name:
            graph.nodes.append(Node("assign", (), {"x": ref}, (name,)))
        value = recording.value_of(tensor) if _native.is_captured(tensor) else None
        shape: Sizes = (value or tensor).shape
        if value and value.is_dynamic:
            shape = (None,) * len(shape)
        graph.outputs.append(TensorSpec(name, shape, tensor.dtype))
    unused = unnamed - {ref.name for node in graph.nodes for ref in node.refs()}
    graph.nodes = [_renamed(_without_intermediates(node, unused), renamed) for node in graph.nodes]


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


def _without_intermediates(node: Node, unused: set[str]) -> Node:
    """Only a gradient reads them."""
    if len(node.outputs) < 2:
        return node
    shown = len(signature(node.op).shown_outputs)
    if shown == len(registry.schema(node.op).outputs) or not unused.issuperset(
        node.outputs[shown:]
    ):
        return node
    return dataclasses.replace(node, outputs=node.outputs[:shown])


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    args, kwargs = map_leaves(
        [node.args, node.kwargs], Ref, lambda r: Ref(names.get(r.name, r.name))
    )
    outputs = tuple(names.get(name, name) for name in node.outputs)
    return Node(node.op, tuple(args), kwargs, outputs, node.name)


def _check_repeats(first: Graph, second: Recording) -> None:
    """The inputs cannot be seen, so only the function's own state can make two calls differ."""
    before, after = _digests(first), _digests(second.graph)
    if [before[s.name] for s in first.outputs] == [after[s.name] for s in second.graph.outputs]:
        return
    known = set(before.values())
    changed = (n for n in second.graph.nodes if any(after[name] not in known for name in n.outputs))
    line = next((second.lines.get(node.name) for node in changed), None) or user_line()
    raise UnsupportedError(
        f"capture: {line}: a second call of the function computes something else here, as it does "
        "with NumPy's random numbers, a counter or the clock. Draw with phi.gaussian, make the "
        "value an input, or pass check=False to keep that of the first call"
    )


def _digests(graph: Graph) -> dict[str, str]:
    """For each tensor, a hash of how it is computed. The order of the nodes plays no part."""

    def digest(*parts: object) -> str:
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    digests = {spec.name: digest(spec.name) for spec in graph.inputs}
    digests |= {name: digest(fingerprint(array)) for name, array in graph.constants.items()}
    for node in graph.nodes:
        call = digest(node.op, map_leaves(node.kwargs, Ref, lambda ref: digests[ref.name]))
        digests.update((name, digest(call, index)) for index, name in enumerate(node.outputs))
    return digests


def _with_free_axes(
    specs: list[TensorSpec], dynamic: Mapping[str, Iterable[int]]
) -> list[TensorSpec]:
    by_name = {spec.name: spec for spec in specs}
    if not isinstance(dynamic, Mapping):
        raise ArgumentTypeError(
            f"capture: dynamic is {dynamic!r}; expected axes by input, such as {{'x': [0]}}"
        )
    for name, axes in dynamic.items():
        if name not in by_name:
            raise ArgumentValueError(f"capture: dynamic names {name!r}; expected {list(by_name)}")
        spec = by_name[name]
        shape = list(spec.shape or ())
        for axis in [axes] if isinstance(axes, int) else axes:
            if not -len(shape) <= axis < len(shape):
                raise ArgumentValueError(f"capture: dynamic names axis {axis} of {spec}")
            shape[axis] = None
        by_name[name] = spec._replace(shape=tuple(shape))
    return [by_name[spec.name] for spec in specs]
