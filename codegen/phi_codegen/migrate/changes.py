"""What a run would change, and the diff that shows it."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from phi_codegen.in_place import Change
from phi_codegen.migrate.findings import Outcome

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


@dataclass(frozen=True)
class Result:
    outcomes: list[Outcome]
    changes: list[Change]


def unified_diff(change: Change) -> Iterator[bytes]:
    names = [os.fsencode(path) for path in (change.path, change.new_path or change.path)]
    if change.old is None:
        names[0] = b"/dev/null"
    if change.old == change.new:
        yield b"rename from %b\nrename to %b\n" % tuple(names)
    old, new = _LINE.findall(change.old or b""), _LINE.findall(change.new or b"")
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, names[0], names[1]):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
