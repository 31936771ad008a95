"""Names for new functions: the same text gets the same name, and another text another."""

from __future__ import annotations

import operator
from collections import ChainMap, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count

NAME = "\1"  # stands for a function's own name until it has one


class FunctionNames:
    """Names given since the last `keep` or `forget` are provisional."""

    def __init__(self, meet: Callable[[Hashable, Hashable], bool] = operator.eq) -> None:
        """`meet` says whether the names of two places can clash."""
        self._meet = meet
        self._places: dict[str, set[Hashable]] = defaultdict(set)  # where a name was ever given
        # Each name, under its text and under itself.
        self._names: ChainMap[tuple[Hashable, str], str] = ChainMap({}, {})

    def give(
        self, place: Hashable, text: str, choices: Sequence[str], is_free: Callable[[str], bool]
    ) -> str:
        """A name for `text` that no other text has, in `place` or in one that it meets."""
        if (place, text) not in self._names:
            free = (
                n for n in _with_numbers(choices) if not self._is_taken(place, n) and is_free(n)
            )
            name = next(free)
            self._places[name].add(place)
            self._names[place, text] = self._names[place, name] = name
        return self._names[place, text]

    def _is_taken(self, place: Hashable, name: str) -> bool:
        holders = (other for other in self._places[name] if (other, name) in self._names)
        return any(self._meet(place, other) for other in holders)

    def keep(self) -> None:
        self._names.maps[1].update(self._names.maps[0])
        self.forget()

    def forget(self) -> None:
        self._names.maps[0].clear()


def _with_numbers(choices: Sequence[str]) -> Iterator[str]:
    yield from choices
    yield from (f"{choices[-1]}{number}" for number in count(2))
