"""A random operator takes its seed from PyTorch's generator, as a tensor.

PyTorch merges custom calls that have equal arguments, whatever their tags, and a checkpoint repeats
a call with only PyTorch's generator rewound. So the operator is two calls: `torch.randint`, which
both know, and an inner operator that is a pure function of that number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from phi_kernels.registry import Schema
from phi_kernels.torch.arguments import split

# An int to the kernel, and a tensor without axes to PyTorch.
TENSOR_SEED = "Seed"


def takes_seed(schema: Schema) -> bool:
    return "random" in schema.tags and any((a.name, a.type) == ("seed", "int") for a in schema.args)


def with_tensor_seed(schema: Schema) -> Schema:
    """The inner operator's."""
    args = (
        arg._replace(type=TENSOR_SEED, has_default=False) if arg.name == "seed" else arg
        for arg in schema.args
    )
    return schema._replace(args=tuple(args))


def draw_seed(schema: Schema, inner: Callable[..., Any], *given: Any) -> Any:
    args, _ = split(schema, given)
    call = {arg.name: value for arg, value in zip(schema.args, args, strict=True)}
    call |= {
        arg.name: getattr(torch, call[arg.name])
        for arg in schema.args
        if arg.type == "DataType" and isinstance(call[arg.name], str)
    }
    if not call.get("fix_seed", True):  # In Paddle's entries, the attribute is then not read.
        call.update(seed=0, fix_seed=True)
    if call["seed"] == 0 and not call.get("is_test"):
        call["seed"] = torch.randint(1, 2**31, (), device="cpu")
    else:
        call["seed"] = torch.full((), call["seed"], dtype=torch.int64, device="cpu")
    return inner(*call.values(), *given[len(args) :])
