"""Single layers of real networks, each library's with the input that it would get inside one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import phi_kernels as phi
from phi_kernels.benchmarks import eager, peers
from phi_kernels.benchmarks.case import Case, Job
from phi_kernels.benchmarks.network import INPUT, Network, as_inside_a_network

# Channels and side of each 3x3 stride-1 layer of the ResNets.
_RESNET = ((64, 56), (128, 28), (256, 14), (512, 7))
# Input channels, side and output channels of VGG-16's layers.
_VGG = (
    (3, 224, 64),
    (64, 224, 64),
    (64, 112, 128),
    (128, 112, 128),
    (128, 56, 256),
    (256, 56, 256),
    (256, 28, 512),
    (512, 28, 512),
    (512, 14, 512),
)
# The same, then window, stride and groups: ResNet-50's and MobileNetV2's other kinds of layer.
_OTHERS = (
    (3, 224, 64, 7, 2, 1),
    (128, 56, 128, 3, 2, 1),
    (256, 56, 64, 1, 1, 1),
    (256, 14, 1024, 1, 1, 1),
    (144, 56, 144, 3, 1, 144),
    (96, 112, 96, 3, 2, 96),
)
# Kind, channels, side, window, stride and padding.
_POOLS = (
    ("max", 64, 112, 3, 2, 1),  # ResNet
    ("max", 128, 112, 2, 2, 0),  # VGG
    ("avg", 256, 56, 2, 2, 0),  # ResNet-D
    ("avg", 288, 35, 3, 1, 1),  # Inception v3
    ("avg", 2048, 7, 7, 1, 0),  # ResNet-50
)
# Attention in ViT-B, Swin-B and BERT, then ImageNet's classes and GPT-2's vocabulary.
_SOFTMAXES = ((12, 197, 197), (256, 4, 49, 49), (12, 128, 128), (64, 1000), (8, 50257))


def convolutions() -> Iterator[Case]:
    for inputs, side, outputs in (*((c, side, c) for c, side in _RESNET), *_VGG):
        yield _convolution("3x3", inputs, side, outputs, 3, 1, 1)
    for sizes in _OTHERS:
        yield _convolution(None, *sizes)


def pools() -> Iterator[Case]:
    for row_major, shapes in ((False, _POOLS), (True, (_POOLS[0], _POOLS[2]))):
        for kind, channels, side, window, stride, padding in shapes:
            network = Network((1, channels, side, side), row_major)
            network.pool(INPUT, kind, window, stride, padding)
            name = f"{kind} pool {channels}x{side}x{side}, {window}x{window}/{stride}"
            yield _case(name + ", row-major" * row_major, network, "pool")


def softmaxes() -> Iterator[Case]:
    for shape in _SOFTMAXES:
        network = Network(shape)
        network.softmax(INPUT)
        yield _case(f"softmax {'x'.join(map(str, shape))}", network, "softmax")
    yield eager.tiny_softmax()


def _convolution(
    target: str | None, inputs: int, side: int, outputs: int, window: int, stride: int, groups: int
) -> Case:
    network = Network((1, inputs, side, side))
    network.conv(INPUT, outputs, window, stride, groups)
    kind = f"{window}x{window}/{stride}" + " depthwise" * (groups > 1)
    return _case(f"conv {inputs}x{side}x{side} to {outputs}, {kind}", network, target)


def _case(name: str, network: Network, target: str | None) -> Case:
    (layer,) = network.layers
    computes = layer.kind == "conv" and layer.groups == 1
    return Case(
        name,
        partial(_our_job, network),
        peers.makers(network),
        target,
        flops=network.flops if computes else 0,
        traffic=0 if computes else network.traffic,
    )


def _our_job(network: Network) -> Job:
    (layer,) = network.layers
    array = network.input()
    x = as_inside_a_network(array) if network.may_be_channels_last else phi.Tensor(array)
    if layer.kind == "softmax":
        return partial(phi.softmax, x)
    if layer.kind == "conv":
        weights = phi.constant(layer.weights()[0])
        return partial(phi.conv2d, x, weights, layer.stride, layer.padding, groups=layer.groups)
    window = layer.window, layer.stride, layer.padding
    return partial(phi.pool2d, x, *window, pooling_type=layer.kind)
