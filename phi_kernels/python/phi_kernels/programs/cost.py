"""What a run of a program, or a block of eager code, costs."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from phi_codegen.tables import table
from phi_kernels.whole_files import replace_text


class OpCost(NamedTuple):
    op: str
    kernel: str  # such as "onednn/builtin"
    outputs: str  # such as "float32[1, 10]"
    start_ms: float
    time_ms: float
    allocated_bytes: int  # its results and scratch
    live_bytes: int  # of all results and scratch, at their most while it ran


@dataclass(frozen=True, repr=False)
class CostInfo:
    """`peak_bytes` counts intermediate results, scratch and outputs, but not inputs or weights.

    `weight_bytes` counts a program's constants and their packed forms, which all runs share.
    """

    time_ms: float
    peak_bytes: int
    rows: tuple[OpCost, ...]
    weight_bytes: int = 0

    def by_operator(self) -> dict[str, float]:
        """Milliseconds in each operator, the most first."""
        totals: dict[str, float] = {}
        for row in self.rows:
            totals[row.op] = totals.get(row.op, 0) + row.time_ms
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def write_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """For Perfetto or chrome://tracing."""
        events: list[dict[str, Any]] = []
        for row in self.rows:
            where = {"pid": 0, "tid": 0, "ts": row.start_ms * 1000}
            details = {"kernel": row.kernel, "outputs": row.outputs, "bytes": row.allocated_bytes}
            events += [
                {"name": row.op, "ph": "X", "dur": row.time_ms * 1000, "args": details, **where},
                {"name": "memory", "ph": "C", "args": {"live bytes": row.live_bytes}, **where},
            ]
        trace = {"traceEvents": events, "displayTimeUnit": "ms"}
        replace_text(path, json.dumps(trace))

    def __str__(self) -> str:
        weights = f", weights {size_text(self.weight_bytes)}" if self.weight_bytes else ""
        summary = f"{self.time_ms:.3f} ms, peak {size_text(self.peak_bytes)}{weights}"
        rows = [
            [r.op, r.kernel, r.outputs, f"{r.time_ms:.3f}", size_text(r.allocated_bytes)]
            for r in self.rows
        ]
        header = ["operator", "kernel", "outputs", "ms", "allocated"]
        return "\n".join([table([header, *rows]), f"{len(rows)} operators: {summary}"])

    __repr__ = __str__


def size_text(count: int) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"
