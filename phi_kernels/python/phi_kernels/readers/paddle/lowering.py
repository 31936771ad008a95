"""Lowers a Paddle node by its rule, or as our operator of the same name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from phi_kernels.errors import UnsupportedError
from phi_kernels.programs.graph import map_leaves
from phi_kernels.programs.steps import Value
from phi_kernels.readers.operand import Operand
from phi_kernels.readers.paddle import creation, maths, movement, recurrent  # noqa: F401  Rules.
from phi_kernels.readers.paddle.signatures import Site, signature_of
from phi_kernels.readers.reading import errors_showing_operands

if TYPE_CHECKING:
    from phi_kernels.programs.builder import Builder
    from phi_kernels.programs.graph import Node


def has_rule(op: str) -> bool:
    return signature_of(op) is not None


def lower_node(builder: Builder, node: Node) -> list[Value]:
    at = Site(builder, node.op.removeprefix("paddle."))
    signature = signature_of(at.op)
    if signature is None:
        raise UnsupportedError(f"there is no operator {at.op}")
    with errors_showing_operands(node):
        arguments = map_leaves(node.kwargs, Value, lambda value: Operand(builder, value))
        for name, kind in signature.types.items():
            if name in arguments and not kind.startswith("Tensor"):
                arguments[name] = _attribute(arguments[name], kind)
        results = signature.lower(at, **arguments)
    listed = [results] if isinstance(results, Operand) else results
    return [result.value for result in listed[: len(node.outputs)]]


def _attribute(given: Any, kind: str) -> Any:
    """Paddle may pass an attribute as a tensor, and a list as one tensor or several."""
    is_list = kind.endswith(("[]", "Array"))
    if isinstance(given, Operand):
        given = given.array().ravel().tolist() if is_list else given.item()
    elif isinstance(given, list):
        given = [each.item() if isinstance(each, Operand) else each for each in given]
    if kind.startswith(("int", "IntArray")):
        return [int(each) for each in given] if isinstance(given, list) else int(given)
    return given
