"""What this CPU is, and its measured limits."""

from __future__ import annotations

import functools
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from phi_kernels import _native

_SECONDS = 0.01
_ATTEMPTS = 5
VNNI = ("avx512_vnni", "avx_vnni", "amx_int8")
_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}


def describe() -> str:
    widest = next((f" with {n}" for f, n in _VECTORS.items() if f in cpu_flags()), "")
    return _cpu_info().get("model name", platform.machine()) + widest


def cpu_flags() -> set[str]:
    return set(_cpu_info().get("flags", "").split())


def has_vnni() -> bool:
    return not cpu_flags().isdisjoint(VNNI)


def fma_limit(threads: int) -> float:
    """float32 operations a second, or 0 on a CPU without FMA."""
    return _best_total(lambda: _native.fma_rate(_SECONDS), threads)


def copy_limit(threads: int, traffic: int) -> float:
    """Bytes read and written a second by copies of that size, which fit in the same caches."""
    return _best_total(lambda: _native.copy_rate(traffic // 2 // threads, _SECONDS), threads)


def _best_total(rate: Callable[[], float], threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        return max(sum(pool.map(lambda _: rate(), range(threads))) for _ in range(_ATTEMPTS))


@functools.cache
def _cpu_info() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}
