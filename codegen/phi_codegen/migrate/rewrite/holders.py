"""Helper classes that keep the ExecutionContext in a member, and use it only for the device."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.text.edits import Span

_MEMBER = re.compile(r"\bconst\s+([\w:]*\bExecutionContext)\s*&\s*(\w+)\s*;")


@dataclass(frozen=True)
class Holder:
    """Its PHI form is a whole class under another name, since a member cannot be overloaded."""

    owner: Class
    member: str
    type_span: Span

    def as_function(self, constructor: Function) -> Function:
        """The class in the shape of a helper, so that it is placed and retired as one is."""
        return replace(constructor, span=self.owner.span)


def holder_of(function: Function) -> Holder | None:
    owner = function.owner
    found = _MEMBER.search(owner.source.masked, *owner.span) if owner else None
    if owner is None or found is None or owner.element_type:
        return None
    is_member = all(not f.span[0] <= found.start() < f.span[1] for f in owner.members)
    return Holder(owner, found[2], found.span(1)) if is_member else None


def stores(function: Function, member: str) -> Span | None:
    """A constructor's `member(ctx)`."""
    if function.context_index is None or function.body is None:
        return None
    pattern = re.compile(rf"\b{member}[({{]{function.parameters[function.context_index].name}[)}}]")
    found = pattern.search(
        function.source.masked, function.parameter_list[1], function.body.start_byte
    )
    return found.span() if found else None
