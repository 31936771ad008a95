"""An array's methods, as calls of operators. Each gives None for arguments that none can serve."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from phi_kernels import _native
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError
from phi_kernels.programs.dynamic_sizes import DynamicSize
from phi_kernels.programs.numpy_ufuncs import has_kernel


def _astype(
    x: Tensor, dtype: DTypeLike, order: str = "K", *more: Any, copy: bool = True, **others: Any
) -> Tensor | None:
    dtype = np.dtype(dtype)
    if more or others or order != "K" or not has_kernel("cast", dtype):
        return None
    return phi.cast(x, dtype) if copy or dtype != x.dtype else x


def _reshape(x: Tensor, *shape: Any, order: str = "C", copy: bool | None = None) -> Tensor | None:
    if not shape:
        raise ArgumentTypeError("reshape: the shape is missing")
    if order not in ("C", "F") or copy is not None:
        return None
    sizes: list[Any] = [n if isinstance(n, DynamicSize) else max(n, -1) for n in _listed(shape)]
    if order == "C":
        result = phi.reshape(x, sizes)
    else:
        result = _transpose(phi.reshape(_transpose(x), sizes[::-1]))
    # To the operator, a 0 may mean the size that x has there.
    if any(not isinstance(n, DynamicSize) and n == 0 for n in sizes) and x.size != 0:
        raise ArgumentValueError(f"reshape: x has shape {x.shape}, which does not fit {sizes}")
    return result


def _transpose(x: Tensor, *axes: Any) -> Tensor:
    if x.place == "cpu" and not _native.is_tracked(x) and not _native.is_captured(x):
        return Tensor(x.numpy().transpose(*axes))  # A view, where the operator would copy.
    if not axes or axes[0] is None:
        return phi.transpose(x, list(reversed(range(x.ndim))))
    return phi.transpose(x, normalize_axis_tuple(_listed(axes), x.ndim))


def _sum(
    x: Tensor,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *more: Any,
    **others: Any,
) -> Tensor | None:
    # NumPy sums uint8 as uint64, which tensors lack.
    dtype = np.dtype((np.int64 if x.dtype.kind in "biu" else x.dtype) if dtype is None else dtype)
    if more or others or out is not None or not has_kernel("sum", dtype):
        return None
    if (axes := _reduced_axes(x, axis)) is None:
        return phi.cast(x, dtype)
    return phi.sum(_as(x, dtype), axes, dtype if dtype.kind in "biu" else None, bool(keepdims))


def _mean(
    x: Tensor,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *more: Any,
    **others: Any,
) -> Tensor | None:
    dtype = np.dtype((np.float64 if x.dtype.kind in "biu" else x.dtype) if dtype is None else dtype)
    if more or others or out is not None or not has_kernel("mean", dtype):
        return None
    if (axes := _reduced_axes(x, axis)) is None:
        return phi.cast(x, dtype)
    return phi.mean(_as(x, dtype), axes, bool(keepdims))


def _extreme(
    operator: Callable[..., Tensor],
    x: Tensor,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *more: Any,
    **others: Any,
) -> Tensor | None:
    if more or others or out is not None:
        return None
    axes = _reduced_axes(x, axis)
    return phi.assign(x) if axes is None else operator(x, axes, bool(keepdims))


def _reduced_axes(x: Tensor, axis: Any) -> tuple[int, ...] | None:
    """In the operators' spelling, where no axis means all. None if nothing is reduced."""
    if axis is None or (axis in (0, -1) and x.ndim == 0):
        return ()
    return normalize_axis_tuple(axis, x.ndim) or None


def _listed(arguments: tuple[Any, ...]) -> list[Any]:
    """Of `f(2, 3)` or `f((2, 3))`."""
    first = arguments[0]
    is_list = isinstance(first, list | tuple | range) or getattr(first, "ndim", 0) > 0
    return list(first if is_list and len(arguments) == 1 else arguments)


def _as(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    return x if x.dtype == dtype else phi.cast(x, dtype)


METHODS: dict[str, Callable[..., Tensor | None]] = {
    "astype": _astype,
    "reshape": _reshape,
    "transpose": _transpose,
    "sum": _sum,
    "mean": _mean,
    "max": partial(_extreme, phi.max),
    "min": partial(_extreme, phi.min),
}
