"""RNN, GRU and LSTM, unrolled over the sequence with their default activations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand, concat

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


class _Cell(NamedTuple):
    """One direction's parameters. A step takes the input's share of the gates, and the states."""

    recurrence: Operand  # [hidden, gates * hidden]
    bias: Operand  # the recurrent one
    peepholes: Operand | None
    linear_before_reset: bool

    def gates(self, joined: Operand) -> list[Operand]:
        size, axis = self.recurrence.shape[0], joined.rank - 1
        return [joined.slice(axis, at, at + size) for at in range(0, joined.shape[axis], size)]

    def rnn(self, x: Operand, h: Operand) -> list[Operand]:
        return [(x + (h @ self.recurrence + self.bias)).apply("tanh")]

    def gru(self, x: Operand, h: Operand) -> list[Operand]:
        (xz, xr, xn), (hz, hr, hn) = self.gates(x), self.gates(h @ self.recurrence + self.bias)
        update, reset = (xz + hz).apply("sigmoid"), (xr + hr).apply("sigmoid")
        if self.linear_before_reset:
            hn = reset * hn
        else:
            hn = (reset * h) @ self.gates(self.recurrence)[2] + self.gates(self.bias)[2]
        new = (xn + hn).apply("tanh")
        return [new + update * (h - new)]

    def lstm(self, x: Operand, h: Operand, c: Operand) -> list[Operand]:
        enter, leave, forget, new = self.gates(x + (h @ self.recurrence + self.bias))
        peepholes = self.gates(self.peepholes) if self.peepholes else None
        if peepholes:
            enter, forget = enter + peepholes[0] * c, forget + peepholes[2] * c
        c = forget.apply("sigmoid") * c + enter.apply("sigmoid") * new.apply("tanh")
        leave = leave + peepholes[1] * c if peepholes else leave
        return [leave.apply("sigmoid") * c.apply("tanh"), c]


def _objection_for(op_type: str) -> Callable[[Mapping[str, Any]], str | None]:
    usual = _ACTIVATIONS[op_type]
    directions = ("forward", "reverse", "bidirectional")
    return only(activations=(usual, usual * 2), direction=directions, input_forget=(0,))


@rule("RNN", refuse=_objection_for("RNN"))
@rule("GRU", refuse=_objection_for("GRU"))
@rule("LSTM", refuse=_objection_for("LSTM"))
def recurrent(
    at: Site,
    x: Operand,
    weights: Operand,
    recurrences: Operand,
    biases: Operand | None = None,
    lengths: Operand | None = None,
    initial_h: Operand | None = None,
    initial_c: Operand | None = None,
    peepholes: Operand | None = None,
    *,
    activations: Sequence[str] = (),
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Operand]:
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    hidden = hidden_size or recurrences.shape[-1]
    width = _GATES[at.op_type] * hidden
    if recurrences.shape != (len(backwards), width, hidden):
        expected = (len(backwards), width, hidden)
        raise ArgumentValueError(f"R has shape {recurrences.shape}; expected {expected}")

    def swapped(tensor: Operand) -> Operand:
        return tensor.transpose(1, 0, 2) if layout else tensor

    x = swapped(x)
    steps, batch, _ = x.shape
    zeros = x.constant(np.zeros((len(backwards), batch, hidden)))
    given = [initial_h, initial_c] if at.op_type == "LSTM" else [initial_h]
    initial = [swapped(state) if state else zeros for state in given]
    biases = biases or x.constant(np.zeros((len(backwards), 2 * width)))

    sequences, finals = [], []
    for index, is_backward in enumerate(backwards):
        bias = biases.take(index, 0)
        cell = _Cell(
            recurrences.take(index, 0).transpose(1, 0),
            bias.slice(0, width, 2 * width),
            peepholes and peepholes.take(index, 0),
            bool(linear_before_reset),
        )
        step: Callable[..., list[Operand]] = getattr(cell, at.op_type.lower())
        projected = x @ weights.take(index, 0).transpose(1, 0) + bias.slice(0, 0, width)
        states, outputs = [state.take(index, 0) for state in initial], {}
        for time in reversed(range(steps)) if is_backward else range(steps):
            new = step(projected.slice(0, time, time + 1).replace_axis(0), *states)
            outputs[time] = new[0]
            if lengths:  # A sequence that has ended keeps its states, and gives zeros.
                running = lengths.binary("greater_than", time).along(0, 2)
                outputs[time] = running.choose(new[0], x.constant(0))
                new = [running.choose(*pair) for pair in zip(new, states, strict=True)]
            states = new
        joined = concat([outputs[time] for time in range(steps)], 0)
        sequences.append(joined.reshape(steps, 1, batch, hidden))
        finals.append([state.reshape(1, batch, hidden) for state in states])

    y = concat(sequences, 1)
    last = [swapped(concat(states, 0)) for states in zip(*finals, strict=True)]
    return [y.transpose(2, 0, 1, 3) if layout else y, *last]
