"""Runs one changed call on every host backend, and says what became of it."""

import functools
import math
import signal
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import changes
import numpy as np
from isolation import MEMORY, SANITIZED

import phi_kernels as phi
from phi_kernels import registry
from phi_kernels.conformance import make_case
from phi_kernels.conformance.calls import describe, map_tensors, signature_of, tensors_in, widened
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.draw import Discarded, as_dtype, is_float
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.layouts import Inputs
from phi_kernels.conformance.observation import observe
from phi_kernels.conformance.references import REFERENCES

# CPU time. The kernels' tensors have at most MOST_STORED elements.
KERNEL_SECONDS = 60 if SANITIZED else 10
ORACLE_SECONDS = 0.25

BACKENDS = ("cpu", "onednn")
_REAL_OR_WHOLE = ("scale", "bias", "y")


class Verdict(StrEnum):
    RIGHT = "as the oracle"
    REFUSED = "refused"
    AGREED = "alike on both backends"  # The oracle has no answer.
    SHAPED = "of the right shape and dtype"  # See _has_open_values.
    NOT_RUN = "checked by InferMeta alone"  # It is valid, and too large to be quick.
    FAILED = "failed"


class Example(NamedTuple):
    op: str
    dtype: str
    seed: int
    number: int  # of the conformance case
    # Whether the forward call changes, and the gradient's call is derived from it.
    through_forward: bool
    changes: list


class Stage(NamedTuple):
    """What the parent must know if the child dies."""

    call: str
    backend: str | None  # None while the oracle runs


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


class _GaveUp(Exception):
    pass


_TOO_LARGE = (_GaveUp, MemoryError, Discarded)


def _reference_raised(error):
    detail = f"{type(error).__name__}: {error}"
    return Finding("the reference raised on a call that the kernels take", detail)


@functools.lru_cache(256)
def _valid_case(op, dtype, seed, number):
    return make_case(op, seed, number, dtype)


def _call_of(case, through_forward):
    if not through_forward:
        return case.arguments
    return {name: value for name, value in case.origin.items() if not name.endswith("_grad")}


@contextmanager
def _oracle_time():
    def give_up(*_):
        raise _GaveUp

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, ORACLE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _case_of(op, dtype, reference, call, timed=True):
    """The conformance case that `reference` makes of this call."""
    registered = REFERENCES[reference.op]
    alone = replace(reference, variant="", dtypes=None, cases=lambda _: call)
    # topk_grad sums where indices repeat, as those of a forward call never do.
    alone = replace(alone, exact=alone.exact and not _rounds(call) and op != "topk_grad")
    REFERENCES[reference.op] = {"": alone}
    try:
        with _oracle_time() if timed else nullcontext():
            return make_case(op, 0, 0, dtype, choices=())
    finally:
        REFERENCES[reference.op] = registered


def _on_cpu(op, **call):
    signature = signature_of(op)
    known = {k: v for k, v in call.items() if k in signature.types or k in signature.extras}
    with phi.backend("cpu"):
        return widened(observe(op, known).outputs)


def _kernel_dtype(op, call, otherwise):
    schema = registry.schema(op)
    name = schema.args[schema.dtype_arg].name
    if isinstance(call.get(name), str):
        return call[name]
    return next((x.dtype.name for _, x in tensors_in({name: call.get(name)})), otherwise)


def _largest_output(op, call):
    metas = registry.infer_meta(op, **call)
    lists = [meta if isinstance(meta, list) else [meta] for meta in metas]
    sizes = [math.prod(meta.shape) for metas in lists for meta in metas if meta]
    return max(0, *sizes, 64 * len(sizes))


def _largest_of(call):
    return max((x.size for _, x in tensors_in(call)), default=0)


def _rounds(call):
    return call.get("onednn_data_type") == "bfloat16"


def _as_if_bfloat16(_, x):
    is_rounded = x.dtype == np.float32 and x.size <= changes.MOST_STORED
    return x.astype(as_dtype("bfloat16")).astype(x.dtype) if is_rounded else x


