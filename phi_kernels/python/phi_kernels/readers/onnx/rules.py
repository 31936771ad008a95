"""The table of ONNX operators that we lower.

A rule takes a `Site`, then the node's inputs, then its attributes as keyword-only parameters. A
node with an attribute that its rule does not name is refused at load, so none is overlooked.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from phi_kernels.errors import UnsupportedError
from phi_kernels.readers.dtypes import Dtypes
from phi_kernels.readers.onnx.messages import TYPE_NAMES
from phi_kernels.readers.operand import Operand

if TYPE_CHECKING:
    from phi_kernels.ir.builder import Builder

DTYPES = Dtypes({
    1: "float32", 2: "uint8", 3: "int8", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "float64", 16: "bfloat16",
})  # fmt: skip


class Site(NamedTuple):
    """Where a rule is applied."""

    builder: Builder
    op_type: str
    opset: int
    outputs: Sequence[str]  # "" for one that is not wanted
    is_in_definition: bool = False  # of a standard operator, whose nodes are rounded as one

    @property
    def output_count(self) -> int:
        return len(self.outputs)


Lower = Callable[..., Operand | Sequence[Operand | None]]
Objection = Callable[[Mapping[str, Any]], str | None]
Function = TypeVar("Function", bound=Lower)


class Rule(NamedTuple):
    lower: Lower
    attributes: frozenset[str] | None  # None takes all
    since: int
    max_outputs: int | None
    objection: Objection | None


# The modules that hold rules, from those that every model needs to those that few do.
_MODULES = (
    "elementwise", "movement", "windows", "products", "norms", "reductions", "lowering", "nodes",
    "selections", "recurrent", "quantized", "random", "resize", "weight_only", "microsoft",
    "microsoft_attention", "microsoft_blocks", "microsoft_decoders", "microsoft_quantized",
    "placement", "sampling", "signals",
)  # fmt: skip
_registered: dict[str, Rule] = {}


class _Rules(Mapping[str, Rule]):
    """Imports only as many modules as it takes to find a rule: a first answer waits for them."""

    def __getitem__(self, op_type: str) -> Rule:
        _import_until(op_type)
        return _registered[op_type]

    def __iter__(self) -> Iterator[str]:
        _import_until(None)
        return iter(_registered)

    def __len__(self) -> int:
        _import_until(None)
        return len(_registered)


def _import_until(op_type: str | None) -> None:
    for module in _MODULES:
        if op_type in _registered:
            return
        importlib.import_module(f"{__package__}.{module}")


RULES = _Rules()


def rule(
    *op_types: str, since: int = 7, max_outputs: int | None = None, refuse: Objection | None = None
) -> Callable[[Function], Function]:
    """`refuse` sees the attributes at load, and names what it cannot do."""

    def register(lower: Function) -> Function:
        code = lower.__code__  # `inspect.signature` would double the time to import the rules.
        named = frozenset(code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount])
        takes_all = code.co_flags & inspect.CO_VARKEYWORDS
        made = Rule(lower, None if takes_all else named, since, max_outputs, refuse)
        for op_type in op_types:
            _registered[op_type] = made
        return lower

    return register


def only(**choices: Sequence[object]) -> Objection:
    """Objects to an attribute whose value is not among its choices."""

    def objection(attributes: Mapping[str, Any]) -> str | None:
        for name, allowed in choices.items():
            if name in attributes and attributes[name] not in allowed:
                return f"{name}={attributes[name]}"
        return None

    return objection


def only_our_dtypes(*names: str) -> Objection:
    def objection(attributes: Mapping[str, Any]) -> str | None:
        codes = (code for name in names if (code := attributes.get(name)) and code not in DTYPES)
        return next((f"dtype {dtype_name(code)}" for code in codes), None)

    return objection


def dtype_name(code: int) -> str:
    return TYPE_NAMES.get(code, str(code))


def dtype_of(code: int) -> np.dtype[Any]:
    if code not in DTYPES:
        raise UnsupportedError(f"dtype {dtype_name(code)} is not supported")
    return DTYPES[code]


def ints_of(operand: Operand | None, attribute: Sequence[int] | None) -> list[int] | None:
    """A list that older opsets hold as an attribute, and newer ones as an input."""
    if operand is not None:
        return operand.ints()
    return None if attribute is None else list(attribute)
