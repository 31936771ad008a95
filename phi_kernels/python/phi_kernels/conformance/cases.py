"""A case: one call of one operator, and what it must give."""

from __future__ import annotations

import inspect
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_kernels.conformance.forward_calls import FORWARD_CALLS, Arguments, Dice, add_fused_extras

Outputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    op: str
    number: int
    arguments: Arguments
    expected: Outputs  # in float64, where the kernel gives float32

    def __str__(self) -> str:
        def shown(value: object) -> str:
            if isinstance(value, np.ndarray | phi.Tensor):
                return f"<{'x'.join(map(str, value.shape))}>"
            return repr(value)

        return f"{self.op}({', '.join(f'{k}={shown(v)}' for k, v in self.arguments.items())})"


def make_case(op: str, seed: int, number: int) -> Case:
    """The same three arguments always give the same case."""
    dice = Dice(seed, zlib.crc32(op.encode()), number)
    arguments = _arguments(op, dice)
    if "Bias" in _parameters(op):
        add_fused_extras(dice, arguments, _reference(op, arguments)["out"].shape)
    expected = _reference(op, arguments)
    laid_out = {name: _lay_out(dice, value) for name, value in arguments.items()}
    return Case(op, number, laid_out, expected)


def outputs_of(op: str, arguments: Arguments) -> Outputs:
    result = getattr(phi, op)(**arguments)
    named = {"out": result} if isinstance(result, phi.Tensor) else result._asdict()
    return {name: np.asarray(tensor) for name, tensor in named.items()}


def _parameters(op: str) -> list[str]:
    return list(inspect.signature(getattr(phi, op)).parameters)


def _reference(op: str, arguments: Arguments) -> Outputs:
    wide = {
        name: value.astype(np.float64) if isinstance(value, np.ndarray) else value
        for name, value in arguments.items()
    }
    with phi.backend("cpu"):
        return outputs_of(op, wide)


def _arguments(op: str, dice: Dice) -> Arguments:
    if op in FORWARD_CALLS:
        return FORWARD_CALLS[op](dice)
    if not op.endswith("_grad"):
        raise phi.UnsupportedError(f"conform has no cases for {op}")
    forward = op.removesuffix("_grad")
    known = _arguments(forward, dice)
    for name, output in _reference(forward, known).items():
        known[name] = _to_float32(output)
        known[f"{name}_grad"] = dice.values(output.shape)
    if forward.endswith("_grad"):
        # Paddle calls a first gradient's tensors grad_x, where that operator calls them x_grad.
        known["grad_out"] = known["out_grad"]
        for name in [name for name in known if name.endswith("_grad_grad")]:
            known[f"grad_{name.removesuffix('_grad')}"] = known[name] if dice.chance(0.8) else None
    return {name: known[name] for name in _parameters(op) if name in known}


def _to_float32(values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _lay_out(dice: Dice, value: Any) -> Any:
    """The same values, arranged in one of the ways in which users have them."""
    if not isinstance(value, np.ndarray) or value.ndim == 0:
        return value
    layout = dice.pick(("row-major",) * 3 + ("permuted",) * 2 + ("gaps", "reversed", "constant"))
    if layout == "permuted":
        order = dice.rng.permutation(value.ndim)
        return value.transpose(order).copy().transpose(np.argsort(order))
    if layout == "gaps":
        return np.repeat(value, 2, axis=-1)[..., ::2]
    if layout == "reversed":
        return value[::-1].copy()[::-1]
    return phi.constant(value) if layout == "constant" else value
