"""Whether a call can still mean one of the functions of Paddle's C++ API."""

from __future__ import annotations

import re
from collections.abc import Sequence

from phi_codegen.cpp import FunctionHead, canonical_type, read_parameters
from phi_codegen.cpp.masking import split_items

_NUMBER = re.compile(rb"-?\d[\d.]*\w*|true|false")
# No number converts to these.
_OBJECT = re.compile(r"DataType|Place|const (?:std::vector<)?Tensor>?&|paddle::optional<.*\*>+")


def may_call(head: FunctionHead, arguments: bytes) -> bool:
    """False only if their number, or a literal among them, rules it out."""
    parameters = read_parameters(head)
    # A comma may be inside a template's brackets, and a macro or a pack can be several arguments.
    if parameters is None or head.template_arity or re.search(rb"<[^()]*,|\.\.\.", arguments):
        return True
    items: Sequence[bytes] = split_items(arguments)
    required = sum(b"=" not in head.parameters[slice(*each.span)] for each in parameters)
    has_macro = any(re.match(rb"[A-Z_]{2}[A-Z_\d]*\b(?!::)", item) for item in items)
    return has_macro or (
        required <= len(items) <= len(parameters)
        and not any(
            _NUMBER.fullmatch(item) and _OBJECT.fullmatch(canonical_type(parameter.type))
            for item, parameter in zip(items, parameters, strict=False)
            if item != b"0" or "*" not in parameter.type
        )
    )
