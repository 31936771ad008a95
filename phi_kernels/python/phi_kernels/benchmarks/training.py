"""One training step of ResNet-18: forward, loss, backward and SGD with momentum."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Case, Job, random
from phi_kernels.benchmarks.resnet import random_weights, resnet18, statistics_of

BATCH = 8
LAYOUTS = ("NCHW", "channels-last")
_LEARNING_RATE, _MOMENTUM = 1e-3, 0.9


def cases() -> Iterator[Case]:
    yield Case(
        f"ResNet-18 training step, batch {BATCH}",
        partial(our_step, BATCH),
        {"torch": lambda: {layout: torch_step(BATCH, layout) for layout in LAYOUTS}},
        target="training",
        gradients=True,
    )


def _batch(size: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    return random(size, 3, 224, 224), np.random.default_rng(0).integers(0, 1000, size)


class _OurLayers:
    def __init__(self, parameters: Mapping[str, Any], statistics: dict[str, Any]) -> None:
        self._parameters, self._statistics = parameters, statistics

    def conv_norm(self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None) -> Any:
        p, running = self._parameters, self._statistics
        mean, variance, scale, bias = statistics_of(conv)
        kernel = p[f"{conv}.weight"]
        x = phi.conv2d(x, kernel, strides=stride, paddings=kernel.shape[2] // 2)
        x, running[mean], running[variance], *_ = phi.batch_norm(
            x, running[mean], running[variance], p[scale], p[bias]
        )
        x = x if residual is None else x + residual
        return phi.relu(x) if relu else x

    def max_pool(self, x: Any) -> Any:
        return phi.pool2d(x, kernel_size=3, strides=2, paddings=1)

    def classify(self, x: Any) -> Any:
        p = self._parameters
        return phi.matmul(phi.mean(x, [2, 3]), p["fc.weight"], transpose_y=True) + p["fc.bias"]


def our_step(batch: int) -> Job:
    """The job returns the loss, and the first filter after the step."""
    images, labels = _batch(batch)
    parameters: dict[str, Any] = dict(random_weights())
    statistics = {name: parameters.pop(name) for name in list(parameters) if "running" in name}
    velocities: dict[str, Any] = {name: np.zeros_like(p) for name, p in parameters.items()}

    def loss(p: Mapping[str, Any]) -> phi.Tensor:
        logits = resnet18(_OurLayers(p, statistics), images)
        return phi.mean(phi.cross_entropy_with_softmax(logits, labels).loss)

    def step() -> tuple[Any, Any]:
        value, gradients = phi.value_and_grad(loss)(parameters)
        for name in parameters:
            parameters[name], velocities[name] = phi.momentum(
                parameters[name], gradients.pop(name), velocities[name], _LEARNING_RATE, _MOMENTUM
            )
        return value, parameters["conv1.weight"]

    return step


class _TorchLayers:
    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._weights, self._functional = weights, libraries.load("torch").nn.functional

    def conv_norm(self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None) -> Any:
        kernel = self._weights[f"{conv}.weight"]
        x = self._functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2)
        x = self._functional.batch_norm(x, *map(self._weights.get, statistics_of(conv)), True)
        x = x if residual is None else x.add_(residual)
        return x.relu_() if relu else x

    def max_pool(self, x: Any) -> Any:
        return self._functional.max_pool2d(x, 3, 2, 1)

    def classify(self, x: Any) -> Any:
        weights = self._weights
        return self._functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def torch_step(batch: int, layout: str) -> Job:
    torch = libraries.load("torch")
    order = torch.contiguous_format if layout == "NCHW" else torch.channels_last

    def convert(array: NDArray[Any]) -> Any:
        tensor = torch.from_numpy(array)
        return tensor.contiguous(memory_format=order) if array.ndim == 4 else tensor

    pixels, classes = _batch(batch)
    images, labels = convert(pixels), convert(classes)
    weights = {name: convert(values) for name, values in random_weights().items()}
    trained = [w.requires_grad_() for name, w in weights.items() if "running" not in name]
    optimizer = torch.optim.SGD(trained, _LEARNING_RATE, _MOMENTUM)
    layers = _TorchLayers(weights)

    def step() -> tuple[Any, Any]:
        loss = torch.nn.functional.cross_entropy(resnet18(layers, images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach(), weights["conv1.weight"].detach()

    return step
