"""Element-wise operators beside PyTorch eager."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.benchmarks import libraries
from phi_kernels.benchmarks.case import Case, Job, random
from phi_kernels.benchmarks.network import as_inside_a_network
from phi_kernels.benchmarks.peers import torch as on_torch

_Function = Callable[..., Any]
_IMAGE, _TOKENS = (1, 96, 56, 56), (128, 1536)


def cases() -> Iterator[Case]:
    yield _case("add", phi.add, "add", _IMAGE, _IMAGE)
    yield _case("multiply", phi.multiply, "mul", _IMAGE, (1, 96, 1, 1))
    yield _case("add", phi.add, "add", _TOKENS, (1536,))
    yield _case("divide", phi.divide, "div", _TOKENS, (128, 1))
    add_relu = partial(phi.fused_elementwise_add, fuse_activation="relu")
    yield _case("add + relu", add_relu, lambda x, y: (x + y).relu_(), _IMAGE, _IMAGE)
    yield _case("clip", lambda x: phi.clip(x, 0, 6), lambda x: x.clamp(0, 6), _IMAGE)
    yield _case("scale", lambda x: phi.scale(x, 0.5), lambda x: x * 0.5, _IMAGE)
    yield _case("pow 2", lambda x: phi.pow(x, 2), lambda x: x.pow(2), _TOKENS)
    for name in ("hardswish", "sigmoid"):
        yield _case(name, getattr(phi, name), name, _IMAGE)
    for name in ("tanh", "erf", "gelu", "sqrt"):
        yield _case(name, getattr(phi, name), name, _TOKENS)


def _case(name: str, ours: _Function, theirs: _Function | str, *shapes: tuple[int, ...]) -> Case:
    """`theirs` may be the name of PyTorch's function."""

    def inputs() -> list[Any]:
        arrays = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        return [np.abs(x) for x in arrays] if name == "sqrt" else arrays

    def our_job() -> Job:
        tensors = (as_inside_a_network(x) if x.ndim == 4 else phi.Tensor(x) for x in inputs())
        return partial(ours, *tensors)

    def torch_jobs() -> dict[str, Job]:
        function = _torch_function(theirs) if isinstance(theirs, str) else theirs
        forms = on_torch.layouts() if len(shapes[0]) == 4 else {"row-major": None}
        return {
            form: partial(function, *(on_torch.tensor(x, layout) for x in inputs()))
            for form, layout in forms.items()
        }

    sizes = ", ".join("x".join(map(str, shape)) for shape in shapes)
    return Case(f"{name} {sizes}", our_job, {"torch": torch_jobs})


def _torch_function(name: str) -> Any:
    torch = libraries.load("torch")
    return getattr(torch if hasattr(torch, name) else torch.nn.functional, name)
