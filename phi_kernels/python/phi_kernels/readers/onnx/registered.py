"""Nodes that are registered operators: those of the domain `phi`, and those that a plug-in maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from phi_kernels import registry
from phi_kernels.errors import ArgumentTypeError, UnsupportedError
from phi_kernels.onnx_mappings import MAPPINGS, OUR_DOMAIN, NodeMapping
from phi_kernels.readers.onnx.rules import DTYPES, dtype_name

_INPUT_NAMES = "input_names"
_NUMBERS = (int, float)
# What an attribute of each type, or a member of a list of them, may be in the model.
_MEMBERS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("bool", "int", "int32_t", "int64_t", "IntArray"), (int,)),
    **dict.fromkeys(("float", "double", "Scalar"), _NUMBERS),
    "str": (str,),
    "Place": (str,),
    "DataType": (int, str),
    "Tensor": (np.ndarray,),
}


def mapping_of(domain: str, op_type: str) -> NodeMapping | None:
    if domain == OUR_DOMAIN and op_type in registry.operators():
        return NodeMapping(domain, op_type, op_type)
    return MAPPINGS.get((domain, op_type))


def bind(
    mapping: NodeMapping, inputs: Sequence[str], attributes: Mapping[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The operator's name for each input, and its other arguments and extras.

    Raises UnsupportedError for what the operator lacks, and another Error for a malformed node.
    """
    schema = registry.schema(mapping.op)
    extras = registry.extra_types(mapping.op)
    types = {arg.name: arg.type for arg in schema.args} | dict(extras)
    attributes, names = dict(attributes), mapping.inputs
    if mapping.domain == OUR_DOMAIN and _INPUT_NAMES in attributes.keys() - types.keys():
        names = _converted(_INPUT_NAMES, "str[]", attributes.pop(_INPUT_NAMES))
    names = _names_of_inputs(schema, types, names, len(inputs))
    fed = [name for name, tensor in zip(names, inputs, strict=True) if tensor]
    if unknown := set(fed) - types.keys():
        raise UnsupportedError(f"the input {min(unknown)}")

    given: list[tuple[str, Any]] = []
    for theirs, value in attributes.items():
        name = mapping.attributes.get(theirs, theirs)
        if theirs in mapping.accepts:
            if not any(_is_same(value, harmless) for harmless in mapping.accepts[theirs]):
                raise UnsupportedError(f"{theirs}={value!r:.60}")
        elif name in types:
            given.append((name, _converted(theirs, types[name], value)))
        else:
            raise UnsupportedError(theirs)
    taken = [*fed, *(name for name, _ in given)]
    for name in taken:
        if taken.count(name) > 1 and (types[name] != "Tensor[]" or name in dict(given)):
            raise ArgumentTypeError(f"{name} is given twice")

    values = dict(given)
    values |= {name: value for name, value in mapping.defaults.items() if name not in taken}
    set_extras = {name: values.pop(name) for name in list(values) if name in extras}
    for arg in schema.args:
        if arg.name in values or arg.name in fed or arg.has_default:
            continue
        if not arg.optional and arg.type != "Tensor[]":
            raise ArgumentTypeError(f"{arg.name} is missing")
        values[arg.name] = None if arg.optional else []
    return names, values | registry.without_aliases(mapping.op, set_extras)


def in_our_order(mapping: NodeMapping, outputs: Sequence[str]) -> list[str]:
    """The results that the operator's function returns, and then the intermediate ones."""
    ours = sorted(registry.schema(mapping.op).outputs, key=lambda output: output.intermediate)
    if mapping.outputs is None:
        if len(outputs) > len(ours) and not any(output.is_list for output in ours):
            raise UnsupportedError(f"{len(outputs)} outputs")
        return list(outputs)
    for index, tensor in enumerate(outputs):
        if tensor and not "".join(mapping.outputs[index : index + 1]):
            raise UnsupportedError(f"output number {index}")
    named = dict(zip(mapping.outputs, outputs, strict=False))
    return [named.get(output.name, "") for output in ours]


def with_inputs(op: str, names: Sequence[str], inputs: Sequence[Any]) -> dict[str, Any]:
    """The inputs by keyword. None is an absent one."""
    lists = [arg.name for arg in registry.schema(op).args if arg.type == "Tensor[]"]
    keywords: dict[str, Any] = {}
    for name, tensor in zip(names, inputs, strict=True):
        if tensor is not None and name in lists:
            keywords.setdefault(name, []).append(tensor)
        elif tensor is not None:
            keywords[name] = tensor
    return keywords


def _names_of_inputs(
    schema: registry.Schema, types: Mapping[str, str], names: Sequence[str] | None, count: int
) -> list[str]:
    """A list that is named once takes all the inputs that the other names leave."""
    tensors = [name for name, kind in types.items() if kind.startswith("Tensor")]
    if names is None:
        args = [arg for arg in schema.args if arg.name in tensors]
        lists = [arg for arg in args if arg.type == "Tensor[]"]
        if len(lists) > 1 or (lists and any(arg.optional for arg in args)):
            raise ArgumentTypeError(
                f"its inputs could be read in several ways; name each in {_INPUT_NAMES}"
            )
        names = [arg.name for arg in args] if lists else tensors
    at = [i for i, name in enumerate(names) if types.get(name) == "Tensor[]"]
    if len(at) == 1:
        members = [names[at[0]]] * (count - len(names) + 1)
        names = [*names[: at[0]], *members, *names[at[0] + 1 :]]
    if count > len(names):
        raise UnsupportedError(f"{count} inputs")
    return list(names[:count])


def _converted(name: str, kind: str, value: Any) -> Any:
    """ONNX has no bool, double or dtype attribute. An int, or a tensor, stands for those."""
    member = kind.removesuffix("[]").partition("(")[0]
    is_list = kind.endswith("[]") or kind == "IntArray"
    if isinstance(value, np.ndarray) and member != "Tensor":
        value = value.item() if value.size == 1 and not is_list else value.tolist()
    members = value if is_list and isinstance(value, list) else [value]
    fits = all(isinstance(each, _MEMBERS[member]) for each in members)
    if not fits or (kind == "bool" and value not in (0, 1)):
        shown = " ".join(repr(value).split())
        raise ArgumentTypeError(f"{name} is {shown:.60}; expected {kind}")
    if kind == "DataType" and isinstance(value, int):
        if value not in DTYPES:
            raise UnsupportedError(f"dtype {dtype_name(value)}")
        return DTYPES[value].name
    return bool(value) if kind == "bool" else value


def _is_same(value: Any, harmless: Any) -> bool:
    """The model holds a float in 32 bits."""
    if isinstance(value, list) and isinstance(harmless, list):
        return len(value) == len(harmless) and all(map(_is_same, value, harmless))
    if isinstance(value, float) and isinstance(harmless, _NUMBERS):
        return value == float(np.float32(harmless))
    return isinstance(value, int | str) and value == harmless
