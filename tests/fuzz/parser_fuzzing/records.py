"""What a run keeps on disk, where it outlives a worker that crashes."""

import hashlib
import re
import signal
from collections import Counter

_HEADING = re.compile(rb"\n==> ([\w./]+) <==\n")


def pack(files):
    return b"".join(b"\n==> %s <==\n%s" % (name.encode(), data) for name, data in files.items())


def unpack(packed):
    _, *parts = _HEADING.split(packed)
    return {name.decode(): data for name, data in zip(parts[::2], parts[1::2], strict=True)}


class Records:
    def __init__(self, folder):
        self.folder = folder
        self.corpus, self.findings = folder / "corpus", folder / "findings"
        self.log, self.current = folder / "worker.log", folder / "current.input"
        self._outcomes, self._found = folder / "outcomes", folder / "found"

    def begin(self):
        for folder in (self.corpus, self.findings):
            folder.mkdir(parents=True, exist_ok=True)
        for file in (self._outcomes, self._found):
            file.write_text("")
        self.current.unlink(missing_ok=True)

    def note_outcome(self, outcome):
        with self._outcomes.open("a") as file:
            print(outcome, file=file)

    def note_finding(self, kind, details):
        """Keeps the shortest input of each kind."""
        data = self.current.read_bytes()
        kept = self.findings / f"{hashlib.sha256(kind.encode()).hexdigest()[:8]}.input"
        if not kept.exists() or len(data) <= kept.stat().st_size:
            kept.write_bytes(data)
            kept.with_suffix(".txt").write_text(f"{kind}\n{details}", errors="backslashreplace")
        with self._found.open("a") as file:
            print(f"{kept.name}: {kind}", file=file)
        self.note_outcome("faulty")

    def note_death(self, status):
        log = self.log.read_text(errors="replace")
        if not self.current.exists():
            raise SystemExit(f"the worker failed outside the product:\n{log[-4000:]}")
        stack = log[log.rfind("most recent call first") :]
        where = re.search(r'/phi_(?:kernels|codegen)/[^"]*?(\w+\.py)", line \d+ (in \w+)', stack)
        cause = "no end in time" if status == -signal.SIGPROF else f"death with status {status}"
        self.note_finding(f"{cause} at {' '.join(where.groups()) if where else '?'}", log[-6000:])
        # Left in the corpus, it would kill each new worker.
        (self.corpus / hashlib.sha1(self.current.read_bytes()).hexdigest()).unlink(missing_ok=True)
        self.current.unlink()

    def end(self):
        outcomes = Counter(self._outcomes.read_text().split())
        findings = sorted(set(self._found.read_text().splitlines()))
        return {"executions": outcomes.total(), **outcomes, "findings": findings}
