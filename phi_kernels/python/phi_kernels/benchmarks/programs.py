"""What a program's launch costs for each operator, and whether it fuses the right products."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.benchmarks.timing import Job, Workload

_CHAIN_LENGTH = 1000
# rows, depth, columns and activation, from MiniLM, BERT, ViT-B, Swin-B, MobileViT and GPT-2.
_PRODUCTS = (
    (16, 384, 384, ""),
    (16, 384, 1536, "gelu"),
    (128, 384, 1536, "gelu"),
    (128, 1536, 384, ""),
    (128, 768, 3072, "gelu"),
    (197, 768, 2304, ""),
    (197, 768, 3072, "relu"),
    (3136, 128, 384, ""),
    (3136, 128, 512, "gelu"),
    (49, 1024, 4096, "gelu"),
    (128, 768, 768, "tanh"),
    (784, 96, 192, "swish"),
    (1, 768, 2304, ""),
    (1, 768, 3072, "gelu"),
)


def chain(threads: int) -> Iterator[Workload]:
    """Both run the same ONNX model, with their graph optimisations off."""
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for size in (8, 256):
        model = _chain_model(size)
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            file.write(model)
            file.flush()
            program = phi.load(file.name, optimize=False)
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        feeds = {"x": _random(1, size)}
        yield Workload(
            f"chain of {_CHAIN_LENGTH} add, multiply and relu on 1x{size}",
            _job(program, feeds),
            {"unoptimised": partial(lambda s, f: s.run(None, f)[0], session, feeds)},
        )


def gemm() -> Iterator[Workload]:
    """The form that the passes choose, beside the others that they could have chosen."""
    for rows, depth, columns, activation in _PRODUCTS:
        x, weights, bias = _random(1, rows, depth), _random(depth, columns), _random(columns)
        layer = partial(_layer, weights / np.float32(depth**0.5), bias, activation)
        forms = ("fused", "bias fused", "unfused") if activation else ("fused", "unfused")
        others = {f: phi.capture(partial(layer, f), x, optimize=False, check=False) for f in forms}
        chosen = phi.capture(partial(layer, "unfused"), x, check=False)
        form = forms[len(chosen.explain().steps) - 1]
        del others[form]
        yield Workload(
            " + ".join(filter(None, [f"gemm {rows}x{depth}x{columns}", "bias", activation]))
            + f", {form}",
            _job(chosen, {"x": x}),
            {name: _job(program, {"x": x}) for name, program in others.items()},
        )


def _layer(weights: Any, bias: Any, activation: str, form: str, x: phi.Tensor) -> phi.Tensor:
    if form == "fused":
        return phi.fc(x, weights, bias, 2, activation)
    y = phi.fc(x, weights, bias, 2) if form == "bias fused" else phi.matmul(x, weights) + bias
    return getattr(phi, activation)(y) if activation else y


def _job(program: phi.Program, feeds: dict[str, Any]) -> Job:
    name = program.outputs[0].name
    return lambda: program.run(feeds)[name]


def _random(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _chain_model(size: int) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    names = ["x", *(f"t{index}" for index in range(_CHAIN_LENGTH))]
    cycle = [("Add", ["term"]), ("Mul", ["factor"]), ("Relu", [])]
    nodes = [
        helper.make_node(cycle[index % 3][0], [source, *cycle[index % 3][1]], [names[index + 1]])
        for index, source in enumerate(names[:-1])
    ]
    # Near 0 and 1, so that the input still shows in the result.
    constants = {"term": np.abs(_random(1, size)) / 100, "factor": 1 + _random(1, size) / 1000}
    ends = [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, size]) for n in ("x", names[-1])
    ]
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
