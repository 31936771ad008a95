"""Asks Paddle's CPU in a process of its own, since some calls end that process."""

from __future__ import annotations

import ctypes
import os
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from phi_kernels.conformance.findings import Fault, Finding

T = TypeVar("T")
_PATIENCE_SECONDS = 10
_PR_SET_PDEATHSIG = 1

_child: tuple[int, Connection[Any, Any]] | None = None


def ask(function: Callable[..., T], *args: Any) -> T:
    """Raises what `function` does, or a Finding if it crashes or hangs."""
    global _child
    pid, connection = _child = _child or _fork()
    try:
        connection.send((function, args))
        reply = connection.recv() if connection.poll(_PATIENCE_SECONDS) else Fault.HANG
    except (EOFError, OSError):
        reply = Fault.CRASH
    if isinstance(reply, Fault):
        _child = None
        connection.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise Finding(reply, "of Paddle's CPU")
    result: T | Exception = reply
    if isinstance(result, Exception):
        raise result
    return result


def _fork() -> tuple[int, Connection[Any, Any]]:
    """The child never uses the device, so its driver need not survive this."""
    connection, childs_end = Pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of BLAS's idle threads.
        if pid := os.fork():
            childs_end.close()
            return pid, connection
    try:
        connection.close()
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        for descriptor in (1, 2):  # Its last words must not pass for the device's.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        while True:
            function, args = childs_end.recv()
            try:
                childs_end.send(function(*args))
            except Exception as error:
                childs_end.send(error)
    finally:
        os._exit(1)
