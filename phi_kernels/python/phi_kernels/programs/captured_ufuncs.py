"""The NumPy functions behind Python's operators, as calls of ours with NumPy's dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.programs.dynamic_sizes import DynamicSize, as_tensor

_COMPARISONS: dict[np.ufunc, Callable[..., Tensor]] = {
    np.equal: phi.equal,
    np.not_equal: phi.not_equal,
    np.less: phi.less_than,
    np.less_equal: phi.less_equal,
    np.greater: phi.greater_than,
    np.greater_equal: phi.greater_equal,
}
_ARITHMETIC: dict[np.ufunc, Callable[..., Tensor]] = {
    np.add: phi.add,
    np.subtract: phi.subtract,
    np.multiply: phi.multiply,
    np.true_divide: phi.divide,
    np.floor_divide: phi.floor_divide,
    np.remainder: phi.remainder,
    np.power: phi.elementwise_pow,
    np.matmul: phi.matmul,
    np.negative: lambda x: x * Tensor(np.array(-1).astype(x.dtype)).to(x.place),
    np.positive: phi.assign,
    np.absolute: phi.abs,
    np.bitwise_and: phi.bitwise_and,
    np.bitwise_or: phi.bitwise_or,
    np.bitwise_xor: phi.bitwise_xor,
    np.invert: phi.bitwise_not,
}


def is_comparison(ufunc: np.ufunc) -> bool:
    return ufunc in _COMPARISONS


def apply(ufunc: np.ufunc, operands: Sequence[Any]) -> Tensor | None:
    """None if we have no operator that gives what NumPy would."""
    function = _COMPARISONS.get(ufunc) or _ARITHMETIC.get(ufunc)
    if function is None:
        return None
    operands = [
        x if _is_captured(x) or type(x) in (int, float, DynamicSize) else np.asarray(x)
        for x in operands
    ]
    if any(isinstance(x, np.ndarray) and x.dtype.kind in "OSU" for x in operands):
        return None
    with np.errstate(all="ignore"):
        dtype = _dtype_of_work(ufunc, operands)
        if ufunc is np.matmul and dtype.kind in "biu":  # Ours is the quantized product.
            return None
        place = next(x.place for x in operands if isinstance(x, Tensor))
        return function(*(_converted(x, dtype, place) for x in operands))


def _is_captured(operand: object) -> bool:
    return isinstance(operand, Tensor) and _native.is_captured(operand)


def _dtype_of_work(ufunc: np.ufunc, operands: Sequence[Any]) -> np.dtype[Any]:
    """NumPy's rules of promotion differ between its releases, so it is asked."""
    plain = (x.example if isinstance(x, DynamicSize) else x for x in operands)
    samples = [np.ones(1, x.dtype) if hasattr(x, "dtype") else x for x in plain]
    try:
        result: NDArray[Any] = (np.add if is_comparison(ufunc) else ufunc)(*samples)
    except OverflowError:
        if is_comparison(ufunc):  # A uint8 may be compared with 300, though not added to it.
            return np.dtype(np.int64)
        raise
    return result.dtype


def _converted(operand: Any, dtype: np.dtype[Any], place: str) -> Tensor:
    if not isinstance(operand, Tensor):
        return as_tensor(operand, dtype, place)
    return operand if operand.dtype == dtype else phi.cast(operand, dtype)
