"""A value of the graph being built, with NumPy-like methods for the lowering rules."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from phi_kernels import registry
from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.ir import sizes
from phi_kernels.ir.steps import dtype_name

if TYPE_CHECKING:
    from phi_kernels.ir.builder import Builder
    from phi_kernels.ir.steps import Value

MAX_UNROLLED = 65_536

_HALVES = ("float16", "bfloat16")
# Where an operator has no kernel for a dtype, the first of these that it has one for stands in.
# Each holds every value of that dtype, so none stands in for int64.
_STAND_INS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("bool", "uint8", "int8", "int16", "int32"), ("int32", "int64", "float64")),
    **dict.fromkeys(("float16", "bfloat16"), ("float32",)),
}


class Operand:
    __slots__ = ("builder", "dtype", "roundings", "shape", "value")

    def __init__(self, builder: Builder, value: Value, roundings: int = 0) -> None:
        self.builder, self.value = builder, value
        self.roundings = roundings  # to 16 bits, within the present rule: see rounding.py
        self.shape: tuple[int, ...] = tuple(value.shape)
        self.dtype: np.dtype[Any] = value.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iub"

    @property
    def is_half(self) -> bool:
        return self.dtype.itemsize == 2 and dtype_name(self.dtype) in _HALVES

    @property
    def is_constant(self) -> bool:
        return self.value.is_constant

    def array(self) -> NDArray[Any]:
        """The elements. If they depend on the model's inputs, the plan holds for those alone."""
        return self.builder.read(self.value)

    def ints(self) -> list[int]:
        """Unlike `array`, it gives Sizes where it can, so the plan holds for other values too."""
        return list(map(whole, self.numbers()))

    def numbers(self) -> list[Any]:
        return self.builder.read_numbers(self.value)

    def item(self) -> Any:
        if self.size != 1:
            raise ArgumentValueError(f"an operand has shape {self.shape}; expected one element")
        return self.numbers()[0]

    def axis(self, axis: int) -> int:
        return checked_axis(axis, self.rank)

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Operand:
        """Of this operand's dtype, unless another is named."""
        dtype = self.dtype if dtype is None else dtype
        if not sizes.are_fixed(values if isinstance(values, (list, tuple)) else [values]):
            return Operand(self.builder, self.builder.sizes(values, dtype))
        array = np.asarray(values, dtype)
        result = constant(self.builder, array)
        if result.is_half:
            result.roundings = int(not np.array_equal(array.astype(float), values, equal_nan=True))
        return result

    def arange(self, count: int, dtype: DTypeLike = np.int64) -> Operand:
        return call(self.builder, "arange", 0, count, 1, np.dtype(dtype).name)[0]

    def apply(self, op: str, *args: Any, **kwargs: Any) -> Operand:
        """The first result of `op(self, ...)`."""
        return call(self.builder, op, self, *args, **kwargs)[0]

    def apply_all(self, op: str, *args: Any, **kwargs: Any) -> list[Operand]:
        return call(self.builder, op, self, *args, **kwargs)

    def binary(self, op: str, other: Operand | float) -> Operand:
        return self.apply(op, other if isinstance(other, Operand) else self.constant(other))

    def __add__(self, other: Operand | float) -> Operand:
        return self.binary("add", other)

    def __sub__(self, other: Operand | float) -> Operand:
        return self.binary("subtract", other)

    def __mul__(self, other: Operand | float) -> Operand:
        return self.binary("multiply", other)

    def __truediv__(self, other: Operand | float) -> Operand:
        return self.binary("divide", other)

    def scaled(self, factor: float) -> Operand:
        return self if factor == 1 else self * factor

    def cast(self, dtype: DTypeLike) -> Operand:
        if self.dtype == np.dtype(dtype):
            return self
        value = self.builder.call("cast", self.value, np.dtype(dtype).name)
        rounds = dtype_name(value.dtype) in _HALVES and self.dtype.itemsize > 1
        return Operand(self.builder, value, self.roundings + rounds)

    def reshape(self, *shape: int) -> Operand:
        return self if sizes.same(shape, self.shape) else self.apply("reshape", list(shape))

    def replace_axis(self, axis: int, *sizes: int) -> Operand:
        return self.reshape(*self.shape[:axis], *sizes, *self.shape[axis + 1 :])

    def along(self, axis: int, rank: int) -> Operand:
        """Shaped to broadcast against `rank` axes, with its own first axis at `axis`."""
        return self.reshape(*self.shape, *[1] * (rank - axis - self.rank))

    def transpose(self, *perm: int) -> Operand:
        return self if perm == tuple(range(self.rank)) else self.apply("transpose", list(perm))

    def expand(self, *shape: int) -> Operand:
        aligned = self.reshape(*[1] * (len(shape) - self.rank), *self.shape)
        if sizes.same(aligned.shape, shape):
            return aligned
        is_empty = not all(sizes.is_count(size) or size for size in shape)
        return self.empty(*shape) if is_empty else aligned.apply("expand", list(shape))

    def empty(self, *shape: int) -> Operand:
        """Of this dtype, for a shape without elements."""
        return call(self.builder, "full", list(shape), 0, self.dtype.name)[0]

    def slice(self, axis: int, start: int, stop: int) -> Operand:
        if sizes.same((start, stop), (0, self.shape[axis])):
            return self
        return self.apply("slice", [axis], [start], [stop], [], [])

    def take(self, indices: Operand | ArrayLike, axis: int) -> Operand:
        """As `numpy.take`."""
        if not isinstance(indices, Operand):
            indices = self.constant(indices, np.int64)
        if indices.rank <= 1:
            return self.apply("gather", indices, axis)
        taken = self.apply("gather", indices.reshape(indices.size), axis)
        return taken.replace_axis(axis, *indices.shape)

    def pad(self, widths: Sequence[tuple[int, int]], value: float = 0) -> Operand:
        """One (before, after) for each axis. A negative width crops."""
        result = self
        added = [sizes.maximum(width, 0) for pair in widths for width in pair]
        if not sizes.same(added, [0] * len(added)):
            result = self.apply("pad", added, value)
        for axis, pair in enumerate(widths):
            before, after = (sizes.maximum(-width, 0) for width in pair)
            result = result.slice(axis, before, result.shape[axis] - after)
        return result

    def reduce(self, op: str, axes: Sequence[int], keepdim: bool = False) -> Operand:
        """Keeps the dtype. With no axes, it reduces nothing."""
        return self.apply(op, list(axes), keepdim=keepdim).cast(self.dtype) if axes else self

    def choose(self, if_true: Operand, if_false: Operand) -> Operand:
        return self.apply("where", if_true, if_false)


