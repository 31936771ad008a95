"""batch_norm."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.windows import FORMATS, image_shape


def _cases(draw: Draw) -> Arguments:
    channels, data_format = draw.size(), draw.pick(FORMATS[2])
    # Over very few values, the gradient is the difference of two nearly equal numbers.
    batch = draw.batch() * 8
    shape = image_shape(batch, channels, draw.integers(draw.integer(0, 3), 1, 4), data_format)
    return {
        "x": draw.tensor(shape, -3, 5),
        "mean": draw.tensor([channels]),
        "variance": draw.tensor([channels], 0.1, 3),
        "scale": None if draw.chance(0.2) else draw.tensor([channels]),
        "bias": None if draw.chance(0.2) else draw.tensor([channels]),
        "is_test": draw.chance(0.4),
        "momentum": draw.pick((0.9, 0.5)),
        "epsilon": draw.pick((1e-5, 5e-4, 5e-4, 0.1)),
        "data_format": data_format,
        "use_global_stats": draw.chance(0.2),
        "trainable_statistics": draw.chance(0.2),
    }


def _measures(call: Arguments) -> bool:
    return not call["use_global_stats"] and (not call["is_test"] or call["trainable_statistics"])


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle updates the statistics in place, and defines the saved ones only if it measures."""
    call = {**call, **{name: call[name].detach().clone() for name in ("mean", "variance")}}
    outputs = paddle._C_ops.batch_norm(*call.values())
    return tuple(outputs[: 5 if _measures(call) else 1])


def _differs(call: Arguments) -> str | None:
    if "out_grad" not in call:
        return None
    if (call["scale"] is None) != (call["bias"] is None):
        return "Paddle gives scale and bias a gradient only if both are there"
    if call["is_test"] and call["trainable_statistics"]:
        return "Paddle's gradient takes is_test to mean given statistics, whatever was used"
    return None


@reference(
    "batch_norm",
    _cases,
    terms=lambda call: call["x"].size / len(call["mean"]),
    paddle=_in_paddle,
    differs=_differs,
)
def batch_norm(x: Array, mean: Array, variance: Array, **call: Any) -> tuple[Array, ...]:
    axis = -1 if call["data_format"].endswith("C") else 1
    values = np.moveaxis(x, axis, -1)
    running = mean, variance
    if _measures(call) and x.size:
        rows, kept = values.reshape(-1, len(mean)), call["momentum"]
        mean, variance = rows.mean(0), rows.var(0)
        running = kept * running[0] + (1 - kept) * mean, kept * running[1] + (1 - kept) * variance
    inverse_deviation = 1 / np.sqrt(variance + call["epsilon"])
    out = (values - mean) * inverse_deviation
    out = out if call["scale"] is None else out * call["scale"]
    out = out if call["bias"] is None else out + call["bias"]
    return np.moveaxis(out, -1, axis), *running, mean, inverse_deviation, np.zeros(0)
