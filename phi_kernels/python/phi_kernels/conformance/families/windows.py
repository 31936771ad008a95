"""What convolution and pooling share: formats and padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw

FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
LARGEST_SIDE = {1: 40, 2: 14, 3: 5}


def image_shape(batch: int, channels: int, sides: Sequence[int], data_format: str) -> list[int]:
    return [batch, *sides, channels] if data_format.endswith("C") else [batch, channels, *sides]


def channels_first(image: Array, data_format: str) -> Array:
    return np.moveaxis(image, -1, 1) if data_format.endswith("C") else image


def in_format(image: Array, data_format: str) -> Array:
    return np.moveaxis(image, 1, -1) if data_format.endswith("C") else image


def spatial(bounds: Iterable[tuple[int, int]]) -> tuple[slice, ...]:
    """The index of a box in a channels-first image."""
    return slice(None), slice(None), *(slice(begin, end) for begin, end in bounds)


def draw_padding(draw: Draw, rank: int, most: int) -> tuple[Arguments, list[int]]:
    """The attributes, and the least total padding of each axis."""
    paddings = draw.integers(draw.pick((rank, 2 * rank)), 0, draw.pick((0, 1, most)))
    algorithm = draw.pick(("EXPLICIT",) * 4 + ("SAME", "VALID"))
    pairs = np.reshape(paddings, (rank, -1))
    totals = (pairs[:, 0] + pairs[:, -1]).tolist() if algorithm == "EXPLICIT" else [0] * rank
    return {"paddings": paddings, "padding_algorithm": algorithm}, totals


def padding_pairs(call: Arguments, sides: Sequence[int], window: Sequence[int]) -> list[list[int]]:
    """[before, after] for each axis."""
    if call["padding_algorithm"] == "EXPLICIT":
        return [
            [row[0], row[-1]] for row in np.reshape(call["paddings"], (len(sides), -1)).tolist()
        ]
    if call["padding_algorithm"] == "VALID":
        return [[0, 0] for _ in sides]
    totals = (
        max((-(-side // stride) - 1) * stride + size - side, 0)
        for side, size, stride in zip(sides, window, call["strides"], strict=True)
    )
    return [[total // 2, total - total // 2] for total in totals]
