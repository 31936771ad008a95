"""Makes one product of the projections of one tensor into queries, keys and values.

Their weights are put side by side. It is done only where views read the results, so that no copy
has to part them again.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import has_activation
from phi_kernels.programs.schedule import Schedule


def merge(schedule: Schedule, step: Step) -> Value | None:
    if not _is_projection(schedule, step):
        return None
    x: Value = step[0]
    group = [each for each in schedule.readers(x) if _is_projection(schedule, each)]
    if len(group) < 2 or group[0] is not step or not schedule.target.runs("fc", step.out):
        return None
    fold, widths = schedule.builder.fold, [each.out.shape[-1] for each in group]
    transposed = [bool(each["transpose_y"]) for each in group]
    weights = fold(_side_by_side, [each[1] for each in group], transposed)
    biases = [each["bias"] for each in group]
    bias = fold(_joined_biases, biases, widths) if any(biases) else None
    merged = schedule.emit("fc", x, weights, bias, x.ndim - 1, replaces=group)
    start = 0
    for each, width in zip(group, widths, strict=True):
        for view in schedule.readers(each.out):
            columns = start + view["start"], start + view["stop"]
            schedule.promise(
                view, schedule.emit("column_view", merged, *columns, view["num_heads"])
            )
        start += width
    return None


def _is_projection(schedule: Schedule, step: Step) -> bool:
    """A plain product with a constant matrix, whose result only views read."""
    if step.op not in ("fc", "matmul") or step[0].ndim < 2 or step[0].dtype.kind in "iu":
        return False
    if step.op == "fc":
        is_plain = step["in_num_col_dims"] == step[0].ndim - 1 and not step["padding_weights"]
        if not is_plain or step["activation_type"]:
            return False
    if has_activation(step):
        return False
    constants = filter(None, [step[1], step["bias"]])
    if step["transpose_x"] or step[1].ndim != 2 or not all(each.is_constant for each in constants):
        return False
    views = [each for each in schedule.readers(step.out) if each.op == "column_view"]
    return len(views) == schedule.use_count(step.out)


def _side_by_side(matrices: list[NDArray[Any]], transposed: list[bool]) -> NDArray[Any]:
    return np.hstack([w.T if swaps else w for w, swaps in zip(matrices, transposed, strict=True)])


def _joined_biases(biases: list[NDArray[Any] | None], widths: list[int]) -> NDArray[Any]:
    """A missing one is -0, which changes nothing."""
    dtype = next(bias.dtype for bias in biases if bias is not None)
    pairs = zip(biases, widths, strict=True)
    return np.hstack([np.full(n, -0.0, dtype) if b is None else b.ravel() for b, n in pairs])
