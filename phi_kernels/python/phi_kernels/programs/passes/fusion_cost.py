"""Whether an operator with an epilogue beats separate ones. `bench --only gemm` checks it."""

from __future__ import annotations

from typing import NamedTuple

from phi_kernels.programs.schedule import Schedule
from phi_kernels.programs.steps import Step, dtype_name

# What one more step costs a warm run, whatever its size.
_STEP_NS = 100

# oneDNN computes these activations more slowly than our own loops do, even counting the loop's pass
# over memory. The values are its extra nanoseconds for each element, measured with AVX2.
_ONEDNN_PENALTY_NS = {
    "gemm": {
        "gelu_tanh": 3.3,
        "tanh": 2.9,
        "swish": 0.2,
        "sigmoid": 0.15,
        "hard_swish": 0.15,
        "leaky_relu": 0.15,
    },
    "conv": {"gelu_tanh": 3.3, "tanh": 2.9},
}
# Our own float32 product applies these itself.
_OWN_IN_GEMM = ("gelu_tanh", "swish", "sigmoid", "hard_swish", "leaky_relu")


class Fusion(NamedTuple):
    kind: str  # "gemm" or "conv"
    backend: str
    dtype: str
    elements: int  # of the result
    activation: str  # "" stands for the bias


def why_not_fuse(fusion: Fusion) -> str:
    """An empty string if the fused form is the faster one."""
    kind, backend, dtype, elements, activation = fusion
    if backend == "cuda" and kind == "gemm" and dtype not in ("float16", "bfloat16"):
        return f"on cuda, fusing {dtype} has not been measured to be a gain"
    if (kind, dtype) == ("gemm", "float32") and activation in _OWN_IN_GEMM:
        return ""
    is_onednn = backend == "onednn" and dtype != "float64"
    if is_onednn and elements * _ONEDNN_PENALTY_NS[kind].get(activation, 0) > _STEP_NS:
        return f"{activation} is faster as a step of its own"
    return ""


def pays(schedule: Schedule, kind: str, step: Step, activation: str) -> bool:
    """If not, the step gets a note that says why."""
    dtype = dtype_name(step.out.dtype)
    if why := why_not_fuse(Fusion(kind, schedule.target.backend, dtype, step.out.size, activation)):
        step.note = f"not fused: {why}"
    return not why
