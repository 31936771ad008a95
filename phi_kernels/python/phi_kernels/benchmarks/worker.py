"""Runs in a library's own process, and makes, checks and times jobs on request."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import gc
import math
import signal
import time
import timeit
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import FreshJob, Job
from phi_kernels.benchmarks.groups import cases_of

_WARM_SECONDS = 0.005
_ROUND_SECONDS = 0.02
_LONG_CALL_SECONDS = 0.2  # Cold caches are lost in such a call, so it needs no warming.
_PR_SET_PDEATHSIG = 1
_ONLY_FORM = "row-major"


class Worker:
    """Its public methods are the requests."""

    def __init__(self, name: str) -> None:
        self.name, self.library = name, libraries.load(name)
        self.jobs: Mapping[str, Job] = {}
        self.mode = contextlib.ExitStack()
        core = self.library.base.core if name == "paddle" else self.library
        if hasattr(core, "set_num_threads"):
            core.set_num_threads(libraries.thread_count())

    def version(self) -> str:
        return str(self.library.__version__).partition("-")[0]

    def make(self, group: str, name: str) -> list[str]:
        """Returns the names of the case's forms."""
        self.jobs = {}
        self.mode.close()
        gc.collect()
        case = cases_of(group)[name]
        if not case.gradients and self.name == "torch":
            self.mode.enter_context(self.library.inference_mode())
        made = (case.ours if self.name == libraries.OURS else case.peers[self.name])()
        self.jobs = made if isinstance(made, Mapping) else {_ONLY_FORM: made}
        if not case.gradients and self.name == "paddle":
            self.mode.enter_context(self.library.no_grad())
        return list(self.jobs)

    def results(self, form: str) -> list[Any]:
        result = self.jobs[form]()
        tensors = result if isinstance(result, (tuple, list)) else [result]
        return [np.asarray(t.detach() if hasattr(t, "detach") else t) for t in tensors]

    def seconds_per_call(self, form: str) -> float:
        if isinstance(job := self.jobs[form], FreshJob):
            gc.collect()
            results, start = job.start(), time.perf_counter()
            collections.deque(results, maxlen=0)
            return time.perf_counter() - start
        timer = timeit.Timer(job)
        calls, seconds = 1, timer.timeit(1)
        if seconds > _LONG_CALL_SECONDS:
            return seconds
        while seconds < _WARM_SECONDS:
            calls *= 2
            seconds = timer.timeit(calls)
        calls = math.ceil(calls * _ROUND_SECONDS / seconds)
        return timer.timeit(calls) / calls


def serve(name: str, descriptor: int) -> None:
    # A stopped process would never notice that its parent has gone.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    connection, worker = Connection(descriptor), Worker(name)
    # The libraries' own objects would make each collection slow.
    gc.freeze()
    while True:
        request, arguments = connection.recv()
        try:
            connection.send((True, getattr(worker, request)(*arguments)))
        except Exception as error:
            connection.send((False, f"{type(error).__name__}: {error}"))
