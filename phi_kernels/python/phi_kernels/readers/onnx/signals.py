"""Fourier transforms, and the mel scale."""

from __future__ import annotations

import numpy as np

from phi_kernels.errors import ArgumentValueError
from phi_kernels.readers.onnx.rules import Site, dtype_of, only_our_dtypes, rule
from phi_kernels.readers.operand import Operand


def _positive(name: str, operand: Operand) -> int:
    (value,) = operand.ints()
    if value < 1:
        raise ArgumentValueError(f"{name} is {value}; expected at least 1")
    return value


@rule("DFT")
def dft(
    at: Site,
    x: Operand,
    length: Operand | None = None,
    given_axis: Operand | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Operand:
    if at.opset >= 20:
        axis = given_axis.item() if given_axis else -2
    points = _positive("dft_length", length) if length else 0
    return x.apply("dft", points, axis, bool(inverse), bool(onesided))


@rule("STFT")
def stft(
    at: Site,
    signal: Operand,
    frame_step: Operand,
    window: Operand | None = None,
    frame_length: Operand | None = None,
    *,
    onesided: int = 1,
) -> Operand:
    if signal.rank == 2:  # PyTorch's exporter leaves out the axis of a real signal's one part.
        signal = signal.along(0, 3)
    step, samples = _positive("frame_step", frame_step), signal.shape[1]
    length = window.size if window else samples
    length = _positive("frame_length", frame_length) if frame_length else length
    if length > samples or (window and window.shape != (length,)):
        raise ArgumentValueError(
            f"a frame has {length} samples; expected as many as the window, and at most the "
            f"signal's {samples}"
        )
    starts = signal.arange((samples - length) // step + 1) * step
    frames = signal.take(starts.along(0, 2) + signal.arange(length), 1)
    frames = frames * window.along(0, 2) if window else frames
    return frames.apply("dft", 0, 2, False, bool(onesided))


@rule("MelWeightMatrix", refuse=only_our_dtypes("output_datatype"))
def mel_weight_matrix(
    at: Site,
    bands: Operand,
    dft_length: Operand,
    sample_rate: Operand,
    lowest: Operand,
    highest: Operand,
    *,
    output_datatype: int = 1,
) -> Operand:
    count, length = int(_positive("num_mel_bins", bands)), int(_positive("dft_length", dft_length))
    rate = int(_positive("sample_rate", sample_rate))
    # The triangles' corners are evenly spaced in mels, and rounded down to frequency bins.
    mels = np.log1p(np.array([lowest.item(), highest.item()]) / 700)
    hertz = 700 * np.expm1(np.linspace(mels[0], mels[1], count + 2, endpoint=False))
    corners, bins = (length + 1) * hertz // rate, np.arange(length // 2 + 1)[:, None]
    if not 0 <= corners[0] <= corners[-1] <= len(bins):
        raise ArgumentValueError(
            f"the edges are {lowest.item()} and {highest.item()} Hz; expected them in order, "
            f"from 0 to half the sample rate of {rate}"
        )
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    rising = 1 - (peak - bins) / np.maximum(peak - left, 1)
    falling = 1 - (bins - peak) / np.maximum(right - peak, 1)
    return bands.constant(np.minimum(rising, falling).clip(0), dtype_of(output_datatype))
