"""The `rnn` operator, behind nn.LSTM, nn.GRU and nn.SimpleRNN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.operand import Operand, concat
from phi_kernels.readers.paddle.signatures import Site, rule
from phi_kernels.readers.recurrent import Cell, stack_states

# The kind of cell, and where Paddle keeps each of its gates.
_MODES = {
    "LSTM": ("lstm", [0, 3, 1, 2]),
    "GRU": ("gru", [1, 0, 2]),
    "RNN_TANH": ("rnn", [0]),
    "RNN_RELU": ("rnn", [0]),
}


@rule("rnn", outputs=("out", "dropout_state_out", "state"))
def rnn(
    at: Site,
    x: Operand,
    pre_state: Sequence[Operand],
    weight_list: Sequence[Operand],
    sequence_length: Operand | None = None,
    dropout_state_in: Operand | None = None,
    dropout_prob: float = 0,
    is_bidirec: bool = False,
    input_size: int = 10,
    hidden_size: int = 100,
    num_layers: int = 1,
    mode: str = "RNN_TANH",
    seed: int = 0,
    is_test: bool = True,
) -> list[Operand]:
    """`weight_list` holds two matrices for each cell, and then two biases for each."""
    kind, order = _MODES[mode]
    rows = np.arange(len(order) * hidden_size).reshape(-1, hidden_size)[order].ravel()
    parameters = [each.take(rows, 0) for each in weight_list]
    directions = 1 + is_bidirec
    count = num_layers * directions
    if len(parameters) not in (2 * count, 4 * count):
        raise ArgumentValueError(f"it has {len(parameters)} weights for {count} cells")
    biases = parameters[2 * count :] or [x.constant(np.zeros(len(rows)))] * (2 * count)
    activation = "relu" if mode == "RNN_RELU" else "tanh"

    finals = []
    for first in range(0, count, directions):
        sequences = []
        for index in range(first, first + directions):
            weight, recurrence = parameters[2 * index : 2 * index + 2]
            bias, recurrent_bias = biases[2 * index : 2 * index + 2]
            cell = Cell(kind, weight, recurrence, bias, recurrent_bias, activation=activation)
            initial = [state.take(index, 0) for state in pre_state]
            sequence, states = cell.unroll(x, initial, sequence_length, is_backward=index > first)
            sequences.append(sequence)
            finals.append(states)
        x = concat(sequences, 2)
    return [x, x.constant([], np.uint8), *stack_states(finals)]
