"""ONNX Runtime's quantizers. Each function writes one model, from the float32 one at `source`."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.benchmarks import libraries

libraries.load("onnxruntime")
_tools = importlib.import_module("onnxruntime.quantization")
_PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")  # They come in scikit-image's wheel.
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def dynamic(path: str, source: str) -> None:
    _tools.quantize_dynamic(source, path)


def static(path: str, source: str) -> None:
    """QDQ, with unsigned activations, which are ONNX Runtime's fastest on x86."""
    _static(path, source, per_channel=True, activation_type=_tools.QuantType.QUInt8)


def static_7_bits(path: str, source: str) -> None:
    """Weights of 7 bits cannot saturate the 16-bit sums of a CPU without VNNI."""
    unsigned = _tools.QuantType.QUInt8
    _static(path, source, per_channel=True, activation_type=unsigned, reduce_range=True)


def static_defaults(path: str, source: str) -> None:
    """Signed activations, and one scale for each filter bank."""
    _static(path, source)


def photos() -> Iterator[NDArray[np.float32]]:
    """Each as a batch of one for an ImageNet classifier."""
    data, transform = (importlib.import_module(f"skimage.{n}") for n in ("data", "transform"))
    for name in _PHOTOS:
        pixels = transform.resize(getattr(data, name)(), (224, 224))
        pixels = (pixels - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        yield np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def _static(path: str, source: str, **options: Any) -> None:
    feeds = ({"pixel_values": photo} for photo in photos())
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    _tools.quantize_static(source, path, reader, **options)
