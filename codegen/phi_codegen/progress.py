"""One line on standard error that says how far a command is. Only a terminal gets it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_COUNTS = 0.1
_USUAL_COLUMNS = 80

_is_wanted = False


@contextmanager
def on_terminal() -> Iterator[None]:
    """Outside this scope nothing is shown, so the same code is quiet as a library."""
    global _is_wanted
    _is_wanted = sys.stderr is not None and os.getenv("TERM") != "dumb"
    try:
        yield
    except BaseException:
        show("")
        raise
    finally:
        _is_wanted = False


def show(text: str) -> None:
    """Replaces the line. Empty text clears it, which is due before other output."""
    if _is_wanted and sys.stderr.isatty():  # A command may outlive its terminal.
        # A line that wraps could not be cleared, and a file's name may hold control codes.
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
        line = "".join(c if " " <= c <= "~" else "?" for c in text[: columns - 1])
        sys.stderr.write(f"\r\x1b[K{line}")
        sys.stderr.flush()


@contextmanager
def step(text: str) -> Iterator[None]:
    show(text)
    yield
    show("")


def counted(items: Collection[_Item], text: str) -> Iterator[_Item]:
    """The items, while the line reads `text: 3/10`."""
    due = 0.0
    for number, item in enumerate(items, 1):
        if _is_wanted and time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            show(f"{text}: {number}/{len(items)}")
        yield item
    show("")
