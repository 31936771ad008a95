"""Launch contexts, and the bounded cache of them."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from phi_kernels import _native, caches
from phi_kernels.ir.graph import map_leaves
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.specialize import in_isolation

DEFAULT_MAX_PLANS = 32
DEFAULT_MAX_BYTES = 512 << 20


class PlanCacheInfo(NamedTuple):
    plans: int
    max_plans: int
    arena_bytes: int
    max_bytes: int
    hits: int
    misses: int


class Plan:
    """A schedule, bound in C++."""

    def __init__(self, schedule: Schedule) -> None:
        numbers, target = _numbered(schedule), schedule.target
        # The pool finds these again for other plans, for as long as this one holds them.
        self.constants = {n: value.constant for value, n in numbers.items() if value.constant}
        self.launch: _native.Launch = in_isolation(
            lambda: _native.Launch(
                [_described(step, numbers) for step in schedule.steps],
                max(numbers.values(), default=-1) + 1,
                {number: constant.on(target.place) for number, constant in self.constants.items()},
                [numbers[value] for value in schedule.inputs],
                [numbers[value] for value in schedule.outputs],
                target.backend,
                target.fallback,
            )
        )
        self.counted_bytes = 0
        self.last_use = 0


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
                alike = free[value.shape, value.dtype]
                numbers[value] = alike.pop() if alike else next(fresh)
        for value in dict.fromkeys(step.inputs + step.outputs):
            if last_use[value] is step and value not in lasting:
                free[value.shape, value.dtype].append(numbers[value])
    return numbers


def _described(step: Step, numbers: dict[Value, int]) -> tuple[Any, ...]:
    """Each tensor is given as a scalar that holds its number, which the launch reads."""
    args = step.args_with(lambda value: np.array(numbers[value], np.int64))
    return step.op, step.origin, args, map_leaves(step.results, Value, numbers.__getitem__)


class PlanCache:
    """Drops the least recently used plans. It takes no lock, so a forked child inherits none.

    Threads that miss the same key at once each build a plan, and then all use the first.
    """

    def __init__(self, max_plans: int, max_bytes: int) -> None:
        self.max_plans, self.max_bytes = max_plans, max_bytes
        self.hits = self.misses = 0
        self._plans: dict[Hashable, Plan] = {}
        self._clock = itertools.count(1)
        caches.watch(self)

    def find(self, key: Hashable) -> Plan | None:
        plan = self._plans.get(key)
        if plan is None:
            self.misses += 1
        else:
            self.hits += 1
            plan.last_use = next(self._clock)
        return plan

    def insert(self, key: Hashable, plan: Plan) -> Plan:
        plan.last_use = next(self._clock)
        plan = self._plans.setdefault(key, plan)
        self.trim()
        return plan

    def trim(self) -> None:
        """The newest plan stays even if it is larger than `max_bytes` by itself."""
        newest_first = sorted(self._plans.copy().items(), key=lambda item: -item[1].last_use)
        total = 0
        for position, (key, plan) in enumerate(newest_first):
            plan.counted_bytes = plan.launch.arena_bytes
            total += plan.counted_bytes
            if position >= self.max_plans or (position > 0 and total > self.max_bytes):
                self._plans.pop(key, None)

    def clear(self) -> None:
        self._plans.clear()
        self.hits = self.misses = 0

    def info(self) -> PlanCacheInfo:
        sizes = [plan.launch.arena_bytes for plan in self._plans.copy().values()]
        return PlanCacheInfo(
            len(sizes), self.max_plans, sum(sizes), self.max_bytes, self.hits, self.misses
        )
