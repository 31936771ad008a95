"""Whole networks, which we run as programs."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import phi_kernels as phi
from phi_kernels.benchmarks import classifiers, machine, peers, workloads
from phi_kernels.benchmarks.case import TRAINED_TOLERANCE, Case, Job
from phi_kernels.benchmarks.network import INPUT, Network
from phi_kernels.benchmarks.onnx_export import export
from phi_kernels.benchmarks.peers import onnxruntime, openvino
from phi_kernels.benchmarks.workloads import Workload

_QUANTIZED_TOLERANCE = 0.15
_WITHOUT_SATURATION = {"session.x64quantprecision": "1"}


def cases() -> Iterator[Case]:
    usual = peers.FRAMEWORKS + peers.RUNTIMES
    for depth in (18, 50):
        for batch in (1, 16):
            network, target = classifiers.resnet(depth, batch), f"ResNet-{depth}"
            yield _built(target, network, target, (*usual, "ncnn"))
    yield _built("MobileNetV2", classifiers.mobilenet_v2(1), "models", usual)
    for workload in workloads.PUBLISHED:
        yield _trained(workload, "models")


def transformers() -> Iterator[Case]:
    for workload in workloads.TRANSFORMERS:
        yield _trained(workload, "transformers")
    yield _trained(workloads.SMOLLM2, "SmolLM2")


def quantized() -> Iterator[Case]:
    """Where the peers saturate, two rows take a row's place: one exact, and one that is not."""
    for workload in workloads.QUANTIZED:
        case = _trained(workload, "quantized")
        case = replace(case, tolerance=_QUANTIZED_TOLERANCE, is_quantized=True)
        if not workload.saturates:
            yield case
            continue
        if machine.has_vnni():
            yield case
            case = replace(case, skipped="with VNNI no peer saturates")
        exact = partial(onnxruntime.model_job, settings=_WITHOUT_SATURATION)
        yield replace(
            case,
            name=f"{case.name}, beside x64quantprecision=1",
            peers={"onnxruntime": partial(_job, exact, workload)},
            target="quantized: exact",
        )
        yield replace(
            case,
            name=f"{case.name}, beside a saturating peer",
            peers={"onnxruntime": case.peers["onnxruntime"]},
            target="quantized: inexact",
            tolerance=None,
        )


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


def _trained(workload: Workload, target: str) -> Case:
    precision = "u8" if target == "quantized" else "f32"
    return Case(
        workload.title,
        partial(_job, program_job, workload),
        {
            "onnxruntime": partial(_job, onnxruntime.model_job, workload),
            "openvino": partial(_job, partial(openvino.model_job, precision=precision), workload),
        },
        target,
        tolerance=TRAINED_TOLERANCE,
        skipped=workload.why_absent,
        model=workload.file,
    )


def _job(make: Callable[..., Job], workload: Workload) -> Job:
    return make(workload.path, workload.feeds())
