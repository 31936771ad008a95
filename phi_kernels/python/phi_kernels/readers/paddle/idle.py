"""Attributes that Paddle's releases and tools stored, and that do not change a result."""

from __future__ import annotations

import re
from typing import Any

# Notes on where an operator came from or runs, on training, and on calibration.
_BOOKKEEPING = frozenset({
    "force_cpu", "in_dtype", "inplace", "ipu_index", "ipu_stage", "op_callstack", "op_device",
    "op_namescope", "op_role", "op_role_var", "persistable", "place", "place_type", "struct_name",
    "x_data_format", "y_data_format",
    "entry", "entry_config", "epmap", "grad_inplace", "height_sections", "is_distributed",
    "min_row_size_to_use_multithread", "overwrite", "remote_prefetch", "slot", "stop_gradient",
    "table_class", "table_names", "trainer_id",
    "activation_bits", "bit_length", "out_threshold", "quantization_type", "skip_quant",
    "support_int8", "weight_bits", "with_quant_attr",
})  # fmt: skip
_RANGE_OF_A_SLOT = re.compile(r"[A-Z]\w*\d_threshold")  # such as Output0_threshold
# Attributes that are gone from today's operators, with the one value that matches them.
_FIXED = {
    ("hardswish", "offset"): 3,
    ("hardswish", "scale"): 6,
    ("hardswish", "threshold"): 6,
    ("relu6", "threshold"): 6,
    ("swish", "beta"): 1,
    ("conv2d", "fuse_brelu_threshold"): 6,
    ("depthwise_conv2d", "fuse_brelu_threshold"): 6,
    ("fc", "fused_output_scale"): 1,
    ("legacy_matmul", "head_number"): 1,
}
# With any value. The first two only named a layout for oneDNN; the last serves training.
_UNREAD = {
    ("softmax", "data_format"),
    ("transpose", "data_format"),
    ("batch_norm", "MomentumTensor"),
}


def is_bookkeeping(op: str, name: str) -> bool:
    return name in _BOOKKEEPING or (op, name) in _UNREAD or bool(_RANGE_OF_A_SLOT.fullmatch(name))


def is_neutral(op: str, name: str, value: Any) -> bool:
    """For an attribute that is neither an argument nor an extra."""
    is_unit_scale = name.lower().startswith("scale_") and value in (1, [1])
    return not value or is_unit_scale or _FIXED.get((op, name)) == value
