"""A Paddle in a process of its own, as server.py runs it."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import phi_kernels as phi
from phi_kernels.conformance.findings import Fault, Finding

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    # Then fresh memory is malloc's, whose contents the server can choose.
    "FLAGS_use_system_allocator": "1",
    "FLAGS_call_stack_level": "1",
}


class Client:
    def __init__(self, python: str, timeout: float, module: Path | None = None) -> None:
        """With `module` it runs that plug-in's operators, and without it the legacy ones."""
        self._python, self._version = python, ""
        self._connection, theirs = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        script = Path(__file__).with_name("server.py")
        command = [python, str(script), str(theirs.fileno()), str(timeout)]
        try:
            self._process = subprocess.Popen(
                [*command, *([str(module)] if module else [])],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            reason = "it is a folder" if os.path.isdir(python) else error.strerror
            raise phi.UnsupportedError(
                f"cannot run {python!r}: {reason}; expected a Python, such as old/bin/python"
            ) from None
        finally:
            theirs.close()

    def close(self) -> None:
        self._connection.close()
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._log.close()

    @property
    def version(self) -> str:
        """Paddle's. It waits until that is imported."""
        self._version = self._version or self._receive()["value"]
        return self._version

    def ask(self, method: str, argument: object) -> Any:
        """Raises a Finding if Paddle raises, crashes or hangs."""
        answer = self._exchange(method, argument)
        if "error" in answer:
            raise Finding(Fault.ERROR, " ".join(answer["error"].split()))
        if answer.get("signal") == signal.SIGALRM:
            raise Finding(Fault.HANG, "it gave no answer in time")
        if "signal" in answer:
            raise Finding(Fault.CRASH, signal.strsignal(answer["signal"] or signal.SIGABRT) or "")
        return answer["value"]

    def restart(self) -> None:
        """Forgets whatever earlier calls have done to its memory."""
        self._exchange("restart", None)

    def _exchange(self, method: str, argument: object) -> dict[str, Any]:
        assert self.version
        self._connection.send_bytes(pickle.dumps((method, argument), 4))
        return self._receive()

    def _receive(self) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            self._process.wait()
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").strip().splitlines()
            reason = said[-1] if said else "it ended without a message"
            advice = "" if self._version else "; expected a Python that has paddlepaddle"
            raise phi.UnsupportedError(
                f"{self._python} cannot run Paddle: {reason}{advice}"
            ) from None
        return answer
