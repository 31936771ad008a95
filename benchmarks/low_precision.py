"""Times each low-precision dtype on one thread, as a multiple of float32's time."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import phi_kernels as phi

DTYPES = [np.dtype(name) for name in ("float32", ml_dtypes.bfloat16, "float16", "uint8", "int8")]
CONV = partial(phi.conv2d, padding_algorithm="SAME", data_format="NHWC")
POOL = partial(phi.pool2d, kernel_size=3, strides=2, data_format="NHWC")
# The operator, then the shapes of its input and of its weights, if it has any.
WORKLOADS: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "conv 3x3, 64 to 64": (CONV, [(1, 56, 56, 64), (64, 64, 3, 3)]),
    "conv 1x1, 64 to 256": (CONV, [(1, 56, 56, 64), (256, 64, 1, 1)]),
    "depthwise 3x3, 128": (partial(CONV, groups=128), [(1, 56, 56, 128), (128, 1, 3, 3)]),
    "matmul 128x768x768": (phi.matmul, [(128, 768), (768, 768)]),
    "max pool 3x3, 64": (POOL, [(1, 112, 112, 64)]),
}


def best_time(op: Callable[..., Any], shapes: list[tuple[int, ...]], dtype: np.dtype[Any]) -> float:
    x, *weights = (np.random.default_rng(0).integers(-128, 128, shape) for shape in shapes)
    constants = [phi.constant(w.astype("int8" if dtype.kind in "iu" else dtype)) for w in weights]
    call = partial(op, x.astype(dtype), *constants)
    return min(timeit.repeat(call, number=1, repeat=30, timer=time.thread_time))


def main() -> None:
    phi.set_num_threads(1)
    print("| workload | float32, ms |", " | ".join(map(str, DTYPES[1:])), "|")
    print("| --- " * (len(DTYPES) + 1) + "|")
    for name, (op, shapes) in WORKLOADS.items():
        plain, *others = (best_time(op, shapes, dtype) for dtype in DTYPES)
        ratios = " | ".join(f"{seconds / plain:.2f}" for seconds in others)
        print(f"| {name} | {plain * 1e3:.2f} | {ratios} |")


if __name__ == "__main__":
    main()
