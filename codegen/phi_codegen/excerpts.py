"""Diagnostics as text, each with the line that it points at."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TextIO

from phi_codegen.diagnostics import Diagnostic, Severity

_WIDTH = 96


def print_diagnostics(diagnostics: Iterable[Diagnostic], stream: TextIO) -> None:
    """Errors come with an excerpt; warnings and notes take one line."""

    @cache
    def lines_of(file: str) -> list[str]:
        try:
            return Path(file).read_text("utf-8-sig", "replace").split("\n")
        except OSError:
            return []

    for diagnostic in diagnostics:
        text, where = str(diagnostic), diagnostic.location
        if diagnostic.severity is Severity.ERROR and diagnostic.code != "nothing-checked":
            for line in lines_of(where.file)[where.line - 1 : where.line]:
                start = max(0, where.column - _WIDTH // 2) if where.column > _WIDTH - 20 else 0
                shown = "".join(c if c.isprintable() else " " for c in line[start : start + _WIDTH])
                text += (
                    f"\n{where.line:6} | {shown.rstrip()}\n{'':6} | {'^':>{where.column - start}}"
                )
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
