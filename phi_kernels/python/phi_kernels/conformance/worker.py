"""A child process that runs cases, so that a crash or a hang costs one case."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple

import phi_kernels as phi
from phi_kernels.conformance import catalog, in_paddle, paddle_plugins
from phi_kernels.conformance.cases import make_case, numbers_that_vary
from phi_kernels.conformance.checks import check, describe_case
from phi_kernels.conformance.device import drawn_cases
from phi_kernels.conformance.device.checks import check_on_device, shared_crash
from phi_kernels.conformance.device.subjects import Subject
from phi_kernels.conformance.draw import Discarded
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.known_differences import known_crash

_LAST_WORDS = 300  # characters
# A new interpreter has its imports and a device's start still ahead.
_START_SECONDS = 120
_PR_SET_PDEATHSIG = 1
# A kernel whose first cases Paddle's CPU all refuses is given up.
_HOPELESS_AFTER = 3
_HERE = os.path.dirname(__file__)


@dataclass(frozen=True)
class Job:
    """Cases of one operator and dtype. The backends share each case, and so its reference."""

    op: str
    dtype: str
    backends: tuple[str, ...]
    seed: int
    steps: tuple[tuple[int, str], ...]  # (number, backend); one Result comes back for each
    choices: tuple[int, ...] | None = None
    varies: bool = False  # whether to add steps until every attribute has varied
    subject: Subject | None = None  # on a Paddle device, where `op` is a kernel's name

    @property
    def in_paddle(self) -> bool:
        return self.backends[0].startswith(in_paddle.PREFIX)


class Widened(NamedTuple):
    """The steps that were added to a job, and the attributes that still never vary."""

    steps: tuple[tuple[int, str], ...]
    unvaried: list[str]


class Drawn(NamedTuple):
    """What the parent must know of a case in which the child may die."""

    description: str
    choices: tuple[int, ...]
    known_crash: str | None


def _broken_reference(number: int, error: Exception) -> Result:
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if os.path.dirname(frame.filename) != _HERE]
    own = [frame for frame in outside if f"{os.sep}numpy{os.sep}" not in frame.filename]
    where = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    refused = isinstance(error, phi.ArgumentValueError | phi.ArgumentTypeError)
    finding = Finding(
        Fault.ERROR if refused else Fault.REFERENCE,
        str(error) if refused else f"{type(error).__name__}: {error}{where}",
    )
    return Result(number, Verdict.FAILED, problem=str(finding), fault=finding.fault)


def _run_drawn(job: Job, subject: Subject) -> Iterator[Drawn | Result]:
    refusals, reason = 0, ""
    for done, (number, _) in enumerate(job.steps):
        try:
            if refusals < max(done, _HOPELESS_AFTER) or not refusals:
                case = drawn_cases.draw_case(subject, job.seed, number, job.choices)
                yield Drawn(str(case), case.choices, None)
                yield drawn_cases.check_drawn(case)
                continue
        except drawn_cases.Refused as refusal:
            reason = reason or f"Paddle's CPU took no call drawn from its signature ({refusal})"
        except Exception as error:
            yield _broken_reference(number, error)
            continue
        refusals += 1
        yield Result(number, Verdict.SKIPPED, problem=reason)


def _run(job: Job) -> Iterator[Widened | Drawn | Result]:
    if job.subject and not job.subject.op:
        yield from _run_drawn(job, job.subject)
        return
    op = job.subject.op if job.subject and job.subject.op else job.op
    steps, extras, case = job.steps, not job.in_paddle or job.op in paddle_plugins.OPERATORS, None
    if job.varies:
        count, numbers, unvaried = steps[-1][0] + 1, list[int](), list[str]()
        with suppress(Exception):  # A broken generator is reported with its cases.
            numbers, unvaried = numbers_that_vary(op, job.seed, count, job.dtype, extras=extras)
        added = tuple((number, backend) for number in numbers[count:] for backend in job.backends)
        steps += added
        yield Widened(added, unvaried)
    for number, backend in steps:
        try:
            if case is None or case.number != number:
                case = make_case(
                    op, job.seed, number, job.dtype, choices=job.choices, extras=extras
                )
            if job.subject:
                known = shared_crash(job.subject, job.seed, case)
            else:
                known = known_crash(case) if job.in_paddle else None
            yield Drawn(describe_case(case, with_conditions=extras), case.choices, known)
            if job.subject:
                yield check_on_device(job.subject, job.seed, case)
            elif job.in_paddle:
                yield in_paddle.check_in_paddle(case)
            else:
                yield check(case, backend, sets_threads=True)
        except Discarded:
            yield Result(number, Verdict.SKIPPED, problem="these choices give no valid call")
        except Exception as error:
            yield _broken_reference(number, error)


def _serve(connection: Connection[Any, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its children.
    if sys.platform == "linux":  # Or a hanging child would outlive a parent that is killed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    faulthandler.disable()
    if paddle := sys.modules.get("paddle"):
        paddle.disable_signal_handler()  # Its backtrace is slow, and hides the kernel's last words.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    phi.set_num_threads(1)  # The other cores have their own children.
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        while True:
            for message in _run(connection.recv()):
                connection.send(message)


def serve_afresh() -> None:
    """What a new interpreter runs. Its arguments are a descriptor, a backend and the plug-ins."""
    descriptor, backend, *plugins = sys.argv[1:]
    for plugin in plugins:
        catalog.load(plugin)
    if backend.startswith(in_paddle.PREFIX):
        in_paddle.place_of(backend)
    else:
        phi.backend(backend)
    _serve(Connection(int(descriptor)))


class Worker:
    """A fork, which has all that this process has registered.

    A device's driver does not survive a fork, so with `afresh`, a backend and the plug-ins to load,
    it is a new interpreter.
    """

    def __init__(self, timeout: float, afresh: Sequence[str] = ()) -> None:
        self.connection, childs_end = Pipe()
        self.timeout, self.alive = timeout, True
        self.pending: list[tuple[int, str]] = []
        self._drawn: Drawn | None = None
        self._grace = _START_SECONDS if afresh else 0
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: subprocess.Popen[bytes] | None = None
        if afresh:
            script = f"from {__name__} import serve_afresh; serve_afresh()"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", script, str(childs_end.fileno()), *afresh],
                pass_fds=[childs_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
            )
            self._pid = self._process.pid
        else:
            self._pid = self._fork(childs_end)
        childs_end.close()

    def _fork(self, childs_end: Connection[Any, Any]) -> int:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of BLAS's idle threads.
            if pid := os.fork():
                return pid
        try:
            gc.freeze()  # A collection would copy every page of the parent's objects.
            self.connection.close()
            for descriptor in (1, 2):
                os.dup2(self._output.fileno(), descriptor)
            _serve(childs_end)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(1)

    def start(self, job: Job) -> None:
        self.job, self.pending = job, list(job.steps)
        self.deadline = time.monotonic() + self.timeout + self._grace
        self._grace = 0
        with suppress(OSError):  # If the child has died, `receive` says so.
            self.connection.send(job)

    def receive(self) -> Widened | tuple[str, Result] | None:
        """Call it once the connection is readable or the deadline has passed."""
        try:
            if not self.connection.poll():
                self.close()
                return self._died(Finding(Fault.HANG, f"no answer in {self.timeout:g} s"))
            message = self.connection.recv()
        except (EOFError, OSError):
            return self._died(Finding(Fault.CRASH, self.close()))
        self.deadline = time.monotonic() + self.timeout
        self._drawn = message if isinstance(message, Drawn) else None
        if isinstance(message, Widened):
            self.pending += message.steps
            return message
        return (self.pending.pop(0)[1], message) if isinstance(message, Result) else None

    def _died(self, finding: Finding) -> tuple[str, Result]:
        (number, backend), drawn = self.pending.pop(0), self._drawn
        if drawn and drawn.known_crash and finding.fault is Fault.CRASH:
            return backend, Result(number, Verdict.DIFFERS, problem=drawn.known_crash)
        problem = f"{drawn.description if drawn else 'while the case was drawn'}\n  {finding}"
        choices = drawn.choices if drawn else None
        return backend, Result(number, Verdict.FAILED, "", 0, problem, finding.fault, choices)

    def close(self) -> str:
        """Ends the child, and says how it ended."""
        if not self.alive:
            return ""
        self.alive = False
        os.kill(self._pid, signal.SIGKILL)
        if self._process:
            status = self._process.wait()
        else:
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self.connection.close()
        with self._output as output:
            output.seek(max(output.seek(0, os.SEEK_END) - _LAST_WORDS, 0))
            words = " ".join(output.read().decode(errors="replace").split())
        how = (
            signal.strsignal(-status) if status < 0 else f"the process exited with status {status}"
        )
        return f"{how}; its last output: {words}" if words else str(how)


def ready(workers: Sequence[Worker]) -> list[Worker]:
    """Waits until some of the busy ones have a message, or have run out of time."""
    busy = [worker for worker in workers if worker.pending]
    patience = min(worker.deadline for worker in busy) - time.monotonic()
    readable = wait([worker.connection for worker in busy], max(patience, 0))
    return [w for w in busy if w.connection in readable or w.deadline <= time.monotonic()]
