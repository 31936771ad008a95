"""Writes generated files into a folder: all of them or none, and only over its own."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from phi_codegen.cli import CommandError
from phi_codegen.journal import Change, open_journal

MANIFEST_VERSION = 1

# The digests that each path has as long as nobody edits it.
Manifest = dict[str, list[str]]


@dataclass
class WriteResult:
    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # edited by the user, so left alone


def manifest_name(owner: str) -> str:
    return f".phi-kernels-{owner}.json"


def write_output(
    folder: Path, owner: str, files: Mapping[str, str], editable: Collection[str] = ()
) -> WriteResult:
    """Makes `folder` hold `files`, and removes what `owner` wrote earlier and no longer makes.

    An unchanged file is not touched. A file in `editable` is never replaced once edited, and no
    edited file is removed.
    """
    if folder.exists() and not folder.is_dir():
        raise CommandError(f"{folder} is a file; --out takes a folder")
    for name in files:
        if not _is_inside(name):
            raise CommandError(f"refusing to write {name!r} outside {folder}")
    contents = {name: text.encode() for name, text in files.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with open_journal(folder, [folder], wait=True) as journal:
        manifest_path = folder / manifest_name(owner)
        old = read_manifest(manifest_path)
        new = {name: [digest_of(data)] for name, data in contents.items()}
        result = _plan(folder, old, new, editable)
        new |= {name: old[name] for name in result.kept if name in old and name in new}
        if result.written or result.removed or new != old:
            texts: dict[str, bytes | None] = {name: contents[name] for name in result.written}
            texts |= dict.fromkeys(result.removed)
            texts[manifest_path.name] = manifest_bytes(new)
            journal.apply(
                [change_to(folder / name, text) for name, text in texts.items()], sync=False
            )
    return result


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def change_to(path: Path, new: bytes | None) -> Change:
    return Change(path, path.read_bytes() if path.is_file() else None, new)


def read_manifest(path: Path) -> Manifest:
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        version = stored["version"]
        if version == MANIFEST_VERSION:
            return {name: list(sums) for name, sums in stored["files"].items() if _is_inside(name)}
        problem = f"has version {version!r}, and this release reads {MANIFEST_VERSION}"
    except (ValueError, KeyError, TypeError, AttributeError):
        problem = "is damaged"
    raise CommandError(f"{path} {problem}; generate into an empty folder")


def _plan(folder: Path, old: Manifest, new: Manifest, editable: Collection[str]) -> WriteResult:
    result = WriteResult()
    foreign = []
    for name in new | old:
        path = folder / name
        if not os.path.lexists(path):
            if name in new:
                result.written.append(name)
            continue
        digest = digest_of(path.read_bytes()) if path.is_file() else None
        # A link is the user's, and so is the file that it leads to.
        is_untouched = digest in old.get(name, ()) and not path.is_symlink()
        if name not in new:
            (result.removed if is_untouched else result.kept).append(name)
        elif digest in new[name]:
            result.unchanged.append(name)
        elif name in editable and digest and not is_untouched:
            result.kept.append(name)
        elif name in old and digest and not path.is_symlink():
            result.written.append(name)
        else:
            foreign.append(path)
    if foreign:
        more = f" and {len(foreign) - 1} more" if len(foreign) > 1 else ""
        raise CommandError(
            f"refusing to replace {foreign[0]}{more}, which gen did not write; "
            "move that away or choose another --out"
        )
    return result


def manifest_bytes(files: Manifest) -> bytes:
    return json.dumps({"version": MANIFEST_VERSION, "files": files}, sort_keys=True).encode()
