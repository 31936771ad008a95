"""What is registered, and what the caches hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from phi_kernels import _native


class KernelInfo(NamedTuple):
    backend: str
    layout: str
    dtype: str
    name: str
    honours: tuple[str, ...]  # the result-changing extras that it implements

    def __str__(self) -> str:
        return f"{self.backend}/{self.name} ({self.dtype}, {self.layout})"


class CacheInfo(NamedTuple):
    entries: int
    capacity: int
    hits: int
    misses: int
    live_bytes: int  # in tensors, packed forms and running kernels' scratch
    pooled_bytes: int  # freed, and kept for reuse


def operators() -> list[str]:
    """The operators' names, sorted."""
    return _native.operator_names()


def backends() -> dict[str, str]:
    """Each backend's name and description, the default first."""
    return _native.backends()


def kernels(op: str | Callable[..., object]) -> list[KernelInfo]:
    """The implementations of an operator; those of one backend in the order they are tried."""
    name = getattr(op, "__name__", repr(op)) if callable(op) else op
    return [KernelInfo(**kernel) for kernel in _native.kernels(name)]


def cache_info() -> CacheInfo:
    """The cache of primitives, and the memory that the host allocator holds."""
    return CacheInfo(**_native.cache_info())
