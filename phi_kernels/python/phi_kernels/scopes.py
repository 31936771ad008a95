"""Settings for the calls in a `with` block. They reach no other thread or asyncio task."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context
from typing import Any, TypeVar

from phi_kernels import cuda
from phi_kernels._native import Scope as Scope
from phi_kernels._native import ScopeSettings

T = TypeVar("T")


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


def call_with_only(settings: ScopeSettings, function: Callable[..., T], *args: Any) -> T:
    """Calls `function` under these settings, in place of the scopes that are open."""

    def call() -> T:
        with Scope(settings):
            return function(*args)

    return Context().run(call)
