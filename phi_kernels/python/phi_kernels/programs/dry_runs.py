"""Measures a program on plans of its own, for `cost` and `explain`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phi_kernels._native import Tensor
from phi_kernels.ir.graph import Graph
from phi_kernels.programs import feeds
from phi_kernels.programs.cost import CostInfo, OpCost
from phi_kernels.programs.lowering import Feed
from phi_kernels.programs.plan_cache import PlanCache
from phi_kernels.programs.plans import Plan, StagePlans
from phi_kernels.programs.running import Runner
from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.stages import Stage


@dataclass
class Measured:
    """A plan, as it ran on the first inputs that it got."""

    input_names: list[str]
    result_names: list[str]
    schedule: Schedule
    report: dict[str, Any] | None = None  # of Launch.dry_run
    runs: int = 0  # more than 1 in a loop


class DryRunner(Runner):
    def __init__(
        self, graph: Graph, passes: Sequence[str], extras: Mapping[str, Any], timed_runs: int
    ) -> None:
        super().__init__(graph, PlanCache(Stage.of(graph)), passes, extras)
        self._timed_runs = timed_runs
        self._given: list[Feed] = []
        self._measured: dict[Plan, Measured] = {}

    def measure(self, given: list[Feed], place: str) -> list[Measured]:
        self._given = given
        feeds.check(self.graph, given)
        self.run([feeds.stand_in(feed, place) for feed in given])
        return list(self._measured.values())

    def cost(self, given: list[Feed], place: str) -> CostInfo:
        rows: list[OpCost] = []
        peak_bytes = kept_bytes = 0
        for each in self.measure(given, place):
            assert each.report is not None
            start = rows[-1].start_ms + rows[-1].time_ms if rows else 0
            for row in map(OpCost._make, each.report["rows"]):
                start_ms, time_ms = start + row.start_ms * each.runs, row.time_ms * each.runs
                rows.append(row._replace(start_ms=start_ms, time_ms=time_ms))
            peak_bytes += each.report["peak_bytes"]
            kept_bytes += each.report["kept_bytes"]
        constants = {constant for plan in self._measured for constant in plan.constants}
        weight_bytes = kept_bytes + sum(constant.nbytes for constant in constants)
        return CostInfo(sum(row.time_ms for row in rows), peak_bytes, tuple(rows), weight_bytes)

    def _feeds(self, plans: StagePlans, inputs: list[Tensor]) -> list[Feed]:
        return self._given if plans is self.cache.first else super()._feeds(plans, inputs)

    def _on_new_plan(self, plans: StagePlans, plan: Plan, schedule: Schedule) -> None:
        self._measured[plan] = Measured(plans.input_names, plan.result_names, schedule)

    def _launch(self, plan: Plan, inputs: list[Tensor]) -> list[Tensor] | None:
        measured = self._measured[plan]
        if measured.report is None:
            measured.report = plan.launch.dry_run(inputs, plan.values_in(inputs), self._timed_runs)
            results: list[Tensor] | None = measured.report.pop("results")
        else:
            results = super()._launch(plan, inputs)
        measured.runs += results is not None
        return results
