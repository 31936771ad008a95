"""matmul."""

from __future__ import annotations

import numpy as np

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import SIZES


def draw_matmul(draw: Draw) -> Arguments:
    batch = draw.integers(draw.integer(0, 3), 1, 3)
    rows, depth, columns = (draw.pick((*SIZES, *SIZES, 67, 130, 0)) for _ in range(3))
    call: Arguments = {}
    for name, matrix in (("x", [rows, depth]), ("y", [depth, columns])):
        transpose = call[f"transpose_{name}"] = draw.chance(0.4)
        shape = draw.broadcastable(batch) + matrix[:: -1 if transpose else 1]
        call[name] = draw.tensor([depth] if draw.chance(0.12) else shape)
    return call


def depth(call: Arguments) -> int:
    return int(call["x"].shape[-2 if call["transpose_x"] and call["x"].ndim > 1 else -1])


def _differs(call: Arguments) -> str | None:
    transposes_a_vector = any(call[name].ndim == 1 and call[f"transpose_{name}"] for name in "xy")
    x_batch, y_batch = call["x"].shape[:-2], call["y"].shape[:-2]
    if "out_grad" in call and len(x_batch) != len(y_batch) and 1 in (*x_batch, *y_batch):
        return "Paddle's gradient can fail on operands of unequal rank with a batch size of 1"
    return "transposing a 1-d operand has no effect" if transposes_a_vector else None


@reference("matmul", draw_matmul, dtypes=(*FLOATS, "int32", "int64"), terms=depth, differs=_differs)
def matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    return np.asarray(x @ y)
