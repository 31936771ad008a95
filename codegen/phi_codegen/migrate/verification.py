"""Compiles what a run would write, with a project's own commands, and finds whom to blame."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.migrate.compiling import CompilerError, compile_errors
from phi_codegen.migrate.findings import Outcome, Status
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import WORD

DATABASE = "compile_commands.json"
_MARK = "phi_kernels_reached_"


@dataclass(frozen=True)
class Command:
    file: Path
    folder: Path
    words: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Claim:
    """That one outcome's code compiles."""

    outcome: Outcome
    source: Source  # the file whose registration instantiates the code
    offset: int
    files: Collection[Source]  # all that change for it
    names: Collection[str]  # of its new functions


def read_commands(path: Path) -> list[Command]:
    path = path / DATABASE if path.is_dir() else path
    try:
        entries = json.loads(path.read_bytes())
        if not isinstance(entries, list):
            raise TypeError("it is no list")
        commands = []
        for entry in entries:
            folder = path.parent / _native(entry["directory"])
            words = entry.get("arguments") or shlex.split(entry["command"] or "")
            if not (isinstance(words, list) and words and all(type(w) is str for w in words)):
                raise TypeError("a command is empty, or no list of words")
            file = folder / _native(entry["file"])
            commands.append(Command(file, folder, tuple(map(_native, words))))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        reason = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise CommandError(f"{path} is not a compilation database: {reason}") from None
    return commands


def _native(text: str) -> str:
    """The database spells the system's bytes in UTF-8, whatever the locale is."""
    return os.fsdecode(text.encode())


class Verifier:
    def __init__(self, corpus: Corpus, commands: Sequence[Command], jobs: int) -> None:
        self._jobs = jobs
        self._reach = {
            command: corpus.visible(source)
            for command in commands
            if (source := corpus.read(command.file))
        }
        self._results: dict[tuple[Command, frozenset[bytes]], list[CompilerError]] = {}

    def accepts(self, texts: Mapping[Source, str], claims: Sequence[Claim]) -> bool:
        """If not, the claims at fault are now `partial`, and the rest must be placed again."""
        new = {source: source.encode(text) for source, text in texts.items()}
        affected = {
            command: found
            for command, reach in self._reach.items()
            if (found := [claim for claim in claims if not reach.keys().isdisjoint(claim.files)])
        }
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                results = {c: pool.submit(self._errors, c, new) for c in affected}
                for command in progress.counted(affected, "compiling"):
                    if errors := results[command].result():
                        self._blame(command, errors, affected[command])
            finally:
                pool.shutdown(cancel_futures=True)
        if any(claim.outcome.status is not Status.MIGRATED for claim in claims):
            return False
        for command in (command for command in affected if not results[command].result()):
            for claim in self._instantiated(command, affected[command], new):
                claim.outcome.is_compiled = True
        return True

    def _errors(self, command: Command, new: Mapping[Source, bytes]) -> list[CompilerError]:
        key = (command, frozenset(new[each] for each in self._reach[command] if each in new))
        if key not in self._results:
            texts = {source.path: text for source, text in new.items()}
            self._results[key] = compile_errors(command.words, command.folder, texts)
        return self._results[key]

    def _blame(
        self, command: Command, errors: Sequence[CompilerError], claims: Sequence[Claim]
    ) -> None:
        if before := self._errors(command, {}):
            for claim in (each for each in claims if each.source in self._reach[command]):
                _reject(claim, f"{command.file.name} does not compile as it is: {before[0]}")
            return
        blamed: dict[Claim, CompilerError] = {}
        for error in errors:
            # The quoted lines of source may name any function; the headings name those at work.
            headings = re.findall(r"(?m)^\S.*\b(?:In|in instantiation|required)\b.*", error.context)
            words = set(WORD.findall(" ".join(headings)))
            for claim in (each for each in claims if not words.isdisjoint(each.names)):
                blamed.setdefault(claim, error)
        if not blamed:
            file = (command.folder / errors[0].file).resolve()
            near = [c for c in claims if any(each.path.resolve() == file for each in c.files)]
            blamed = dict.fromkeys(near or claims, errors[0])
        for claim, error in blamed.items():
            _reject(claim, f"the result does not compile: {error}")

    def _instantiated(
        self, command: Command, claims: Sequence[Claim], new: Mapping[Source, bytes]
    ) -> list[Claim]:
        """An `#if` may hide a registration from this command. An `#error` in its place tells."""
        seen = [claim for claim in claims if claim.source in self._reach[command]]
        texts = {source.path: text for source, text in new.items()}
        doubtful: list[Claim] = []
        for source in {claim.source for claim in seen}:
            written = Source(source.path, new.get(source, source.raw))
            edits, is_included = Edits(written.text), source is not next(iter(self._reach[command]))
            for claim in (each for each in seen if each.source is source):
                key = rf"KERNEL\(\s*{claim.outcome.kernel}\s*,\s*{claim.outcome.backend}\b"
                found = re.search(rf"\bPD_REGISTER_\w*{key}", written.masked)
                offset = found.start() if found else 0
                if is_included or written.conditions_at(offset):
                    edits.insert(offset, f"\n#error {_MARK}{len(doubtful)}\n")
                    doubtful.append(claim)
            texts[source.path] = written.encode(edits.render())
        errors = compile_errors([*command.words, "-E"], command.folder, texts) if doubtful else []
        reached = set(re.findall(rf"{_MARK}(\d+)", " ".join(error.reason for error in errors)))
        hidden = [claim for number, claim in enumerate(doubtful) if str(number) not in reached]
        return [claim for claim in seen if claim not in hidden]


def _reject(claim: Claim, reason: str) -> None:
    if claim.outcome.status is Status.MIGRATED:
        claim.outcome.status = Status.PARTIAL
        claim.outcome.todo.append(claim.source.todo(claim.offset, reason))
