"""Cases of a kernel without a NumPy reference, whose right answer is that of Paddle's CPU."""

from __future__ import annotations

import ctypes
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi_kernels.conformance import in_paddle
from phi_kernels.conformance.calls import Outputs, map_tensors, shown_call, tensors_in
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.checks import problem_with
from phi_kernels.conformance.device import answers, host
from phi_kernels.conformance.device.checks import answer
from phi_kernels.conformance.device.drawing import draw_call
from phi_kernels.conformance.device.subjects import Subject
from phi_kernels.conformance.draw import Array, Discarded, Draw, is_float
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.in_paddle import NoCounterpart, to_numpy, to_paddle
from phi_kernels.conformance.references import Arguments

_ATTEMPTS = 120
_MOST_DEATHS = 8  # of Paddle's CPU, while one case is drawn
_ENOUGH_SAMPLES = 1000
_FURTHER_SEEDS = range(2, 7)
_AFTERWARDS = " after the call"
_M_PERTURB, _FILLINGS = -6, (0xC0, 0xBF)


class Refused(Exception):
    """Paddle's CPU gave no answer to go by."""


@dataclass(frozen=True)
class DrawnCase:
    subject: Subject
    number: int
    arguments: Arguments
    choices: tuple[int, ...]
    expected: Outputs  # without the outputs that the CPU leaves undefined
    spread: float | None  # among the CPU's own results, if they are random

    def __str__(self) -> str:
        call = shown_call(self.subject.forward, self.arguments)
        return f"the gradient of {call}" if self.subject.order else call


def draw_case(subject: Subject, seed: int, number: int, choices: Sequence[int] | None) -> DrawnCase:
    """Draws until Paddle's CPU accepts a call. Raises Refused with its commonest complaint."""
    seeds = seed, zlib.crc32(f"{subject.kernel} {subject.dtype}".encode()), number
    complaints, deaths, large, small = Counter[str](), 0, False, None
    for attempt in range(_ATTEMPTS if choices is None else 1):
        draw = Draw(seeds, subject.dtype, replay=choices, attempt=attempt)
        try:
            call = draw_call(draw, subject.parameters, attempt, large)
            expected, spread = host.ask(_reference, subject, number, call)
        except Discarded:
            continue
        except Refused as refusal:
            complaints[str(refusal)] += 1
        except Finding as death:
            complaints[str(death)] += 1
            if (deaths := deaths + 1) == _MOST_DEATHS or death.fault is Fault.HANG:
                break
        else:
            case = DrawnCase(subject, number, call, tuple(draw.choices), expected, spread)
            size = max(x.size for _, x in tensors_in(expected))
            if spread is None or large or number % 2 or size >= _ENOUGH_SAMPLES:
                return case
            large, small = True, case  # Only many samples show a distribution.
    if small:
        return small
    raise Refused(next(iter(complaints.most_common(1)), ("too few distinct values",))[0])


def check_drawn(case: DrawnCase) -> Result:
    subject, note = case.subject, ""
    try:
        given = answer(subject, subject.backend, case.number, lambda: _run(subject, case.arguments))
        note = given.note
        if given.outputs is None:
            assert given.finding
            raise given.finding
        with quietly():
            return Result(case.number, Verdict.PASSED, in_paddle.CPU, _judge(case, given.outputs))
    except NoCounterpart as absence:
        return Result(case.number, Verdict.SKIPPED, problem=str(absence))
    except Finding as finding:
        problem = problem_with(str(case), f"{finding}{note}", case.arguments)
        return Result(
            case.number, Verdict.FAILED, in_paddle.CPU, 0, problem, finding.fault, case.choices
        )


def _judge(case: DrawnCase, outputs: Outputs) -> float:
    subject, expected = case.subject, case.expected
    changed = [name for name in outputs if name.endswith(_AFTERWARDS) and name not in expected]
    if changed and not subject.functions[0].endswith("_"):
        raise Finding(
            Fault.INPUT_CHANGED, f"the call wrote to {changed[0].removesuffix(_AFTERWARDS)}"
        )
    unchanged = {label + _AFTERWARDS: x for label, x in tensors_in(case.arguments)}
    outputs = {**unchanged, **outputs}
    if subject.cpu_lacks(subject.forward):  # Which outputs stay float32 is then unknown.
        further = [
            k for k in list(expected)[1:] if getattr(outputs.get(k), "dtype", 0) == "float32"
        ]
        outputs = {**outputs, **{k: outputs[k].astype(expected[k].dtype) for k in further}}
    if case.spread is not None:
        return answers.compare_samples(outputs, expected, case.spread)
    # Nothing says how many terms an element sums, but it is seldom more than an input has.
    terms = max((x.size for _, x in tensors_in(case.arguments)), default=1)
    return answers.compare(outputs, expected, terms, subject.dtype)


