"""Times the data-movement operators on one thread, against NumPy and against a plain copy."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi

Work = Callable[[], Any]
ROUNDS = 30


def workloads() -> Iterator[tuple[str, Work, Work]]:
    rng = np.random.default_rng(0)
    x = rng.random((4, 64, 56, 56), np.float32)
    last = np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    int8 = (x * 100).astype(np.int8)
    table, words = rng.random((30000, 384), np.float32), rng.integers(30000, size=(16, 128))
    columns = rng.integers(56, size=x.shape)
    border = [(0, 0), (0, 0), (1, 1), (1, 1)]
    paddings = [width for pair in border for width in pair]

    yield "concat", lambda: phi.concat([x, x], 1), lambda: np.concatenate([x, x], 1)
    yield (
        "concat, channels-last",
        lambda: phi.concat([last, last], 1),
        lambda: np.concatenate([last, last], 1),
    )
    yield "slice", lambda: phi.slice(x, [2, 3], [1, 1], [55, 55]), x[:, :, 1:55, 1:55].copy
    yield "pad", lambda: phi.pad(x, paddings), lambda: np.pad(x, border)
    yield (
        "pad3d, reflect",
        lambda: phi.pad3d(x[None], [1, 1, 1, 1, 0, 0], "reflect"),
        lambda: np.pad(x, border, "reflect")[None],
    )
    yield "flip, last axis", lambda: phi.flip(x, 3), x[..., ::-1].copy
    for image in (x, int8):
        yield (
            f"transpose to NHWC, {image.dtype}",
            partial(phi.transpose, image, [0, 2, 3, 1]),
            image.transpose(0, 2, 3, 1).copy,
        )
    yield "embedding", lambda: phi.embedding(words, table), lambda: table[words]
    yield (
        "take_along_axis",
        lambda: phi.take_along_axis(x, columns, 3),
        lambda: np.take_along_axis(x, columns, 3),
    )


def least_seconds(*works: Work) -> list[float]:
    """The rounds alternate, so that a busy machine slows all alike."""
    least = [float("inf")] * len(works)
    for _ in range(ROUNDS):
        for i, work in enumerate(works):
            work()  # Warms the caches.
            start = time.perf_counter()
            work()
            least[i] = min(least[i], time.perf_counter() - start)
    return least


def main() -> None:
    phi.set_num_threads(1)
    print("| work | ms | NumPy's time over ours | a copy's time over ours |")
    print("| --- | --- | --- | --- |")
    for name, ours, theirs in workloads():
        expected = np.ascontiguousarray(theirs())
        np.testing.assert_array_equal(np.asarray(ours()), expected)
        own, numpy, copy = least_seconds(ours, theirs, expected.copy)
        print(f"| {name} | {own * 1e3:.2f} | {numpy / own:.2f} | {copy / own:.2f} |")


if __name__ == "__main__":
    main()
