"""weight_only_matmul."""

from __future__ import annotations

from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.families.epilogue import activate, spoil


def _cases(draw: Draw) -> Arguments:
    bits, block_size = draw.pick((4, 8, 2)), draw.pick((32, 16, 1, 7, 128, 1000))
    depth = draw.pick((draw.size(), 64, 131, 600, 0))
    columns = draw.pick((draw.size(), 64, 83, 131))
    rows = draw.pick(([1], [], [draw.size()], [draw.batch(), 7], [205]))
    row_bytes, blocks = -(-depth * bits // 8) + draw.pick((0, 3)), -(-depth // block_size)
    step = 2.0**-bits * max(depth, 1) ** -0.5
    call: Arguments = {
        "x": draw.tensor([*rows, depth]),
        "weight": draw.tensor([columns, row_bytes], 0, 255, dtype="uint8"),
        "scale": draw.tensor([columns, blocks], scale=step),
        "zero_point": draw.tensor([columns, blocks], 0, 2**bits - 1) if draw.chance(0.5) else None,
        "bias": spoil(draw, draw.tensor([columns])) if draw.chance(0.5) else None,
        "bits": bits,
        "block_size": block_size,
    }
    if draw.extras and draw.chance(0.4):
        call["fuse_activation"] = draw.pick(("relu", "gelu", "swish"))
    return call


@reference(
    "weight_only_matmul",
    _cases,
    terms=lambda call: call["x"].shape[-1],
    paddle="Paddle has no such operator",
)
def weight_only_matmul(**call: Any) -> Array:
    bits, k = call["bits"], np.arange(call["x"].shape[-1])
    integers = call["weight"][:, k * bits // 8].astype(np.int64) >> (k * bits % 8) & (2**bits - 1)
    block = k // call["block_size"]
    zero = 2 ** (bits - 1) if call["zero_point"] is None else call["zero_point"][:, block]
    product = call["x"] @ ((integers - zero) * call["scale"][:, block]).T
    return activate(product if call["bias"] is None else product + call["bias"], call)
