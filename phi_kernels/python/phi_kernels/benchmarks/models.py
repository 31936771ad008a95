"""Whole networks, which we run as programs."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import phi_kernels as phi
from phi_kernels.benchmarks import classifiers, model_files, peers, traffic
from phi_kernels.benchmarks.case import TRAINED_TOLERANCE, Case, Job
from phi_kernels.benchmarks.network import INPUT, Network
from phi_kernels.benchmarks.onnx_export import export
from phi_kernels.benchmarks.peers import onnxruntime, openvino

# The part of the file's name, and the input that PaddleOCR's pipeline would give it.
_OCR = {
    "detection": ("det", (1, 3, 640, 640)),
    "orientation": ("cls", (6, 3, 48, 192)),
    "recognition": ("rec", (1, 3, 48, 320)),
}


def cases() -> Iterator[Case]:
    usual = peers.FRAMEWORKS + peers.RUNTIMES
    for depth in (18, 50):
        for batch in (1, 16):
            network, target = classifiers.resnet(depth, batch), f"ResNet-{depth}"
            yield _built(target, network, target, (*usual, "ncnn"))
    yield _built("MobileNetV2", classifiers.mobilenet_v2(1), "models", usual)
    for length in (16, 128):
        feeds = partial(traffic.sentences, 1, length)
        yield _trained(f"MiniLM, {length} tokens", model_files.MINILM, feeds, "pass --download")
    for role, (part, shape) in _OCR.items():
        name, pattern = f"PP-OCR {role}, {'x'.join(map(str, shape))}", f"*_{part}*.onnx"
        feeds = partial(traffic.printed_lines, shape[0], *shape[2:])
        yield _trained(name, pattern, feeds, f"--models has no {pattern}")


def program_job(model: bytes | Path, feeds: Mapping[str, Any], optimize: bool = True) -> Job:
    if isinstance(model, Path):
        program = phi.load(model, optimize)
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(model)
            program = phi.load(path, optimize)
    name = program.outputs[0].name
    return lambda: program.run(feeds)[name]


def _built(name: str, network: Network, target: str, names: tuple[str, ...]) -> Case:
    return Case(
        f"{name}, batch {network.shape[0]}, program",
        lambda: program_job(export(network), {INPUT: network.input()}),
        peers.makers(network, names),
        target,
        flops=network.flops,
    )


def _trained(name: str, pattern: str, feeds: Callable[[], Mapping[str, Any]], cure: str) -> Case:
    path = model_files.find(pattern)

    def job(make: Callable[..., Job]) -> Job:
        return make(path, feeds())

    return Case(
        name,
        partial(job, program_job),
        {
            "onnxruntime": partial(job, onnxruntime.model_job),
            "openvino": partial(job, openvino.model_job),
        },
        "models",
        tolerance=TRAINED_TOLERANCE,
        skipped="" if path else f"no model file; {cure}",
    )
