"""Changes the user's own files: all of them or none.

A journal beside the first file lists the changes. The old and the new text of each file are put
beside it, and only then are the files replaced. Whatever stops that, one routine settles it from
the journal: at once after an error, and in the next run after a kill.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from phi_codegen.cli import CommandError

JOURNAL_NAME = ".phi-kernels-journal.json"
JOURNAL_VERSION = 1


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes
    new: bytes
    new_path: Path | None = None


@dataclass(frozen=True)
class _Entry:
    path: Path
    moved_to: Path | None
    old_digest: str
    new_digest: str

    @property
    def file(self) -> Path:
        return self.path.resolve()

    def beside(self, kind: str) -> Path:
        """Where the "old" or the "new" text waits."""
        return self.file.with_name(f".phi-kernels-{_digest(os.fsencode(self.file.name))}.{kind}")

    def has_moved(self) -> bool:
        return self.moved_to is not None and not self.file.exists()

    def digest_now(self) -> str | None:
        file = self.moved_to if self.moved_to and self.has_moved() else self.file
        return _digest(file.read_bytes()) if file.is_file() else None

    def is_done(self) -> bool:
        return self.digest_now() == self.new_digest and self.has_moved() == bool(self.moved_to)


def apply_changes(changes: Sequence[Change]) -> None:
    if not changes:
        return
    for change in changes:
        if not os.access(change.path, os.W_OK):
            raise CommandError(f"{change.path} is read-only, so nothing was written")
        if change.path.read_bytes() != change.old:
            raise CommandError(
                f"{change.path} changed while it was read, so nothing was written; run again"
            )
    entries = [_Entry(c.path, c.new_path, _digest(c.old), _digest(c.new)) for c in changes]
    journal = changes[0].path.with_name(JOURNAL_NAME)
    with journal.open("xb", buffering=0) as stream:
        _lock(stream, journal)
        try:
            _write_to_disk(journal, _journal_bytes(journal.parent, entries))
            for change, entry in zip(changes, entries, strict=True):
                for kind, text in (("old", change.old), ("new", change.new)):
                    _write_to_disk(entry.beside(kind), text)
                    copy = shutil.copystat if kind == "old" else shutil.copymode
                    copy(entry.file, entry.beside(kind))
            for entry in entries:
                os.replace(entry.beside("new"), entry.file)
                if entry.moved_to:
                    entry.moved_to.parent.mkdir(parents=True, exist_ok=True)
                    os.rename(entry.file, entry.moved_to)
        finally:
            _settle(journal, entries)


def settle_killed_runs(sources: Sequence[Path]) -> None:
    """Undoes what a killed `apply_changes` left half done in these files and folders."""
    journals = {
        journal.resolve(): journal
        for source in sources
        for journal in (source.rglob if source.is_dir() else source.parent.glob)(JOURNAL_NAME)
    }
    roots = [Path(os.path.abspath(source)) for source in sources]
    for journal in journals.values():
        with journal.open("rb") as stream:
            _lock(stream, journal)
            entries = _read_journal(journal)
            # A journal may have come with the sources, so it gets no say over other files.
            for entry in entries:
                if not any(entry.path.is_relative_to(root) for root in roots):
                    raise CommandError(
                        f"{journal} is from a stopped run that also took {entry.path}; "
                        "run again with the same sources"
                    )
            if not _settle(journal, entries):
                print("note: undid the changes of a run that was stopped", file=sys.stderr)


def _settle(journal: Path, entries: Sequence[_Entry]) -> bool:
    """Keeps the changes if all were made, which gives True, and else undoes them."""
    is_done = all(entry.is_done() for entry in entries)
    for entry in entries:
        if entry.digest_now() not in (entry.old_digest, entry.new_digest):
            raise CommandError(
                f"{entry.path} was edited after a run was stopped; the files "
                f".phi-kernels-*.old hold the earlier texts. Delete {journal} to go on"
            )
    for entry in () if is_done else entries:
        if entry.moved_to and entry.has_moved():
            os.rename(entry.moved_to, entry.file)
        if entry.digest_now() != entry.old_digest:
            os.replace(entry.beside("old"), entry.file)
    for entry in entries:
        entry.beside("new").unlink(missing_ok=True)
        entry.beside("old").unlink(missing_ok=True)
    journal.unlink()
    for entry in entries:
        if entry.moved_to:
            with contextlib.suppress(OSError):  # It stops at a folder that still holds something.
                os.removedirs((entry.path if is_done else entry.moved_to).parent)
    return is_done


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _lock(stream: IO[bytes], journal: Path) -> None:
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CommandError(f"another run is changing the files in {journal.parent}") from None
    except OSError:
        pass  # Some network file systems have no locks.


def _write_to_disk(path: Path, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600)
    with open(descriptor, "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(descriptor)


def _journal_bytes(folder: Path, entries: Sequence[_Entry]) -> bytes:
    def relative(path: Path | None) -> str | None:
        return None if path is None else os.path.relpath(path, folder)

    files = [[relative(e.path), relative(e.moved_to), e.old_digest, e.new_digest] for e in entries]
    return json.dumps({"version": JOURNAL_VERSION, "files": files}).encode()


def _read_journal(journal: Path) -> list[_Entry]:
    def absolute(name: str) -> Path:
        return Path(os.path.abspath(journal.parent / name))

    try:
        stored = json.loads(journal.read_bytes())
    except ValueError:
        return []  # The run was killed as it wrote this, before it touched anything else.
    with contextlib.suppress(LookupError, TypeError, ValueError):
        if stored["version"] == JOURNAL_VERSION:
            return [
                _Entry(absolute(path), absolute(moved_to) if moved_to else None, old, new)
                for path, moved_to, old, new in stored["files"]
            ]
    raise CommandError(f"{journal} is not a journal of version {JOURNAL_VERSION}")
