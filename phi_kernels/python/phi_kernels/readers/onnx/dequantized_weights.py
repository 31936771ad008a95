"""Turns a product of floats and dequantized constants into a MatMulNBits.

Lowering would fold the weights into floats, of four to sixteen times their size. So this is done
as the model is read, and the integers that it stored are dropped.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Collection
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native
from phi_kernels.ir.stored_arrays import spilled
from phi_kernels.readers.onnx.calls import Body, Call
from phi_kernels.readers.onnx.weight_only import packed_rows

_MOVING = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
# Smaller blocks have scales that take more than the integers save.
_SMALLEST_BLOCK = 8


def keep_narrow(body: Body, inputs: Collection[str], stream: IO[bytes] | None) -> None:
    """`inputs` names the constants that a caller may replace. `stream` is the model's."""
    _Rewriter(body, inputs, isinstance(stream, io.BufferedReader)).run()


class _Rewriter:
    def __init__(self, body: Body, inputs: Collection[str], may_spill: bool) -> None:
        self._body, self._constants, self._inputs = body, body["constants"], inputs
        self._may_spill = may_spill
        self._makers = {name: call for call in body["calls"] for name in call["outputs"] if name}
        self._uses = Counter(name for call in body["calls"] for name in call["inputs"])
        self._uses.update(body["outputs"])
        self._dropped: set[int] = set()
        # By the name of a product's weights, and whether it transposes them.
        self._narrow: dict[tuple[str, bool], tuple[list[str], dict[str, Any]]] = {}

    def run(self) -> None:
        calls = [new for call in self._body["calls"] for new in self._rewritten(call)]
        self._body["calls"] = [call for call in calls if id(call) not in self._dropped]

    def _rewritten(self, call: Call) -> list[Call]:
        attributes = call["attributes"]
        scaled = attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1
        is_product = call["op_type"] in ("MatMul", "Gemm") and "operator" not in call
        if not is_product or scaled or attributes.get("transA"):
            return [call]
        x, given, *bias = call["inputs"]
        weights, is_transposed = given, bool(attributes.get("transB"))
        transpose = self._maker(weights, "Transpose")
        if transpose and transpose["attributes"].get("perm", [1, 0]) == [1, 0]:
            weights, is_transposed = transpose["inputs"][0], not is_transposed
        narrow = None if self._is_quantized(x) else self._as_narrow(weights, is_transposed)
        if not narrow:
            return [call]

        product = call.copy()
        product["op_type"] = "com.microsoft.MatMulNBits"
        product["inputs"], product["attributes"] = [x, *narrow[0]], dict(narrow[1])
        self._uses.update(product["inputs"][1:])
        self._release(given)
        if not bias:
            return [product]
        add = call.copy()
        product["outputs"] = [self._new_name(f"{call['outputs'][0]}%product")]
        add["op_type"], add["inputs"], add["attributes"] = "Add", [*product["outputs"], *bias], {}
        return [product, add]

    def _maker(self, name: str, *op_types: str) -> Call | None:
        call = self._makers.get(name)
        is_wanted = call and call["op_type"].removeprefix("com.microsoft.") in op_types
        return call if call and is_wanted and "operator" not in call else None

    def _is_quantized(self, name: str) -> bool:
        """Then the product is one of integers, which the passes see to."""
        while move := self._maker(name, *_MOVING):
            name = move["inputs"][0]
        return self._maker(name, "DequantizeLinear") is not None

    def _as_narrow(self, name: str, is_transposed: bool) -> tuple[list[str], dict[str, Any]] | None:
        """The further inputs and the attributes of a MatMulNBits, if one can stand in."""
        key, dequantize = (name, is_transposed), self._maker(name, "DequantizeLinear")
        if key in self._narrow or not dequantize:
            return self._narrow.get(key)
        if any(
            each not in self._constants or each in self._inputs for each in dequantize["inputs"]
        ):
            return None
        sources = [self._constants[each] for each in dequantize["inputs"]]
        found = _as_blocks(dequantize["attributes"], is_transposed, *sources)
        if not found:
            return None
        arrays, attributes = found
        for source in sources:
            _native.evict(source)
        names = [
            self._new_name(f"{name}%{part}") for part in ("B", "scales", "zeros")[: len(arrays)]
        ]
        self._constants.update(
            zip(names, map(spilled, arrays) if self._may_spill else arrays, strict=True)
        )
        return self._narrow.setdefault(key, (names, attributes))

    def _new_name(self, name: str) -> str:
        while name in self._uses or name in self._makers or name in self._constants:
            name += "%"
        return name

    def _release(self, name: str) -> None:
        self._uses[name] -= 1
        if self._uses[name]:
            return
        if call := self._makers.get(name):
            self._dropped.add(id(call))
            for each in call["inputs"]:
                self._release(each)
        else:
            self._constants.pop(name, None)


def _as_blocks(
    attributes: dict[str, Any],
    is_transposed: bool,
    integers: NDArray[Any],
    scale: NDArray[Any],
    zero: NDArray[Any] | None = None,
) -> tuple[list[NDArray[Any]], dict[str, Any]] | None:
    """A DequantizeLinear's operands as those of MatMulNBits. Its own rule reports any fault."""
    axis, block_size = attributes.get("axis", 1), attributes.get("block_size", 0)
    is_plain = scale.dtype == np.float32 and attributes.get("output_dtype", 0) in (0, 1)
    if not (is_plain and integers.ndim == 2 and integers.size and integers.dtype in ("i1", "u1")):
        return None
    if zero is not None and (zero.dtype != integers.dtype or zero.size != scale.size):
        return None
    zero = np.zeros(scale.shape, integers.dtype) if zero is None else zero.reshape(scale.shape)
    if not is_transposed:
        integers, scale, zero = integers.T, scale.T, zero.T
    columns, depth = integers.shape
    column_axes, depth_axes = ((0, -2), (1, -1))[:: 1 if is_transposed else -1]
    if scale.size == 1 or (not block_size and axis in column_axes and scale.shape == (columns,)):
        block_size, scale, zero = depth + -depth % 4, scale.reshape(-1, 1), zero.reshape(-1, 1)
    elif not (
        axis in depth_axes
        and block_size >= _SMALLEST_BLOCK
        and scale.shape == (columns, -(-depth // block_size))
    ):
        return None
    blocks = scale.shape[1]
    block_size = min(block_size, depth + -depth % 4)

    # The integers are moved into the narrowest unsigned range that holds them.
    lowest, highest = int(integers.min()), int(integers.max())
    bits = next(n for n in (2, 4, 8) if highest - lowest < 1 << n)
    middle = 1 << bits - 1
    origin = int(zero.flat[0]) - middle
    if not highest - 2 * middle < origin <= lowest:
        origin = lowest
    unsigned = integers.view(np.uint8) - np.uint8(origin % 256)
    parameters = [scale, zero.astype(np.float32) - origin]
    if np.all(parameters[1] == middle):
        parameters.pop()
    arrays = [
        packed_rows(unsigned, bits, blocks * -(-block_size * bits // 8)),
        *(np.broadcast_to(each, (columns, blocks)).copy() for each in parameters),
    ]
    return arrays, {"K": depth, "N": columns, "bits": bits, "block_size": block_size}
