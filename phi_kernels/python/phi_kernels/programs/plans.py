"""A schedule, bound in C++."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.ir.constants import Constant, fingerprint
from phi_kernels.ir.graph import map_leaves
from phi_kernels.ir.sizes import identity
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.lowering import Lowered
from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.specialize import in_isolation
from phi_kernels.programs.stages import Stage


class Plan:
    """It serves all inputs that meet its guards."""

    def __init__(
        self, stage: Stage, schedule: Schedule, lowered: Lowered, states: _native.States
    ) -> None:
        numbers, target, builder = _numbered(schedule), schedule.target, schedule.builder
        constants = {n: value.constant for value, n in numbers.items() if value.constant}
        self.launch: _native.Launch = in_isolation(
            lambda: _native.Launch(
                [_described(step, numbers) for step in schedule.steps],
                builder.size_program.instructions,
                max(numbers.values(), default=-1) + 1,
                {number: constant.on(target.place) for number, constant in constants.items()},
                [numbers[value] for value in schedule.inputs],
                [numbers[value] for value in schedule.outputs],
                target.backend,
                target.fallback,
                states,
            )
        )
        # The pool finds these again for other plans, for as long as this one holds them.
        self.constants = set(constants.values())
        self.step_count = len(schedule.steps)
        self.result_names = [name for name, _ in lowered.results]
        self.loops = [(loop, StagePlans(loop.body)) for loop in lowered.loops]
        self.rest = StagePlans(lowered.rest) if lowered.rest else None
        names = [spec.name for spec in stage.inputs]
        self._counted = list(map(names.index, builder.inputs_counted))
        self.ranks = [value.ndim for value in schedule.inputs]
        self.counted_bytes = 0
        self.last_use = 0

    def run(self, inputs: list[Tensor], arena_limit: int) -> list[Tensor] | None:
        """None if it does not hold for these inputs."""
        return self.launch.run(inputs, self.values_in(inputs) if self._counted else [], arena_limit)

    def values_in(self, inputs: list[Tensor]) -> list[int]:
        return [int(n) for index in self._counted for n in inputs[index].numpy().flat]

    def latest_shapes(self) -> list[tuple[int, ...]]:
        sizes = iter(self.launch.accepted)
        return [tuple(itertools.islice(sizes, rank)) for rank in self.ranks]

    def later_stages(self) -> list[StagePlans]:
        return [*(body for _, body in self.loops), *filter(None, [self.rest])]

    def all_constants(self) -> set[Constant]:
        """With those that they were folded from, and those that it keeps for later stages."""
        kept = (c for later in self.later_stages() for c in later.stage.constants.values())
        pending = [*self.constants, *(c for c in kept if isinstance(c, Constant))]
        found = set()
        while pending:
            if (constant := pending.pop()) not in found:
                found.add(constant)
                pending += constant.sources
        return found


class StagePlans:
    """A stage's plans. It takes no lock, so a forked child inherits none.

    Threads that miss at once each build a plan, and the one that is not used again ages out.
    """

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.input_names = [spec.name for spec in stage.inputs]
        self._by_key: dict[Hashable, tuple[Plan, ...]] = {}
        # The inputs whose values, not only as sizes, have decided a shape or an attribute.
        self._pinned: tuple[int, ...] = ()

    def candidates(self, inputs: list[Tensor]) -> tuple[Plan, ...]:
        return self._by_key.get(self._key(inputs, self._pinned), ())

    def add(self, plan: Plan, inputs: list[Tensor], pinned: Iterable[str]) -> None:
        # Another thread may replace `_pinned` meanwhile, and this plan's key must not follow it.
        self._pinned = own = tuple(sorted({*self._pinned, *map(self.input_names.index, pinned)}))
        key = self._key(inputs, own)
        self._by_key[key] = (plan, *self._by_key.get(key, ()))

    def __iter__(self) -> Iterator[Plan]:
        return itertools.chain.from_iterable(self._by_key.copy().values())

    def remove(self, plan: Plan) -> None:
        for key, plans in self._by_key.copy().items():
            if plans == (plan,):
                self._by_key.pop(key, None)
            elif plan in plans:
                self._by_key[key] = tuple(other for other in plans if other is not plan)

    def clear(self) -> None:
        self._by_key.clear()

    @staticmethod
    def _key(inputs: list[Tensor], pinned: tuple[int, ...]) -> Hashable:
        key = _native.launch_key(inputs)
        if pinned:
            return key, pinned, *(fingerprint(inputs[index].numpy()) for index in pinned)
        return key


def _numbered(schedule: Schedule) -> dict[Value, int]:
    """A result takes the number of a dead one like it, so that a run touches less memory."""
    last_use = {value: step for step in schedule.steps for value in step.outputs + step.inputs}
    fresh = itertools.count()
    given = dict.fromkeys([*schedule.inputs, *schedule.outputs, *last_use])
    numbers = {v: next(fresh) for v in given if not v.producer or v in schedule.outputs}
    lasting = set(numbers)
    free: defaultdict[Hashable, list[int]] = defaultdict(list)
    for step in schedule.steps:
        for value in step.outputs:
            if value not in lasting:
                alike = free[_kind(value)]
                numbers[value] = alike.pop() if alike else next(fresh)
        for value in dict.fromkeys(step.inputs + step.outputs):
            if last_use[value] is step and value not in lasting:
                free[_kind(value)].append(numbers[value])
    return numbers


def _kind(value: Value) -> Hashable:
    """A warm run infers no shapes, so a number keeps the shape that it had."""
    return value if value.varies else (identity(value.shape), value.dtype)


def _described(step: Step, numbers: dict[Value, int]) -> tuple[Any, ...]:
    """Each tensor is given as a scalar that holds its number, which the launch reads."""
    args = step.plain_args(lambda value: np.array(numbers[value], np.int64))
    sized = [(name, index, size.register) for name, index, size in step.sized_attributes]
    outputs = map_leaves(step.results, Value, numbers.__getitem__)
    return step.op, step.origin, args, sized, step.varies, outputs
