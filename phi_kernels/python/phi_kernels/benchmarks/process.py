"""A library's process, seen from outside. It is stopped while idle, so its threads cannot spin."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from multiprocessing import Pipe
from typing import Any

from phi_kernels.benchmarks import libraries

TIMEOUT_SECONDS = 120.0
# The library comes first, so that it gets the OpenMP runtime that it would have without us.
_SCRIPT = """\
import {module}
from phi_kernels.benchmarks.worker import serve
serve({name!r}, {descriptor})
"""
_REASON_LENGTH = 200


class Failure(Exception):
    """A library raised an error, crashed or hung. The message is one line."""

    def __init__(self, reason: str) -> None:
        super().__init__(" ".join(reason.split())[:_REASON_LENGTH])


def describe_exit(status: int, log: str) -> str:
    last_words = log.strip().rpartition("\n")[2]
    return f"exited with status {status}: {last_words}"


class Process:
    def __init__(self, name: str, threads: int) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._connection, theirs = Pipe()
        module = libraries.LIBRARIES[name].module
        script = _SCRIPT.format(module=module, name=name, descriptor=theirs.fileno())
        with theirs:
            self._child = subprocess.Popen(
                libraries.python_command(script),
                env=libraries.environment(threads),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Resuming the terminal's job must not wake it.
            )
        if threads == 1:
            # Each process would keep to a CPU of its own, and those are seldom equally fast.
            os.sched_setaffinity(self._child.pid, [max(os.sched_getaffinity(0))])

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, request: str, *arguments: Any) -> Any:
        self.send(request, *arguments)
        return self.receive()

    def send(self, request: str, *arguments: Any) -> None:
        self._child.send_signal(signal.SIGCONT)
        try:
            self._connection.send((request, arguments))
        except OSError:
            self._child.wait()  # `receive` says why.

    def receive(self) -> Any:
        try:
            if not self._connection.poll(TIMEOUT_SECONDS):
                self._end()
                raise Failure(f"no answer in {TIMEOUT_SECONDS:g} s")
            succeeded, answer = self._connection.recv()
        except (EOFError, OSError):
            raise Failure(self._cause_of_death()) from None
        self._child.send_signal(signal.SIGSTOP)
        if self._child.returncode is None:
            os.waitid(os.P_PID, self._child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if not succeeded:
            raise Failure(answer)
        return answer

    def close(self) -> None:
        self._end()
        self._connection.close()
        self._log.close()

    def _end(self) -> None:
        self._child.kill()
        self._child.wait()

    def _cause_of_death(self) -> str:
        try:
            status = self._child.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._end()
            return "its process hung while exiting"
        if status < 0:
            return f"its process died: {signal.strsignal(-status)}"
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        return f"its process {describe_exit(status, log)}"
