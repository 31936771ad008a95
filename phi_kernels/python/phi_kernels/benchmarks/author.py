"""Times one call of a plug-in's kernel beside other ways of computing it, in turns."""

from __future__ import annotations

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi

Arguments = dict[str, Any]
_ROUND_SECONDS = 0.05


@dataclass(frozen=True)
class Contender:
    name: str
    result: Any  # arrays, nested as the call returns them
    time: Callable[[], float]  # one round, in milliseconds for a call


@dataclass(frozen=True)
class Measurement:
    name: str
    ms: float  # the median of the rounds
    fastest_ms: float
    slowest_ms: float


def measure(contenders: Sequence[Contender], rounds: int) -> list[Measurement]:
    samples = [[contender.time() for contender in contenders] for _ in range(rounds)]
    return [
        Measurement(contender.name, statistics.median(times), min(times), max(times))
        for contender, times in zip(contenders, zip(*samples, strict=True), strict=True)
    ]


def kernel(op: str, arguments: Arguments, backend: str | None, threads: int) -> Contender:
    """As this process dispatches it. It has the name of the kernel that ran."""
    phi.set_num_threads(threads)
    with _scope(backend):
        chosen = phi.explain(op, **arguments).kernel
        result = _arrays(getattr(phi, op)(**arguments), np.array)
    return Contender(
        f"{chosen.backend}/{chosen.name}", result, partial(_time_kernel, op, arguments, backend)
    )


@contextmanager
def process_without_plugins() -> Iterator[Executor]:
    """A plug-in's kernel goes ahead of the built-in one, and cannot be unloaded."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


def built_in(
    process: Executor, op: str, arguments: Arguments, backend: str | None, threads: int
) -> Contender:
    there = process.submit(kernel, op, arguments, backend, threads).result()
    return Contender(
        f"built-in {there.name}", there.result, lambda: process.submit(there.time).result()
    )


def function(name: str, job: Callable[[], Any]) -> Contender:
    return Contender(name, job(), partial(_milliseconds_per_call, job))


def in_torch(expression: str, arguments: Arguments, threads: int) -> Contender:
    """`expression` reads the arguments by name, or is a function of the tensors."""
    import torch
    from torch.utils.dlpack import from_dlpack

    def tensor(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(tensor, value))
        return from_dlpack(phi.Tensor(value.copy())) if _is_array(value) else value

    torch.set_num_threads(threads)
    names = {name: tensor(value) for name, value in arguments.items()}
    job = eval(f"lambda: ({expression}\n)", {"torch": torch, "F": torch.nn.functional, **names})
    if callable(result := job()):
        job = partial(result, *(names[name] for name in names if _is_array(arguments[name])))
        result = job()
    arrays = _arrays(result, lambda x: np.array(phi.Tensor(x.detach())))
    return Contender("PyTorch", arrays, partial(_milliseconds_per_call, job))


def _time_kernel(op: str, arguments: Arguments, backend: str | None) -> float:
    # Wrapped once, as a caller's tensors are when they come from another operator.
    tensors = {k: _arrays(v, phi.Tensor) if _is_array(v) else v for k, v in arguments.items()}
    with _scope(backend):
        return _milliseconds_per_call(partial(getattr(phi, op), **tensors))


def _milliseconds_per_call(job: Callable[[], Any]) -> float:
    job()  # The last job has displaced this one's data from the caches.
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _ROUND_SECONDS:
        job()
        calls += 1
    return elapsed / calls * 1000


def _scope(backend: str | None) -> AbstractContextManager[None]:
    return phi.backend(backend) if backend else nullcontext()


def _is_array(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, np.ndarray)


def _arrays(result: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(result, list | tuple):
        members = [_arrays(member, convert) for member in result]
        return members if isinstance(result, list) else tuple(members)
    return convert(result)
