"""Makes one product of the projections of one tensor into queries, keys and values.

Their weights are put side by side. It is done only where views read the results, so that no copy
has to part them again.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _ops
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes.matching import are_constant, either_order, has_activation
from phi_kernels.programs.schedule import Schedule, producer

Array = NDArray[Any]

_PRODUCTS = ("fc", "matmul", "quantized_matmul")


def merge(schedule: Schedule, step: Step) -> Value | None:
    if (kind := _kind(schedule, step)) is None:
        return None
    readers = schedule.readers(step[0])
    group = [each for each in readers if _kind(schedule, each) == kind and each[0] is step[0]]
    if len(group) < 2 or group[0] is not step:
        return None
    merged = _merged(schedule, group)
    start = 0
    for each in group:
        for view in schedule.readers(each.out):
            columns = start + view["start"], start + view["stop"]
            schedule.promise(
                view, schedule.emit("column_view", merged, *columns, view["num_heads"])
            )
        start += each.out.shape[-1]
    return None


def _kind(schedule: Schedule, step: Step) -> Hashable:
    """Equal for products that can be one. None unless it is a plain one that only views read."""
    if step.op not in _PRODUCTS or step[0].ndim < 2 or step[1].ndim != 2:
        return None
    if has_activation(step) or not are_constant(step[1], step["bias"]):
        return None
    views = [each for each in schedule.readers(step.out) if each.op == "column_view"]
    if len(views) != schedule.use_count(step.out):
        return None
    if step.op == "quantized_matmul":
        return _integer_kind(step)
    if step.op == "fc" and step["in_num_col_dims"] != step[0].ndim - 1:
        return None
    if step["transpose_x"] or step["activation_type"] or step["padding_weights"]:
        return None
    return (
        "fc" if step[0].dtype == step.out.dtype and schedule.target.runs("fc", step.out) else None
    )


def _integer_kind(step: Step) -> Hashable:
    if step["residual"] or step["product_scale"] or not step["weight_scale"]:
        return None
    factor, scale = _scale_of(step)
    if not are_constant(scale, step["weight_zero_point"]):
        return None
    shared = (step["x_scale"], step["x_zero_point"], factor)
    bias_dtype = step["bias"].dtype if step["bias"] else None
    return *(each and (each.constant or each) for each in shared), step[1].dtype, str(bias_dtype)


def _scale_of(step: Step) -> tuple[Value | None, Value]:
    """Dynamic quantization multiplies the weights' stored scale by the one that it finds for x."""
    scale: Value = step["weight_scale"]
    product = producer(scale, "multiply")
    for factor, stored in either_order(product) if product else ():
        if factor.ndim == 0 and factor.producer is step[0].producer and stored.is_constant:
            return factor, stored
    return None, scale


def _merged(schedule: Schedule, group: list[Step]) -> Value:
    first, fold = group[0], schedule.builder.fold

    def by_column(parts: list[Value | None]) -> Value | None:
        widths = [each.out.shape[-1] for each in group]
        return fold(_for_each_column, parts, widths) if any(parts) else None

    transposed = [bool(each["transpose_y"]) for each in group]
    weights = fold(_side_by_side, [each[1] for each in group], transposed)
    bias = by_column([each["bias"] for each in group])
    if first.op != "quantized_matmul":
        return schedule.emit("fc", first[0], weights, bias, first[0].ndim - 1, replaces=group)
    scale = by_column([_scale_of(each)[1] for each in group])
    if factor := _scale_of(first)[0]:
        scale = schedule.emit("multiply", factor, scale)
    zero_point = by_column([each["weight_zero_point"] for each in group])
    joined = dict(weight=weights, weight_scale=scale, weight_zero_point=zero_point, bias=bias)
    return schedule.emit(first.op, **first.args | joined, replaces=group)


def _side_by_side(matrices: list[Array], transposed: list[bool]) -> Array:
    """Not by NumPy: our allocator gives each layer the pages that the last one used."""
    parts = [w.T if swaps else w for w, swaps in zip(matrices, transposed, strict=True)]
    return _ops.concat(parts, 1).numpy()


def _for_each_column(parts: list[Array | None], widths: list[int]) -> Array:
    """A missing part is -0, which changes nothing when it is added."""
    nothing = np.array(-0.0).astype(next(part.dtype for part in parts if part is not None))
    pairs = zip(parts, widths, strict=True)
    return np.hstack([np.broadcast_to(nothing if p is None else p.ravel(), n) for p, n in pairs])
