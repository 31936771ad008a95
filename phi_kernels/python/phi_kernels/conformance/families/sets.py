"""unique."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.references import Crashes


def _cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 3)
    return {
        "x": draw.cast(draw.rng.integers(0, draw.pick((2, 9)), shape)),
        **{f"return_{name}": draw.chance(0.7) for name in ("index", "inverse", "counts")},
        "axis": [draw.axis(len(shape))] if draw.chance(0.5) else [],
        "dtype": draw.pick(("int64", "int32")),
        "is_sorted": not draw.chance(0.3),
    }


def _in_paddle(paddle: Any, call: Arguments) -> Any:
    """Its eager form always sorts, and lacks what was not asked for."""
    asked = [call[f"return_{name}"] for name in ("index", "inverse", "counts")]
    axis = [each % call["x"].ndim for each in call["axis"]]  # A negative one crashes it.
    out, *lists = paddle._C_ops.unique(call["x"], True, True, True, axis, call["dtype"])
    return [
        out,
        *(each if is_asked else each[:0] for each, is_asked in zip(lists, asked, strict=True)),
    ]


def _differs(call: Arguments) -> str | None:
    if call["axis"] and not call["x"].size:
        return Crashes("an empty tensor has slices too")
    if not call["is_sorted"]:
        return "Paddle's eager form always sorts"
    if call["axis"] and call["return_index"]:
        return "the index of a slice is that of its first occurrence, not of any"
    return None


@reference(
    "unique",
    _cases,
    exact=True,
    paddle=_in_paddle,
    differs=_differs,
)
def unique(x: Array, axis: Sequence[int], dtype: str, **call: Any) -> tuple[Array, ...]:
    x, along = (x, axis[0]) if axis else (x.ravel(), 0)
    rows = [tuple(row.flat) for row in np.moveaxis(x, along, 0)]
    distinct = sorted(set(rows)) if call["is_sorted"] else list(dict.fromkeys(rows))
    lists = {
        "index": [rows.index(row) for row in distinct],
        "inverse": [distinct.index(row) for row in rows],
        "counts": [rows.count(row) for row in distinct],
    }
    asked = (np.array(each * call[f"return_{name}"], dtype) for name, each in lists.items())
    return x.take(np.array(lists["index"], int), along), *asked
