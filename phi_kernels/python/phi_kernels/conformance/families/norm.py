"""layer_norm, rms_norm, instance_norm, group_norm and lrn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.windows import channels_first, image_shape, in_format


def _draw_norm(draw: Draw, shape: Sequence[int], affine: Sequence[int]) -> Arguments:
    centre = 0 if draw.gradient else draw.pick((0, 0, 100))
    return {
        "x": draw.tensor(shape, centre - 3, centre + 5, non_finite=True),
        "scale": None if draw.chance(0.2) else draw.tensor(affine),
        "bias": None if draw.chance(0.2) else draw.tensor(affine),
        "epsilon": draw.pick((1e-5, 1e-4, 0.1)),
    }


def _normalize(
    x: Array, rows: int, length: int, affine: Sequence[int], call: Arguments
) -> tuple[Array, Array, Array]:
    matrix = x.reshape(rows, length)
    mean = matrix.sum(1) / length
    centred = matrix - mean[:, None]
    centred -= centred.sum(1, keepdims=True) / length  # what rounding a large mean has left
    variance = (centred**2).sum(1) / length
    out = (centred / np.sqrt(variance[:, None] + call["epsilon"])).reshape(x.shape)
    out = out if call["scale"] is None else out * call["scale"].reshape(affine)
    out = out if call["bias"] is None else out + call["bias"].reshape(affine)
    return out, mean, variance


def _differs(call: Arguments) -> str | None:
    x, layer = call["x"], "begin_norm_axis" in call
    if layer and call["epsilon"] > 1e-3:
        return "Paddle takes epsilon up to 0.001"
    if "y_grad" in call and call["scale"] is None:
        return "Paddle's gradient is wrong without scale"
    if "y_grad" in call and "groups" not in call and call.get("bias") is None:
        return "Paddle leaves out the gradient of scale unless there is a bias"
    if (np.abs(x) > 50).any():
        return "Paddle's variance loses digits to a large mean"
    if layer:
        length = math.prod(x.shape[call["begin_norm_axis"] :])
    else:
        length = math.prod(x.shape[1:]) // call.get("groups", x.shape[1])
    return "Paddle's float32 statistics lose digits over so few elements" if length <= 4 else None


def _terms(call: Arguments) -> float:
    return math.sqrt(call["x"].size)


def _layer_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4)
    axis = draw.axis(len(shape))
    affine = shape[axis:] if draw.chance(0.2) else [math.prod(shape[axis:])]
    return {**_draw_norm(draw, shape, affine), "begin_norm_axis": axis}


def _layer_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle takes only flat vectors, and at least one axis of rows."""
    x, axis = call["x"], call["begin_norm_axis"] % call["x"].ndim
    scale, bias = (None if call[n] is None else call[n].flatten() for n in ("scale", "bias"))
    return paddle._C_ops.layer_norm(x[None], scale, bias, call["epsilon"], axis + 1)[0]


@reference("layer_norm", _layer_cases, terms=_terms, paddle=_layer_in_paddle, differs=_differs)
def layer_norm(x: Array, begin_norm_axis: int, **call: Any) -> tuple[Array, ...]:
    kept, normalised = x.shape[:begin_norm_axis], x.shape[begin_norm_axis:]
    out, mean, variance = _normalize(x, math.prod(kept), math.prod(normalised), normalised, call)
    return out, mean.reshape(kept), variance.reshape(kept)


def _rms_cases(draw: Draw) -> Arguments:
    shape = draw.shape(1, 4)
    normalised = shape[draw.axis(len(shape)) :]
    call = _draw_norm(draw, shape, normalised)
    del call["bias"]
    return {**call, "normalized_shape": [] if draw.chance(0.2) else normalised}


@reference("rms_norm", _rms_cases, terms=_terms, paddle="Paddle has rms_norm only for the GPU")
def rms_norm(
    x: Array, scale: Array | None, normalized_shape: Sequence[int], epsilon: float
) -> tuple[Array, Array]:
    count = len(normalized_shape) or (1 if scale is None else scale.ndim)
    axes = tuple(range(-count, 0))
    invvar = 1 / np.sqrt((x * x).sum(axes) / math.prod(x.shape[-count:]) + epsilon)
    return x * np.expand_dims(invvar, axes) * (1 if scale is None else scale), invvar


def _by_groups(image: Array, groups: int, call: Arguments) -> tuple[Array, Array, Array]:
    batch, channels, *sides = image.shape
    length = channels // max(groups, 1) * math.prod(sides)
    return _normalize(image, batch * groups, length, [channels] + [1] * len(sides), call)


