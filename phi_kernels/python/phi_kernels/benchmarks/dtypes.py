"""Each low-precision dtype beside our own float32 kernel, on the same values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import phi_kernels as phi
from phi_kernels.benchmarks.case import Case, Job

_Work = tuple[Callable[..., Any], list[tuple[int, ...]]]

_DTYPES = [np.dtype(each) for each in (ml_dtypes.bfloat16, "float16", "uint8", "int8")]
_CONV = partial(phi.conv2d, padding_algorithm="SAME", data_format="NHWC")
_POOL = partial(phi.pool2d, kernel_size=3, strides=2, data_format="NHWC")
# The operator, then the shapes of its input and of its weights, if it has any.
_WORK: dict[str, _Work] = {
    "conv 64x56x56 to 64, 3x3/1": (_CONV, [(1, 56, 56, 64), (64, 64, 3, 3)]),
    "conv 64x56x56 to 256, 1x1/1": (_CONV, [(1, 56, 56, 64), (256, 64, 1, 1)]),
    "depthwise 128x56x56, 3x3/1": (partial(_CONV, groups=128), [(1, 56, 56, 128), (128, 1, 3, 3)]),
    "matmul 128x768x768": (phi.matmul, [(128, 768), (768, 768)]),
    "max pool 64x112x112, 3x3/2": (_POOL, [(1, 112, 112, 64)]),
}
_TOLERANCE = 0.01  # One step of bfloat16, at the largest magnitude.


def cases() -> Iterator[Case]:
    for name, work in _WORK.items():
        for dtype in _DTYPES:
            yield Case(
                f"{name}, {dtype}",
                partial(_job, work, dtype),
                {"forms": partial(_in_float32, work, dtype)},
                "dtypes",
                tolerance=_TOLERANCE,
            )


def _values(shapes: list[tuple[int, ...]], dtype: np.dtype[Any]) -> list[Any]:
    """Integers span their whole range, which takes the most passes. Sums stay within float16's."""
    x, *weights = (np.random.default_rng(0).integers(-128, 128, shape) for shape in shapes)
    if dtype.kind in "iu":
        return [x.astype(dtype), *(w.astype(np.int8) for w in weights)]
    return [(each / 128).astype(dtype) for each in (x, *weights)]


def _job(work: _Work, dtype: np.dtype[Any]) -> Job:
    op, shapes = work
    x, *weights = _values(shapes, dtype)
    extras = {"force_fp32_output": True} if weights and dtype.kind in "iu" else {}
    return partial(op, x, *map(phi.constant, weights), **extras)


def _in_float32(work: _Work, dtype: np.dtype[Any]) -> dict[str, Job]:
    op, shapes = work
    x, *weights = (each.astype(np.float32) for each in _values(shapes, dtype))
    return {"float32": partial(op, x, *map(phi.constant, weights))}
