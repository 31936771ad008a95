"""The groups of cases that `--only` chooses among."""

from __future__ import annotations

import functools
import importlib

from phi_kernels.benchmarks.case import Case

SHAPES, QUANTIZED = "shapes", "quantized"  # These have rows of footprint too.
# The module and function that yield each group's cases.
GROUPS = {
    "conv": ("layers", "convolutions"),
    "conv1d": ("conv1d", "cases"),
    "pool": ("layers", "pools"),
    "softmax": ("layers", "softmaxes"),
    "tiny": ("eager", "tiny_calls"),
    "backward": ("eager", "backward_passes"),
    "model": ("models", "cases"),
    "transformer": ("models", "transformers"),
    QUANTIZED: ("models", "quantized"),
    SHAPES: ("shapes", "cases"),
    "network": ("eager", "networks"),
    "precision": ("precision", "cases"),
    "training": ("training", "cases"),
    "sparse": ("sparse", "cases"),
    "chain": ("programs", "chain"),
    "gemm": ("programs", "gemm"),
    "elementwise": ("elementwise", "cases"),
    "movement": ("movement", "cases"),
    "dtypes": ("dtypes", "cases"),
}
# Not cases: import time and memory; the models' steps on `cpu`; the throughput of a process on
# every CPU; and the commands.
FOOTPRINT, FALLBACK, BUSY, CODEGEN = "footprint", "fallback", "busy", "codegen"
ON_REQUEST = ("gemm", "elementwise", "movement", "dtypes", CODEGEN)


@functools.cache
def cases_of(group: str) -> dict[str, Case]:
    module, function = GROUPS[group]
    cases = getattr(importlib.import_module(f"{__package__}.{module}"), function)()
    return {case.name: case for case in cases}
