"""cross_entropy_with_softmax."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.softmax import log_softmax


def _cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4)
    axis = draw.axis(len(shape))
    classes = shape[axis] = max(shape[axis], 1)
    use_softmax, soft_label = not draw.chance(0.25), draw.chance(0.3)
    ignore_index = draw.pick((-100, 0, -1, 255))
    if use_softmax:
        scores = draw.tensor(shape, scale=draw.pick((1, 5, 40)), non_finite=True)
    else:
        scores = draw.tensor(shape, 0.1, 1)
    if soft_label:
        weights = draw.tensor(shape, 0.05, 1, dtype="float64")
        label = draw.cast(
            weights if draw.chance(0.2) else weights / weights.sum(axis, keepdims=True)
        )
    else:
        shape[axis] = 1
        label = draw.indices(shape, classes)
        if draw.chance(0.4):
            label[draw.rng.random(shape) < 0.3] = ignore_index
        if draw.chance(0.3):
            label = label.squeeze(axis)
    return {
        "input": scores,
        "label": label,
        "soft_label": soft_label,
        "use_softmax": use_softmax,
        "numeric_stable_mode": not draw.chance(0.2),
        "ignore_index": ignore_index,
        "axis": axis,
    }


def _with_class_axis(label: Any, scores: Any, axis: int) -> Any:
    shape = list(scores.shape)
    shape[axis] = 1
    return label if label.ndim == scores.ndim else label.reshape(shape)


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    label = _with_class_axis(call["label"], call["input"], call["axis"])
    flags = call["soft_label"], call["use_softmax"], True
    return paddle._C_ops.cross_entropy_with_softmax(
        call["input"] * 1, label, *flags, call["ignore_index"], call["axis"]
    )


def _differs(call: Arguments) -> str | None:
    if call["input"].size and np.ptp(call["input"]) > 64:
        return "Paddle clips x - max(x) at -64"
    if call["soft_label"] and not np.allclose(call["label"].sum(call["axis"]), 1):
        return "Paddle's gradient takes soft labels to sum to 1"
    return None


@reference(
    "cross_entropy_with_softmax",
    _cases,
    terms=lambda call: call["input"].shape[call["axis"]],
    paddle=_in_paddle,
    differs=_differs,
)
def cross_entropy_with_softmax(
    input: Array, label: Array, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Array, Array]:
    logs = log_softmax(input, axis) if use_softmax else np.log(input)
    softmax = np.exp(logs) if use_softmax else input
    if soft_label:
        return softmax, -np.where(label == 0, 0, label * logs).sum(axis, keepdims=True)
    label = _with_class_axis(label, input, axis)
    ignored = label == ignore_index
    picked = np.take_along_axis(logs, np.where(ignored, 0, label), axis)
    return softmax, np.where(ignored, 0, -picked)
