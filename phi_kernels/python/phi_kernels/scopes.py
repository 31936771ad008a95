"""Settings for the calls in a `with` block. They reach no other thread or asyncio task."""

from __future__ import annotations

from typing import Any

from phi_kernels import cuda
from phi_kernels._native import OpenScope, ScopeSettings


class Scope:
    """May be entered again, also while it is open and from several threads."""

    def __init__(self, settings: ScopeSettings) -> None:
        self._settings = settings
        self._open: list[OpenScope] = []

    def __enter__(self) -> None:
        self._open.append(self._settings.open())

    def __exit__(self, *exception: object) -> None:
        candidates = self._open[::-1]
        # A generator that holds a scope can be finished by another thread or task.
        scope = next((scope for scope in candidates if scope.is_owned_here()), candidates[0])
        self._open.remove(scope)
        scope.close()


def backend(name: str, fallback: bool = True) -> Scope:
    """Run operators on this backend. With `fallback=False`, a call that it cannot take fails."""
    if isinstance(name, str) and name == "cuda":
        cuda.load()
    return Scope(ScopeSettings.of_backend(name, fallback))


def extra_attrs(**extras: Any) -> Scope:
    """Give extras to each operator that lists them. An inner scope wins, and a keyword over both.

    None hides what an outer scope has set.
    """
    return Scope(ScopeSettings.of_extras(extras))
