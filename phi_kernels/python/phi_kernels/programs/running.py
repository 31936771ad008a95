"""One run of a program: finds or builds each stage's plan, and drives the loops."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from phi_kernels import _native, _ops
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentValueError, Error
from phi_kernels.ir import collector
from phi_kernels.ir.graph import Graph
from phi_kernels.programs import feeds
from phi_kernels.programs.lowering import Feed
from phi_kernels.programs.plan_cache import PlanCache
from phi_kernels.programs.plans import Plan, StagePlans
from phi_kernels.programs.schedule import Schedule, Target
from phi_kernels.programs.specialize import in_isolation, specialize
from phi_kernels.programs.stages import Loop, Stack


class Runner:
    def __init__(
        self, graph: Graph, cache: PlanCache, passes: Sequence[str], extras: Mapping[str, Any]
    ) -> None:
        self.graph, self.cache, self.passes, self.extras = graph, cache, passes, extras

    def run(self, inputs: list[Tensor]) -> list[Tensor]:
        """In the order of the graph's inputs and outputs."""
        return self._run_stages(self.cache.first, inputs, next(self.cache.clock))

    def _run_stages(self, first: StagePlans, inputs: list[Tensor], now: int) -> list[Tensor]:
        plan, results = self._run_plan(first, inputs, now)
        if plan.rest is None:
            return results
        plans, wanted = first, set(first.stage.outputs)
        outputs: dict[str, Tensor] = {}
        while True:
            named = list(zip(plan.result_names, results, strict=True))
            outputs.update(pair for pair in named if pair[0] in wanted)
            if plan.rest is None:
                return [outputs[name] for name in first.stage.outputs]
            known = dict([*named, *zip(plans.input_names, inputs, strict=True)])
            for loop, body in plan.loops:
                known.update(
                    zip(loop.results, self._run_loop(loop, body, known, now), strict=False)
                )
            plans = plan.rest
            inputs = [known[name] for name in plans.input_names]
            del known, named, results
            plan, results = self._run_plan(plans, inputs, now)

    def _run_plan(
        self, plans: StagePlans, inputs: list[Tensor], now: int
    ) -> tuple[Plan, list[Tensor]]:
        cache = self.cache
        for plan in plans.candidates(inputs):
            if (results := self._launch(plan, inputs)) is not None:
                cache.hits += 1
                break
        else:
            cache.misses += 1
            with collector.paused():
                plan = self._new_plan(plans, inputs, now)
            results = self._launch(plan, inputs)
            assert results is not None, "a plan's guards refuse the inputs that it was built for"
        plan.last_use = now
        if plan.launch.arena_bytes != plan.counted_bytes:
            cache.trim()
        return plan, results

    def _launch(self, plan: Plan, inputs: list[Tensor]) -> list[Tensor] | None:
        return plan.run(inputs, self.cache.max_bytes)

    def _new_plan(self, plans: StagePlans, inputs: list[Tensor], now: int) -> Plan:
        given = self._feeds(plans, inputs)
        if plans is self.cache.first:
            feeds.check(self.graph, given)
        place = inputs[0].place if inputs else "cpu"
        target = Target(place, *_native.launch_settings(place != "cpu"))
        extras = _native.ScopeSettings.of_open_hints().extras | dict(self.extras)
        stage, cache = plans.stage, self.cache
        schedule, lowered = specialize(stage, given, cache.pool, target, self.passes, extras)
        plan = Plan(stage, schedule, lowered, cache.states)
        plan.last_use = now
        plans.add(plan, inputs, schedule.builder.inputs_pinned)
        cache.make_room_for_states(plan)
        cache.trim()
        self._on_new_plan(plans, plan, schedule)
        return plan

    def _feeds(self, plans: StagePlans, inputs: list[Tensor]) -> list[Feed]:
        return list(map(feeds.feed_of, inputs))

    def _on_new_plan(self, plans: StagePlans, plan: Plan, schedule: Schedule) -> None:
        """A plan does not keep its schedule."""

    def _run_loop(
        self, loop: Loop, body: StagePlans, known: Mapping[str, Tensor], now: int
    ) -> list[Tensor]:
        place = next(iter(known.values())).place if known else "cpu"
        carried, captured = ([known[n] for n in names] for names in (loop.carried, loop.captured))
        condition = known[loop.condition] if loop.condition else Tensor(True).to(place)
        rows: list[list[Tensor]] = []
        try:
            for index in range(_only(known[loop.limit])) if loop.limit else itertools.count():
                # As in ONNX Runtime, a body can end a loop that was given no condition.
                if not _only(condition):
                    break
                number = Tensor(np.array(index, np.int64)).to(place)
                condition, *results = self._run_stages(
                    body, [number, condition, *carried, *captured], now
                )
                carried = results[: len(carried)]
                if loop.stacks:
                    rows.append(results[len(carried) :])
            stacks = [
                _stacked(stack, [row[i] for row in rows], place)
                for i, stack in enumerate(loop.stacks)
            ]
        except Error as error:
            raise type(error)(f"{loop.origin}: {error}") from None
        return carried + stacks


def _only(tensor: Tensor) -> int:
    if tensor.size != 1:
        raise ArgumentValueError(
            f"its limit or condition has shape {tensor.shape}; expected one element"
        )
    return int(tensor.item())


def _stacked(stack: Stack, rows: list[Tensor], place: str) -> Tensor:
    if rows:
        return in_isolation(
            lambda: _ops.stack(rows[:: -1 if stack.is_backwards else 1], stack.axis)
        )
    shape = [size if isinstance(size, int) else 0 for size in stack.row.shape or ()]
    shape.insert(stack.axis % (len(shape) + 1), 0)
    return Tensor(np.empty(shape, stack.row.dtype or np.float32)).to(place)
