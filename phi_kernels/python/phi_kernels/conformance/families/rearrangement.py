"""reshape, transpose and cast."""

from __future__ import annotations

import math
from typing import Any

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype, is_float


def _reshape_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 5)
    target = [[*shape, 1][axis] for axis in draw.permutation(len(shape) + 1)]
    if 0 not in shape:
        for axis, size in enumerate(shape):
            target[axis] = 0 if target[axis] == size and draw.chance(0.3) else target[axis]
        if draw.chance(0.5):
            target[draw.integer(0, len(shape))] = -1
    return {"x": draw.tensor(shape, non_finite=True), "shape": target}


@reference("reshape", _reshape_cases, exact=True)
def reshape(x: Array, shape: list[int]) -> Array:
    if x.size or 0 not in shape:
        return x.reshape([size or x.shape[i] for i, size in enumerate(shape)])
    # For an empty x a 0 is a size, and NumPy leaves a -1 beside it open. The zeros cancel.
    rest = math.prod(filter(None, x.shape)) // math.prod(size for size in shape if size > 0)
    return x.reshape([rest if size < 0 else size for size in shape])


def _transpose_cases(draw: Draw) -> Arguments:
    shape = draw.shape(0, 6)
    from_the_end = draw.chance(0.4)
    perm = [axis - len(shape) * from_the_end for axis in draw.permutation(len(shape))]
    return {"x": draw.tensor(shape, non_finite=True), "perm": perm}


@reference("transpose", _transpose_cases, exact=True)
def transpose(x: Array, perm: list[int]) -> Array:
    return x.transpose(perm)


def _cast_cases(draw: Draw) -> Arguments:
    dtype = draw.pick((*FLOATS, "int32", "int64", "int8", "uint8", "bool"))
    # C leaves it open what a float that an integer cannot hold becomes.
    if dtype in (*FLOATS, "bool"):
        return {"x": draw.tensor(draw.shape(), non_finite=True, ties=True), "dtype": dtype}
    low, high = (0, 1) if draw.dtype == bool else (0 if dtype == "uint8" else -100, 100)
    return {"x": draw.tensor(draw.shape(), low, high), "dtype": dtype}


@reference("cast", _cast_cases)
def cast(x: Array, dtype: Any) -> Array:
    return x.astype(float if is_float(as_dtype(dtype)) else dtype)


def _cast_grad_cases(draw: Draw) -> Arguments:
    forward = _cast_cases(draw)
    x = draw.tensor(forward["x"].shape, dtype=forward["dtype"])
    return {"x": x, "out_grad": forward["x"]}


def _cast_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle's gradient of cast is this cast."""
    return paddle._C_ops.cast(call["out_grad"], call["x"].dtype)


@reference("cast_grad", _cast_grad_cases, paddle=_cast_in_paddle)
def cast_grad(x: Array, out_grad: Array) -> Array:
    """Spelt out, because x may be an integer, which has no derivative."""
    return out_grad.astype(x.dtype)
