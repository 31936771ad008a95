"""What a captured tensor's `shape` holds for a size that differs from run to run."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from contextvars import Context
from typing import Any, NoReturn

import numpy as np

from phi_kernels import _native
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.programs.recording import Recording, recording_of
from phi_kernels.programs.size_probes import ShapeOf

_ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    "add": phi.add,
    "sub": phi.subtract,
    "mul": phi.multiply,
    "truediv": phi.divide,
    "floordiv": phi.floor_divide,
    "mod": phi.remainder,
    "pow": phi.elementwise_pow,
}
_OTHER_ARITHMETIC = "divmod lshift rshift and or xor"
_READS = "array bool float hash index int reduce_ex round abs lt le gt ge"


class DynamicSize:
    """A size, or a number computed from sizes. Arithmetic on it is recorded, and operators take it
    as a number. Whatever would turn it into a plain one is an error."""

    __array_priority__ = 100  # NumPy's scalars leave arithmetic to us.

    def __init__(
        self,
        anchor: Tensor,
        number_in: Callable[[ShapeOf], Any],
        record: Callable[[], Tensor],
        axis: int | None = None,
    ) -> None:
        """`number_in` computes it from other shapes. With `axis`, it is that size of `anchor`."""
        self._anchor, self.number_in, self._record, self._axis = anchor, number_in, record, axis
        self._tensor: Tensor | None = None
        self.example = number_in(lambda value: value.shape)

    @property
    def recording(self) -> Recording:
        return recording_of(self._anchor)

    def tensor(self) -> Tensor:
        """Captured, without axes, and int64 or float64."""
        if self._tensor is None:
            self._tensor = Context().run(self._record)
        return self._tensor

    def __repr__(self) -> str:
        return "?"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DynamicSize | numbers.Number):
            return NotImplemented
        if not isinstance(other, DynamicSize) or self._axis is None or other._axis is None:
            self.refuse()
        x, y = (self.recording.value_of(size._anchor) for size in (self, other))
        return self.recording.sizes_are_equal(x, self._axis, y, other._axis)

    def __neg__(self) -> DynamicSize:
        return self._computed("mul", [self, -1])

    def __pos__(self) -> DynamicSize:
        return self

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        what = "this number" if self._axis is None else f"the size of axis {self._axis}"
        self.recording.refuse(
            f"{what} is dynamic, and the program would keep the example's. Give it to operators as "
            "it is, or after +, -, *, /, //, % and **; write x.shape[0] for len(x), and math.prod "
            "for np.prod"
        )

    def _computed(self, name: str, operands: list[Any]) -> DynamicSize:
        def number_in(shape_of: ShapeOf) -> Any:
            given = (n.number_in(shape_of) if isinstance(n, DynamicSize) else n for n in operands)
            return getattr(operator, name)(*given)

        def record() -> Tensor:
            dtype = np.dtype(np.int64 if isinstance(result.example, int) else np.float64)
            return _ARITHMETIC[name](*(as_tensor(n, dtype, self._anchor.place) for n in operands))

        result = DynamicSize(self._anchor, number_in, record)
        return result


def as_tensor(number: Any, dtype: np.dtype[Any], place: str) -> Tensor:
    if not isinstance(number, DynamicSize):
        return Tensor(np.asarray(number, dtype)).to(place)
    if dtype.kind in "biu" and not (dtype in ("int32", "int64") and type(number.example) is int):
        number.recording.refuse(f"{dtype} cannot hold every value of this number. Cast the tensor")
    tensor = number.tensor()
    return tensor if tensor.dtype == dtype else Context().run(phi.cast, tensor, dtype)


def _arithmetic(name: str, is_reflected: bool) -> Callable[[DynamicSize, Any], Any]:
    def method(self: DynamicSize, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            self.refuse()
        if isinstance(other, numbers.Real):
            other = int(other) if isinstance(other, numbers.Integral) else float(other)
        elif not isinstance(other, DynamicSize):
            return NotImplemented
        return self._computed(name, [other, self] if is_reflected else [self, other])

    return method


for _side in ("", "r"):
    for _name in _ARITHMETIC:
        setattr(DynamicSize, f"__{_side}{_name}__", _arithmetic(_name, bool(_side)))
    for _name in _OTHER_ARITHMETIC.split():
        setattr(DynamicSize, f"__{_side}{_name}__", DynamicSize.refuse)
for _name in _READS.split():
    setattr(DynamicSize, f"__{_name}__", DynamicSize.refuse)


def shape_of(tensor: Tensor) -> tuple[int | DynamicSize, ...]:
    recording = recording_of(tensor)
    value, anchor = recording.value_of(tensor), _native.detach(tensor)

    def size_of(axis: int) -> DynamicSize:
        def record() -> Tensor:
            sizes = phi.cast(phi.shape(anchor), "int64")
            return phi.slice(sizes, [0], [axis], [axis + 1], decrease_axis=[0])

        return DynamicSize(anchor, lambda shape_in: shape_in(value)[axis], record, axis)

    sizes = recording.read_sizes(value)
    return tuple(size_of(axis) if size is None else size for axis, size in enumerate(sizes))
