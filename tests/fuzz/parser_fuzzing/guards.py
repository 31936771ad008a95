"""Makes a hang, a large allocation, a stray read or executed text show."""

import faulthandler
import os
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import phi_codegen.spec

SECONDS_PER_INPUT = 5  # of CPU time
READING_BYTES = 64 << 20
RUNNING_BYTES = 256 << 20
# The mutations put this name into texts. No code that runs may hold it.
MARKER = "fuzzed_name"

_FORBIDDEN_EVENTS = ("os.system", "os.exec", "os.posix_spawn", "subprocess.", "socket.", "pickle.")


@contextmanager
def memory_cap(more_bytes):
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (held + more_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


class Watch:
    """An audit hook stays for good, so this is for a process of its own."""

    def __init__(self, folder):
        installed = (*filter(None, sys.path), phi_codegen.spec.default_yaml_dir())
        self._folder, self._scratch = f"{folder}/", f"{folder.parent}/"
        self._installed = ("/proc/", *(f"{os.path.realpath(path)}/" for path in installed))
        self._breaches = None
        faulthandler.enable()
        # The signal's own action ends the process, even within a kernel.
        faulthandler.register(signal.SIGPROF, chain=True)
        sys.addaudithook(self._audit)

    @contextmanager
    def one_input(self):
        self._breaches = breaches = []
        signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_INPUT)
        try:
            with memory_cap(RUNNING_BYTES):
                yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._breaches = None
        assert not breaches, breaches

    def _audit(self, event, args):
        if self._breaches is not None and self._is_breach(event, args):
            self._breaches.append((event, args))

    def _is_breach(self, event, args):
        if event == "open":
            return not isinstance(args[0], int) and not self._may_open(os.fsdecode(args[0]))
        if event == "exec":
            return MARKER in args[0].co_names
        if event == "import":
            return MARKER in args[0]
        return event.startswith(_FORBIDDEN_EVENTS)

    def _may_open(self, name):
        path = os.path.realpath(name)
        if path.startswith(self._scratch):
            return path.startswith(self._folder)
        return path.startswith(self._installed) or path.endswith((".py", ".pyc", ".j2"))
