"""ncnn on a ResNet, in float32 with its Winograd on. It takes a batch one image at a time."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Job
from phi_kernels.benchmarks.network import INPUT, Layer, Network

_MAGIC = 7767517
_FLOAT32_TAG = bytes(4)  # It precedes a filter, but not a bias.
_HALF_PRECISION = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage")
# A line of the text format: type, inputs, outputs and numbered parameters.
_Line = tuple[str, list[str], list[str], str]


def jobs(network: Network) -> dict[str, Job]:
    ncnn = libraries.load("ncnn")
    net = ncnn.Net()
    net.opt.num_threads = libraries.thread_count()
    net.opt.use_vulkan_compute = False
    for option in _HALF_PRECISION:
        setattr(net.opt, f"use_{option}", False)
    with tempfile.TemporaryDirectory() as folder:
        text, weights = Path(folder, "net.param"), Path(folder, "net.bin")
        text.write_text(_describe(network))
        weights.write_bytes(b"".join(_weights(network)))
        if net.load_param(str(text)) or net.load_model(str(weights)):
            raise RuntimeError("ncnn refused the network")
    batch = network.input()
    images = [ncnn.Mat(image).clone() for image in batch]

    def classify(image: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input(INPUT, image)
            return np.array(extractor.extract(network.output)[1])

    return {"packed": lambda: np.stack([classify(image) for image in images])}


def _weights(network: Network) -> Iterator[bytes]:
    for layer in network.layers:
        if layer.filter_shape:
            yield _FLOAT32_TAG
            yield from (array.tobytes() for array in layer.weights())


def _describe(network: Network) -> str:
    uses = Counter(name for layer in network.layers for name in layer.inputs)
    lines: list[_Line] = [("Input", [], [INPUT], "")]
    # A blob may have one reader only, so a Split makes a name for each.
    names = {INPUT: [INPUT]}
    for layer in network.layers:
        lines += _lines(layer, [names[name].pop() for name in layer.inputs])
        names[layer.output] = [layer.output]
        if uses[layer.output] > 1:
            names[layer.output] = [f"{layer.output}_{n}" for n in range(uses[layer.output])]
            lines.append(("Split", [layer.output], list(names[layer.output]), ""))
    blobs = sum(len(outputs) for _, _, outputs, _ in lines)
    rows = (
        f"{kind} layer{index} {len(inputs)} {len(outputs)} {' '.join(inputs + outputs)} {values}\n"
        for index, (kind, inputs, outputs, values) in enumerate(lines)
    )
    return f"{_MAGIC}\n{len(lines)} {blobs}\n{''.join(rows)}"


def _lines(layer: Layer, inputs: list[str]) -> list[_Line]:
    if layer.kind == "add":
        total = [f"{layer.output}_sum"]
        return [("BinaryOp", inputs, total, "0=0"), ("ReLU", total, [layer.output], "")]
    outputs, size = (*layer.filter_shape, 0)[0], int(np.prod(layer.filter_shape))
    relu = int(layer.activation == "relu")
    window, stride, padding = layer.window, layer.stride, layer.padding
    kind, values = {
        "conv": (
            "Convolution",
            f"0={outputs} 1={window} 3={stride} 4={padding} 5=1 6={size} 9={relu}",
        ),
        "max": ("Pooling", f"0=0 1={window} 2={stride} 3={padding} 5=1"),
        "mean": ("Pooling", "0=1 4=1"),
        "linear": ("InnerProduct", f"0={outputs} 1=1 2={size}"),
    }[layer.kind]
    return [(kind, inputs, [layer.output], values)]
