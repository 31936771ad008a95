"""An operator's gradient, by the rule that `phi.grad` follows.

Each class has the two functions that `torch.library.register_autograd` takes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

from phi_kernels import _native
from phi_kernels.autograd.specs import Rule
from phi_kernels.errors import UnsupportedError
from phi_kernels.registry import Schema
from phi_kernels.scopes import call_with_only
from phi_kernels.torch.kernels import flattened, tensors_in
from phi_kernels.torch.schemas import with_defaults


class FromOperator:
    """Calls the spec's `backward` operator, and saves only what that reads."""

    def __init__(self, rule: Rule, operator: Callable[..., Any] | None) -> None:
        self._rule, self._operator = rule, operator
        self._outputs = [output.name for output in rule.forward.outputs]

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        rule = self._rule
        values = dict(
            zip(self._outputs, output if len(self._outputs) > 1 else [output], strict=True)
        )
        if rule.backward:
            ungraded = (v for name, v in values.items() if f"{name}_grad" not in rule.reads)
            ctx.mark_non_differentiable(*tensors_in(ungraded))
        _save(ctx, values | _by_name(rule.forward, inputs), rule.reads)

    def backward(self, ctx: Any, *out_grads: Any) -> tuple[Any, ...]:
        rule, found = self._rule, {}
        for arg, wanted in zip(rule.forward.args, ctx.needs_input_grad, strict=False):
            if any(flattened([wanted])) and arg.needs_data and arg.name not in rule.targets:
                raise UnsupportedError(
                    f"{rule.forward.name} has no gradient by {arg.name}; detach it"
                )
        if rule.backward and self._operator:
            values = _saved(ctx)
            values.update(zip((f"{name}_grad" for name in self._outputs), out_grads, strict=True))
            arguments = (
                _for_torch(values.get(source, arg.default), arg.type)
                for source, arg in zip(rule.sources, rule.backward.args, strict=True)
            )
            result = call_with_only(ctx.hints, self._operator, *arguments)
            found = dict(
                zip(rule.targets, result if len(rule.targets) > 1 else [result], strict=True)
            )
        return tuple(
            found.get(arg.name, [None] * len(wanted))
            if isinstance(wanted, list)
            else (found.get(arg.name) if wanted else None)
            for arg, wanted in zip(rule.forward.args, ctx.needs_input_grad, strict=False)
        )


class FromComposite:
    """Saves the inputs, and calls an operator that runs `phi.vjp` on them."""

    def __init__(self, forward: Schema, pull_back: Callable[..., Any]) -> None:
        self._forward, self._pull_back = forward, pull_back

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.set_materialize_grads(False)
        values = _by_name(self._forward, inputs)
        _save(ctx, values, dict.fromkeys(values, True))

    def backward(self, ctx: Any, *out_grads: Any) -> tuple[Any, ...]:
        values, wanted = _saved(ctx), ctx.needs_input_grad
        args = [_for_torch(values[arg.name], arg.type) for arg in self._forward.args]
        # Both lists of positions count tensors alone.
        inputs = [
            want
            for arg, wants in zip(args, wanted, strict=False)
            if tensors_in([arg])
            for want in flattened([wants])
        ]
        outputs = [i for i, grad in enumerate(flattened(out_grads)) if grad is not None]
        leaves = [i for i, want in enumerate(inputs) if want]
        selection = tensors_in(out_grads), outputs, leaves
        found = iter(call_with_only(ctx.hints, self._pull_back, *selection, *args))

        def take(want: Any) -> Any:
            return (
                list(map(take, want)) if isinstance(want, list) else next(found) if want else None
            )

        return tuple(map(take, wanted))


def _by_name(forward: Schema, inputs: tuple[Any, ...]) -> dict[str, Any]:
    return dict(
        zip((arg.name for arg in forward.args), with_defaults(forward, inputs), strict=True)
    )


def _save(ctx: Any, values: Mapping[str, Any], reads: Mapping[str, bool]) -> None:
    saved: list[torch.Tensor] = []
    ctx.places, ctx.attributes, ctx.hints = {}, {}, _native.ScopeSettings.of_open_hints()
    for name, needs_data in reads.items():
        if tensors := tensors_in([values.get(name)]):
            start = len(saved)
            saved += tensors if needs_data else map(_shape_of, tensors)
            ctx.places[name] = slice(start, len(saved)) if isinstance(values[name], list) else start
        elif name in values:
            ctx.attributes[name] = values[name]
    ctx.save_for_backward(*saved)


def _saved(ctx: Any) -> dict[str, Any]:
    tensors = list(ctx.saved_tensors)
    return {**ctx.attributes, **{name: tensors[place] for name, place in ctx.places.items()}}


def _shape_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_zeros(()).expand(tensor.shape)


def _for_torch(value: Any, kind: str) -> Any:
    return getattr(torch, value) if kind == "DataType" and isinstance(value, str) else value
