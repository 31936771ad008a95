"""bitcast."""

from __future__ import annotations

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import as_dtype

# The reference gets every float as float64, and tells the 16-bit ones apart by their targets.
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


def _cases(draw: Draw) -> Arguments:
    return {"x": draw.tensor(draw.shape()), "dtype": _TARGETS[draw.dtype.name]}


@reference("bitcast", _cases, exact=True, fixed=["dtype"], paddle="it is ONNX's operator")
def bitcast(x: Array, dtype: str) -> Array:
    target = as_dtype(dtype)
    if x.dtype == "float64":
        x = x.astype(as_dtype("bfloat16" if dtype == "float16" else f"float{8 * target.itemsize}"))
    return x.view(target)
