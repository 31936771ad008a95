"""Makes a failing case smaller by lowering the choices that it was drawn from."""

from __future__ import annotations

from collections.abc import Callable, Iterator

Choices = tuple[int, ...]


def trimmed(choices: Choices) -> Choices:
    """A replay reads zeros once it runs out."""
    while choices and not choices[-1]:
        choices = choices[:-1]
    return choices


def _smaller_at(choices: Choices, at: int) -> Iterator[Choices]:
    before, value = choices[:at], choices[at]
    if value:
        for length in (8, 3):
            yield before + (0,) * length + choices[at + length :]
        for lower in sorted({0, 1, 2, value // 2, value - 1}):
            if lower < value:
                yield (*before, lower, *choices[at + 1 :])
        # A count falls together with the choices that one of its items took.
        for length in (1, 2):
            yield (*before, value - 1, *choices[at + 1 + length :])
    yield before + choices[at + 1 :]


def shrink(
    choices: Choices, fails: Callable[[Choices], Choices | None], goes_on: Callable[[], bool]
) -> Choices:
    """`fails` returns the choices that a candidate really took, if it shows the same fault."""

    def size(choices: Choices) -> tuple[int, int]:
        return sum(choices), len(choices)

    best = trimmed(choices)
    tried, improved = {best}, True
    while improved:
        at, improved = 0, False
        while at < len(best):
            for candidate in map(trimmed, _smaller_at(best, at)):
                if not goes_on():
                    return best
                if candidate in tried:
                    continue
                tried.add(candidate)
                taken = fails(candidate)
                if taken is not None and size(trimmed(taken)) < size(best):
                    best, improved = trimmed(taken), True
                    break
            else:
                at += 1
    return best
