"""An operator's gradient, by the rule that `phi.grad` follows.

Each class has the two functions that `torch.library.register_autograd` takes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from phi_kernels import _native
from phi_kernels.autograd.specs import Rule, result_changing
from phi_kernels.autograd.tape import HANDLED_EXTRAS
from phi_kernels.errors import UnsupportedError
from phi_kernels.registry import Schema
from phi_kernels.scopes import call_with_only
from phi_kernels.torch.arguments import flattened, names_of, split, tensors_in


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
        args, extras = split(rule.forward, inputs)
        values.update(zip((arg.name for arg in rule.forward.args), args, strict=True))
        ctx.extras = [name for name in extras if rule.backward and name in rule.backward.extras]
        _save(ctx, values | extras, {**rule.reads, **dict.fromkeys(ctx.extras, True)})

    def backward(self, ctx: Any, *out_grads: Any) -> tuple[Any, ...]:
        rule, found = self._rule, {}
        wants = dict(zip(names_of(rule.forward), ctx.needs_input_grad, strict=False))
        unread = [arg.name for arg in rule.forward.args if not arg.needs_data]
        for name, wanted in wants.items():
            if any(flattened([wanted])) and name not in (*unread, *rule.targets):
                raise UnsupportedError(f"{rule.forward.name} has no gradient by {name}; detach it")
        if rule.backward and self._operator:
            values = _saved(ctx)
            values.update(zip((f"{name}_grad" for name in self._outputs), out_grads, strict=True))
            arguments = (
                _for_torch(values.get(source, arg.default), arg.type)
                for source, arg in zip(rule.sources, rule.backward.args, strict=True)
            )
            operator = partial(self._operator, **{name: values[name] for name in ctx.extras})
            result = call_with_only(ctx.hints, operator, *arguments)
            found = dict(
                zip(rule.targets, result if len(rule.targets) > 1 else [result], strict=True)
            )
        return tuple(
            found.get(name, [None] * len(wanted))
            if isinstance(wanted, list)
            else (found.get(name) if wanted else None)
            for name, wanted in wants.items()
        )


class FromComposite:
    """Saves the inputs, and calls an operator that runs `phi.vjp` on them."""

    def __init__(self, forward: Schema, pull_back: Callable[..., Any]) -> None:
        self._forward, self._pull_back = forward, pull_back

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.set_materialize_grads(False)
        values = dict(zip(names_of(self._forward), inputs, strict=True))
        _save(ctx, values, dict.fromkeys(values, True))

    def backward(self, ctx: Any, *out_grads: Any) -> tuple[Any, ...]:
        values, wanted = _saved(ctx), ctx.needs_input_grad
        args = [values[name] for name in names_of(self._forward)]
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


class ByExtras:
    """The `backward` operator, unless the call has an extra that only `phi.vjp` can account for."""

    def __init__(self, rule: Rule, plain: FromOperator, composite: FromComposite) -> None:
        self._rule, self._plain, self._composite = rule, plain, composite

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        forward, backward = self._rule.forward, self._rule.backward
        _, extras = split(forward, inputs)
        is_plain = backward and all(
            name in backward.extras and name not in HANDLED_EXTRAS
            for name in result_changing(forward.name, extras)
        )
        ctx.gradient = self._plain if is_plain else self._composite
        ctx.gradient.save(ctx, inputs, output)

    def backward(self, ctx: Any, *out_grads: Any) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ctx.gradient.backward(ctx, *out_grads)
        return found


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
