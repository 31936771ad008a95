"""What stands for NumPy's view of a captured tensor. The bindings call this module's functions.

Outside a capture, indexing a tensor or comparing it gives a NumPy array. Inside, it gives a
CapturedArray, which records what such an array would compute, or refuses.
"""

from __future__ import annotations

import math
import operator
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from phi_kernels import _native, registry
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.ir.graph import leaves
from phi_kernels.programs import captured_indexing, captured_ufuncs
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
    "Keep it a tensor, as in x * t, phi.minimum(x, t) or phi.elementwise_pow(x, t); to see its "
    "values, return it"
)
_NO_WRITES = (
    "a write in place is not recorded. Make a new tensor, as in y = y + x or "
    "phi.where(mask, new, old)"
)


def refuse_to_read(tensor: Tensor, how: str) -> NoReturn:
    recording_of(tensor).refuse(
        f"{how} would take the example's values, and the program would keep them for every input. "
        + _INSTEAD.get(how, _KEEP_A_TENSOR)
    )


class CapturedArray(NDArrayOperatorsMixin):
    """Operators take it as they take its tensor."""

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

    def astype(self, dtype: DTypeLike, copy: bool = True) -> CapturedArray:
        return CapturedArray(Context().run(phi.cast, self.tensor, dtype))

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

    def __getitem__(self, key: Any) -> CapturedArray:
        return CapturedArray(Context().run(captured_indexing.index, self.tensor, _parts_of(key)))

    def __setitem__(self, key: object, value: object) -> NoReturn:
        recording_of(self.tensor).refuse(_NO_WRITES)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        recording = recording_of(self.tensor)
        if "out" in options or method == "at":
            recording.refuse(_NO_WRITES)
        operands = list(map(_unwrapped, inputs))
        for position, operand in enumerate(operands):
            if isinstance(operand, Tensor):
                if not captured_ufuncs.is_comparison(ufunc):
                    _native.refuse_if_tracked(operand, "NumPy")
                operands[position] = _native.detach(operand)
        if method == "__call__" and not options:
            # No scope reaches NumPy, so none reaches the operators that stand for it.
            result = Context().run(captured_ufuncs.apply, ufunc, operands)
            if result is not None:
                return CapturedArray(result)
            self._refuse_function(f"np.{ufunc.__name__}", ufunc.__name__)
        self._refuse_function(f"np.{ufunc.__name__}.{method}".removesuffix(".__call__"), "")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        self._refuse_function(f"an array's .{name}", "transpose" if name == "T" else name)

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

    def _refuse_function(self, written: str, name: str) -> NoReturn:
        is_ours = name in registry.operators()
        instead = f"phi.{name}" if is_ours else "one of phi's operators, such as phi.sum or phi.max"
        recording_of(self.tensor).refuse(f"{written} is not recorded. Use {instead}")


def index_constant(tensor: Tensor, key: Any) -> Any:
    """`tensor[key]`, for a tensor that is not captured."""
    parts = _parts_of(key)
    bounds = [(p.start, p.stop, p.step) if isinstance(p, slice) else p for p in parts]
    has_sizes = next(leaves(bounds, DynamicSize), None) is not None
    if not has_sizes and not any(map(_native.is_captured, leaves(parts, Tensor))):
        return tensor.numpy()[key]
    return CapturedArray(Context().run(captured_indexing.index, _native.detach(tensor), parts))


def _parts_of(key: Any) -> list[Any]:
    return list(map(_unwrapped, key if isinstance(key, tuple) else [key]))


def _unwrapped(value: Any) -> Any:
    return value.tensor if isinstance(value, CapturedArray) else value


def _tensor_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    for operand in map(_unwrapped, [*inputs, *options.get("out", ()), options.get("where")]):
        if isinstance(operand, Tensor) and _native.is_captured(operand):
            return CapturedArray(operand).__array_ufunc__(ufunc, method, *inputs, **options)
    written = [*options.get("out", ()), *inputs[: method == "at"]]
    if any(isinstance(target, Tensor) for target in written):
        return NotImplemented
    if isinstance(options.get("where"), Tensor):
        options["where"] = options["where"].numpy()
    arrays = (x.numpy() if isinstance(x, Tensor) else x for x in inputs)
    return getattr(ufunc, method)(*arrays, **options)


_lock = threading.Lock()
_listeners = 0


@contextmanager
def numpy_operators_recorded() -> Iterator[None]:
    """Has NumPy hand `array * tensor` to us.

    It looks for the method on the type. Tensor has it only meanwhile, since it slows NumPy's calls
    on every tensor, and libraries such as Dask treat a type that has it differently.
    """
    global _listeners
    with _lock:
        _listeners += 1
        Tensor.__array_ufunc__ = _tensor_ufunc  # type: ignore[attr-defined]
    try:
        yield
    finally:
        with _lock:
            _listeners -= 1
            if not _listeners:
                del Tensor.__array_ufunc__  # type: ignore[attr-defined]


_native.set_captured_arrays(sys.modules[__name__])
