"""Rewrites that keep a program's results, up to rounding: NaN and infinities too.

Constants and shapes are folded by the builder, and buffers are shared by the launch context.
"""

from __future__ import annotations

from phi_kernels.programs.passes import (
    activations,
    attention,
    convolution,
    dead_channels,
    depthwise,
    dequantized,
    gemm,
    integers,
    layer_norm,
    layout,
    projections,
    residual_norm,
    rms_norm,
    rotary,
    simplify,
    views,
)
from phi_kernels.programs.schedule import Rule

# In the order in which they run.
PASSES: dict[str, Rule] = {
    "simplify": simplify.drop_needless_step,
    "layer_norm": layer_norm.fuse,
    "rms_norm": rms_norm.fuse,
    "gelu": activations.fuse_gelu,
    "swish": activations.fuse_swish,
    "rotary": rotary.fuse,
    "unsigned": dequantized.make_unsigned,
    "integers": integers.fuse,
    "dequantize": dequantized.fold_remaining,
    "attention": attention.fuse,
    "batch_norm": convolution.fold_affine,
    "conv_epilogue": convolution.fuse_epilogue,
    "dead_channels": dead_channels.drop,
    "layout": layout.propagate,
    "depthwise": depthwise.fuse_with_pointwise,
    "gemm_epilogue": gemm.fuse_epilogue,
    "gate": activations.fuse_gate,
    "views": views.read_in_place,
    "projections": projections.merge,
    "residual_norm": residual_norm.fuse,
}
