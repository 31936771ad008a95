"""A legacy operator's names, paired with one kernel's signature."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from phi_codegen.migrate.backends import Backend
from phi_codegen.migrate.legacy.arg_mappings import Facts
from phi_codegen.spec import Extra, Role, SpecType

Key = tuple[Role, str]


@dataclass(frozen=True)
class Slot:
    """One parameter of the new kernel."""

    name: str
    cpp_type: str
    role: Role
    type: SpecType
    optional: bool = False


@dataclass(eq=False)
class Binding:
    op: str
    kernel: str
    backend: Backend
    slots: tuple[Slot, ...]
    spec_operator: str | None = None  # the entry that declares the kernel
    is_drafted: bool = False  # That entry is a draft, so it has all that the operator has.
    names: dict[Key, Slot] = field(default_factory=dict)
    # Inputs such as ShapeTensor, which the framework turns into a Scalar or IntArray parameter.
    carriers: dict[str, Slot] = field(default_factory=dict)
    doubts: dict[Key, str] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    extras: Mapping[str, Extra] = field(default_factory=dict)  # by every spelling
    declared: frozenset[Key] = frozenset()  # by the OpMaker, and not as extras
    attributes: frozenset[str] | None = None  # all that the operator can have, if that is known
    inputs: frozenset[str] | None = None  # likewise, of a gradient
    is_reached: bool = True  # If not, only the C++ API would call this kernel.
    siblings: tuple[Binding, ...] = ()  # the other operators that the same class serves

    @property
    def in_spec(self) -> bool:
        return self.spec_operator is not None
