"""A network as plain data, for any input shapes. Readers and `capture` build it; it is saved.

A node's `op` is one of our operators, such as "conv2d", or a model format's, such as "onnx.Conv".
The second kind is lowered to the first once the inputs' ranks are known: see `builder.py`.
Branches and loops are the same for all formats: see `control_flow.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ModelError

# A size, or a name or None for one that may vary. Equal names do not force equal sizes.
Dimension = int | str | None

_NESTED = (list, tuple, dict)


@dataclass(frozen=True)
class Ref:
    """Stands for the input, constant or node output of this name."""

    name: str


class TensorSpec(NamedTuple):
    """An input or output of a program. None is unknown."""

    name: str
    shape: tuple[Dimension, ...] | None = None
    dtype: np.dtype[Any] | None = None

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if d is None else d for d in self.shape]
        dtype = "" if self.dtype is None else self.dtype
        return f"{self.name}: {dtype}[{', '.join(map(str, sizes))}]"


@dataclass(frozen=True)
class Node:
    """The call `outputs = op(*args, **kwargs)`. Extras are among the `kwargs`.

    An argument is a Ref, None, a bool, number, str, bytes, dtype, array or Graph, or a list of
    these or a dict of them by str. A Ref where one of our operators takes an attribute gives that
    attribute the tensor's values.
    """

    op: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    # One for each tensor of the result, with lists flattened, and then for the intermediate ones.
    # "" or a shorter tuple drops some.
    outputs: tuple[str, ...] = ()
    name: str = ""  # for messages
    version: int = 0  # of a model format's operator, such as ONNX's opset

    @property
    def label(self) -> str:
        return self.name or next((name for name in self.outputs if name), "")

    def __str__(self) -> str:
        return f"{self.op} {self.label!r}"

    def refs(self) -> tuple[Ref, ...]:
        # Before Python 3.12, cached_property takes a lock, which costs as much as this search.
        refs: tuple[Ref, ...] | None = self.__dict__.get("_refs")
        if refs is None:
            refs = self.__dict__["_refs"] = tuple(leaves([*self.args, *self.kwargs.values()], Ref))
        return refs


@dataclass
class Graph:
    """The nodes are in an order in which they can run, and each name is defined once.

    The graph owns its arrays: nothing may change them afterwards.
    """

    inputs: list[TensorSpec] = field(default_factory=list)
    outputs: list[TensorSpec] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    def operators(self) -> set[str]:
        """Those of the nodes, and the registered ones that their branches call."""
        in_branches = (op for node in self.nodes if node.kwargs for op in _called_in(node.kwargs))
        in_subgraphs = (op for graph in self.subgraphs() for op in graph.operators())
        return {*(node.op for node in self.nodes), *in_branches, *in_subgraphs}

    def subgraphs(self) -> list[Graph]:
        return [g for node in self.nodes for g in node.kwargs.values() if isinstance(g, Graph)]

    def check(self) -> None:
        """Raises ModelError unless every name is defined once, before its use."""
        defined: set[str] = set()

        def define(name: str) -> None:
            if name in defined:
                raise ModelError(f"the tensor {name!r} is defined twice")
            defined.add(name)

        for name in [*(spec.name for spec in self.inputs), *self.constants]:
            define(name)
        for node in self.nodes:
            for ref in node.refs():
                if ref.name not in defined:
                    raise ModelError(f"{node} reads {ref.name!r}, which nothing before it defines")
            for name in filter(None, node.outputs):
                define(name)
        for spec in self.outputs:
            if spec.name not in defined:
                raise ModelError(f"nothing defines the output {spec.name!r}")
        for graph in self.subgraphs():
            graph.check()


def _called_in(attributes: Any) -> Iterator[str]:
    """A branch is a dict with a list of `calls`, each with `attributes` of its own."""
    for branch in attributes.values():
        for call in branch.get("calls", ()) if isinstance(branch, dict) else ():
            if "operator" in call:
                yield call["operator"]
            yield from _called_in(call["attributes"])


def leaves(argument: Any, kind: type) -> Iterator[Any]:
    """Each instance of `kind` in nested lists, tuples and dicts."""
    found: list[Any] = []
    _gather(argument if type(argument) is list else [argument], kind, found)
    return iter(found)


def _gather(items: Iterable[Any], kind: type, found: list[Any]) -> None:
    """Planning spends much of its time here, and a generator for each level would double that."""
    for item in items:
        if isinstance(item, kind):
            found.append(item)
        elif isinstance(item, _NESTED):
            _gather(item.values() if isinstance(item, dict) else item, kind, found)


def map_leaves(argument: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """`argument` with each instance of `kind` changed. Tuples become lists."""
    if isinstance(argument, kind):
        return change(argument)
    if not isinstance(argument, _NESTED):
        return argument
    if isinstance(argument, dict):
        return {key: map_leaves(item, kind, change) for key, item in argument.items()}
    mapped = []
    for item in argument:
        if isinstance(item, kind):
            item = change(item)
        elif isinstance(item, _NESTED):
            item = map_leaves(item, kind, change)
        mapped.append(item)
    return mapped
