"""The results as JSON, and as Markdown that also reads well in a terminal."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator

from phi_codegen.tables import markdown_table
from phi_kernels.benchmarks.libraries import LIBRARIES, OURS
from phi_kernels.benchmarks.results import Results, Row, Run
from phi_kernels.benchmarks.targets import BUSY_SHARE, TARGETS, Standing, Target, standings

_JSON_VERSION = 3
_VERDICTS = {True: "met", False: "**missed**", None: ""}


def as_json(results: Results) -> str:
    runs = [
        {
            **dataclasses.asdict(run),
            "rows": [{**dataclasses.asdict(row), "ratio": row.ratio} for row in run.rows],
            "targets": [dataclasses.asdict(standing) for standing in standings(run.rows)],
        }
        for run in results.runs
    ]
    document = {"version": _JSON_VERSION, **dataclasses.asdict(results), "runs": runs}
    return json.dumps(document, indent=2) + "\n"


def as_markdown(results: Results) -> str:
    parts = [
        _setup(results),
        _targets(results),
        _footprint(results),
        _busy(results),
        _rows(results),
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(_notes(results))])) + "\n"


def threads_label(run: Run) -> str:
    return f"{run.threads} thread" + "s" * (run.threads > 1)


def _setup(results: Results) -> str:
    lines = [f"From `{results.command}`, in {results.seconds:.0f} s on {results.cpu}."]
    lines.append(f"Ours: {results.ours}.")
    if results.peers:
        lines.append(f"Peers: {', '.join(results.peers)}.")
    if results.absent:
        lines.append(f"Absent: {', '.join(LIBRARIES[name].title for name in results.absent)}.")
    if limits := [f"{r.fma_gflops:.0f} GFLOP/s on {threads_label(r)}" for r in results.runs]:
        lines.append(f"FMA limit: {', '.join(limits)}.")
    if not results.is_complete:
        lines.append("**The run has not finished.**")
    return "\n".join(lines)


def _targets(results: Results) -> str:
    by_run = [{each.target: each for each in standings(run.rows)} for run in results.runs]
    rows = [
        [
            target.title,
            _goal(target),
            *(_standing(run[key]) if key in run else "" for run in by_run),
        ]
        for key, target in TARGETS.items()
        if any(key in run for run in by_run)
    ]
    header = ["target", "at least", *(f"{threads_label(r)}: mean, least" for r in results.runs)]
    return markdown_table(header, rows)


def _goal(target: Target) -> str:
    floor = f", each {target.floor}" if target.floor else ""
    kind = "mean" if target.by_mean else "each"
    return f"{kind} {target.at_least}{floor}" if target.at_least else ""


def _standing(standing: Standing) -> str:
    unmeasured = f"({standing.unmeasured} unmeasured)" if standing.unmeasured else ""
    figures = f"{standing.geometric_mean:.2f}, {standing.least:.2f}"
    return " ".join(filter(None, [figures, _VERDICTS[standing.is_met], unmeasured]))


def _footprint(results: Results) -> str:
    rows = []
    for each in results.footprint:
        measured = "" if each.value is None else f"{each.value:.2f}"
        if each.value is not None and each.at_most:
            measured += f" {_VERDICTS[each.value <= each.at_most]}"
        rows.append([each.name, f"{each.at_most:g}" if each.at_most else "", measured, each.detail])
    return markdown_table(["footprint", "at most", "measured", "detail"], rows)


def _busy(results: Results) -> str:
    rows = []
    for each in results.busy:
        cells = ["", "", f"failed: {each.failure}"]
        if each.by_default and each.one_thread_each:
            share = each.by_default / each.one_thread_each
            verdict = _VERDICTS[share >= BUSY_SHARE if each.library == OURS else None]
            cells = [f"{each.by_default:.0f}", f"{each.one_thread_each:.0f}"]
            cells.append(f"{share:.2f} {verdict}".strip())
        rows.append([f"{LIBRARIES[each.library].title}, {each.processes} processes", *cells])
    header = ["MobileNetV2 on a busy machine", "images/s by default", "with one thread each"]
    return markdown_table([*header, f"share, at least {BUSY_SHARE}"], rows)


def _rows(results: Results) -> str:
    by_run = [{row.name: row for row in run.rows if row.ratio} for run in results.runs]
    header = ["work"]
    for run in results.runs:
        header += [f"{threads_label(run)}, ms", "ratio", "fastest peer", "of limit"]
    names = dict.fromkeys(name for run in by_run for name in run)
    rows = [[name, *(cell for run in by_run for cell in _cells(run.get(name)))] for name in names]
    return markdown_table(header, rows)


def _cells(row: Row | None) -> list[str]:
    if not (row and row.ours and row.peer and row.ratio):
        return [""] * 4
    peer = row.peer.form if row.peer.library == "forms" else LIBRARIES[row.peer.library].title
    return [
        f"{row.ours.ms:.3g}" if row.ours.ms < 999 else f"{row.ours.ms:.0f}",
        f"{row.ratio:.2f}" if round(row.ratio, 2) >= 1 else f"**{row.ratio:.2f}**",
        peer,
        f"{row.share:.0%} {row.limit}" if row.share else "",
    ]


def _notes(results: Results) -> Iterator[str]:
    """One for each reason, however many rows it applies to."""
    names: dict[str, dict[str, None]] = {}
    for row in (row for run in results.runs for row in run.rows):
        reasons = [f"Failed, {failure}" for failure in row.failures]
        for reason in reasons + [f"Not run, {row.skipped}"] * bool(row.skipped):
            names.setdefault(reason, {})[row.name] = None
    for reason, rows in names.items():
        yield f"- {reason} ({'; '.join(rows)})."
