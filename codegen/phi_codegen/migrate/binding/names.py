"""Which legacy name is which parameter."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from phi_codegen.migrate.binding.model import Binding, Key, Slot
from phi_codegen.migrate.legacy.arg_mappings import Slots
from phi_codegen.spec import Role

# Renamings that hold for every operator that has the new name and lacks the old one.
_CONVENTIONS = {"ksize": "kernel_size", "output": "out", "outputgrad": "outgrad"}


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
) -> None:
    """Pairs a list of legacy names with the parameters of one role.

    The list may be of another year than the specs, so order counts only where the names that match
    by spelling or by op_compat confirm it.
    """
    slots = [slot for slot in binding.slots if slot.role is role]
    by_name = [_named(choices, role, slots, renamed) for choices in listed]
    aligned = len(listed) == len(slots)
    for index, choices in enumerate(listed):
        slot = by_name[index]
        if aligned and slot is None and slots[index] not in by_name:
            before = [other for other in by_name[:index] if other]
            if all(slots.index(other) < index for other in before) or by_name.count(None) == 1:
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