def _real_attributes(call):
    """Those that take part in the arithmetic."""
    numbers = [v for name, v in call.items() if name in _REAL_OR_WHOLE and isinstance(v, int)]
    for value in call.values():
        items = value if isinstance(value, list | tuple) else [value]
        numbers += [item for item in items if isinstance(item, float)]
    return np.array(numbers, float)


def _magnitudes(call):
    tensors = (x.astype(float).ravel() for _, x in tensors_in(call))
    return np.abs(np.concatenate([_real_attributes(call), *tensors]))


def _suits_differences(case):
    """Whether a small step still moves the result, and meets no pole."""
    call = {**case.origin, **case.arguments}
    gradients = getattr(case.expectation, "gradients", {}).values()
    has_floats = any(is_float(x.dtype) for _, x in tensors_in(case.arguments))
    if has_floats and not all(map(is_float, case.expectation.dtypes.values())):
        return False  # The gradient of an integer tensor is truncated.
    is_finite = all(math.isfinite(probe.slope) for g in gradients for probe in g.probes)
    return is_finite and np.all(_magnitudes(call) <= 1000) and call.get("decimals", 0) < 3


def _has_open_values(op, dtype, call):
    """Whether the order of the arithmetic decides the result. docs/limits.md lists these."""
    attributes, sizes = np.abs(_real_attributes(call)), _magnitudes(call)
    if dtype in ("int8", "uint8"):
        sizes = attributes  # Its sums are exact, and what follows them is not.
    elif not is_float(as_dtype(dtype)):
        return False
    is_cubic = op.startswith("bicubic") or call.get("mode") == "cubic"
    is_conv_grad = "filter" in call and op.endswith("_grad")
    return (
        np.any(np.isfinite(sizes) & (sizes > 0) & ((sizes > 1e9) | (sizes < 1e-25)))
        or np.any(np.isinf(attributes))
        or ((is_cubic or is_conv_grad) and not np.all(np.isfinite(_magnitudes(call))))
        or not np.all(np.isfinite(np.asarray(call.get("filter", 0), float)))
        or (op == "batch_norm_grad" and not np.all(call["saved_variance"] > 0))
    )


