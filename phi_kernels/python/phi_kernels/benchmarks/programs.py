"""What a program's launch costs for each operator, and whether it fuses the right products."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.benchmarks.case import Case, Job, random
from phi_kernels.benchmarks.models import program_job
from phi_kernels.benchmarks.peers import onnxruntime

_Product = tuple[int, int, int, str]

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


def chain() -> Iterator[Case]:
    """Both run the same ONNX model, with their graph optimisations off."""
    for size in (8, 256):
        yield Case(
            f"chain of {_CHAIN_LENGTH} add, multiply and relu on 1x{size}",
            partial(_our_chain, size),
            {"onnxruntime": partial(_onnxruntime_chain, size)},
        )


def gemm() -> Iterator[Case]:
    """The form that the passes choose, beside the others that they could have chosen."""
    for product in _PRODUCTS:
        rows, depth, columns, activation = product
        forms = ["fused", "bias fused", "unfused"] if activation else ["fused", "unfused"]
        chosen = forms.pop(len(_capture(product, "unfused", True).explain().steps) - 1)
        yield Case(
            " + ".join(filter(None, [f"gemm {rows}x{depth}x{columns}", "bias", activation]))
            + f", {chosen}",
            partial(_product_job, product, "unfused", True),
            {"forms": partial(_product_jobs, product, forms)},
            flops=2 * rows * depth * columns,
        )


def _our_chain(size: int) -> Job:
    return program_job(_chain_model(size), {"x": random(1, size)}, optimize=False)


def _onnxruntime_chain(size: int) -> dict[str, Job]:
    feeds = {"x": random(1, size)}
    return {"unoptimised": onnxruntime.model_job(_chain_model(size), feeds, optimize=False)}


def _capture(product: _Product, form: str, optimize: bool) -> phi.Program:
    rows, depth, columns, activation = product
    weights = random(depth, columns) / np.float32(depth**0.5)
    layer = partial(_layer, weights, random(columns), activation, form)
    return phi.capture(layer, random(1, rows, depth), optimize=optimize, check=False)


def _product_job(product: _Product, form: str, optimize: bool) -> Job:
    program, feeds = _capture(product, form, optimize), {"x": random(1, *product[:2])}
    return lambda: program.run(feeds)["out"]


def _product_jobs(product: _Product, forms: list[str]) -> dict[str, Job]:
    return {form: _product_job(product, form, False) for form in forms}


def _layer(weights: Any, bias: Any, activation: str, form: str, x: phi.Tensor) -> phi.Tensor:
    if form == "fused":
        return phi.fc(x, weights, bias, 2, activation)
    y = phi.fc(x, weights, bias, 2) if form == "bias fused" else phi.matmul(x, weights) + bias
    return getattr(phi, activation)(y) if activation else y


def _chain_model(size: int) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    names = ["x", *(f"t{index}" for index in range(_CHAIN_LENGTH))]
    cycle = [("Add", ["term"]), ("Mul", ["factor"]), ("Relu", [])]
    nodes = [
        helper.make_node(cycle[index % 3][0], [source, *cycle[index % 3][1]], [names[index + 1]])
        for index, source in enumerate(names[:-1])
    ]
    # Near 0 and 1, so that the input still shows in the result.
    constants = {"term": np.abs(random(1, size)) / 100, "factor": 1 + random(1, size) / 1000}
    ends = [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, size]) for n in ("x", names[-1])
    ]
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
