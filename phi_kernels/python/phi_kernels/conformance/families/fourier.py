"""dft."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference


def _cases(draw: Draw) -> Arguments:
    shape, inverse, onesided = draw.shape(1, 3), draw.chance(0.5), draw.chance(0.4)
    axis = draw.integer(0, len(shape) - 1)
    shape[axis] = max(shape[axis], 1 + (inverse and onesided))
    return {
        "x": draw.tensor([*shape, 1 + inverse if onesided else draw.integer(1, 2)]),
        "length": draw.pick((0, 0, 1, 2, 7, 16, 50)),
        "axis": axis - (len(shape) + 1) * draw.chance(0.4),
        "inverse": inverse,
        "onesided": onesided,
    }


@reference("dft", _cases, terms=lambda call: max(call["x"].shape), paddle="it is ONNX's operator")
def dft(x: Array, length: int, axis: int, inverse: bool, onesided: bool) -> Array:
    signal = x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]
    transform = getattr(np.fft, "i" * inverse + "r" * onesided + "fft")
    result = transform(signal, length or None, axis % x.ndim)
    return np.stack([result] if inverse and onesided else [result.real, result.imag], -1)
