"""What a Paddle operator takes, by today's names.

Most are our operator of the same name. The others have a rule: a function of a `Site` and keywords,
whose annotations tell tensors from attributes. With `**rest`, it also takes what our operator does.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from phi_kernels import registry
from phi_kernels.readers.operand import Operand, call

if TYPE_CHECKING:
    from phi_kernels.ir.builder import Builder

Lower = Callable[..., Operand | Sequence[Operand]]
Function = TypeVar("Function", bound=Lower)
Ints = Sequence[int]
DType = str | None
LegacyOperand = Operand | None  # an input that PIR's form of the operator lacks
Number = Operand | float  # an attribute that stays a tensor if only a run can tell its value

PADDLE_3 = 3  # the `version` of a node that Paddle 3 wrote, in either format

_TYPES = {
    "Operand": "Tensor",
    "Sequence[Operand]": "Tensor[]",
    "LegacyOperand": "Tensor (legacy)",
    "Ints": "int[]",
    "DType": "DataType",
    "Number": "Number",
}


class Site(NamedTuple):
    """Where a rule is applied."""

    builder: Builder
    op: str
    is_paddle_3: bool  # A few operators changed their meaning with that release.

    def call(self, **arguments: Any) -> list[Operand]:
        """Our operator of the same name."""
        return call(self.builder, self.op, **arguments)


class Signature(NamedTuple):
    lower: Lower
    types: dict[str, str]  # of each argument, in order, as the specs spell them
    outputs: tuple[str, ...]
    extras: tuple[str, ...] = ()

    @property
    def tensors(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind.startswith("Tensor")]


_RULES: dict[str, tuple[Lower, str | None, tuple[str, ...]]] = {}


def rule(
    *ops: str, like: str | None = None, outputs: tuple[str, ...] = ("out",)
) -> Callable[[Function], Function]:
    """`like` names the operator of ours that `**rest` stands for, if it is not the same name."""

    def register(lower: Function) -> Function:
        _RULES.update(dict.fromkeys(ops, (lower, like, outputs)))
        return lower

    return register


def signature_of(op: str) -> Signature | None:
    return _signature(op) if op in _RULES or op in registry.operators() else None


def _as_it_is(at: Site, **rest: Any) -> list[Operand]:
    return at.call(**rest)


@functools.cache
def _signature(op: str) -> Signature:
    lower, like, outputs = _RULES.get(op, (_as_it_is, None, ()))
    _, *parameters = inspect.signature(lower).parameters.values()
    own = {
        each.name: _TYPES.get(each.annotation.removesuffix(" | None"), "Scalar")
        for each in parameters
        if each.kind is not each.VAR_KEYWORD
    }
    if len(own) == len(parameters):
        return Signature(lower, own, outputs)
    schema = registry.schema(like or op)
    types = {argument.name: argument.type for argument in schema.args if argument.type != "Place"}
    outputs = tuple(output.name for output in schema.outputs if not output.intermediate)
    return Signature(lower, types | own, outputs, tuple(schema.extras))
