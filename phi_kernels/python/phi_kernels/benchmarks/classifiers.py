"""ImageNet classifiers with seeded weights, and with batch norm already folded into them."""

from __future__ import annotations

from functools import partial

from phi_kernels.benchmarks.network import INPUT, Network

_RELU_GAIN = 2**0.5
_BRANCH_GAIN = 0.5  # Keeps the sum over many residual blocks from growing.
# Output channels, blocks and first stride of each stage.
_MOBILENET_STAGES = (
    (16, 1, 1),
    (24, 2, 2),
    (32, 3, 2),
    (64, 4, 2),
    (96, 3, 1),
    (160, 3, 2),
    (320, 1, 1),
)


def resnet(depth: int, batch: int) -> Network:
    network = Network((batch, 3, 224, 224))
    linear = partial(network.conv, has_bias=True)
    conv = partial(linear, activation="relu", gain=_RELU_GAIN)
    x = network.pool(conv(INPUT, 64, 7, 2), "max", 3, 2, 1)
    for stage, blocks in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
        width = 64 << stage
        outputs = width if depth == 18 else 4 * width
        for stride in [2 if stage else 1] + [1] * (blocks - 1):
            skip = x if network.shapes[x][1] == outputs else linear(x, outputs, 1, stride)
            x = conv(x if depth == 18 else conv(x, width, 1), width, 3, stride)
            x = linear(x, outputs, 3 if depth == 18 else 1, gain=_BRANCH_GAIN)
            x = network.add(x, skip, "relu")
    network.classify(x)
    return network


def mobilenet_v2(batch: int) -> Network:
    network = Network((batch, 3, 224, 224))
    linear = partial(network.conv, has_bias=True)
    conv = partial(linear, activation="relu6", gain=_RELU_GAIN)
    x = conv(INPUT, 32, 3, 2)
    for stage, (outputs, blocks, first_stride) in enumerate(_MOBILENET_STAGES):
        for stride in [first_stride] + [1] * (blocks - 1):
            inputs = network.shapes[x][1]
            wide = 6 * inputs if stage else inputs
            y = conv(conv(x, wide, 1) if stage else x, wide, 3, stride, wide)
            y = linear(y, outputs, 1)
            x = network.add(y, x) if inputs == outputs else y
    network.classify(conv(x, 1280, 1))
    return network
