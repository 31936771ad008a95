"""Keeps what a program's plans hold within its limits."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from phi_kernels import _native
from phi_kernels.ir.constants import Constant, ConstantPool
from phi_kernels.programs.plans import Plan, StagePlans
from phi_kernels.programs.stages import Stage

DEFAULT_MAX_PLANS = 32
DEFAULT_MAX_BYTES = 512 << 20

# What a bound step takes, with its arguments, in round figures.
_BYTES_OF_A_STEP = 2048
# A step has a primitive or two for each shape that it has met lately.
_STATES_FOR_EACH_STEP = 32


class PlanCacheInfo(NamedTuple):
    plans: int
    max_plans: int
    arena_bytes: int
    max_bytes: int
    held_bytes: int  # all that counts towards `max_bytes`
    hits: int
    misses: int


class PlanCache:
    """Drops the least recently used plans. Those of the latest run stay, whatever they hold."""

    def __init__(self, stage: Stage) -> None:
        self.first = StagePlans(stage)
        self.pool = ConstantPool()
        self.states = _native.States()
        self.max_plans, self.max_bytes = DEFAULT_MAX_PLANS, DEFAULT_MAX_BYTES
        self.hits = self.misses = 0
        self.clock = itertools.count(1)  # of runs

    def make_room_for_states(self, new: Plan) -> None:
        """Plans of one stage have much the same steps, so the largest speaks for it."""
        steps = (max((plan.step_count for plan in each), default=0) for each in self._stages())
        self.states.set_capacity(_STATES_FOR_EACH_STEP * max(sum(steps), new.step_count))

    def trim(self) -> None:
        for plans in self._stages():
            for plan in sorted(plans, key=lambda plan: -plan.last_use)[self.max_plans :]:
                plans.remove(plan)
        total = 0
        for plans, plan, is_latest, size in self._shares():
            total += size
            if total > self.max_bytes and not is_latest:
                plans.remove(plan)

    def clear(self) -> None:
        self.first.clear()
        self.states.clear()
        self.hits = self.misses = 0

    def info(self) -> PlanCacheInfo:
        shares = list(self._shares())
        return PlanCacheInfo(
            plans=len(shares),
            max_plans=self.max_plans,
            arena_bytes=sum(plan.launch.arena_bytes for _, plan, _, _ in shares),
            max_bytes=self.max_bytes,
            held_bytes=sum(size for *_, size in shares),
            hits=self.hits,
            misses=self.misses,
        )

    def _stages(self) -> Iterator[StagePlans]:
        pending = [self.first]
        while pending:
            yield (plans := pending.pop())
            pending += (later for plan in plans for later in plan.later_stages())

    def _shares(self) -> Iterator[tuple[StagePlans, Plan, bool, int]]:
        """From the newest on: each plan, whether the latest run used it, and the bytes it adds.

        The constants of the latest run are the model's weights, which no eviction would free.
        """
        found = [(plans, plan) for plans in self._stages() for plan in plans]
        found.sort(key=lambda pair: -pair[1].last_use)
        uses = {plan.last_use for _, plan in found}
        latest = max(uses, default=0)
        seen: set[Constant] = set()
        for plans, plan in found:
            is_latest = plan.last_use == latest
            # Without an older plan no constant counts, so none is looked for.
            own = plan.all_constants() - seen if len(uses) > 1 else ()
            seen.update(own)
            plan.counted_bytes = plan.launch.arena_bytes
            size = plan.counted_bytes + _BYTES_OF_A_STEP * plan.step_count
            yield plans, plan, is_latest, size + (0 if is_latest else sum(c.nbytes for c in own))
