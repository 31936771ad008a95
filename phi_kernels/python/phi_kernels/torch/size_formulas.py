"""Guesses how a function's results depend on its whole-number arguments, by calling it.

InferMeta is compiled code over plain numbers, so its formulas cannot be read. But nearly every size
is a constant, another size, a rounded-down linear form (a convolution, a concatenation), a
product (a flattening), or a quadratic (a triangle). We move one argument at a time to measure
slopes and powers, build a candidate of each kind, and keep the one that predicts the most trials.

Every formula is right at the point itself. Elsewhere it is a guess, which the caller must check.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

Point = tuple[int, ...]
# None where the arguments are refused, or give results of another kind.
Measure = Callable[[Point], Sequence[int] | None]
# One result, by how far one argument has moved.
Line = Mapping[int, int]

# Every remainder of the usual strides, and then a step that they all divide.
_NEAR, _FAR = 32, 3360
_LARGEST_DENOMINATOR = 100


@dataclass(frozen=True)
class Linear:
    """(offset + the sum of slope * argument) // divisor"""

    slopes: tuple[tuple[int, int], ...]  # by the argument's position
    offset: int
    divisor: int = 1

    def __call__(self, point: Sequence[Any]) -> Any:
        total = sum((slope * point[i] for i, slope in self.slopes), self.offset)
        return total if self.divisor == 1 else total // self.divisor


@dataclass(frozen=True)
class Quotient:
    """One product over another."""

    above: tuple[Linear, ...]
    below: tuple[Linear, ...]

    def __call__(self, point: Sequence[Any]) -> Any:
        above, below = (math.prod(f(point) for f in side) for side in (self.above, self.below))
        return above // (below or 1) if isinstance(below, int) else above // below


@dataclass(frozen=True)
class Quadratic:
    """Half of: a linear form, and the sum of weight * argument * argument."""

    linear: Linear
    weights: tuple[tuple[int, int, int], ...]  # after the two arguments' positions

    def __call__(self, point: Sequence[Any]) -> Any:
        return sum((w * point[i] * point[j] for i, j, w in self.weights), self.linear(point)) // 2


Formula = Linear | Quotient | Quadratic


class Guess(NamedTuple):
    formula: Formula
    misses: int  # among the trials


def points_around(point: Point) -> list[Point]:
    """Each argument moves alone, with those that equal it, and with each other; and all grow."""
    groups: set[tuple[int, ...]] = {(i,) for i in range(len(point))}
    groups |= {tuple(i for i, v in enumerate(point) if v == like) for like in point}
    moved = (_moved(point, group, step) for group in groups for step in _steps(point[group[0]]))
    pairs = (
        _moved(_moved(point, [i], first), [j], second)
        for i, j in itertools.combinations(range(len(point)), 2)
        for first, second in ((2, 3), (point[i], 2 * point[j]))
    )
    return [*moved, *pairs, *(tuple(max(v, v * factor) for v in point) for factor in (2, 3))]


def guess_formulas(measure: Measure, point: Point, trials: Sequence[Point]) -> list[Guess]:
    """One for each result of `measure`. `trials` are other points that are likely to come."""
    results = measure(point)
    assert results is not None
    moved = _move_each(measure, point)
    known = [(trial, found) for trial in trials if (found := measure(trial)) is not None]
    formulas = []
    for k, size in enumerate(results):
        lines = {i: {step: found[k] for step, found in line.items()} for i, line in moved.items()}
        changing = {i: line for i, line in lines.items() if set(line.values()) != {size}}
        quadratic = _quadratic(measure, k, point, list(changing))
        every = itertools.chain(_candidates(point, size, changing), quadratic)
        candidates = (formula for formula in every if formula(point) == size)
        formulas.append(_best(candidates, [(trial, found[k]) for trial, found in known]))
    return formulas


def _best(candidates: Iterator[Formula], known: Sequence[tuple[Point, int]]) -> Guess:
    """The first of those that predict the most."""
    guesses = []
    for formula in candidates:
        guesses.append(Guess(formula, sum(formula(trial) != size for trial, size in known)))
        if not guesses[-1].misses:
            break
    return min(guesses, key=lambda guess: guess.misses)


def _steps(value: int) -> list[int]:
    """Multiples suit an argument that must stay divisible by something."""
    return sorted({*range(1, _NEAR + 1), abs(value), 2 * abs(value), _FAR} - {0})


def _moved(point: Point, group: Sequence[int], step: int) -> Point:
    return tuple(value + step * (i in group) for i, value in enumerate(point))


