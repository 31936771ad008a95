"""The shapes of a step's results, where sizes follow the inputs or depend on data."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from phi_kernels import _native
from phi_kernels.errors import Error
from phi_kernels.ir.graph import leaves, map_leaves
from phi_kernels.ir.sizes import (
    POINTS,
    Size,
    SizeProgram,
    are_fixed,
    hint,
    identity,
    is_count,
    same,
)
from phi_kernels.ir.steps import UNKNOWN, Step, Value, dtype_name
from phi_kernels.registry import Meta, metas_of, tags

# For each output, a Meta or a list of them.
Metas = list[Any]

# Two sizes with many divisors, which stand in turn for those that depend on data.
_STAND_INS = (5040, 10080)


class Inference:
    def __init__(self, program: SizeProgram) -> None:
        self._program = program
        # A network's layers repeat, so most of its steps need no instruction of their own.
        self._known: dict[Hashable, Metas] = {}

    def results_of(self, step: Step) -> Metas:
        for value in step.inputs:
            if value.varies and UNKNOWN in map(hint, value.shape):
                return _with_stand_ins(step)
        key = step.op, *step.args, *map(_description, step.args.values())
        if (metas := self._known.get(key)) is None:
            is_fixed = all(are_fixed(value.shape) for value in step.inputs)
            is_plain = is_fixed and not step.sized_attributes
            metas = self._known[key] = _infer(step, hint) if is_plain else self._append(step)
        return metas

    def _append(self, step: Step) -> Metas:
        program, arguments = self._program, _arguments(step, hint)
        metas = metas_of(step.op, (), arguments)
        shapes = {0: _shapes(metas)}
        if (shape := _pointwise_shape(step)) and shapes[0] == [tuple(map(hint, shape))]:
            return list(map_leaves(metas, Meta, lambda meta: Meta(shape, meta.dtype)))
        ranks = list(map(len, shapes[0]))
        for point in program.points[1:]:
            try:
                shapes[point] = _shapes(_infer(step, lambda size: hint(size, point)))  # noqa: B023
            except Error:
                shapes[point] = []
            if list(map(len, shapes[point])) != ranks:
                del shapes[point]
                program.drop_probe(point)
        attributes = [(name, index, size.register) for name, index, size in step.sized_attributes]
        instruction = "infer", step.op, arguments, attributes, list(_sized_axes(step)), ranks
        registers = itertools.count(program.append(instruction, sum(ranks)))
        given = [*(n for value in step.inputs for n in value.shape), *leaves(step.args, Size)]
        has_counts = any(map(is_count, given))

        def size_of(output: int, axis: int) -> int:
            values = tuple(shapes.get(point, shapes[0])[output][axis] for point in POINTS)
            if has_counts:
                return program.named_after_counts(next(registers), values, given)
            return program.named(next(registers), values, _likely_sizes(step, axis - ranks[output]))

        sized = (tuple(size_of(i, axis) for axis in range(rank)) for i, rank in enumerate(ranks))
        return list(map_leaves(metas, Meta, lambda meta: Meta(next(sized), meta.dtype)))


def _pointwise_shape(step: Step) -> tuple[int, ...] | None:
    """The shape of an operand to which all others broadcast, whatever the sizes are. It needs
    neither probes nor an instruction."""
    if step.sized_attributes or "pointwise" not in tags(step.op):
        return None
    shapes = [identity(value.shape)[::-1] for value in step.inputs]
    for value, own in zip(step.inputs, shapes, strict=True):
        pairs = (pair for other in shapes for pair in itertools.zip_longest(own, other))
        if all(b in (a, None) or (b == 1 and a is not None) for a, b in pairs):
            return value.shape
    return None


def _infer(step: Step, number_of: Callable[[Any], int]) -> Metas:
    return metas_of(step.op, (), _arguments(step, number_of))


def _arguments(step: Step, number_of: Callable[[Any], int]) -> dict[str, Any]:
    def without_data(value: Value) -> _native.Tensor:
        shape = tuple(map(number_of, value.shape))
        return _native.tensor_without_data(shape, dtype_name(value.dtype))

    return step.plain_args(without_data, number_of)


def _shapes(metas: Metas) -> list[tuple[int, ...]]:
    return [meta.shape for meta in leaves(metas, Meta)]


def _sized_axes(step: Step) -> Iterator[tuple[str, int, int, int]]:
    """The argument, the member of its list, the axis and the register of each size."""
    for name, given in step.args.items():
        for member, value in enumerate(leaves(given, Value)):
            for axis, size in enumerate(value.shape):
                if isinstance(size, Size):
                    yield name, member, axis, size.register


def _likely_sizes(step: Step, axis_from_end: int) -> Iterator[int]:
    """What a result's size may be the same as, the likeliest first."""
    yield from (value.shape[axis_from_end] for value in step.inputs if value.ndim >= -axis_from_end)
    yield from (size for value in step.inputs for size in value.shape)
    yield from leaves(step.args, Size)
    yield from (number for number in leaves(step.args, int) if type(number) is int)
    yield from (UNKNOWN, 0, 1)


def _with_stand_ins(step: Step) -> Metas:
    """A size that follows a stand-in, or may follow the inputs, is unknown. So the rest are only
    guesses, but no step that is planned on them is trusted: each run dispatches it anew."""
    first, second = (
        _infer(step, lambda size: n if same([size], [UNKNOWN]) else hint(size))  # noqa: B023
        for n in _STAND_INS
    )
    varying = {hint(size) for value in step.inputs for size in leaves(value.shape, Size)}
    others = iter(_shapes(second))

    def merged(meta: Meta) -> Meta:
        pairs = zip(meta.shape, next(others), strict=True)
        return Meta(
            tuple(a if a == b and a not in varying else UNKNOWN for a, b in pairs), meta.dtype
        )

    return list(map_leaves(first, Meta, merged))


def _description(argument: Any) -> Hashable:
    """Equal for arguments that InferMeta cannot tell apart."""
    if type(argument) is int:
        return argument
    kind = type(argument)
    if kind is Value:
        return argument.dtype, identity(argument.shape)
    if kind is Size:
        return Size, argument.register
    return tuple(map(_description, argument)) if kind is list else repr(argument)
