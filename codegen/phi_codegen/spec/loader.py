"""Reads a whole spec folder."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.diagnostics import Location, Severity, closest, in_file_order
from phi_codegen.spec import compat, layout
from phi_codegen.spec.activations import open_activations, read_activations, with_activation_choices
from phi_codegen.spec.cross_checks import cross_check
from phi_codegen.spec.extras import read_extras
from phi_codegen.spec.layout import SPEC_FILES, Schema
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Extra, Operator, Specs
from phi_codegen.spec.operators import read_operator
from phi_codegen.spec.python_api import check_python_api_file
from phi_codegen.spec.training import read_autocast, read_composites
from phi_codegen.spec.yaml_nodes import Node, flatten, read_entries

Record = TypeVar("Record")
_TYPO_LIKENESS = 0.8


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Loading makes many objects and no cycles, so the collector would only rescan them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_collection()
def load_specs(folder: Path | str | None = None, inherited: Iterable[Extra] = ()) -> Specs:
    """Reads and checks `folder`, by default this project's own specs.

    What is wrong inside the files comes back in `Specs.diagnostics`. Only a folder that holds no
    specs raises, with CommandError. Its operators may also list the `inherited` extras.
    """
    root = _spec_dir(layout.default_yaml_dir() if folder is None else Path(folder))
    log = SpecLog(upstream=layout.is_upstream(root))
    absent = [file.name for file in SPEC_FILES if not (root / file.name).is_file()]
    for name in layout.unknown_files(root):
        meant = closest(name, absent, _TYPO_LIKENESS)
        advice = (
            f"did you mean '{meant}'?" if meant else "if it holds operators, move them to ops.yaml"
        )
        log.warning(Location(str(root / name)), "unknown-file", f"unknown file, not read; {advice}")
    present = progress.counted(list(layout.present_files(root)), "reading specs")
    contents = {file: read_entries(root / file.name, log) for file in present}

    def nodes(schema: Schema) -> list[Node]:
        return [node for file in contents if file.schema is schema for node in contents[file] or ()]

    def records(
        schema: Schema, read: Callable[[Node, SpecLog], Record | None]
    ) -> tuple[Record, ...]:
        return tuple(record for node in nodes(schema) if (record := read(node, log)))

    activations = open_activations(nodes(Schema.ACTIVATIONS), log)
    extras = with_activation_choices(read_extras(nodes(Schema.EXTRAS), log), activations)
    # Once extras.yaml has an error, every use of what it failed to declare would repeat that.
    extras_files = {str(root / file.name) for file in contents if file.schema is Schema.EXTRAS}
    is_whole = not any(
        found.severity is Severity.ERROR and found.location.file in extras_files
        for found in log.diagnostics
    )
    usable = {extra.name: extra for extra in inherited} | extras
    operators = [
        read_operator(node, file, usable if is_whole else None, log)
        for file in progress.counted(contents, "checking specs")
        if file.schema is Schema.OPERATORS
        for node in contents[file] or ()
    ]
    specs = Specs(
        root=root,
        definitions=tuple(op for op in operators if isinstance(op, Operator)),
        extras=tuple(extras.values()),
        compat=records(Schema.COMPAT, compat.read_compat),
        versions=records(Schema.VERSIONS, compat.read_version),
        onednn=records(Schema.ONEDNN, compat.read_onednn),
        excluded=tuple(map(flatten, nodes(Schema.EXCLUSIONS))),
        diagnostics=(),
    )
    unreadable = {name for name in operators if isinstance(name, str)}
    failed = None if None in contents.values() else unreadable
    cross_check(specs, failed, log)
    check_python_api_file(nodes(Schema.PYTHON_API), specs, failed, log)
    # An operator that failed to load would be reported again by each list that names it.
    if not any(found.severity is Severity.ERROR for found in log.diagnostics):
        specs = replace(
            specs,
            activations=read_activations(activations, specs),
            autocast=read_autocast(nodes(Schema.AUTOCAST), specs, log),
            composites=read_composites(nodes(Schema.COMPOSITES), specs, log),
        )
    return replace(specs, diagnostics=in_file_order(log.diagnostics))


def _spec_dir(folder: Path) -> Path:
    if not folder.is_dir():
        problem = (
            "is a file; give the folder that holds it" if folder.exists() else "does not exist"
        )
        raise CommandError(f"the spec folder {folder} {problem}")
    root = layout.find_spec_dir(folder)
    if root is None:
        raise CommandError(f"{folder} holds no operator specs; expected a file such as ops.yaml")
    return root
