"""bitcast."""

from __future__ import annotations

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype

# The reference gets every float as float64, so each dtype has a target that tells it apart.
_TARGETS = {
    "bool": "int8",
    "uint8": "int8",
    "int8": "uint8",
    "int16": "bfloat16",
    "bfloat16": "float16",
    "float16": "int16",
    "int32": "float32",
    "float32": "int32",
    "int64": "float64",
    "float64": "int64",
}
_SOURCES = {target: source for source, target in _TARGETS.items()}


def _cases(draw: Draw) -> Arguments:
    return {"x": draw.tensor(draw.shape()), "dtype": _TARGETS[draw.dtype.name]}


@reference("bitcast", _cases, exact=True, fixed=["dtype"], paddle="it is ONNX's operator")
def bitcast(x: Array, dtype: str) -> Array:
    return x.astype(as_dtype(_SOURCES[dtype])).view(as_dtype(dtype))
