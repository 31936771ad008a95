"""Keeps Python's cycle collector out of reading and planning."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_is_paused = False


@contextmanager
def paused() -> Iterator[None]:
    """A graph is many small objects that all stay. Each few hundred would start a collection, which
    frees nothing, and now and then walks every object of the application."""
    global _is_paused
    if not gc.isenabled():
        yield
        return
    _is_paused = True
    gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


# The thread that would resume it is not in the child.
os.register_at_fork(after_in_child=_resume)
