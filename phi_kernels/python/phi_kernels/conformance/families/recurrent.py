"""rnn_layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference

_ACTIVATIONS: dict[str, Callable[[Array, float, float], Any]] = {
    "sigmoid": lambda x, a, b: 1 / (1 + np.exp(-x)),
    "tanh": lambda x, a, b: np.tanh(x),
    "relu": lambda x, a, b: np.maximum(x, 0),
    "hard_sigmoid": lambda x, a, b: np.clip(a * x + b, 0, 1),
    "affine": lambda x, a, b: a * x + b,
    "leaky_relu": lambda x, a, b: np.where(x < 0, a * x, x),
    "thresholded_relu": lambda x, a, b: np.where(x < a, 0, x),
    "scaled_tanh": lambda x, a, b: a * np.tanh(b * x),
    "elu": lambda x, a, b: np.where(x < 0, a * np.expm1(x), x),
    "softsign": lambda x, a, b: x / (1 + abs(x)),
    "softplus": lambda x, a, b: np.logaddexp(x, 0),
}
_GATES = {"lstm": 4, "gru": 3, "rnn": 1}
_USUAL = {"lstm": ["sigmoid", "tanh", "tanh"], "gru": ["sigmoid", "tanh"], "rnn": ["tanh"]}


def _cases(draw: Draw) -> Arguments:
    cell, direction = draw.pick(tuple(_GATES)), draw.pick(("forward", "bidirectional", "reverse"))
    directions, is_lstm = 1 + (direction == "bidirectional"), cell == "lstm"
    steps, batch = draw.pick((1, 2, 3, 4, 7, 0)), draw.pick((1, 2, 3, 5, 8, 13, 0))
    inputs, hidden = draw.pick((1, 3, 17)), draw.pick((1, 3, 8, 17, 40, 70))
    width = _GATES[cell] * hidden

    def maybe(*shape: int, allowed: bool = True) -> Array | None:
        return (
            draw.tensor([directions, *shape], scale=0.5) if allowed and draw.chance(0.5) else None
        )

    call: Arguments = {
        "x": draw.tensor([steps, batch, inputs]),
        "weight": draw.tensor([directions, width, inputs], scale=inputs**-0.5),
        "recurrence": draw.tensor([directions, width, hidden], scale=0.5 * hidden**-0.5),
        "bias": maybe(2 * width),
        "sequence_length": draw.indices([batch], steps + 2) if draw.chance(0.5) else None,
        "initial_h": maybe(batch, hidden),
        "initial_c": maybe(batch, hidden, allowed=is_lstm),
        "peepholes": maybe(3 * hidden, allowed=is_lstm),
        "cell": cell,
        "direction": direction,
        "clip": draw.pick((0.0, 0.0, 0.75)),
        "input_forget": is_lstm and draw.chance(0.3),
        "linear_before_reset": cell == "gru" and draw.chance(0.5),
    }
    if draw.chance(0.3):
        count = directions * len(_USUAL[cell])
        names = list(_ACTIVATIONS)[: draw.pick((4, len(_ACTIVATIONS)))]
        call["activations"] = [draw.pick(names) for _ in range(count)]
        call["activation_alpha"] = [draw.pick((0.25, 0.5)) for _ in range(count)]
        call["activation_beta"] = [draw.pick((0.5, 0.125)) for _ in range(count)]
        call["clip"] = 1.0  # An unbounded gate would multiply the rounding errors at each step.
    return call


def _direction(call: Arguments, index: int, times: range) -> tuple[Array, Array, Array]:
    x, cell, weight, recurrence = call["x"], call["cell"], call["weight"], call["recurrence"]
    (steps, batch, _), (_, width, hidden) = x.shape, recurrence.shape
    limit, lengths = call["clip"] or np.inf, call["sequence_length"]

    def own(name: str, *shape: int) -> Array:
        return np.zeros(shape) if call[name] is None else np.asarray(call[name][index])

    def activate(which: int, value: Array, limit: float = limit) -> Any:
        at = index * len(_USUAL[cell]) + which
        name = call["activations"][at] if call["activations"] else _USUAL[cell][which]
        parameters = call["activation_alpha"], call["activation_beta"]
        alpha, beta = (each[at] if each else 0 for each in parameters)
        return _ACTIVATIONS[name](value.clip(-limit, limit), alpha, beta)

    bias, recurrent_bias = np.split(own("bias", 2 * width), 2)
    peep_enter, peep_leave, peep_forget = np.split(own("peepholes", 3 * hidden), 3)
    h, c = own("initial_h", batch, hidden), own("initial_c", batch, hidden)
    out = np.zeros((steps, batch, hidden))
    for time in times:
        given, recalled = x[time] @ weight[index].T + bias, h @ recurrence[index].T + recurrent_bias
        sums, new_c = np.split(given + recalled, _GATES[cell], 1), c
        if cell == "rnn":
            new_h = activate(0, sums[0])
        elif cell == "gru":
            update, reset, last = (
                activate(0, sums[0]),
                activate(0, sums[1]),
                slice(2 * hidden, None),
            )
            if call["linear_before_reset"]:
                kept = reset * recalled[:, last]
            else:
                kept = (reset * h) @ recurrence[index, last].T + recurrent_bias[last]
            new_h = (1 - update) * activate(1, given[:, last] + kept) + update * h
        else:
            enter = activate(0, sums[0] + peep_enter * c)
            forget = 1 - enter if call["input_forget"] else activate(0, sums[2] + peep_forget * c)
            new_c = forget * c + enter * activate(1, sums[3])
            new_h = activate(0, sums[1] + peep_leave * new_c) * activate(2, new_c, np.inf)
        is_running = True if lengths is None else time < lengths[:, None]
        out[time] = np.where(is_running, new_h, 0)
        h, c = np.where(is_running, new_h, h), np.where(is_running, new_c, c)
    return out, h, c


@reference(
    "rnn_layer",
    _cases,
    terms=lambda call: call["x"].shape[0] * (call["x"].shape[2] + call["recurrence"].shape[2]),
    paddle="it is ONNX's operator",
)
def rnn_layer(**call: Any) -> tuple[Array, Array, Array]:
    forward = range(len(call["x"]))
    orders = {"forward": [forward], "reverse": [forward[::-1]]}
    runs = enumerate(orders.get(call["direction"], [forward, forward[::-1]]))
    out, h, c = zip(*(_direction(call, *run) for run in runs), strict=True)
    return (
        np.concatenate(out, 2),
        np.stack(h),
        np.stack(c) if call["cell"] == "lstm" else np.zeros(0),
    )
