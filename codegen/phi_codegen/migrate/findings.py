"""What `migrate` reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum


class UnprovenError(Exception):
    """A rewrite that cannot be shown to keep the meaning. The message says what to decide."""


class Status(StrEnum):
    MIGRATED = "migrated"
    PARTIAL = "partial"
    SKIPPED = "skipped"


@dataclass(frozen=True, order=True)
class Todo:
    file: str
    line: int
    column: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.reason}"


@dataclass
class Outcome:
    """One registration of one class, or one PHI function that loses parameters."""

    file: str
    line: int
    class_name: str | None
    op: str | None = None
    kernel: str | None = None
    backend: str | None = None
    in_spec: bool = False
    status: Status = Status.SKIPPED
    code: str = ""
    todo: list[Todo] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    draft: str | None = None
    addition: str | None = None  # what the checkout gains for this kernel
    is_compiled: bool = False
