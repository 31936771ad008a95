"""softmax and log_softmax."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference


def _cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    x = draw.tensor(shape, scale=draw.pick((1, 5, 40)), non_finite=True)
    return {"x": x, "axis": draw.axis(len(shape))}


def _row_length(call: Arguments) -> int:
    return int(np.atleast_1d(call["x"]).shape[call["axis"]])


def _clipped(call: Arguments) -> str | None:
    far_apart = call["x"].size and np.ptp(call["x"]) > 64
    return "Paddle clips x - max(x) at -64" if far_apart else None


@reference("log_softmax", _cases, terms=_row_length, differs=_clipped)
def log_softmax(x: Array, axis: int) -> Array:
    rows = np.atleast_1d(x)
    shifted = rows - rows.max(axis, keepdims=True, initial=-np.inf)
    return np.reshape(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)), x.shape)


@reference("softmax", _cases, terms=_row_length, differs=_clipped)
def softmax(x: Array, axis: int) -> Array:
    return np.asarray(np.exp(log_softmax(x, axis)))
