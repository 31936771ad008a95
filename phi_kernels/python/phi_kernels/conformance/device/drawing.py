"""Draws a call from a signature alone. Names suggest values, and Paddle's CPU has the last word."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from phi_kernels.conformance.device.signatures import Parameter, Parameters
from phi_kernels.conformance.draw import Array, Draw, is_float
from phi_kernels.conformance.references import Arguments

_BOLD_FROM, _DESPERATE_FROM = 10, 60
_LARGE_SHAPE = [50, 80]
_RANGES = (-2.0, 2.0), (0.1, 0.9), (1.1, 3.0)
_INDICES = re.compile(r"index|indices|ids?$|label|length|num$|repeats|offset")
_MASKS = re.compile(r"mask$|cond|found_inf|skip_update|stop_update")
_SINGLE = re.compile(r"learning_rate|^lr$|_pow$|^(start|stop|end|step|number|prev_loss_scaling)$")
_AXIS = re.compile(r"(^|_)(axis|axes|dims?)\d?$")
_LOWER, _UPPER = re.compile(r"min$|^low|^from|^a$"), re.compile(r"max$|^high|^upper|^to$|^b$")
_WORDS = {
    "format|layout": ("NCHW", "NHWC", "NCDHW"),
    "padding_algorithm": ("EXPLICIT", "SAME", "VALID"),
    "reduc": ("mean", "sum", "none"),
    "pooling_type": ("max", "avg"),
}


def draw_call(draw: Draw, parameters: Parameters, attempt: int, large: bool) -> Arguments:
    """Tensors stray further from one shape, and then from the kernel's dtype, with each attempt."""
    return _Call(draw, attempt, large).arguments(parameters)


class _Call:
    def __init__(self, draw: Draw, attempt: int, large: bool) -> None:
        self._draw, self._boldness = draw, min(attempt / _BOLD_FROM, 1)
        self._guesses_indices = attempt >= _DESPERATE_FROM
        is_large = draw.chance(float(large))
        is_small = draw.chance(0.1 + 0.8 * self._boldness)  # Equal sizes satisfy many constraints.
        if is_large:
            self._shape = _LARGE_SHAPE
        elif is_small:
            self._shape = [draw.integer(2, 4)] * draw.integer(1, 5)
        else:
            self._shape = draw.shape(empty=False)
        self._range = draw.pick(_RANGES)
        self._tensors = 0

    def arguments(self, parameters: Parameters) -> Arguments:
        return {p.name: self._input(p) if p.is_tensor else self._attribute(p) for p in parameters}

    def _input(self, p: Parameter) -> Any:
        if p.optional and not self._draw.chance(0.4):
            return None
        if p.type == "Tensor":
            return self._tensor(p.name)
        return [self._tensor(p.name) for _ in range(self._draw.integer(1, 3))]

    def _tensor(self, name: str) -> Array:
        draw, shape = self._draw, self._shape
        self._tensors += 1
        if _SINGLE.search(name) and not draw.chance(self._boldness / 4):
            return self._distinct([1], 0.1, 0.9)
        if self._tensors == 1 and not _MASKS.search(name):
            return self._distinct(shape, *self._range)
        if draw.chance(0.6 * self._boldness):
            others = shape[:1], shape[-1:], shape[1:2], [1], [*shape[:-1], 1], shape[:-1], shape[1:]
            shape = draw.pick(others)
        if _MASKS.search(name) and not draw.chance(self._boldness / 4):
            return draw.tensor(shape, dtype="bool")
        if draw.chance(
            0.95 - 0.3 * self._boldness if _INDICES.search(name) else self._guesses_indices / 4
        ):
            return draw.indices(shape, min(self._shape, default=1))
        if draw.dtype.itemsize == 2 and is_float(draw.dtype) and draw.chance(self._boldness / 3):
            return draw.tensor(shape, *self._range, dtype="float32")  # such as statistics
        return self._distinct(shape, *self._range)

    def _distinct(self, shape: list[int], low: float, high: float) -> Array:
        """Among equal elements, a kernel may pick or order as it likes."""
        draw, size = self._draw, math.prod(shape)
        if draw.dtype.kind == "b":
            return draw.tensor(shape)
        places = draw.rng.permutation(size).reshape(shape)
        if draw.dtype.kind in "iu":
            is_signed = draw.dtype.kind == "i" and low < 0
            values = places + 1 - (size + 1) * (is_signed & (places > size // 2))
        else:
            values = low + (high - low) * (places + draw.rng.uniform(0.25, 0.75, shape)) / size
            if draw.dtype.kind == "c":
                values = values + 1j * draw.rng.uniform(low, high, shape)
        stored = draw.cast(values)
        if len(set(stored.ravel().tolist())) < size and self._shape is not _LARGE_SHAPE:
            draw.discard()
        return stored

    def _attribute(self, p: Parameter) -> Any:
        draw, default = self._draw, p.default
        if p.type == "Place":
            return None
        if p.type == "DataType":
            return self._dtype(default)
        if p.type == "bool":
            return bool(default) != draw.chance(0.4 - 0.25 * self._boldness)
        if p.type in ("str", "DataLayout"):
            words = next((w for key, w in _WORDS.items() if re.search(key, p.name)), ("",))
            return draw.pick((default, default, *filter(None, words)) if default else words)
        if p.type.endswith("[]") or p.type == "IntArray":
            return self._list(p)
        if _AXIS.search(p.name):
            return draw.axis(len(self._shape))
        is_real = p.type in ("float", "double") or (
            p.type == "Scalar" and draw.dtype.kind not in "iub"
        )
        if _LOWER.search(p.name):
            return draw.pick((0.25, -1.5, 0.0) if is_real else (0, 1))
        if _UPPER.search(p.name):
            return draw.pick((0.75, 2.5) if is_real else (5, 9))
        if is_real:
            usual = 0.5 if default is None else float(default)
            return draw.pick((usual, usual / 2, usual or 0.5, *(() if default else (2.0, 0.25))))
        if default is not None and not draw.chance(0.3):
            return default if p.type == "Scalar" else int(default)
        return draw.pick((1, 0, 2, *self._shape[-1:]))

    def _dtype(self, default: str | None) -> str | None:
        """Without an input, this is what chooses the kernel."""
        own = self._draw.dtype.name
        if not self._tensors:
            return own
        options = (own, own, "float32", "int64") if default is None else (default, default, own)
        return None if (name := self._draw.pick(options)) == "undefined" else name

    def _list(self, p: Parameter) -> list[Any]:
        draw, shape, rank = self._draw, self._shape, len(self._shape)
        if p.type == "Scalar[]":
            return list(np.real(self._distinct([math.prod(shape)], *self._range)).astype(float))
        if p.default and not draw.chance(0.3):
            return list(p.default)
        if p.name == "perm":
            return draw.permutation(rank)
        if _AXIS.search(p.name):
            return draw.axes(rank, 0 if p.default == [] else min(rank, 1))
        if re.search("shape$", p.name):
            return draw.pick((shape, shape[::-1], [math.prod(shape)], [1, *shape]))
        if p.type in ("float[]", "double[]", "str[]", "bool[]"):
            return list(p.default or ())
        lengths = (len(p.default),) if p.default else (rank, 1, 2, max(rank - 2, 0), 2 * rank, 0)
        least = 0 if re.search("pad|start|offset", p.name) else 1
        return draw.integers(draw.pick(lengths), least, 2)
