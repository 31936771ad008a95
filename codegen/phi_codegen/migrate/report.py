"""The outcomes as JSON, or as diagnostics with a table of progress."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from phi_codegen.excerpts import count_of
from phi_codegen.migrate.findings import Outcome, Status
from phi_codegen.tables import table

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
            "compiled": outcome.is_compiled,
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
        if outcome.draft and outcome.status is not Status.MIGRATED:
            yield (
                f"{outcome.file}:{outcome.line}:1: note: drafted from the OpMaker of {outcome.op}:"
            )
            yield from ("    " + line for line in outcome.draft.splitlines())
    if with_progress:
        yield from _progress(outcomes)


def _progress(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Counts every class once for each of its backends, by the worst of its operators."""
    by_class: dict[tuple[str, str, int], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_class[outcome.backend or "unknown", outcome.file, outcome.line].append(outcome)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (backend, _, _), group in sorted(by_class.items()):
        counts[backend]["classes"] += 1
        counts[backend][min((outcome.status for outcome in group), key=_WORST_FIRST.index)] += 1
        counts[backend]["compiled"] += all(outcome.is_compiled for outcome in group)
    if not counts:
        yield "nothing to migrate"
        return
    total, columns = sum(counts.values(), Counter[str]()), ("classes", *Status, "compiled")
    rows = [
        [name, *(str(n[key]) for key in columns), f"{100 * n[Status.MIGRATED] // n['classes']}%"]
        for name, n in (*counts.items(), ("total", total))
    ]
    yield table([["backend", *columns, "done"], *rows], left_aligned=1)
    drafted = {o.op for o in outcomes if o.draft and o.status is Status.MIGRATED}
    if drafted:
        yield (
            f"note: the specs get drafts for {count_of(len(drafted), 'operator')}; "
            "the InferMeta functions that they name are not written"
        )
    added = {o.addition for o in outcomes if o.addition and o.status is Status.MIGRATED}
    if added:
        yield f"note: Paddle's own files change too, to add {' and '.join(sorted(added))}"
    unchecked = [o for o in outcomes if o.status is Status.MIGRATED and not o.is_compiled]
    if unchecked and any(outcome.is_compiled for outcome in outcomes):
        yield f"note: no command compiles {count_of(len(unchecked), 'migrated kernel')}"
    elif unchecked:
        yield "note: nothing was compiled; give --compile-commands with a command for each file"
