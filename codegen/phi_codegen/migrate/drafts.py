"""Spec entries for an operator that the YAML lacks, drafted from what registers it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import yaml

from phi_codegen.migrate.backends import Backend
from phi_codegen.migrate.binding.binder import declared_extras
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.names import snake_case
from phi_codegen.migrate.dispatch import dispatch_keys
from phi_codegen.migrate.legacy.gradients import (
    Gradient,
    default_gradient,
    forward_of,
    gradient_of,
    is_shared,
)
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.text.source import readable
from phi_codegen.migrate.text.tokens import on_one_line
from phi_codegen.spec import TYPES, Element, Extra, Role, SpecType
from phi_codegen.spec.defaults import UnsafeDefaultError, parse_default, type_mismatch
from phi_codegen.spec.model import Default
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.spec.types import cpp_input, cpp_output

OPS, BACKWARD, COMPAT = "ops.yaml", "backward.yaml", "op_compat.yaml"
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_EXTRA = frozenset({"AsExtra"})
_WRAPPED = re.compile(
    r"(?:static_cast<(?P<cast>\w+)>|(?:std::)?(?:string|vector<.*?>))\s*"
    r"(?:\((?P<called>.*)\)|(?P<braced>\{.*\}))"
)
Named = list[tuple[Declared, Slot]]
Entry = dict[str, object]


@dataclass(frozen=True)
class Signature:
    """A legacy operator's names, in the order of its kernel's parameters."""

    op: str
    kernel: str
    named: Named


@dataclass(frozen=True)
class Draft:
    """It describes the forward operator and its gradient together, whichever of them is bound."""

    entries: Mapping[str, Entry]  # by spec file
    signatures: tuple[Signature, ...]  # the forward one first
    binding: Binding

    @property
    def yaml(self) -> str:
        """One document for each spec file, under a comment that names the file."""
        return "---\n".join(f"# {file}\n{as_yaml(entry)}" for file, entry in self.entries.items())


@dataclass(frozen=True)
class Choices:
    """What the sources around an OpMaker decide."""

    prefix: str = ""  # for an operator whose own name belongs to another
    listed_extras: Mapping[str, Extra] = field(default_factory=dict)  # in op_compat
    # What the kernels must get as parameters, be it an extra or unknown to the gradient maker.
    needed: Collection[str] = ()
    needed_by_gradient: Collection[str] = ()


def as_yaml(entry: Entry) -> str:
    return yaml.dump([entry], Dumper=_DUMPER, sort_keys=False, width=10**6, allow_unicode=True)


def drafted_forward(op: str, makers: OpMakers) -> str | None:
    """The operator whose OpMaker a draft for `op` starts from."""
    if makers.of(op):
        return op
    usual = op.removesuffix("_grad")
    is_unregistered = makers.of(usual) and not makers.listed(op) and not gradient_of(usual, makers)
    return usual if is_unregistered else forward_of(op, makers)


def draft_for(
    op: str, backend: Backend, makers: OpMakers, choices: Choices | None = None
) -> Draft | None:
    forward, choices = drafted_forward(op, makers), choices or Choices()
    if forward is None:
        return None
    declared = makers.of(forward)
    declared += tuple(
        Declared(
            Role.ATTRIBUTE, name, e.type.cpp_value, e.default.text if e.default else None, _EXTRA
        )
        for name, e in choices.listed_extras.items()
        if all(each.name != name for each in declared)
    )
    ordinary = [d for d in declared if _type_of(d) and not _stays_extra(d, choices)]
    ordinary.sort(key=lambda d: list(Role).index(d.role))
    first = Signature(
        forward, choices.prefix + forward, _with_slots([(d, d.name) for d in ordinary])
    )
    entries = {OPS: {"op": first.kernel, **_entry(first, makers)}}
    compat = _compat_entry(first, [d for d in declared if d not in ordinary])
    signatures = [first]
    gradient = gradient_of(forward, makers) or (
        default_gradient(forward, declared) if op != forward else None
    )
    # An operator with an OpMaker of its own gets a draft of its own.
    if gradient and not makers.of(gradient.op) and not is_shared(gradient, forward, makers):
        second = Signature(
            gradient.op, first.kernel + "_grad", _gradient_slots(gradient, first, choices)
        )
        if any(slot.role is Role.OUTPUT for _, slot in second.named):
            signatures.append(second)
            quoted = f"{first.kernel} {entries[OPS]['args']} -> {entries[OPS]['output']}"
            entries[BACKWARD] = {"backward_op": second.kernel, "forward": quoted}
            entries[BACKWARD] |= _entry(second, makers)
            entries[OPS]["backward"], compat["backward"] = second.kernel, _with_old_name(second)
    own = next((each for each in signatures if each.op == op), None)
    if own is None:
        return None
    slots = tuple(slot for _, slot in own.named)
    binding = Binding(op, own.kernel, backend, slots, own.kernel, is_drafted=True)
    binding.names = {(each.role, each.name): slot for each, slot in own.named}
    binding.extras = {extra.name: extra for extra in declared_extras(declared)}
    binding.declared = frozenset((d.role, d.name) for d in declared if not _stays_extra(d, choices))
    return Draft({**entries, COMPAT: compat}, tuple(signatures), binding)


def _stays_extra(declared: Declared, choices: Choices) -> bool:
    """No context carries an output, so an extra output is always a parameter."""
    is_needed = declared.name in (*choices.needed, *choices.needed_by_gradient)
    return _is_extra(declared, choices) and not is_needed and declared.role is not Role.OUTPUT


def _is_extra(declared: Declared, choices: Choices) -> bool:
    return "AsExtra" in declared.marks or declared.name in choices.listed_extras


def _type_of(declared: Declared) -> SpecType | None:
    if declared.role is Role.ATTRIBUTE:
        return spec_type_of(declared.type)
    return TYPES["Tensor[]" if "AsDuplicable" in declared.marks else "Tensor"]


def _gradient_slots(gradient: Gradient, forward: Signature, choices: Choices) -> Named:
    """In the specs a gradient's tensors are named after the forward ones that they come from."""
    slots = dict(forward.named)
    listed = [
        (each, slot.name)
        for each, slot in forward.named
        if each.role is Role.ATTRIBUTE
        and (gradient.attributes is None or each.name in gradient.attributes)
        and (not _is_extra(each, choices) or each.name in choices.needed_by_gradient)
    ]
    # A tensor that was not handed over read as null, and so does an optional one that is absent.
    known = {(each.role, each.name) for each in gradient.tensors}
    unseen = [
        replace(each, is_conditional=True)
        for each in default_gradient(forward.op, list(slots)).tensors
        if each.name in choices.needed_by_gradient and (each.role, each.name) not in known
    ]
    for handed in (each for each in (*gradient.tensors, *unseen) if each.origin in slots):
        marks = handed.origin.marks - {"AsIntermediate"}
        marks |= {"AsDispensable"} if handed.is_conditional else set()
        name = slots[handed.origin].name + "_grad" * handed.is_gradient
        if all((other.role, taken) != (handed.role, name) for other, taken in listed):
            listed.append((Declared(handed.role, handed.name, "", None, marks), name))
    return _with_slots(sorted(listed, key=lambda item: list(Role).index(item[0].role)))


