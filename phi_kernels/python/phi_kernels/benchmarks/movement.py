"""The operators that move elements, beside NumPy and against the speed of a copy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.benchmarks.case import Case, random

_Function = Callable[..., Any]
_SHAPE = (4, 64, 56, 56)
_BYTES = 4 * math.prod(_SHAPE)
_BORDER = [(0, 0), (0, 0), (1, 1), (1, 1)]
_TABLE, _WORDS = (30000, 384), (16, 128)


def cases() -> Iterator[Case]:
    for name, inputs in (("concat", _image), ("concat, channels-last", _channels_last)):
        yield _case(
            name,
            lambda x: phi.concat([x, x], 1),
            lambda x: np.concatenate([x, x], 1),
            inputs,
            2 * _BYTES,
        )
    yield _case(
        "slice",
        lambda x: phi.slice(x, [2, 3], [1, 1], [55, 55]),
        lambda x: x[:, :, 1:55, 1:55].copy(),
        written=_BYTES * 54**2 // 56**2,
    )
    padded = _BYTES * 58**2 // 56**2
    paddings = [width for pair in _BORDER for width in pair]
    yield _case("pad", lambda x: phi.pad(x, paddings), lambda x: np.pad(x, _BORDER), written=padded)
    yield _case(
        "pad3d, reflect",
        lambda x: phi.pad3d(x[None], [1, 1, 1, 1, 0, 0], "reflect"),
        lambda x: np.pad(x, _BORDER, "reflect")[None],
        written=padded,
    )
    yield _case("flip, last axis", lambda x: phi.flip(x, 3), lambda x: x[..., ::-1].copy())
    for dtype, inputs, written in (("float32", _image, _BYTES), ("int8", _int8, _BYTES // 4)):
        yield _case(
            f"transpose to NHWC, {dtype}",
            lambda x: phi.transpose(x, [0, 2, 3, 1]),
            lambda x: x.transpose(0, 2, 3, 1).copy(),
            inputs,
            written,
        )
    yield _case(
        "embedding",
        phi.embedding,
        lambda words, table: table[words],
        lambda: [_indices(_TABLE[0], _WORDS), random(*_TABLE)],
        4 * math.prod(_WORDS) * _TABLE[1],
    )
    yield _case(
        "take_along_axis",
        partial(phi.take_along_axis, axis=3),
        partial(np.take_along_axis, axis=3),
        lambda: [*_image(), _indices(_SHAPE[3], _SHAPE)],
    )


def _image() -> list[Any]:
    return [random(*_SHAPE)]


def _channels_last() -> list[Any]:
    return [np.ascontiguousarray(random(*_SHAPE).transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)]


def _int8() -> list[Any]:
    return [_indices(128, _SHAPE).astype(np.int8)]


def _indices(limit: int, shape: tuple[int, ...]) -> Any:
    return np.random.default_rng(0).integers(limit, size=shape)


def _case(
    name: str,
    ours: _Function,
    theirs: _Function,
    inputs: Callable[[], list[Any]] = _image,
    written: int = _BYTES,
) -> Case:
    return Case(
        name,
        lambda: partial(ours, *inputs()),
        {"numpy": lambda: partial(theirs, *inputs())},
        traffic=2 * written,
        tolerance=0,
    )
