"""The plain data that a graph, branch or function is read into."""

from __future__ import annotations

from typing import Any, NotRequired, TypedDict

from numpy.typing import NDArray

from phi_kernels.ir.graph import TensorSpec


class Call(TypedDict):
    op_type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    opset: NotRequired[int]  # in a saved branch that lacks it, that of the `If`
    operator: NotRequired[str]  # the registered one that it is, whose arguments are `attributes`
    input_names: NotRequired[list[str]]  # that operator's name for each input


class Body(TypedDict):
    constants: dict[str, NDArray[Any]]
    calls: list[Call]
    outputs: list[str]
    narrow: NotRequired[dict[str, int]]  # the `data_type` of each constant that is held wider
    # Of a subgraph.
    inputs: NotRequired[list[str]]
    declared: NotRequired[list[TensorSpec]]  # its outputs
