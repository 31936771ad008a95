"""Lowers a Paddle node by its rule, or as our operator of the same name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.ir.graph import map_leaves
from phi_kernels.ir.steps import Value, dtype_named
from phi_kernels.readers.operand import Operand, whole
from phi_kernels.readers.paddle import (  # noqa: F401  They fill the table of rules.
    creation,
    maths,
    movement,
    quantized,
    recurrent,
    selections,
    vision,
    windows,
)
from phi_kernels.readers.paddle.signatures import PADDLE_3, Site, signature_of
from phi_kernels.readers.reading import errors_showing_operands
from phi_kernels.readers.rounding import Results, rounded_once

if TYPE_CHECKING:
    from phi_kernels.ir.builder import Builder
    from phi_kernels.ir.graph import Node


def has_rule(op: str) -> bool:
    return signature_of(op) is not None


def lower_node(builder: Builder, node: Node) -> list[Value | None]:
    at = Site(builder, node.op.removeprefix("paddle."), node.version == PADDLE_3)
    signature = signature_of(at.op)
    if signature is None:
        raise UnsupportedError(f"there is no operator {at.op}")

    def lower(arguments: dict[str, Any]) -> Results:
        results = signature.lower(at, **arguments)
        return [results] if isinstance(results, Operand) else results

    with errors_showing_operands(node):
        arguments = map_leaves(node.kwargs, Value, lambda value: Operand(builder, value))
        for name, kind in signature.types.items():
            if name in arguments and not kind.startswith("Tensor"):
                arguments[name] = _attribute(arguments[name], kind)
        results = rounded_once(lower, arguments)
    # A list's length was fixed by a size that the model declared, and a feed need not have it.
    if at.op in ("unbind", "unstack") and len(results) != len(node.outputs):
        raise ArgumentValueError(
            f"the axis has {len(results)} elements, but the model takes {len(node.outputs)} parts"
        )
    return [result.value if result else None for result in results[: len(node.outputs)]]


def _attribute(given: Any, kind: str) -> Any:
    """Paddle may pass an attribute as a tensor, and a list as one tensor or several."""
    is_list = kind.endswith(("[]", "Array"))
    if isinstance(given, Operand):
        if kind == "Number" and not given.is_constant and given.value.sizes is None:
            return given.reshape()
        given = given.numbers() if is_list else given.item()
    elif isinstance(given, list):
        given = [each.item() if isinstance(each, Operand) else each for each in given]
    if kind == "DataType" and given == "bfloat16":
        dtype_named(given)  # It teaches NumPy that name.
    if kind.startswith(("int", "IntArray")):
        return list(map(whole, given)) if isinstance(given, list) else whole(given)
    return given
