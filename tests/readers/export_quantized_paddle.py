"""Quantizes small networks with Paddle's own tools: python export_quantized_paddle.py FOLDER

Beside each it saves inputs and Paddle's results, as export_paddle.py does.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.nn.quant.format import LinearDequanter, LinearQuanter
from paddle.quantization import PTQ, QuantConfig
from paddle.quantization.observers import AbsmaxObserver
from paddle.static.quantization import PostTrainingQuantization

RNG = np.random.default_rng(0)
IMAGES = [RNG.standard_normal(shape, np.float32) for shape in [(2, 3, 8, 8), (1, 3, 5, 7)]]


def save_case(prefix, case, x, results):
    np.savez(f"{prefix}.{case}.in", x=x)
    np.savez(f"{prefix}.{case}.out", *results)


def save_layer(layer, prefix, shape):
    """The results are the layer's own. In a PIR program, Paddle 3.3 runs `dequantize_linear` with
    the kernel of `quantize_linear`."""
    layer.eval()
    for case in (0, 1):
        x = RNG.standard_normal(shape, np.float32)
        results = paddle.utils.flatten(layer(paddle.to_tensor(x)))
        save_case(prefix, case, x, [each.numpy() for each in results])
    paddle.jit.save(layer, prefix, input_spec=[paddle.static.InputSpec(shape, name="x")])


def observed(prefix):
    convolutions = nn.Conv2D(3, 8, 3), nn.ReLU(), nn.Conv2D(8, 8, 3, groups=2), nn.ReLU()
    network = nn.Sequential(*convolutions, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, 5))
    network.eval()
    tool = PTQ(QuantConfig(activation=AbsmaxObserver(), weight=AbsmaxObserver()))
    network = tool.quantize(network)
    network(paddle.to_tensor(IMAGES[0]))
    save_layer(tool.convert(network), prefix, IMAGES[0].shape)


class Widths(nn.Layer):
    def __init__(self):
        super().__init__()
        self.pairs = nn.LayerList()
        for bits, (axis, count) in itertools.product((4, 8, 16), [(-1, 1), (0, 4), (1, 6)]):
            limits = RNG.uniform(0.5, 2, count).astype(np.float32)
            given = limits, np.zeros_like(limits), axis, bits
            self.pairs.append(nn.Sequential(LinearQuanter(*given), LinearDequanter(*given)))

    def forward(self, x):
        return [pair(x) for pair in self.pairs]


def append(op, inputs, output="Out", **attributes):
    """Paddle 3 has lost the functions that write most operators in the legacy format."""
    helper = paddle.base.layer_helper.LayerHelper(op)
    result = helper.create_variable_for_type_inference("float32")
    helper.append_op(type=op, inputs=inputs, outputs={output: result}, attrs=attributes)
    return result


def stored(values):
    initializer = nn.initializer.Assign(np.float32(values))
    return paddle.static.create_parameter(
        np.shape(values), "float32", None, None, False, initializer
    )


def residual_network(x):
    def weight(*shape):
        return stored(RNG.normal(0, 0.3, shape))

    def conv(x, channels):
        y = F.conv2d(x, weight(8, channels, 3, 3), padding=1)
        return append("elementwise_add", {"X": y, "Y": weight(8)}, axis=1)

    first = append("relu", {"X": conv(x, 3)})
    second = append("relu", {"X": append("elementwise_add", {"X": conv(first, 8), "Y": first})})
    pooled = F.adaptive_avg_pool2d(second, 1).flatten(1)
    product = append("matmul_v2", {"X": pooled, "Y": weight(8, 5)})
    return [append("elementwise_add", {"X": product, "Y": weight(5)})]


def attributes(x):
    """With a limit of 127 a step is 1, so halves are ties. Paddle ignores the zero point."""
    halves = append("scale", {"X": append("floor", {"X": append("scale", {"X": x}, scale=200.0)})},
                    scale=0.5)  # fmt: skip
    results = []
    for limits, axis in [([127], -1), ([0], -1), ([127, 0, 63.5], 1)]:
        given = {"Scale": stored(limits), "ZeroPoint": stored([3] * len(limits))}
        for more in ({}, {"round_type": 1}, {"only_observer": True}, {"qmin": -8, "qmax": 7}):
            steps = append("quantize_linear", {"X": halves, **given}, "Y", quant_axis=axis, **more)
            values = append(
                "dequantize_linear", {"X": steps, **given}, "Y", quant_axis=axis, **more
            )
            results += [steps, values]
    return results


class Images(paddle.io.IterableDataset):
    def __iter__(self):
        return iter(IMAGES[0])


def legacy(network, prefix, **calibration):
    executor, path = paddle.static.Executor(paddle.CPUPlace()), Path(prefix)
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [None, 3, None, None])
        results = network(x)
        executor.run(paddle.static.default_startup_program())
        paddle.static.save_inference_model(prefix, [x], results, executor)
    if calibration:
        files = {
            "model_filename": f"{path.name}.pdmodel",
            "params_filename": f"{path.name}.pdiparams",
        }
        tool = PostTrainingQuantization(
            executor,
            str(path.parent),
            **files,
            data_loader=paddle.io.DataLoader(
                Images(), feed_list=[x], places=executor.place, return_list=False
            ),
            batch_nums=2,
            algo="abs_max",
            onnx_format=True,
            **calibration,
        )
        tool.quantize()
        tool.save_quantized_model(str(path.parent), **files)
    program, _, results = paddle.static.load_inference_model(prefix, executor)
    for case, image in enumerate(IMAGES):
        save_case(prefix, case, image, executor.run(program, {"x": image}, results))


if __name__ == "__main__":
    folder = sys.argv[1]
    paddle.seed(0)
    observed(f"{folder}/observed")
    save_layer(Widths(), f"{folder}/widths", (4, 6, 5))
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        legacy(attributes, f"{folder}/attributes")
        legacy(residual_network, f"{folder}/by_channel", is_full_quantize=True)
        legacy(residual_network, f"{folder}/by_tensor", weight_quantize_type="abs_max")