def _with_slots(declared: Sequence[tuple[Declared, str]]) -> Named:
    named: Named = []
    for each, wanted in declared:
        spec_type, name = _type_of(each), snake_case(wanted)
        assert spec_type is not None
        while name in RESERVED_NAMES or any(name == slot.name for _, slot in named):
            name += "_"
        optional = each.role is Role.INPUT and bool(each.marks & {"AsDispensable", "AsExtra"})
        named.append((each, new_slot(name, each.role, spec_type, optional=optional)))
    return named


def new_slot(name: str, role: Role, spec_type: SpecType, *, optional: bool = False) -> Slot:
    cpp_type = {
        Role.INPUT: cpp_input("DenseTensor", is_list=spec_type.is_list, optional=optional),
        Role.ATTRIBUTE: spec_type.cpp_parameter,
        Role.OUTPUT: cpp_output("DenseTensor", is_list=spec_type.is_list),
    }[role]
    return Slot(name, cpp_type, role, spec_type, optional and role is Role.INPUT)


def unwrapped(written: str, spec_type: SpecType) -> str:
    """What SetDefault was given, without the casts and constructors that only name its type."""
    text = readable(on_one_line(written))
    while wrapped := _WRAPPED.fullmatch(text):
        inner = wrapped["called"] or wrapped["braced"] or ("{}" if spec_type.is_list else '""')
        if re.search(r"int|long", wrapped["cast"] or "") and spec_type.element is Element.FLOAT:
            break  # It may cut off a fraction.
        text = inner.strip()
    return text


