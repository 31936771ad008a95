"""Recurrent layers, unrolled over the sequence. The gates are in ONNX's order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from phi_kernels.readers.operand import Operand, concat, unrolled


class Cell(NamedTuple):
    """One direction of one layer."""

    kind: str  # "rnn", "gru" or "lstm"
    weight: Operand  # [gates * hidden, inputs]
    recurrence: Operand  # [gates * hidden, hidden]
    bias: Operand
    recurrent_bias: Operand
    peepholes: Operand | None = None
    linear_before_reset: bool = True
    activation: str = "tanh"  # of a plain "rnn"

    def unroll(
        self, x: Operand, states: Sequence[Operand], lengths: Operand | None, is_backward: bool
    ) -> tuple[Operand, Sequence[Operand]]:
        """From x, [steps, batch, inputs], to each step's output and the last states."""
        step: Callable[..., list[Operand]] = getattr(self, f"_{self.kind}")
        times, projected, outputs = unrolled(x.shape[0]), _linear(x, self.weight, self.bias), {}
        for time in reversed(times) if is_backward else times:
            new = step(projected.slice(0, time, time + 1).replace_axis(0), *states)
            outputs[time] = new[0]
            if lengths:  # A sequence that has ended keeps its states, and gives zeros.
                running = lengths.binary("greater_than", time).along(0, 2)
                outputs[time] = running.choose(new[0], x.constant(0))
                new = [running.choose(*pair) for pair in zip(new, states, strict=True)]
            states = new
        joined = concat([outputs[time] for time in times], 0)
        return joined.reshape(len(times), *states[0].shape), states

    def _gates(self, joined: Operand, axis: int = 1) -> list[Operand]:
        size = self.recurrence.shape[1]
        parts = unrolled(-(-joined.shape[axis] // size))
        return [joined.slice(axis, part * size, (part + 1) * size) for part in parts]

    def _recur(self, h: Operand) -> Operand:
        return _linear(h, self.recurrence, self.recurrent_bias)

    def _rnn(self, x: Operand, h: Operand) -> list[Operand]:
        return [(x + self._recur(h)).apply(self.activation)]

    def _gru(self, x: Operand, h: Operand) -> list[Operand]:
        (xz, xr, xn), (hz, hr, hn) = self._gates(x), self._gates(self._recur(h))
        update, reset = (xz + hz).apply("sigmoid"), (xr + hr).apply("sigmoid")
        if self.linear_before_reset:
            hn = reset * hn
        else:
            weight, bias = (self._gates(w, 0)[2] for w in (self.recurrence, self.recurrent_bias))
            hn = _linear(reset * h, weight, bias)
        new = (xn + hn).apply("tanh")
        return [new + update * (h - new)]

    def _lstm(self, x: Operand, h: Operand, c: Operand) -> list[Operand]:
        enter, leave, forget, new = self._gates(x + self._recur(h))
        peepholes = self._gates(self.peepholes, 0) if self.peepholes else None
        if peepholes:
            enter, forget = enter + peepholes[0] * c, forget + peepholes[2] * c
        c = forget.apply("sigmoid") * c + enter.apply("sigmoid") * new.apply("tanh")
        leave = leave + peepholes[1] * c if peepholes else leave
        return [leave.apply("sigmoid") * c.apply("tanh"), c]


def stack_states(finals: Sequence[Sequence[Operand]]) -> list[Operand]:
    """From each cell's states to one tensor for each kind of state."""
    kinds = zip(*finals, strict=True)
    return [concat([state.reshape(1, *state.shape) for state in kind], 0) for kind in kinds]


def _linear(x: Operand, weight: Operand, bias: Operand) -> Operand:
    return x.apply("matmul", weight.transpose(1, 0)) + bias
