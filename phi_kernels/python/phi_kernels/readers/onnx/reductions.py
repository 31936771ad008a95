"""Reductions, scans and rankings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from phi_kernels.readers.onnx.rules import Site, ints_of, rule
from phi_kernels.readers.operand import Operand

Reduce = Callable[[Operand, Sequence[int], bool], Operand]


def _extreme(op: str) -> Reduce:
    def reduce(x: Operand, axes: Sequence[int], keep: bool) -> Operand:
        if all(x.shape[axis] for axis in axes):
            return x.reduce(op, axes, keep)
        # The extreme of nothing is the dtype's opposite limit.
        if x.dtype == bool:
            lowest, highest = 0.0, 1.0
        elif x.is_integer:
            lowest, highest = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
        else:
            lowest, highest = -np.inf, np.inf
        shape = x.reduce("sum", axes, keep).shape
        return x.constant(highest if op == "min" else lowest).expand(*shape)

    return reduce


def _real_valued(reduce: Reduce) -> Reduce:
    """For a root or a logarithm, which for integers is taken in float64 and then cut."""
    return lambda x, axes, keep: (
        reduce(x.cast(np.float64), axes, keep).cast(x.dtype)
        if x.is_integer
        else reduce(x, axes, keep)
    )


def _log_sum_exp(x: Operand, axes: Sequence[int], keep: bool) -> Operand:
    if not (x.is_integer and x.size):
        return _extreme("max" if x.is_integer else "logsumexp")(x, axes, keep)
    # The maximum stays an integer. A gap that wraps around is too wide to count.
    top = x.reduce("max", axes, keepdim=True).cast(np.int64)
    gaps = (x.cast(np.int64) - top).cast(np.float64)
    gaps = gaps.binary("greater_than", 0).choose(gaps.constant(-np.inf), gaps)
    excess = gaps.reduce("logsumexp", axes, keep)
    top = top.reshape(*excess.shape)
    below, above = (top + excess.apply(op).cast(np.int64) for op in ("floor", "ceil"))
    return below.binary("less_than", 0).choose(above, below).cast(x.dtype)


_REDUCE: dict[str, Reduce] = {
    "ReduceSum": lambda x, axes, keep: x.reduce("sum", axes, keep),
    "ReduceMean": lambda x, axes, keep: x.reduce("mean", axes, keep),
    "ReduceProd": lambda x, axes, keep: x.reduce("prod", axes, keep),
    "ReduceMax": _extreme("max"),
    "ReduceMin": _extreme("min"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceL1": lambda x, axes, keep: x.apply("abs").reduce("sum", axes, keep),
    "ReduceL2": _real_valued(lambda x, axes, keep: (x * x).reduce("sum", axes, keep).apply("sqrt")),
    "ReduceSumSquare": lambda x, axes, keep: (x * x).reduce("sum", axes, keep),
    "ReduceLogSum": _real_valued(lambda x, axes, keep: x.reduce("sum", axes, keep).apply("log")),
}


@rule(*_REDUCE)
def reduction(
    at: Site,
    x: Operand,
    given: Operand | None = None,
    *,
    axes: Sequence[int] | None = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Operand:
    chosen = ints_of(given, axes) or ([] if noop_with_empty_axes else range(x.rank))
    return _REDUCE[at.op_type](x, sorted({x.axis(axis) for axis in chosen}), bool(keepdims))


@rule("ArgMax", "ArgMin")
def position_of_extreme(
    at: Site, x: Operand, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Operand:
    if not select_last_index:
        return x.apply(at.op_type.lower(), axis, bool(keepdims))
    from_end = x.apply("flip", [axis]).apply(at.op_type.lower(), axis, bool(keepdims))
    return from_end.constant(x.shape[axis] - 1) - from_end


@rule("CumSum", "CumProd")
def scan(at: Site, x: Operand, axis: Operand, *, exclusive: int = 0, reverse: int = 0) -> Operand:
    flags = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return x.apply(at.op_type.lower(), axis.item(), **flags).cast(x.dtype)


@rule("LogCumSumExp")
def log_scan(at: Site, x: Operand, *, axis: int = 0) -> Operand:
    return x.apply("logcumsumexp", axis)


@rule("TopK")
def top_k(
    at: Site,
    x: Operand,
    count: Operand | None = None,
    *,
    k: int = 0,
    axis: int = -1,
    largest: int = 1,
    sorted: int = 1,
) -> list[Operand]:
    return x.apply_all("topk", count.item() if count else k, axis, bool(largest), True)


@rule("Softmax", "LogSoftmax", "Hardmax")
def softmax(at: Site, x: Operand, *, axis: int | None = None) -> Operand:
    shape = x.shape
    axis = x.axis((-1 if at.opset >= 13 else 1) if axis is None else axis)
    if at.opset < 13:  # The axis and all after it count as one.
        x = x.reshape(*shape[:axis], math.prod(shape[axis:]))
    if at.op_type == "Hardmax":
        result = _is_first_maximum(x, axis).cast(x.dtype)
    else:
        result = x.apply("softmax" if at.op_type == "Softmax" else "log_softmax", axis)
    return result.reshape(*shape)


def _is_first_maximum(x: Operand, axis: int) -> Operand:
    positions = x.arange(x.shape[axis]).along(axis, x.rank)
    return x.apply("argmax", axis, True).apply("equal", positions)