def whole(number: Any) -> int:
    """`int`, but a Size stays one."""
    return cast("int", number) if sizes.is_size(number) else int(number)


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ArgumentValueError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def unrolled(count: int) -> range:
    """For a loop that adds calls. An empty tensor may have an axis of any length."""
    if count > MAX_UNROLLED:
        raise UnsupportedError(f"it unrolls into {count:,} steps; the limit is {MAX_UNROLLED:,}")
    return range(count)


def constant(builder: Builder, array: NDArray[Any]) -> Operand:
    return Operand(builder, builder.constant(array))


def concat(parts: Sequence[Operand], axis: int) -> Operand:
    return parts[0] if len(parts) == 1 else call(parts[0].builder, "concat", list(parts), axis)[0]


def call(builder: Builder, op: str, /, *args: Any, **kwargs: Any) -> list[Operand]:
    """All results of an operator, by way of a wider dtype if it has no kernel for this one."""
    name, position, dtypes = _dispatch_of(op)
    given = args[position] if position < len(args) else kwargs.get(name)
    given = given[0] if isinstance(given, list) and given else given
    narrow = wide = None
    if isinstance(given, Operand) and dtype_name(given.dtype) not in dtypes:
        wide = next((w for w in _STAND_INS.get(given.dtype.name, ()) if w in dtypes), None)
        narrow = given.dtype

    operands: list[Operand] = []
    plain_args = _unwrapped(args, operands, narrow, wide)
    if kwargs:
        kwargs = dict(zip(kwargs, _unwrapped(kwargs.values(), operands, narrow, wide), strict=True))
    returned = builder.call(op, *plain_args, **kwargs)
    values = returned if isinstance(returned, (list, tuple)) else [returned]
    results = [Operand(builder, value) for value in values]
    tags = registry.tags(op)
    if wide and narrow is not None:
        for index, result in enumerate(results[:-1] if "index_output" in tags else results):
            if result.dtype == wide:
                results[index] = result.cast(narrow)
    roundings, rounds = 0, False
    for each in operands:
        roundings, rounds = max(roundings, each.roundings), rounds or each.is_half
    for result in results:
        result.roundings = roundings + (rounds and "exact" not in tags)
    return results


def _unwrapped(
    arguments: Iterable[Any], found: list[Operand], narrow: np.dtype[Any] | None, wide: str | None
) -> list[Any]:
    """With the Value of each operand, which is added to `found`."""
    plain = []
    for each in arguments:
        if isinstance(each, Operand):
            found.append(each)
            each = (each.cast(wide) if wide and each.dtype == narrow else each).value
        elif isinstance(each, list):
            each = _unwrapped(each, found, narrow, wide)
        plain.append(each)
    return plain


@functools.cache
def _dispatch_of(op: str) -> tuple[str, int, frozenset[str]]:
    """The name and position of the argument that picks the kernel, and the kernels' dtypes."""
    schema = registry.schema(op)
    dtypes = frozenset(kernel.dtype for kernel in registry.kernels(op))
    return schema.args[schema.dtype_arg].name, schema.dtype_arg, dtypes
