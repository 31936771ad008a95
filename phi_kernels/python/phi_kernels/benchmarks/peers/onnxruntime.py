"""ONNX Runtime, with inputs and outputs bound beforehand."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Job
from phi_kernels.benchmarks.network import INPUT, Network
from phi_kernels.benchmarks.onnx_export import export


def jobs(network: Network) -> dict[str, Job]:
    model, feeds = export(network), {INPUT: network.input()}
    forms = {"row-major": model_job(model, feeds)}
    is_inner_layer = len(network.layers) == 1 and network.may_be_channels_last
    if is_inner_layer and (job := _blocked_job(model, feeds)):
        forms["blocked"] = job
    return forms


def model_job(
    model: bytes | Path,
    feeds: Mapping[str, Any],
    optimize: bool = True,
    settings: Mapping[str, str] = {},
) -> Job:
    options = _options(optimize)
    for name, setting in settings.items():
        options.add_session_config_entry(name, setting)
    if isinstance(model, Path):  # Fixed sizes let it fold the shape arithmetic.
        for value in onnx.load(model, load_external_data=False).graph.input:
            axes = value.type.tensor_type.shape.dim
            for axis, size in zip(axes, feeds[value.name].shape, strict=True):
                if axis.dim_param.isidentifier():
                    options.add_free_dimension_override_by_name(axis.dim_param, size)
    return _bound_job(_session(model, options), feeds, lambda result: result)


def _blocked_job(model: bytes, feeds: Mapping[str, Any]) -> Job | None:
    """The layer as it runs inside a network: without the copies into and out of NCHWc."""
    options = _options(True)
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/optimized.onnx"
        _session(model, options)
        optimized = onnx.load(options.optimized_model_filepath)
    *before, last = optimized.graph.node
    if last.op_type != "ReorderOutput":
        return None
    if before[0].op_type == "ReorderInput":
        first = before.pop(0)
        feeds = {first.output[0]: _part(optimized, [first]).run(None, feeds)[0]}
    unblock = _part(optimized, [last])
    return _bound_job(
        _part(optimized, before),
        feeds,
        lambda result: unblock.run(None, {last.input[0]: result})[0],
    )


def _part(model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto]) -> Any:
    source, result = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in (nodes[0].input[0], nodes[-1].output[0])
    )
    graph = onnx.helper.make_graph(nodes, "part", [source], [result], model.graph.initializer)
    part = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=8)
    return _session(part.SerializeToString(), _options(False))


class _Output:
    """Reads the result only when it is checked."""

    def __init__(self, binding: Any, convert: Callable[[Any], Any]) -> None:
        self.binding, self.convert = binding, convert

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.convert(self.binding.copy_outputs_to_cpu()[0])


def _bound_job(session: Any, feeds: Mapping[str, Any], convert: Callable[[Any], Any]) -> Job:
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for each in session.get_outputs():
        binding.bind_output(each.name)
    output = _Output(binding, convert)

    def job(feeds: Mapping[str, Any] = feeds) -> _Output:  # The binding does not own the arrays.
        session.run_with_iobinding(binding)
        return output

    return job


def _options(optimize: bool) -> Any:
    runtime = libraries.load("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = libraries.thread_count()
    if not optimize:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def _session(model: bytes | Path, options: Any) -> Any:
    return libraries.load("onnxruntime").InferenceSession(model, options, ["CPUExecutionProvider"])
