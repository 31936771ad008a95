"""What a benchmark measured."""

from __future__ import annotations

from dataclasses import dataclass, field

from phi_kernels.benchmarks.libraries import LIBRARIES, OURS


@dataclass(frozen=True)
class Time:
    library: str
    form: str
    ms: float  # the median over the rounds
    rounds: int


@dataclass
class Row:
    group: str
    name: str
    target: str | None = None
    skipped: str = ""
    times: list[Time] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    limit: str | None = None  # FMA or copy
    share: float | None = None  # of that limit

    @property
    def ours(self) -> Time | None:
        return _fastest([time for time in self.times if time.library == OURS])

    @property
    def peer(self) -> Time | None:
        return _fastest([time for time in self.times if time.library != OURS])

    @property
    def ratio(self) -> float | None:
        return self.peer.ms / self.ours.ms if self.ours and self.peer else None


@dataclass
class Run:
    threads: int
    fma_gflops: float
    rows: list[Row]


@dataclass(frozen=True)
class Footprint:
    name: str
    at_most: float | None
    value: float | None
    detail: str = ""
    has_failed: bool = False


@dataclass(frozen=True)
class Throughput:
    """In images a second, of that many processes together."""

    library: str
    processes: int
    by_default: float | None = None
    one_thread_each: float | None = None
    failure: str = ""


@dataclass
class Results:
    command: str
    cpu: str
    ours: str
    absent: list[str]
    versions: dict[str, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    footprint: list[Footprint] = field(default_factory=list)
    busy: list[Throughput] = field(default_factory=list)
    seconds: float = 0.0
    is_complete: bool = False

    def title(self, library: str) -> str:
        """With its version."""
        title = LIBRARIES[library].title
        return title if library == "forms" else f"{title} {self.versions[library]}"

    @property
    def peers(self) -> list[str]:
        return [self.title(name) for name in LIBRARIES if name in self.versions and name != OURS]

    @property
    def has_failures(self) -> bool:
        in_rows = any(row.failures for run in self.runs for row in run.rows)
        when_busy = any(each.failure for each in self.busy)
        return in_rows or when_busy or any(each.has_failed for each in self.footprint)


def _fastest(times: list[Time]) -> Time | None:
    return min(times, key=lambda time: time.ms, default=None)