def spec_default(text: str, spec_type: SpecType) -> Default | None:
    try:
        default = parse_default(text, spec_type)
    except UnsafeDefaultError:
        return None
    return None if type_mismatch(default, spec_type) else default


def _with_default(declared: Declared, spec_type: SpecType, name: str, equals: str) -> str:
    default = spec_default(unwrapped(declared.default or "", spec_type), spec_type)
    return f"{spec_type} {name}" + (equals + default.text if default else "")


def _entry(signature: Signature, makers: OpMakers) -> Entry:
    op, kernel, named = signature.op, signature.kernel, signature.named
    arguments = [
        _with_default(d, s.type, s.name, "=") for d, s in named if s.role is not Role.OUTPUT
    ]
    inputs = {d.name: slot.name for d, slot in named if slot.role is Role.INPUT}
    outputs = [(d, slot) for d, slot in named if slot.role is Role.OUTPUT]
    data_type, data_transform = dispatch_keys(op, makers, named)
    shape_only = (n for (n,) in makers.inferred(op, "DECLARE_NO_NEED_BUFFER_VARS_INFERER") if n)
    entry: Entry = {
        "args": f"({', '.join(arguments)})",
        "output": ", ".join(f"{slot.type}({slot.name})" for _, slot in outputs),
        "infer_meta": {"func": "".join(map(str.capitalize, kernel.split("_"))) + "InferMeta"},
        "kernel": {"func": kernel} | ({"data_type": data_type} if data_type else {}),
        "data_transform": data_transform,
        "optional": ", ".join(
            slot.name for d, slot in named if slot.optional or _is_optional_output(d)
        ),
        "intermediate": ", ".join(s.name for d, s in outputs if "AsIntermediate" in d.marks),
        "inplace": ", ".join(f"({a} -> {b})" for a, b in in_place_pairs(signature, makers)),
        "no_need_buffer": ", ".join(inputs[name] for name in shape_only if name in inputs),
    }
    return {key: value or None for key, value in entry.items() if value or key == "output"}


def _is_optional_output(declared: Declared) -> bool:
    return declared.role is Role.OUTPUT and "AsDispensable" in declared.marks


def in_place_pairs(signature: Signature, makers: OpMakers) -> list[tuple[str, str]]:
    """The pairs that the operator declares, and those that fluid marks only by name.

    `ParamOut` is the new value of `Param`, and callers pass one variable as both.
    """
    inputs, _, outputs = (
        {d.name: (d, slot) for d, slot in signature.named if d.role is role} for role in Role
    )
    pairs = [
        (pair[0] or "", pair[1] or "")
        for pair in makers.inferred(signature.op, "DECLARE_INPLACE_OP_INFERER")
        if len(pair) == 2
    ]
    pairs += [
        (name.removesuffix(suffix), name)
        for name, (output, _) in outputs.items()
        for suffix in ("Out", "_out")
        if "AsIntermediate" not in output.marks
    ]
    targets = {
        outputs[new][1].name: inputs[old][1].name
        for old, new in reversed(pairs)
        if old in inputs and new in outputs and inputs[old][1].type is outputs[new][1].type
    }
    return [(targets[slot.name], slot.name) for _, slot in outputs.values() if slot.name in targets]


def _with_old_name(signature: Signature) -> str:
    return signature.kernel + (f" ({signature.op})" if signature.op != signature.kernel else "")


def legacy_names(named: Sequence[tuple[str, Slot]]) -> Entry:
    """The keys of op_compat for the parameters that had another name."""
    return {
        key: renamed
        for role, key in zip(Role, ("inputs", "attrs", "outputs"), strict=True)
        if (renamed := {s.name: old for old, s in named if s.role is role and s.name != old})
    }


def _compat_entry(signature: Signature, others: Sequence[Declared]) -> Entry:
    entry: Entry = {"op": _with_old_name(signature)}
    entry |= legacy_names([(declared.name, slot) for declared, slot in signature.named])
    extra: dict[str, list[str]] = {}
    for each in others:
        if spec_type := _type_of(each):
            is_attribute = each.role is Role.ATTRIBUTE
            item = _with_default(each, spec_type, each.name, " = ") if is_attribute else each.name
            extra.setdefault("attrs" if is_attribute else f"{each.role}s", []).append(item)
    return entry | ({"extra": extra} if extra else {})
