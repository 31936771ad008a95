"""Under `torch.autocast`, casts an operator's tensors by the rules of `phi.autocast`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from phi_kernels.autograd.specs import tables
from phi_kernels.registry import Schema
from phi_kernels.torch.arguments import tensors_in

_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA"}
_CASTABLE = (torch.float32, torch.bfloat16, torch.float16)


def register_autocast(library: Any, schema: Schema, operator: Callable[..., Any]) -> None:
    """A gradient operator gets the dtypes that its forward call had."""
    rule = tables.AUTOCAST.get(schema.name, "widest")
    if rule != "keep" and not schema.is_gradient:
        for device, key in _KEYS.items():
            library.impl(schema.name, _casting(operator, rule, device), key)


def _casting(operator: Callable[..., Any], rule: str, device: str) -> Callable[..., Any]:
    own_key = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _KEYS[device]))

    def call(*args: Any) -> Any:
        dtype = _target(rule, {x.dtype for x in tensors_in(args)}, device)

        def cast(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(cast, value))
            is_castable = isinstance(value, torch.Tensor) and value.dtype in _CASTABLE
            return value.to(dtype) if dtype and is_castable else value

        with torch._C._ExcludeDispatchKeyGuard(own_key):
            return operator(*map(cast, args))

    return call


def _target(rule: str, dtypes: set[torch.dtype], device: str) -> torch.dtype | None:
    if rule == "low":
        is_quantized = not dtypes.isdisjoint((torch.int8, torch.uint8))
        return None if is_quantized else torch.get_autocast_dtype(device)
    is_mixed = len(dtypes.intersection(_CASTABLE)) > 1
    return torch.float32 if rule == "float32" or is_mixed else None
