"""The arguments that PyTorch passes to a kernel: the spec's, and then the extras."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from phi_kernels import registry
from phi_kernels.registry import Schema


def names_of(schema: Schema) -> list[str]:
    return [*(arg.name for arg in schema.args), *registry.extra_types(schema.name)]


def split(schema: Schema, given: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The spec's arguments, and the extras that are set, under their own names.

    PyTorch drops the last arguments if they have their defaults. None also stands for one.
    """
    count = len(schema.args)
    padded = [*given[:count], *[None] * (count - len(given))]
    args = [arg.default if v is None else v for arg, v in zip(schema.args, padded, strict=True)]
    if len(given) <= count:
        return args, {}
    extras = dict(zip(registry.extra_types(schema.name), given[count:], strict=False))
    return args, registry.without_aliases(schema.name, extras)


def flattened(values: Iterable[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    return [item for item in flattened(values) if isinstance(item, torch.Tensor)]
