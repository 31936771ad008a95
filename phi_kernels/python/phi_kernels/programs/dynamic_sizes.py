"""What a captured tensor's `shape` holds for a size that differs from run to run."""

from __future__ import annotations

import numbers
from typing import NoReturn

from phi_kernels._native import Tensor
from phi_kernels.programs.recording import recording_of

_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow lshift rshift and or xor"
_READS = "array bool float hash index int reduce_ex round abs neg pos lt le gt ge"


class DynamicSize:
    """It can be unpacked, printed and compared with another. Any use of its number is an error."""

    def __init__(self, tensor: Tensor, axis: int | None) -> None:
        """Without an axis, it is the number of elements."""
        self._tensor, self._axis = tensor, axis

    def __repr__(self) -> str:
        return "?"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DynamicSize | numbers.Number):
            return NotImplemented
        if not isinstance(other, DynamicSize) or self._axis is None or other._axis is None:
            self.refuse()
        recording = recording_of(self._tensor)
        x, y = recording.value_of(self._tensor), recording.value_of(other._tensor)
        return recording.sizes_are_equal(x, self._axis, y, other._axis)

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        what = "number of elements" if self._axis is None else f"size of axis {self._axis}"
        recording_of(self._tensor).refuse(
            f"the {what} is dynamic, and the program would keep the example's. Write -1 or 0 in "
            "reshape, phi.mean for an average, phi.full_like for a tensor of the same shape, or "
            "phi.shape(x) for the sizes as a tensor"
        )


for _name in [*_READS.split(), *(side + n for n in _ARITHMETIC.split() for side in ("", "r"))]:
    setattr(DynamicSize, f"__{_name}__", DynamicSize.refuse)


def shape_of(tensor: Tensor) -> tuple[int | DynamicSize, ...]:
    recording = recording_of(tensor)
    sizes = recording.read_sizes(recording.value_of(tensor))
    return tuple(DynamicSize(tensor, axis) if n is None else n for axis, n in enumerate(sizes))
