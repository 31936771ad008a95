"""A child process under caps, in which a crash or a hang costs one example."""

import faulthandler
import os
import resource
import signal
import tempfile
import traceback
import warnings
from multiprocessing.connection import Pipe

MEMORY = 1 << 30  # beyond what the process has mapped
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
_LAST_WORDS = 1500  # characters


class Died(Exception):
    """`note` is the last one that the child sent."""

    def __init__(self, note, how):
        super().__init__(how)
        self.note, self.how = note, how

    @property
    def is_sanitized_bad_alloc(self):
        """Where `new` would throw, AddressSanitizer's ends the process."""
        words = ("allocation-size-too-big", "out of memory", "exceeds maximum supported size")
        return "operator new" in self.how and any(word in self.how for word in words)


class Child:
    """Answers with `function(request, announce)`. `announce(note, seconds)` sends a note, and ends
    the child unless the next one comes within that much CPU time."""

    def __init__(self, function):
        self._function, self._pid = function, None

    def ask(self, request):
        if self._pid is None:
            self._start()
        self._connection.send(request)
        note = None
        try:
            while True:
                is_answer, message = self._connection.recv()
                if is_answer:
                    return message
                note = message
        except EOFError:
            raise Died(note, self._bury()) from None

    def _start(self):
        self._connection, childs_end = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Of BLAS's idle threads.
            self._pid = os.fork()
        if self._pid:
            return childs_end.close()
        try:
            self._connection.close()
            os.dup2(self._output.fileno(), 2)
            self._serve(childs_end)
        except EOFError:
            pass
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(1)

    def _serve(self, connection):
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if not SANITIZED:  # ASan maps terabytes, and has a cap of its own.
            with open("/proc/self/statm") as statm:
                cap = int(statm.read().split()[0]) * resource.getpagesize() + MEMORY
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

        def announce(note, seconds):
            connection.send((False, note))
            signal.setitimer(signal.ITIMER_PROF, seconds)

        while True:
            connection.send((True, self._function(connection.recv(), announce)))

    def _bury(self):
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._pid = None
        self._connection.close()
        with self._output as output:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
        # AddressSanitizer also warns of each earlier allocation that was rightly refused.
        words = "\n".join(line for line in lines if "failed to allocate" not in line)[:_LAST_WORDS]
        if status == -signal.SIGPROF:
            return "hang"
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"crash: {how}\n{words}".strip()
