"""Checks one case across the libraries' processes, then times it in interleaved rounds."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from phi_kernels.benchmarks import machine
from phi_kernels.benchmarks.case import Case
from phi_kernels.benchmarks.libraries import LIBRARIES, OURS
from phi_kernels.benchmarks.process import Failure, Process
from phi_kernels.benchmarks.results import Row, Time

# Unless a number is given, a case's rounds end once they reach one of these counts and times.
_ENOUGH = ((5, 8.0), (9, 2.0), (15, 0.0))
# A peer's form that is this much slower than another at its best cannot decide the ratio.
_HOPELESS = 1.5
_LONG_SAMPLE_SECONDS = 0.5

_Form = tuple[str, str]  # library and form


class Runner:
    """Starts each library's process at its first case, and again after a crash."""

    def __init__(self, threads: int, peers: Sequence[str], rounds: int | None) -> None:
        self.threads, self.peers, self.rounds = threads, peers, rounds
        self.versions: dict[str, str] = {}
        self.fma_limit = machine.fma_limit(threads)
        self._processes: dict[str, Process] = {}
        self._unstartable: dict[str, str] = {}

    def close(self) -> None:
        for process in self._processes.values():
            process.close()

    def measure(self, group: str, case: Case) -> Row:
        row = Row(group, case.name, case.target, case.skipped)
        peers = [name for name in case.peers if name in self.peers]
        if not peers and not row.skipped:
            row.skipped = f"it needs {' or '.join(LIBRARIES[name].title for name in case.peers)}"
        if row.skipped:
            return row
        forms = self._check(row, case, self._make(row, [OURS, *peers]))
        row.times = [
            Time(*form, statistics.median(seconds) * 1000, len(seconds))
            for form, seconds in self._time(row, forms, self.rounds or case.rounds).items()
            if seconds
        ]
        if row.ours and case.flops and self.fma_limit:
            row.limit, row.share = "FMA", case.flops / self.fma_limit / row.ours.ms * 1000
        elif row.ours and case.traffic:
            limit = machine.copy_limit(self.threads, case.traffic)
            row.limit, row.share = "copy", case.traffic / limit / row.ours.ms * 1000
        return row

    def _make(self, row: Row, names: list[str]) -> list[_Form]:
        """All at once, since nothing is timed yet."""
        self._start(names)
        row.failures += [
            f"{LIBRARIES[n].title}: {self._unstartable[n]}" for n in names if n in self._unstartable
        ]
        names = [name for name in names if name not in self._unstartable]
        for name in names:
            self._processes[name].send("make", row.group, row.name)
        forms: list[_Form] = []
        for name in names:
            with _noting_failure(row, name):
                forms += [(name, form) for form in self._processes[name].receive()]
        return forms

    def _start(self, names: list[str]) -> None:
        new = [name for name in names if name not in self._unstartable]
        new = [n for n in new if n not in self._processes or not self._processes[n].is_alive]
        for name in new:
            if name in self._processes:
                self._processes[name].close()
            self._processes[name] = Process(name, self.threads)
            self._processes[name].send("version")
        for name in new:
            try:
                self.versions[name] = self._processes[name].receive()
            except Failure as failure:
                self._unstartable[name] = str(failure)

    def _check(self, row: Row, case: Case, forms: list[_Form]) -> list[_Form]:
        """The forms that agree with our first, or none if no peer does."""
        agreeing: list[_Form] = []
        ours = None
        for name, form in forms:
            if ours is None and name != OURS:
                break
            with _noting_failure(row, name, form):
                results = self._processes[name].ask("results", form)
                ours = results if ours is None else ours
                compare(ours, results, case.tolerance, case.is_quantized)
                agreeing.append((name, form))
        return agreeing if any(name != OURS for name, _ in agreeing) else []

    def _time(self, row: Row, forms: list[_Form], rounds: int | None) -> dict[_Form, list[float]]:
        samples: dict[_Form, list[float]] = {form: [] for form in forms}
        enough = ((rounds, 0.0),) if rounds else _ENOUGH
        done, start = 0, time.monotonic()
        while not any(done >= n and time.monotonic() - start >= s for n, s in enough):
            done += 1
            for name, form in list(forms):
                forms.remove((name, form))
                with _noting_failure(row, name, form):
                    samples[name, form].append(self._processes[name].ask("seconds_per_call", form))
                    forms.append((name, form))
            forms = contenders({form: samples[form] for form in forms})[::-1]
        return samples


def contenders(samples: dict[_Form, list[float]]) -> list[_Form]:
    """The forms worth another round. One short sample may be noise, so it rules nothing out."""
    medians = [statistics.median(each) for (name, _), each in samples.items() if name != OURS]
    return [
        (name, form)
        for (name, form), seconds in samples.items()
        if name == OURS
        or (len(seconds) == 1 and seconds[0] < _LONG_SAMPLE_SECONDS)
        or min(seconds) <= _HOPELESS * min(medians)
    ]


def compare(
    ours: list[Any], theirs: list[Any], tolerance: float | None, is_quantized: bool = False
) -> None:
    shapes = [[each.shape for each in results] for results in (ours, theirs)]
    if shapes[0] != shapes[1]:
        raise Failure(f"its results have shapes {shapes[1]}, and ours {shapes[0]}")
    if tolerance is None:
        return
    measure = "root mean square" if is_quantized else "largest value"
    for got, want in zip(ours, theirs, strict=True):
        got, want = got.astype(np.float32, copy=False), want.astype(np.float32, copy=False)
        error, size = (
            np.sqrt(np.square(each).mean()) if is_quantized else np.abs(each).max()
            for each in (got - want, want)
        )
        if not error <= tolerance * size < np.inf:
            raise Failure(f"ours differs by {error:.3g}, where its {measure} is {size:.3g}")


@contextlib.contextmanager
def _noting_failure(row: Row, name: str, form: str = "") -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        row.failures.append(f"{', '.join(filter(None, [LIBRARIES[name].title, form]))}: {failure}")
