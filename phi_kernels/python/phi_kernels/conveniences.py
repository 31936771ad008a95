"""The package's functions that take more spellings than their operators, and call those."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from phi_kernels import _ops as phi
from phi_kernels._native import Tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from phi_kernels._typing import TensorLike


def zeros(shape: Any, dtype: DTypeLike | None = None, place: str | None = None) -> Tensor:
    """As numpy.zeros, so the default dtype is float64."""
    return phi.full(shape, 0, "float64" if dtype is None else dtype, place)


def ones(shape: Any, dtype: DTypeLike | None = None, place: str | None = None) -> Tensor:
    """As numpy.ones, so the default dtype is float64."""
    return phi.full(shape, 1, "float64" if dtype is None else dtype, place)


def arange(
    start: Any, end: Any = None, step: Any = 1, dtype: DTypeLike | None = None, **extras: Any
) -> Tensor:
    """arange(n) counts from 0 as numpy.arange does, and so gives int64 for an integer n.

    With a start and an end, the default dtype is float64.
    """
    if end is None:
        start, end = 0, start
        if dtype is None:
            import numpy as np

            # A dynamic size has an example.
            numbers = [getattr(number, "example", number) for number in (end, step)]
            dtype = "int64" if np.asarray(numbers).dtype.kind in "iu" else None
    return phi.arange(start, end, step, "float64" if dtype is None else dtype, **extras)


def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    mask: TensorLike | None = None,
    scale: float = 1.0,
    num_heads: int = 0,
    *,
    causal: bool = False,
    **extras: Any,
) -> Tensor:
    """A query attends only to the keys where a bool mask is true, and gives zeros if there is none.

    With causal, query i also attends to no key after the i-th. Both are as in PyTorch.
    """
    kind = "f" if mask is None else getattr(getattr(mask, "dtype", None), "kind", None)
    if kind == "f" and not causal and not extras:  # The quick way, for small calls.
        return phi.attention(q, k, v, mask, scale, num_heads)
    allowed = None
    if mask is not None and (given := Tensor(mask)).dtype == bool:
        allowed, mask = given, None
    elif not causal:
        return phi.attention(q, k, v, mask, scale, num_heads, **extras)

    queries, keys, attending = Tensor(q), Tensor(k), None
    if min(queries.ndim, keys.ndim) < 2:
        return phi.attention(q, k, v, None, scale, num_heads, **extras)  # It says what is wrong.
    has_bools = allowed is not None
    if causal:
        earlier = phi.tril(ones([queries.shape[-2], keys.shape[-2]], "bool", queries.place))
        allowed = earlier if allowed is None else phi.logical_and(allowed, earlier)
    assert allowed is not None
    if has_bools:
        # A row of -inf would put NaN in the gradients, so it is opened, and its result cleared.
        attending = phi.any(allowed, [-1] if allowed.ndim else [], keepdim=True)
        allowed = phi.logical_or(allowed, phi.logical_not(attending))
    terms = zeros([], queries.dtype, queries.place) if mask is None else mask
    terms = phi.where(allowed, terms, phi.full([], float("-inf"), queries.dtype, queries.place))
    out = phi.attention(q, k, v, terms, scale, num_heads, **extras)
    return out if attending is None else _cleared(out, attending, num_heads)


def _cleared(out: Tensor, attending: Tensor, heads: int) -> Tensor:
    """`attending` broadcasts to [..., L, 1], or with heads to [..., H, L, 1]."""
    if not heads or attending.ndim < 3:
        return phi.where(attending, out, 0)
    split = out.reshape(*out.shape[:-1], heads, out.shape[-1] // heads)
    attending = attending.transpose(*range(attending.ndim - 3), -2, -3, -1)
    return phi.flatten(phi.where(attending, split, 0), -2, -1)


arange.__doc__ = f"{arange.__doc__}\n{phi.arange.__doc__}"
attention.__doc__ = f"{attention.__doc__}\n{phi.attention.__doc__}"
