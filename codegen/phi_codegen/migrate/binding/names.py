"""Which legacy name is which parameter."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from phi_codegen.drift.ambiguity import are_crossed, points_elsewhere
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding, Key, Slot
from phi_codegen.migrate.legacy.arg_mappings import Slots
from phi_codegen.migrate.legacy.op_makers import Declared
from phi_codegen.spec import Element, Role

# Renamings that hold for every operator that has the new name and lacks the old one.
_CONVENTIONS = {"ksize": "kernel_size", "output": "out", "outputgrad": "outgrad"}
_LATER_ELEMENTS = {
    Element.INT: (Element.SCALAR, Element.DATA_TYPE),
    Element.FLOAT: (Element.SCALAR,),
}


def snake_case(legacy_name: str) -> str:
    """`SavedMean` gives saved_mean, and `Out@GRAD` gives out_grad."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", legacy_name.replace("@GRAD", "_grad"))
    return re.sub(r"\W|^(?=\d)", "_", spaced, flags=re.ASCII).lower()


def _folded(name: str) -> str:
    return re.sub(r"[_@]", "", name).lower()


def same_spelling(name: str, slots: Iterable[Slot]) -> Slot | None:
    by_name = {_folded(slot.name): slot for slot in slots}
    return by_name.get(_folded(name)) or by_name.get(_folded(_CONVENTIONS.get(_folded(name), "")))


def pair_in_order(
    binding: Binding,
    role: Role,
    listed: Slots,
    tensors: Collection[str],
    renamed: Mapping[Key, str],
    declared: Sequence[Declared] = (),
) -> None:
    """Pairs a list of legacy names with the parameters of one role.

    The list may be of another year than the specs, so order counts only where the names that match
    by spelling or by op_compat confirm it. `declared` is given if the list is an OpMaker's.
    """
    slots = [slot for slot in binding.slots if slot.role is role]
    by_name = [_named(choices, role, slots, renamed) for choices in listed]
    aligned = len(listed) == len(slots)
    for index, choices in enumerate(listed):
        slot = by_name[index]
        if aligned and slot is None and slots[index] not in by_name:
            rivals = [f"'{each.name}'" for each in _rivals(index, listed, slots, by_name, declared)]
            if role is Role.ATTRIBUTE and binding.extras.keys() >= set(choices):
                rivals = [f"'{slots[index].name}'", "the extra of that name"]
            if rivals:
                reason = f"it could be {' or '.join(rivals)}; say which in op_compat"
                binding.doubts.update({(role, name): reason for name in choices})
                continue
            slot = slots[index]
        if slot is None:
            continue
        if aligned and slot is not slots[index] and slot.cpp_type == slots[index].cpp_type:
            reason = (
                f"by name it is '{slot.name}', by position '{slots[index].name}'; "
                "say which in op_compat"
            )
            if not any((role, name) in renamed for name in choices):
                binding.doubts.update({(role, name): reason for name in choices})
                continue
        _assign(binding, role, choices, slot, tensors)


def _rivals(
    index: int,
    listed: Slots,
    slots: Sequence[Slot],
    by_name: Sequence[Slot | None],
    declared: Sequence[Declared],
) -> list[Slot]:
    """The parameters that a name could be, unless its position settles that."""
    name, own = listed[index][0], slots[index]
    is_reordered = any(
        named not in (None, slot) for named, slot in zip(by_name, slots, strict=True)
    )

    def is_rival(slot: Slot, other_name: str) -> bool:
        if points_elsewhere(name, own.name, slot.name):
            return True
        if points_elsewhere(other_name, slot.name, own.name):
            return True
        if are_crossed((name, other_name), (own.name, slot.name)):
            return True
        if points_elsewhere(name, slot.name, own.name):
            return False  # Name and position agree.
        if points_elsewhere(other_name, own.name, slot.name):
            return False  # They agree on the other one.
        # An argument mapping lists a kernel's parameters. An OpMaker's order may be its own.
        return is_reordered or (
            bool(declared) and (_fits(declared[index], slot) or not _fits(declared[index], own))
        )

    rivals = [
        slot
        for slot, choices in zip(slots, listed, strict=True)
        if slot is not own and slot not in by_name and is_rival(slot, choices[0])
    ]
    return sorted([own, *rivals], key=slots.index) if rivals else []


def _fits(declared: Declared, slot: Slot) -> bool:
    if declared.role is not Role.ATTRIBUTE:
        is_optional = declared.role is Role.INPUT and "AsDispensable" in declared.marks
        return ("AsDuplicable" in declared.marks, is_optional) == (slot.type.is_list, slot.optional)
    legacy = spec_type_of(declared.type)
    if legacy is None:
        return True
    elements = _LATER_ELEMENTS.get(legacy.element, ())
    return legacy.is_list == slot.type.is_list and slot.type.element in (legacy.element, *elements)


def _named(
    choices: Sequence[str], role: Role, slots: Sequence[Slot], renamed: Mapping[Key, str]
) -> Slot | None:
    for name in choices:
        if slot := same_spelling(renamed.get((role, name), name), slots):
            return slot
    return None


def _assign(
    binding: Binding, role: Role, choices: Sequence[str], slot: Slot, tensors: Collection[str]
) -> None:
    if role is Role.ATTRIBUTE:
        binding.carriers.update({name: slot for name in choices if name in tensors})
        choices = [name for name in choices if name not in tensors]
    for name in choices:
        if len(choices) == 1:
            binding.names.setdefault((role, name), slot)
        else:
            reason = f"{' and '.join(choices)} all arrive as '{slot.name}'; read that instead"
            binding.doubts[role, name] = reason


def find_slot(binding: Binding, role: Role, name: str) -> Slot | None:
    """The parameter for a legacy name, falling back on a free one of the same spelling."""
    key = (role, name)
    if key not in binding.names and key not in binding.doubts:
        slot = same_spelling(name, (slot for slot in binding.slots if slot.role is role))
        if slot and slot not in binding.names.values():
            binding.names[key] = slot
    return binding.names.get(key)
