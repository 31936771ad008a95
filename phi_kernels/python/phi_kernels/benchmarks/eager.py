"""Eager code beside PyTorch and Paddle: tiny calls, backward passes and a whole network."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

import phi_kernels as phi
from phi_kernels.benchmarks import libraries, resnet
from phi_kernels.benchmarks.case import Case, Job, random
from phi_kernels.benchmarks.network import INPUT, Network, as_inside_a_network
from phi_kernels.benchmarks.peers import torch as on_torch

_TRAINING_BATCH = 8
# Input channels, side, output channels, window and stride, from ResNet-18 and ResNet-50.
_TRAINED_LAYERS = (
    (64, 56, 64, 3, 1),
    (128, 28, 128, 3, 1),
    (256, 14, 256, 3, 1),
    (512, 7, 512, 3, 1),
    (64, 56, 128, 3, 2),
    (256, 56, 64, 1, 1),
    (256, 14, 1024, 1, 1),
)


def tiny_calls() -> Iterator[Case]:
    yield tiny_softmax()
    yield _tiny("add 1x8", "add", "add", [(1, 8), (1, 8)])
    shapes = [(1, 8, 8, 8), (8, 8, 3, 3)]
    yield _tiny("conv 8x8x8 to 8, 3x3/1", "conv2d", "nn.functional.conv2d", shapes)


def tiny_softmax() -> Case:
    return _tiny("softmax 1x8", "softmax", "nn.functional.softmax", [(1, 8)], -1)


def backward_passes() -> Iterator[Case]:
    """The result and both gradients. Weights change in training, so ours are not constants."""
    for inputs, side, outputs, window, stride in _TRAINED_LAYERS:
        network = Network((_TRAINING_BATCH, inputs, side, side))
        network.conv(INPUT, outputs, window, stride)
        yield Case(
            f"conv and backward {_TRAINING_BATCH}x{inputs}x{side}x{side} to {outputs}, "
            f"{window}x{window}/{stride}",
            partial(_our_backward, network),
            {
                "torch": partial(_torch_backward, network),
                "paddle": partial(_paddle_backward, network),
            },
            "backward",
            flops=3 * network.flops,
            gradients=True,
        )


def networks() -> Iterator[Case]:
    for batch in (1, 8):
        for style, layers in (("fused", resnet.FusedLayers), ("unfused", resnet.SeparateLayers)):
            yield Case(
                f"ResNet-18, batch {batch}, {style}",
                partial(_our_resnet, layers, batch),
                {"torch": partial(_torch_resnet, batch)},
            )


def _tiny(name: str, op: str, paddle_function: str, shapes: list[Any], *attributes: int) -> Case:
    """Each library gets its own tensors, and no Python stands between the timer and the call."""

    def job(library: str, function: str, as_tensor: str) -> Job:
        call, tensor = operator.attrgetter(function, as_tensor)(libraries.load(library))
        inputs = [tensor(random(*shape, seed=seed)) for seed, shape in enumerate(shapes)]
        return partial(call, *inputs, *attributes)

    peers = {
        "torch": partial(job, "torch", op, "tensor"),
        "paddle": partial(job, "paddle", paddle_function, "to_tensor"),
    }
    return Case(name, partial(job, libraries.OURS, op, "Tensor"), peers, "tiny")


def _operands(network: Network) -> tuple[Any, Any, Any]:
    """The input, the filter and the result's gradient."""
    gradient = random(*network.shapes[network.output], seed=1)
    return network.input(), network.layers[0].weights()[0], gradient


def _our_backward(network: Network) -> Job:
    image, weights, gradient = _operands(network)
    x, w, dy = as_inside_a_network(image), phi.Tensor(weights), as_inside_a_network(gradient)
    window = network.layers[0].stride, network.layers[0].padding
    return lambda: (phi.conv2d(x, w, *window), *phi.conv2d_grad(x, w, dy, *window))


def _torch_backward(network: Network) -> dict[str, Job]:
    torch, layer = libraries.load("torch"), network.layers[0]

    def job(x: Any, w: Any, dy: Any) -> Any:
        y = torch.conv2d(x.requires_grad_(), w.requires_grad_(), None, layer.stride, layer.padding)
        return y, *torch.autograd.grad(y, (x, w), dy)

    return {
        form: partial(job, *(on_torch.tensor(each, layout) for each in _operands(network)))
        for form, layout in on_torch.layouts().items()
    }


def _paddle_backward(network: Network) -> Job:
    paddle, layer = libraries.load("paddle"), network.layers[0]
    x, w, dy = map(paddle.to_tensor, _operands(network))
    x.stop_gradient = w.stop_gradient = False

    def job() -> Any:
        y = paddle.nn.functional.conv2d(x, w, None, layer.stride, layer.padding)
        return y, *paddle.grad(y, (x, w), dy)

    return job


def _our_resnet(layers: type[resnet.SeparateLayers], batch: int) -> Job:
    return partial(resnet.resnet18, layers(resnet.random_weights()), random(batch, 3, 224, 224))


def _torch_resnet(batch: int) -> dict[str, Job]:
    weights, image = resnet.random_weights(), random(batch, 3, 224, 224)
    return {
        form: partial(
            resnet.resnet18, resnet.TorchLayers(weights, layout), on_torch.tensor(image, layout)
        )
        for form, layout in on_torch.layouts().items()
    }
