"""Seeded cases with NumPy's float64 results, and their comparison with any backend."""

from phi_kernels.conformance.cases import Case, make_case
from phi_kernels.conformance.checks import check
from phi_kernels.conformance.draw import FLOATS, Array, Draw
from phi_kernels.conformance.findings import Fault, Result, Verdict
from phi_kernels.conformance.references import Arguments, Crashes, Reference, reference

__all__ = [
    "FLOATS",
    "Arguments",
    "Array",
    "Case",
    "Crashes",
    "Draw",
    "Fault",
    "Reference",
    "Result",
    "Verdict",
    "check",
    "make_case",
    "reference",
]
