"""Runs a case on a registered backend, and judges what comes back."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import numpy as np

import phi_kernels as phi
from phi_kernels import _native
from phi_kernels.conformance import conditions
from phi_kernels.conformance.calls import Outputs, map_tensors, signature_of, tensors_in
from phi_kernels.conformance.cases import Case, quietly
from phi_kernels.conformance.comparison import position
from phi_kernels.conformance.draw import Array, is_float
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.layouts import Inputs
from phi_kernels.conformance.observation import POISONS, Observation, observe
from phi_kernels.conformance.references import Arguments

_KERNEL_THREADS = 3  # It divides few sizes evenly.
_CONTESTED_CALLS, _MOST_CONTESTED_CALLS = 3, 50
_RIVAL_SECONDS = 2e-4
_SHOWN_ELEMENTS = 8


def check(case: Case, backend: str | None = None, *, sets_threads: bool = False) -> Result:
    """In this process. Without `backend`, under the current scopes and on the host.

    With `sets_threads`, it may change the process's thread count, and leaves that at 1.
    """
    traits = _native.describe_backend(backend or "cpu")
    trial = _Trial(case, backend, None if traits["on_host"] else "cuda", sets_threads)
    try:
        with quietly(), trial.scope():
            seen, error = trial.run()
    except phi.Error as refusal:
        may_decline = backend not in (None, "cpu") and not traits["falls_back"]
        if may_decline and isinstance(refusal, phi.UnsupportedError):
            return Result(case.number, Verdict.SKIPPED, problem="the backend declined the call")
        return failure(case, Finding(Fault.ERROR, str(refusal)))
    except Finding as finding:
        return failure(case, finding, trial.implementation)
    verdict = Verdict.FELL_BACK if seen.fell_back else Verdict.PASSED
    return Result(case.number, verdict, trial.implementation, error)


def describe_case(case: Case, *, with_conditions: bool = True) -> str:
    circumstances = case.conditions.describe(case.arguments) if with_conditions else []
    return ", ".join([str(case), *circumstances])


def problem_with(call: str, finding: str, arguments: Arguments) -> str:
    lines = [call, finding]
    for label, values in tensors_in(arguments):
        if 0 < values.size <= _SHOWN_ELEMENTS:
            numbers = values.astype(complex if values.dtype.kind == "c" else float)
            lines.append(f"{label} holds {', '.join(f'{value:.7g}' for value in numbers.flat)}")
    return "\n  ".join(lines)


def failure(
    case: Case, finding: Finding, implementation: str = "", *, with_conditions: bool = True
) -> Result:
    call = describe_case(case, with_conditions=with_conditions)
    problem = problem_with(call, str(finding), case.arguments)
    return Result(
        case.number, Verdict.FAILED, implementation, 0, problem, finding.fault, case.choices
    )


def _other_values(_: str, values: Array) -> Array:
    """Taken from the same ones, to stay in the operator's domain; some twice, to change sums."""
    if not is_float(values.dtype):
        return values
    return values.ravel()[np.arange(values.size)[::-1] // 2 * 2].reshape(values.shape)


def _still_holds(values: Array, poison: int) -> Array:
    as_bytes = np.frombuffer(values.tobytes(), np.uint8).reshape(-1, values.itemsize)
    return np.asarray((as_bytes == poison).all(1))


@contextmanager
def _blaming(fault: Fault) -> Iterator[None]:
    try:
        yield
    except Finding as finding:
        wrong_result = finding.fault in (Fault.VALUES, Fault.GRADIENT)
        raise Finding(fault if wrong_result else finding.fault, finding.detail) from None


class _Trial:
    def __init__(
        self, case: Case, backend: str | None, device: str | None, sets_threads: bool
    ) -> None:
        self._case, self._backend, self._device = case, backend, device
        self._arguments = {**case.conditions.hints, **case.arguments}
        self._sets_threads = sets_threads
        self.implementation = ""

    def scope(self) -> AbstractContextManager[None]:
        return phi.backend(self._backend) if self._backend else nullcontext()

    def run(self) -> tuple[Observation, float]:
        case, inputs = self._case, self._inputs(self._arguments)
        self._precede(inputs)
        first = observe(case.op, inputs.arguments, POISONS[0])
        self.implementation = "" if first.fell_back else first.implementation
        inputs.check_unchanged()
        second = observe(case.op, inputs.arguments, POISONS[1])
        if not _same_bits(first.outputs, second.outputs):
            self._check_written(first.outputs, second.outputs)
        error = case.expectation.judge(first.outputs)
        with _blaming(Fault.UNREPEATABLE):
            self._judge_again(first, second)
        if case.conditions.threads:
            with _blaming(Fault.THREADS):
                for later in self._with_threads(inputs):
                    self._judge_again(first, later)
        inputs.check_unchanged()
        return first, error

    def _inputs(self, arguments: Arguments) -> Inputs:
        return Inputs(arguments, self._case.conditions.layouts_of(arguments), self._device)

    def _judge_again(self, first: Observation, later: Observation) -> None:
        if not _same_bits(first.outputs, later.outputs):
            self._case.expectation.judge(later.outputs)

    def _precede(self, inputs: Inputs) -> None:
        """Makes the calls that a wrongly keyed cache, or a leftover extra, would confuse."""
        op, kind = self._case.op, self._case.conditions.preceded_by
        if kind == conditions.OTHER_VALUES:
            inputs.assign(map_tensors(self._arguments, _other_values))
            self._call_for_effect(inputs.arguments)
            inputs.assign(self._arguments)
        elif kind == conditions.OTHER_ATTRIBUTES:
            for arguments in conditions.with_other_attributes(op, inputs.arguments):
                self._call_for_effect(arguments)
        elif kind == conditions.OTHER_EXTRAS:
            for arguments in conditions.with_other_extras(op, inputs.arguments):
                self._call_for_effect(arguments)

    def _call_for_effect(self, arguments: Arguments, busy_seconds: float = 0) -> None:
        with suppress(phi.Error):
            observe(self._case.op, arguments, busy_seconds=busy_seconds)

    def _check_written(self, first: Outputs, second: Outputs) -> None:
        promised = {*signature_of(self._case.op).returned, *self._case.expected}
        later = dict(tensors_in(second))
        for label, values in tensors_in({k: v for k, v in first.items() if k in promised}):
            unwritten = _still_holds(values, POISONS[0]) & _still_holds(later[label], POISONS[1])
            if unwritten.any():
                where = f"{label}{position(int(unwritten.argmax()), values.shape)}"
                count = f"{np.count_nonzero(unwritten)} of {values.size}"
                raise Finding(Fault.UNWRITTEN, f"{where} holds what its memory held ({count} do)")

    def _with_threads(self, inputs: Inputs) -> list[Observation]:
        """From a new thread while another calls with other values; then split among threads."""
        op, rival = self._case.op, self._inputs(map_tensors(self._arguments, _other_values))
        started, finished, rounds = threading.Event(), threading.Event(), 0

        def contest() -> None:
            nonlocal rounds
            started.set()
            with self.scope():
                while not finished.is_set():
                    self._call_for_effect(rival.arguments, _RIVAL_SECONDS)
                    rounds += 1

        def call() -> list[Observation]:
            """On a busy machine, the rival may need a while to get its turns."""
            seen: list[Observation] = []
            try:
                started.wait()
                enough = rounds + _CONTESTED_CALLS
                with self.scope():
                    while len(seen) < (
                        _CONTESTED_CALLS if rounds >= enough else _MOST_CONTESTED_CALLS
                    ):
                        seen.append(observe(op, inputs.arguments))
                return seen
            finally:
                finished.set()

        with ThreadPoolExecutor(2) as pool:
            contested, called = pool.submit(contest), pool.submit(call)
            observations = called.result()
            contested.result()
        if self._sets_threads:
            phi.set_num_threads(_KERNEL_THREADS)
            try:
                observations.append(observe(op, inputs.arguments))
            finally:
                phi.set_num_threads(1)
        return observations


def _same_bits(first: Outputs, second: Outputs) -> bool:
    pairs = zip(tensors_in(first), tensors_in(second), strict=True)
    return all(a.tobytes() == b.tobytes() for (_, a), (_, b) in pairs)
