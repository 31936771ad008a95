"""Changes the user's own files: all of them or none."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phi_codegen.cli import CommandError


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes
    new: bytes
    new_path: Path | None = None


def apply_changes(changes: Sequence[Change]) -> None:
    """Every new text is on disk before the first file is replaced, and an error undoes the rest."""
    for change in changes:
        if not os.access(change.path, os.W_OK):
            raise CommandError(f"{change.path} is read-only, so nothing was written")
        if change.path.read_bytes() != change.old:
            raise CommandError(
                f"{change.path} changed while it was read, so nothing was written; run again"
            )
    with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
        staged = []
        for change in changes:
            path = change.path.resolve()
            folder = Path(
                cleanup.enter_context(
                    tempfile.TemporaryDirectory(prefix=".phi-kernels-", dir=path.parent)
                )
            )
            shutil.copy2(path, folder / "old")
            with (folder / "new").open("wb") as stream:
                stream.write(change.new)
                stream.flush()
                os.fsync(stream.fileno())
            shutil.copymode(path, folder / "new")
            staged.append((path, folder, change.new_path))
        for path, folder, new_path in staged:
            os.replace(folder / "new", path)
            undo.callback(os.replace, folder / "old", path)
            if new_path:
                for parent in reversed([p for p in new_path.parents if not p.exists()]):
                    parent.mkdir()
                    undo.callback(parent.rmdir)
                os.rename(path, new_path)
                undo.callback(os.rename, new_path, path)
        undo.pop_all()
    for change in changes:
        if change.new_path and change.new_path.parent != change.path.parent:
            with contextlib.suppress(OSError):  # It stops at a folder that still holds something.
                os.removedirs(change.path.parent)
