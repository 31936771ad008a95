"""Changes the user's own files, through a journal beside the first."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from phi_codegen.cli import CommandError
from phi_codegen.journal import JOURNAL_NAME, open_journal
from phi_codegen.journal import Change as Change


def apply_changes(changes: Sequence[Change]) -> None:
    if not changes:
        return
    for change in changes:
        if change.old is None:
            if os.path.lexists(change.path):
                raise CommandError(f"{change.path} exists already, so nothing was written")
        elif not os.access(change.path, os.W_OK):
            raise CommandError(f"{change.path} is read-only, so nothing was written")
        elif change.path.read_bytes() != change.old:
            raise CommandError(
                f"{change.path} changed while it was read, so nothing was written; run again"
            )
    folder = next(folder for folder in changes[0].path.parents if folder.is_dir())
    with open_journal(folder, roots=()) as journal:
        journal.apply(changes, sync=True)


def settle_killed_runs(sources: Sequence[Path]) -> None:
    """Undoes what a killed `apply_changes` left half done in these files and folders."""
    folders = {
        journal.parent.resolve(): journal.parent
        for source in sources
        for journal in (source.rglob if source.is_dir() else source.parent.glob)(JOURNAL_NAME)
    }
    for folder in folders.values():
        with open_journal(folder, sources):
            pass
