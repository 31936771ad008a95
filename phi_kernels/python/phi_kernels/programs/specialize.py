"""From a stage and its inputs to an optimized schedule."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from phi_kernels import _native
from phi_kernels.ir.builder import Builder
from phi_kernels.ir.constants import ConstantPool
from phi_kernels.ir.steps import signature
from phi_kernels.programs.lowering import Feed, Lowered, lower
from phi_kernels.programs.passes import PASSES
from phi_kernels.programs.schedule import Schedule, Target
from phi_kernels.programs.stages import Stage

T = TypeVar("T")


def specialize(
    stage: Stage,
    feeds: Sequence[Feed],
    pool: ConstantPool,
    target: Target,
    passes: Sequence[str],
    extras: Mapping[str, Any],
) -> tuple[Schedule, Lowered]:
    def work() -> tuple[Schedule, Lowered]:
        builder = Builder(pool, target.place)
        with np.errstate(all="ignore"):
            lowered = lower(stage, feeds, builder)
            schedule = Schedule(builder, lowered.inputs, [v for _, v in lowered.results], target)
            schedule.remove_dead_code()
            # An extra that changes the result is for the graph's operators, not the fused ones.
            _give_extras(schedule, extras, changes_result=True)
            for name in passes:
                schedule.rewrite(PASSES[name])
        _give_extras(schedule, extras, changes_result=False)
        return schedule, lowered

    return in_isolation(work)


def _give_extras(schedule: Schedule, extras: Mapping[str, Any], changes_result: bool) -> None:
    for step in schedule.steps if extras else ():
        if listed := signature(step.op).extras & extras.keys():
            described = _native.describe_extras(step.op)
            names = [name for name in listed if described[name]["changes_result"] == changes_result]
            step.args = {name: extras[name] for name in names} | step.args


def in_isolation(work: Callable[[], T]) -> T:
    """Calls `work` where no scope, hook or cache of the caller meets its operators."""
    result: T = contextvars.Context().run(_native.call_unobserved, work)
    return result
