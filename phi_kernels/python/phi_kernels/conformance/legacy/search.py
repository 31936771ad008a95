"""Finds calls that a legacy operator accepts, by its refusals alone.

A blind draw seldom fits: an operator may want four inputs of related shapes. But its checks run in
order and each has its own message, so a new message means that a call has got further. As a fuzzer
does with coverage, the search keeps some calls for each message, and changes those of the messages
that it has tried least. The plug-in has no say, so a check that it has gained cannot hide.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from phi_kernels.conformance.calls import Outputs, tensors_in
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.legacy.counterparts import Call, Counterparts
from phi_kernels.conformance.legacy.sketches import Sketch, Sketcher

MOST_DRAWS = 10000
_DRAWS_FOR_VARIETY = 1200  # once there are enough cases
_KEPT_FOR_A_MESSAGE = 6
_MOST_FAULTS = {Fault.HANG: 2, Fault.CRASH: 200}


@dataclass(frozen=True)
class Case:
    call: Call
    outputs: Outputs
    seeded: list[str]  # the outputs that get a cotangent
    gradients: Outputs | None  # None: the legacy gradient refuses it


@dataclass
class _Obstacle:
    depth: int
    calls: list[tuple[Sketch, str]] = field(default_factory=list)  # each with its message
    tries: int = 0


def try_call(both: Counterparts, call: Call) -> tuple[Case | None, Finding | None]:
    """A case whose gradient is refused comes with that refusal."""
    try:
        outputs = both.expected(call)
    except Finding as refusal:
        return None, refusal
    floats = {
        label.partition("[")[0] for label, array in tensors_in(outputs) if array.dtype.kind == "f"
    }
    seeded = [o.name for o in both.op.outputs if o.name in floats and not o.intermediate]
    if not both.gradient or not seeded or call.sketch.is_in_place or "float" not in call.dtype:
        return Case(call, outputs, [], None), None
    try:
        return Case(call, outputs, seeded, both.expected(call, seeded)), None
    except Finding as refusal:
        return Case(call, outputs, seeded, None), refusal


class Search:
    def __init__(self, both: Counterparts, words: list[str], dtype: str, seed: int) -> None:
        self._both, self._dtype = both, dtype
        self._rng = random.Random(f"{seed} {both.op.name}")
        self._sketcher = Sketcher(both.op, words, self._rng)
        self._obstacles: dict[str, _Obstacle] = {}
        self._accepted: list[Sketch] = []
        self._seen: dict[str, set[str]] = {arg.name: set() for arg in both.op.args}

    @property
    def last_refusal(self) -> str:
        """The one that came latest in the operator's checks."""
        deepest = max(self._obstacles.values(), key=lambda each: each.depth, default=None)
        return deepest.calls[0][1] if deepest else ""

    @property
    def unvaried(self) -> list[str]:
        free = [arg.name for arg in self._both.op.args if arg.optional or not arg.type.is_tensor]
        return [name for name in free if len(self._seen[name]) < 2]

    def cases(self, count: int) -> Iterator[Case]:
        """`count` whole ones, as many whose gradient is refused, and those that add variety."""
        taken, faults, spare = {True: 0, False: 0}, dict(_MOST_FAULTS), _DRAWS_FOR_VARIETY
        for _ in range(MOST_DRAWS):
            sketch, depth = self._next()
            case, refusal = try_call(
                self._both, Call.of(sketch, self._dtype, self._rng.randrange(2**30))
            )
            if refusal and refusal.fault in faults:
                faults[refusal.fault] -= 1
            elif refusal:
                self._note(sketch, refusal.detail, depth)
            elif sketch not in self._accepted[-50:]:
                self._accepted.append(sketch)
            if case and (self._is_new(sketch) or taken[refusal is None] < count):
                taken[refusal is None] += 1
                yield case
            spare -= taken[True] >= count
            if (
                min(faults.values()) <= 0
                or spare <= 0
                or (taken[True] >= count and not self.unvaried)
            ):
                return

    def _next(self) -> tuple[Sketch, int]:
        rng, roll = self._rng, self._rng.random()
        if self._accepted and (roll < 0.5 or not self._obstacles):
            sketch = rng.choice(self._accepted[-50:] if roll < 0.3 else self._accepted)
            for _ in range(rng.randint(1, 3)):
                sketch = self._sketcher.changed(sketch, "")
            return sketch, max((each.depth for each in self._obstacles.values()), default=0)
        if not self._obstacles or roll > 0.95:
            return self._sketcher.fresh(), 0
        obstacle = min(
            self._obstacles.values(), key=lambda o: o.tries * rng.uniform(1, 2) / (1 + o.depth) ** 2
        )
        obstacle.tries += 1
        sketch, message = rng.choice(obstacle.calls)
        for _ in range(rng.choice((1, 1, 1, 2))):
            sketch = self._sketcher.changed(sketch, message)
        return sketch, obstacle.depth + 1

    def _note(self, sketch: Sketch, message: str, depth: int) -> None:
        check = re.search(r"\(at \S+\)", message)
        # One check of dtypes serves all inputs.
        key = (
            check[0] + "".join(re.findall(r"\(\w+\) does not match", message))
            if check
            else re.sub(r"\d+", "", message)
        )
        calls = self._obstacles.setdefault(key, _Obstacle(depth)).calls
        calls.append((sketch, message))
        if len(calls) > _KEPT_FOR_A_MESSAGE:
            del calls[self._rng.randrange(len(calls) - 1)]

    def _is_new(self, sketch: Sketch) -> bool:
        """Whether it has an input, a string or a second value of an attribute that no case had."""
        is_new = False
        for name, seen in self._seen.items():
            value = (
                bool(sketch.inputs[name]) if name in sketch.inputs else sketch.attributes.get(name)
            )
            if repr(value) not in seen and (len(seen) < 2 or isinstance(value, str)):
                seen.add(repr(value))
                is_new = True
        return is_new
