"""The trained models, each with the one input that it is timed on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from phi_kernels.benchmarks import model_files, traffic


class Workload(NamedTuple):
    title: str
    file: str  # a pattern, in the folder of models
    feeds: Callable[[], traffic.Feeds]
    # Its weights fill 8 bits, so without VNNI the peers' 16-bit sums of two products saturate.
    saturates: bool = False

    @property
    def why_absent(self) -> str:
        return model_files.why_absent(self.file)

    @property
    def path(self) -> Path:
        path = model_files.find(self.file)
        assert path, self.why_absent
        return path


def _ocr(role: str, part: str, batch: int, height: int, width: int) -> Workload:
    """With the input that PaddleOCR's pipeline would give it."""
    feeds = partial(traffic.printed_lines, batch, height, width)
    return Workload(f"PP-OCR {role}, {batch}x3x{height}x{width}", f"*_{part}*.onnx", feeds)


def _sentences(
    title: str, file: str, feeds: Callable[..., traffic.Feeds], saturates: bool = False
) -> list[Workload]:
    """A sentence, where reading the weights counts, and a paragraph, where the products do."""
    return [
        Workload(f"{title}, {length} tokens", file, partial(feeds, 1, length), saturates)
        for length in (16, 128)
    ]


def _token(title: str, file: str, decoder: traffic.Decoder) -> Workload:
    return Workload(f"{title}, a token after 64", file, partial(decoder.step, 1, 1, 64))


_PICTURE = partial(traffic.pictures, 1)

PUBLISHED = [
    *_sentences("MiniLM", model_files.MINILM, traffic.sentences),
    _ocr("detection", "det", 1, 640, 640),
    _ocr("orientation", "cls", 6, 48, 192),
    _ocr("recognition", "rec", 1, 48, 320),
]
# An encoder has one row each, so that all models weigh the same in the mean.
TRANSFORMERS = [
    Workload("MiniLM from PyTorch, 32 tokens", "minilm.onnx", partial(traffic.sentences, 1, 32)),
    Workload("DistilBERT, 32 tokens", "distilbert.onnx", partial(traffic.untyped_sentences, 1, 32)),
    Workload("ViT-B/16", "vit-b.onnx", _PICTURE),
    Workload("Whisper-tiny's encoder", "whisper-tiny-encoder.onnx", partial(traffic.mels, 1)),
    _token("distilgpt2", model_files.GPT2, traffic.DISTILGPT2),
]
SMOLLM2 = _token("SmolLM2-135M", "smollm2-kv.onnx", traffic.SMOLLM2)
QUANTIZED = [
    Workload("ResNet-50, static int8", "resnet50-int8.onnx", _PICTURE, saturates=True),
    Workload("ResNet-50, static int8 with 7-bit weights", "resnet50-int7.onnx", _PICTURE),
    *_sentences("MiniLM, dynamic int8", "minilm-int8.onnx", traffic.sentences, True),
    *_sentences(
        "DistilBERT, dynamic int8", "distilbert-int8.onnx", traffic.untyped_sentences, True
    ),
    *_sentences("Xenova's quantized MiniLM", "minilm-xenova-int8.onnx", traffic.sentences),
]
ALL = [*PUBLISHED, *TRANSFORMERS, SMOLLM2, *QUANTIZED]
