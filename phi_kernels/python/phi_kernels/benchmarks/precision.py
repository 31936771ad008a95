"""bfloat16 and int8 convolutions beside OpenVINO, on a CPU that has instructions for them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from onnx import helper

import phi_kernels as phi
from phi_kernels.benchmarks import machine
from phi_kernels.benchmarks.case import Case, Job
from phi_kernels.benchmarks.network import INPUT, Network, as_inside_a_network
from phi_kernels.benchmarks.onnx_export import assemble, export
from phi_kernels.benchmarks.peers import openvino

# Input channels, side, output channels and window, from ResNet-50.
_LAYERS = ((64, 56, 64, 3), (256, 14, 256, 3), (256, 56, 64, 1))
_INSTRUCTIONS = {
    "bfloat16": ("avx512_bf16", "amx_bf16"),
    "int8": machine.VNNI,
}
# Integer steps in 1.0.
_INPUT_SCALE, _WEIGHT_SCALE, _OUTPUT_SCALE = 32.0, 512.0, 64.0
_TOLERANCE = 0.01  # One step of either dtype, at the largest magnitude.


def cases() -> Iterator[Case]:
    makers = {
        "bfloat16": (_our_bfloat16, _openvino_bfloat16),
        "int8": (_our_int8, _openvino_int8),
    }
    for dtype, (ours, theirs) in makers.items():
        flags = _INSTRUCTIONS[dtype]
        skipped = "" if machine.cpu_flags() & set(flags) else f"the CPU lacks {' or '.join(flags)}"
        for inputs, side, outputs, window in _LAYERS:
            network = Network((1, inputs, side, side))
            network.conv(INPUT, outputs, window)
            yield Case(
                f"{dtype} conv {inputs}x{side}x{side} to {outputs}, {window}x{window}/1",
                partial(ours, network),
                {"openvino": partial(theirs, network)},
                dtype,
                tolerance=_TOLERANCE,
                skipped=skipped,
            )


def _our_bfloat16(network: Network) -> Job:
    (layer,) = network.layers
    x = as_inside_a_network(network.input().astype(ml_dtypes.bfloat16))
    w = phi.constant(layer.weights()[0].astype(ml_dtypes.bfloat16))
    return partial(phi.conv2d, x, w, 1, layer.padding)


def _openvino_bfloat16(network: Network) -> Job:
    image = network.input().astype(ml_dtypes.bfloat16)
    return openvino.nhwc_job(export(network, nhwc=True), image, "bf16")


def _int8_operands(network: Network) -> tuple[Any, Any]:
    """Both libraries quantize a float32 input; given a uint8 one, OpenVINO computes in float32."""
    weights = np.round(network.layers[0].weights()[0] * _WEIGHT_SCALE).astype(np.int8)
    return np.abs(network.input()), weights


def _our_int8(network: Network) -> Job:
    image, weights = _int8_operands(network)
    x, w = as_inside_a_network(image), phi.constant(weights)
    return lambda: phi.conv2d(
        phi.quantize(x, scale=_INPUT_SCALE),
        w,
        1,
        network.layers[0].padding,
        Scale_in=_INPUT_SCALE,
        Scale_weights=[_WEIGHT_SCALE],
        Scale_out=_OUTPUT_SCALE,
        fuse_activation="relu",
    )


def _openvino_int8(network: Network) -> Job:
    x, w = _int8_operands(network)
    scales = dict(x_step=_INPUT_SCALE, w_step=_WEIGHT_SCALE, y_step=_OUTPUT_SCALE)
    constants: dict[str, Any] = {name: np.float32(1 / scale) for name, scale in scales.items()}
    constants.update(w=w, zero=np.uint8(0), w_zero=np.int8(0))
    nodes = [
        helper.make_node("QuantizeLinear", [INPUT, "x_step", "zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "x_step", "zero"], ["real_x"]),
        helper.make_node("DequantizeLinear", ["w", "w_step", "w_zero"], ["real_w"]),
        helper.make_node("Conv", ["real_x", "real_w"], ["sum"], pads=[w.shape[2] // 2] * 4),
        helper.make_node("Relu", ["sum"], ["real_y"]),
        helper.make_node("QuantizeLinear", ["real_y", "y_step", "zero"], ["y"]),
    ]
    return openvino.nhwc_job(assemble(nodes, constants, x.shape, True, np.uint8), x, "u8")
