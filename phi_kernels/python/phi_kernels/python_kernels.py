"""Kernels that are Python functions, for prototypes."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from phi_kernels import _native, registry
from phi_kernels.errors import ArgumentValueError, UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

F = TypeVar("F", bound=Callable[..., Any])


def register_kernel(
    op: str,
    *,
    backend: str | None = None,
    dtypes: Sequence[DTypeLike] = ("float32",),
    name: str | None = None,
    honours: Sequence[str] = (),
) -> Callable[[F], F]:
    """A decorator that registers a function as a kernel, ahead of those that are there.

    It gets the operator's arguments in order, but for a Place, tensors as read-only NumPy arrays,
    and the extras in `honours` by keyword. It returns an array for each output, and declines a call
    by raising NotImplementedError. Without `backend` it serves both onednn and cpu.
    """
    schema = registry.schema(op)
    honoured = [honours] if isinstance(honours, str) else list(honours)
    for extra in honoured:
        if extra not in schema.extras:
            listed = ", ".join(schema.extras) or "none"
            raise ArgumentValueError(
                f"register_kernel: {op} has no extra {extra!r}; it has {listed}"
            )
    wanted: list[Any] = list(dtypes) if isinstance(dtypes, list | tuple) else [dtypes]
    if not wanted:
        raise ArgumentValueError("register_kernel: dtypes is empty")
    built_in: list[str] = [each for each in ("onednn", "cpu") if each in registry.backends()]

    def register(function: F) -> F:
        _native.add_python_kernel(
            op,
            built_in if backend is None else [backend],
            wanted,
            name or str(getattr(function, "__name__", "python")),
            honoured,
            partial(_fill, function, schema, honoured),
        )
        return function

    return register


def _fill(
    function: Callable[..., Any],
    schema: registry.Schema,
    honoured: list[str],
    arguments: list[Any],
    extras: dict[str, Any],
    outputs: list[Any],
) -> None:
    keywords = {name: _read_only(extras[name]) for name in honoured}
    try:
        # A new context has no open scopes: as in C++, an inner call starts without extras.
        results = contextvars.Context().run(function, *map(_read_only, arguments), **keywords)
    except UnsupportedError as error:
        raise NotImplementedError(str(error)) from error
    names = [output.name for output in schema.outputs]
    if len(outputs) == 1:
        results = (results,)
    if not isinstance(results, tuple) or len(results) != len(outputs):
        raise TypeError(f"it must return a tuple of {', '.join(names)}")
    for name, result, output in zip(names, results, outputs, strict=True):
        _store(name, result, output)


def _read_only(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_read_only, value))
    if isinstance(value, _native.Tensor):
        value = value.numpy()
        value.flags.writeable = False
    return value


def _store(name: str, result: Any, output: Any) -> None:
    import numpy as np

    if callable(output):  # Its size depends on the data.
        output = output(np.shape(result))
    if isinstance(output, list):
        if len(result) != len(output):
            raise ValueError(f"it returned {len(result)} arrays for {name}; expected {len(output)}")
        for member, target in zip(result, output, strict=True):
            _store(name, member, target)
    elif output is not None and output.size:
        if result is None or np.shape(result) != output.shape:
            given = "None" if result is None else f"shape {np.shape(result)}"
            raise ValueError(f"it returned {given} for {name}; expected shape {output.shape}")
        np.copyto(output.numpy(), result, casting="same_kind")
