"""A network as a list of layers, from which every library builds its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi
from phi_kernels.benchmarks.case import random

INPUT = "x"


@dataclass(frozen=True)
class Layer:
    kind: str  # conv, linear, max, avg, mean, add or softmax
    inputs: tuple[str, ...]
    output: str
    window: int = 1
    stride: int = 1
    padding: int = 0
    groups: int = 1
    activation: str = ""  # relu or relu6
    filter_shape: tuple[int, ...] = ()
    has_bias: bool = False
    gain: float = 1.0

    def weights(self) -> list[NDArray[np.float32]]:
        """The filter and the bias, if it has them. They are seeded, and keep the signal's size."""
        if not self.filter_shape:
            return []
        rng = np.random.default_rng(list(self.output.encode()))
        width = self.gain * (12 / math.prod(self.filter_shape[1:])) ** 0.5
        shapes = [self.filter_shape, *[self.filter_shape[:1]] * self.has_bias]
        return [(rng.random(shape, np.float32) - 0.5) * np.float32(width) for shape in shapes]


@dataclass
class Network:
    """Each method adds a layer and returns the name of its result. The last is the output."""

    shape: tuple[int, ...]
    row_major_only: bool = False  # Otherwise each library may take the layout that suits it.
    layers: list[Layer] = field(default_factory=list)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shapes[INPUT] = self.shape

    def conv(
        self, x: str, outputs: int, window: int, stride: int = 1, groups: int = 1, **rest: Any
    ) -> str:
        shape = (outputs, self.shapes[x][1] // groups, window, window)
        rest.update(filter_shape=shape, groups=groups)
        return self._slide("conv", x, outputs, window, stride, window // 2, **rest)

    def pool(self, x: str, kind: str, window: int, stride: int, padding: int) -> str:
        return self._slide(kind, x, self.shapes[x][1], window, stride, padding)

    def add(self, x: str, y: str, activation: str = "") -> str:
        return self._append("add", (x, y), self.shapes[x], activation=activation)

    def softmax(self, x: str) -> str:
        return self._append("softmax", (x,), self.shapes[x])

    def classify(self, x: str) -> str:
        batch, channels = self.shapes[x][:2]
        x = self._append("mean", (x,), (batch, channels))
        shape = (1000, channels)
        return self._append("linear", (x,), (batch, 1000), filter_shape=shape, has_bias=True)

    @property
    def output(self) -> str:
        return self.layers[-1].output

    @property
    def may_be_channels_last(self) -> bool:
        return not self.row_major_only and self.layers[0].kind != "softmax"

    @property
    def flops(self) -> int:
        return sum(
            2 * math.prod(self.shapes[layer.output]) * math.prod(layer.filter_shape[1:])
            for layer in self.layers
            if layer.filter_shape
        )

    @property
    def traffic(self) -> int:
        return 4 * (math.prod(self.shape) + math.prod(self.shapes[self.output]))

    def input(self) -> NDArray[np.float32]:
        return random(*self.shape)

    def evaluator(self, steps: Mapping[str, Callable[..., Any]]) -> Callable[[Any], Any]:
        """Calls each layer's step in turn, and drops each tensor after its last use."""
        if len(self.layers) == 1:
            return steps[self.output]
        last_use = {name: layer for layer in self.layers for name in layer.inputs}
        plan = [
            (layer, steps[layer.output], [n for n in layer.inputs if last_use[n] is layer])
            for layer in self.layers
        ]

        def evaluate(x: Any) -> Any:
            values = {INPUT: x}
            for layer, step, finished in plan:
                values[layer.output] = step(*[values[name] for name in layer.inputs])
                for name in finished:
                    del values[name]
            return values[self.output]

        return evaluate

    def _slide(
        self, kind: str, x: str, channels: int, window: int, stride: int, padding: int, **rest: Any
    ) -> str:
        batch, _, *sides = self.shapes[x]
        shape = (batch, channels, *((n + 2 * padding - window) // stride + 1 for n in sides))
        return self._append(
            kind, (x,), shape, window=window, stride=stride, padding=padding, **rest
        )

    def _append(
        self, kind: str, inputs: tuple[str, ...], shape: tuple[int, ...], **rest: Any
    ) -> str:
        name = f"{kind}{len(self.layers)}"
        self.layers.append(Layer(kind, inputs, name, **rest))
        self.shapes[name] = shape
        return name


def as_inside_a_network(image: NDArray[Any]) -> phi.Tensor:
    """Channels-last, and in our own aligned memory, as the peers' inputs are in theirs."""
    return phi.assign(np.moveaxis(np.ascontiguousarray(np.moveaxis(image, 1, -1)), -1, 1))
