"""Operators that sample an image at given positions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from phi_kernels.readers import affine
from phi_kernels.readers.onnx.resize import resize
from phi_kernels.readers.onnx.rules import Site, only, rule
from phi_kernels.readers.operand import Operand

_MODES = {
    "linear": "bilinear",
    "bilinear": "bilinear",
    "nearest": "nearest",
    "cubic": "bicubic",
    "bicubic": "bicubic",
}


@rule("GridSample", refuse=only(mode=tuple(_MODES), padding_mode=("zeros", "border", "reflection")))
def grid_sample(
    at: Site,
    x: Operand,
    grid: Operand,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Operand:
    image = x
    if x.dtype != grid.dtype:
        is_wide = x.is_integer or np.dtype(np.float64) in (x.dtype, grid.dtype)
        image, grid = (each.cast(np.float64 if is_wide else np.float32) for each in (x, grid))
    if x.rank == 3:  # A line is the one row of an image, whose middle is at 0.
        image = image.replace_axis(2, 1, x.shape[2])
        grid = grid.replace_axis(1, 1, grid.shape[1]).pad([(0, 0), (0, 0), (0, 0), (0, 1)])
    y = image.apply("grid_sample", grid, _MODES[mode], padding_mode, bool(align_corners))
    return (y.replace_axis(2) if x.rank == 3 else y).cast(x.dtype)


@rule("AffineGrid")
def affine_grid(at: Site, theta: Operand, size: Operand, *, align_corners: int = 0) -> Operand:
    return affine.affine_grid(theta, size.ints()[2:], bool(align_corners))


@rule(
    "RoiAlign",
    refuse=only(
        mode=("avg", "max"), coordinate_transformation_mode=("half_pixel", "output_half_pixel")
    ),
)
def roi_align(
    at: Site,
    x: Operand,
    boxes: Operand,
    batch_indices: Operand,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Operand:
    aligned = at.opset >= 16 and coordinate_transformation_mode == "half_pixel"
    sampling = output_height, output_width, spatial_scale, sampling_ratio, aligned, mode
    return x.apply("indexed_roi_align", boxes, batch_indices, *sampling)


@rule("Upsample", refuse=only(mode=("nearest", "linear")))
def upsample(
    at: Site,
    x: Operand,
    given: Operand | None = None,
    *,
    mode: str = "nearest",
    scales: Sequence[float] = (),
) -> Operand:
    return resize(
        at,
        x,
        scales=given or x.constant(scales, np.float32),
        coordinate_transformation_mode="asymmetric",
        mode=mode,
        nearest_mode="floor",
    )
