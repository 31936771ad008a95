"""What a reader of a migrated kernel should know, though its meaning is unchanged."""

from __future__ import annotations

from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.binding.values import Kind, value_of
from phi_codegen.migrate.rewrite.helpers import Twin
from phi_codegen.spec import Role


def notes_on(binding: Binding, work: Twin) -> list[str]:
    notes = []
    read = {
        value_of(binding, need).slot for need in work.needs if need.kind is not Kind.FROM_TENSOR
    }
    if ignored := [s.name for s in binding.slots if s.role is Role.ATTRIBUTE and s not in read]:
        notes.append(f"like the class, the kernel ignores {', '.join(ignored)}")
    if unlisted := sorted(work.extras - binding.extras.keys()):
        notes.append(
            f"reads {', '.join(unlisted)} from the context; "
            f"the specs do not list them for {binding.op}"
        )
    return notes
