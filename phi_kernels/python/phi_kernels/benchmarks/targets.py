"""The ratios that we aim for, and how a run stands against them."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from phi_kernels.benchmarks.results import Row


@dataclass(frozen=True)
class Target:
    title: str
    at_least: float | None
    by_mean: bool = False  # Otherwise every row must reach it.
    floor: float = 0.0  # what every row must reach beside the mean
    is_float32: bool = True


EVERY_ROW = "every row"
TARGETS = {
    "3x3": Target("3x3 stride-1 layers of ResNet and VGG", 1.8, by_mean=True),
    "ResNet-18": Target("ResNet-18 as a program, batch 1 and 16", 1.9),
    "ResNet-50": Target("ResNet-50 as a program, batch 1 and 16", 1.4),
    "models": Target("MobileNetV2, MiniLM and PP-OCR", 1.0),
    "transformers": Target("five transformers from PyTorch", 1.2, by_mean=True, floor=1.0),
    "SmolLM2": Target("a token of SmolLM2-135M", 1.4),
    "quantized": Target("int8 models", 1.1, is_float32=False),
    "quantized: exact": Target("int8 models beside x64quantprecision=1", 1.1, is_float32=False),
    "quantized: inexact": Target("int8 models beside a saturating peer", 0.8, is_float32=False),
    "shapes: MiniLM": Target("MiniLM on new shapes", 1.15),
    "shapes: distilgpt2": Target("distilgpt2 on new shapes", 1.0),
    "shapes: recognition": Target("PP-OCR recognition on new shapes", 1.05),
    "shapes: BiLSTM": Target("a BiLSTM on new shapes", 1.0),
    "shapes: piper": Target("a piper voice on new shapes", 1.0),
    "shapes: detector": Target("a detector with NMS on new shapes", 1.0),
    "softmax": Target("softmax", 1.3, by_mean=True),
    "pool": Target("pooling", 1.1, by_mean=True),
    "backward": Target("conv forward and backward", 1.2),
    "tiny": Target("tiny eager calls", 2.0),
    "training": Target("ResNet-18 training step", 1.1),
    "push": Target("sparse push of a million keys", 2.0),
    EVERY_ROW: Target("every float32 row", 0.95),
    "bfloat16": Target("bfloat16 conv", None, by_mean=True, is_float32=False),
    "int8": Target("int8 conv", 1.0, by_mean=True, is_float32=False),
    "dtypes": Target("low precision beside our float32", None, by_mean=True, is_float32=False),
}
# Of the throughput with one thread each, when as many processes as CPUs use their defaults.
BUSY_SHARE = 0.85
# At most: our time and our peak memory over ONNX Runtime's, and what a new shape adds on MiniLM.
FIRST_ANSWER_RATIO, TRANSFORMER_PEAK_RATIO, NEW_SHAPE_MS = 1.0, 1.1, 1.0
# At most: the same for a quantized model's memory, and the share of a run for a step on `cpu`.
QUANTIZED_PEAK_RATIO, FALLBACK_PERCENT = 1.25, 1.0
_LOW_PRECISION = [key for key, target in TARGETS.items() if not target.is_float32]


@dataclass(frozen=True)
class Standing:
    target: str
    at_least: float | None
    geometric_mean: float
    least: float
    rows: int
    unmeasured: int
    is_met: bool | None  # None if there is no target, or if the unmeasured rows could decide


def standings(rows: Sequence[Row]) -> list[Standing]:
    """For each target that has a measured row."""
    found = []
    for key, target in TARGETS.items():
        members = [
            row
            for row in rows
            if row.target == key or (key == EVERY_ROW and row.target not in _LOW_PRECISION)
        ]
        ratios = [row.ratio for row in members if row.ratio]
        if not ratios:
            continue
        mean, least = statistics.geometric_mean(ratios), min(ratios)
        unmeasured = len(members) - len(ratios)
        is_met = None
        if target.at_least:
            is_met = (mean if target.by_mean else least) >= target.at_least
            if unmeasured and (is_met or target.by_mean):
                is_met = None
            if least < target.floor:
                is_met = False
        found.append(Standing(key, target.at_least, mean, least, len(ratios), unmeasured, is_met))
    return found
