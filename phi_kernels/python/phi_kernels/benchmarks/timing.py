"""Times several ways of doing one job within one process, after checking that they agree."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi_kernels.errors import KernelError

Job = Callable[[], Any]

_ROUND_SECONDS = 0.05
_TOLERANCE = 1e-4  # of the largest magnitude


@dataclass(frozen=True)
class Workload:
    name: str
    ours: Job
    peers: Mapping[str, Job]  # by memory layout, or by form


@dataclass(frozen=True)
class Timing:
    name: str
    ours_ms: float
    peer_ms: float
    peer_layout: str

    @property
    def ratio(self) -> float:
        return self.peer_ms / self.ours_ms


def measure(workload: Workload, rounds: int) -> Timing:
    """Each time is the median over the rounds. The peer's is that of its fastest form."""
    ours = np.asarray(workload.ours())
    for layout, job in workload.peers.items():
        theirs = np.asarray(job())
        bound = _TOLERANCE * np.abs(theirs).max()
        if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= bound:
            raise KernelError(f"{workload.name}: our result differs from the peer's ({layout})")

    jobs = [workload.ours, *workload.peers.values()]
    samples = [[milliseconds_per_call(job) for job in jobs] for _ in range(rounds)]
    ours_ms, *peers_ms = (statistics.median(times) for times in zip(*samples, strict=True))
    peer_ms, layout = min(zip(peers_ms, workload.peers, strict=True))
    return Timing(workload.name, ours_ms, peer_ms, layout)


def milliseconds_per_call(job: Job) -> float:
    job()  # The last job has displaced this one's data from the caches.
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _ROUND_SECONDS:
        job()
        calls += 1
    return elapsed / calls * 1000
