"""An operator's entries in the specs, each with the legacy names of its parameters."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import yaml

from phi_codegen.migrate.backends import CPU
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.names import snake_case
from phi_codegen.migrate.drafts import (
    BACKWARD,
    COMPAT,
    OPS,
    Signature,
    in_place_pairs,
    legacy_names,
    new_slot,
    spec_default,
    unwrapped,
)
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.gradients import Gradient, Handed
from phi_codegen.migrate.legacy.op_makers import Declared
from phi_codegen.migrate.plugin.definitions import Definition
from phi_codegen.migrate.plugin.dtype_codes import NAMES, holds_dtype
from phi_codegen.spec import TYPES, Element, Role, SpecType, kernel_function_name
from phi_codegen.spec.signatures import RESERVED_NAMES

_LIMIT = re.compile(r"-?std::numeric_limits<\w+>::\w+\(\)")
_TAKEN = {*RESERVED_NAMES, *keyword.kwlist, "ctx", "args", "call", "options"}


@dataclass(eq=False)
class Entry:
    binding: Binding
    key: Slot  # whose dtype picks the kernel
    defaults: dict[Slot, str] = field(default_factory=dict)
    optional_outputs: list[Slot] = field(default_factory=list)
    intermediate: list[Slot] = field(default_factory=list)
    inplace: list[tuple[str, str]] = field(default_factory=list)
    # Outputs that the legacy operator had and its kernel never wrote.
    idle_outputs: set[str] = field(default_factory=set)
    forward: Entry | None = None
    doc: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.binding.kernel

    @property
    def infer_meta(self) -> str:
        return kernel_function_name(self.name).removesuffix("Kernel") + "InferMeta"

    def slots(self, *roles: Role) -> list[Slot]:
        return [slot for slot in self.binding.slots if slot.role in roles]

    def slot(self, role: Role, legacy_name: str) -> Slot | None:
        return self.binding.names.get((role, legacy_name))

    def primal(self, gradient: Slot) -> Slot | None:
        """The input of which an output is the gradient, if this entry takes it."""
        inputs = self.slots(Role.INPUT) if self.forward else []
        return next((slot for slot in inputs if f"{slot.name}_grad" == gradient.name), None)


def is_read(name: str, code: str) -> bool:
    """Whether the code takes more from its context under this name than whether it is there."""
    plain = name.removesuffix("@GRAD")
    written = rf'[\w:]*GradVarName\(\s*"{re.escape(plain)}"' if plain != name else "(?!)"
    readers = r"\b(?:Attr|Get|(?:Multi)?(?:In|Out)put(?:Var)?|GetInputs?Dim|ShareDim)"
    return bool(re.search(rf'{readers}(?:<[^;()]*>)?\(\s*(?:"{re.escape(name)}"|{written})', code))


def forward_entry(definition: Definition, declared: Sequence[Declared], code: str) -> Entry:
    """`code` is that of its kernels and InferShape. An extra that they read becomes an argument."""
    names: dict[tuple[Role, str], Slot] = {}
    kept = [each for each in declared if "AsExtra" not in each.marks or is_read(each.name, code)]
    for each in sorted(kept, key=lambda each: list(Role).index(each.role)):
        name = snake_case(each.name).lstrip("_")
        while name in _TAKEN or any(name == slot.name for slot in names.values()):
            name += "_out" if each.role is Role.OUTPUT else "_"
        is_optional = "AsDispensable" in each.marks
        slot = new_slot(name, each.role, _type_of(each, code), optional=is_optional)
        names.setdefault((each.role, each.name), slot)
    binding = Binding(definition.name, definition.name, CPU, tuple(names.values()), definition.name)
    binding.names = names
    entry = Entry(binding, _key(binding, definition), doc=definition.summary())
    for each in kept:
        slot = names[each.role, each.name]
        if each.default is not None and (default := _default(each.default, slot.type)):
            entry.defaults[slot] = default
        elif each.default is not None:
            entry.notes.append(f"{slot.name} has no default, since a spec cannot hold its C++")
        if each.role is Role.OUTPUT and "AsIntermediate" in each.marks:
            entry.intermediate.append(slot)
        if each.role is Role.OUTPUT and "AsDispensable" in each.marks and not slot.type.is_list:
            entry.optional_outputs.append(slot)
    if not entry.slots(Role.OUTPUT):
        raise UnprovenError("its OpMaker declares no output, and a custom operator needs one")
    if entry.intermediate == entry.slots(Role.OUTPUT):
        entry.intermediate = []
    named = [(each, names[each.role, each.name]) for each in kept]
    entry.inplace = in_place_pairs(Signature(entry.name, entry.name, named), definition.makers)
    return entry


def gradient_entry(
    forward: Entry, gradient: Gradient, definition: Definition | None, code: str
) -> Entry:
    """`code` is that of the gradient's kernels; an output that they do not write is left out."""
    sources = forward.binding.names
    names: dict[tuple[Role, str], Slot] = {}

    def add(role: Role) -> None:
        def order(tensor: Handed) -> tuple[bool, int]:
            return tensor.is_gradient, list(sources).index((tensor.origin.role, tensor.origin.name))

        own = [
            t
            for t in gradient.tensors
            if t.role is role and (t.origin.role, t.origin.name) in sources
        ]
        for tensor in sorted(own, key=order):
            source, is_used = (
                sources[tensor.origin.role, tensor.origin.name],
                is_read(tensor.name, code),
            )
            is_idle = tensor.is_gradient and source in forward.intermediate and not is_used
            if not is_idle and (role is Role.INPUT or (tensor.is_gradient and is_used)):
                is_optional = source.optional or source in forward.optional_outputs
                name = source.name + "_grad" * tensor.is_gradient
                names[role, tensor.name] = new_slot(name, role, source.type, optional=is_optional)

    add(Role.INPUT)
    for (role, name), slot in sources.items():
        if role is Role.ATTRIBUTE and (gradient.attributes is None or name in gradient.attributes):
            names[role, name] = slot
    add(Role.OUTPUT)
    name, slots = f"{forward.name}_grad", tuple(dict.fromkeys(names.values()))
    if not any(slot.role is Role.OUTPUT for slot in slots):
        raise UnprovenError("its kernel writes no input's gradient")
    binding = Binding(gradient.op, name, CPU, slots, name, names=names)
    binding.facts = {
        (str(role), key): "false"
        for role, key in forward.binding.names
        if role is not Role.ATTRIBUTE and (role, key) not in names
    }
    idle = {
        t.name for t in gradient.tensors if t.role is Role.OUTPUT and (t.role, t.name) not in names
    }
    entry = Entry(binding, _key(binding, definition), idle_outputs=idle, forward=forward)
    optional = {
        f"{slot.name}_grad" for slot in sources.values() if slot.optional and not slot.type.is_list
    }
    entry.optional_outputs = [slot for slot in entry.slots(Role.OUTPUT) if slot.name in optional]
    return entry


