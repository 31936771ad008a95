"""Entries whose calls go to another entry's kernels: by `invoke`, or since they name its kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from phi_codegen.diagnostics import quote
from phi_codegen.spec import Argument, Element, Operator
from phi_codegen.spec.defaults import (
    STRING_PATTERN,
    UnsafeDefaultError,
    parse_default,
    type_mismatch,
)
from phi_codegen.targets.native import cpp

_INVOKE = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL | re.ASCII)
_ITEM = re.compile(rf'(?:{STRING_PATTERN}|\{{[^{{}}]*\}}|[^,"{{])+', re.DOTALL)
_WHOLE_LISTS = ("int[]", "int64_t[]", "IntArray")
# To a C++ type, from those of the specs that lose nothing on the way.
_WIDENINGS = {
    "int64_t": ("int",),
    "double": ("int", "float"),
    "Scalar": ("bool", "int", "int64_t", "float", "double"),
}


class NoCalleeError(ValueError):
    """The message ends the sentence "It gets no dispatch, since"."""


@dataclass(frozen=True)
class Callee:
    op: Operator
    arguments: tuple[str, ...]  # C++ for each of op.args, from the caller's `call` and `args`


def invoked(op: Operator, callable_ops: Mapping[str, Operator]) -> Callee:
    match = _INVOKE.fullmatch(op.invoke or "")
    if not match or ",".join(items := _ITEM.findall(match[2])) != match[2]:
        raise NoCalleeError("its invoke is not one call")
    if not (callee := callable_ops.get(match[1])):
        raise NoCalleeError(f"it invokes {match[1]}, which is no operator that can be called")
    if len(items) > len(callee.args):
        raise NoCalleeError(f"it gives {callee.name} too many arguments")
    if [o.type for o in op.outputs] != [o.type for o in callee.outputs]:
        raise NoCalleeError(f"its outputs are not those of {callee.name}")
    arguments = [
        _passed(op, item.strip(), wanted) for item, wanted in zip(items, callee.args, strict=False)
    ]
    for wanted in callee.args[len(items) :]:
        if not (wanted.default or wanted.optional):
            raise NoCalleeError(f"it gives {callee.name} no {wanted.name}")
        arguments.append(cpp.held_default(wanted))
    return Callee(callee, tuple(arguments))


def sharing_kernel(op: Operator, owner: Operator) -> Callee:
    """The kernel's parameters pair the arguments. The owner's InferMeta is not run."""
    own, theirs = op.kernels[0], owner.kernels[0]
    if cpp.kernel_types(own) != cpp.kernel_types(theirs):
        raise NoCalleeError(f"its kernel has other parameters in {owner.name}")
    sources = {
        wanted.source: op.args.index(given.source)
        for wanted, given in zip(theirs.params, own.params, strict=True)
        if isinstance(given.source, Argument)
    }
    arguments = []
    for wanted in owner.args:
        index = sources.get(wanted, -1)
        if index < 0 and wanted.type.element is Element.PLACE:
            index = cpp.place_arg(op)
        if index >= 0:
            arguments.append(f"CopyArgument(call, {index})")
        elif wanted.type.is_tensor and not wanted.optional:
            raise NoCalleeError(f"its kernel already serves {owner.name}")
        else:
            arguments.append(cpp.held_default(replace(wanted, default=None)))
    return Callee(owner, tuple(arguments))


def _passed(op: Operator, text: str, wanted: Argument) -> str:
    """`text` is an argument, `x.dtype()`, `!flag`, `paddle::none` or a constant."""
    by_name = {arg.name: arg for arg in op.args}
    found = None
    if arg := by_name.get(text):
        found = _converted(op, arg, wanted)
    elif arg := by_name.get(text.removesuffix(".dtype()")):
        if cpp.value_type(arg) == "DenseTensor" and wanted.type.name == "DataType":
            found = f"args.{cpp.name(arg)}.dtype()"
    elif arg := by_name.get(text.removeprefix("!")):
        if arg.type.name == wanted.type.name == "bool":
            found = f"!args.{cpp.name(arg)}"
    elif text == "paddle::none":
        found = cpp.held_default(wanted) if wanted.optional else None
    else:
        found = _constant(text, wanted)
    if found is None:
        raise NoCalleeError(f"its invoke cannot pass {quote(text)} as {wanted.type} {wanted.name}")
    return found


def _converted(op: Operator, arg: Argument, wanted: Argument) -> str | None:
    given, target = f"args.{cpp.name(arg)}", cpp.value_type(wanted)
    if cpp.value_type(arg) == target or (arg.type.name == wanted.type.name == "Tensor[]"):
        return f"CopyArgument(call, {op.args.index(arg)})"
    if arg.type.name in _WIDENINGS.get(target, ()) or arg.type.name == wanted.type.name == "Tensor":
        return None if arg.optional else f"{target}({given})"
    if cpp.value_type(arg) == "Scalar" and target == "double":
        return f"{given}.to<double>()"
    if arg.type.name in _WHOLE_LISTS and wanted.type.name in _WHOLE_LISTS[1:]:
        return f"{target}(std::vector<int64_t>({given}.begin(), {given}.end()))"
    return None


def _constant(text: str, wanted: Argument) -> str | None:
    try:
        default = parse_default(text, wanted.type)
    except UnsafeDefaultError:
        return None
    given = replace(wanted, default=default)
    is_known = not type_mismatch(default, wanted.type) and cpp.default_value(given) is not None
    return cpp.held_default(given) if is_known else None
