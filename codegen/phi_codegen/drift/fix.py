"""`check --fix`: each drifted function is rewritten everywhere, or left alone with the reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from phi_codegen.cpp import FunctionHead, SourceFile, SourceSet
from phi_codegen.diagnostics import Diagnostic, Severity
from phi_codegen.drift.alignment import Kind
from phi_codegen.drift.check import Verdict
from phi_codegen.drift.namesakes import find_namesakes
from phi_codegen.drift.parameter_lists import rewrite_parameters
from phi_codegen.drift.repairs import Repair, UnsafeRepairError, work_out_repair
from phi_codegen.in_place import Change, apply_changes

Edit = tuple[int, int, bytes]


@dataclass
class Fixes:
    edits: dict[SourceFile, set[Edit]] = field(default_factory=dict)
    notes: list[Diagnostic] = field(default_factory=list)


def plan_fixes(sources: SourceSet, verdicts: Sequence[Verdict]) -> Fixes:
    fixes = Fixes()
    done: set[FunctionHead] = set()
    for verdict in verdicts:
        errors = {found.code for found in verdict.diagnostics if found.severity is Severity.ERROR}
        if not verdict.function or verdict.function.head in done or errors <= {"parameter-unread"}:
            continue
        head, kernel = verdict.function.head, verdict.registration.kernel
        namesakes = find_namesakes(sources, head, verdicts)
        done.update(namesakes.heads)
        try:
            repair = work_out_repair(sources, verdict, namesakes)
        except UnsafeRepairError as reason:
            code, message = "not-fixed", f"{head.name} is not rewritten, because {reason}"
        else:
            code, message = "fixed", f"rewrote {head.name}: {_summary(repair)}"
            for function in repair.functions:
                start = function.head.offset
                assert start is not None
                end, text = (
                    start + len(function.head.parameters),
                    rewrite_parameters(function, repair),
                )
                fixes.edits.setdefault(function.head.file, set()).add((start, end, text))
        fixes.notes.append(
            Diagnostic(head.location, Severity.NOTE, code, f"{kernel}: {message}", kernel)
        )
    return fixes


def apply_fixes(fixes: Fixes) -> None:
    changes = []
    for file, edits in fixes.edits.items():
        data = file.data
        for start, end, text in sorted(edits, reverse=True):
            data = data[:start] + text + data[end:]
        changes.append(Change(Path(file.path), file.data, data))
    apply_changes(changes)


def _summary(repair: Repair) -> str:
    changes = []
    for difference in repair.differences:
        if difference.actual is None:
            assert difference.expected is not None
            changes.append(f"added '{repair.added[difference.expected]}'")
            continue
        have = repair.functions[0].params[difference.actual]
        if difference.kind is Kind.ADDED:
            changes.append(f"removed '{have}'")
        elif difference.kind is Kind.MOVED:
            changes.append(f"moved '{have.name}'")
        else:
            changes.append(f"'{have}' is now {repair.retyped[difference.actual]}")
    return "; ".join(changes) + "; compile it to check its body" * bool(repair.retyped)
