"""Findings with a place in a file, and the log that collects them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True, slots=True, order=True)
class Location:
    """Lines and columns count from 1; columns count characters."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    location: Location
    severity: Severity
    code: str
    message: str
    kernel: str | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}: {self.message} [{self.code}]"


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics)


def in_file_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(dict.fromkeys(diagnostics), key=lambda diagnostic: diagnostic.location))


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lowercase = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower()[:100], by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """The "how to mend it" half of a message about an unknown name."""
    match = closest(word, known)
    return f"did you mean {quote(match)}?" if match else otherwise


def quote(text: str) -> str:
    """User text for a message: on one line, short, and with no terminal control codes."""
    line = " ".join(text.split())
    if len(line) > 120:
        line = line[:117] + "..."
    return f"'{printable(line)}'"


def printable(text: str) -> str:
    """With line breaks and terminal control codes as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