def _sides(draw: Draw) -> list[int]:
    sides = draw.integers(draw.pick((2, 1, 3, 0)), 1, 4)
    return [*sides[:-1], draw.pick((5, 8, 17))] if sides and draw.chance(0.4) else sides


def _instance_cases(draw: Draw) -> Arguments:
    channels = draw.pick((1, 2, 3, 8, 17))
    return _draw_norm(draw, [draw.batch(), channels, *_sides(draw)], [channels])


@reference("instance_norm", _instance_cases, terms=_terms, differs=_differs)
def instance_norm(x: Array, **call: Any) -> tuple[Array, ...]:
    out, mean, variance = _by_groups(x, x.shape[1], call)
    return out, mean, 1 / np.sqrt(variance + call["epsilon"])


def _group_cases(draw: Draw) -> Arguments:
    groups, data_format = draw.integer(1, 3), draw.pick(("NCHW", "NHWC"))
    channels = groups * draw.pick((1, 2, 3, 8))
    shape = image_shape(draw.batch(), channels, _sides(draw), data_format)
    return {**_draw_norm(draw, shape, [channels]), "groups": groups, "data_format": data_format}


@reference("group_norm", _group_cases, terms=_terms, differs=_differs)
def group_norm(x: Array, groups: int, data_format: str, **call: Any) -> tuple[Array, ...]:
    out, mean, variance = _by_groups(channels_first(x, data_format), groups, call)
    return in_format(out, data_format), mean.reshape(-1, groups), variance.reshape(-1, groups)


def _lrn_cases(draw: Draw) -> Arguments:
    data_format = draw.pick(("AnyLayout", "NCHW", "NHWC"))
    sides = draw.integers(draw.pick((2, 2, 2, 0, 1, 3)), 1, 4)
    return {
        "x": draw.tensor(image_shape(draw.batch(), draw.size(), sides, data_format)),
        "n": draw.pick((5, 3, 1, 2, 4)),
        "k": draw.pick((2.0, 1.0)),
        "alpha": draw.pick((0.25, 1e-4, 1.0)),
        "beta": draw.pick((0.75, 0.5, 1.25)),
        "data_format": data_format,
    }


def _lrn_in_paddle(paddle: Any, call: Arguments) -> Any:
    names = ("n", "k", "alpha", "beta", "data_format")
    return paddle._legacy_C_ops.lrn(call["x"], *(item for n in names for item in (n, call[n])))


def _lrn_differs(call: Arguments) -> str | None:
    return "Paddle takes 4 axes and an odd n" if call["x"].ndim != 4 or call["n"] % 2 == 0 else None


@reference("lrn", _lrn_cases, terms=lambda c: c["n"], paddle=_lrn_in_paddle, differs=_lrn_differs)
def lrn(
    x: Array, n: int, k: float, alpha: float, beta: float, data_format: str
) -> tuple[Array, Array]:
    squares = np.moveaxis(channels_first(x, data_format), 1, 0) ** 2
    sums = [squares[max(c - (n - 1) // 2, 0) : c + n // 2 + 1].sum(0) for c in range(len(squares))]
    mid = k + alpha * in_format(np.moveaxis(np.reshape(sums, squares.shape), 0, 1), data_format)
    return x / mid**beta, mid


def _add_norm_cases(draw: Draw) -> Arguments:
    """The terms are multiples of 1/8, so that no dtype rounds their sum."""
    shape = draw.shape(1, 4)
    call = _draw_norm(draw, shape, shape[-1:])
    x, residual = (draw.tensor(shape, -4, 4, non_finite=True) for _ in range(2))
    terms = {"x": draw.cast(np.round(x * 8) / 8), "residual": draw.cast(np.round(residual * 8) / 8)}
    return {**call, **terms, "centered": draw.chance(0.5)}


@reference("add_norm", _add_norm_cases, terms=_terms, paddle="Paddle has it only for a GPU")
def add_norm(x: Array, residual: Array, centered: bool, **call: Any) -> tuple[Array, Array]:
    total, length = x + residual, x.shape[-1]
    if centered:
        return _normalize(total, math.prod(x.shape[:-1]), length, [length], call)[0], total
    out = total / np.sqrt((total**2).sum(-1, keepdims=True) / length + call["epsilon"])
    out = out if call["scale"] is None else out * call["scale"]
    return out if call["bias"] is None else out + call["bias"], total
