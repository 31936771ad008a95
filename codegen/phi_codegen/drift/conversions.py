"""How two parameter types relate, and when a body computes something else with the other one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from phi_codegen.cpp.bodies import Mention
from phi_codegen.cpp.masking import opening_bracket
from phi_codegen.cpp.type_names import role_of, unknown_name
from phi_codegen.spec import Role


class _Number(NamedTuple):
    kind: str
    bits: int
    is_list: bool


_ARITHMETIC = {
    "bool": ("bool", 1),
    "char": ("signed", 8),
    "short": ("signed", 16),
    "int": ("signed", 32),
    "float16": ("floating", 16),
    "bfloat16": ("floating", 16),
    "float": ("floating", 32),
    "double": ("floating", 64),
    **{f"int{bits}_t": ("signed", bits) for bits in (8, 16, 64)},
    **{f"uint{bits}_t": ("unsigned", bits) for bits in (8, 16, 32, 64)},
}
_ADDRESS_OF = re.compile(
    rb"(?:^|[(,={?:;)]|\breturn) ?&[ (]*$|\b(?:sizeof|addressof) ?\(?$"
    rb"|\breinterpret_cast ?<[^;]*> ?\($"
)
_STORAGE = re.compile(rb"\. ?data ?\(")
_CALLEE = re.compile(rb"([\w:]+) ?(?:<[^;()]*>)? ?$")
_OVERLOADED_IN_C = re.compile(rb"(?:::)?(?:std::.*|pow|sqrt|exp|log|f?abs|f?min|f?max|fma|fmod)")


def _value_type(cpp_type: str) -> str:
    return cpp_type.removeprefix("const ").removesuffix("&")


def _number(cpp_type: str) -> _Number | None:
    value = _value_type(cpp_type).replace("IntArray", "std::vector<int64_t>")
    element = value.removeprefix("std::vector<").removesuffix(">")
    return _Number(*_ARITHMETIC[element], element != value) if element in _ARITHMETIC else None


def widens(have: str, want: str) -> bool:
    """Whether `want` holds every value of `have`, and is the same kind of number."""
    old, new = _number(have), _number(want)
    if old is None or old.kind == "bool":
        return False
    if new is None:
        return _value_type(want) == ("std::vector<Scalar>" if old.is_list else "Scalar")
    return (old.kind, old.is_list) == (new.kind, new.is_list) and old.bits <= new.bits


def are_akin(one: str, other: str) -> bool:
    """Whether one parameter could have both types, in two versions of its operator."""
    if _value_type(one) == _value_type(other) or unknown_name(one):
        return True
    if role_of(one) is Role.ATTRIBUTE:
        return widens(one, other) or widens(other, one)
    return role_of(one) is role_of(other)


def suits_callers(have: str, want: str) -> bool:
    """Whether an argument that suits `have` converts to `want` by itself, and keeps its value."""
    is_other_vector = "vector" in want and _value_type(have) != _value_type(want)
    return _value_type(have) == _value_type(want) or (widens(have, want) and not is_other_vector)


def silent_change(
    have: str, want: str, use: Mention, is_template: Callable[[bytes], bool]
) -> str | None:
    """How `use` could mean something else under the new type, and compile all the same."""
    if _value_type(have) == _value_type(want):
        return None
    old, new = _number(have), _number(want)
    if _ADDRESS_OF.search(use.before) or (old and _STORAGE.match(use.after)):
        return "the body takes its address or its size"
    if old and "Scalar" in want and _is_compared(use):
        return "the body compares it, while Scalars of two dtypes are never equal"
    if old is None or new is None or old.is_list != new.is_list or widens(have, want):
        return None  # Between a number and a class, the compiler finds each use that must change.
    if old.kind != new.kind:
        return "the body would compute with another kind of number"
    if old.is_list or not _is_handed_on(use, is_template):
        return "the body would compute in the narrower type"
    return None


def _is_compared(use: Mention) -> bool:
    after = re.sub(rb"^\[[^]]*\] ?", b"", use.after)
    return use.before.endswith((b"==", b"!=")) or after.startswith((b"==", b"!="))


def _is_handed_on(use: Mention, is_template: Callable[[bytes], bool]) -> bool:
    """Whether it is a whole argument, of a function that is not known to follow its type."""
    opening = opening_bracket(use.before, len(use.before))
    if opening is None or use.before[-1:] not in b"(," or use.after[:1] not in b",)":
        return False
    callee = _CALLEE.search(use.before[:opening])
    return bool(
        callee
        and not _OVERLOADED_IN_C.fullmatch(callee[1])
        and not is_template(callee[1].rpartition(b":")[2])
    )
