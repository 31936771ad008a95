"""Turns a cell's failures into one small case, and the command that runs it."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from phi_kernels.conformance.cases import may_be_a_variant
from phi_kernels.conformance.conditions import with_each_predecessor
from phi_kernels.conformance.findings import Fault, Result, Verdict
from phi_kernels.conformance.planning import DEFAULT_TIMEOUT, Cell, Settings, afresh_for, subject_in
from phi_kernels.conformance.shrinking import Choices, shrink, trimmed
from phi_kernels.conformance.worker import Job, Worker, ready

_TRIED_ALONE = 5
_RACE_REPEATS = 4
_SHRINK_SECONDS = 60
_HANG_SECONDS = 1  # While a hang is shrunk.
_ISA_LIMITS = "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"


class _Replayer:
    """Runs single cases of one cell."""

    def __init__(self, cell: Cell, settings: Settings, timeout: float) -> None:
        self._cell, self._settings, self._timeout = cell, settings, timeout
        self._worker: Worker | None = None

    def run(self, number: int, choices: Choices, *, alone: bool) -> Result:
        """`alone` takes a new process, in which no earlier call has left a trace."""
        cell, steps = self._cell, ((number, self._cell.backend),)
        if alone or not self._worker or not self._worker.alive:
            self.close()
            self._worker = Worker(self._timeout, afresh_for(cell.backend, self._settings))
        worker = self._worker
        job = Job(cell.op, cell.dtype, (cell.backend,), self._settings.seed, steps, choices)
        worker.start(replace(job, subject=subject_in(cell, self._settings)))
        while True:
            if ready([worker]) and (message := worker.receive()):
                assert isinstance(message[1], Result)
                return message[1]

    def close(self) -> None:
        if self._worker:
            self._worker.close()


def explain_failure(cell: Cell, settings: Settings, deadline: float) -> None:
    """Sets the cell's `smallest` and `command`. Nothing is shrunk after the deadline."""
    failures = [result for result in cell.results if result.verdict is Verdict.FAILED]
    failures.sort(key=lambda result: may_be_a_variant(result.number))  # Plain calls shrink further.
    first = cell.smallest = failures[0]
    cell.command = _command(cell, settings, _case_words(first.number, settings.choices))
    deadline = min(deadline, time.monotonic() + _SHRINK_SECONDS)
    if settings.only is not None or first.choices is None or time.monotonic() > deadline:
        return
    timeout = (
        min(settings.timeout, _HANG_SECONDS) if first.fault is Fault.HANG else settings.timeout
    )
    with closing(_Replayer(cell, settings, timeout)) as replayer:
        replays = (replayer.run(*candidate, alone=True) for candidate in _candidates(failures))
        start = next((result for result in replays if result.choices is not None), None)
        if start is None:
            note = "\n  It passes alone: it depends on an earlier call, or on timing"
            cell.smallest = replace(first, problem=first.problem + note)
            cell.command = _command(cell, settings, ["--cases", str(settings.count)])
            return
        # One process for all candidates is quicker, but a kernel with a memory can mislead it.
        choices = _shrunk(replayer, start, deadline, alone=False)[0]
        cell.smallest = replayer.run(start.number, choices, alone=True)
        if cell.smallest.fault is not start.fault:
            choices, cell.smallest = _shrunk(replayer, start, deadline, alone=True)
    cell.command = _command(cell, settings, _case_words(start.number, choices))


def _candidates(failures: Sequence[Result]) -> Iterator[tuple[int, Choices]]:
    """The failures as they were; then after calls that may stand in for the run's earlier ones."""
    drawn = [
        (result.number, result.choices) for result in failures[:_TRIED_ALONE] if result.choices
    ]
    yield from drawn
    for number, choices in drawn[:2]:
        yield from ((number, other) for other in with_each_predecessor(choices))


def _shrunk(
    replayer: _Replayer, start: Result, deadline: float, *, alone: bool
) -> tuple[Choices, Result]:
    assert start.choices is not None
    found = {trimmed(start.choices): start}

    def fails(choices: Choices) -> Choices | None:
        # A race must not be shrunk to a case that shows it only by luck.
        for _ in range(_RACE_REPEATS if start.fault is Fault.THREADS else 1):
            result = replayer.run(start.number, choices, alone=alone)
            if result.fault is not start.fault or result.choices is None:
                return None
        assert result.choices is not None
        found[trimmed(result.choices)] = result
        return result.choices

    smallest = shrink(start.choices, fails, lambda: time.monotonic() < deadline)
    return smallest, found[smallest]


def _case_words(number: int, choices: Choices | None) -> list[str]:
    listed = "" if choices is None else ":" + ".".join(map(str, choices or [0]))
    return ["--case", f"{number}{listed}"]


def _command(cell: Cell, settings: Settings, which: Sequence[str]) -> str:
    words = ["phi-kernels", "conform", "--backend", cell.backend, "--ops", cell.op]
    words += ["--dtypes", cell.dtype, "--seed", str(settings.seed), *which]
    if settings.timeout != DEFAULT_TIMEOUT:
        words += ["--timeout", f"{settings.timeout:g}"]
    words += [word for plugin in settings.plugins for word in ("--load", plugin)]
    words += ["--yaml", str(settings.yaml)] if settings.yaml else []
    limits = (name for name in _ISA_LIMITS if name in os.environ)
    return "".join(f"{name}={shlex.quote(os.environ[name])} " for name in limits) + shlex.join(
        words
    )
