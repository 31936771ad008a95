"""Holds each operator of a plug-in to its legacy counterpart."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Self

import numpy as np

import phi_kernels as phi
from phi_codegen.diagnostics import did_you_mean, quote
from phi_codegen.spec import Operator, load_specs
from phi_kernels.conformance.calls import Outputs, tensors_in
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.comparison import Values
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.legacy.clients import Client
from phi_kernels.conformance.legacy.counterparts import Call, Counterparts, NoLegacyOperator
from phi_kernels.conformance.legacy.search import Case, Search, try_call
from phi_kernels.conformance.paddle_plugins import BACKEND
from phi_kernels.conformance.planning import Cell, Settings
from phi_kernels.conformance.references import Reference
from phi_kernels.paddle_build import PaddleBuild
from phi_kernels.plugin_folder import PluginFolder

_OTHER_DTYPES_SHARE = 4
_LONGEST_MESSAGE = 300


class LegacyRun:
    def __init__(self, settings: Settings, python: str) -> None:
        self._settings, self._python = settings, python
        self._folder = PluginFolder.at(settings.plugins[0])
        self._build = PaddleBuild(self._folder)
        self._build.require_current()
        self._specs = load_specs(self._folder.root, inherited=load_specs().extras)
        forwards = {op.name: op for op in self._specs.operators if not op.is_backward}
        owners = forwards | {op.backward.name: op for op in forwards.values() if op.backward}
        for name in settings.ops:
            if name not in owners:
                advice = did_you_mean(name, sorted(owners), "see its ops.yaml")
                raise phi.UnsupportedError(f"the plug-in has no operator {quote(name)}; {advice}")
        if not forwards:
            raise phi.UnsupportedError("the plug-in has no operator of its own to check")
        self.operators = list(
            {owners[n].name: owners[n] for n in settings.ops or forwards}.values()
        )

    @property
    def names(self) -> list[str]:
        return [op.backward.name if op.backward else op.name for op in self.operators]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            timeout = self._settings.timeout
            self.old = stack.enter_context(closing(Client(self._python, timeout)))
            self.new = stack.enter_context(
                closing(Client(sys.executable, timeout, self._build.module))
            )
            assert self.old.version and self.new.version
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def cells(self, op: Operator) -> Iterator[list[Cell]]:
        """Those of the operator, and then those of its gradient."""
        every = sorted(
            self.new.ask("describe", op.name), key=lambda dtype: (dtype != "float32", dtype)
        )
        dtypes = [dtype for dtype in every if dtype in (self._settings.dtypes or every)]
        forward = [Cell(op.name, BACKEND, dtype) for dtype in dtypes]
        floats = [dtype for dtype in dtypes if "float" in dtype] if op.backward else []
        backward = {
            dtype: Cell(op.backward.name, BACKEND, dtype) for dtype in floats if op.backward
        }
        try:
            refusal = self._fill(op, forward, backward) if forward else ""
            reason = (
                f"Paddle {self.old.version} accepted no call of {{}}; at last it said: {refusal}"
            )
        except NoLegacyOperator as absence:
            reason = f"{{}} is unchecked: {absence}"
        for own in filter(None, (forward, list(backward.values()))):
            is_checked = any(cell.results for cell in own)
            for cell in (cell for cell in own if not cell.results):
                unchecked = Result(0, Verdict.UNCHECKED, problem=reason.replace("{}", cell.op, 1))
                skipped = Result(
                    0, Verdict.SKIPPED, problem=f"no legacy call was accepted in {cell.dtype}"
                )
                cell.results.append(skipped if is_checked else unchecked)
            yield own

    def _fill(self, op: Operator, forward: Sequence[Cell], backward: dict[str, Cell]) -> str:
        """Returns the legacy operator's last refusal."""
        both, settings = Counterparts(op, self._specs, self.old, self.new), self._settings
        usable = [
            cell for cell in forward if cell.dtype in np.sctypeDict and cell.dtype != "bfloat16"
        ]
        if not usable:
            return "NumPy has none of its dtypes"
        self.old.restart()
        search = Search(both, self._words(op), usable[0].dtype, settings.seed)
        found = list(search.cases(settings.count))
        usable[0].unvaried = search.unvaried if found else []
        for cell in usable:
            share = 1 if cell is usable[0] or settings.dtypes else _OTHER_DTYPES_SHARE
            for number, first in enumerate(found):
                if settings.only in (None, number) and number % share == 0:
                    call = Call.of(first.call.sketch, cell.dtype, first.call.seed)
                    case = first if cell is usable[0] else try_call(both, call)[0]
                    if case:
                        self._check(both, case, number, [cell, backward.get(cell.dtype)])
        return search.last_refusal[:_LONGEST_MESSAGE]

    def _words(self, op: Operator) -> list[str]:
        """The strings with which the operator's code compares, and the layouts."""
        sources = (
            self._folder.root / name
            for name in self._folder.inputs()
            if name.endswith((".cc", ".h"))
        )
        texts = [path.read_text(errors="replace") for path in sources]
        own = "".join(t for t in texts if re.search(rf"PD_REGISTER_KERNEL\(\s*{op.name}\b", t))
        compared = re.findall(
            r'[=!]=\s*"(\w+)"|"(\w+)"\s*[=!]=|[{,]\s*"(\w+)"(?=[,}])|EQ\(\s*"(\w+)"', own
        )
        words = {"".join(groups) for groups in compared}
        return sorted(
            words | ({"NCHW", "NHWC"} if "DataLayout" in own or "NCHW" in words else set())
        )

    def _check(
        self, both: Counterparts, case: Case, number: int, cells: Sequence[Cell | None]
    ) -> None:
        results = _compared(both, case, number)
        if any(result.verdict is Verdict.FAILED for result in results):
            # An earlier call may have spoilt either process.
            self.old.restart()
            self.new.restart()
            again = try_call(both, case.call)[0]
            results = _compared(both, again, number) if again else []
        for cell, result in zip(cells, results, strict=False):
            if cell:
                cell.results.append(result)
                if result.verdict is Verdict.FAILED and not cell.smallest:
                    cell.smallest, cell.command = result, self._command(both.op.name, number)

    def _command(self, op: str, number: int) -> str:
        settings = self._settings
        words = ["phi-kernels", "conform", "--load", settings.plugins[0], "--backend", BACKEND]
        words += ["--against", self._python, "--ops", op, "--cases", str(settings.count)]
        words += ["--dtypes", ",".join(settings.dtypes)] if settings.dtypes else []
        return shlex.join([*words, "--seed", str(settings.seed), "--case", str(number)])


