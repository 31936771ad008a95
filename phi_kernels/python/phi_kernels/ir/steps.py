"""A lowered network: calls of our operators on tensors of known rank and dtype."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from phi_kernels import registry
from phi_kernels.ir.sizes import Size, hint

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from phi_kernels.ir.constants import Constant

UNKNOWN = -1  # a size that depends on data


@dataclass(eq=False, slots=True)
class Value:
    """An input, a constant, or a result of a step."""

    shape: tuple[int, ...]  # Each may be a Size.
    dtype: np.dtype[Any]
    constant: Constant | None = None
    # For a tensor that is computed from shapes, its elements: numbers and Sizes.
    sizes: NDArray[np.object_] | None = None
    varies: bool = False  # Its shape depends on data, or that of a tensor before it does.
    # Weak, or each step would be in a cycle, which keeps weights alive until Python collects it.
    made_by: weakref.ref[Step] | None = field(default=None, repr=False)

    @property
    def producer(self) -> Step | None:
        return self.made_by() if self.made_by else None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.constant is not None

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class Signature(NamedTuple):
    """What programs need to know of an operator's entry."""

    names: tuple[str, ...]
    types: dict[str, str]
    defaults: dict[str, Any]
    extras: frozenset[str]
    shown_outputs: tuple[int, ...]  # all but the intermediate ones
    own_dtype: frozenset[str]  # indices and masks
    operands: tuple[str, ...]  # the other tensors
    is_random: bool


@functools.cache
def signature(op: str) -> Signature:
    schema = registry.schema(op)
    return Signature(
        names=tuple(arg.name for arg in schema.args),
        types={arg.name: arg.type for arg in schema.args},
        defaults={arg.name: arg.default for arg in schema.args},
        extras=frozenset(schema.extras),
        shown_outputs=tuple(i for i, out in enumerate(schema.outputs) if not out.intermediate),
        own_dtype=frozenset(arg.name for arg in schema.args if arg.own_dtype),
        operands=tuple(a.name for a in schema.args if "Tensor" in a.type and not a.own_dtype),
        is_random="random" in schema.tags,
    )


@dataclass(eq=False, slots=True, weakref_slot=True)
class Step:
    """One call. `args` holds the given arguments and extras by name; tensors are Values."""

    op: str
    args: dict[str, Any]
    results: list[list[Value]] = field(default_factory=list)  # for each output of the operator
    outputs: list[Value] = field(default_factory=list)  # all of those
    origin: str = ""  # the node that it came from
    fused: tuple[str, ...] = ()  # the operators that passes have merged into it
    note: str = ""  # a pass's reason for its choice
    varies: bool = False  # as its results do
    inputs: list[Value] = field(default_factory=list, init=False)  # the tensors among `args`
    # The argument, and the place in its list, of each Size.
    sized_attributes: list[tuple[str, int, Size]] = field(default_factory=list, init=False)
    _tensor_names: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        for name, given in self.args.items():
            members = given if type(given) is list else [given]
            if members and type(members[0]) is Value:
                self.inputs += members
                self._tensor_names.append(name)
            elif Size in map(type, members):
                self.sized_attributes += [
                    (name, index, size) for index, size in enumerate(members) if type(size) is Size
                ]

    def __getitem__(self, key: str | int) -> Any:
        """An argument by name or position, or its default."""
        name = signature(self.op).names[key] if isinstance(key, int) else key
        return self.args[name] if name in self.args else signature(self.op).defaults.get(name)

    @property
    def out(self) -> Value:
        return self.outputs[0]

    @property
    def extras(self) -> dict[str, Any]:
        types = signature(self.op).types
        return {name: value for name, value in self.args.items() if name not in types}

    def shown_outputs(self) -> list[Value]:
        """Those that the operator's function returns."""
        return [value for i in signature(self.op).shown_outputs for value in self.results[i]]

    def args_with(self, change: Callable[[Value], Any]) -> dict[str, Any]:
        """The arguments, with each tensor changed."""
        changed = dict(self.args)
        for name in self._tensor_names:
            given = changed[name]
            changed[name] = change(given) if type(given) is Value else list(map(change, given))
        return changed

    def plain_args(
        self, change: Callable[[Value], Any], number_of: Callable[[Size], int] = hint
    ) -> dict[str, Any]:
        """`args_with`, and with a number for each Size."""
        changed = self.args_with(change)
        for name, index, size in self.sized_attributes:
            if type(given := changed[name]) is list:
                changed[name] = [*given[:index], number_of(size), *given[index + 1 :]]
            else:
                changed[name] = number_of(size)
        return changed

    def replace_inputs(self, replaced: Mapping[Value, Value]) -> None:
        self.args = self.args_with(lambda old: replaced.get(old, old))
        self.inputs = [replaced.get(old, old) for old in self.inputs]


@functools.cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work out `dtype.name`."""
    return dtype.name


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name)
