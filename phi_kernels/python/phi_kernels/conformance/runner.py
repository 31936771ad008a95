"""Shares the cases of a run among child processes."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import phi_kernels as phi
from phi_kernels.conformance import catalog, in_paddle
from phi_kernels.conformance.device.registry import kernels_of
from phi_kernels.conformance.device.subjects import Unreachable
from phi_kernels.conformance.findings import Fault, Result, Verdict
from phi_kernels.conformance.planning import Cell, Settings, afresh_for, subject_in
from phi_kernels.conformance.reproducers import explain_failure
from phi_kernels.conformance.worker import Job, Widened, Worker, ready

_OTHER_DTYPES_SHARE = 4
_MOST_WORKERS = 8
# After this many, the rest of a cell's cases would only take time.
_MOST_FAULTS = {Fault.HANG: 1, Fault.CRASH: 5}
_ALL_SHRINK_SECONDS = 120


def _jobs(cells: Iterable[Cell], settings: Settings) -> list[Job]:
    groups: dict[tuple[str, str, str], list[Cell]] = {}
    for cell in cells:
        try:
            is_ours = subject_in(cell, settings) is None
        except Unreachable as reason:
            cell.results.append(Result(0, Verdict.SKIPPED, problem=str(reason)))
            continue
        if is_ours and not catalog.references_for(cell.op, cell.dtype):
            problem = f"{cell.op} has no reference for {cell.dtype}"
            cell.results.append(Result(0, Verdict.UNCHECKED, problem=problem))
            continue
        apart = cell.backend.startswith(in_paddle.PREFIX) or afresh_for(cell.backend, settings)
        groups.setdefault((cell.op, cell.dtype, cell.backend if apart else ""), []).append(cell)
    jobs = []
    for (op, dtype, _), group in groups.items():
        backends, subject = tuple(cell.backend for cell in group), subject_in(group[0], settings)
        if subject:
            registered = kernels_of(subject.backend)[op]
        else:
            registered = frozenset(kernel.dtype for kernel in phi.kernels(op))
        is_main = dtype == "float32" or "float32" not in registered
        # A dtype that only a variant serves, such as int8, has kernels that are all its own.
        is_variant = not subject and not catalog.references_for(op, dtype, variants=False)
        full = is_main or settings.dtypes or is_variant
        count = settings.count if full else -(-settings.count // _OTHER_DTYPES_SHARE)
        numbers = range(count) if settings.only is None else [settings.only]
        steps = tuple((number, backend) for number in numbers for backend in backends)
        varies = is_main and settings.only is None
        jobs.append(
            Job(op, dtype, backends, settings.seed, steps, settings.choices, varies, subject)
        )
    return jobs


def run(
    cells: Sequence[Cell], settings: Settings, progress: Callable[[str], None] = lambda text: None
) -> None:
    """Fills in the cells."""
    for _ in run_cases(cells, settings, progress):
        pass
    for _ in explain_failures(cells, settings, progress):
        pass


def by_kernel(cells: Iterable[Cell]) -> dict[tuple[str, str], list[Cell]]:
    groups: dict[tuple[str, str], list[Cell]] = {}
    for cell in cells:
        groups.setdefault((cell.backend, cell.op), []).append(cell)
    return groups


def run_cases(
    cells: Sequence[Cell], settings: Settings, progress: Callable[[str], None]
) -> Generator[list[Cell], None, None]:
    """Yields the cells of each operator and backend, in order, once they have their results."""
    by_start: dict[tuple[str, ...], deque[Job]] = {}
    for job in _jobs(cells, settings):
        by_start.setdefault(afresh_for(job.backends[0], settings), deque()).append(job)
    jobs = (job for queue in by_start.values() for job in queue)
    unfinished = Counter((backend, job.op) for job in jobs for backend in job.backends)
    by_key = {(cell.op, cell.backend, cell.dtype): cell for cell in cells}
    unvaried: dict[str, list[str]] = {}
    with closing(_run_queues(by_start, by_key, unvaried, settings, progress)) as finished:
        for key, own in by_kernel(cells).items():
            while unfinished[key]:
                job = next(finished)
                unfinished.subtract((backend, job.op) for backend in job.backends)
            _mark_if_unchecked(own)
            progress("")
            yield own

    # An attribute may be free in only some of an operator's dtypes.
    for op, attributes in unvaried.items():
        next(cell for cell in cells if cell.op == op).unvaried = attributes


def _mark_if_unchecked(own: Sequence[Cell]) -> None:
    """A kernel that a device registers, and that took no case, is a finding."""
    backend, kernel = own[0].backend, own[0].op
    is_registered = in_paddle.is_device(backend) and kernel in kernels_of(backend)
    if is_registered and all(cell.verdict is Verdict.SKIPPED for cell in own):
        reason = Counter(result.problem for result in own[0].results).most_common(1)[0][0]
        for cell in own:
            cell.results = [
                Result(0, Verdict.UNCHECKED, problem=f"{kernel} is unchecked: {reason}")
            ]


def explain_failures(
    cells: Sequence[Cell], settings: Settings, progress: Callable[[str], None]
) -> Iterator[list[Cell]]:
    """Yields the failed cells of each operator and backend, once the first has been shrunk."""
    deadline = time.monotonic() + _ALL_SHRINK_SECONDS
    for own in by_kernel(cell for cell in cells if cell.verdict is Verdict.FAILED).values():
        progress(f"shrinking a failure of {own[0].op}")
        for cell in own:
            explain_failure(cell, settings, deadline if cell is own[0] else 0)
        progress("")
        yield own


def _run_queues(
    by_start: dict[tuple[str, ...], deque[Job]],
    cells: dict[tuple[str, str, str], Cell],
    unvaried: dict[str, list[str]],
    settings: Settings,
    progress: Callable[[str], None],
) -> Generator[Job, None, None]:
    for afresh, queue in by_start.items():
        yield from _run_jobs(queue, cells, unvaried, settings, afresh, progress)


def _run_jobs(
    queue: deque[Job],
    cells: dict[tuple[str, str, str], Cell],
    unvaried: dict[str, list[str]],
    settings: Settings,
    afresh: Sequence[str],
    progress: Callable[[str], None],
) -> Iterator[Job]:
    """Yields each job when it is done."""
    on_device = afresh or any(job.subject for job in queue)  # Its memory may not serve many.
    most = settings.jobs or min(len(os.sched_getaffinity(0)), 2 if on_device else _MOST_WORKERS)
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
            for worker in ready(workers):
                job, message = worker.job, worker.receive()
                if isinstance(message, Widened):
                    so_far = unvaried.get(job.op, message.unvaried)
                    unvaried[job.op] = [name for name in so_far if name in message.unvaried]
                elif message:
                    cell = cells[job.op, message[0], job.dtype]
                    cell.results.append(message[1])
                    failed += message[1].verdict is Verdict.FAILED
                    # Nothing guards a device's memory, so a faulty kernel may have spoilt it.
                    if job.subject and not worker.pending and cell.verdict is Verdict.FAILED:
                        worker.close()
                    steps = tuple(worker.pending)
                    if not worker.alive:
                        workers.remove(worker)
                        if steps := _steps_left(cell, steps):
                            queue.appendleft(replace(job, steps=steps, varies=False))
                    if not steps:
                        yield job
    finally:
        for worker in workers:
            worker.close()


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
