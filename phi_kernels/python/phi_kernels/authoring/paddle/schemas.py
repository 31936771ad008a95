"""A library for our own runtime that holds a plug-in's entries and none of its code.

`conform` draws its cases from the registry's entries, and a kernel that uses Paddle's headers
cannot be built for our runtime.
"""

from __future__ import annotations

from dataclasses import replace

from phi_codegen.spec import InferMeta, Operator, Specs
from phi_codegen.targets import native
from phi_codegen.targets.native import cpp
from phi_codegen.targets.native.support import split_by_support


def render(specs: Specs, builtin: Specs, taken: set[str]) -> dict[str, str]:
    """Nothing, if our runtime can hold none of them. `taken` are the names that it has."""
    definitions = tuple(_without_code(op) for op in specs.operators if op.name not in taken)
    known = {extra.name for extra in builtin.extras}
    extras = tuple(extra for extra in specs.extras if extra.name not in known)
    specs = replace(specs, definitions=definitions, extras=extras, autocast=(), composites=())
    ops = split_by_support(specs).operators
    while orphans := [op for op in ops if op.forward and op.forward.name not in _names(ops)]:
        ops = [op for op in ops if op not in orphans]
    ops = [
        op if op.backward and op.backward.name in _names(ops) else replace(op, backward=None)
        for op in ops
    ]
    if not ops:
        return {}
    files = native.render(replace(specs, definitions=tuple(ops)), for_plugin=True).files
    lines = [f'#include "{name}"' for name in files if name.endswith(".cc")]
    for op in (op for op in ops if op.kernels):
        assert op.infer_meta
        lines.append(
            f"void phi::{op.infer_meta.function}({', '.join(cpp.infer_meta_parameters(op))}) "
            '{ Throw(ErrorCode::kUnsupported, "only its build for Paddle is loaded"); }'
        )
    compiled = {name: text for name, text in files.items() if name.endswith((".h", ".cc"))}
    return compiled | {"tables.cc": "\n".join(lines) + "\n"}


def _names(ops: list[Operator]) -> set[str]:
    return {op.name for op in ops}


def _without_code(op: Operator) -> Operator:
    return replace(op, infer_meta=InferMeta(f"Absent_{op.name}", (), op.location))
