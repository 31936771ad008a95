"""Changes several files: all of them or none.

A journal lists the changes. The old and the new text of each file are put beside it, and only then
are the files replaced. Whatever stops that, one routine settles it from the journal: at once after
an error, and in the next run after a kill. A run holds a lock on the journal, which tells a killed
run's from that of one still at work.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from io import FileIO
from pathlib import Path

from phi_codegen.cli import CommandError

JOURNAL_NAME = ".phi-kernels-journal.json"
JOURNAL_VERSION = 1
_SECONDS_BETWEEN_TRIES = 0.05


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes | None  # None creates the file.
    new: bytes | None  # None removes it.
    new_path: Path | None = None


@dataclass(frozen=True)
class _Entry:
    path: Path
    moved_to: Path | None
    old_digest: str | None
    new_digest: str | None

    @cached_property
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


@contextlib.contextmanager
def open_journal(folder: Path, roots: Sequence[Path], *, wait: bool = False) -> Iterator[Journal]:
    """The journal in `folder`, locked, and with what a killed run left in `roots` settled."""
    path = folder / JOURNAL_NAME
    while (stream := _open_locked(path)) is None:
        if not wait:
            raise CommandError(f"another run is changing the files in {folder}")
        time.sleep(_SECONDS_BETWEEN_TRIES)
    journal = Journal(path, stream)
    try:
        journal.settle_killed_run(roots)
        yield journal
    finally:
        journal.close()


class Journal:
    def __init__(self, path: Path, stream: FileIO) -> None:
        self._path, self._stream = path, stream
        self._vacated: list[Path] = []  # folders that a move may have emptied

    def apply(self, changes: Sequence[Change], *, sync: bool) -> None:
        """`sync` also guards against a power cut, which files that can be made again need not."""
        entries = [_Entry(c.path, c.new_path, _digest(c.old), _digest(c.new)) for c in changes]
        try:
            _write_all(self._stream, self._as_bytes(entries), sync)
            for change, entry in zip(changes, entries, strict=True):
                _stage(change, entry, sync)
            for entry in entries:
                if entry.new_digest is None:
                    os.replace(entry.file, entry.beside("old"))
                else:
                    os.replace(entry.beside("new"), entry.file)
                if entry.moved_to:
                    entry.moved_to.parent.mkdir(parents=True, exist_ok=True)
                    os.rename(entry.file, entry.moved_to)
        finally:
            self._settle(entries)

    def settle_killed_run(self, roots: Sequence[Path]) -> None:
        entries = self._read()
        roots = [Path(os.path.abspath(root)) for root in roots]
        # A journal may have come with the sources, so it gets no say over other files.
        for entry in entries:
            if not any(entry.path.is_relative_to(root) for root in roots):
                raise CommandError(
                    f"{self._path} is from a stopped run that also took {entry.path}; "
                    "run again with the same sources"
                )
        if not self._settle(entries):
            print("note: undid the changes of a run that was stopped", file=sys.stderr)

    def close(self) -> None:
        """A journal that is not settled stays for the next run."""
        with self._stream:
            if os.fstat(self._stream.fileno()).st_size:
                return
            if sys.platform == "win32":  # It removes no file that anyone has open.
                self._stream.close()
            with contextlib.suppress(PermissionError):
                self._path.unlink()
        for folder in self._vacated:
            with contextlib.suppress(OSError):  # It stops at a folder that still holds something.
                os.removedirs(folder)

    def _settle(self, entries: Sequence[_Entry]) -> bool:
        """Keeps the changes if all were made, which gives True, and else undoes them."""
        digests = {entry: entry.digest_now() for entry in entries}
        for entry, digest in digests.items():
            if digest not in (entry.old_digest, entry.new_digest):
                raise CommandError(
                    f"{entry.path} was edited after a run was stopped; the files "
                    f".phi-kernels-*.old hold the earlier texts. Delete {self._path} to go on"
                )
        is_done = all(
            digests[entry] == entry.new_digest and entry.has_moved() == bool(entry.moved_to)
            for entry in entries
        )
        for entry in () if is_done else entries:
            if entry.moved_to and entry.has_moved():
                os.rename(entry.moved_to, entry.file)
            if entry.old_digest is None and digests[entry]:
                entry.file.unlink()
            elif digests[entry] != entry.old_digest:
                os.replace(entry.beside("old"), entry.file)
        for entry in entries:
            for kind in ("new", "old"):
                if os.path.lexists(side := entry.beside(kind)):
                    side.unlink()
        for entry in entries:
            if entry.moved_to:
                self._vacated.append((entry.path if is_done else entry.moved_to).parent)
            elif (entry.new_digest if is_done else entry.old_digest) is None:
                with contextlib.suppress(OSError):  # The journal's own folder is not empty yet.
                    os.removedirs(entry.path.parent)
        self._stream.seek(0)
        self._stream.truncate()
        return is_done

    def _as_bytes(self, entries: Sequence[_Entry]) -> bytes:
        def relative(path: Path | None) -> str | None:
            return None if path is None else os.path.relpath(path, self._path.parent)

        files = [
            [relative(e.path), relative(e.moved_to), e.old_digest, e.new_digest] for e in entries
        ]
        return json.dumps({"version": JOURNAL_VERSION, "files": files}).encode()

    def _read(self) -> list[_Entry]:
        def absolute(name: str) -> Path:
            return Path(os.path.abspath(self._path.parent / name))

        try:
            stored = json.loads(self._stream.readall())
        except ValueError:
            return []  # It is new, or the run was killed before it touched anything else.
        with contextlib.suppress(LookupError, TypeError, ValueError):
            if stored["version"] == JOURNAL_VERSION and all(
                isinstance(field, str | None) for fields in stored["files"] for field in fields
            ):
                return [
                    _Entry(absolute(path), absolute(moved_to) if moved_to else None, old, new)
                    for path, moved_to, old, new in stored["files"]
                ]
        raise CommandError(f"{self._path} is not a journal of version {JOURNAL_VERSION}")


def _stage(change: Change, entry: _Entry, sync: bool) -> None:
    if change.new is None:
        return
    if change.old is None:
        entry.file.parent.mkdir(parents=True, exist_ok=True)
        _create(entry.beside("new"), change.new, 0o666, sync)
        return
    _create(entry.beside("old"), change.old, 0o600, sync)
    shutil.copystat(entry.file, entry.beside("old"))
    _create(entry.beside("new"), change.new, 0o600, sync)
    shutil.copymode(entry.file, entry.beside("new"))


def _create(path: Path, data: bytes, mode: int, sync: bool) -> None:
    if os.path.lexists(path):  # It may be a link, and nothing is written through one.
        path.unlink()
    with FileIO(path, "x", opener=partial(os.open, mode=mode)) as stream:
        _write_all(stream, data, sync)


def _write_all(stream: FileIO, data: bytes, sync: bool) -> None:
    while data:
        data = data[stream.write(data) :]
    if sync:
        os.fsync(stream.fileno())


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()[:32]


def _open_locked(path: Path) -> FileIO | None:
    """None if another run has it."""
    if path.is_symlink():
        raise CommandError(f"{path} is a link and not a journal; delete it")
    with contextlib.ExitStack() as on_failure:
        stream = on_failure.enter_context(FileIO(path, "a+"))
        stream.seek(0)
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                os.lockf(stream.fileno(), os.F_TLOCK, 0)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return None
            # Otherwise the file system has no locks, as some on a network do not.
        # The run that held the lock may have removed the file since it was opened.
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(stream.fileno()), path.stat()):
                on_failure.pop_all()
                return stream
    return None
