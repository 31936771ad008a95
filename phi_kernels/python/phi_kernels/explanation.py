"""Which kernel serves a call, and why."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from phi_kernels import _native
from phi_kernels.errors import ArgumentTypeError
from phi_kernels.registry import KernelInfo, kernels

_PACKAGE = "phi_kernels"  # A plug-in's operators are published there, and not in _native.
_HOMES = (_native.__name__, _PACKAGE, f"{_PACKAGE}.conveniences")


class Explanation(NamedTuple):
    op: str
    kernel: KernelInfo
    requested: str  # the backend that was asked for
    reason: str  # what asked for it
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    extras: tuple[str, ...]
    rejected: tuple[str, ...]  # each implementation that was passed over, and why
    transforms: tuple[str, ...]  # copies and repacking of inputs
    notes: tuple[str, ...]  # from the kernel, such as oneDNN's implementation

    @property
    def backend(self) -> str:
        return self.kernel.backend

    @property
    def fallback(self) -> bool:
        return self.backend != self.requested

    def __str__(self) -> str:
        fallback = [f"fallback from {self.requested} to {self.backend}"] if self.fallback else []
        rows = {
            "backend": [f"{self.requested}: {self.reason}", *fallback],
            "passed over": self.rejected,
            "inputs": self.inputs,
            "extras": self.extras,
            "transforms": self.transforms,
            "ran": self.notes,
            "outputs": self.outputs,
        }
        lines = [f"{self.op} -> {self.kernel}"]
        for title, entries in rows.items():
            lines += [f"  {'' if i else title:<13}{entry}" for i, entry in enumerate(entries)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)


def explain(op: Callable[..., object] | str, /, *args: Any, **kwargs: Any) -> Explanation:
    """Run `op(*args, **kwargs)` under the current scopes, and report how it was dispatched."""
    if isinstance(op, str):
        kernels(op)  # Refuses an unknown name, with a suggestion.
        op = getattr(sys.modules[_PACKAGE], op)
    if getattr(op, "__module__", None) not in _HOMES or not callable(op):
        raise ArgumentTypeError(
            f"explain: op is {reprlib.repr(op)}; expected an operator, as in explain(phi.relu, x). "
            "explain_all takes any function"
        )
    kernels(op)
    calls = explain_all(op, *args, **kwargs)
    # attention may call operators after its own, to apply a mask.
    return next((call for call in reversed(calls) if call.op == op.__name__), calls[-1])


def explain_all(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> list[Explanation]:
    """Run a function, and explain each operator that it calls on this thread."""
    calls = _native.trace(lambda: function(*args, **kwargs))
    return [Explanation(**{**call, "kernel": KernelInfo(**call["kernel"])}) for call in calls]
