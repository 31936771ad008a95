"""What each operator must compute, and how to draw calls of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from phi_kernels.conformance.draw import Array, Draw

Arguments = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


class Crashes(str):
    """A reason from `differs` for a call that may also end Paddle's process."""


@dataclass(frozen=True)
class Reference:
    """The hooks take the call's arguments by name, with defaults filled in and floats as float64.

    `compute` gets those arguments that its signature names, or all if it has `**rest`. It returns
    an array, a list for a `Tensor[]`, or for several outputs a tuple in the spec's order or a dict.
    None leaves an output unchecked. A float64 result stands for any float dtype; any other dtype
    must be the kernel's exactly.
    """

    op: str
    compute: Callable[..., Any]
    # Draws a valid call, as keywords. None gives tensors of one shape and varies plain attributes.
    cases: Callable[[Draw], Arguments] | None = None
    # The kernel dtypes that it serves; None is all.
    dtypes: Sequence[str] | None = None
    # Names a further reference of one operator, such as "int8". They share the cases of a dtype.
    variant: str = ""
    # How many terms are summed into one output element. The tolerance grows with its root.
    terms: Callable[[Arguments], float] | None = None
    # The result only moves or picks elements, so it has no tolerance.
    exact: bool = False
    # An absolute error that the mathematics permits, such as 1 for a rounding tie in int8.
    allowance: Callable[[Arguments], float | Array] | None = None
    # Attributes that have only one valid value. Any other that never varies is reported.
    fixed: Sequence[str] = ()
    # Replaces the comparison of values, for random results or several right ones. It takes the
    # arguments and the outputs by name, and returns what is wrong, or None.
    judge: Callable[[Arguments, dict[str, Any]], str | None] | None = None
    # Equal calls may give different results.
    random: bool = False
    # Float inputs whose gradient is not the derivative, and is left unchecked.
    no_gradient: Sequence[str] = ()
    # At a kink, any slope between the two one-sided ones passes. Where an operator's convention
    # lies outside them, this gives a mask by input name of the elements not to differentiate.
    kinks: Callable[[Arguments], Mapping[str, Array]] | None = None
    # Takes the paddle module and the arguments, with Paddle's tensors. None calls
    # paddle._C_ops.OP with the spec's arguments in order. Text says why Paddle has no such call.
    paddle: Callable[[Any, Arguments], Any] | str | None = None
    # Why Paddle is known to give another answer to this call or its gradient, or None. Only a
    # `Crashes` excuses a crash, and nothing a hang or a changed input.
    differs: Callable[[Arguments], str | None] | None = None


REFERENCES: dict[str, dict[str, Reference]] = {}


def reference(
    ops: str | Sequence[str], cases: Callable[[Draw], Arguments] | None = None, **hooks: Any
) -> Callable[[F], F]:
    """Registers a NumPy function as the reference of an operator. `Reference` lists the hooks.

    A gradient operator needs none, but may have one, which then replaces finite differences.
    """

    def register(compute: F) -> F:
        for op in [ops] if isinstance(ops, str) else ops:
            entry = Reference(op, compute, cases, **hooks)
            REFERENCES.setdefault(op, {})[entry.variant] = entry
        return compute

    return register