def _type_of(declared: Declared, code: str) -> SpecType:
    if declared.role is not Role.ATTRIBUTE:
        return TYPES["Tensor[]" if "AsDuplicable" in declared.marks else "Tensor"]
    if declared.type == "int" and holds_dtype(declared.name, declared.default, code):
        return TYPES["DataType"]
    if spec_type := spec_type_of(declared.type):
        return spec_type
    raise UnprovenError(f"a spec has no type for the attribute {declared.name}, a {declared.type}")


def _default(written: str, spec_type: SpecType) -> str | None:
    text = unwrapped(written, spec_type)
    if spec_type.element is Element.DATA_TYPE:
        name = NAMES.get(text.rpartition("::")[2])
        return name and f"DataType::{name}"
    if spec_type.name == "bool" and text in ("0", "1"):
        return str(text == "1").lower()
    default = spec_default(text, spec_type)
    return text if default and (default.value is not None or _LIMIT.fullmatch(text)) else None


def _key(binding: Binding, definition: Definition | None) -> Slot:
    usable = [
        slot
        for slot in binding.slots
        if (slot.role is Role.INPUT and not slot.optional) or slot.type.element is Element.DATA_TYPE
    ]
    sources = definition.dtype_sources() if definition else None
    if sources is not None:
        named = (binding.names.get((role, name)) for name in sources for role in Role)
        usable = [slot for slot in named if slot and slot in usable]
    if not usable:
        raise UnprovenError(
            "no required input or dtype attribute picks its kernel; "
            "name one in GetExpectedKernelType"
        )
    return usable[0]


def _listed(slots: Iterable[Slot]) -> str:
    return ", ".join(slot.name for slot in slots)


def _signature(entry: Entry, *, with_defaults: bool) -> tuple[str, str]:
    defaults = entry.defaults if with_defaults else {}
    arguments = [
        f"{slot.type} {slot.name}" + (f"={defaults[slot]}" if slot in defaults else "")
        for slot in entry.slots(Role.INPUT, Role.ATTRIBUTE)
    ]
    outputs = [f"{slot.type}({slot.name})" for slot in entry.slots(Role.OUTPUT)]
    return f"({', '.join(arguments)})", ", ".join(outputs)


def _fields(entry: Entry) -> dict[str, object]:
    arguments, outputs = _signature(entry, with_defaults=True)
    optional = [*(slot for slot in entry.binding.slots if slot.optional), *entry.optional_outputs]
    fields = {
        "args": arguments,
        "output": outputs,
        "infer_meta": {"func": entry.infer_meta},
        "kernel": {"func": entry.name, "data_type": entry.key.name},
        "optional": _listed(optional),
        "intermediate": _listed(entry.intermediate),
        "inplace": ", ".join(f"({x} -> {out})" for x, out in entry.inplace),
    }
    return {key: value for key, value in fields.items() if value}


def spec_files(forward: Entry, gradient: Entry | None) -> dict[str, str]:
    """What the operator adds to each file."""
    own = {"op": forward.name, **({"doc": forward.doc} if forward.doc else {}), **_fields(forward)}
    renamed = legacy_names([(old, slot) for (_, old), slot in forward.binding.names.items()])
    documents: dict[str, dict[str, object]] = {OPS: own, COMPAT: {"op": forward.name, **renamed}}
    if gradient:
        own["backward"] = gradient.name
        quoted = "{} {} -> {}".format(forward.name, *_signature(forward, with_defaults=False))
        documents[BACKWARD] = {
            "backward_op": gradient.name,
            "forward": quoted,
            **_fields(gradient),
        }
    return {
        name: yaml.safe_dump([fields], sort_keys=False, width=96, allow_unicode=True)
        for name, fields in documents.items()
    }
