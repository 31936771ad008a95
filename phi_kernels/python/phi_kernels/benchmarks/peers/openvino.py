"""OpenVINO, with fixed shapes, a stated precision and no copies of inputs or outputs."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Job
from phi_kernels.benchmarks.network import INPUT, Network
from phi_kernels.benchmarks.onnx_export import export


def jobs(network: Network) -> dict[str, Job]:
    forms = {"row-major": model_job(export(network), {INPUT: network.input()})}
    if [layer.kind for layer in network.layers] == ["conv"]:
        forms["channels-last"] = nhwc_job(export(network, nhwc=True), network.input())
    return forms


def nhwc_job(model: bytes, image: Any, precision: str = "f32") -> Job:
    """Around a convolution, OpenVINO takes the model's two transposes as its layout."""
    last = image.ndim - 1
    feeds = {"nhwc": np.moveaxis(image, 1, last).copy()}
    return model_job(model, feeds, precision, (0, last, *range(1, last)))


def model_job(
    source: bytes | Path,
    feeds: Mapping[str, Any],
    precision: str = "f32",
    output_axes: tuple[int, ...] | None = None,
) -> Job:
    """OpenVINO changes precision silently, so its convolutions' is checked: f32, bf16 or u8."""
    openvino = libraries.load("openvino")
    model = _core().read_model(source)
    model.reshape({name: list(array.shape) for name, array in feeds.items()})
    is_bfloat16 = precision == "bf16"
    if is_bfloat16:
        ends = openvino.preprocess.PrePostProcessor(model)
        ends.input().tensor().set_element_type(openvino.Type.bf16)
        ends.output().tensor().set_element_type(openvino.Type.bf16)
        model = ends.build()
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if is_bfloat16 else "f32",
        "INFERENCE_NUM_THREADS": libraries.thread_count(),
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = _core().compile_model(model, "CPU", settings)
    if others := _convolution_precisions(compiled) - {precision}:
        raise RuntimeError(f"it chose {', '.join(others)} in place of {precision}")
    request = compiled.create_infer_request()
    for name, array in feeds.items():
        request.get_tensor(name).data.view(array.dtype)[...] = array
    result = request.get_output_tensor(0).data
    result = np.transpose(result, output_axes) if output_axes else result
    result = result.view(ml_dtypes.bfloat16) if is_bfloat16 else result

    def job() -> Any:
        request.infer(share_outputs=True)
        return result

    return job


def _convolution_precisions(compiled: Any) -> set[str]:
    layers = (op.get_rt_info() for op in compiled.get_runtime_model().get_ops())
    return {
        layer["runtimePrecision"].astype(str)
        for layer in layers
        if layer["layerType"].astype(str) == "Convolution"
    }


@functools.cache
def _core() -> Any:
    return libraries.load("openvino").Core()
