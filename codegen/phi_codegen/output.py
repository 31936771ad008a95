"""Writes generated files into a folder: all of them or none, and only over its own."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from phi_codegen.cli import CommandError

MANIFEST_VERSION = 1
_STAGING_PREFIX = ".phi-kernels-staging-"

# Each path's digests: one, or two while a run that replaces the file is under way.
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
    with _locked(folder):
        manifest_path = folder / manifest_name(owner)
        old = _read_manifest(manifest_path)
        new = {name: [_digest(data)] for name, data in contents.items()}
        result = _plan(folder, old, new, editable)
        new |= {name: old[name] for name in result.kept if name in old and name in new}
        if result.written or result.removed or new != old:
            _commit(manifest_path, old, new, contents, result)
    return result


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            for left_by_a_killed_run in folder.glob(f"{_STAGING_PREFIX}*"):
                shutil.rmtree(left_by_a_killed_run)
        yield
    finally:
        os.close(descriptor)


def _read_manifest(path: Path) -> Manifest:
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
        digest = _digest(path.read_bytes()) if path.is_file() else None
        is_untouched = digest in old.get(name, ())
        if name not in new:
            (result.removed if is_untouched else result.kept).append(name)
        elif digest in new[name]:
            result.unchanged.append(name)
        elif name in editable and digest and not is_untouched:
            result.kept.append(name)
        elif name in old and digest:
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


def _commit(
    manifest_path: Path,
    old: Manifest,
    new: Manifest,
    contents: Mapping[str, bytes],
    plan: WriteResult,
) -> None:
    folder = manifest_path.parent
    # Should the process be killed half-way, this manifest lets the next run own both versions.
    both = {name: [*old.get(name, ()), *new.get(name, ())] for name in old | new}
    steps: list[tuple[Path, bytes | None]] = [
        (manifest_path, _manifest_bytes(both)),
        *((folder / name, contents[name]) for name in plan.written),
        *((folder / name, None) for name in plan.removed),
        (manifest_path, _manifest_bytes(new)),
    ]
    with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=folder) as staging:
        for index, (path, data) in enumerate(steps):
            if data is not None:
                Path(staging, f"{index}.new").write_bytes(data)
            if os.path.lexists(path):
                _link_or_copy(path, Path(staging, f"{index}.old"))
        # No file is ever missing, and each undoing is noted first, since Ctrl-C may come next.
        with contextlib.ExitStack() as undo:
            for index, (path, data) in enumerate(steps):
                _make_folder(path.parent, undo)
                if os.path.lexists(backup := Path(staging, f"{index}.old")):
                    undo.callback(os.replace, backup, path)
                else:
                    undo.callback(path.unlink, missing_ok=True)
                if data is None:
                    path.unlink()
                else:
                    os.replace(f"{staging}/{index}.new", path)
            undo.pop_all()
    for name in plan.removed:
        with contextlib.suppress(OSError):  # Stops at the first folder that still holds something.
            for parent in PurePosixPath(name).parents[:-1]:
                (folder / parent).rmdir()


def _link_or_copy(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup, follow_symlinks=False)
    except OSError:  # Some file systems have no links.
        shutil.copy2(path, backup, follow_symlinks=False)


def _make_folder(path: Path, undo: contextlib.ExitStack) -> None:
    if not path.is_dir():
        _make_folder(path.parent, undo)
        undo.callback(lambda: path.rmdir() if path.is_dir() else None)
        path.mkdir()


def _manifest_bytes(files: Manifest) -> bytes:
    return json.dumps({"version": MANIFEST_VERSION, "files": files}, sort_keys=True).encode()
