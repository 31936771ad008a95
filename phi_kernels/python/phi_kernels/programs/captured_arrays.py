"""What stands for NumPy's view of a captured tensor. The bindings call this module's functions.

Outside a capture, indexing a tensor or comparing it gives a NumPy array. Inside, it gives a
CapturedArray, which records what such an array would compute, or refuses.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from phi_kernels import _native, registry
from phi_kernels._native import Tensor
from phi_kernels.programs.dynamic_sizes import DynamicSize as DynamicSize
from phi_kernels.programs.dynamic_sizes import shape_of
from phi_kernels.programs.recording import open_recording_of
from phi_kernels.programs.recording import recording_of as recording_of
from phi_kernels.programs.sized_calls import call_with_sizes as call_with_sizes

_TO_A_NUMBER = "a Python number"
_INSTEAD = {
    "NumPy": "Use phi's operators, such as phi.cast, phi.where and phi.gather(array, indices)",
    "DLPack": "Use phi's operators in place of another library's",
    "pickle": "Return the tensor from the function, or copy it with copy.copy",
    "phi.constant": "Use the tensor as it is",
    "Program.run": "Call that program's function, or run the two programs one after the other",
    "a move to another place": "Move the program's inputs: it runs where they are",
    "a call in place": "It cannot be captured: use relu for relu_, and sparse_sgd for push_sparse",
    "a branch": "Compute both sides, and choose with phi.where(condition, a, b)",
}
_KEEP_A_TENSOR = (
    "Keep it a tensor, as in x * t, x ** t, phi.minimum(x, t) or phi.gather(array, t); to see its "
    "values, return it"
)


def refuse_to_read(tensor: Tensor, how: str) -> NoReturn:
    recording_of(tensor).refuse(
        f"{how} would take the example's values, and the program would keep them for every input. "
        + _INSTEAD.get(how, _KEEP_A_TENSOR)
    )


def refuse_to_write(tensor: Tensor) -> NoReturn:
    recording_of(tensor).refuse(
        "a write in place is not recorded. Make a new tensor, as in y = y + x or "
        "phi.where(mask, new, old)"
    )


def refuse_function(tensor: Tensor, written: str, name: str) -> NoReturn:
    is_ours = name in registry.operators()
    instead = f"phi.{name}" if is_ours else "one of phi's operators, such as phi.sum or phi.max"
    recording_of(tensor).refuse(f"{written} is not recorded. Use {instead}")


class CapturedArray(NDArrayOperatorsMixin):
    """Operators take it as they take its tensor, whose members do its work."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = _native.detach(tensor)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.tensor.dtype

    @property
    def shape(self) -> tuple[int | DynamicSize, ...]:
        return shape_of(self.tensor)

    @property
    def ndim(self) -> int:
        recording = recording_of(self.tensor)
        return len(recording.read_sizes(recording.value_of(self.tensor), rank_only=True))

    @property
    def size(self) -> int | DynamicSize:
        return math.prod(cast("tuple[int, ...]", self.shape))

    def fixed_shape(self) -> tuple[int, ...]:
        return tuple(map(operator.index, cast("tuple[int, ...]", self.shape)))

    @property
    def T(self) -> CapturedArray:
        return CapturedArray(self.tensor.T)

    def copy(self) -> CapturedArray:
        return self  # Nothing can write to it.

    def __copy__(self) -> CapturedArray:
        return self

    def __deepcopy__(self, memo: object) -> CapturedArray:
        return self

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a tensor without axes has no length")
        return operator.index(cast("int", shape[0]))

    def __iter__(self) -> Iterator[CapturedArray]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self.tensor[key]

    def __setitem__(self, key: object, value: object) -> NoReturn:
        refuse_to_write(self.tensor)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.tensor.__array_ufunc__(ufunc, method, *inputs, **options)

    def __getattr__(self, name: str) -> Callable[..., CapturedArray]:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if not hasattr(Tensor, name):
            refuse_function(self.tensor, f"an array's .{name}", name)
        return lambda *args, **options: CapturedArray(getattr(self.tensor, name)(*args, **options))

    def __repr__(self) -> str:
        """Printing neither fails nor holds the program to anything."""
        recording = open_recording_of(self.tensor)
        sizes = recording.probed_sizes(recording.value_of(self.tensor)) if recording else None
        shape = "" if sizes is None else f"shape={sizes}, ".replace("None", "?")
        return f"Tensor(captured, {shape}dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __bool__(self) -> NoReturn:
        refuse_to_read(self.tensor, "a branch")

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        refuse_to_read(self.tensor, "NumPy")

    __buffer__ = __array__

    def __dlpack__(self, **options: object) -> NoReturn:
        refuse_to_read(self.tensor, "DLPack")

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        refuse_to_read(self.tensor, "pickle")

    def item(self, *args: object) -> NoReturn:
        refuse_to_read(self.tensor, _TO_A_NUMBER)

    tolist = __float__ = __int__ = __index__ = __round__ = item


_native.set_captured_arrays(sys.modules[__name__])
