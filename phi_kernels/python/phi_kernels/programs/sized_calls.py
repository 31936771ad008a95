"""A call of an operator that has dynamic sizes among its arguments."""

from __future__ import annotations

from contextvars import Context
from typing import Any

import numpy as np

from phi_kernels import _native, _ops, registry
from phi_kernels._native import Tensor
from phi_kernels.ir.graph import leaves, map_leaves
from phi_kernels.ir.steps import signature
from phi_kernels.programs.dynamic_sizes import DynamicSize, as_tensor
from phi_kernels.programs.recording import Recording


def call_with_sizes(op: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Where a tensor is due, a size becomes one. As an attribute, it stays a Ref in the node."""
    entry, first = signature(op), next(leaves([args, kwargs], DynamicSize))
    recording = first.recording
    if len(args) > len(entry.names) or not kwargs.keys().isdisjoint(entry.names[: len(args)]):
        plain = map_leaves([args, kwargs], DynamicSize, lambda size: size.example)
        return getattr(_ops, op)(*plain[0], **plain[1])  # It says what is wrong.
    given = dict(zip(entry.names, args, strict=False)) | kwargs
    tensor_names = [name for name in given if entry.types.get(name, "").startswith("Tensor")]
    attributes = {}
    for name, argument in given.items():
        for size in leaves(argument, DynamicSize):
            is_number = entry.types.get(name) == "Tensor" and argument is size
            if name not in entry.types or (name in tensor_names and not is_number):
                size.refuse()
            if is_number:
                given[name] = _as_operand(size, op, name, given)
            else:
                attributes[name] = argument
    if not attributes:
        return getattr(_ops, op)(**given)

    tensors = list(leaves([given[name] for name in tensor_names], Tensor))
    if any(map(_native.is_tracked, tensors)):
        _refuse_if_the_gradient_takes(recording, op, attributes)
    for name, argument in attributes.items():
        given[name] = map_leaves(argument, DynamicSize, lambda size: size.example)
    refs = map_leaves(
        attributes, DynamicSize, lambda n: recording.refer_to_size(n.tensor(), n.number_in)
    )
    # An attribute whose default is another's must go on following it.
    unset = [name for name in entry.names if _says_nothing(given.get(name), entry.defaults[name])]
    with recording.with_attributes(op, refs, unset):
        if not tensor_names:
            results = recording.record(op, given, {}, ("", True))
            shown = [results[index] for index in entry.shown_outputs]
            return shown[0] if len(shown) == 1 else tuple(shown)
        if not any(map(_native.is_captured, tensors)):
            given[tensor_names[0]] = _captured(recording, given[tensor_names[0]])
        return getattr(_ops, op)(**given)


def _says_nothing(argument: Any, default: Any) -> bool:
    return default == [] and (
        argument is None or (type(argument) in (list, tuple) and not argument)
    )


def _as_operand(size: DynamicSize, op: str, name: str, given: dict[str, Any]) -> Tensor:
    """As a Python number would, it takes the dtype of the other operands."""
    others = [
        given.get(other) for other in signature(op).operands if name in signature(op).operands
    ]
    own = np.dtype(np.int64 if isinstance(size.example, int) else np.float32)
    dtype = next((x.dtype for x in others if x is not None and hasattr(x, "dtype")), own)
    return as_tensor(size, dtype, size.tensor().place)


def _captured(recording: Recording, constant: Any) -> Any:
    """So that the call reaches the recording."""
    if isinstance(constant, (list, tuple)) and constant and hasattr(constant[0], "dtype"):
        return [_captured(recording, constant[0]), *constant[1:]]
    tensor = Tensor(constant)
    if _native.is_captured(tensor):
        return tensor
    if _native.is_tracked(tensor):
        recording.refuse("a dynamic size is an attribute of a tracked constant. Make that an input")
    return Context().run(recording.record, "assign", {"x": tensor}, {}, ("", True))[0]


def _refuse_if_the_gradient_takes(
    recording: Recording, op: str, attributes: dict[str, Any]
) -> None:
    """The tape would hand it the example's number."""
    backward = registry.schema(op).backward
    if backward is None or not attributes.keys().isdisjoint(signature(backward).names):
        recording.refuse(
            f"the gradient of {op} needs {' and '.join(attributes)}, which is dynamic. Compute "
            "with the size as a tensor, as in x * n"
        )
