"""Has `build --target paddle --check` compile migrated operators, in a folder of its own."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.excerpts import count_of
from phi_codegen.migrate.compiling import CompilerError, read_errors
from phi_codegen.migrate.plugin.operators import Migration
from phi_codegen.output import write_output


def _folder_files(migrations: Sequence[Migration]) -> dict[str, str]:
    entries: dict[str, list[str]] = defaultdict(list)
    for migration in migrations:
        for name, text in migration.specs.items():
            entries[name].append(text)
    files = {f"{migration.forward.op}.cc": migration.text for migration in migrations}
    return files | {name: "\n".join(texts) for name, texts in entries.items()}


class Checker:
    """The folder lasts over several rounds, so that Paddle's headers are compiled once."""

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="phi-kernels-")
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def errors(self, migrations: Sequence[Migration]) -> dict[str, CompilerError]:
        """The first one of each operator that fails."""
        if not migrations:
            return {}
        folder = Path(self._scratch.name, "migrated")
        write_output(folder, "migrate", _folder_files(migrations))
        command = [
            sys.executable,
            "-m",
            "phi_kernels",
            "build",
            str(folder),
            "--target",
            "paddle",
            "--check",
        ]
        with progress.step(f"compiling {count_of(len(migrations), 'operator')}"):
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", check=False
            )
        if done.stdout.startswith("{"):
            return {
                Path(name).stem: read_errors(output.replace(f"{folder}/", ""))[0]
                for name, output in json.loads(done.stdout).items()
                if output
            }
        # The build has refused some entries before compiling anything.
        refused = {
            migration.forward.op: error
            for error in reversed(read_errors(done.stderr.replace(f"{folder}/", "")))
            for migration in migrations
            if error.file and re.match(rf"{migration.forward.op}(_grad)?\b", error.reason)
        }
        if not refused:
            raise CommandError(f"the results could not be compiled:\n{done.stderr.strip()}")
        return refused | self.errors([m for m in migrations if m.forward.op not in refused])
