"""The types that a graph declares for its inputs and outputs."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from phi_kernels.ir.graph import Dimension, TensorSpec
from phi_kernels.readers.onnx.rules import DTYPES, dtype_name

if TYPE_CHECKING:
    import onnx

_OTHER_KINDS = ("sequence_type", "map_type", "sparse_tensor_type", "optional_type")


def spec_of(value: onnx.ValueInfoProto, unsupported: Counter[str]) -> TensorSpec:
    kind = next(filter(value.type.HasField, _OTHER_KINDS), None)
    tensor = value.type.tensor_type
    if kind:
        unsupported[f"an input or output of {kind.replace('_', ' ')}"] += 1
    elif tensor.elem_type and tensor.elem_type not in DTYPES:
        unsupported[f"an input or output of dtype {dtype_name(tensor.elem_type)}"] += 1
    shape = tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorSpec(value.name, shape, DTYPES.get(tensor.elem_type))


def _dimension(dimension: onnx.TensorShapeProto.Dimension) -> Dimension:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return dimension.dim_param if dimension.dim_param not in ("", "?") else None
