"""Decides who serves a Tensor's NumPy members: our operators, or NumPy on a view of its memory.

Tapes and captures follow the operators, so these serve all three modes alike. No scope reaches
NumPy, so they run in an empty Context. What only NumPy can do is refused for a recorded tensor.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import Context
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError
from phi_kernels.ir.graph import leaves
from phi_kernels.programs import numpy_indexing, numpy_ufuncs
from phi_kernels.programs.captured_arrays import CapturedArray, refuse_function, refuse_to_write
from phi_kernels.programs.dynamic_sizes import DynamicSize
from phi_kernels.programs.numpy_methods import METHODS

_NUMBERS = {Tensor, np.ndarray, int, float, bool, CapturedArray, DynamicSize, np.memmap}


def can_promote(*operands: Any) -> bool:
    """Whether an operator that has refused them can only have minded their dtypes."""
    try:
        for operand in operands:
            if type(operand) is not DynamicSize:
                Tensor(operand)
    except ArgumentTypeError:
        return False
    return _are_plain(*operands)


def _are_plain(*operands: Any) -> bool:
    """Not so another library's array, or a subclass with rules of its own."""
    for x in operands:
        if type(x) in _NUMBERS or isinstance(x, np.generic):
            continue
        if type(x) not in (list, tuple) or not _are_plain(*x):
            return False
    return True


def call_ufunc(name: str, *operands: Any) -> Any:
    return array_ufunc(getattr(np, name), "__call__", operands, {})


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    is_plain_call = method == "__call__" and not options
    operands = list(map(_operand, inputs))
    is_ours = is_plain_call and ufunc in numpy_ufuncs.ARITHMETIC and _are_plain(*inputs)
    if is_ours and (result := Context().run(numpy_ufuncs.apply, ufunc, operands)) is not None:
        return result if Tensor in map(type, inputs) else CapturedArray(result)
    gives_bools = ufunc in numpy_ufuncs.PREDICATES
    if gives_bools:
        operands = [_native.detach(x) if isinstance(x, Tensor) else x for x in operands]
    others = map(_operand, [*options.get("out", ()), options.get("where")]) if options else ()
    captured = _first_captured([*operands, *others])
    if captured is not None and ("out" in options or method == "at"):
        refuse_to_write(captured)
    if captured is not None and is_plain_call and not is_ours:
        result = Context().run(numpy_ufuncs.apply, ufunc, operands)
        if result is not None:
            is_tensor = not gives_bools and Tensor in map(type, inputs)
            return result if is_tensor else CapturedArray(result)
    if captured is not None:
        written = f"np.{ufunc.__name__}.{method}".removesuffix(".__call__")
        refuse_function(captured, written, ufunc.__name__ if method == "__call__" else "")
    result = _in_numpy(ufunc, method, operands, options)
    # An operator lacks only this dtype, as matmul does int32. That should not change the type.
    fits = is_ours and hasattr(result, "dtype") and numpy_ufuncs.has_kernel("cast", result.dtype)
    return Tensor(result) if fits else result


def _in_numpy(ufunc: np.ufunc, method: str, operands: list[Any], options: dict[str, Any]) -> Any:
    if method == "at" and isinstance(operands[0], Tensor):
        operands[0] = writable_view(operands[0])
    if "out" in options:
        options["out"] = tuple(
            writable_view(x) if isinstance(x, Tensor) else x for x in options["out"]
        )
    if "where" in options:
        options["where"] = _array(options["where"])
    return getattr(ufunc, method)(*map(_array, operands), **options)


def call_method(name: str, tensor: Tensor, args: Sequence[Any], options: dict[str, Any]) -> Any:
    x = _operand(tensor)
    # np.sum(t), np.reshape(t) and their like call the method, and always with one of these.
    is_for_numpy = ("out" in options or "order" in options) and not (
        _native.is_tracked(x) or _native.is_captured(x) or _has_dynamic_size(args)
    )
    if name in METHODS and not is_for_numpy:
        result = Context().run(METHODS[name], x, *args, **options)
        if result is not None:
            return result
    if _native.is_captured(x):
        refuse_function(x, f"this call of .{name}", name)
    return getattr(x.numpy(), name)(*args, **options)


def index(tensor: Tensor, key: Any) -> Any:
    """An array, or what stands for one in a capture. Only a Tensor can carry a gradient."""
    x = _operand(tensor)
    parts = list(map(_operand, key if isinstance(key, tuple) else [key]))
    if _native.is_tracked(x):
        return Context().run(numpy_indexing.index, x, parts)
    bounds = [(p.start, p.stop, p.step) if isinstance(p, slice) else p for p in parts]
    if _first_captured([x, *leaves(parts, Tensor)]) is None and not _has_dynamic_size(bounds):
        return x.numpy()[key]
    return CapturedArray(Context().run(numpy_indexing.index, x, parts))


def writable_view(tensor: Tensor) -> NDArray[Any]:
    if _native.is_captured(tensor):
        refuse_to_write(tensor)
    view = tensor.__array__(copy=False)  # A write to a copy would be lost.
    if not view.flags.writeable:  # ufunc.at does not look.
        raise ArgumentValueError("this tensor is read-only or a constant; write to a copy")
    return view


def _operand(value: Any) -> Any:
    """An empty Context has no `no_grad` either, so that is applied here."""
    if type(value) is CapturedArray:
        return value.tensor
    if type(value) is Tensor and _native.is_tracked(value) and not _native.records_gradients():
        return _native.detach(value)
    return value


def _first_captured(values: Sequence[Any]) -> Tensor | None:
    for value in values:
        if type(value) is Tensor and _native.is_captured(value):
            return value
        if type(value) is DynamicSize:
            return value.tensor()
    return None


def _has_dynamic_size(nest: Sequence[Any]) -> bool:
    return next(leaves(list(nest), DynamicSize), None) is not None


def _array(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor) else value
