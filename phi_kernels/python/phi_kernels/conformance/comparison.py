"""Tolerances, and the comparison of outputs with a reference's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from phi_kernels.conformance.calls import Outputs, tensors_in, widened
from phi_kernels.conformance.draw import Array, as_dtype, is_float
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Arguments, Reference

# What a kernel may lose on one term, in units of its arithmetic's epsilon.
_ROUNDINGS = 32
_finfo: Any = ml_dtypes.finfo  # It has no annotations.
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def epsilon(dtype: np.dtype[Any]) -> float:
    return float(_finfo(dtype).eps) if is_float(dtype) else 0


def tolerance(dtype: DTypeLike, terms: float = 1) -> float:
    """One rounding to `dtype`, after a sum of `terms` in arithmetic of at least float32."""
    stored = epsilon(as_dtype(dtype))
    return stored + _ROUNDINGS * min(stored, epsilon(_FLOAT32)) * math.sqrt(max(terms, 1))


TOLERANCE = tolerance("float32")


def magnitudes(values: Array, terms: float) -> Array:
    """What a tolerance is a share of. A sum can cancel, so it is held to its peers' size."""
    sizes = np.abs(values)
    ordinary = sizes[sizes < 1e30] if terms > 1 else np.zeros(0)
    typical = math.sqrt(np.mean(ordinary**2)) if ordinary.size else 0
    return np.asarray(sizes + max(typical, 1))


def position(flat: int, shape: tuple[int, ...]) -> str:
    return str([int(i) for i in np.unravel_index(flat, shape)]) if shape else ""


def check_shape(label: str, got: Array | None, shape: tuple[int, ...]) -> Array:
    if got is None:
        raise Finding(Fault.META, f"{label} is missing")
    if got.shape != shape:
        raise Finding(Fault.META, f"{label} has shape {list(got.shape)}; expected {list(shape)}")
    return got


@dataclass(frozen=True)
class Values:
    """What a reference expects of a call."""

    reference: Reference
    call: Arguments
    outputs: Outputs
    dtypes: dict[str, np.dtype[Any]]  # from InferMeta, by label
    precision: np.dtype[Any]  # the kernel computes in no finer one

    def judge(self, outputs: Outputs) -> float:
        """The largest error as a multiple of the tolerance. Raises Finding if that is above 1."""
        for name, want in self.outputs.items():
            if isinstance(want, list) and len(outputs.get(name, want)) != len(want):
                detail = f"{name} has {len(outputs[name])} tensors; expected {len(want)}"
                raise Finding(Fault.META, detail)
        got, worst = dict(tensors_in(outputs)), 0.0
        for label, want in tensors_in({k: v for k, v in self.outputs.items() if k in outputs}):
            values = check_shape(label, got.get(label), want.shape)
            any_float = want.dtype == _FLOAT64 and is_float(self.dtypes[label])
            dtype = self.dtypes[label] if any_float else want.dtype
            if values.dtype != dtype:
                raise Finding(Fault.META, f"{label} is {values.dtype}; expected {dtype}")
            if not self.reference.judge and want.size:
                worst = max(worst, self._compare(label, values, want))
        if problem := self.reference.judge and self.reference.judge(self.call, widened(outputs)):
            raise Finding(Fault.VALUES, problem)
        return worst

    def _compare(self, label: str, got: Array, want: Array) -> float:
        allowance = self.reference.allowance(self.call) if self.reference.allowance else 0
        if is_float(got.dtype):
            got, want, errors = self._float_errors(got, want.astype(_FLOAT64), allowance)
        else:
            # Integers above 2^53 can differ and still be one float64.
            distance = np.maximum(np.abs(got.astype(_FLOAT64) - want), 1)
            errors = np.where(got == want, 0, distance / allowance)
        worst = float(errors.max())
        if worst > 1:
            at = int(errors.argmax())
            spelling = ".9g" if is_float(got.dtype) else ""
            raise Finding(
                Fault.VALUES,
                f"{label}{position(at, got.shape)} is {got.flat[at]:{spelling}}; expected "
                f"{want.flat[at]:{spelling}} ({np.count_nonzero(errors > 1)} of {got.size} differ)",
            )
        return worst

    def _float_errors(
        self, got: Array, want: Array, allowance: float | Array
    ) -> tuple[Array, Array, Array]:
        dtype, largest = got.dtype, float(_finfo(got.dtype).max)
        got = got.astype(_FLOAT64)
        # "The lowest finite value" is another one in each dtype.
        want = np.where(np.abs(want) == np.finfo(float).max, np.copysign(largest, want), want)
        bound = allowance
        if self.reference.exact:
            want = want.astype(dtype).astype(_FLOAT64)
        else:
            terms = self.reference.terms(self.call) if self.reference.terms else 1
            share = max(tolerance(dtype, terms), tolerance(self.precision, terms))
            bound = bound + share * magnitudes(want, terms)
        errors = np.where(got == want, 0, np.abs(got - want) / bound)
        if not errors.max() <= 1:
            overflows = np.isinf(got) & (got * want > 0) & (np.abs(want) + bound > largest)
            same = overflows | (np.isnan(got) & np.isnan(want))
            errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
        return got, want, errors
