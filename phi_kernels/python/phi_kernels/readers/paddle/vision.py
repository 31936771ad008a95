"""Operators of vision models that we spell with others."""

from __future__ import annotations

from phi_kernels.readers import affine
from phi_kernels.readers.operand import Operand
from phi_kernels.readers.paddle.signatures import Ints, Site, rule


@rule("channel_shuffle")
def channel_shuffle(at: Site, x: Operand, groups: int, data_format: str = "NCHW") -> Operand:
    if data_format == "NCHW":
        return x.apply("shuffle_channel", groups)
    return x.transpose(0, 3, 1, 2).apply("shuffle_channel", groups).transpose(0, 2, 3, 1)


@rule("affine_grid", outputs=("output",))
def affine_grid(
    at: Site, input: Operand, output_shape: Ints = (), align_corners: bool = True
) -> Operand:
    return affine.affine_grid(input, output_shape[2:], align_corners)
