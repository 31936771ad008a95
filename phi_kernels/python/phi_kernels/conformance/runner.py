"""Plans a run from the registry, shares it among child processes, and shrinks what fails."""

from __future__ import annotations

import os
import shlex
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait

import phi_kernels as phi
from phi_kernels import _native
from phi_kernels.conformance import catalog, in_paddle
from phi_kernels.conformance.draw import FLOATS
from phi_kernels.conformance.findings import Fault, Result, Verdict
from phi_kernels.conformance.shrinking import Choices, shrink, trimmed
from phi_kernels.conformance.worker import Job, Widened, Worker

DEFAULT_CASES = 30
DEFAULT_TIMEOUT = 30
_OTHER_DTYPES_SHARE = 4
_MOST_WORKERS = 8
# After this many, the rest of a cell's cases would only take time.
_MOST_FAULTS = {Fault.HANG: 1, Fault.CRASH: 5}
_TRIED_ALONE = 8
_SHRINK_SECONDS, _ALL_SHRINK_SECONDS, _SHRINK_TIMEOUT = 10, 120, 1


@dataclass(frozen=True)
class Settings:
    ops: Sequence[str] = ()  # Empty is all.
    backends: Sequence[str] = ()  # Empty is every backend on the host.
    dtypes: Sequence[str] = ()  # Empty is all.
    plugins: Sequence[str] = ()
    cases: int = DEFAULT_CASES
    seed: int = 0
    only: int | None = None  # the number of the one case to run
    choices: Choices | None = None  # for that case
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT


@dataclass
class Cell:
    """One operator on one backend in one dtype."""

    op: str
    backend: str
    dtype: str
    results: list[Result] = field(default_factory=list)
    unvaried: list[str] = field(default_factory=list)
    smallest: Result | None = None  # a failure, shrunk if that was possible
    command: str = ""  # which reproduces it

    def count(self, verdict: Verdict) -> int:
        return sum(result.verdict is verdict for result in self.results)

    @property
    def verdict(self) -> Verdict:
        order = (
            Verdict.FAILED,
            Verdict.UNCHECKED,
            Verdict.PASSED,
            Verdict.FELL_BACK,
            Verdict.DIFFERS,
        )
        return next(filter(self.count, order), Verdict.SKIPPED)

    @property
    def report(self) -> str:
        """What a reader needs to know of a cell that did not pass."""
        if self.smallest:
            return f"{self.smallest.problem}\n  {self.command}"
        return "; ".join(dict.fromkeys(result.problem for result in self.results if result.problem))


def describe_backends(settings: Settings) -> dict[str, str]:
    """Loads the plug-ins and the backends, and says what each backend is."""
    for plugin in settings.plugins:
        catalog.load(plugin)
    if not settings.backends:
        on_host = (name for name in phi.backends() if _native.describe_backend(name)["on_host"])
        return {name: phi.backends()[name] for name in on_host}
    descriptions = {}
    for name in settings.backends:
        if name.startswith(in_paddle.PREFIX):
            descriptions[name] = f"Paddle {in_paddle.open_paddle(name).__version__}"
        else:
            phi.backend(name)  # Refuses an unknown name, and loads a backend that loads late.
            descriptions[name] = phi.backends()[name]
    return descriptions


def plan(settings: Settings) -> list[Cell]:
    """A cell for each registered kernel key. Paddle is asked for those that cpu has."""
    cells, backends = [], describe_backends(settings)
    for op in settings.ops or phi.operators():
        kernels = phi.kernels(op)
        for backend in backends:
            is_paddle = backend.startswith(in_paddle.PREFIX)
            owners = {"cpu"} if is_paddle else {backend}
            dtypes = {kernel.dtype for kernel in kernels if kernel.backend in owners}
            if is_paddle:
                dtypes = {t for t in dtypes if catalog.references_for(op, t, variants=False)}
            elif settings.ops and settings.backends and not dtypes:
                falls_back = _native.describe_backend(backend)["falls_back"]
                dtypes = {k.dtype for k in kernels if falls_back and k.backend == "cpu"}
            ordered = [t for t in FLOATS if t in dtypes] + sorted(dtypes - set(FLOATS))
            cells += [Cell(op, backend, t) for t in ordered if t in (settings.dtypes or ordered)]
    return cells


