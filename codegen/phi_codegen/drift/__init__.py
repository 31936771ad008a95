"""Finds where C++ kernels, or two versions of the specs, no longer agree.

check_text(source, specs, "conv_kernel.cc")  # -> diagnostics; an error is drift
"""

from phi_codegen.drift.check import Verdict, check_sources, check_text, findings

__all__ = ["Verdict", "check_sources", "check_text", "findings"]
