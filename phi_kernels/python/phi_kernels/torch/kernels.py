"""Runs an operator on PyTorch's tensors, or infers its results without data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

import phi_kernels as phi
from phi_kernels import _native
from phi_kernels.registry import Meta, Schema
from phi_kernels.scopes import call_with_only
from phi_kernels.torch.arguments import flattened, split, tensors_in
from phi_kernels.torch.randomness import TENSOR_SEED
from phi_kernels.torch.sizes import empty_results

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def run(schema: Schema, *args: Any) -> Any:
    arguments, extras = _for_phi(schema, args, _detached)
    outputs = _native.call_plainly(schema.name, tuple(arguments), extras)
    return _as_result(outputs, _Adopter(tensors_in(args)))


def infer(schema: Schema, *args: Any) -> Any:
    inputs = tensors_in(args)

    def empty(meta: Meta) -> torch.Tensor:
        return torch.empty(
            meta.shape,
            dtype=getattr(torch, meta.dtype),
            device=inputs[0].device if inputs else "cpu",
            memory_format=_layout(len(meta.shape), inputs),
        )

    arguments, extras = _for_phi(schema, args, lambda x: Meta(tuple(x.shape), _name_of(x.dtype)))
    for index, arg in enumerate(schema.args):
        if arg.type == TENSOR_SEED:
            arguments[index] = 1
    return _as_result(empty_results(schema.name, arguments, extras, empty), lambda tensor: tensor)


def run_vjp(
    schema: Schema, out_grads: list[torch.Tensor], outputs: list[int], leaves: list[int], *args: Any
) -> list[torch.Tensor]:
    """Runs the operator again. `outputs` and `leaves` count among its tensors."""
    inputs = list(map(_detached, tensors_in(args)))

    def forward(*tracked: phi.Tensor) -> list[phi.Tensor]:
        replaced = dict(zip(leaves, tracked, strict=True))
        tensors = (replaced.get(i, tensor) for i, tensor in enumerate(inputs))
        arguments, extras = _for_phi(schema, args, lambda _: next(tensors))
        result = getattr(phi, schema.name)(*arguments, **extras)
        shown = iter(result if isinstance(result, tuple) else [result])
        results = flattened(None if out.intermediate else next(shown) for out in schema.outputs)
        return [results[i] for i in outputs]

    # The forward call refused or ignored the other scopes, and this one must compute the same.
    hints = _native.ScopeSettings.of_open_hints()
    _, pull_back = call_with_only(hints, phi.vjp, forward, *(inputs[i] for i in leaves))
    return list(map(_Adopter(inputs + out_grads), pull_back(list(map(_detached, out_grads)))))


def infer_vjp(
    out_grads: list[torch.Tensor], outputs: list[int], leaves: list[int], *args: Any
) -> list[torch.Tensor]:
    inputs = tensors_in(args)
    return [
        torch.empty_like(inputs[i], memory_format=_layout(inputs[i].ndim, inputs + out_grads))
        for i in leaves
    ]


class _Adopter:
    """Hands a call's results to PyTorch, which lets them share memory with nothing else."""

    def __init__(self, inputs: list[torch.Tensor]) -> None:
        self._inputs, self._taken = inputs, list(map(_span, inputs))

    def __call__(self, output: phi.Tensor) -> torch.Tensor:
        tensor = from_dlpack(output)
        layout, (begin, end) = _layout(tensor.ndim, self._inputs), _span(tensor)
        is_shared = any(begin < last and first < end for first, last in self._taken)
        if is_shared or not tensor.is_contiguous(memory_format=layout):
            return tensor.clone(memory_format=layout)
        self._taken.append((begin, end))
        return tensor


def _detached(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg()


def _for_phi(
    schema: Schema, args: tuple[Any, ...], convert_tensor: Callable[[torch.Tensor], Any]
) -> tuple[list[Any], dict[str, Any]]:
    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return convert_tensor(value)
        if isinstance(value, list):
            return list(map(convert, value))
        return _name_of(value) if isinstance(value, torch.dtype) else value

    return split(schema, list(map(convert, args)))


def _as_result(outputs: list[Any], convert: Callable[[Any], torch.Tensor]) -> Any:
    results = [
        list(map(convert, x)) if isinstance(x, list) else None if x is None else convert(x)
        for x in outputs
    ]
    return results[0] if len(results) == 1 else tuple(results)


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _layout(rank: int, inputs: list[torch.Tensor]) -> torch.memory_format:
    """A compiler must know a result's strides before the kernel is chosen."""
    layout = _CHANNELS_LAST.get(rank)
    if layout is not None:
        for x in inputs:
            if x.is_contiguous(memory_format=layout) and not x.is_contiguous():
                return layout
    return torch.contiguous_format
