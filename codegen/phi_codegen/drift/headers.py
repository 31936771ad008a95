"""Paddle's kernel headers as a reference. They are found and read without importing Paddle."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.cpp import FunctionHead, SourceSet
from phi_codegen.drift.paddle_facts import FUNCTION_NAMES
from phi_codegen.drift.reference import Reference, Signature, loose_name, read_function

_KERNELS = "paddle/phi/kernels"
# From what a user may point at: the include folder or a checkout, the package, its site-packages.
_INCLUDE_ROOTS = (".", "include", "paddle/include")
_HEADER_FOLDERS = (".", "legacy", "selected_rows", "sparse", "strings", "fusion")
# How a kernel's name marks the namespace of its function.
_NAME_PATTERNS = {
    ("phi",): "{}",
    ("phi", "fusion"): "{}",
    ("phi", "sparse"): "{}",
    ("phi", "sr"): "{}_sr",
    ("phi", "strings"): "strings_{}",
}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")


def find_include_root(folder: Path) -> Path | None:
    """The folder that `#include "paddle/phi/kernels/..."` starts from."""
    candidates = [*(folder / inner for inner in _INCLUDE_ROOTS)]
    if folder.resolve().as_posix().endswith(_KERNELS):
        candidates.append(folder.resolve().parents[2])
    return next((root for root in candidates if any((root / _KERNELS).glob("*.h"))), None)


def installed_include_root() -> Path | None:
    spec = importlib.util.find_spec("paddle")
    folders = spec.submodule_search_locations or () if spec else ()
    return next((root for folder in folders if (root := find_include_root(Path(folder)))), None)


def require_include_root(folder: Path | None) -> Path:
    """The headers under `folder`, or the installed Paddle's."""
    root = installed_include_root() if folder is None else find_include_root(folder)
    if root is not None:
        return root
    if folder is None:
        raise CommandError(
            "Paddle is not installed here; "
            "install paddlepaddle, or name its folder with --headers DIR"
        )
    raise CommandError(
        f"{folder} holds no {_KERNELS}/*.h; name Paddle's package, include folder or checkout"
    )


def describe_headers(root: Path) -> str:
    version_file = root.parent / "version" / "__init__.py"
    text = version_file.read_text(errors="replace") if version_file.is_file() else ""
    version = re.search(r"^full_version\s*=\s*['\"]([\w.+-]+)", text, re.MULTILINE)
    return f"the headers of Paddle {version[1]}" if version else "Paddle's headers"


def kernel_headers(root: Path) -> SourceSet:
    folders = (root / _KERNELS / folder for folder in _HEADER_FOLDERS)
    return SourceSet(str(path) for folder in folders for path in sorted(folder.glob("*.h")))


def declarations_by_kernel(headers: SourceSet) -> dict[str, list[FunctionHead]]:
    """A kernel name that comes from its function's is a guess as to its underscores."""
    by_function: dict[str, list[FunctionHead]] = {}
    for head in _templates(headers):
        by_function.setdefault(head.qualified_name, []).append(head)
    declarations = {
        name: by_function[f"phi::{function}"]
        for name, function in FUNCTION_NAMES.items()
        if f"phi::{function}" in by_function
    }
    listed = {f"phi::{function}" for function in FUNCTION_NAMES.values()}
    taken = set(map(loose_name, declarations))
    for function, heads in by_function.items():
        guess = _kernel_name(heads[0])
        if guess and function not in listed and loose_name(guess) not in taken:
            taken.add(loose_name(guess))
            declarations[guess] = heads
    return declarations


def include_path(head: FunctionHead) -> str:
    """The header that declares `head`, as an #include names it."""
    return _KERNELS + head.file.path.rpartition(_KERNELS)[2]


def reference_from_headers(root: Path) -> Reference:
    headers = kernel_headers(root)

    def signatures(heads: list[FunctionHead]) -> Iterator[Signature]:
        for head in heads:
            if function := read_function(head, headers):
                origin = f"{include_path(head).removeprefix(_KERNELS + '/')}:{head.location.line}"
                yield Signature(function.params, origin, head.location)

    with progress.step("reading Paddle's headers"):
        kernels = {
            name: found
            for name, heads in declarations_by_kernel(headers).items()
            if (found := tuple(dict.fromkeys(signatures(heads))))
        }
    return Reference(describe_headers(root), root, kernels, from_headers=True)


def _templates(sources: SourceSet) -> Iterator[FunctionHead]:
    for file in sources.files():
        for heads in file.functions.values():
            yield from (
                head for head in heads if head.template_arity and b"Context" in head.parameters
            )


def _kernel_name(head: FunctionHead) -> str | None:
    stem, kernel, suffix = head.name.rpartition("Kernel")
    if not kernel or suffix not in ("", "Raw") or head.scope not in _NAME_PATTERNS:
        return None
    return _NAME_PATTERNS[head.scope].format(_WORD_START.sub("_", stem + suffix).lower())
