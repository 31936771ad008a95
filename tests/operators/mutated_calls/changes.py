"""Changes to a valid call.

A change is drawn before the call exists, so it names positions modulo their range, and leaves a
call alone to which it does not apply.
"""

import math
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from phi_kernels.conformance.calls import map_tensors, tensors_in, with_defaults
from phi_kernels.conformance.draw import as_dtype, is_float

# A larger tensor is one element, broadcast.
MOST_STORED = 1 << 18


class Set(NamedTuple):
    name: str
    value: Any

    def apply(self, call, _):
        return {**call, self.name: self.value}


class Omit(NamedTuple):
    name: str

    def apply(self, call, _):
        return {name: value for name, value in call.items() if name != self.name}


class Borrow(NamedTuple):
    """Takes the argument of another valid call, which knows the words that a string may be."""

    name: str
    number: int

    def apply(self, call, valid):
        other = valid(self.number)
        return {**call, self.name: other[self.name]} if self.name in other else call


class SetItems(NamedTuple):
    name: str
    position: int | None  # None is all.
    value: Any

    def apply(self, call, _):
        items = list(call.get(self.name) or [self.value])
        for i in range(len(items)) if self.position is None else [self.position % len(items)]:
            items[i] = self.value
        return {**call, self.name: items}


class SetLength(NamedTuple):
    name: str
    length: int

    def apply(self, call, _):
        return {**call, self.name: list(islice(cycle(call.get(self.name) or []), self.length))}


class Resize(NamedTuple):
    """With `alike`, every axis of that size in the call changes, so that shapes still agree."""

    tensor: int
    axis: int
    size: int
    alike: bool

    def apply(self, call, _):
        label, chosen = _pick(call, self.tensor)
        if not chosen.ndim:
            return call
        axis = self.axis % chosen.ndim

        def resize(name, x):
            sizes = enumerate(x.shape)
            if self.alike:
                return _with_shape(
                    x, [self.size if n == chosen.shape[axis] else n for _, n in sizes]
                )
            shape = [self.size if i == axis else n for i, n in sizes]
            return _with_shape(x, shape) if name == label else x

        return map_tensors(call, resize)


class Rerank(NamedTuple):
    """Drops leading axes, or adds some of size 1. With `alike`, in all tensors of that rank."""

    tensor: int
    rank: int
    alike: bool

    def apply(self, call, _):
        label, chosen = _pick(call, self.tensor)

        def rerank(name, x):
            if name != label and not (self.alike and x.ndim == chosen.ndim):
                return x
            return _with_shape(x, ((1,) * self.rank + x.shape)[x.ndim :])

        return map_tensors(call, rerank)


class Cast(NamedTuple):
    """With `alike`, all tensors of that dtype."""

    tensor: int
    dtype: str
    alike: bool

    def apply(self, call, _):
        label, chosen = _pick(call, self.tensor)

        def cast(name, x):
            if name != label and not (self.alike and x.dtype == chosen.dtype):
                return x
            return _with_shape(_stored(x).astype(as_dtype(self.dtype)), x.shape)

        return map_tensors(call, cast)


class SetElements(NamedTuple):
    """An integer tensor, as of indices, takes the first value as far as its dtype reaches."""

    tensor: int
    position: int | None  # None is all.
    values: tuple[int, float]

    def apply(self, call, _):
        label, chosen = _pick(call, self.tensor)
        if not 0 < chosen.size <= MOST_STORED or chosen.dtype == bool:
            return call
        (whole, value), changed = self.values, chosen.copy()
        if not is_float(chosen.dtype):
            value = min(max(whole, np.iinfo(chosen.dtype).min), np.iinfo(chosen.dtype).max)
        changed.flat[slice(None) if self.position is None else self.position % chosen.size] = value
        return map_tensors(call, lambda name, x: changed if name == label else x)


class AddTensor(NamedTuple):
    """Gives an optional input or an extra the first tensor's values, or one axis of them."""

    name: str
    axis: int | None

    def apply(self, call, _):
        x = _pick(call, 0)[1]
        if self.axis is not None and x.ndim:
            x = _with_shape(x, [x.shape[self.axis % x.ndim]])
        return {**call, self.name: x}


def _pick(call, index):
    tensors = list(tensors_in(call)) or [("", np.zeros((), np.float32))]
    return tensors[index % len(tensors)]


def _stored(x):
    return x if x.size <= MOST_STORED else np.array(x[(0,) * x.ndim])


def _with_shape(x, shape):
    """It repeats the values of x, to stay in the operator's domain."""
    if math.prod(size or 1 for size in shape) >= 2**59:  # NumPy has no such array.
        return x
    values = _stored(x).ravel() if x.size else np.ones(1, x.dtype)
    count = math.prod(shape)
    if count > MOST_STORED:
        return np.broadcast_to(values[0], shape)
    return np.resize(values, count).reshape(shape)


def apply(op, changes, call, valid):
    """`valid(number)` gives a valid call."""
    for change in changes:
        if isinstance(change, SetItems | SetLength) and change.name not in call:
            call = {**call, change.name: with_defaults(op, {}).get(change.name)}
        if isinstance(change, SetItems | SetLength) and np.isscalar(call[change.name]):
            call = {**call, change.name: [call[change.name]]}
        call = change.apply(call, valid)
    return call
