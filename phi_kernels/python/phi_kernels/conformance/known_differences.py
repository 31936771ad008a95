"""Which of Paddle's other answers are no fault. Each reason excuses only what it can cause."""

from __future__ import annotations

import dataclasses
from contextlib import suppress

import numpy as np

from phi_kernels.conformance import paddle_plugins
from phi_kernels.conformance.calls import (
    Outputs,
    as_reference_sees,
    evaluate,
    map_tensors,
    signature_of,
    tensors_in,
)
from phi_kernels.conformance.cases import Case, quietly
from phi_kernels.conformance.comparison import Values
from phi_kernels.conformance.draw import Array, as_dtype, is_float
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Crashes

_WRONG_NUMBERS = (Fault.VALUES, Fault.GRADIENT)
_STAND_INS = (-1e30, 1.0, 1e30)
_DIVIDES_IN_FLOAT32 = ("pool2d_grad", "pool3d_grad")


def known_crash(case: Case) -> str | None:
    """Why this case may end Paddle's process."""
    reason = None if case.op in paddle_plugins.OPERATORS else _listed_reason(case)
    return str(reason) if isinstance(reason, Crashes) else None


def known_difference(case: Case, finding: Finding, outputs: Outputs | None) -> str | None:
    """The reason for `finding`, if there is one. `outputs` are Paddle's, unless it gave none."""
    if finding.fault is Fault.INPUT_CHANGED:
        return None
    if case.op in paddle_plugins.OPERATORS:
        return paddle_plugins.excuse(case.op, str(finding))
    if reason := _listed_reason(case):
        return str(reason)
    if finding.fault is Fault.ERROR and _has_empty_tensor(case):
        return "Paddle refuses some empty tensors"
    if finding.fault not in _WRONG_NUMBERS or outputs is None:
        return None
    with quietly():
        if _only_non_finite_inputs_differ(case, outputs):
            return "NaN and infinities follow NumPy"
        if _only_float32_attributes_differ(case, outputs):
            return "Paddle keeps some attributes and constants of float64 kernels in float32"
    return None


def _listed_reason(case: Case) -> str | None:
    reference = case.reference
    with quietly():
        call = as_reference_sees(reference.op, case.origin)
        return reference.differs(call) if reference.differs else None


def _has_empty_tensor(case: Case) -> bool:
    main_output = dict(list(case.expected.items())[:1])
    return any(x.size == 0 for _, x in (*tensors_in(case.origin), *tensors_in(main_output)))


def _only_non_finite_inputs_differ(case: Case, outputs: Outputs) -> bool:
    """Whether every element is right that no NaN or infinity of the inputs has a bearing on."""
    values = case.expectation
    if not isinstance(values, Values):
        return False
    if all(np.isfinite(x).all() for _, x in tensors_in(values.call)):
        return False
    expected, touched = dict(tensors_in(values.outputs)), _touched_elements(values)

    def mended(label: str, got: Array) -> Array:
        if label not in expected or got.shape != expected[label].shape:
            return got
        want = expected[label]
        if is_float(got.dtype):  # "The lowest finite value" is another one in each dtype.
            largest = np.nextafter(got.dtype.type(np.inf), got.dtype.type(0))
            want = np.where(np.isfinite(want), np.clip(want, -float(largest), float(largest)), want)
        return np.where(touched[label], want.astype(got.dtype), got)

    with suppress(Finding):
        values.judge(map_tensors(outputs, mended))
        return True
    return False


def _touched_elements(values: Values) -> dict[str, Array]:
    """The results that change when numbers stand in for the non-finite inputs, or for NaN alone."""
    expected = dict(tensors_in(values.outputs))
    touched = {label: np.zeros(x.shape, bool) for label, x in expected.items()}
    for number in _STAND_INS:
        for high, low in ((number, number), (np.inf, -np.inf)):
            call = _with_stand_ins(values.call, number, high, low)
            for label, other in tensors_in(evaluate(values.reference, call)):
                touched[label] |= other != expected[label]
    return touched


def _with_stand_ins(call: Outputs, nan: float, high: float, low: float) -> Outputs:
    return map_tensors(call, lambda _, x: np.asarray(np.nan_to_num(x, True, nan, high, low)))


def _only_float32_attributes_differ(case: Case, outputs: Outputs) -> bool:
    if case.expectation.precision != np.float64:
        return False
    types = signature_of(case.reference.op).types.values()
    has_real = any(kind.startswith(("float", "double", "Scalar")) for kind in types)
    if not has_real and case.op not in _DIVIDES_IN_FLOAT32:
        return False
    with suppress(Finding):
        dataclasses.replace(case.expectation, precision=as_dtype("float32")).judge(outputs)
        return True
    return False
