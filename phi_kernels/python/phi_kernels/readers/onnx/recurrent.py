"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

# Our name for each activation, and the defaults of the alpha and beta that it takes.
_ACTIVATIONS: dict[str, tuple[str, float | None, float | None]] = {
    "sigmoid": ("sigmoid", None, None),
    "tanh": ("tanh", None, None),
    "relu": ("relu", None, None),
    "affine": ("affine", 1.0, 0.0),
    "leakyrelu": ("leaky_relu", 0.01, None),
    "thresholdedrelu": ("thresholded_relu", 1.0, None),
    "scaledtanh": ("scaled_tanh", 1.0, 1.0),
    "hardsigmoid": ("hard_sigmoid", 0.2, 0.5),
    "elu": ("elu", 1.0, None),
    "softsign": ("softsign", None, None),
    "softplus": ("softplus", None, None),
}


def _objection(attributes: Mapping[str, Any]) -> str | None:
    for name in attributes.get("activations", ()):
        if str(name).lower() not in _ACTIVATIONS:
            return f"the activation {name}"
    return only(direction=("forward", "reverse", "bidirectional"))(attributes)


@rule("RNN", "GRU", "LSTM", refuse=_objection)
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
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float = 0.0,
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Operand]:
    def swapped(tensor: Operand) -> Operand:
        return tensor.transpose(1, 0, 2) if layout else tensor

    directions = 2 if direction == "bidirectional" else 1
    # The standard's default for RNN names two directions, and exporters write it out for one.
    count = directions * {"RNN": 1, "GRU": 2, "LSTM": 3}[at.op_type]
    chosen = [_ACTIVATIONS[name.lower()] for name in activations[:count]]
    y, *states = swapped(x).apply_all(
        "rnn_layer",
        weights,
        recurrences,
        biases,
        lengths,
        initial_h and swapped(initial_h),
        initial_c and swapped(initial_c),
        peepholes,
        cell=at.op_type.lower(),
        direction=direction,
        activations=[name for name, _, _ in chosen],
        activation_alpha=_handed_out(activation_alpha, [alpha for _, alpha, _ in chosen]),
        activation_beta=_handed_out(activation_beta, [beta for _, _, beta in chosen]),
        clip=clip,
        input_forget=bool(input_forget),
        linear_before_reset=bool(linear_before_reset),
    )
    hidden = recurrences.shape[2]
    if hidden_size not in (0, hidden):
        raise ArgumentValueError(f"R has shape {recurrences.shape}; hidden_size is {hidden_size}")
    y = y.replace_axis(2, directions, hidden)
    y = y.transpose(1, 0, 2, 3) if layout else y.transpose(0, 2, 1, 3)
    return [y, *map(swapped, states if at.op_type == "LSTM" else states[:1])]


def _handed_out(given: Sequence[float], defaults: Sequence[float | None]) -> list[float]:
    """The node lists numbers only for the activations that take one."""
    remaining = iter(given)
    return [0.0 if default is None else next(remaining, default) for default in defaults]
