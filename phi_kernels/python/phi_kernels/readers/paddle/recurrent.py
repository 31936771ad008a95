"""The `rnn` operator, behind nn.LSTM, nn.GRU and nn.SimpleRNN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.operand import Operand, concat
from phi_kernels.readers.paddle.signatures import Site, rule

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
    cell, order = _MODES[mode]
    directions = 1 + is_bidirec
    count = num_layers * directions
    if len(weight_list) not in (2 * count, 4 * count):
        raise ArgumentValueError(f"it has {len(weight_list)} weights for {count} cells")

    def stacked(parts: Sequence[Operand]) -> Operand:
        """As [parts, gates, hidden, ...], with the gates in our order."""
        joined = concat(parts, 0).replace_axis(0, len(parts), len(order), hidden_size)
        return joined.take(order, 1) if len(order) > 1 else joined

    width, finals = len(order) * hidden_size, []
    for first in range(0, count, directions):
        own = slice(2 * first, 2 * (first + directions))
        matrices, biases = weight_list[own], weight_list[2 * count :][own]
        initial = [state.slice(0, first, first + directions) for state in pre_state]
        x, *states = x.apply_all(
            "rnn_layer",
            stacked(matrices[0::2]).reshape(directions, width, matrices[0].shape[-1]),
            stacked(matrices[1::2]).reshape(directions, width, hidden_size),
            stacked(biases).reshape(directions, 2 * width) if biases else None,
            sequence_length,
            *initial,
            cell=cell,
            direction="bidirectional" if is_bidirec else "forward",
            activations=["relu"] * directions if mode == "RNN_RELU" else [],
            linear_before_reset=cell == "gru",
        )
        finals.append(states[: len(pre_state)])
    return [x, x.constant([], np.uint8), *(concat(kind, 0) for kind in zip(*finals, strict=True))]
