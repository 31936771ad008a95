"""Tells which pairs of an alignment are only its best guess.

A parameter that has the reference's name is that parameter, wherever it stands. Such parameters are
anchors, and cut both lists into gaps. Any other has only its type and its order to go by, and these
settle its place if nothing else in its gap could take it, and its name points nowhere else.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from phi_codegen.cpp.type_names import role_of, unknown_name
from phi_codegen.drift.alignment import family_of, resemblance
from phi_codegen.drift.conversions import are_akin, widens
from phi_codegen.drift.reference import Param
from phi_codegen.spec import Role


@dataclass(frozen=True, slots=True)
class Doubt:
    actual: int
    candidates: tuple[int, ...]  # expected indexes
    may_be_dropped: bool  # it could also be none of them

    def describe(self, actual: Sequence[Param], expected: Sequence[Param]) -> str:
        names = [f"'{expected[want].name or expected[want].type}'" for want in self.candidates]
        names += ["a parameter that is gone"] * self.may_be_dropped
        return f"'{actual[self.actual]}' could be {' or '.join(names)}"


def find_doubts(
    actual: Sequence[Param],
    expected: Sequence[Param],
    partners: Mapping[int, int],
    extras: Collection[str] = (),
) -> list[Doubt]:
    """`partners` maps an expected index to an actual one. `extras` are known to be no parameter."""
    lists = _Lists(actual, expected, partners, extras)
    return [doubt for have in range(len(actual)) if (doubt := lists.doubt_about(have))]


def anchors_of(actual: Sequence[Param], expected: Sequence[Param]) -> dict[int, int]:
    """Actual index -> expected index, where the names are the same, or else spelt alike."""
    anchors: dict[int, int] = {}
    for key in (str, _folded):
        free = [want for want in range(len(expected)) if want not in anchors.values()]
        for have, param in enumerate(actual):
            same = [want for want in free if key(expected[want].name) == key(param.name)]
            if param.name and have not in anchors and len(same) == 1:
                anchors[have] = same[0]
                free.remove(same[0])
    return anchors


def points_elsewhere(name: str, partner: str, other: str) -> bool:
    """Whether `name` looks more like `other` than like its partner, as n_rows does like rows."""
    return resemblance(name, other) > max(0.3, resemblance(name, partner))


def are_crossed(ours: tuple[str, str], theirs: tuple[str, str]) -> bool:
    """Whether two numbered names run the other way, as trans_b, trans_a do against x, y."""
    return _direction(*ours) * _direction(*theirs) < 0


def _direction(first: str, second: str) -> int:
    differences = [(a, b) for a, b in zip(first.lower(), second.lower(), strict=False) if a != b]
    if len(first) != len(second) or len(differences) != 1:
        return 0
    step = ord(differences[0][1]) - ord(differences[0][0])
    return step if abs(step) <= 2 else 0  # h and w are initials, and not a count.


def _folded(name: str) -> str:
    """Paddle calls a parameter `paddings_t` when a local needs the name `paddings`."""
    return name.removesuffix("_t").replace("_", "").lower()


class _Lists:
    def __init__(
        self,
        actual: Sequence[Param],
        expected: Sequence[Param],
        partners: Mapping[int, int],
        extras: Collection[str],
    ) -> None:
        self._actual, self._expected, self._partners = actual, expected, partners
        self._extras = set(map(_folded, extras))
        self._places = {have: want for want, have in partners.items()}
        self._anchors = anchors_of(actual, expected)
        self._free = [want for want in range(len(expected)) if want not in self._anchors.values()]
        self._anchored: dict[Role, list[int]] = {role: [] for role in Role}
        for _, want in sorted(self._anchors.items()):
            self._anchored[role_of(expected[want].type)].append(want)

    def doubt_about(self, have: int) -> Doubt | None:
        param, place = self._actual[have], self._places.get(have)
        if have in self._anchors:
            named = self._anchors[have]
            rivals = [] if place in (None, named) else [place]
            if role_of(param.type) is not role_of(self._expected[named].type):
                # An output called y is no input called y, if there is an output for it to be.
                rivals += [want for want in self._missing() if self._has_type(want, param.type)]
            if place == named and not rivals:
                return None
            candidates = {named, *(want for want in rivals if want is not None)}
            return Doubt(have, tuple(sorted(candidates)), place is None)
        is_extra = _folded(param.name) in self._extras
        if place is None:
            homes = [want for want in self._free if not is_extra and self._could_fill(have, want)]
            return Doubt(have, tuple(homes), True) if homes else None
        others = [want for want in self._free if want != place and self._rivals(have, place, want)]
        is_unlike = is_extra or not are_akin(param.type, self._expected[place].type)
        if others or is_unlike:
            return Doubt(have, tuple(sorted([place, *others])), is_unlike)
        return None

    def _missing(self) -> list[int]:
        return [want for want in self._free if want not in self._partners]

    def _has_type(self, want: int, cpp_type: str) -> bool:
        return self._expected[want].type == cpp_type

    def _is_reordered(self, role: Role) -> bool:
        return self._anchored[role] != sorted(self._anchored[role])

    def _share_gap(self, one: int, other: int) -> bool:
        role, (low, high) = role_of(self._expected[one].type), sorted((one, other))
        return self._is_reordered(role) or not any(low < at < high for at in self._anchored[role])

    def _could_fill(self, have: int, want: int) -> bool:
        """Whether a parameter that the alignment drops could be `want` after all."""
        param, wanted = self._actual[have], self._expected[want]
        if not are_akin(param.type, wanted.type):
            return False
        if want not in self._partners:
            return True
        holder = self._partners[want]
        low, high = sorted((have, holder))
        return (
            self._is_reordered(role_of(wanted.type))
            or not any(low < at < high for at in self._anchors)
            or points_elsewhere(wanted.name, self._actual[holder].name, param.name)
        )

    def _rivals(self, have: int, place: int, want: int) -> bool:
        """Whether a parameter that the alignment puts at `place` could as well be `want`."""
        param, partner, other = self._actual[have], self._expected[place], self._expected[want]
        is_related = unknown_name(param.type) is not None or (
            role_of(param.type) is role_of(other.type)
            and family_of(param.type) == family_of(other.type)
        )
        if not is_related:
            return False
        if points_elsewhere(param.name, partner.name, other.name):
            return True
        if want not in self._partners:
            # A float may well have become a Scalar, but hardly an int, while a float is on offer.
            fits = param.type == other.type or widens(param.type, other.type)
            return (fits or param.type != partner.type) and self._share_gap(place, want)
        holder = self._actual[self._partners[want]]
        return param.type == holder.type and (
            self._is_reordered(role_of(other.type))
            or are_crossed((param.name, holder.name), (partner.name, other.name))
        )
