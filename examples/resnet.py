"""Name what a photo shows, with ResNet-18 on generated kernels alone.

    python examples/resnet.py            # scikit-image's cat
    python examples/resnet.py photo.jpg

The weights are timm/resnet18.a1_in1k and the class names are from microsoft/resnet-50, both on
Hugging Face. Needs this package's `examples` extra.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import phi_kernels as phi

Array = NDArray[np.float32]


class Conv:
    """A convolution with the batch norm after it folded in."""

    def __init__(self, weights: dict[str, Array], conv: str, norm: str, stride: int = 1) -> None:
        factor = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        # A constant is repacked for oneDNN once, not on every call.
        self.filter = phi.constant(weights[f"{conv}.weight"] * factor.reshape(-1, 1, 1, 1))
        self.bias = phi.constant(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * factor)
        self.stride = stride

    def __call__(
        self, x: phi.Tensor, activation: str = "relu", residual: phi.Tensor | None = None
    ) -> phi.Tensor:
        return phi.conv2d(
            x,
            self.filter,
            strides=self.stride,
            paddings=self.filter.shape[2] // 2,
            Bias=self.bias,
            ResidualData=residual,
            fuse_activation=activation,
        )


class Block:
    def __init__(self, weights: dict[str, Array], name: str) -> None:
        shrinks = f"{name}.downsample.0.weight" in weights
        self.first = Conv(weights, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1)
        self.second = Conv(weights, f"{name}.conv2", f"{name}.bn2")
        self.shortcut = None
        if shrinks:
            self.shortcut = Conv(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2)

    def __call__(self, x: phi.Tensor) -> phi.Tensor:
        residual = self.shortcut(x, activation="") if self.shortcut else x
        return self.second(self.first(x), residual=residual)


class ResNet18:
    def __init__(self, weights: dict[str, Array]) -> None:
        self.stem = Conv(weights, "conv1", "bn1", stride=2)
        self.blocks = [Block(weights, f"layer{i}.{j}") for i in (1, 2, 3, 4) for j in (0, 1)]
        self.classes = phi.constant(weights["fc.weight"].T)
        self.bias = phi.constant(weights["fc.bias"])

    def __call__(self, images: Array) -> phi.Tensor:
        x = phi.pool2d(self.stem(phi.Tensor(images)), kernel_size=3, strides=2, paddings=1)
        for block in self.blocks:
            x = block(x)
        features = phi.reshape(phi.pool2d(x, pooling_type="avg", global_pooling=True), [0, -1])
        return phi.add(phi.matmul(features, self.classes), self.bias)


def download_weights() -> dict[str, Array]:
    return load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))


def download_class_names() -> dict[str, str]:
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text("utf-8")
    return dict(json.loads(config)["id2label"])


def load_photo(path: Path | None) -> Array:
    """As the model was evaluated: the middle 95% at 224x224, with ImageNet's normalisation."""
    photo = Image.open(path) if path else Image.fromarray(skimage.data.chelsea())
    upright = ImageOps.exif_transpose(photo).convert("RGB")
    square = ImageOps.fit(upright, (224, 224), Image.Resampling.BICUBIC, bleed=0.025)
    pixels = (np.asarray(square) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.asarray(pixels.transpose(2, 0, 1)[None], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", nargs="?", type=Path)
    try:
        image = load_photo(parser.parse_args().photo)
    except OSError as error:
        parser.error(str(error))

    network, names = ResNet18(download_weights()), download_class_names()
    with phi.backend("onednn", fallback=False):
        (probabilities,) = phi.softmax(network(image)).numpy()
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {names[str(index)]}")


if __name__ == "__main__":
    main()
