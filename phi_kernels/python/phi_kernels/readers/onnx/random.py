"""Random operators. A node with a seed gives the same numbers in every run."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, dtype_of, only_our_dtypes, rule
from phi_kernels.readers.operand import Operand, call

Ints = Sequence[int]


def _seed_of(seed: float | None) -> int:
    """ONNX's seed is any float, 0 included. Ours is an int, and 0 stands for none."""
    return 0 if seed is None else zlib.crc32(struct.pack("<d", seed)) % (2**31 - 1) + 1


def _drawn(
    at: Site, op: str, shape: Ints, dtype: Any, seed: float | None, **more: float
) -> Operand:
    given = {"shape": list(shape), "dtype": np.dtype(dtype).name, "seed": _seed_of(seed)}
    return call(at.builder, op, **given, **more)[0]


def _fractions(at: Site, shape: Ints, dtype: Any, seed: float | None) -> Operand:
    """From 0 to just below 1, in at least float32."""
    wide = np.float64 if dtype == np.float64 else np.float32
    return _drawn(at, "uniform", shape, wide, seed, min=0.0, max=1.0)


def _shape_and_dtype(like: Operand | None, shape: Ints, dtype: int) -> tuple[Ints, Any]:
    usual = like.dtype if like else np.float32
    return like.shape if like else shape, dtype_of(dtype) if dtype else usual


@rule("RandomNormal", "RandomNormalLike", refuse=only_our_dtypes("dtype"))
def normal(
    at: Site,
    like: Operand | None = None,
    *,
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
    shape: Ints = (),
) -> Operand:
    return _drawn(at, "gaussian", *_shape_and_dtype(like, shape, dtype), seed, mean=mean, std=scale)


@rule("RandomUniform", "RandomUniformLike", refuse=only_our_dtypes("dtype"))
def uniform(
    at: Site,
    like: Operand | None = None,
    *,
    dtype: int = 0,
    high: float = 1.0,
    low: float = 0.0,
    seed: float | None = None,
    shape: Ints = (),
) -> Operand:
    return _drawn(at, "uniform", *_shape_and_dtype(like, shape, dtype), seed, min=low, max=high)


@rule("Bernoulli", refuse=only_our_dtypes("dtype"))
def bernoulli(at: Site, p: Operand, *, dtype: int = 0, seed: float | None = None) -> Operand:
    drawn = _fractions(at, p.shape, p.dtype, seed)
    return drawn.apply("less_than", p.cast(drawn.dtype)).cast(dtype_of(dtype) if dtype else p.dtype)


@rule("Multinomial", refuse=only_our_dtypes("dtype"))
def multinomial(
    at: Site, logits: Operand, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None
) -> Operand:
    """A sample is the first class at which the running total passes a fraction of the whole."""
    batch, classes = logits.shape
    totals = (
        logits.cast(np.float64).apply("softmax", 1).apply("cumsum", 1).replace_axis(0, batch, 1)
    )
    drawn = _fractions(at, [batch, sample_size, 1], np.float64, seed)
    is_passed = totals.apply("greater_than", drawn * totals.slice(2, classes - 1, classes))
    return is_passed.cast(np.uint8).apply("argmax", 2).cast(dtype_of(dtype))


@rule("Dropout")
def dropout(
    at: Site,
    x: Operand,
    rate: Operand | None = None,
    training_mode: Operand | None = None,
    *,
    ratio: float = 0.5,
    seed: int | None = None,
) -> list[Operand]:
    if training_mode and training_mode.item():
        ratio = rate.item() if rate else ratio
        if not 0 <= ratio < 1:
            raise ArgumentValueError(f"the ratio is {ratio}; expected at least 0 and below 1")
        is_kept = _fractions(at, x.shape, x.dtype, seed).binary("greater_equal", ratio)
        return [is_kept.choose(x.scaled(1 / (1 - ratio)), x.constant(0)), is_kept]
    return [x, x.constant(True, bool).expand(*x.shape)] if at.output_count > 1 else [x]
