"""RNN, GRU and LSTM, with their default activations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand, concat
from phi_kernels.readers.recurrent import Cell, stack_states

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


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
        cell = Cell(
            at.op_type.lower(),
            weights.take(index, 0),
            recurrences.take(index, 0),
            bias.slice(0, 0, width),
            bias.slice(0, width, 2 * width),
            peepholes and peepholes.take(index, 0),
            bool(linear_before_reset),
        )
        sequence, states = cell.unroll(x, [s.take(index, 0) for s in initial], lengths, is_backward)
        sequences.append(sequence.reshape(steps, 1, batch, hidden))
        finals.append(states)

    y = concat(sequences, 1)
    return [y.transpose(2, 0, 1, 3) if layout else y, *map(swapped, stack_states(finals))]
