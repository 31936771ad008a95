"""The outcomes as JSON, or as diagnostics with a table of progress."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from phi_codegen.migrate.findings import Outcome, Status

_ROW = "{:<8}{:>10}{:>10}{:>7}{:>15}"
_WORST_FIRST = (Status.PARTIAL, Status.SKIPPED, Status.MIGRATED)


def as_json(outcomes: Sequence[Outcome]) -> str:
    rows = [
        {
            "file": outcome.file,
            "line": outcome.line,
            "class": outcome.class_name,
            "op": outcome.op,
            "kernel": outcome.kernel,
            "backend": outcome.backend,
            "status": outcome.status,
            "code": outcome.code,
            "todo": [str(todo) for todo in outcome.todo],
            "notes": outcome.notes,
            "extras": outcome.extras,
            "draft": outcome.draft,
        }
        for outcome in outcomes
    ]
    return json.dumps(rows, indent=2)


def as_text(outcomes: Sequence[Outcome], *, with_progress: bool) -> Iterator[str]:
    for outcome in outcomes:
        named = outcome.class_name or ("the function" if outcome.op else "the file")
        subject = named + (f" ({outcome.op})" if outcome.op else "")
        for todo in outcome.todo:
            yield (
                f"{todo.file}:{todo.line}:{todo.column}: warning: {subject} is {outcome.status}: "
                f"{todo.reason}"
            )
        for note in outcome.notes if outcome.status is Status.MIGRATED else ():
            yield f"{outcome.file}:{outcome.line}:1: note: {subject}: {note}"
        if outcome.draft:
            yield (
                f"{outcome.file}:{outcome.line}:1: note: drafted from the OpMaker of {outcome.op}:"
            )
            yield from ("    " + line for line in outcome.draft.splitlines())
    if with_progress:
        yield from _progress(outcomes)


def _progress(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Counts classes, each by the worst of its operators that the specs have."""
    by_class: dict[tuple[str, str, int], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_class[outcome.backend or "unknown", outcome.file, outcome.line].append(outcome)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (backend, _, _), group in sorted(by_class.items()):
        statuses = [outcome.status for outcome in group if outcome.in_spec]
        counts[backend][min(statuses, key=_WORST_FIRST.index) if statuses else "other"] += 1
    if not counts:
        yield "nothing to migrate"
        return
    yield _ROW.format("backend", "migrated", "partial", "done", "not in specs")
    for backend, count in (*counts.items(), ("total", sum(counts.values(), Counter[str]()))):
        known, migrated = count.total() - count["other"], count[Status.MIGRATED]
        done = f"{migrated / known:.0%}" if known else "-"
        yield _ROW.format(backend, migrated, known - migrated, done, count["other"])