def _compared(both: Counterparts, case: Case, number: int) -> list[Result]:
    """Of the outputs, and of the gradients if the case has them."""
    results = []
    arrays = [each for tensors in case.call.inputs.values() for each in tensors]
    terms = max((int(np.prod(shape)) for _, shape, _ in arrays), default=1)
    for seeded, expected in (([], case.outputs), (case.seeded, case.gradients)):
        if expected is None:
            continue
        result = Result(number, Verdict.PASSED, "plug-in")
        try:
            got = both.got(case.call, seeded, list(expected) if seeded else [])
            with quietly():
                results.append(replace(result, error=_error(got, expected, terms)))
        except Finding as finding:
            arguments = case.call.sketch.describe(case.call.dtype)
            problem = f"{str(finding)[:_LONGEST_MESSAGE]}\n  with {arguments}"
            results.append(
                replace(result, verdict=Verdict.FAILED, problem=problem, fault=finding.fault)
            )
    return results


def _error(got: Outputs, expected: Outputs, terms: int) -> float:
    if missing := [name for name in expected if name not in got]:
        raise Finding(Fault.META, f"{missing[0]} is missing")
    dtypes = {label: array.dtype for label, array in tensors_in(expected)}
    # Nothing tells how long its sums are, so the largest input bounds them.
    reference = Reference("", lambda: expected, terms=lambda _: terms)
    return Values(reference, {}, expected, dtypes, np.dtype(np.float64)).judge(got)
