"""pool2d and pool3d."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.families.windows import (
    FORMATS,
    LARGEST_SIDE,
    channels_first,
    draw_padding,
    image_shape,
    in_format,
    padding_pairs,
    spatial,
)

# The real elements of a window along one axis, and that axis's factor of an average's divisor.
Span = tuple[int, int, int]


def spans(call: Arguments) -> list[list[Span]]:
    """The windows along each spatial axis."""
    sides = channels_first(call["x"], call["data_format"]).shape[2:]
    window = call["kernel_size"]
    if call["global_pooling"]:
        window = sides if call["adaptive"] else [1] * len(sides)
    if call["global_pooling"] or call["adaptive"]:
        return [_adaptive_spans(side, count) for side, count in zip(sides, window, strict=True)]
    result = []
    axes = zip(sides, window, call["strides"] or window, _pairs(call, sides), strict=True)
    for side, size, stride, (before, after) in axes:
        room = side + before + after - size + (stride - 1) * call["ceil_mode"]
        along = []
        for first in range(-before, room - before + 1, stride):
            last = min(first + size, side + after)
            begin = min(max(first, 0), side)
            end = min(max(last, begin), side)
            along.append((begin, end, end - begin if call["exclusive"] else last - first))
        result.append(along)
    return result


def _pairs(call: Arguments, sides: tuple[int, ...]) -> list[list[int]]:
    window = call["kernel_size"]
    return padding_pairs({**call, "strides": call["strides"] or window}, sides, window)


def _adaptive_spans(side: int, count: int) -> list[Span]:
    bounds = ((i * side // count, -(-(i + 1) * side // count)) for i in range(count))
    return [(begin, end, end - begin) for begin, end in bounds]


def pool(**call: Any) -> Array:
    """A window is a box, so it is reduced one axis at a time."""
    result = channels_first(call["x"], call["data_format"])
    is_max, has_elements = call["pooling_type"] == "max", np.array(True)
    for axis, along in enumerate(spans(call), start=2):
        rows = np.moveaxis(result, axis, 0)
        reduced = [
            rows[begin:end].max(0, initial=-np.inf)
            if is_max
            else rows[begin:end].sum(0) / max(divisor, 1)
            for begin, end, divisor in along
        ]
        result = np.stack(reduced, axis)
        has_elements = has_elements[..., None] & [end > begin for begin, end, _ in along]
    result = np.where(has_elements, result, np.finfo(float).min if is_max else 0)
    return in_format(result, call["data_format"])


def pool_grad(out_grad: Array, **call: Any) -> Array:
    """Spelt out, because finite differences say nothing of ties and NaN."""
    x, grad = (channels_first(t, call["data_format"]) for t in (call["x"], out_grad))
    result, windows = np.zeros(x.shape), spans(call)
    for at in np.ndindex(*grad.shape[2:]):
        box = [along[i] for along, i in zip(windows, at, strict=True)]
        inside = spatial((begin, end) for begin, end, _ in box)
        window, share = x[inside], grad[spatial((i, i + 1) for i in at)]
        if not window.size:
            continue
        if call["pooling_type"] == "max":
            flat = window.reshape(*x.shape[:2], -1)
            first_largest = np.arange(flat.shape[-1]) == flat.argmax(-1)[..., None]
            result[inside] += np.where(first_largest.reshape(window.shape), share, 0)
        else:
            result[inside] += share / math.prod(divisor for _, _, divisor in box)
    return in_format(result, call["data_format"])


def draw_pool(draw: Draw, rank: int) -> Arguments:
    call, padded = draw_padding(draw, rank, 2)
    window = [draw.pick((1, 2, 2, 3, 3, 3, 4, 5)) for _ in range(rank)]
    sides = [
        max(size - total, draw.integer(1, LARGEST_SIDE[rank]))
        for size, total in zip(window, padded, strict=True)
    ]
    data_format = draw.pick(FORMATS[rank])
    shape = image_shape(draw.batch(), draw.size(), sides, data_format)
    return {
        "x": draw.tensor(shape, non_finite=True, ties=True),
        "kernel_size": window,
        "strides": draw.integers(rank, 1, 3),
        "ceil_mode": draw.chance(0.4),
        "exclusive": not draw.chance(0.5),
        "data_format": data_format,
        "pooling_type": draw.pick(("max", "avg")),
        "global_pooling": draw.chance(0.08),
        "adaptive": draw.chance(0.12),
        **call,
    }


def _draw_pool_grad(draw: Draw, rank: int) -> Arguments:
    call = draw_pool(draw, rank)
    out = pool(**{**call, "x": call["x"].astype(float)})
    return {**call, "out": draw.cast(out), "out_grad": draw.tensor(out.shape)}


def _terms(call: Arguments) -> int:
    return math.prod(max(end - begin for begin, end, _ in along) for along in spans(call))


def _differs(call: Arguments) -> str | None:
    if call["adaptive"] and call["pooling_type"] == "max":
        return "Paddle's CPU kernel ignores adaptive for max"
    if "out_grad" in call and call["pooling_type"] == "max" and not np.isfinite(call["x"]).all():
        return "Paddle's gradient skips a window whose maximum is NaN or -inf"
    if any(begin == end for along in spans(call) for begin, end, _ in along):
        return "a window with no real element gives 0 or the lowest finite value"
    if call["pooling_type"] == "avg" and not (call["exclusive"] or call["global_pooling"]):
        sides = channels_first(call["x"], call["data_format"]).shape[2:]
        if any(a != b for a, b in _pairs(call, sides)):
            return "an inclusive average counts each side's own padding"
    return None


for _rank in (2, 3):
    _pool = partial(reference, dtypes=FLOATS, terms=_terms, differs=_differs)
    _pool(f"pool{_rank}d", partial(draw_pool, rank=_rank))(pool)
    _pool(f"pool{_rank}d_grad", partial(_draw_pool_grad, rank=_rank))(pool_grad)
