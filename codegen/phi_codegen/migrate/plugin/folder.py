"""The folder that `--out` names. A run adds its operators, and leaves all else as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from phi_codegen.cli import CommandError
from phi_codegen.journal import open_journal
from phi_codegen.migrate.drafts import BACKWARD, COMPAT, OPS
from phi_codegen.output import (
    Manifest,
    change_to,
    digest_of,
    manifest_bytes,
    manifest_name,
    read_manifest,
)

Pieces = Mapping[str, str]  # an operator's files, and its entry in each spec file, by file name
_Entries = dict[str, dict[str, bytes]]  # by spec file, then by name

_SPECS = (OPS, BACKWARD, COMPAT)
_ENDINGS = (".cc", ".cc.partial", ".yaml.partial", "_grad.cc.partial")


class _Difference(NamedTuple):
    file: str
    entry: str  # empty for a whole file
    old: bytes | None
    new: bytes | None

    @property
    def key(self) -> str:
        return f"{self.file}#{self.entry}" if self.entry else self.file


class OutFolder:
    """The manifest has a digest for each entry, as `ops.yaml#NAME`, since operators share files."""

    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise CommandError(f"{root} is a file; --out takes a folder")
        self.root, self._manifest = root, root / manifest_name("migrate")
        self.kept: list[str] = []  # edited, so that their operators were left alone
        # What would stop the writing is better said before the compiling.
        read_manifest(self._manifest)
        self._entries()

    def operators(self) -> list[str]:
        return [name for name in self._entries()[OPS] if name]

    def add(self, operators: Mapping[str, Pieces]) -> None:
        """An operator is replaced whole, or not at all if the user has edited a piece of it."""
        self.root.mkdir(parents=True, exist_ok=True)
        with open_journal(self.root, [self.root], wait=True) as journal:
            manifest, entries = read_manifest(self._manifest), self._entries()
            texts: dict[str, bytes | None] = {}
            for op, pieces in operators.items():
                differing = list(self._differences(op, pieces, entries))
                edited = [each for each in differing if self._is_edited(each, manifest)]
                self.kept += [
                    f"{e.entry} in " * bool(e.entry) + str(self.root / e.file) for e in edited
                ]
                for each in () if edited else differing:
                    manifest[each.key] = [digest_of(each.new)] if each.new else []
                    texts[each.file] = each.new
                    if each.entry:
                        entries[each.file][each.entry] = each.new or b""
            for name in texts.keys() & _SPECS:
                texts[name] = (
                    b"\n".join(filter(None, map(_trimmed, entries[name].values()))) or None
                )
            if texts:
                recorded = {key: digests for key, digests in manifest.items() if digests}
                texts[self._manifest.name] = manifest_bytes(recorded)
                changes = [change_to(self.root / name, text) for name, text in texts.items()]
                journal.apply([each for each in changes if each.old != each.new], sync=False)

    def _differences(self, op: str, pieces: Pieces, entries: _Entries) -> Iterator[_Difference]:
        names = {f"{op}{ending}": "" for ending in _ENDINGS}
        for file, entry in (names | {OPS: op, BACKWARD: f"{op}_grad", COMPAT: op}).items():
            old = _trimmed(entries[file].get(entry)) if entry else self._read(file)
            new = pieces[file].encode() if file in pieces else None
            if old != new:
                yield _Difference(file, entry, old, new)

    def _is_edited(self, piece: _Difference, manifest: Manifest) -> bool:
        is_ours = piece.old is None or digest_of(piece.old) in manifest.get(piece.key, ())
        return not is_ours or (self.root / piece.file).is_symlink()

    def _read(self, name: str) -> bytes | None:
        path = self.root / name
        return path.read_bytes() if path.exists() else None

    def _entries(self) -> _Entries:
        return {name: _split(self.root / name, self._read(name) or b"") for name in _SPECS}


def _trimmed(entry: bytes | None) -> bytes | None:
    return entry.replace(b"\r\n", b"\n").rstrip() + b"\n" if entry else None


def _split(path: Path, text: bytes) -> dict[str, bytes]:
    """Each entry's text by its name, and under "" the comments before the first."""
    head, *items = re.split(rb"(?m)^(?=-\s)", text.removeprefix(b"\xef\xbb\xbf"))
    try:
        listed = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or []
        names = [(each.get("op") or each["backward_op"]).split()[0] for each in listed]
    except (yaml.YAMLError, AttributeError, LookupError, TypeError):
        names = None
    if names is None or not len(set(names)) == len(names) == len(items):
        raise CommandError(
            f"cannot add to {path}; expected a list of entries with names of their own, each "
            "starting with `- ` at the margin"
        )
    return {"": head, **dict(zip(names, items, strict=True))}
