"""Checks what a caller gives for a program's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, Error, OutOfMemoryError
from phi_kernels.ir.graph import Graph, TensorSpec
from phi_kernels.programs.lowering import Feed


def tensors_for(specs: Sequence[TensorSpec], given: Mapping[str, Any]) -> list[Tensor]:
    """In the order of `specs`. `check` says whether they fit."""
    _check_names(specs, given)
    return [_tensor(spec, given[spec.name]) for spec in specs]


def shapes_or_tensors_for(specs: Sequence[TensorSpec], given: Mapping[str, Any]) -> list[Feed]:
    """A tuple or list of ints is a shape."""
    _check_names(specs, given)
    feeds = []
    for spec in specs:
        item = given[spec.name]
        if not isinstance(item, (tuple, list)):
            feeds.append(feed_of(_tensor(spec, item)))
        elif all(isinstance(size, (int, np.integer)) and size >= 0 for size in item):
            feeds.append(Feed(tuple(map(int, item)), spec.dtype or np.dtype(np.float32), None))
        else:
            raise ArgumentValueError(
                f"the shape of {spec.name!r} is {item!r}; expected sizes of 0 or more"
            )
    return feeds


def feed_of(tensor: Tensor) -> Feed:
    return Feed(tensor.shape, tensor.dtype, tensor)


def check(graph: Graph, feeds: Sequence[Feed]) -> None:
    # Paddle does not hold a feed to the declared sizes, and models are published that rely on it.
    holds_sizes = not any(node.op.startswith("paddle.") for node in graph.nodes)
    for spec, feed in zip(graph.inputs, feeds, strict=True):
        found = f"the input {spec.name!r} is {feed.dtype}{list(feed.shape)}; expected {spec}"
        if spec.dtype is not None and feed.dtype != spec.dtype:
            raise ArgumentTypeError(found)
        if spec.shape is not None and not _fits(feed.shape, spec.shape, holds_sizes):
            raise ArgumentValueError(found)
    if len(places := {feed.tensor.place for feed in feeds if feed.tensor is not None}) > 1:
        raise ArgumentValueError(f"the inputs are on {' and '.join(sorted(places))}; expected one")


def stand_in(feed: Feed, place: str) -> Tensor:
    """The feed's tensor, or one of its shape. Integers are 0, which is a valid index."""
    if feed.tensor is not None:
        return feed.tensor
    try:
        data = np.zeros(feed.shape, feed.dtype)
        if feed.dtype.kind not in "biu":
            data[...] = np.random.default_rng(0).random(feed.shape[-2:], np.float32)
    except (MemoryError, ValueError):
        raise OutOfMemoryError(f"an input of shape {feed.shape} does not fit in memory") from None
    return Tensor(data).to(place)


def _fits(shape: tuple[int, ...], declared: Sequence[object], holds_sizes: bool) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted or not (holds_sizes and isinstance(wanted, int))
        for size, wanted in zip(shape, declared, strict=True)
    )


def _check_names(specs: Sequence[TensorSpec], given: Mapping[str, Any]) -> None:
    is_mapping = type(given) is dict or isinstance(given, Mapping)
    if is_mapping and len(given) == len(specs) and all(spec.name in given for spec in specs):
        return
    takes = f"the program takes {'; '.join(map(str, specs)) or 'no input'}"
    if not is_mapping:
        raise ArgumentTypeError(f"got {type(given).__name__}; expected a dict by name: {takes}")
    names = [spec.name for spec in specs]
    faults = [f"{name!r} is missing" for name in names if name not in given]
    faults += [f"{name!r} is not an input" for name in given if name not in names]
    raise ArgumentTypeError(f"{', '.join(faults)}; {takes}")


def _tensor(spec: TensorSpec, data: Any) -> Tensor:
    if type(data) is Tensor:
        return data
    try:
        if type(data) in (bool, int, float, list, tuple) and spec.dtype is not None:
            data = _plain_data_as(data, spec.dtype)
        return Tensor(data)
    except Error as error:
        reason = str(error).removeprefix("Tensor: data ")
        raise type(error)(f"the input {spec.name!r} {reason}") from None
    except (ValueError, OverflowError) as error:
        raise ArgumentValueError(f"the input {spec.name!r} is not a tensor: {error}") from None


def _plain_data_as(data: Any, dtype: np.dtype[Any]) -> Any:
    """Python's numbers have no dtype, so they take the input's, unless that drops a fraction."""
    array = Tensor(data).numpy()
    fitting_kinds = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
    return np.asarray(data, dtype) if array.dtype.kind in fitting_kinds or not array.size else array
