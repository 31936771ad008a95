"""An operator's signature, and the arguments and outputs of its calls."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi_kernels import _native, registry
from phi_kernels.conformance.draw import Array, is_float
from phi_kernels.conformance.references import Arguments, Reference

# By name: an array, a list of arrays, or None.
Outputs = dict[str, Any]
_SHOWN_ITEMS = 16


@dataclass(frozen=True)
class Signature:
    types: dict[str, str]  # of every argument, in order
    inputs: tuple[str, ...]
    optional: frozenset[str]
    defaults: Arguments
    outputs: tuple[str, ...]
    returned: tuple[str, ...]  # the outputs that are not intermediate
    lists: frozenset[str]  # the outputs that are lists
    extras: dict[str, dict[str, Any]]
    forward: str | None

    @property
    def attributes(self) -> list[str]:
        """Without a Place, which is no part of what is computed."""
        return [n for n, kind in self.types.items() if n not in self.inputs and kind != "Place"]


@functools.cache
def signature_of(op: str) -> Signature:
    schema = registry.schema(op)
    return Signature(
        types={arg.name: arg.type for arg in schema.args},
        inputs=tuple(arg.name for arg in schema.args if arg.type.startswith("Tensor")),
        optional=frozenset(arg.name for arg in schema.args if arg.optional),
        defaults={
            arg.name: list(arg.default) if isinstance(arg.default, tuple) else arg.default
            for arg in schema.args
            if arg.optional or arg.has_default
        },
        outputs=tuple(output.name for output in schema.outputs),
        returned=tuple(output.name for output in schema.outputs if not output.intermediate),
        lists=frozenset(output.name for output in schema.outputs if output.is_list),
        extras=_native.describe_extras(op),
        forward=schema.forward if schema.is_gradient else None,
    )


def _is_tensor_list(value: object) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(v, np.ndarray) for v in value)


def tensors_in(values: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """Each array, under a label such as x, or x[2] in a list."""
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            yield name, value
        elif _is_tensor_list(value):
            yield from ((f"{name}[{i}]", v) for i, v in enumerate(value) if v is not None)


def map_tensors(values: Mapping[str, Any], change: Callable[[str, Array], Any]) -> dict[str, Any]:
    """`change` takes what `tensors_in` yields."""
    changed = dict(values)
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            changed[name] = change(name, value)
        elif _is_tensor_list(value):
            changed[name] = [
                None if v is None else change(f"{name}[{i}]", v) for i, v in enumerate(value)
            ]
    return changed


def widened(values: Mapping[str, Any]) -> dict[str, Any]:
    return map_tensors(values, lambda _, x: x.astype(np.float64) if is_float(x.dtype) else x)


def with_defaults(op: str, given: Arguments) -> Arguments:
    """The arguments in the spec's order, then the others that were given."""
    signature = signature_of(op)
    return {**{name: signature.defaults.get(name) for name in signature.types}, **given}


def as_reference_sees(op: str, given: Arguments) -> Arguments:
    """Float tensors become float64, and an attribute of type float is rounded as C++ rounds it."""
    call = widened(with_defaults(op, given))
    for name, kind in signature_of(op).types.items():
        if kind in ("float", "float[]") and call[name] is not None:
            call[name] = np.asarray(call[name], np.float32).tolist()
    return call


def name_outputs(op: str, result: Any) -> Outputs:
    """From one value, a dict, or a tuple of either all outputs or the returned ones."""
    signature = signature_of(op)
    if isinstance(result, dict):
        if unknown := set(result) - set(signature.outputs):
            raise ValueError(f"{op} has no output {min(unknown)}; it has {signature.outputs}")
        return result
    if not isinstance(result, list | tuple):
        result = (result,)
    elif signature.returned[0] in signature.lists and not isinstance(
        next(iter(result), None), list | tuple
    ):
        result = (list(result),)
    if len(result) > len(signature.outputs):
        raise ValueError(f"got {len(result)} outputs; {op} has {signature.outputs}")
    names = signature.returned if len(result) == len(signature.returned) else signature.outputs
    return dict(zip(names, result, strict=False))


def as_arrays(outputs: Outputs, op: str, convert: Callable[[Any], Array] = np.asarray) -> Outputs:
    lists = signature_of(op).lists
    return {
        name: [None if v is None else convert(v) for v in value]
        if name in lists
        else convert(value)
        for name, value in outputs.items()
        if value is not None
    }


@functools.cache
def _parameters(function: Callable[..., Any]) -> frozenset[str] | None:
    parameters = inspect.signature(function).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return None if takes_all else frozenset(parameters)


def evaluate(reference: Reference, call: Arguments) -> Outputs:
    named = _parameters(reference.compute)
    result = reference.compute(**{k: v for k, v in call.items() if named is None or k in named})
    return as_arrays(name_outputs(reference.op, result), reference.op)


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.name}[{', '.join(map(str, value.shape))}]"
    if _is_tensor_list(value):
        return f"[{', '.join(map(_shown, value))}]"
    is_long = isinstance(value, list) and len(value) > _SHOWN_ITEMS
    return f"{repr(value[:_SHOWN_ITEMS])[:-1]}, ...]" if is_long else repr(value)


def shown_call(name: str, arguments: Arguments) -> str:
    return f"{name}({', '.join(f'{k}={_shown(v)}' for k, v in arguments.items())})"


def describe(op: str, arguments: Arguments) -> str:
    """The call, without the attributes that have their default."""
    defaults = {name: repr(value) for name, value in signature_of(op).defaults.items()}
    return shown_call(op, {k: v for k, v in arguments.items() if defaults.get(k) != _shown(v)})
