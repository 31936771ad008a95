"""Shares the cases of a run among child processes."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import phi_kernels as phi
from phi_kernels.conformance import catalog, in_paddle
from phi_kernels.conformance.findings import Fault, Result, Verdict
from phi_kernels.conformance.planning import Cell, Settings, afresh_for
from phi_kernels.conformance.reproducers import explain_failure
from phi_kernels.conformance.worker import Job, Widened, Worker, ready

_OTHER_DTYPES_SHARE = 4
_MOST_WORKERS = 8
# After this many, the rest of a cell's cases would only take time.
_MOST_FAULTS = {Fault.HANG: 1, Fault.CRASH: 5}
_ALL_SHRINK_SECONDS = 120


def _jobs(cells: Iterable[Cell], settings: Settings) -> list[Job]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for cell in cells:
        if not catalog.references_for(cell.op, cell.dtype):
            problem = f"{cell.op} has no reference for {cell.dtype}"
            cell.results.append(Result(0, Verdict.UNCHECKED, problem=problem))
            continue
        apart = cell.backend.startswith(in_paddle.PREFIX) or afresh_for(cell.backend, settings)
        groups.setdefault((cell.op, cell.dtype, cell.backend if apart else ""), []).append(
            cell.backend
        )
    jobs = []
    for (op, dtype, _), backends in groups.items():
        registered = {kernel.dtype for kernel in phi.kernels(op)}
        is_main = dtype == "float32" or "float32" not in registered
        # A dtype that only a variant serves, such as int8, has kernels that are all its own.
        full = is_main or settings.dtypes or not catalog.references_for(op, dtype, variants=False)
        count = settings.count if full else -(-settings.count // _OTHER_DTYPES_SHARE)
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
        by_start.setdefault(afresh_for(job.backends[0], settings), deque()).append(job)
    by_key = {(cell.op, cell.backend, cell.dtype): cell for cell in cells}
    unvaried: dict[str, list[str]] = {}
    for afresh, queue in by_start.items():
        _run_jobs(queue, by_key, unvaried, settings, afresh, progress)

    # An attribute may be free in only some of an operator's dtypes.
    for op, attributes in unvaried.items():
        next(cell for cell in cells if cell.op == op).unvaried = attributes

    deadline, shrunk = time.monotonic() + _ALL_SHRINK_SECONDS, set()
    for cell in cells:
        if cell.verdict is Verdict.FAILED:
            first_of_its_kernel = (cell.op, cell.backend) not in shrunk
            shrunk.add((cell.op, cell.backend))
            progress(f"shrinking a failure of {cell.op}")
            explain_failure(cell, settings, deadline if first_of_its_kernel else 0)
    progress("")


def _run_jobs(
    queue: deque[Job],
    cells: dict[tuple[str, str, str], Cell],
    unvaried: dict[str, list[str]],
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
            for worker in ready(workers):
                job, message = worker.job, worker.receive()
                if isinstance(message, Widened):
                    so_far = unvaried.get(job.op, message.unvaried)
                    unvaried[job.op] = [name for name in so_far if name in message.unvaried]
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
