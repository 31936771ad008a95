"""The 1-D convolutions of audio models."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import helper

import phi_kernels as phi
from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Case, Job, random
from phi_kernels.benchmarks.network import INPUT, as_inside_a_network
from phi_kernels.benchmarks.onnx_export import assemble
from phi_kernels.benchmarks.peers import onnxruntime, openvino


class _Layer(NamedTuple):
    inputs: int
    length: int
    outputs: int
    window: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1

    @property
    def padding(self) -> int:
        return self.window // 2 * self.dilation

    @property
    def settings(self) -> tuple[int, int, int, int]:
        return self.stride, self.padding, self.dilation, self.groups

    def signal(self) -> NDArray[np.float32]:
        return random(1, self.inputs, self.length)

    def weights(self) -> NDArray[np.float32]:
        return random(self.outputs, self.inputs // self.groups, self.window)

    def model(self, nhwc: bool = False) -> bytes:
        steps = dict(strides=[self.stride], dilations=[self.dilation], pads=[self.padding] * 2)
        node = helper.make_node("Conv", [INPUT, "w"], ["y"], "", group=self.groups, **steps)  # type: ignore[arg-type]
        return assemble([node], {"w": self.weights()}, (1, self.inputs, self.length), nhwc)


_LAYERS = (
    _Layer(80, 3000, 384, 3),  # Whisper-tiny
    _Layer(384, 3000, 384, 3, stride=2),
    _Layer(1, 16000, 512, 10, stride=5),  # wav2vec 2.0
    _Layer(128, 2048, 128, 7, dilation=3),  # HiFi-GAN
    _Layer(256, 500, 256, 31, groups=256),  # Conformer
)


def cases() -> Iterator[Case]:
    for layer in _LAYERS:
        kind = f"{layer.window}/{layer.stride}"
        kind += " dilated" * (layer.dilation > 1) + " depthwise" * (layer.groups > 1)
        products = layer.outputs * layer.inputs // layer.groups * layer.window
        yield Case(
            f"conv1d {layer.inputs}x{layer.length} to {layer.outputs}, {kind}",
            partial(_ours, layer),
            {
                "torch": partial(_torch, layer),
                "onnxruntime": partial(_onnxruntime, layer),
                "openvino": partial(_openvino, layer),
            },
            flops=2 * products * (layer.length // layer.stride),
        )


def _ours(layer: _Layer) -> Job:
    x, w = as_inside_a_network(layer.signal()), phi.constant(layer.weights())
    stride, padding, dilation, groups = layer.settings
    return partial(phi.conv1d, x, w, stride, padding, dilations=dilation, groups=groups)


def _torch(layer: _Layer) -> Job:
    torch = libraries.load("torch")
    x, w = torch.tensor(layer.signal()), torch.tensor(layer.weights())
    return partial(torch.conv1d, x, w, None, *layer.settings)


def _onnxruntime(layer: _Layer) -> Job:
    return onnxruntime.model_job(layer.model(), {INPUT: layer.signal()})


def _openvino(layer: _Layer) -> dict[str, Job]:
    return {
        "row-major": openvino.model_job(layer.model(), {INPUT: layer.signal()}),
        "channels-last": openvino.nhwc_job(layer.model(nhwc=True), layer.signal()),
    }
