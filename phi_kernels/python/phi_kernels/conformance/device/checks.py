"""One case on a device, held to a NumPy reference."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from phi_kernels.conformance import in_paddle
from phi_kernels.conformance.calls import Outputs
from phi_kernels.conformance.cases import Case, make_case, quietly
from phi_kernels.conformance.checks import failure
from phi_kernels.conformance.comparison import Values
from phi_kernels.conformance.device import answers, host
from phi_kernels.conformance.device.handover import Handover
from phi_kernels.conformance.device.subjects import Subject
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.in_paddle import NoCounterpart
from phi_kernels.conformance.known_differences import known_crash, known_difference

_FORM_DIFFERS = "on Paddle's CPU too, this form does not answer the call as its operator does"


class Answer(NamedTuple):
    outputs: Outputs | None
    finding: Finding | None  # if there are no outputs
    note: str = ""  # for the report of a failure


def answer(subject: Subject, backend: str, number: int, run: Callable[[], Outputs]) -> Answer:
    """Raises NoCounterpart unless the kernel under test had the call."""
    for by_name in (False, True)[: 1 + (subject.order == 1)]:
        handover, outputs, finding = Handover(subject, backend, number, by_name), None, None
        try:
            with quietly(), handover.installed():
                outputs = run()
        except Finding as found:
            if not handover.reached:
                raise NoCounterpart("Paddle's CPU refuses to prepare the call") from found
            finding = found
        if finding or handover.ran:
            note = f"\n  called as {handover.form_call}" if handover.form_call else ""
            return Answer(outputs, finding, note)
    raise NoCounterpart("Paddle answers the call with another kernel or dtype, or with none")


def _on_cpu(subject: Subject, seed: int, number: int, choices: tuple[int, ...]) -> Answer:
    assert subject.op
    case = make_case(subject.op, seed, number, subject.dtype, choices=choices, extras=False)
    return answer(subject, in_paddle.CPU, number, lambda: in_paddle.run(case))


def _cpus_answer(subject: Subject, seed: int, case: Case) -> Answer:
    try:
        return host.ask(_on_cpu, subject, seed, case.number, case.choices)
    except Finding as death:
        return Answer(None, death)
    except NoCounterpart:
        return Answer(None, None)


def shared_crash(subject: Subject, seed: int, case: Case) -> str | None:
    """Why this case may end the process, if it does end that of Paddle's CPU."""
    if reason := known_crash(case):
        finding = _cpus_answer(subject, seed, case).finding
        return reason if finding and finding.fault is Fault.CRASH else None
    return None


def check_on_device(subject: Subject, seed: int, case: Case) -> Result:
    try:
        given = answer(subject, subject.backend, case.number, lambda: in_paddle.run(case))
    except NoCounterpart as absence:
        return Result(case.number, Verdict.SKIPPED, problem=str(absence))
    try:
        if given.outputs is None:
            assert given.finding
            raise given.finding
        with quietly():
            return Result(
                case.number, Verdict.PASSED, "NumPy", case.expectation.judge(given.outputs)
            )
    except Finding as found:
        finding = found
    note = given.note
    if finding.fault is not Fault.INPUT_CHANGED and _same(subject, seed, case, given):
        if known := known_difference(case, finding, given.outputs):
            return Result(case.number, Verdict.DIFFERS, "NumPy", problem=known)
        if subject.form:
            return Result(case.number, Verdict.SKIPPED, problem=_FORM_DIFFERS)
        note += "\n  paddle:cpu gives the same answer, for no known reason"
    finding = Finding(finding.fault, finding.detail + note)
    return failure(case, finding, "NumPy", with_conditions=False)


def _same(subject: Subject, seed: int, case: Case, given: Answer) -> bool:
    """Whether Paddle's CPU answers as the device did."""
    cpus = _cpus_answer(subject, seed, case)
    if given.outputs is None or cpus.outputs is None:
        return bool(given.finding and cpus.finding and given.finding.fault is cpus.finding.fault)
    expectation = case.expectation
    if isinstance(expectation, Values):
        terms = case.reference.terms(expectation.call) if case.reference.terms else 1
    else:
        terms = max((gradient.terms for gradient in expectation.gradients.values()), default=1)
    with quietly(), suppress(Finding):
        answers.compare(given.outputs, cpus.outputs, terms, subject.dtype)
        return True
    return False
