"""NumPy's ufuncs, as calls of operators with NumPy's dtypes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from phi_kernels import _ops as phi
from phi_kernels import registry
from phi_kernels._native import Tensor
from phi_kernels.programs.dynamic_sizes import DynamicSize, as_tensor


def _operators(namesakes: str, **others: str) -> dict[np.ufunc, str]:
    names = {name: name for name in namesakes.split()} | others
    return {getattr(np, ufunc): op for ufunc, op in names.items()}


# These give bools.
PREDICATES = _operators(
    "equal not_equal less_equal greater_equal isfinite isinf isnan "
    "logical_and logical_not logical_or logical_xor",
    less="less_than",
    greater="greater_than",
)
ARITHMETIC = _operators(
    "add subtract multiply divide floor_divide remainder matmul maximum minimum abs sign square "
    "sqrt reciprocal exp expm1 log log1p sin cos tan sinh cosh tanh acos asin atan acosh asinh "
    "atanh ceil floor trunc bitwise_and bitwise_or bitwise_xor bitwise_not",
    power="elementwise_pow",
    fabs="abs",
    rint="round",
    negative="multiply",
    positive="assign",
)
_OPERATORS = ARITHMETIC | PREDICATES


def apply(ufunc: np.ufunc, operands: Sequence[Any]) -> Tensor | None:
    """None if we have no operator that gives what NumPy would."""
    op = _OPERATORS.get(ufunc)
    if op is None:
        return None
    # One loop without calls, since on a small tensor this takes longer than the operator.
    values: list[Any] = []
    kinds: list[Any] = []  # All that promotion looks at: a dtype, or Python's int or float.
    place = "cpu"
    for x in operands:
        kind = type(x)
        if kind is Tensor:
            kinds.append(x.dtype)
            place = x.place if place == "cpu" else place
        elif kind is int or kind is float:
            kinds.append(kind)
        elif kind is DynamicSize:
            kinds.append(type(x.example))
        else:
            x = np.asarray(x)
            kinds.append(x.dtype)
        values.append(x)
    dtype = _dtype_of_work(ufunc, *kinds)
    if dtype is None:
        return None
    if ufunc is np.negative:
        values.append(np.array(-1).astype(dtype))
    elif ufunc is np.power and type(values[1]) in (int, float):
        if dtype.kind not in "iu":
            return phi.pow(_converted(values[0], dtype, place), float(values[1]))
        if values[1] < 0:
            raise ValueError("integers have no negative integer powers; cast them to floats")
    for at, x in enumerate(values):
        values[at] = _converted(x, dtype, place)
    result: Tensor = getattr(phi, op)(*values)
    return result


@cache
def has_kernel(op: str, dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and any(kernel.dtype == dtype.name for kernel in registry.kernels(op))


@cache
def _dtype_of_work(ufunc: np.ufunc, *kinds: Any) -> np.dtype[Any] | None:
    """NumPy's rules differ between its releases, so it is asked. None if no kernel takes it."""
    if any(isinstance(kind, np.dtype) and kind.kind in "OSUMm" for kind in kinds):
        return None
    samples = [np.ones(1, kind) if isinstance(kind, np.dtype) else kind(1) for kind in kinds]
    dtype: np.dtype[Any]
    with np.errstate(all="ignore"):
        if ufunc not in PREDICATES:
            dtype = ufunc(*samples).dtype
        else:
            dtype = np.add(samples[0], samples[-1]).dtype
            if int in map(type, samples) and dtype.kind in "iu":
                dtype = np.dtype(np.int64)  # A uint8 may be compared with 300.
    if ufunc is np.matmul and dtype.kind in "biu":  # Ours is the quantized product.
        return None
    return dtype if has_kernel(_OPERATORS[ufunc], dtype) else None


def _converted(operand: Any, dtype: np.dtype[Any], place: str) -> Any:
    if type(operand) is Tensor:
        tensor = operand if place == "cpu" else operand.to(place)
        return tensor if tensor.dtype == dtype else phi.cast(tensor, dtype)
    if place == "cpu" and type(operand) is not DynamicSize:
        return np.asarray(operand, dtype)
    return as_tensor(operand, dtype, place)
