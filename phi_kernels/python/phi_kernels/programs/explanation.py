"""A plan, as text or as a drawing."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from phi_codegen.tables import table
from phi_kernels.ir.graph import leaves
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.cost import OpCost, size_text
from phi_kernels.programs.dry_runs import Measured
from phi_kernels.programs.plan_parts import Buffer, PlannedStep
from phi_kernels.whole_files import replace_text

# Marks what only a plan's first run does.
_ONCE = "kept with the constant"


@dataclass(frozen=True, repr=False)
class PlanExplanation:
    backend: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    steps: tuple[PlannedStep, ...]
    buffers: tuple[Buffer, ...]

    @property
    def arena_bytes(self) -> int:
        return max((buffer.offset + buffer.size for buffer in self.buffers), default=0)

    @property
    def summary(self) -> str:
        apart = size_text(sum(buffer.size for buffer in self.buffers))
        return (
            f"{len(self.steps)} steps on {self.backend}; {len(self.buffers)} buffers of {apart} "
            f"share an arena of {size_text(self.arena_bytes)}"
        )

    def svg(self) -> str:
        from phi_kernels.programs.drawing import draw

        return draw(self.summary, self.inputs, self.steps, self.buffers, self.arena_bytes)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Writes an SVG image of the steps, their data flow and their buffers."""
        replace_text(path, self.svg())

    def _repr_svg_(self) -> str:
        return self.svg()

    def __str__(self) -> str:
        rows = []
        for number, step in enumerate(self.steps):
            call = f"{step.op}({', '.join(step.inputs + step.extras)})"
            fused = ["fuses " + " + ".join(step.fused)] if len(step.fused) > 1 else []
            remarks = "; ".join([*fused, *step.notes])
            rows.append([f"%{number}", step.outputs, step.kernel, f"{call}  {remarks}"])
        return "\n".join(
            [
                self.summary,
                *(f"input   {line}" for line in self.inputs),
                table(rows),
                *(f"output  {line}" for line in self.outputs),
            ]
        )

    __repr__ = __str__


def explain(plans: Sequence[Measured], outputs: Sequence[str]) -> PlanExplanation:
    """The plans of all stages and loops, as one list of steps. Each has an arena of its own."""
    numbers = {step: n for n, step in enumerate(s for plan in plans for s in plan.schedule.steps)}
    # The names of the plans' inputs, or of the results of earlier plans that these are.
    names: dict[Value, str] = {}
    results: dict[str, Value] = {}

    def name(value: Value) -> str:
        if value.producer is None:
            return names.get(value, "const")
        index = value.producer.outputs.index(value)
        return f"%{numbers[value.producer]}" + (f".{index}" if index else "")

    steps: list[PlannedStep] = []
    buffers: list[Buffer] = []
    for plan in plans:
        schedule, report, first = plan.schedule, plan.report or {}, len(steps)
        for label, value in zip(plan.input_names, schedule.inputs, strict=True):
            names[value] = name(results[label]) if label in results else label
        results.update(zip(plan.result_names, schedule.outputs, strict=True))
        for step, row, copies in zip(
            schedule.steps, report["rows"], report["transforms"], strict=True
        ):
            sources = tuple(numbers[value.producer] for value in step.inputs if value.producer)
            steps.append(_planned(step, OpCost(*row), copies, name, sources))
        end = max((buffer.offset + buffer.size for buffer in buffers), default=0)
        buffers += [Buffer(end + at, n, first + a, first + b) for at, n, a, b in report["buffers"]]
    return PlanExplanation(
        backend=plans[0].schedule.target.backend,
        inputs=tuple(f"{names[value]}: {value}" for value in plans[0].schedule.inputs),
        outputs=tuple(f"{label}: {results[label]} = {name(results[label])}" for label in outputs),
        steps=tuple(steps),
        buffers=tuple(buffers),
    )


def _planned(
    step: Step,
    row: OpCost,
    copies: Sequence[str],
    name: Callable[[Value], str],
    sources: tuple[int, ...],
) -> PlannedStep:
    extras = {key: value for key, value in step.extras.items() if value is not None}
    arguments = [value for key, value in step.args.items() if key not in extras]
    return PlannedStep(
        op=step.op,
        kernel=row.kernel,
        inputs=tuple(map(name, leaves(arguments, Value))),
        outputs=row.outputs,
        extras=tuple(
            f"{key}={name(value) if isinstance(value, Value) else repr(value)}"
            for key, value in extras.items()
        ),
        fused=step.fused,
        notes=tuple(note for note in [*copies, step.note] if note and _ONCE not in note),
        origin=step.origin,
        sources=sources,
    )
