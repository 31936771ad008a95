"""A YAML entry, in the language of PyTorch's schemas."""

from __future__ import annotations

import json
import math
import re

from phi_kernels import _native, registry
from phi_kernels.registry import ArgumentSchema, Schema
from phi_kernels.torch.randomness import TENSOR_SEED

_TYPES = {
    "DataType": "ScalarType?",
    "IntArray": "int[]",
    "Place": "str?",
    TENSOR_SEED: "Tensor",
    "double": "float",
    "double[]": "float[]",
    "int32_t": "int",
    "int32_t[]": "int[]",
    "int64_t": "int",
    "int64_t[]": "int[]",
}
# These choose axes, so a graph is specialised to them.
_AXES = re.compile(r"(^|_)(axis|axes|dim|dims|perm|transpose|flags)(_|$)")
# These are mostly given as one number, which PyTorch takes only for a list of plain ints.
_WINDOWS = ("strides", "paddings", "dilations", "kernel_size", "output_padding")


def declaration(schema: Schema, overload: str = "") -> str:
    """Such as `softmax(Tensor x, int axis=-1) -> (Tensor)`. It returns the intermediates too."""
    outputs = ("Tensor[]" if output.is_list else "Tensor" for output in schema.outputs)
    name = f"{schema.name}.{overload}" if overload else schema.name
    return f"{name}({_parameters(schema, not overload)}) -> ({', '.join(outputs)})"


def vjp_declaration(name: str, schema: Schema) -> str:
    selection = "Tensor[] vjp_grads, int[] vjp_outputs, int[] vjp_leaves"
    return f"{name}({selection}, {_parameters(schema, True)}) -> Tensor[]"


def has_symbolic_lists(schema: Schema) -> bool:
    return any(_type_of(schema, arg, True) == "SymInt[]" for arg in schema.args)


def _parameters(schema: Schema, symbolic_lists: bool) -> str:
    parameters: list[str] = []
    may_default = True  # Only the last arguments may have one.
    for arg in reversed(schema.args):
        kind = _type_of(schema, arg, symbolic_lists)
        may_default &= arg.has_default or arg.optional
        if not may_default:
            parameters.append(f"{kind} {arg.name}")
        elif (literal := _literal(arg)) is not None:
            parameters.append(f"{kind} {arg.name}={literal}")
        else:
            parameters.append(f"{kind.rstrip('?')}? {arg.name}=None")
    # Not after a `*`, since PyTorch cannot differentiate by a tensor there.
    extras = registry.extra_types(schema.name).items()
    keywords = (f"{_TYPES.get(kind, kind)}? {name}=None" for name, kind in extras)
    return ", ".join([*reversed(parameters), *keywords])


def _type_of(schema: Schema, arg: ArgumentSchema, symbolic_lists: bool) -> str:
    kind = "Scalar" if arg.type.startswith("Scalar(") else _TYPES.get(arg.type, arg.type)
    has_windows = {"strides", "paddings"} <= {each.name for each in schema.args}
    is_size = not _AXES.search(arg.name) and not (has_windows and arg.name in _WINDOWS)
    if is_size and (kind == "int" or (kind == "int[]" and symbolic_lists)):
        return kind.replace("int", "SymInt")
    if kind == "int[]":
        return f"int[{_native.spatial_rank(schema.name)}]"  # One int then stands for that many.
    return f"{kind}?" if arg.optional else kind


def _literal(arg: ArgumentSchema) -> str | None:
    """None if PyTorch cannot spell the default."""
    if arg.default is None or arg.type == "DataType":
        return None
    is_list = isinstance(arg.default, list | tuple)
    if arg.type == "str[]" or (arg.type == "str" and not re.fullmatch("[ -~]*", arg.default)):
        return None
    for item in arg.default if is_list else [arg.default]:
        if isinstance(item, float) and not math.isfinite(item):
            return None
    return str(arg.default) if isinstance(arg.default, bool) else json.dumps(arg.default)
