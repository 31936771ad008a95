"""Pairs the parameters that a function has with those that it should have."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from phi_codegen.cpp.type_names import role_of, unknown_name
from phi_codegen.drift.reference import Param


class Kind(StrEnum):
    MISSING = "missing"
    ADDED = "added"
    MOVED = "moved"
    RETYPED = "retyped"
    RENAMED = "renamed"


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    actual: int | None  # indexes into the two lists
    expected: int | None


@dataclass(frozen=True, slots=True)
class Alignment:
    partners: dict[int, int]  # expected index -> actual index
    differences: tuple[Difference, ...]

    @property
    def drift(self) -> tuple[Difference, ...]:
        return tuple(found for found in self.differences if found.kind is not Kind.RENAMED)


def align(actual: Sequence[Param], expected: Sequence[Param]) -> Alignment:
    if [param.type for param in actual] == [param.type for param in expected]:
        partners = _swaps(actual, expected)
        moved = {want for want, have in partners.items() if want != have}
    else:
        partners = _in_order(actual, expected)
        spare = {
            param.name: index
            for index, param in enumerate(actual)
            if index not in partners.values()
        }
        out_of_order = {
            want: spare.pop(param.name)
            for want, param in enumerate(expected)
            if want not in partners and param.name and param.name in spare
        }
        partners |= out_of_order
        moved = set(out_of_order)
    differences = []
    for want, param in enumerate(expected):
        have = partners.get(want)
        if have is None:
            differences.append(Difference(Kind.MISSING, None, want))
            continue
        if want in moved:
            differences.append(Difference(Kind.MOVED, have, want))
        if actual[have].type != param.type:
            differences.append(Difference(Kind.RETYPED, have, want))
        elif actual[have].name and param.name and actual[have].name != param.name:
            differences.append(Difference(Kind.RENAMED, have, want))
    paired = set(partners.values())
    differences += [
        Difference(Kind.ADDED, have, None) for have in range(len(actual)) if have not in paired
    ]
    return Alignment(partners, tuple(differences))


def _swaps(actual: Sequence[Param], expected: Sequence[Param]) -> dict[int, int]:
    """With equal types, only names that trade places show a move. Any other is a rename."""
    positions = {param: index for index, param in enumerate(actual) if param.name}
    partners = {index: index for index in range(len(expected))}
    for start in range(len(expected)):
        cycle = [start]
        while (
            following := positions.get(expected[cycle[-1]])
        ) is not None and following not in cycle:
            cycle.append(following)
        if following == start:
            partners.update(zip(cycle, [*cycle[1:], start], strict=True))
    return partners


def _in_order(actual: Sequence[Param], expected: Sequence[Param]) -> dict[int, int]:
    """The pairing with the best total likeness that keeps both orders."""
    shared = {param.name for param in actual if param.name} & {param.name for param in expected}
    best = [[0.0] * (len(expected) + 1) for _ in range(len(actual) + 1)]
    for have in reversed(range(len(actual))):
        for want in reversed(range(len(expected))):
            paired = _likeness(actual[have], expected[want], shared) + best[have + 1][want + 1]
            best[have][want] = max(paired, best[have + 1][want], best[have][want + 1])
    partners, have, want = {}, 0, 0
    while have < len(actual) and want < len(expected):
        likeness = _likeness(actual[have], expected[want], shared)
        if likeness > 0 and best[have][want] == likeness + best[have + 1][want + 1]:
            partners[want] = have
            have, want = have + 1, want + 1
        elif best[have][want] == best[have + 1][want]:
            have += 1
        else:
            want += 1
    return partners


def _likeness(have: Param, want: Param, shared_names: set[str]) -> float:
    same_type = have.type == want.type
    if have.name and have.name == want.name:
        return 4 + same_type
    if have.name in shared_names or want.name in shared_names:
        return -1
    if unknown_name(have.type):
        return 1  # An alias that was not found can stand for anything.
    if role_of(have.type) is not role_of(want.type):
        return -1
    overlap = resemblance(have.name, want.name)
    if same_type:
        return 2 + 2 * overlap
    return (
        0.5 + 3 * overlap if overlap > 0.3 or family_of(have.type) == family_of(want.type) else -1
    )


def resemblance(one: str, other: str) -> float:
    """The share of their pairs of letters that two names have in common."""
    ours, theirs = _fragments(one), _fragments(other)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _fragments(name: str) -> set[str]:
    letters = name.replace("_", "").lower()
    return {letters[index : index + 2] for index in range(len(letters))}


def family_of(cpp_type: str) -> str:
    """Types that one attribute moves between over the years."""
    if re.search(r"IntArray|vector<(?!const)(?!\w+\*)", cpp_type):
        return "list"
    if re.search(r"Scalar|int|float|double", cpp_type):
        return "number"
    return "tensor" if re.search("Tensor|Rows", cpp_type) else cpp_type
