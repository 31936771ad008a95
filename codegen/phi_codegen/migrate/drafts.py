"""Spec entries for an operator that the YAML lacks, drafted from its OpMaker."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from phi_codegen.migrate.backends import Backend
from phi_codegen.migrate.binding.binder import GRAD, declared_extras, forward_name
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.names import snake_case
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.text.source import readable
from phi_codegen.spec import TYPES, Role, SpecType
from phi_codegen.spec.defaults import UnsafeDefaultError, parse_default, type_mismatch
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.spec.types import cpp_input, cpp_output

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
Named = list[tuple[Declared, Slot]]


@dataclass(frozen=True)
class Draft:
    yaml: str  # one document for each spec file, under a comment that names the file
    binding: Binding


def draft_for(op: str, backend: Backend, makers: OpMakers) -> Draft | None:
    forward = forward_name(op)
    declared = makers.of(forward)
    ordinary = sorted(
        (d for d in declared if "AsExtra" not in d.marks), key=lambda d: list(Role).index(d.role)
    )
    if not ordinary or op not in (forward, forward + "_grad") or not all(map(_type_of, ordinary)):
        return None
    named = _with_slots(ordinary)
    documents = {"ops.yaml": {"op": forward, **_entry(forward, named)}}
    compat = _compat_entry(forward, named, declared)
    if op != forward:
        entry = documents["ops.yaml"]
        signature = f"{forward} {entry['args']} -> {entry['output']}"
        named = _with_slots(_gradient_of(ordinary))
        documents["backward.yaml"] = {"backward_op": op, "forward": signature, **_entry(op, named)}
        entry["backward"] = compat["backward"] = op
    documents["op_compat.yaml"] = compat
    text = "---\n".join(
        f"# {file}\n"
        + yaml.dump([entry], Dumper=_DUMPER, sort_keys=False, width=10**6, allow_unicode=True)
        for file, entry in documents.items()
    )
    binding = Binding(op, op, backend, tuple(slot for _, slot in named))
    binding.names = {(each.role, each.name): slot for each, slot in named}
    binding.extras = {extra.name: extra for extra in declared_extras(declared)}
    return Draft(text, binding)


def _type_of(declared: Declared) -> SpecType | None:
    if declared.role is Role.ATTRIBUTE:
        return spec_type_of(declared.type)
    return TYPES["Tensor[]" if "AsDuplicable" in declared.marks else "Tensor"]


def _gradient_of(ordinary: Sequence[Declared]) -> list[Declared]:
    """All that a gradient could use. Its reviewer strikes out what it does not."""
    inputs, attributes, outputs = ([d for d in ordinary if d.role is role] for role in Role)
    results = [d for d in outputs if "AsIntermediate" not in d.marks]
    return [
        *(Declared(Role.INPUT, d.name, "", None, d.marks) for d in (*inputs, *outputs)),
        *(Declared(Role.INPUT, d.name + GRAD, "", None, d.marks) for d in results),
        *attributes,
        *(Declared(Role.OUTPUT, d.name + GRAD, "", None, d.marks) for d in inputs),
    ]


def _with_slots(declared: Sequence[Declared]) -> Named:
    named: Named = []
    for each in declared:
        spec_type, name = _type_of(each), snake_case(each.name)
        assert spec_type is not None
        while name in RESERVED_NAMES or any(name == slot.name for _, slot in named):
            name += "_"
        optional = each.role is Role.INPUT and "AsDispensable" in each.marks
        cpp_type = {
            Role.INPUT: cpp_input("DenseTensor", is_list=spec_type.is_list, optional=optional),
            Role.ATTRIBUTE: spec_type.cpp_parameter,
            Role.OUTPUT: cpp_output("DenseTensor", is_list=spec_type.is_list),
        }[each.role]
        named.append((each, Slot(name, cpp_type, each.role, spec_type, optional)))
    return named


def _with_default(declared: Declared, spec_type: SpecType, name: str, equals: str) -> str:
    text = " ".join(readable(declared.default or "").split())
    text = re.sub(
        r"^(?:std::)?vector<.*?>\s*(?:\((.*)\)|(\{.*\}))$", lambda m: m[1] or m[2] or "{}", text
    )
    try:
        is_valid = bool(text) and not type_mismatch(parse_default(text, spec_type), spec_type)
    except UnsafeDefaultError:
        is_valid = False
    return f"{spec_type} {name}" + (equals + text if is_valid else "")


def _entry(op: str, named: Named) -> dict[str, object]:
    arguments = [
        _with_default(d, s.type, s.name, "=") for d, s in named if s.role is not Role.OUTPUT
    ]
    outputs = [(d, slot) for d, slot in named if slot.role is Role.OUTPUT]
    entry: dict[str, object] = {
        "args": f"({', '.join(arguments)})",
        "output": ", ".join(f"{slot.type}({slot.name})" for _, slot in outputs),
        "infer_meta": {"func": "".join(word.capitalize() for word in op.split("_")) + "InferMeta"},
        "kernel": {"func": op},
    }
    if optional := [slot.name for _, slot in named if slot.optional]:
        entry["optional"] = ", ".join(optional)
    if intermediate := [s.name for d, s in outputs if "AsIntermediate" in d.marks]:
        entry["intermediate"] = ", ".join(intermediate)
    return entry


def _compat_entry(op: str, named: Named, declared: Sequence[Declared]) -> dict[str, object]:
    entry: dict[str, object] = {"op": op}
    for role, key in zip(Role, ("inputs", "attrs", "outputs"), strict=True):
        if renamed := {s.name: d.name for d, s in named if s.role is role and s.name != d.name}:
            entry[key] = renamed
    extra: dict[str, list[str]] = {}
    for each in declared:
        if "AsExtra" in each.marks and (spec_type := _type_of(each)):
            is_attribute = each.role is Role.ATTRIBUTE
            item = _with_default(each, spec_type, each.name, " = ") if is_attribute else each.name
            extra.setdefault("attrs" if is_attribute else f"{each.role}s", []).append(item)
    return entry | ({"extra": extra} if extra else {})
