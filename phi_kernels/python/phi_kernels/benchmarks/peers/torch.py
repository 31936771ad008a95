"""PyTorch eager, in both memory layouts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Job
from phi_kernels.benchmarks.network import Layer, Network


def layouts() -> dict[str, Any]:
    torch = libraries.load("torch")
    return {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}


def tensor(array: Any, layout: Any) -> Any:
    result = libraries.load("torch").tensor(array)
    return result.contiguous(memory_format=layout) if array.ndim == 4 else result


def jobs(network: Network) -> dict[str, Job]:
    forms = layouts() if network.may_be_channels_last else {"row-major": layouts()["NCHW"]}
    return {
        form: partial(
            network.evaluator({layer.output: _step(layer, layout) for layer in network.layers}),
            tensor(network.input(), layout),
        )
        for form, layout in forms.items()
    }


def _step(layer: Layer, layout: Any) -> Callable[..., Any]:
    torch = libraries.load("torch")
    functional = torch.nn.functional
    w, b, *_ = [*(tensor(each, layout) for each in layer.weights()), None, None]
    window, stride, padding, groups = layer.window, layer.stride, layer.padding, layer.groups
    steps: dict[str, Callable[..., Any]] = {
        "conv": lambda x: functional.conv2d(x, w, b, stride, padding, 1, groups),
        "linear": lambda x: functional.linear(x, w, b),
        "max": lambda x: functional.max_pool2d(x, window, stride, padding),
        "avg": lambda x: functional.avg_pool2d(x, window, stride, padding, False, False),
        "mean": lambda x: functional.adaptive_avg_pool2d(x, 1).flatten(1),
        "add": torch.add,
        "softmax": lambda x: torch.softmax(x, -1),
    }
    step = steps[layer.kind]
    if not layer.activation:
        return step
    activation = getattr(functional, layer.activation)
    return lambda *inputs: activation(step(*inputs), inplace=True)
