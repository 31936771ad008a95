"""What the expressions of composites.yaml call besides operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from phi_kernels import _native, registry
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor


def _relu6(x: Tensor, alpha: float, beta: float) -> Tensor:
    return phi.clip(x, alpha, beta) if beta else phi.clip(x, 0, alpha or 6)


def _leaky(x: Tensor, slope: float) -> Tensor:
    return phi.leaky_relu(x, slope) if slope else phi.relu(x)


# The activations whose parameters are not simply their operator's attributes.
_FUSED_FORMS: dict[str, Callable[..., Tensor]] = {
    "hard_swish": lambda x, alpha, beta: x * phi.hardsigmoid(x, alpha, beta),
    "leaky_relu": _leaky,
    "relu": _leaky,
    "relu6": _relu6,
    "swish": lambda x, alpha: phi.swish(x) if alpha == 1 else x * phi.sigmoid(x * alpha),
}


def activate(
    x: Tensor, name: str | None, alpha: float | None, beta: float | None, zeros_unset: bool = False
) -> Tensor:
    """A fused activation on its own. Where its parameters are arguments, two zeros mean unset."""
    if not name:
        return x
    if zeros_unset and not alpha and not beta and name != "leaky_relu":
        alpha = beta = None
    activation = registry.activations()[name]
    function: Callable[..., Tensor] = _FUSED_FORMS.get(name) or getattr(phi, activation.ops[0])
    return function(x, *activation.parameters(alpha, beta), **activation.fixed)


def plus(x: Tensor, addend: Tensor | None) -> Tensor:
    if addend is None:
        return x
    return x + (addend if addend.dtype == x.dtype else phi.cast(addend, x.dtype))


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else plus(x, phi.flatten(bias, 0, -1))


def without_padding(w: Tensor, is_padded: bool) -> Tensor:
    return phi.slice(w, [0, 1], [0, 0], [-4, -4]) if is_padded else w


def arrange(x: Tensor, shape: Sequence[int], perm: Sequence[int]) -> Tensor:
    x = phi.reshape(x, shape) if shape else x
    return phi.transpose(x, perm) if perm else x


def align(x: Tensor, other: Tensor, axis: int) -> Tensor:
    """Lines x up with `other` from `axis` on, if it has fewer axes."""
    trailing = other.ndim - x.ndim - axis
    if axis == -1 or x.ndim >= other.ndim or trailing <= 0:
        return x
    return phi.unsqueeze(x, list(range(x.ndim, x.ndim + trailing)))


def insert_axes(x: Tensor, axes: Sequence[int]) -> Tensor:
    """`axes` count in the result."""
    rank = x.ndim + len(axes)
    return phi.unsqueeze(x, sorted(axis % rank for axis in axes)) if axes else x


def _swap_heads_and_rows(x: Tensor) -> Tensor:
    return phi.transpose(x, [*range(x.ndim - 3), x.ndim - 2, x.ndim - 3, x.ndim - 1])


def split_heads(x: Tensor, heads: int) -> Tensor:
    if not heads:
        return x
    # A 0 keeps a size, even a dynamic one, except where x is empty.
    is_empty = any(type(size) is int and size == 0 for size in x.shape)
    kept = x.shape[:-1] if is_empty else [0] * (x.ndim - 1)
    return _swap_heads_and_rows(phi.reshape(x, [*kept, heads, x.shape[-1] // heads]))


def merge_heads(x: Tensor, heads: int) -> Tensor:
    return phi.flatten(_swap_heads_and_rows(x), -2, -1) if heads else x


def repeat_heads(x: Tensor, times: int) -> Tensor:
    return phi.flatten(phi.stack([x] * times, -3), -4, -3) if times > 1 else x


def filled(x: Tensor, condition: Tensor | None, value: float) -> Tensor:
    return x if condition is None else phi.where(condition, x, phi.full_like(x, value))


def guarded_softmax(x: Tensor) -> Tensor:
    """A row that would be NaN is 0. It is kept out of the softmax, so its gradient is 0 too."""
    is_nan = phi.isnan(phi.softmax(_native.detach(x)))
    return phi.where(is_nan, 0, phi.softmax(phi.where(is_nan, 0, x)))


def rotate_halves(x: Tensor) -> Tensor:
    first, second = phi.split_with_num(x, 2, -1)
    return phi.concat([-second, first], -1)


def reshape_like(x: Tensor, like: Tensor) -> Tensor:
    return phi.reshape_grad(like, x)


def broadcast_like(x: Tensor, like: Tensor) -> Tensor:
    return x * phi.full_like(_native.detach(like), 1, x.dtype)


def sum_like(x: Tensor, like: Tensor) -> Tensor:
    """Undoes the broadcasting of `like` to x."""
    if _native.is_captured(x):  # Its sizes may be dynamic.
        return phi.add_grad(like, x, x).x_grad
    return x if x.shape == like.shape else phi.expand_grad(like, x, x.shape)


def pool_like(values: Tensor, x: Tensor, attrs: Mapping[str, Any]) -> Tensor:
    """Pools `values` with the choices that pooling x makes."""
    pool = phi.pool2d if x.ndim == 4 else phi.pool3d
    if attrs["pooling_type"] != "max":
        return pool(values, **attrs)
    last = attrs["data_format"].endswith("C")
    first_axis, last_axis = (1, -2) if last else (2, -1)

    def flat(image: Tensor) -> Tensor:
        return phi.flatten(image, first_axis, last_axis)

    # topk orders ties and NaN as max pooling does, so a window's best rank names its winner.
    pixels = flat(_native.detach(x))
    count = pixels.shape[first_axis]
    order = phi.topk(pixels, count, first_axis).indices
    ranks = phi.topk(phi.cast(order, "float64"), count, first_axis, largest=False).indices
    best = -pool(reshape_like(-phi.cast(ranks, "float64"), _native.detach(x)), **attrs)
    is_real = phi.less_than(best, count)  # ceil_mode can leave a window without elements.
    winners = phi.cast(flat(phi.where(is_real, best, 0)), "int64")
    by_rank = phi.take_along_axis(flat(values), order, first_axis)
    picked = reshape_like(phi.take_along_axis(by_rank, winners, first_axis), best)
    return phi.where(is_real, picked, 0)