class _Trial:
    def __init__(self, example, announce):
        self._example, self._announce = example, announce
        self._op, self._described = example.op, str(example)

    def run(self):
        example = self._example
        self._announce(Stage(self._described, "the valid case"), KERNEL_SECONDS)
        valid = functools.partial(_valid_case, example.op, example.dtype, example.seed)
        self._base = valid(example.number)
        derives = example.through_forward and self._base.reference.op != example.op
        changed_op = self._base.reference.op if derives else example.op
        call = changes.apply(
            changed_op,
            example.changes,
            _call_of(self._base, derives),
            lambda number: _call_of(valid(number), derives),
        )
        if _rounds(call):  # Most references know nothing of that extra.
            call = map_tensors(call, _as_if_bfloat16)
        self._described = describe(changed_op, call)[:2000]
        try:
            if not example.changes:
                return self._direct(call, self._base)
            return self._derived(call) if derives else self._direct(call)
        except Finding as finding:
            return Outcome(Verdict.FAILED, f"{self._described}\n  {finding}")

    def _enter(self, backend):
        seconds = KERNEL_SECONDS if backend else ORACLE_SECONDS * 4
        self._announce(Stage(self._described, backend), seconds)

    def _refusal(self, op, error):
        if isinstance(error, phi.KernelError) or not str(error).startswith(f"{op}: "):
            raise Finding("unclear error", f"{type(error).__name__}: {error}")
        return Outcome(Verdict.REFUSED, str(error))

    def _stopped_early(self, op, call):
        """An outcome, unless the call is valid and small."""
        self._enter("InferMeta")
        try:
            largest = _largest_output(op, call)
        except phi.Error as error:
            return self._refusal(op, error)
        if max(largest, _largest_of(call)) <= changes.MOST_STORED:
            return None
        if largest < MEMORY:
            return Outcome(Verdict.NOT_RUN)
        for backend in BACKENDS:
            self._enter(backend)
            try:
                with phi.backend(backend):
                    getattr(phi, op)(**call)
            except phi.Error as error:
                self._refusal(op, error)
            else:
                return Outcome(Verdict.NOT_RUN)  # a view
        return Outcome(Verdict.REFUSED)

    def _derived(self, forward_call):
        reference = self._base.reference
        own = signature_of(reference.op)
        known = {k: v for k, v in forward_call.items() if k in own.types or k in own.extras}
        if outcome := self._stopped_early(reference.op, known):
            return outcome
        dtype = _kernel_dtype(reference.op, known, self._example.dtype)
        raised = None
        for compute in reference.compute, functools.partial(_on_cpu, reference.op):
            self._enter(None)
            try:
                case = _case_of(self._op, dtype, replace(reference, compute=compute), forward_call)
            except _TOO_LARGE:
                continue
            except Exception as error:  # That is right if the kernel refuses the call too.
                raised = error
                continue
            if raised:
                raise _reference_raised(raised)
            self._described = describe(self._op, case.arguments)[:2000]
            suits = _suits_differences(case)
            return self._direct(case.arguments, case if suits else None)
        return Outcome(Verdict.NOT_RUN)

    def _direct(self, call, case=None):
        if outcome := self._stopped_early(self._op, call):
            return outcome
        results = {backend: self._on(backend, call) for backend in BACKENDS}
        errors = {k: v for k, v in results.items() if isinstance(v, phi.Error)}
        refusals = [self._refusal(self._op, error) for error in errors.values()]
        if len(errors) == len(results):
            return refusals[0]
        for backend, error in errors.items():
            raise Finding("backends differ", f"only {backend} says {error}")
        return self._judge(call, results, case)

    def _on(self, backend, call):
        self._enter(backend)
        inputs = Inputs(call, self._base.conditions.layouts_of(call), None)
        try:
            with phi.backend(backend):
                outputs = observe(self._op, inputs.arguments).outputs
        except phi.Error as error:
            return error
        inputs.check_unchanged()
        return outputs

    def _judge(self, call, results, case):
        self._enter(None)
        dtype = _kernel_dtype(self._op, call, self._example.dtype)
        cases, excuse = ([case], "") if case else self._cases_of(dtype, call)
        if call.get("onednn_data_type") == "int8" and not _largest_of(results["cpu"]):
            cases = []  # An empty result needs no kernel, so there may be no int8 reference.
        verdict = Verdict.RIGHT if cases else Verdict.AGREED
        if not cases:
            cases = [self._like(next(iter(results.values())), dtype, call)]
        # Of an operator's references, each serves some calls, and only its generator knows which.
        findings = [self._against(case, results) for case in cases]
        if None in findings:
            return Outcome(verdict, f"{self._described}: {excuse}")
        if not cases[0].reference.exact and _has_open_values(self._op, dtype, call):
            for finding in findings:
                if finding.fault in (Fault.VALUES, Fault.GRADIENT):
                    return Outcome(Verdict.SHAPED, f"{self._described}: {finding}")
        raise next((f for f in findings if f.fault != Fault.META), findings[0])

    def _cases_of(self, dtype, call):
        """What each reference makes of the call, and why there may be nothing."""
        cases, excuse, raised = [], "", None
        for reference in references_for(self._op, dtype):
            try:
                if reference.op == self._op:
                    cases.append(_case_of(self._op, dtype, reference, call))
            except _TOO_LARGE:
                excuse = "too large"
            except Exception as error:
                raised = error
        # One of several references may be written for other calls than this.
        if raised and not cases and not excuse:
            raise _reference_raised(raised)
        return cases, excuse or "it has only finite differences"

    def _like(self, outputs, dtype, call):
        """A case that expects these outputs."""
        hooks = {"allowance": None, "exact": False, "terms": lambda _: 1000}
        hooks["judge"] = (lambda *_: None) if self._base.reference.random else None
        same = replace(self._base.reference, op=self._op, compute=lambda: widened(outputs), **hooks)
        REFERENCES.setdefault(self._op, {})
        return _case_of(self._op, dtype, same, call, timed=False)

    def _against(self, case, results):
        for backend, outputs in results.items():
            try:
                case.expectation.judge(outputs)
            except Finding as finding:
                return Finding(finding.fault, f"on {backend}, {finding.detail}")
        return None


def judge(example, announce):
    with quietly():
        return _Trial(example, announce).run()
