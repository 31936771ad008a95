"""Operators whose result has a size that depends on the data."""

from __future__ import annotations

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand


@rule("NonZero")
def nonzero(at: Site, x: Operand) -> Operand:
    return x.apply("nonzero").transpose(1, 0)


@rule("Compress")
def compress(at: Site, x: Operand, condition: Operand, *, axis: int | None = None) -> Operand:
    if condition.rank != 1:
        raise ArgumentValueError(f"the condition has shape {condition.shape}; expected one axis")
    x, axis = (x.reshape(x.size), 0) if axis is None else (x, x.axis(axis))
    return x.apply("gather", condition.apply("nonzero"), axis)


@rule("Unique")
def unique(at: Site, x: Operand, *, axis: int | None = None, sorted: int = 1) -> list[Operand]:
    wanted = [bool(name) for name in [*at.outputs, "", "", ""][1:4]]
    return x.apply_all("unique", *wanted, [] if axis is None else [axis], "int64", bool(sorted))


@rule("NonMaxSuppression", refuse=only(center_point_box=(0, 1)))
def non_max_suppression(
    at: Site,
    boxes: Operand,
    scores: Operand,
    max_per_class: Operand | None = None,
    iou_threshold: Operand | None = None,
    score_threshold: Operand | None = None,
    *,
    center_point_box: int = 0,
) -> Operand:
    return boxes.apply(
        "non_max_suppression",
        scores,
        max_per_class or boxes.constant(0, np.int64),
        iou_threshold or boxes.constant(0),
        score_threshold,
        bool(center_point_box),
    )
