"""Seeded cases with the cpu backend's float64 results, and their comparison with any backend."""

from phi_kernels.conformance.cases import Case, make_case
from phi_kernels.conformance.comparison import Result, Verdict, check

__all__ = ["Case", "Result", "Verdict", "check", "make_case"]