def _reference(subject: Subject, number: int, call: Arguments) -> tuple[Outputs, float | None]:
    """The CPU's outputs, and their spread if it took random numbers for them.

    It takes some calls that mean nothing, so it answers twice: on memory that malloc fills with
    another byte, and with other numbers beyond the inputs' ends.
    """
    paddle = in_paddle.open_paddle(in_paddle.CPU)
    generator = paddle.base.core.default_cpu_generator()

    def on_cpu(filling: int, margin: int, seed: int = 1) -> Outputs:
        ctypes.CDLL(None).mallopt(_M_PERTURB, filling)
        try:
            given = answer(
                subject, in_paddle.CPU, number, lambda: _run(subject, call, margin, seed)
            )
        except NoCounterpart as absence:
            raise Refused(str(absence)) from None
        if given.outputs is None:
            detail = given.finding.detail if given.finding else ""
            raise Refused(re.split(r" \[Hint| \(at ", detail)[0])
        return given.outputs

    def kept_in(other: Outputs) -> Outputs:
        return {k: x for k, x in first.items() if k in other and x.tobytes() == other[k].tobytes()}

    first = on_cpu(_FILLINGS[0], 0)
    took_numbers = generator.random() != generator.manual_seed(1).random()
    is_random = not subject.order and (took_numbers or any("seed" in name for name in call))
    defined = first if is_random else kept_in(on_cpu(_FILLINGS[1], 1))
    if len(defined) < len(first) and len(defined) < len(kept_in(on_cpu(_FILLINGS[1], 0))):
        raise Refused("it reads beyond an input")
    if not any(x.size for label, x in defined.items() if not label.endswith(_AFTERWARDS)):
        raise Refused("its result is empty, or another one each time")
    if not all(np.isfinite(x).all() for x in defined.values()):
        raise Refused("its result is not finite")
    if not is_random:
        return defined, None
    others = (on_cpu(_FILLINGS[0], 0, seed) for seed in _FURTHER_SEEDS)
    return first, max(answers.distance(first, {**first, **other}) for other in others)


def _run(subject: Subject, call: Arguments, margin: int = 0, seed: int = 1) -> Outputs:
    """Arrays by label: the outputs or the inputs' gradients, and the inputs that were changed."""
    paddle, tensors = in_paddle.open_paddle(in_paddle.CPU), dict[str, Any]()
    paddle.base.core.default_cpu_generator().manual_seed(seed)
    largest = max((x.size for _, x in tensors_in(call)), default=0)

    def as_input(label: str, values: Array) -> Any:
        beyond = np.full(largest, margin).astype(values.dtype)
        tensors[label] = to_paddle(np.concatenate([values.ravel(), beyond]))
        tensors[label].get_tensor()._set_dims(list(values.shape))
        is_real = is_float(values.dtype) or values.dtype.kind == "c"
        tensors[label].stop_gradient = not (subject.order and is_real)
        return tensors[label]

    given = map_tensors(call, as_input)
    for p in subject.parameters:
        if p.type == "DataType":
            given[p.name] = in_paddle.paddle_dtype(call[p.name])
        elif p.type == "Place":
            given[p.name] = in_paddle.place_of(in_paddle.CPU)
    with in_paddle.errors_as_findings():
        results = _labelled(subject, getattr(paddle._C_ops, subject.functions[0])(*given.values()))
        if subject.order:
            results = _gradients(paddle, tensors, results)
        arrays = {label: to_numpy(t) for label, t in results.items() if in_paddle.has_values(t)}
        for label, values in tensors_in(call):
            if (now := to_numpy(tensors[label])).tobytes() != values.tobytes():
                arrays[label + _AFTERWARDS] = now
    return arrays


def _labelled(subject: Subject, results: Any) -> dict[str, Any]:
    names, labelled = subject.outputs, {}
    for i, value in enumerate(results if isinstance(results, tuple) else [results]):
        name = names[i] if i < len(names) else f"output {i}"
        if isinstance(value, list):
            labelled.update({f"{name}[{j}]": item for j, item in enumerate(value)})
        elif value is not None:
            labelled[name] = value
    return labelled


def _gradients(paddle: Any, inputs: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    leaves = {label: tensor for label, tensor in inputs.items() if not tensor.stop_gradient}
    outputs = [
        t
        for t in results.values()
        if not t.stop_gradient and t._is_initialized() and (t.is_floating_point() or t.is_complex())
    ]
    if not leaves or not outputs:
        raise NoCounterpart("Paddle's autograd takes only float tensors")
    rng = np.random.default_rng(0)
    starts = [to_paddle(rng.uniform(-1, 1, t.shape).astype(to_numpy(t).dtype)) for t in outputs]
    found = paddle.grad(outputs, list(leaves.values()), starts, allow_unused=True)
    return {f"{label}_grad": g for label, g in zip(leaves, found, strict=True) if g is not None}
