"""The objects through which a session's caller sees tensors."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.ir.graph import Dimension, TensorSpec
from phi_kernels.readers.onnx.rules import dtype_of

_TYPE_NAMES = {"float32": "float", "float64": "double"}


def _type_name(dtype: np.dtype[Any] | None) -> str:
    name = "undefined" if dtype is None else dtype.name
    return f"tensor({_TYPE_NAMES.get(name, name)})"


class NodeArg:
    """An input or output. `infer` adds what the model implies but does not declare; it is slow."""

    def __init__(self, declared: TensorSpec, infer: Callable[[], TensorSpec] | None = None) -> None:
        self.name = declared.name
        self._declared, self._infer = declared, infer or (lambda: declared)

    @functools.cached_property
    def type(self) -> str:
        dtype = self._declared.dtype
        return _type_name(self._infer().dtype if dtype is None else dtype)

    @property
    def shape(self) -> list[Dimension]:
        """An unknown rank is an empty list too."""
        shape = self._declared.shape
        if shape is None or not all(isinstance(size, int) for size in shape):
            shape = self._infer().shape
        return list(shape or ())

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class OrtValue:
    """A result that can be read, or fed again."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    def numpy(self) -> NDArray[Any]:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return _type_name(self._array.dtype)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    """Inputs and outputs that are named before a run. All are in the host's memory."""

    def __init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        self.targets: dict[str, NDArray[Any] | None] = {}  # None lets the run allocate it
        self._results: list[NDArray[Any]] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self.inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self.inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(name, device_type)
        self.inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(name, device_type)
        if buffer_ptr is None:
            self.targets[name] = None
        elif element_type is None or shape is None:
            raise ArgumentValueError(f"the buffer of {name!r} needs an element_type and a shape")
        else:
            self.targets[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        _check_device(name, ortvalue.device_name())
        array = ortvalue.numpy()  # In some releases a copy, so only the address will do.
        target = _array_at(ortvalue.data_ptr(), array.dtype, array.shape, owner=ortvalue)
        self.targets[name] = target

    def deliver(self, results: list[NDArray[Any]]) -> None:
        """One for each of `targets`. If any does not fit, nothing is written."""
        bound = list(zip(self.targets.items(), results, strict=True))
        for (name, to), result in bound:
            if to is not None and (to.dtype, to.shape) != (result.dtype, result.shape):
                raise ArgumentValueError(
                    f"the output {name!r} is {result.dtype}{list(result.shape)}, but its buffer is "
                    f"{to.dtype}{list(to.shape)}"
                )
        for (_, to), result in bound:
            if to is not None:
                to[...] = result
        self._results = [result if to is None else to for (_, to), result in bound]

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.targets.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """On the host there is nothing to wait for."""

    synchronize_outputs = synchronize_inputs


def _check_device(name: str, device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"{name!r} is bound on {device_type!r}; expected 'cpu'")


def _array_at(
    address: int, element_type: Any, shape: Sequence[int], owner: object = None
) -> NDArray[Any]:
    dtype = dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise ArgumentValueError(f"a buffer of shape {list(shape)} has a null address")
    memory = (ctypes.c_char * size).from_address(address) if size else (ctypes.c_char * 0)()
    vars(memory)["owner"] = owner
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