def _move_each(measure: Measure, point: Point) -> dict[int, dict[int, Sequence[int]]]:
    """Arguments that must stay equal, as a product's inner sizes, move with the first of them."""

    def line_of(group: Sequence[int]) -> dict[int, Sequence[int]]:
        return {
            step: found
            for step in _steps(point[group[0]])
            if (found := measure(_moved(point, group, step)))
        }

    lines = {i: line_of([i]) for i in range(len(point))}
    tied: dict[int, list[int]] = {}
    for i, line in lines.items():
        if not line:
            tied.setdefault(point[i], []).append(i)
    lines |= {group[0]: line_of(group) for group in tied.values() if len(group) > 1}
    return {i: line for i, line in lines.items() if line}


def _candidates(point: Point, size: int, lines: Mapping[int, Line]) -> Iterator[Formula]:
    """The simplest first."""
    for i in range(len(point)):
        yield Linear(((i, 1),), 0)
    yield Linear((), size)
    yield _linear(point, size, lines)
    if size:
        yield _product(point, size, lines)
    # A slice grows with its input only up to its end.
    near = {i: {min(line): line[min(line)]} for i, line in lines.items()}
    yield _linear(point, size, near)


def _linear(point: Point, size: int, lines: Mapping[int, Line]) -> Linear:
    """Rounding blurs a slope by less than 1 / step, so the longest step measures it best."""
    rises = {i: Fraction(line[max(line)] - size, max(line)) for i, line in lines.items()}
    # A kernel cannot outgrow its image, so its slope is too blurred to tell the divisor.
    sharp = [i for i, line in lines.items() if max(line) > _NEAR] or list(lines)
    divisor = math.lcm(
        *(rises[i].limit_denominator(_LARGEST_DENOMINATOR).denominator for i in sharp)
    )
    slopes = {i: round(rise * divisor) for i, rise in rises.items()}
    # The numerator at the point is size * divisor and a remainder, which each step bounds.
    bounds = [
        (found - size) * divisor - slopes[i] * step
        for i, line in lines.items()
        for step, found in line.items()
    ]
    remainder = max((bound for bound in bounds if 0 <= bound < divisor), default=0)
    offset = size * divisor + remainder - sum(slope * point[i] for i, slope in slopes.items())
    return Linear(tuple(slopes.items()), offset, divisor)


def _product(point: Point, size: int, lines: Mapping[int, Line]) -> Quotient:
    """Each argument gives a power of itself, or else a linear factor such as a count of windows."""
    above: list[Linear] = []
    below: list[Linear] = []
    for i, line in lines.items():
        if power := _power(point[i], size, line):
            (above if power > 0 else below).extend([Linear(((i, 1),), 0)] * abs(power))
            continue
        for degree in (2, 1):  # A square image has one argument for both its sides.
            if roots := _roots({0: size, **line}, degree):
                above += [_linear(point, roots.pop(0), {i: roots})] * degree
                break
    rest = Fraction(
        size * math.prod(f(point) for f in below), math.prod(f(point) for f in above) or 1
    )
    return Quotient((*above, Linear((), rest.numerator)), (*below, Linear((), rest.denominator)))


def _quadratic(measure: Measure, k: int, point: Point, moving: list[int]) -> Iterator[Quadratic]:
    """Of result `k`. Its second differences are constant, and give the weights."""

    def at(*stepped: int) -> int:
        found = measure(tuple(value + stepped.count(i) for i, value in enumerate(point)))
        return found[k] if found else 0  # Then the formula misses its trials.

    weights = tuple(
        (i, j, (at(i, j) - at(i) - at(j) + at()) * (1 if i == j else 2))
        for i, j in itertools.combinations_with_replacement(moving, 2)
    )

    def rest(*stepped: int) -> int:
        x = [value + stepped.count(i) for i, value in enumerate(point)]
        return 2 * at(*stepped) - sum(w * x[i] * x[j] for i, j, w in weights)

    slopes = tuple((i, rest(i) - rest()) for i in moving)
    yield Quadratic(Linear(slopes, rest() - sum(s * point[i] for i, s in slopes)), weights)


def _power(start: int, size: int, line: Line) -> int:
    for power in (1, 2, 3, 4, -1) if start > 0 else ():
        if all(size * Fraction(start + step, start) ** power == to for step, to in line.items()):
            return power
    return 0


def _roots(line: Line, degree: int) -> dict[int, int] | None:
    """Of the sizes without their common factor, if all are whole."""
    common = math.gcd(*line.values())
    roots = {step: round((size // common) ** (1 / degree)) for step, size in line.items()}
    return roots if all(roots[step] ** degree * common == line[step] for step in line) else None
