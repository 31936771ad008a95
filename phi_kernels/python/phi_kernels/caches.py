"""Showing and freeing what the process holds between calls."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple, Protocol

from phi_kernels import _native


class _Plans(Protocol):
    def info(self) -> Any: ...
    def clear(self) -> None: ...


_plan_caches: weakref.WeakValueDictionary[int, _Plans] = weakref.WeakValueDictionary()


class _CacheFields(NamedTuple):
    entries: int  # the primitives of eager calls
    capacity: int
    hits: int
    misses: int
    live_bytes: int  # in tensors, packed forms, arenas and running kernels' scratch
    pooled_bytes: int  # freed, and kept for reuse


class CacheInfo(_CacheFields):
    """Unpacks into its first six fields. As in os.stat_result, the others have only names."""

    packed_forms: int = 0  # of all constants
    plans: int = 0  # of all programs
    arena_bytes: int = 0  # of those plans

    def __repr__(self) -> str:
        fields = (f"{name}={value}" for name, value in (self._asdict() | vars(self)).items())
        return f"CacheInfo({', '.join(fields)})"


def cache_info() -> CacheInfo:
    """The cached primitives, packed weights and plans, and the host allocator's memory."""
    info = CacheInfo(**_native.cache_info())
    programs = [cache.info() for cache in _live_plan_caches()]
    info.packed_forms = _native.count_packed_forms()
    info.plans = sum(program.plans for program in programs)
    info.arena_bytes = sum(program.arena_bytes for program in programs)
    return info


def clear_cache() -> None:
    """Frees the cached primitives, packed weights and plans, and the pooled memory.

    Other threads may be running. Later calls make again what they need.
    """
    for cache in _live_plan_caches():
        cache.clear()
    _native.clear_cache()


def watch(cache: _Plans) -> None:
    """Includes a program's plans in `cache_info` and `clear_cache`, for as long as it lives."""
    _plan_caches[id(cache)] = cache


def _live_plan_caches() -> list[_Plans]:
    # valuerefs copies in one step, so another thread may add a program meanwhile.
    return [cache for ref in _plan_caches.valuerefs() if (cache := ref()) is not None]
