"""Nodes that hold a captured program to what its function learned of sizes.

They have no outputs and make no steps: each plan is checked once, as it is built.
"""

from __future__ import annotations

from collections.abc import Sequence

from phi_kernels.errors import ArgumentValueError
from phi_kernels.ir.builder import Builder, Lowering
from phi_kernels.ir.graph import Node, Ref
from phi_kernels.ir.steps import Value

_SHAPE, _EQUALITY = "capture.shape", "capture.equality"
_ADVICE = "Capture the function again with such inputs, or do not read the size there"


def shape_check(x: Ref, sizes: Sequence[int | None], line: str) -> Node:
    """`x` has this rank, and those sizes that are not None."""
    return Node(_SHAPE, (x, list(sizes)), name=line)


def equality_check(x: Ref, x_axis: int, y: Ref, y_axis: int, equal: bool, line: str) -> Node:
    return Node(_EQUALITY, (x, x_axis, y, y_axis, equal), name=line)


def _check_shape(builder: Builder, node: Node) -> list[Value]:
    x, sizes = node.args
    pairs = zip(sizes, x.shape, strict=False)
    if x.ndim != len(sizes) or any(read not in (None, size) for read, size in pairs):
        read = ", ".join("?" if size is None else str(size) for size in sizes)
        raise ArgumentValueError(
            f"the function read the shape [{read}], which these inputs make {list(x.shape)}. "
            + _ADVICE
        )
    return []


def _check_equality(builder: Builder, node: Node) -> list[Value]:
    x, x_axis, y, y_axis, equal = node.args
    if (x.shape[x_axis] == y.shape[y_axis]) != equal:
        raise ArgumentValueError(
            f"the function found two sizes {'equal' if equal else 'unequal'}, which these inputs "
            f"make {x.shape[x_axis]} and {y.shape[y_axis]}. {_ADVICE}"
        )
    return []


CHECKS: dict[str, Lowering] = {_SHAPE: _check_shape, _EQUALITY: _check_equality}
