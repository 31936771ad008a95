"""What is timed. Shapes come from ResNet, MobileNetV2, ViT, Swin and GPT-2."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

import phi_kernels as phi
from phi_kernels.benchmarks import resnet
from phi_kernels.benchmarks.timing import Workload

_LAYOUTS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}


def _random(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _in_both_layouts(*arrays: NDArray[np.float32]) -> dict[str, list[torch.Tensor]]:
    return {
        name: [torch.tensor(array).to(memory_format=layout) for array in arrays]
        for name, layout in _LAYOUTS.items()
    }


def _as_inside_a_network(image: NDArray[np.float32]) -> phi.Tensor:
    """Channels-last in memory, as our convolutions leave it."""
    return phi.Tensor(image.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2))


def _networks() -> Iterator[Workload]:
    weights = resnet.random_weights()
    for batch in (1, 8):
        image = _random(batch, 3, 224, 224)
        peers = {
            name: partial(resnet.resnet18, resnet.TorchLayers(weights, _LAYOUTS[name]), x)
            for name, (x,) in _in_both_layouts(image).items()
        }
        for style, layers in (("fused", resnet.FusedLayers), ("unfused", resnet.SeparateLayers)):
            ours = partial(resnet.resnet18, layers(weights), image)
            yield Workload(f"ResNet-18, batch {batch}, {style}", ours, peers)


def _convolutions() -> Iterator[Workload]:
    for inputs, side, outputs, window, stride, groups in (
        (3, 224, 64, 7, 2, 1),
        (64, 56, 64, 3, 1, 1),
        (256, 14, 256, 3, 1, 1),
        (512, 7, 512, 3, 1, 1),
        (256, 56, 64, 1, 1, 1),
        (144, 56, 144, 3, 1, 144),
    ):
        x, w = _random(1, inputs, side, side), _random(outputs, inputs // groups, window, window)
        kind = f"{window}x{window}/{stride}" + (" depthwise" if groups > 1 else "")
        yield Workload(
            f"conv {inputs}x{side}x{side} to {outputs}, {kind}",
            partial(
                phi.conv2d,
                _as_inside_a_network(x),
                phi.constant(w),
                stride,
                window // 2,
                groups=groups,
            ),
            {
                name: partial(functional.conv2d, tx, tw, None, stride, window // 2, 1, groups)
                for name, (tx, tw) in _in_both_layouts(x, w).items()
            },
        )


def _pools() -> Iterator[Workload]:
    for kind, channels, side, window, stride, padding in (
        ("max", 64, 112, 3, 2, 1),
        ("avg", 256, 56, 2, 2, 0),
        ("avg", 2048, 7, 7, 1, 0),
    ):
        x = _random(1, channels, side, side)
        peer: Callable[..., torch.Tensor] = getattr(functional, f"{kind}_pool2d")
        yield Workload(
            f"{kind} pool {channels}x{side}x{side}, {window}x{window}/{stride}",
            partial(
                phi.pool2d, _as_inside_a_network(x), window, stride, padding, pooling_type=kind
            ),
            {
                name: partial(peer, tx, window, stride, padding)
                for name, (tx,) in _in_both_layouts(x).items()
            },
        )


def _softmaxes() -> Iterator[Workload]:
    for shape in ((12, 197, 197), (256, 4, 49, 49), (64, 1000), (8, 50257), (1, 8)):
        x = _random(*shape)
        yield Workload(
            f"softmax {'x'.join(map(str, shape))}",
            partial(phi.softmax, phi.Tensor(x)),
            {"row-major": partial(torch.softmax, torch.tensor(x), -1)},
        )


WORKLOADS: dict[str, Callable[[], Iterator[Workload]]] = {
    "network": _networks,
    "conv": _convolutions,
    "pool": _pools,
    "softmax": _softmaxes,
}
