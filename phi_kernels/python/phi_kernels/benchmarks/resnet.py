"""ResNet-18, written once over three sets of layers. Weights have timm's names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_kernels.benchmarks import libraries

Weights = Mapping[str, NDArray[np.float32]]

_EPSILON = 1e-5
_STATISTICS = ("running_mean", "running_var", "weight", "bias")


class Layers(Protocol):
    def conv_norm(
        self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None
    ) -> Any: ...
    def max_pool(self, x: Any) -> Any: ...
    def classify(self, x: Any) -> Any: ...


def resnet18(layers: Layers, x: Any) -> Any:
    x = layers.max_pool(layers.conv_norm(x, "conv1", 2, True))
    for block, _, _, stride in _blocks():
        skip = x if stride == 1 else layers.conv_norm(x, f"{block}.downsample.0", stride, False)
        x = layers.conv_norm(x, f"{block}.conv1", stride, True)
        x = layers.conv_norm(x, f"{block}.conv2", 1, True, skip)
    return layers.classify(x)


def random_weights() -> Weights:
    """Scaled so that the signal neither dies nor explodes. Timings do not depend on the values."""
    shapes = {"conv1": (64, 3, 7, 7)}
    for block, inputs, outputs, stride in _blocks():
        shapes[f"{block}.conv1"] = (outputs, inputs, 3, 3)
        shapes[f"{block}.conv2"] = (outputs, outputs, 3, 3)
        if stride > 1:
            shapes[f"{block}.downsample.0"] = (outputs, inputs, 1, 1)
    rng = np.random.default_rng(0)
    weights = {"fc.weight": rng.normal(0, 0.04, (1000, 512)), "fc.bias": rng.normal(0, 0.1, 1000)}
    for conv, shape in shapes.items():
        weights[f"{conv}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for name, centre in zip(statistics_of(conv), (0, 1, 1, 0), strict=True):
            weights[name] = centre + rng.uniform(-0.2, 0.2, shape[0])
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _blocks() -> Iterator[tuple[str, int, int, int]]:
    """Each block's name, input channels, output channels and stride."""
    for stage, width in enumerate((64, 128, 256, 512), 1):
        stride = 1 if stage == 1 else 2
        yield f"layer{stage}.0", width // stride, width, stride
        yield f"layer{stage}.1", width, width, 1


def statistics_of(conv: str) -> list[str]:
    norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
    return [f"{norm}.{statistic}" for statistic in _STATISTICS]


class SeparateLayers:
    """One call for each operator, as PyTorch eager makes them."""

    def __init__(self, weights: Weights) -> None:
        self.weights = {name: phi.constant(values) for name, values in weights.items()}

    def conv_norm(self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None) -> Any:
        kernel = self.weights[f"{conv}.weight"]
        mean, variance, scale, bias = (self.weights[name] for name in statistics_of(conv))
        x = phi.conv2d(x, kernel, strides=stride, paddings=kernel.shape[2] // 2)
        x = phi.batch_norm(x, mean, variance, scale, bias, is_test=True, epsilon=_EPSILON).out
        x = x if residual is None else phi.add(x, residual)
        return phi.relu(x) if relu else x

    def max_pool(self, x: Any) -> Any:
        return phi.pool2d(x, kernel_size=3, strides=2, paddings=1)

    def classify(self, x: Any) -> Any:
        x = phi.reshape(phi.pool2d(x, pooling_type="avg", global_pooling=True), [0, -1])
        return phi.matmul(x, self.weights["fc.weight"], transpose_y=True) + self.weights["fc.bias"]


class FusedLayers(SeparateLayers):
    """Batch norm folded into the weights, and the rest fused through extras."""

    def __init__(self, weights: Weights) -> None:
        folded = {name: weights[name] for name in ("fc.weight", "fc.bias")}
        for conv in (name.removesuffix(".weight") for name, w in weights.items() if w.ndim == 4):
            mean, variance, scale, bias = (weights[name] for name in statistics_of(conv))
            factor = scale / np.sqrt(variance + _EPSILON)
            folded[f"{conv}.weight"] = weights[f"{conv}.weight"] * factor[:, None, None, None]
            folded[f"{conv}.bias"] = bias - mean * factor
        super().__init__(folded)

    def conv_norm(self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None) -> Any:
        kernel, bias = self.weights[f"{conv}.weight"], self.weights[f"{conv}.bias"]
        padding = kernel.shape[2] // 2
        return phi.conv2d(
            x, kernel, stride, padding, Bias=bias, ResidualData=residual, fuse_relu=relu
        )


class TorchLayers:
    def __init__(self, weights: Weights, layout: Any) -> None:
        torch = self.torch = libraries.load("torch")
        self.weights = {
            name: torch.tensor(w).to(memory_format=layout) if w.ndim == 4 else torch.tensor(w)
            for name, w in weights.items()
        }

    def conv_norm(self, x: Any, conv: str, stride: int, relu: bool, residual: Any = None) -> Any:
        kernel = self.weights[f"{conv}.weight"]
        mean, variance, scale, bias = (self.weights[name] for name in statistics_of(conv))
        x = self.torch.nn.functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2)
        x = self.torch.nn.functional.batch_norm(x, mean, variance, scale, bias, eps=_EPSILON)
        x = x if residual is None else x.add_(residual)
        return x.relu_() if relu else x

    def max_pool(self, x: Any) -> Any:
        return self.torch.nn.functional.max_pool2d(x, 3, 2, 1)

    def classify(self, x: Any) -> Any:
        features = x.mean((2, 3))
        return self.torch.addmm(self.weights["fc.bias"], features, self.weights["fc.weight"].T)
