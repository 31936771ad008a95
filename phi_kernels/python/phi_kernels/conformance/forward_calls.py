"""Random valid calls of each forward operator. Gradient calls are derived from these."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Arguments = dict[str, Any]
T = TypeVar("T")

# On both sides of the SIMD widths.
_CHANNELS = (1, 2, 3, 5, 8, 16, 17, 24, 32, 40)
_FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_LARGEST_SIDE = {1: 40, 2: 16, 3: 6}
_ACTIVATIONS = (
    *("relu", "abs", "clip", "gelu", "gelu_erf", "gelu_tanh", "hard_sigmoid", "hard_swish"),
    *("leaky_relu", "mish", "relu6", "sigmoid", "sqrt", "swish", "tanh"),
)


class Dice:
    def __init__(self, *seeds: int) -> None:
        self.rng = np.random.default_rng(seeds)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]

    def number(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def numbers(self, count: int, low: int, high: int) -> list[int]:
        return [self.number(low, high) for _ in range(count)]

    def batch(self) -> int:
        return 0 if self.chance(0.03) else self.number(1, 3)

    def shape(self, most_axes: int) -> list[int]:
        shape = self.numbers(self.number(0, most_axes), 1, 5)
        if shape:
            shape[self.number(0, len(shape) - 1)] = self.pick((0, *_CHANNELS, *_CHANNELS, 131))
        return shape

    def values(self, shape: Sequence[int], non_finite: bool = False) -> NDArray[np.float32]:
        values = self.rng.standard_normal(shape).astype(np.float32)
        if non_finite and self.chance(0.25):
            for special in self.pick(([-np.inf], [np.nan], [np.inf], [np.nan, np.inf, -np.inf])):
                values[self.rng.random(shape) < self.pick((0.02, 0.3, 0.9))] = special
        return values


def _image(batch: int, channels: int, sides: Sequence[int], data_format: str) -> list[int]:
    return [batch, *sides, channels] if data_format.endswith("C") else [batch, channels, *sides]


def _padding(dice: Dice, rank: int, most: int) -> tuple[Arguments, list[int]]:
    """The attributes, and the least total padding of each axis."""
    paddings = dice.numbers(dice.pick((rank, 2 * rank)), 0, dice.pick((0, 1, most)))
    algorithm = dice.pick(("EXPLICIT",) * 4 + ("SAME", "VALID"))
    pairs = np.reshape(paddings, (rank, -1))
    totals = (pairs[:, 0] + pairs[:, -1]).tolist() if algorithm == "EXPLICIT" else [0] * rank
    return {"paddings": paddings, "padding_algorithm": algorithm}, totals


def _conv(dice: Dice, rank: int, *, depthwise: bool = False, transposed: bool = False) -> Arguments:
    if depthwise or dice.chance(0.1):
        groups, per_group, outputs = dice.pick(_CHANNELS), 1, dice.pick((1, 1, 2))
    else:
        groups = dice.pick((1, 1, 1, 2, 3))
        per_group, outputs = dice.pick(_CHANNELS), dice.pick(_CHANNELS)
    window = [dice.pick((1, 2, 3, 3, 5 if rank < 3 else 2)) for _ in range(rank)]
    window = [1] * rank if dice.chance(0.2) else window
    call, padded = _padding(dice, rank, 4)
    dilates = call["padding_algorithm"] != "SAME" and dice.chance(0.3)
    dilations = dice.numbers(rank, 1, 3 if dilates else 1)
    strides = dice.numbers(rank, 1, dice.pick((1, 2, 3)))
    data_format = dice.pick(_FORMATS[rank])
    call.update(strides=strides, dilations=dilations, groups=groups, data_format=data_format)

    sides = []
    for size, dilation, total in zip(window, dilations, padded, strict=True):
        spare = (size - 1) * dilation + 1 - total
        least = 2 - spare if transposed else spare
        sides.append(max(least, dice.number(1, _LARGEST_SIDE[rank])))
    image = dice.values(_image(dice.batch(), groups * per_group, sides, data_format))
    channels = (groups * per_group, outputs) if transposed else (groups * outputs, per_group)
    weights = dice.values([*channels, *window]) / np.float32(math.prod(window) * per_group) ** 0.5
    if transposed and dice.chance(0.4):
        bounds = map(max, strides, dilations)
        call["output_padding"] = [dice.number(0, bound - 1) for bound in bounds]
    if depthwise and dice.chance(0.2):
        call["fuse_relu_before_depthwise_conv"] = True
    return {"x" if transposed else "input": image, "filter": weights, **call}


def add_fused_extras(dice: Dice, call: Arguments, result_shape: Sequence[int]) -> None:
    if dice.chance(0.5):
        call["Bias"] = dice.values([result_shape[-1 if call["data_format"].endswith("C") else 1]])
    if dice.chance(0.3):
        call["ResidualData"] = dice.values(result_shape)
    if dice.chance(0.5):
        call["fuse_activation"] = dice.pick(_ACTIVATIONS)
        if call["fuse_activation"] == "sqrt":
            # Near zero, sqrt would magnify a rounding error beyond any tolerance.
            call["ResidualData"] = dice.values(result_shape) + np.float32(30)
        if dice.chance(0.5):
            call.update(fuse_alpha=dice.pick((-0.5, 0.1, 0.25)), fuse_beta=dice.pick((0.5, 2.0)))


def _pool(dice: Dice, rank: int) -> Arguments:
    call, padded = _padding(dice, rank, 2)
    window = [dice.pick((1, 2, 2, 3, 3, 3, 4, 5)) for _ in range(rank)]
    sides = [
        max(size - total, dice.number(1, _LARGEST_SIDE[rank]))
        for size, total in zip(window, padded, strict=True)
    ]
    data_format = dice.pick(_FORMATS[rank])
    x = dice.values(_image(dice.batch(), dice.pick(_CHANNELS), sides, data_format), non_finite=True)
    return {
        "x": np.round(x) if dice.chance(0.2) else x,  # Rounding makes ties.
        "kernel_size": window,
        "strides": dice.numbers(rank, 1, 3),
        "ceil_mode": dice.chance(0.4),
        "exclusive": dice.chance(0.5),
        "data_format": data_format,
        "pooling_type": dice.pick(("max", "avg")),
        "global_pooling": dice.chance(0.08),
        "adaptive": dice.chance(0.12),
        **call,
    }


def _softmax(dice: Dice) -> Arguments:
    shape = dice.shape(5)
    x = dice.values(shape, non_finite=True)
    x *= dice.pick((1, 5, 40))
    return {"x": x, "axis": dice.number(-max(len(shape), 1), max(len(shape), 1) - 1)}


def _broadcast_from(dice: Dice, shape: Sequence[int]) -> list[int]:
    if dice.chance(0.4):
        return list(shape)
    return [1 if dice.chance(0.4) else size for size in shape[dice.number(0, len(shape)) :]]


def _matmul(dice: Dice) -> Arguments:
    batch = dice.numbers(dice.number(0, 3), 1, 3)
    rows, depth, columns = (dice.pick((*_CHANNELS, *_CHANNELS, 67, 130, 0)) for _ in range(3))
    call: Arguments = {}
    for name, matrix in (("x", [rows, depth]), ("y", [depth, columns])):
        transpose = call[f"transpose_{name}"] = dice.chance(0.4)
        shape = _broadcast_from(dice, batch) + matrix[:: -1 if transpose else 1]
        call[name] = dice.values([depth] if dice.chance(0.12) else shape)
    return call


def _binary(dice: Dice, *, divides: bool = False) -> Arguments:
    shape = dice.shape(5)
    x, y = (dice.values(_broadcast_from(dice, shape), non_finite=True) for _ in range(2))
    if divides:
        y += np.copysign(np.float32(0.5), y)
    return {"x": x, "y": y}


def _batch_norm(dice: Dice) -> Arguments:
    channels, data_format = dice.pick(_CHANNELS), dice.pick(_FORMATS[2])
    # Over very few values, the gradient is the difference of two nearly equal numbers.
    batch = dice.batch() * 8
    shape = _image(batch, channels, dice.numbers(dice.number(0, 3), 1, 5), data_format)
    return {
        "x": dice.values(shape) * np.float32(2) + np.float32(1),
        "mean": dice.values([channels]),
        "variance": np.abs(dice.values([channels])) + np.float32(0.1),
        "scale": dice.values([channels]) if dice.chance(0.8) else None,
        "bias": dice.values([channels]) if dice.chance(0.8) else None,
        "is_test": dice.chance(0.4),
        "momentum": dice.pick((0.9, 0.5)),
        "epsilon": dice.pick((1e-5, 0.1)),
        "data_format": data_format,
        "use_global_stats": dice.chance(0.2),
        "trainable_statistics": dice.chance(0.2),
    }


def _reshape(dice: Dice) -> Arguments:
    shape = dice.shape(5)
    target = [int(size) for size in dice.rng.permutation([*shape, 1])]
    if 0 not in shape and dice.chance(0.5):
        target[dice.number(0, len(shape))] = -1
    return {"x": dice.values(shape, non_finite=True), "shape": target}


def _transpose(dice: Dice) -> Arguments:
    shape = dice.shape(6)
    perm = dice.rng.permutation(len(shape)) - dice.pick((0, len(shape)))
    return {"x": dice.values(shape, non_finite=True), "perm": perm.tolist()}


def _cast(dice: Dice) -> Arguments:
    dtypes = ("float32", "float32", "float16", "bfloat16", "float64", "int32", "bool")
    return {"x": dice.values(dice.shape(4), non_finite=True), "dtype": dice.pick(dtypes)}


FORWARD_CALLS: dict[str, Callable[[Dice], Arguments]] = {
    "conv1d": partial(_conv, rank=1),
    "conv2d": partial(_conv, rank=2),
    "conv3d": partial(_conv, rank=3),
    "depthwise_conv2d": partial(_conv, rank=2, depthwise=True),
    "conv2d_transpose": partial(_conv, rank=2, transposed=True),
    "pool2d": partial(_pool, rank=2),
    "pool3d": partial(_pool, rank=3),
    "softmax": _softmax,
    "log_softmax": _softmax,
    "matmul": _matmul,
    "add": _binary,
    "subtract": _binary,
    "multiply": _binary,
    "divide": partial(_binary, divides=True),
    "relu": lambda dice: {"x": dice.values(dice.shape(4), non_finite=True)},
    "batch_norm": _batch_norm,
    "reshape": _reshape,
    "transpose": _transpose,
    "cast": _cast,
}
