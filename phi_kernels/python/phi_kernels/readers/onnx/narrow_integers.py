"""The integers of 2, 4 and 16 unsigned bits that quantizers write, and that we have no dtype for.

A wider dtype holds their values. That is right for an operator that moves or converts them, and for
a quantization that is told their range, so any other use is refused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi_kernels.readers.onnx.rules import dtype_name

if TYPE_CHECKING:
    from phi_kernels.readers.onnx.calls import Body


class Narrow(NamedTuple):
    bits: int
    lowest: int

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    @property
    def held_in(self) -> np.dtype[Any]:
        return np.dtype(np.int8 if self.bits < 8 else np.int32)

    @property
    def stored_in(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.bits < 8 else np.uint16)

    def unpacked(self, stored: NDArray[Any], count: int) -> NDArray[Any]:
        """A byte has its first element in the lowest bits."""
        if self.bits > 8:
            return stored.astype(self.held_in)
        # Each field goes to the top of a byte of its own, and the way down extends its sign.
        raised = np.stack([stored << n for n in range(8 - self.bits, -1, -self.bits)], -1).ravel()
        lowered = (raised.view(np.int8) if self.lowest else raised) >> 8 - self.bits
        return lowered[:count].view(np.int8)


# By a tensor's `data_type`.
NARROW = {
    4: Narrow(16, 0),
    21: Narrow(4, 0),
    22: Narrow(4, -8),
    25: Narrow(2, 0),
    26: Narrow(2, -2),
}

_CONVERTING = ("Cast", "DequantizeLinear", "GatherBlockQuantized", "Shape", "Size")
_MOVING = (
    "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze",
    "Transpose", "Unsqueeze",
)  # fmt: skip


def follow(body: Body, unsupported: Counter[str], outer: Mapping[str, int] = {}) -> None:
    """Finds the narrow tensors, and hands each quantization to one to the rule that knows them."""
    codes = {**outer, **body.get("narrow", {})}
    for call in body["calls"]:
        op_type, attributes = call["op_type"].removeprefix("com.microsoft."), call["attributes"]
        captured = attributes.get("captured", ())
        bodies: list[Any] = [each for each in attributes.values() if isinstance(each, dict)]
        for inner in bodies:
            follow(inner, unsupported, {n: codes[n] for n in captured if n in codes})
        inputs = call["inputs"][: len(call["inputs"]) - len(captured)]
        if op_type == "QuantizeLinear":
            if code := codes.get("".join(inputs[2:])):
                call["op_type"] = "com.microsoft.QuantizeLinear"
                attributes["output_dtype"] = codes[call["outputs"][0]] = code
        elif code := next(filter(None, map(codes.get, inputs)), None):
            if op_type in _MOVING:
                codes |= dict.fromkeys(filter(None, call["outputs"]), code)
            elif op_type not in _CONVERTING:
                unsupported[f"{call['op_type']} with dtype {dtype_name(code)}"] += 1
    for name in filter(codes.__contains__, body["outputs"]):
        unsupported[f"an input or output of dtype {dtype_name(codes[name])}"] += 1
