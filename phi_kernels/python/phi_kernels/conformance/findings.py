"""What became of a case."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    PASSED = "passed"
    FELL_BACK = "fell back"  # right, but computed by another backend
    FAILED = "failed"
    DIFFERS = "differed as known"  # Paddle's answer, where ours is another on purpose
    SKIPPED = "skipped"  # the backend does not take the call
    UNCHECKED = "without a reference"  # or without a call that reaches the kernel


class Fault(StrEnum):
    VALUES = "wrong values"
    GRADIENT = "wrong gradient"
    META = "wrong shape or dtype"
    UNWRITTEN = "output left unwritten"
    OVERRUN = "write outside the output"
    INPUT_CHANGED = "input changed"
    UNREPEATABLE = "another result on a later call"
    THREADS = "another result with threads"
    ERROR = "error on a valid call"
    CRASH = "crash"
    HANG = "hang"
    REFERENCE = "broken reference"


@dataclass(frozen=True)
class Result:
    number: int
    verdict: Verdict
    implementation: str = ""
    error: float = 0  # the largest, as a multiple of the tolerance
    problem: str = ""  # or the reason for a verdict other than passed and failed
    fault: Fault | None = None
    choices: tuple[int, ...] | None = None  # of a failed case, from which it can be drawn again


class Finding(Exception):
    def __init__(self, fault: Fault, detail: str) -> None:
        super().__init__(f"{fault}: {detail}")
        self.fault, self.detail = fault, detail

    def __reduce__(self) -> tuple[type[Finding], tuple[Fault, str]]:
        return Finding, (self.fault, self.detail)
