"""Has a compiler check texts that are not written yet, and reads its reasons."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from phi_codegen.cli import CommandError

# GCC and Clang write `a.cc:1:2: error: ...`, and nvcc `a.cu(1): error: ...`.
_ERROR = re.compile(
    r"(?P<file>.+?)(?::(?P<line>\d+)(?::(?P<column>\d+))?|\((?P<nvcc_line>\d+)\)): "
    r"(?:fatal |catastrophic )?error(?: #[\w-]+)?: (?P<reason>.*)"
)
# GCC says how it got to an error before the error; Clang says so in notes after it.
_LEADS_IN = re.compile(r"In file included from |\S.*?: (?:In |At )")
_LONGEST_REASON = 400

_PATH_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros")
_OUTPUT_OPTIONS = ("-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics")
_OUTPUT = re.compile(
    r"-(?:c|S|MM?D?|MP|o(?!pen|pt).+|M[FTQJ].+|Wp,-M.*|-?save-temps.*"
    r"|f(?:diagnostics-color|color-diagnostics|diagnostics-format).*)"
)


@dataclass(frozen=True)
class CompilerError:
    """The place is in the text that was compiled. `file` is empty if the compiler gave none."""

    file: str
    line: int
    column: int
    reason: str
    context: str = ""  # all that was printed about it: includes, instantiations and notes

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}" if self.file else self.reason


def read_errors(output: str) -> list[CompilerError]:
    """The errors in the output of a compiler that failed, in order. There is at least one."""
    blocks: list[tuple[re.Match[str], list[str]]] = []
    lead: list[str] = []
    is_leading = True
    for line in output.splitlines():
        if found := _ERROR.fullmatch(line):
            blocks.append((found, [*lead, line]))
            is_leading = False
        elif is_leading:
            lead.append(line)
        elif _LEADS_IN.match(line):
            lead, is_leading = [line], True
        else:
            blocks[-1][1].append(line)
    errors = [
        CompilerError(
            found["file"],
            int(found["line"] or found["nvcc_line"]),
            int(found["column"] or 1),
            found["reason"][:_LONGEST_REASON],
            "\n".join(lines),
        )
        for found, lines in blocks
    ]
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    said = next((line for line in lines if re.search("error|undefined", line)), "".join(lines[:1]))
    reason = said[:_LONGEST_REASON] or "the compiler failed without a message"
    return errors or [CompilerError("", 0, 0, reason, output)]


def compile_errors(
    command: Sequence[str], folder: Path, texts: Mapping[Path, bytes] | None = None
) -> list[CompilerError]:
    """What `command`, run in `folder`, would object to if the files held `texts`.

    The command is one that compiles a source file, as in a compile_commands.json. It runs without
    its output options, and writes nothing. A path in `texts` need not exist, nor need its folder.
    """
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(prefix="phi-kernels-") as scratch:
        root = Path(scratch).resolve() / "root"
        _mirror(root, folder, {path.resolve(): text for path, text in (texts or {}).items()})
        words = list(_in_mirror(command, folder, root))
        is_nvcc = any(Path(word).name == "nvcc" for word in words[:2])
        words += ["-c", "-o", f"{scratch}/unused.o"] if is_nvcc else ["-fsyntax-only"]
        try:
            done = subprocess.run(
                words,
                cwd=_under(root, folder),
                env={**os.environ, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=False,
            )
        except OSError as error:
            raise CommandError(f"cannot run the compiler {command[0]}: {error.strerror}") from None
    output = done.stderr.decode(errors="replace").replace(str(root), "")
    return read_errors(output) if done.returncode else []


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])


def _mirror(root: Path, folder: Path, texts: Mapping[Path, bytes]) -> None:
    """The file system again under `root`: the texts, the folders above them, and links to the rest.

    An extra include folder would not do, since `#include "a.h"` looks beside its file first.
    """
    folders = {folder, *folder.parents, *(parent for path in texts for parent in path.parents)}
    for each in folders:
        _under(root, each).mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        _under(root, path).write_bytes(text)
    for each in folders:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            for path in each.iterdir():
                if path not in folders and path not in texts:
                    target = _under(root, path.resolve()) if path.is_symlink() else path
                    _under(root, path).symlink_to(target)


def _in_mirror(command: Sequence[str], folder: Path, root: Path) -> Iterator[str]:
    def moved(name: str) -> str:
        path = _under(root, (folder / name).resolve())
        return str(path) if os.path.exists(path) else name

    yield str(folder / command[0]) if "/" in command[0] else command[0]
    words = iter(command[1:])
    for word in words:
        option = next((each for each in _PATH_OPTIONS if word.startswith(each)), None)
        if word in _OUTPUT_OPTIONS:
            next(words, None)
        elif option and word != option and word != "-include-pch":
            yield option + moved(word.removeprefix(option).removeprefix("="))
        elif not word.startswith("-"):
            yield moved(word) if "/" in word or "." in word else word
        elif not _OUTPUT.fullmatch(word):
            yield word
