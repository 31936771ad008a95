"""NumPy's indexing, as calls of operators. It reads no size, so it holds for dynamic axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels import _native
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentValueError
from phi_kernels.programs.dynamic_sizes import DynamicSize
from phi_kernels.programs.recording import recording_of

_END = 2**63 - 1  # Bounds are clipped to the axis, as Python's are.

# What takes one axis, or with None makes one.
Item = int | slice | Tensor | None


def index(x: Tensor, key: Sequence[Any]) -> Tensor:
    """`x[*key]`."""
    parts = [_parsed(part) for part in key]
    items = _for_each_axis(x, parts)
    if not any(isinstance(item, Tensor) for item in items):
        return _sliced(x, items)
    try:
        return _gathered(x, parts, items)
    except ArgumentValueError as error:
        raise IndexError(str(error)) from None


def _gathered(x: Tensor, parts: Sequence[Any], items: Sequence[Item]) -> Tensor:
    # Beside an array, an int counts as one. NumPy puts the axes of all these where they stood if
    # they stood side by side, and otherwise first.
    written = [i for i, part in enumerate(parts) if isinstance(part, int | Tensor | np.ndarray)]
    are_adjacent = written[-1] - written[0] == len(written) - 1
    picks = {axis: item for axis, item in enumerate(items) if isinstance(item, int | Tensor)}
    x = _sliced(x, [slice(None) if axis in picks else item for axis, item in enumerate(items)])
    others = [axis for axis in range(len(items)) if axis not in picks]
    columns = [_as_int64(pick, x.place) for pick in picks.values()]
    first = min(picks)
    if len(columns) == 1 and columns[0].ndim <= 1:
        return phi.gather(x, columns[0], first)
    if len(columns) > 1:
        zeros = sum(column * 0 for column in columns)
        columns = [column + zeros for column in columns]
    picked = phi.gather_nd(_transposed(x, [*picks, *others]), phi.stack(columns, -1))
    if not are_adjacent:
        return picked
    axes = list(range(picked.ndim))
    count = len(axes) - len(others)
    return _transposed(picked, axes[count : count + first] + axes[:count] + axes[count + first :])


def _parsed(part: Any) -> Any:
    """None, Ellipsis, a slice, an int, a Tensor of integers, or an array that is a mask."""
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if isinstance(part, DynamicSize):
        part = part.tensor()
    if isinstance(part, Tensor) and _native.is_captured(part):
        if part.dtype == bool:
            recording_of(part).refuse(
                "a mask selects a number of elements that depends on the values. Write "
                "phi.where(mask, x, 0), which keeps the shape, or phi.masked_select(x, mask)"
            )
        array: Any = part
    else:
        array = np.asarray(part)
        if array.size == 0 and not isinstance(part, np.ndarray):
            array = array.astype(np.int64)
    if array.dtype == bool and array.ndim:
        return array
    if array.dtype.kind not in "iu":
        raise IndexError("an index is an int, a slice, ..., None, or an array of integers or bools")
    if isinstance(array, Tensor):
        return array
    return Tensor(array.astype(np.int64)) if array.ndim else int(array)


def _for_each_axis(x: Tensor, parts: list[Any]) -> list[Item]:
    """Spells out the ellipsis and the masks."""
    ellipses = sum(part is Ellipsis for part in parts)
    taken = sum(
        part.ndim if isinstance(part, np.ndarray) else part is not None and part is not Ellipsis
        for part in parts
    )
    if ellipses > 1:
        raise IndexError("an index may hold one ellipsis")
    if taken > x.ndim:
        raise IndexError(f"{taken} axes are indexed, and the tensor has {x.ndim}")
    items: list[Item] = []
    for part in parts if ellipses else [*parts, Ellipsis]:
        if part is Ellipsis:
            items += [slice(None)] * (x.ndim - taken)
        elif isinstance(part, np.ndarray):
            axis = sum(item is not None for item in items)
            if (sizes := x.shape[axis : axis + part.ndim]) != part.shape:
                raise IndexError(f"a mask has shape {part.shape}; expected {sizes}")
            items += map(Tensor, part.nonzero())
        else:
            items.append(part)
    return items


def _sliced(x: Tensor, items: Sequence[Item]) -> Tensor:
    """For ints, slices and None."""
    taking = [item for item in items if item is not None]
    bounds = {axis: _bounds(item) for axis, item in enumerate(taking) if isinstance(item, slice)}
    if bounds := {axis: found for axis, found in bounds.items() if not _is_whole(found)}:
        starts, ends, steps = zip(*bounds.values(), strict=True)
        if set(steps) == {1}:
            x = phi.slice(x, list(bounds), starts, ends)
        else:
            x = phi.strided_slice(x, list(bounds), starts, ends, steps)
    if ints := {axis: item for axis, item in enumerate(taking) if isinstance(item, int)}:
        axes, at = list(ints), list(ints.values())
        try:
            x = phi.slice(x, axes, at, [i + 1 or _END for i in at], decrease_axis=axes)
        except ArgumentValueError:
            raise IndexError(f"the index {at} is out of range for the axes {axes}") from None
    kept = [item for item in items if not isinstance(item, int)]
    new_axes = [axis for axis, item in enumerate(kept) if item is None]
    return phi.unsqueeze(x, new_axes) if new_axes else x


def _is_whole(bounds: tuple[int, int, int]) -> bool:
    return DynamicSize not in map(type, bounds) and bounds == (0, _END, 1)


def _bounds(item: slice) -> tuple[int, int, int]:
    def clipped(bound: Any, default: int) -> Any:
        if isinstance(bound, DynamicSize):
            return bound
        return default if bound is None else max(-_END, min(operator.index(bound), _END))

    step = operator.index(clipped(item.step, 1))
    start, end = (0, _END) if step > 0 else (_END, -_END)
    return clipped(item.start, start), clipped(item.stop, end), step


def _as_int64(pick: int | Tensor, place: str) -> Tensor:
    tensor = Tensor(pick).to(place)
    return tensor if tensor.dtype == np.int64 else phi.cast(tensor, "int64")


def _transposed(x: Tensor, perm: list[int]) -> Tensor:
    return x if perm == sorted(perm) else phi.transpose(x, perm)
