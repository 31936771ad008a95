"""Drops the channels between two convolutions that add nothing to the second.

Pruning and weight decay leave channels whose filter is all zeros. Such a channel holds its
activated bias, and if that times each weight that reads it rounds to zero, it can go. Decayed
weights are often subnormal too, and Intel's CPUs take a hundred times as long to multiply those.

Zeros times an infinity are NaN, so a dead channel carries that to the second convolution. At least
one therefore stays, with zeros for its bias and its weights.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.schedule import Schedule

Array = NDArray[Any]

_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")
# Each keeps NaN, and makes no value larger in magnitude.
_SHRINKING = ("", "relu", "relu6", "hard_swish", "swish", "gelu", "gelu_erf", "gelu_tanh")
_FIRST_EXTRAS = {"Bias", "fuse_activation", "is_test"}
_ROUNDS_TO_ZERO = 2.0**-150
# The channels that stay fill whole vectors.
_MULTIPLE = 16


def drop(schedule: Schedule, step: Step) -> Value | None:
    if step.op not in _CONVOLUTIONS or step.out.dtype != "float32":
        return None
    first = schedule.sole_producer(step[0], step.op)
    if not (first and _is_dense(first) and _is_dense(step)):
        return None
    extras, bias = first.extras, first["Bias"]
    if not _FIRST_EXTRAS.issuperset(extras) or extras.get("fuse_activation", "") not in _SHRINKING:
        return None
    if (bias and not bias.is_constant) or first["data_format"] != step["data_format"]:
        return None
    fold = schedule.builder.fold
    live = fold(_live_channels, first[1], bias, step[1])
    count = (live.size // _MULTIPLE + 1) * _MULTIPLE
    if count >= first[1].shape[0]:
        return None
    changes = {"filter": fold(_only, first[1], live, count, 0)}
    if bias:
        changes["Bias"] = fold(_only, fold(np.ravel, bias), live, count, 0)
    between = schedule.emit(first.op, **first.args | changes, replaces=[first])
    changes = {"input": between, "filter": fold(_only, step[1], live, count, 1)}
    return schedule.emit(step.op, **step.args | changes, replaces=[step])


def _is_dense(conv: Step) -> bool:
    return bool(conv["groups"] == 1 and conv[1].is_constant and conv[1].size > 0)


def _live_channels(first: Array, bias: Array | None, second: Array) -> Array:
    levels = np.zeros(len(first)) if bias is None else np.abs(bias.ravel().astype(np.float64))
    is_live = first.reshape(len(first), -1)[:, 0] != 0
    with np.errstate(invalid="ignore"):
        for channel in np.flatnonzero(~is_live):
            largest_product = levels[channel] * np.abs(second[:, channel]).max()
            is_live[channel] = first[channel].any() or not largest_product < _ROUNDS_TO_ZERO
    return np.flatnonzero(is_live)


def _only(array: Array, channels: Array, count: int, axis: int) -> Array:
    """Those channels, and then zeros up to `count`."""
    widths = [(0, count - len(channels) if index == axis else 0) for index in range(array.ndim)]
    return np.pad(array.take(channels, axis), widths)
