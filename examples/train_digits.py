"""Trains a small CNN on scikit-learn's handwritten digits.

python examples/train_digits.py [--epochs 12] [--autocast]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import phi_kernels as phi

Array = NDArray[Any]
Parameters = dict[str, Any]

BATCH = 32
LEARNING_RATE = 0.03
MOMENTUM = 0.9


def load_digits() -> tuple[Array, Array, Array, Array]:
    """Images and labels to train on, and the quarter of them that is held out."""
    from sklearn import datasets

    images, labels = datasets.load_digits(return_X_y=True)
    images = (images.reshape(-1, 1, 8, 8) / 16).astype(np.float32)
    held_out = np.arange(len(labels)) % 4 == 0
    return images[~held_out], labels[~held_out], images[held_out], labels[held_out]


def initial_parameters(rng: np.random.Generator) -> Parameters:
    parameters = {}
    for layer, shape in {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "fc": (10, 512)}.items():
        spread = np.sqrt(2 / np.prod(shape[1:]))
        parameters[layer] = rng.normal(0, spread, shape).astype(np.float32)
        parameters[f"{layer}.bias"] = np.zeros(shape[0], np.float32)
    return parameters


def logits(p: Parameters, images: Array) -> phi.Tensor:
    x = phi.conv2d(images, p["conv1"], paddings=1, Bias=p["conv1.bias"], fuse_activation="relu")
    x = phi.conv2d(x, p["conv2"], paddings=1, Bias=p["conv2.bias"], fuse_activation="relu")
    x = phi.flatten(phi.pool2d(x, kernel_size=2), 1, -1)
    return phi.add(phi.matmul(x, p["fc"], transpose_y=True), p["fc.bias"])


def loss(p: Parameters, images: Array, labels: Array) -> phi.Tensor:
    return phi.mean(phi.cross_entropy_with_softmax(logits(p, images), labels).loss)


def batches(
    rng: np.random.Generator, images: Array, labels: Array
) -> Iterator[tuple[Array, Array]]:
    """One epoch."""
    order = rng.permutation(len(labels))
    for start in range(0, len(order) - BATCH + 1, BATCH):
        chosen = order[start : start + BATCH]
        yield images[chosen], labels[chosen]


def step(p: Parameters, velocities: Parameters, images: Array, labels: Array) -> float:
    """Replaces the entries of both dicts, and returns the loss before the step."""
    value, gradients = phi.value_and_grad(loss)(p, images, labels)
    for name, gradient in gradients.items():
        p[name], velocities[name] = phi.momentum(
            p[name], gradient, velocities[name], LEARNING_RATE, MOMENTUM
        )
    return float(value)


def train(epochs: int, autocast: bool = False) -> float:
    """Returns the accuracy on the held-out images."""
    images, labels, test_images, test_labels = load_digits()
    rng = np.random.default_rng(0)
    p = initial_parameters(rng)
    velocities = {name: np.zeros_like(values) for name, values in p.items()}
    for epoch in range(1, epochs + 1):
        with phi.autocast("bfloat16", enabled=autocast):
            losses = [step(p, velocities, *batch) for batch in batches(rng, images, labels)]
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}")
    return float(np.mean(np.asarray(phi.argmax(logits(p, test_images))) == test_labels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small CNN on handwritten digits.")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--autocast", action="store_true", help="compute in bfloat16")
    options = parser.parse_args()
    print(f"held-out accuracy: {train(options.epochs, options.autocast):.1%}")
