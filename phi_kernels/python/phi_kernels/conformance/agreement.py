"""Whether results of one given call agree with its reference, and with each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance.calls import (
    Outputs,
    as_arrays,
    as_reference_sees,
    evaluate,
    name_outputs,
    tensors_in,
    widened,
)
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.comparison import Values, epsilon
from phi_kernels.conformance.findings import Finding
from phi_kernels.conformance.references import Arguments, Reference

# A peer may compute in several steps, and round after each.
_PEER_ROUNDINGS = 4


class Agreement:
    def __init__(self, op: str, arguments: Arguments, dtype: str, result: Any) -> None:
        """`result` is the kernel's."""
        self._op, self.call = op, as_reference_sees(op, arguments)
        self._ours = self._named(result)
        self._dtypes = {label: array.dtype for label, array in tensors_in(self._ours)}
        rounded = arguments.get("onednn_data_type") == "bfloat16"
        arithmetic = "float64" if dtype == "float64" else "float32"
        self._precision = np.dtype("bfloat16" if rounded else arithmetic)
        # Each variant of a reference knows of some extras, so the call's is the one that agrees.
        own = [reference for reference in references_for(op, dtype) if reference.op == op]
        self.reference: Reference | None = None
        self.problem: str | None = None  # of the kernel's result, by the reference
        for reference in own:
            problem = self._by_reference(reference, self._ours)
            if self.reference is None or problem is None:
                self.reference, self.problem = reference, problem
            if problem is None:
                break

    def problem_of(self, result: Any) -> str | None:
        """How a peer's result differs from the kernel's."""
        theirs = self._named(result)
        if not list(tensors_in(theirs)):
            return "it returned no tensor"
        if self.reference and self.reference.judge:  # There are several right answers.
            return self._by_reference(self.reference, self._ours | theirs)
        ours = widened(self._ours)
        if self.reference and self.reference.terms:
            terms = self.reference.terms(self.call)
        else:
            terms = max((size for _, x in tensors_in(self.call) for size in x.shape), default=1)
        unit = max(map(epsilon, [self._precision, *self._dtypes.values()]))
        sizes = [np.abs(x[np.isfinite(x)]) for _, x in tensors_in(ours) if x.dtype.kind == "f"]
        typical = min((float(size.mean()) for size in sizes if size.size), default=0)
        loose = Reference(
            self._op,
            lambda: ours,
            terms=lambda _: terms * _PEER_ROUNDINGS**2,
            allowance=lambda _: _PEER_ROUNDINGS * unit * typical,
        )
        return self._by_reference(loose, theirs)

    def _named(self, result: Any) -> Outputs:
        return as_arrays(name_outputs(self._op, result), self._op)

    def _by_reference(self, reference: Reference, outputs: Outputs) -> str | None:
        try:
            with quietly():
                expected = evaluate(reference, self.call)
                expected = {name: expected[name] for name in expected.keys() & self._ours.keys()}
                Values(reference, self.call, expected, self._dtypes, self._precision).judge(outputs)
        except Finding as finding:
            return str(finding)
        except Exception as error:  # The author's code, on shapes that it may not expect.
            return f"the reference raised {type(error).__name__}: {error}"
        return None
