"""Carries over what an operator's class decides before its kernel runs.

In Paddle the class stays and still picks the kernel. But for a PHI kernel the registration decides
where each input is put, and Paddle's C++ API reads both from the spec.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from phi_codegen.migrate.backends import CPU, GPU, ONEDNN
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.kernel_types import (
    CHOOSER,
    TRANSFORMER,
    read_choice,
    read_transform,
)
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.legacy.outline import Function
from phi_codegen.spec import Role


@dataclass
class Dispatch:
    unmoved: list[int] = field(default_factory=list)  # the inputs that stay on their own device
    todo: list[Todo] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _override(op: str, makers: OpMakers, name: str) -> Function | None:
    own = makers.listed(op)[:1]
    return makers.member(op, own[0].class_name, name) if own else None


def dispatch_keys(
    op: str, makers: OpMakers, named: Sequence[tuple[Declared, Slot]]
) -> tuple[str | None, dict[str, str]]:
    """A draft's `data_type` and `data_transform`. `dispatch_of` reports what they cannot say."""
    data_type, transforms = None, dict[str, list[str]]()
    if chooser := _override(op, makers, CHOOSER):
        with suppress(UnprovenError):
            choice = read_choice(chooser)
            given = (
                s.name for d, s in named if d.name == choice.argument and d.role != Role.OUTPUT
            )
            data_type = next(given, choice.constant)
    transformer = _override(op, makers, TRANSFORMER)
    for declared, slot in named:
        if transformer and slot.role is Role.INPUT:
            with suppress(UnprovenError):
                transform = read_transform(transformer, declared.name, GPU)
                if not transform.moves:
                    transforms.setdefault("skip_transform", []).append(slot.name)
                if transform.casts:
                    transforms.setdefault("support_trans_dtype", []).append(slot.name)
    return data_type, {key: ", ".join(names) for key, names in transforms.items()}


def dispatch_of(binding: Binding, makers: OpMakers) -> Dispatch:
    dispatch = Dispatch()
    # An entry that someone wrote has settled the choice of kernel.
    chooser = _override(binding.op, makers, CHOOSER) if binding.is_drafted else None
    for function, read in (
        (chooser, _check_choice),
        (_override(binding.op, makers, TRANSFORMER), _read_inputs),
    ):
        try:
            if function:
                read(function, binding, dispatch)
        except UnprovenError as error:
            assert function is not None
            dispatch.todo.append(function.source.todo(function.name_span[0], str(error)))
    return dispatch


def _check_choice(chooser: Function, binding: Binding, _: Dispatch) -> None:
    choice = read_choice(chooser)
    arguments = {name for role, name in binding.names if role is not Role.OUTPUT}
    if choice.argument and choice.argument not in arguments:
        raise UnprovenError(
            f"{CHOOSER} takes the dtype from '{choice.argument}', which is no argument of "
            f"{binding.kernel}; write the operator's entry yourself"
        )
    if choice.is_on_cpu and binding.backend not in (CPU, ONEDNN):
        raise UnprovenError(
            f"{CHOOSER} always chooses the CPU, and a spec would choose this "
            f"{binding.backend.name} kernel; delete the kernel or the override"
        )


def _read_inputs(transformer: Function, binding: Binding, dispatch: Dispatch) -> None:
    legacy_names = {slot: name for (_, name), slot in binding.names.items()}
    for index, slot in enumerate(slot for slot in binding.slots if slot.role is Role.INPUT):
        # An input that has no legacy name is one that the kernel never reads.
        if slot not in legacy_names:
            continue
        transform = read_transform(transformer, legacy_names[slot], binding.backend)
        if not transform.moves:
            dispatch.unmoved.append(index)
        if transform.has_own_layout and binding.backend is ONEDNN:
            dispatch.notes.append(
                f"the layout of {slot.name} still comes from {transformer.scope}::{TRANSFORMER}, "
                "so keep that"
            )
