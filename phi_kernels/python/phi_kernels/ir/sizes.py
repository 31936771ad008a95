"""Sizes that follow the inputs' shapes, so that one plan serves many of them.

A rule computes with a `Size` as with an int. The size has the value that it takes for the present
inputs, its hint, and stands for a register of a small program, which C++ runs for each new shape:

- Arithmetic appends an instruction, and so does each operator's InferMeta.
- A comparison is answered from the hints, and appends a guard that the answer stays the same.
- Whatever needs the plain number, such as `int()`, `range()` or NumPy, pins the size: a guard says
  that it equals its hint. A rule that does so is right, and is only planned more often.

Passes need to know when two sizes are the same, as in "this reshape changes nothing". InferMeta is
C++ and takes plain numbers, so no algebra can tell. Instead each size is also computed for a few
other input shapes, the probes. Two sizes that agree in all of them become one, and one that never
changes becomes an int. That is a guess, so it appends a guard too: a wrong guess costs a new plan,
and never a wrong result.

A count is a size that depends on data, or follows from one that does. A detector has one for each
class, and some of them are 0, 1 or equal by chance in every run. So no such guess is made of them.

Annotations call a size an `int`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

import numpy as np

# Tripling keeps divisors and sums, adding keeps differences, and one more shows how a size is
# rounded. A probe that an operator refuses is dropped.
_PROBES: tuple[Callable[[int], int], ...] = (lambda n: 3 * n, lambda n: n + 192, lambda n: n + 1)
# Unlike those of any other size. With 0, `min(count, 5)` does not pass for a constant.
_PROBES_OF_COUNTS: tuple[Callable[[int], int], ...] = (
    lambda n: 0,
    lambda n: n + 384,
    lambda n: n + 2,
)
POINTS = range(1 + len(_PROBES))  # 0 is the hint

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a // (b or 1),  # A probe's divisor may be 0.
    "remainder": lambda a, b: a % (b or 1),
    "minimum": min,
    "maximum": max,
}
_LIMIT = 2**63

# Stands for a count where a stage declares its inputs.
COUNT = "%count"


class SizeProgram:
    """The instructions of one plan, as launch/size_program.h takes them."""

    def __init__(self) -> None:
        self.instructions: list[tuple[Any, ...]] = []
        self.points = list(POINTS)  # those that remain
        self._register_count = self._input_count = 0
        self._constants: dict[int, int] = {}
        self._computed: dict[Hashable, int] = {}
        self._guards: set[Hashable] = set()
        self._by_values: dict[tuple[int, ...], Size] = {}

    def input(self, hint: int, is_fixed: bool = False, is_count: bool = False) -> int:
        """The next number of the inputs. 0 and 1 are fixed, since they broadcast or are empty."""
        register = self.append(("input", self._input_count))
        self._input_count += 1
        if is_fixed or (hint < 2 and not is_count):
            self._guard("equal", register, self.register_of(hint))
            return hint
        if is_count:
            return self._count(register, (hint, *(probe(hint) for probe in _PROBES_OF_COUNTS)))
        return self.named(register, (hint, *(probe(hint) for probe in _PROBES)))

    def append(self, instruction: tuple[Any, ...], results: int = 1) -> int:
        """Returns the register of its first result."""
        self.instructions.append(instruction)
        self._register_count += results
        return self._register_count - results

    def named(self, register: int, values: tuple[int, ...], like: Iterable[int] = ()) -> int:
        """The size in a register that has these values at the hint and at each probe.

        Once no probe is left, the guess is the first of `like` that has the same hint.
        """
        key = self._key(values)
        found: Any
        if len(key) == 1:
            found = next((each for each in like if hint(each) == key[0]), None)
        else:
            found = key[0] if key.count(key[0]) == len(key) else self._by_values.get(key)
        if found is None:
            return self._new(register, values)
        self._guard("equal", register, self.register_of(found))
        return cast("int", found)

    def named_after_counts(
        self, register: int, values: tuple[int, ...], like: Iterable[int]
    ) -> int:
        """`named` for what is computed from counts. It is one of `like` only if no other fits."""
        key = self._key(values)
        fitting = {identity([each]): each for each in like if self._key(_values(each)) == key}
        if key.count(key[0]) == len(key) and (len(key) > 1 or key[0] < 0):
            found = key[0]
        elif len(fitting) == 1:
            (found,) = fitting.values()
        else:
            return self._count(register, values)
        self._guard("equal", register, self.register_of(found))
        return found

    def drop_probe(self, point: int) -> None:
        self.points.remove(point)
        known = reversed(self._by_values.values())
        self._by_values = {self._key(size.values): size for size in known}

    def register_of(self, size: Size | int) -> int:
        if isinstance(size, Size):
            return size.register
        if size not in self._constants:
            self._constants[size] = self.append(("constant", size))
        return self._constants[size]

    def compute(self, opcode: str, a: Size | int, b: Size | int) -> int:
        function = _ARITHMETIC[opcode]
        if not all(-_LIMIT < n < _LIMIT for n in (hint(a), hint(b), function(hint(a), hint(b)))):
            return function(int(a), int(b))
        instruction = opcode, self.register_of(a), self.register_of(b)
        if instruction not in self._computed:
            values = tuple(map(function, _values(a), _values(b)))
            register = self.append(instruction)
            self._computed[instruction] = (
                self.named_after_counts(register, values, cast("list[int]", [a, b]))
                if is_count(a) or is_count(b)
                else self.named(register, values)
            )
        return self._computed[instruction]

    def compare(self, holds: str, fails: str, answer: bool, a: Size | int, b: Size | int) -> bool:
        # No size equals or passes a number that 64 bits cannot hold.
        if -_LIMIT <= hint(a) < _LIMIT and -_LIMIT <= hint(b) < _LIMIT:
            self._guard(holds if answer else fails, self.register_of(a), self.register_of(b))
        return answer

    def _guard(self, *instruction: Any) -> None:
        if instruction not in self._guards:
            self._guards.add(instruction)
            self.append(instruction, results=0)

    def _new(self, register: int, values: tuple[int, ...]) -> int:
        size = Size(self, register, values)
        self._by_values.setdefault(self._key(values), size)
        return cast("int", size)

    def _count(self, register: int, values: tuple[int, ...]) -> int:
        return cast("int", Size(self, register, values, is_count=True))

    def _key(self, values: tuple[int, ...]) -> tuple[int, ...]:
        return values if len(self.points) == len(POINTS) else tuple(values[i] for i in self.points)


def _arithmetic(opcode: str, plain: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, (int, np.integer)):
            other = int(other)
        elif isinstance(other, (float, np.ndarray, np.generic)):
            return plain(other, int(self)) if is_reflected else plain(int(self), other)
        elif not isinstance(other, Size):
            return NotImplemented
        a, b = (other, self) if is_reflected else (self, other)
        if opcode in ("divide", "remainder") and b == 0:
            raise ZeroDivisionError("a size is divided by 0")
        return self.program.compute(opcode, a, b)

    return method


def _pinning(plain: Callable[..., Any], is_reflected: bool = False) -> Any:
    if is_reflected:
        return lambda self, other: plain(other, int(self))
    return lambda self, *others: plain(int(self), *others)


def _comparison(plain: Callable[[Any, Any], Any]) -> Any:
    is_equality = plain in (operator.eq, operator.ne)
    swaps = plain in (operator.gt, operator.le)
    negates = plain in (operator.ne, operator.le, operator.ge)

    def method(self: Size, other: Any) -> Any:
        if other is self:
            return plain(0, 0)
        if isinstance(other, (int, np.integer)) or (type(other) is float and other.is_integer()):
            other = int(other)
        elif isinstance(other, (float, np.ndarray, np.generic)):
            return plain(int(self), other)
        elif not isinstance(other, Size):
            return NotImplemented
        a, b = (other, self) if swaps else (self, other)
        if is_equality:
            return self.program.compare("equal", "unequal", hint(a) == hint(b), a, b) != negates
        return self.program.compare("less", "not less", hint(a) < hint(b), a, b) != negates

    return method


class Size:
    __slots__ = ("is_count", "program", "register", "values")
    __array_priority__ = 100  # NumPy's scalars leave arithmetic to us.

    def __init__(
        self, program: SizeProgram, register: int, values: tuple[int, ...], is_count: bool = False
    ) -> None:
        self.program, self.register, self.values = program, register, values
        self.is_count = is_count

    def __index__(self) -> int:
        self.program.compare("equal", "unequal", True, self, self.values[0])
        return self.values[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(int(self), dtype)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> int:
        return self.program.compute("subtract", 0, self)

    def __abs__(self) -> int:
        return self.program.compute("maximum", self, -self)

    def __repr__(self) -> str:
        """For messages, which hold the plan to nothing."""
        return str(self.values[0])

    def __format__(self, spec: str) -> str:
        return format(self.values[0], spec)

    __add__ = __radd__ = _arithmetic("add", operator.add)
    __mul__ = __rmul__ = _arithmetic("multiply", operator.mul)
    __sub__, __rsub__ = (_arithmetic("subtract", operator.sub, r) for r in (False, True))
    __floordiv__, __rfloordiv__ = (
        _arithmetic("divide", operator.floordiv, r) for r in (False, True)
    )
    __mod__, __rmod__ = (_arithmetic("remainder", operator.mod, r) for r in (False, True))
    __truediv__, __rtruediv__ = (_pinning(operator.truediv, r) for r in (False, True))
    __pow__, __rpow__ = (_pinning(operator.pow, r) for r in (False, True))
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __float__, __hash__, bit_length = _pinning(float), _pinning(hash), _pinning(int.bit_length)


def hint(size: Size | int, point: int = 0) -> int:
    """Its value for the present inputs, or at a probe. The plan is not held to it."""
    return size.values[point] if isinstance(size, Size) else size


def _values(size: Size | int) -> tuple[int, ...]:
    return size.values if isinstance(size, Size) else (size,) * len(POINTS)


def is_size(number: object) -> bool:
    return type(number) is Size


def is_count(number: object) -> bool:
    """A rule should not compare one, unless the answer is the same in every valid run."""
    return type(number) is Size and number.is_count


def are_fixed(sizes: Iterable[object]) -> bool:
    return Size not in map(type, sizes)


def identity(sizes: Iterable[Any]) -> tuple[Hashable, ...]:
    """Equal for sizes that are the same for all inputs. Comparing these appends no guard."""
    return tuple([(size.register,) if type(size) is Size else size for size in sizes])


def same(first: Iterable[Any], second: Iterable[Any]) -> bool:
    """For a choice that is right either way. With `==`, a size that is unequal now must stay so."""
    return identity(first) == identity(second)


def minimum(a: int, b: int) -> int:
    return _extreme("minimum", a, b)


def maximum(a: int, b: int) -> int:
    return _extreme("maximum", a, b)


def _extreme(opcode: str, a: Any, b: Any) -> int:
    """Unlike `min` and `max`, it holds whichever of the two is the larger."""
    size = a if type(a) is Size else b if type(b) is Size else None
    return size.program.compute(opcode, a, b) if size is not None else _ARITHMETIC[opcode](a, b)


def ceil_divide(size: int, divisor: int) -> int:
    return -(-size // divisor)


def scaled(size: int, factor: float) -> int:
    """`size * factor`, rounded to float32 and then down, so that 10 times a stored 0.7 is 7."""
    if is_size(size) and math.isfinite(factor) and factor > 0:
        numerator, denominator = float(factor).as_integer_ratio()
        if numerator < 1 << 10 and size * numerator < 1 << 24:  # Nothing is rounded.
            return size * numerator // denominator
    return int(np.float32(factor * size))


def broadcast(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    """As `numpy.broadcast_shapes`."""
    rank = max(len(first), len(second))
    columns = zip(*([1] * (rank - len(each)) + list(each) for each in (first, second)), strict=True)
    pairs = [
        (a, 1) if same([b], [1]) or same([b], [a]) else (b, a) if a == 1 else (a, b)
        for a, b in columns
    ]
    if any(a < 0 or (b != 1 and a != b) for a, b in pairs):
        raise ValueError(f"the shapes {tuple(first)} and {tuple(second)} do not broadcast")
    return tuple(a for a, _ in pairs)
