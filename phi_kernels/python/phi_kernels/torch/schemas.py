"""A YAML entry, in the language of PyTorch's schemas."""

from __future__ import annotations

import json
import math
from typing import Any

from phi_kernels import _native
from phi_kernels.registry import ArgumentSchema, Schema

_TYPES = {
    "DataType": "ScalarType?",
    "IntArray": "int[]",
    "double": "float",
    "double[]": "float[]",
    "int32_t": "int",
    "int32_t[]": "int[]",
    "int64_t": "int",
    "int64_t[]": "int[]",
}


def declaration(schema: Schema) -> str:
    """Such as `softmax(Tensor x, int axis=-1) -> (Tensor)`. It returns the intermediates too."""
    outputs = ("Tensor[]" if output.is_list else "Tensor" for output in schema.outputs)
    return f"{schema.name}({_parameters(schema)}) -> ({', '.join(outputs)})"


def vjp_declaration(name: str, schema: Schema) -> str:
    selection = "Tensor[] vjp_grads, int[] vjp_outputs, int[] vjp_leaves"
    return f"{name}({selection}, {_parameters(schema)}) -> Tensor[]"


def _parameters(schema: Schema) -> str:
    parameters: list[str] = []
    may_default = True  # Only the last arguments may have one.
    for arg in reversed(schema.args):
        kind = _type_of(arg, _native.spatial_rank(schema.name))
        may_default &= arg.has_default or arg.optional
        if not may_default:
            parameters.append(f"{kind} {arg.name}")
        elif (literal := _literal(arg)) is not None:
            parameters.append(f"{kind} {arg.name}={literal}")
        else:
            parameters.append(f"{kind.rstrip('?')}? {arg.name}=None")
    return ", ".join(reversed(parameters))


def with_defaults(schema: Schema, given: tuple[Any, ...]) -> list[Any]:
    """PyTorch drops the last arguments if they have their defaults. None also stands for one."""
    padded = [*given, *[None] * (len(schema.args) - len(given))]
    return [
        arg.default if value is None else value
        for arg, value in zip(schema.args, padded, strict=True)
    ]


def _type_of(arg: ArgumentSchema, spatial_rank: int) -> str:
    kind = "Scalar" if arg.type.startswith("Scalar") else _TYPES.get(arg.type, arg.type)
    if kind == "int[]":
        return f"int[{spatial_rank}]"  # One int then stands for that many.
    return f"{kind}?" if arg.optional else kind


def _literal(arg: ArgumentSchema) -> str | None:
    """None if PyTorch cannot spell the default."""
    if arg.default is None or arg.type == "DataType":
        return None
    is_list = isinstance(arg.default, list | tuple)
    if is_list and any(isinstance(item, str) for item in arg.default):
        return None
    for item in arg.default if is_list else [arg.default]:
        if isinstance(item, float) and not math.isfinite(item):
            return None
    return str(arg.default) if isinstance(arg.default, bool) else json.dumps(arg.default)
