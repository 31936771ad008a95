"""Paddle Inference with oneDNN, and for a single layer Paddle eager too."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Job
from phi_kernels.benchmarks.network import INPUT, Layer, Network


def jobs(network: Network) -> dict[str, Job]:
    paddle = libraries.load("paddle")
    forms = {"Inference": _predictor_job(network)}
    if len(network.layers) == 1:
        step = _step(network.layers[0], paddle.to_tensor)
        forms["eager"] = partial(step, paddle.to_tensor(network.input()))
    return forms


class _Output:
    """Copies the result out of the predictor only when it is checked."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.handle.copy_to_cpu()


def _predictor_job(network: Network) -> Job:
    inference = libraries.load("paddle").inference
    with tempfile.TemporaryDirectory() as folder:
        _save(network, f"{folder}/model")
        config = inference.Config(folder, "model")
        config.disable_glog_info()
        config.enable_mkldnn()
        config.set_cpu_math_library_num_threads(libraries.thread_count())
        predictor = inference.create_predictor(config)
    predictor.get_input_handle(INPUT).copy_from_cpu(network.input())
    output = _Output(predictor.get_output_handle(predictor.get_output_names()[0]))

    def job() -> _Output:
        predictor.run()
        return output

    return job


def _save(network: Network, prefix: str) -> None:
    paddle = libraries.load("paddle")
    static, scope, place = paddle.static, paddle.static.Scope(), paddle.CPUPlace()

    def parameter(array: Any) -> Any:
        value = static.create_parameter(array.shape, "float32")
        scope.var(value.name).get_tensor().set(array, place)
        return value

    paddle.enable_static()
    try:
        with static.scope_guard(scope), static.program_guard(static.Program(), static.Program()):
            x = static.data(INPUT, network.shape, "float32")
            steps = {layer.output: _step(layer, parameter) for layer in network.layers}
            y = network.evaluator(steps)(x)
            static.save_inference_model(prefix, [x], [y], static.Executor(place))
    finally:
        paddle.disable_static()


def _step(layer: Layer, as_tensor: Callable[[Any], Any]) -> Callable[..., Any]:
    paddle = libraries.load("paddle")
    functional = paddle.nn.functional
    arrays = [each.T.copy() if each.ndim == 2 else each for each in layer.weights()]
    w, b, *_ = [*map(as_tensor, arrays), None, None]
    window, stride, padding, groups = layer.window, layer.stride, layer.padding, layer.groups
    steps: dict[str, Callable[..., Any]] = {
        "conv": lambda x: functional.conv2d(x, w, b, stride, padding, 1, groups),
        "linear": lambda x: functional.linear(x, w, b),
        "max": lambda x: functional.max_pool2d(x, window, stride, padding),
        "avg": lambda x: functional.avg_pool2d(x, window, stride, padding),
        "mean": lambda x: functional.adaptive_avg_pool2d(x, 1).flatten(1),
        "add": paddle.add,
        "softmax": functional.softmax,
    }
    step = steps[layer.kind]
    if not layer.activation:
        return step
    activation = getattr(functional, layer.activation)
    return lambda *inputs: activation(step(*inputs))
