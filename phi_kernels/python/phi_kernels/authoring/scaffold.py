"""The files of a new plug-in."""

from __future__ import annotations

import keyword
import re
import secrets
import shutil
from pathlib import Path

import phi_kernels as phi
from phi_codegen.cli import CommandError
from phi_codegen.spec import load_specs
from phi_codegen.spec.signatures import RESERVED_NAMES, kernel_function_name
from phi_codegen.targets import template_environment
from phi_codegen.targets.native import cpp
from phi_kernels import registry


def operator_files(name: str) -> dict[str, str]:
    _check_name(name)
    for taken in (name, f"{name}_grad"):
        if hasattr(phi, taken):
            advice = f", or use --op {taken} for a kernel" if taken in phi.operators() else ""
            raise CommandError(f"phi_kernels.{taken} exists already; choose another name{advice}")
    return _render("operator", name)


def kernel_files(name: str, op: str) -> dict[str, str]:
    _check_name(name)
    registry.schema(op)  # Refuses an unknown name, with a suggestion.
    entry = next(entry for entry in load_specs().operators if entry.name == op)
    if not entry.kernels:
        served_by = str(entry.invoke).partition("(")[0].strip()
        raise CommandError(f"the kernels of {served_by} serve {op}; use --op {served_by}")
    backend = "OneDNN" if "onednn" in phi.backends() else "CPU"
    return _render("kernel", name, op=entry, backend=backend, cpp=cpp)


def backend_files(name: str) -> dict[str, str]:
    _check_name(name)
    if name in (*phi.backends(), "cuda", "onednn", "device"):
        raise CommandError(f"the name {name} is taken by a backend or a context; choose another")
    return _render("backend", name)


def write_folder(folder: Path, files: dict[str, str]) -> None:
    """All of it or nothing, and never over anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CommandError(f"{folder} exists already")
    # Not by process id, which a container's next run shares with one that was killed.
    unfinished = folder.with_name(f".{secrets.token_hex(8)}.part")
    try:
        unfinished.mkdir(parents=True)
        for name, text in files.items():
            (unfinished / name).write_text(text)
        unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name, re.ASCII) or len(name) > 64:
        raise CommandError(
            f"{name!r} cannot be a name; write a short one in lower case, such as my_op"
        )
    if keyword.iskeyword(name) or name in (*RESERVED_NAMES, "extras"):
        raise CommandError(f"{name!r} is a reserved word; choose another name")


def _render(kind: str, name: str, **values: object) -> dict[str, str]:
    environment = template_environment("phi_kernels.authoring")
    values.update(name=name, camel=kernel_function_name(name).removesuffix("Kernel"))
    files = {".gitignore": "build/\n__pycache__/\n"}
    for template in environment.list_templates():
        folder, _, file = template.removesuffix(".j2").partition("/")
        if folder == kind:
            files[file.replace("NAME", name)] = environment.get_template(template).render(values)
    return files
