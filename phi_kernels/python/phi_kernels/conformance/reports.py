"""A run's results as JUnit XML, and as one HTML page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import jinja2

from phi_kernels.conformance.findings import Verdict
from phi_kernels.conformance.in_paddle import is_device
from phi_kernels.conformance.planning import Cell

_ALWAYS_COUNTED = Verdict.PASSED, Verdict.FELL_BACK, Verdict.FAILED
_RAN = *_ALWAYS_COUNTED, Verdict.DIFFERS
# A kernel's message can hold anything, and XML cannot.
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_JUNIT_TAGS = {Verdict.FAILED: "failure", Verdict.UNCHECKED: "error", Verdict.PASSED: ""}


def shown_verdicts(cells: Sequence[Cell]) -> list[Verdict]:
    return [v for v in Verdict if v in _ALWAYS_COUNTED or any(cell.count(v) for cell in cells)]


def summary(cells: Sequence[Cell]) -> str:
    return ", ".join(f"{sum(c.count(v) for c in cells)} {v}" for v in shown_verdicts(cells))


def coverage(cells: Sequence[Cell], device: str) -> str:
    """How many of a device's kernels were checked, of those that the run was asked for."""
    own = [cell for cell in cells if cell.backend == device]
    checked = {cell.op for cell in own if cell.verdict in _RAN}
    failed = {cell.op for cell in own if cell.verdict is Verdict.FAILED}
    total = len({cell.op for cell in own})
    return f"{device}: {len(checked)} of {total} kernels checked, {len(failed)} with failures"


def idle_backends(cells: Sequence[Cell], named: Sequence[str]) -> list[str]:
    """The backends of a run in which no case ran, and the Paddle devices that took none."""
    busy = {cell.backend for cell in cells if any(map(cell.count, _RAN))}
    backends = named or dict.fromkeys(cell.backend for cell in cells)
    return [name for name in backends if name not in busy and (not busy or is_device(name))]


def reasons(cells: Iterable[Cell], verdict: Verdict) -> dict[str, list[str]]:
    """The operators that had this verdict, by the reason for it."""
    found: dict[str, dict[str, None]] = {}
    for cell in cells:
        for result in cell.results:
            if result.verdict is verdict:
                found.setdefault(result.problem, {})[cell.op] = None
    return {reason: list(ops) for reason, ops in found.items()}


def junit(cells: Sequence[Cell], backends: Mapping[str, str], seed: int) -> str:
    """A suite for each backend, and a test for each operator and dtype."""
    root = ElementTree.Element("testsuites", name="phi-kernels conform")
    for backend, description in backends.items():
        suite = ElementTree.SubElement(root, "testsuite", name=backend)
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in (("backend", description), ("seed", str(seed))):
            ElementTree.SubElement(properties, "property", name=name, value=value)
        tags = Counter[str]()
        for cell in (cell for cell in cells if cell.backend == backend):
            test = ElementTree.SubElement(
                suite, "testcase", classname=f"{backend}.{cell.op}", name=cell.dtype
            )
            tag = _JUNIT_TAGS.get(cell.verdict, "skipped")
            tags[tag] += 1
            if tag:
                ElementTree.SubElement(test, tag, message=summary([cell])).text = cell.report
        suite.set("tests", str(tags.total()))
        for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(name, str(tags[tag]))
    ElementTree.indent(root)
    return _NOT_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"


def html(cells: Sequence[Cell], backends: Mapping[str, str], seed: int) -> str:
    """The operator x backend x dtype matrix, with each failure's reproducer."""
    columns = {
        backend: list(dict.fromkeys(cell.dtype for cell in cells if cell.backend == backend))
        for backend in backends
    }
    rows: dict[str, dict[tuple[str, str], Cell]] = {}
    for cell in cells:
        rows.setdefault(cell.op, {})[cell.backend, cell.dtype] = cell
    source = (Path(__file__).parent / "report.html.j2").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page: str = template.render(
        cells=cells,
        backends=backends,
        seed=seed,
        on_device=any(map(is_device, backends)),
        columns={backend: dtypes for backend, dtypes in columns.items() if dtypes},
        rows=rows,
        summary=summary,
        reasons=reasons,
        Verdict=Verdict,
    )
    return _NOT_XML.sub("?", page)
