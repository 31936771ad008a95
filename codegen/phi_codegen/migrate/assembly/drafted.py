"""Writes drafts: their entries into the specs, and what sends Paddle's operators to them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from phi_codegen.cli import CommandError
from phi_codegen.in_place import Change
from phi_codegen.migrate.drafts import BACKWARD, COMPAT, OPS, Draft, Signature, as_yaml
from phi_codegen.migrate.text.edits import call_layout
from phi_codegen.migrate.text.source import Source, readable, to_bytes, to_text
from phi_codegen.spec import Role, Specs, kernel_function_name
from phi_codegen.spec.layout import is_upstream

# From its own files Paddle generates operators, which exist, and calls of InferMeta functions,
# which do not. Its build reads no subfolder.
_IN_PADDLE = {OPS: "ops/drafted.yaml", BACKWARD: "backward/drafted.yaml"}


def spec_changes(specs: Specs, drafts: Sequence[Draft]) -> Iterator[Change]:
    files = _IN_PADDLE if is_upstream(specs.root) else {f: f for f in (OPS, BACKWARD, COMPAT)}
    listed = {entry.name for entry in specs.compat}
    for kind, name in files.items():
        entries = [
            as_yaml(draft.entries[kind])
            for draft in drafts
            if kind in draft.entries
            and (kind != COMPAT or draft.signatures[0].kernel not in listed)
        ]
        if entries:
            yield _appended(specs.root / name, entries)


def _appended(path: Path, entries: Sequence[str]) -> Change:
    source = Source(path, path.read_bytes() if path.exists() else b"")
    old = re.sub(r"(?m)^\[\][ \t]*\n?", "", source.text)
    margin = re.search(r"(?m)^( *)- ", old)
    added = re.sub(r"(?m)^(?=.)", margin[1] if margin else "", "\n".join(entries))
    gap = "\n" * (2 - old[-2:].count("\n") if old.endswith("\n") else 2) if old.strip() else ""
    new = old + gap + to_text(to_bytes(added))
    try:
        yaml.compose(readable(new), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError:
        raise CommandError(
            f"cannot add entries at the end of {path}; make it one list of `- ` items"
        ) from None
    return Change(path, source.raw if path.exists() else None, source.encode(new))


def argument_mappings(draft: Draft) -> str:
    """Without one, Paddle goes by an OpMaker's order, and a gradient has no OpMaker."""
    functions, calls = [], []
    for signature in draft.signatures:
        name = kernel_function_name(signature.kernel).removesuffix("Kernel") + "OpArgumentMapping"
        head = call_layout(
            f"static KernelSignature {name}(", ["const ArgumentMappingContext&"], ") {"
        )
        lists = [_names(signature, role) for role in Role]
        result = call_layout("  return KernelSignature(", [f'"{signature.kernel}"', *lists], ");")
        functions.append(f"{head}\n{result}\n}}\n")
        if signature.kernel != signature.op:
            names = [signature.op, signature.kernel]
            calls.append(call_layout("PD_REGISTER_BASE_KERNEL_NAME(", names, ");\n"))
        calls.append(
            call_layout("PD_REGISTER_ARG_MAPPING_FN(", [signature.op, f"phi::{name}"], ");\n")
        )
    return "\n".join(["", "namespace phi {\n", *functions, "}  // namespace phi\n", "".join(calls)])


def _names(signature: Signature, role: Role) -> str:
    return "{" + ", ".join(f'"{d.name}"' for d, _ in signature.named if d.role is role) + "}"