def _afresh(backend: str, settings: Settings) -> tuple[str, ...]:
    if backend.startswith(in_paddle.PREFIX):
        on_device = backend != f"{in_paddle.PREFIX}cpu"
    else:
        on_device = not _native.describe_backend(backend)["on_host"]
    return (backend, *settings.plugins) if on_device else ()


def _jobs(cells: Iterable[Cell], settings: Settings) -> list[Job]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for cell in cells:
        if not catalog.references_for(cell.op, cell.dtype):
            problem = f"{cell.op} has no reference for {cell.dtype}"
            cell.results.append(Result(0, Verdict.UNCHECKED, problem=problem))
            continue
        apart = cell.backend.startswith(in_paddle.PREFIX) or _afresh(cell.backend, settings)
        groups.setdefault((cell.op, cell.dtype, cell.backend if apart else ""), []).append(
            cell.backend
        )
    jobs = []
    for (op, dtype, _), backends in groups.items():
        registered = {kernel.dtype for kernel in phi.kernels(op)}
        is_main = dtype == ("float32" if "float32" in registered else min(registered))
        # A dtype that only a variant serves, such as int8, has kernels that are all its own.
        full = is_main or settings.dtypes or not catalog.references_for(op, dtype, variants=False)
        count = settings.cases if full else -(-settings.cases // _OTHER_DTYPES_SHARE)
        numbers = range(count) if settings.only is None else [settings.only]
        steps = tuple((number, backend) for number in numbers for backend in backends)
        varies = is_main and settings.only is None
        jobs.append(Job(op, dtype, tuple(backends), settings.seed, steps, settings.choices, varies))
    return jobs


def run(
    cells: Sequence[Cell], settings: Settings, progress: Callable[[str], None] = lambda text: None
) -> None:
    """Fills in the cells."""
    by_start: dict[tuple[str, ...], deque[Job]] = {}
    for job in _jobs(cells, settings):
        by_start.setdefault(_afresh(job.backends[0], settings), deque()).append(job)
    by_key = {(cell.op, cell.backend, cell.dtype): cell for cell in cells}
    for afresh, queue in by_start.items():
        _run_jobs(queue, by_key, settings, afresh, progress)

    deadline, shrunk = time.monotonic() + _ALL_SHRINK_SECONDS, set()
    for cell in cells:
        if cell.verdict is Verdict.FAILED:
            first_of_its_kernel = (cell.op, cell.backend) not in shrunk
            shrunk.add((cell.op, cell.backend))
            progress(f"shrinking a failure of {cell.op}")
            _explain_failure(cell, settings, deadline if first_of_its_kernel else 0)
    progress("")


def _run_jobs(
    queue: deque[Job],
    cells: dict[tuple[str, str, str], Cell],
    settings: Settings,
    afresh: Sequence[str],
    progress: Callable[[str], None],
) -> None:
    most = settings.jobs or min(len(os.sched_getaffinity(0)), 2 if afresh else _MOST_WORKERS)
    workers: list[Worker] = []
    total, failed = len(queue), 0
    try:
        while queue or any(worker.pending for worker in workers):
            while queue and len(workers) < most and all(worker.pending for worker in workers):
                workers.append(Worker(settings.timeout, afresh))
            for worker in workers:
                if queue and not worker.pending:
                    worker.start(queue.popleft())
                    progress(f"{total - len(queue)}/{total}, {failed} failed: {worker.job.op}")
            if queue and len(workers) < most:
                continue
            for worker in _ready(workers):
                job, message = worker.job, worker.receive()
                if isinstance(message, Widened):
                    for backend in job.backends:
                        cells[job.op, backend, job.dtype].unvaried = message.unvaried
                elif message:
                    cell = cells[job.op, message[0], job.dtype]
                    cell.results.append(message[1])
                    failed += message[1].verdict is Verdict.FAILED
                    if not worker.alive:
                        workers.remove(worker)
                        if steps := _steps_left(cell, worker.pending):
                            queue.appendleft(replace(job, steps=steps, varies=False))
    finally:
        for worker in workers:
            worker.close()


def _ready(workers: Sequence[Worker]) -> list[Worker]:
    busy = [worker for worker in workers if worker.pending]
    patience = min(worker.deadline for worker in busy) - time.monotonic()
    readable = wait([worker.connection for worker in busy], max(patience, 0))
    return [w for w in busy if w.connection in readable or w.deadline <= time.monotonic()]


def _steps_left(cell: Cell, steps: Sequence[tuple[int, str]]) -> tuple[tuple[int, str], ...]:
    """After a death in this cell."""
    faults = Counter(result.fault for result in cell.results)
    for fault, most in _MOST_FAULTS.items():
        if faults[fault] >= most:
            numbers = [number for number, backend in steps if backend == cell.backend]
            reason = f"not run after a {fault} in the same dtype"
            cell.results += [Result(n, Verdict.SKIPPED, problem=reason) for n in numbers]
            return tuple(step for step in steps if step[1] != cell.backend)
    return tuple(steps)


def _alone(
    cell: Cell, settings: Settings, number: int, choices: Choices | None, timeout: float
) -> Result:
    """In a process of its own, where no earlier call has left a trace."""
    worker = Worker(timeout, _afresh(cell.backend, settings))
    try:
        steps = ((number, cell.backend),)
        worker.start(Job(cell.op, cell.dtype, (cell.backend,), settings.seed, steps, choices))
        while True:
            if _ready([worker]) and (message := worker.receive()):
                assert not isinstance(message, Widened)
                return message[1]
    finally:
        worker.close()


def _explain_failure(cell: Cell, settings: Settings, deadline: float) -> None:
    failures = [result for result in cell.results if result.verdict is Verdict.FAILED]
    cell.smallest = failures[0]
    cell.command = _command(cell, settings, _case_word(failures[0].number, settings.choices))
    deadline = min(deadline, time.monotonic() + _SHRINK_SECONDS)
    if settings.only is not None or failures[0].choices is None or time.monotonic() > deadline:
        return
    hangs = failures[0].fault is Fault.HANG
    timeout = min(settings.timeout, _SHRINK_TIMEOUT) if hangs else settings.timeout
    for failure in failures[:_TRIED_ALONE]:
        first = _alone(cell, settings, failure.number, failure.choices, timeout)
        if first.choices is not None:
            break
    else:
        note = "\n  It passes alone: it depends on an earlier call, or on timing"
        cell.smallest = replace(failures[0], problem=failures[0].problem + note)
        cell.command = _command(cell, settings, ["--cases", str(settings.cases)])
        return
    found = {trimmed(first.choices): first}

    def fails(choices: Choices) -> Choices | None:
        result = _alone(cell, settings, first.number, choices, timeout)
        if result.fault is not first.fault or result.choices is None:
            return None
        found[trimmed(result.choices)] = result
        return result.choices

    smallest = shrink(first.choices, fails, lambda: time.monotonic() < deadline)
    cell.smallest = found[smallest]
    cell.command = _command(cell, settings, _case_word(first.number, smallest))


def _case_word(number: int, choices: Choices | None) -> list[str]:
    listed = "" if choices is None else ":" + ".".join(map(str, choices or [0]))
    return ["--case", f"{number}{listed}"]


def _command(cell: Cell, settings: Settings, which: Sequence[str]) -> str:
    words = ["phi-kernels", "conform", "--backend", cell.backend, "--ops", cell.op]
    words += ["--dtypes", cell.dtype, "--seed", str(settings.seed), *which]
    if settings.timeout != DEFAULT_TIMEOUT:
        words += ["--timeout", f"{settings.timeout:g}"]
    words += [word for plugin in settings.plugins for word in ("--load", plugin)]
    limits = (name for name in ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA") if name in os.environ)
    return "".join(f"{name}={shlex.quote(os.environ[name])} " for name in limits) + shlex.join(
        words
    )
