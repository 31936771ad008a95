"""Tables of the kernels and dtypes that each backend registers, and of custom operators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from phi_codegen.cpp.op_builders import OP_MACROS
from phi_codegen.drift.check import Verdict
from phi_codegen.drift.custom_ops import OpVerdict
from phi_codegen.tables import table


def backend_table(verdicts: Sequence[Verdict]) -> str:
    rows = [["backend", "registered", "agree", "drift", "unchecked", "kernels by dtype"]]
    for backend in _backends(verdicts):
        own = [verdict for verdict in verdicts if verdict.registration.backend == backend]
        drift = sum(verdict.drifts for verdict in own)
        agree = sum(verdict.agrees for verdict in own)
        pairs = {
            (verdict.registration.kernel, dtype)
            for verdict in own
            for dtype in verdict.registration.dtypes
        }
        dtypes = Counter(sorted(dtype for _, dtype in pairs))
        by_dtype = ", ".join(f"{dtype} {count}" for dtype, count in dtypes.most_common())
        rows.append(
            [backend, *map(str, (len(own), agree, drift, len(own) - agree - drift)), by_dtype]
        )
    return table(rows)


def kernel_table(verdicts: Sequence[Verdict]) -> str:
    cells: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in verdicts:
        cells.setdefault((verdict.registration.kernel, verdict.registration.backend), []).append(
            verdict
        )
    rows = [["kernel", "backend", "state", "dtypes"]]
    for (kernel, backend), own in sorted(cells.items()):
        agrees = all(verdict.agrees for verdict in own)
        state = (
            "drift"
            if any(verdict.drifts for verdict in own)
            else "agrees"
            if agrees
            else "unchecked"
        )
        dtypes = dict.fromkeys(dtype for verdict in own for dtype in verdict.registration.dtypes)
        rows.append([kernel, backend, state, " ".join(dtypes)])
    return table(rows)


def operator_table(verdicts: Sequence[OpVerdict]) -> str:
    rows = [["custom operators", "registered", "agree", "drift", "unchecked"]]
    for order, macro in enumerate(OP_MACROS):
        if own := [verdict for verdict in verdicts if verdict.builder.order == order]:
            drift = sum(verdict.drifts for verdict in own)
            checked = sum(verdict.drifts or not verdict.gaps for verdict in own)
            counts = (len(own), checked - drift, drift, len(own) - checked)
            rows.append([macro.decode(), *map(str, counts)])
    return table(rows)


def _backends(verdicts: Sequence[Verdict]) -> list[str]:
    return sorted({verdict.registration.backend for verdict in verdicts})
