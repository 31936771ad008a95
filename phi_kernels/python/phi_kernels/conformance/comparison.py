"""Runs a case under the current scopes, and judges what comes back."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_kernels.conformance.cases import Case, Outputs, outputs_of

# A share of the largest expected magnitude, or of 1 if that is larger: about 170 roundings.
TOLERANCE = 2e-5
_LARGEST = float(np.finfo(np.float32).max)


class Verdict(StrEnum):
    PASSED = "passed"
    FELL_BACK = "fell back"  # right, but computed by another backend
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    number: int
    verdict: Verdict
    implementation: str = ""
    error: float = 0  # the largest, as a multiple of the tolerance
    problem: str = ""


class _Mismatch(Exception):
    pass


def check(case: Case) -> Result:
    tensors = {k: v for k, v in case.arguments.items() if isinstance(v, np.ndarray | phi.Tensor)}
    before = {name: np.asarray(tensor).tobytes() for name, tensor in tensors.items()}
    got: Outputs = {}
    implementation = ""
    try:
        (explanation,) = phi.explain_all(lambda: got.update(outputs_of(case.op, case.arguments)))
        implementation = "" if explanation.fallback else explanation.kernel.name
        for name, tensor in tensors.items():
            if np.asarray(tensor).tobytes() != before[name]:
                raise _Mismatch(f"the input {name} was changed")
        dtype = np.dtype(case.arguments.get("dtype", np.float32))
        error = max(_error(name, got[name], want, dtype) for name, want in case.expected.items())
    except (phi.Error, _Mismatch) as problem:
        return Result(case.number, Verdict.FAILED, implementation, problem=f"{case}: {problem}")
    verdict = Verdict.FELL_BACK if explanation.fallback else Verdict.PASSED
    return Result(case.number, verdict, implementation, error)


def _error(name: str, got: NDArray[Any], want: NDArray[Any], dtype: np.dtype[Any]) -> float:
    if got.dtype != dtype or got.shape != want.shape:
        raise _Mismatch(f"{name} is {got.dtype}{got.shape}; expected {dtype}{want.shape}")
    got, want = got.astype(np.float64), want.astype(np.float64)
    # The lowest finite value, which an empty max window gives, depends on the dtype.
    want = np.where(np.isfinite(want), np.clip(want, -_LARGEST, _LARGEST), want)
    ordinary = np.abs(want) < _LARGEST
    bound = TOLERANCE * np.max(np.abs(want), where=ordinary, initial=1)
    with np.errstate(invalid="ignore"):
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        errors = np.where(same, 0, np.nan_to_num(np.abs(got - want) / bound, nan=np.inf))
    worst = float(errors.max(initial=0))
    if worst > 1:
        at = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        raise _Mismatch(
            f"{name}{list(at)} is {got[at]:.7g}; expected {want[at]:.7g} "
            f"({np.count_nonzero(errors > 1)} of {errors.size} differ)"
        )
    return worst
