"""A convolution's outputs and gradients depend only on their own products.

Winograd's and Strassen's algorithms and the FFT mix neighbouring values, so their rounding errors
follow the largest of them. Normal data hides that; blank regions, spikes and dead channels show it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.comparison import position
from phi_kernels.conformance.families.conv import conv, conv_gradients

# Of the sum of the magnitudes of an element's own products.
_SHARE = 1e-3
_LARGEST_EXACT = 2**24
_ALGORITHMS = ("auto", "winograd4", "winograd2")
_Compute = Callable[[Arguments], dict[str, Array]]


def _uneven(draw: Draw, shape: list[int], *, is_whole: bool) -> Array:
    values = draw.tensor(shape, 0, 2) if draw.chance(0.5) else draw.tensor(shape)
    if is_whole:
        values = np.round(values)
    if draw.chance(0.6):
        values[tuple(draw.rng.integers(shape))] = draw.pick((1e6, 1e3, 1e15))
    if draw.chance(0.4):
        rows, columns = (draw.integer(0, side - 1) for side in shape[2:])
        values[..., rows + 1 :, :] = values[..., columns + 1 :] = 0
    for axis in (0, 1):
        if draw.chance(0.3):
            np.moveaxis(values, axis, 0)[1::3] = 0
    return values


def _cases(draw: Draw, *, gradient: bool) -> Arguments:
    is_whole, batch = draw.chance(0.2), draw.integer(1, 2)
    channels, outputs = (draw.pick((1, 16, 17, 32, 64)) for _ in range(2))
    window, stride = draw.pick((1, 3, 3, 3, 3)), draw.pick((1, 1, 1, 2))
    padding = draw.integer(0, window // 2)
    sides = [window + size for size in draw.integers(2, 0, 16)]
    call = {
        "input": _uneven(draw, [batch, channels, *sides], is_whole=is_whole),
        "filter": _uneven(draw, [outputs, channels, window, window], is_whole=is_whole),
        "strides": [stride] * 2,
        "paddings": [padding] * 2,
        "conv_algorithm": draw.pick(_ALGORITHMS),
    }
    if gradient:
        counts = [(side + 2 * padding - window) // stride + 1 for side in sides]
        call["out_grad"] = _uneven(draw, [batch, outputs, *counts], is_whole=is_whole)
    return call


def _result(call: Arguments) -> dict[str, Array]:
    return {"out": conv(**call)}


def _judge(compute: _Compute, call: Arguments, outputs: dict[str, Any]) -> str | None:
    tensors = {name: call[name] for name in ("input", "filter", "out_grad") if name in call}
    is_whole = all(np.array_equal(values, np.round(values)) for values in tensors.values())
    sizes = compute({**call, **{name: np.abs(values) for name, values in tensors.items()}})
    for name, want in compute(call).items():
        got, size = outputs[name], sizes[name]
        bound = np.where(is_whole & (size <= _LARGEST_EXACT), 0, _SHARE * size)
        is_wrong = ~((np.abs(got - want) <= bound) | (got == want) | np.isnan(got) & np.isnan(want))
        if is_wrong.any():
            at = int(is_wrong.argmax())
            return (
                f"{name}{position(at, got.shape)} is {got.flat[at]:.9g}; expected "
                f"{want.flat[at]:.9g}, and the magnitudes of its own products sum to "
                f"{size.flat[at]:.9g} ({np.count_nonzero(is_wrong)} of {got.size} differ)"
            )
    return None


def _register(op: str, compute: _Compute, *, gradient: bool) -> None:
    cases, judge = partial(_cases, gradient=gradient), partial(_judge, compute)
    register = reference(op, cases, variant="own products", dtypes=["float32"], judge=judge)
    register(lambda **call: compute(call))


_register("conv2d", _result, gradient=False)
_register("conv2d_grad", conv_gradients, gradient=True)
