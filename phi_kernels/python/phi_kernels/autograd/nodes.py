"""A recorded call, and its backward step. One class serves every operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phi_kernels import _native, scopes
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.autograd import helpers
from phi_kernels.autograd.specs import Rule, hints
from phi_kernels.errors import UnsupportedError
from phi_kernels.sparse import SelectedRows, embedding_sparse_grad

# A backend's name, empty for the default, and whether it may fall back.
Backend = tuple[str, bool]


class Slot(NamedTuple):
    """A tracked tensor, without its data."""

    number: int
    extent: tuple[int, ...] | Tensor  # the shape; or a captured tensor, whose shape may be dynamic
    dtype: np.dtype[Any]
    place: str
    has_gradient: bool  # False for an output such as a running mean
    is_leaf: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.extent.shape if isinstance(self.extent, Tensor) else self.extent

    def zeros(self) -> Tensor:
        if isinstance(self.extent, Tensor):
            return phi.full_like(self.extent, 0)
        with scopes.backend("cuda") if self.place != "cpu" else nullcontext():
            return phi.full(self.shape, 0, self.dtype)


# One for a Tensor, and a list for a Tensor[]. None stands for a tensor that is not tracked.
Slots = Slot | list[Slot | None]


class _Functions:
    def __getattr__(self, name: str) -> Any:
        return getattr(helpers, name, None) or getattr(phi, name)


def evaluate(
    expression: Callable[..., Any], rule: Rule, values: Mapping[str, Any], extras: Mapping[str, Any]
) -> Any:
    """Runs a formula or a gradient from composites.yaml."""
    attrs = {a.name: values[a.name] for a in rule.forward.args if not a.type.startswith("Tensor")}
    known = {**extras, **values, "attrs": attrs}
    return expression(_Functions(), **{name: known.get(name) for name in rule.reads})


@contextmanager
def settings_of(op: str, extras: Mapping[str, Any], backend: Backend) -> Iterator[None]:
    """Gives other operators the backend and the hints of a call."""
    chosen = scopes.backend(*backend) if backend[0] else nullcontext()
    with chosen, scopes.extra_attrs(**hints(op, extras)):
        yield


@dataclass(frozen=True, slots=True)
class Node:
    rule: Rule
    saved: dict[str, Any]  # the attributes, and the tensors that the rule reads
    extras: dict[str, Any]  # of the extra inputs, only those that the gradient operator lists
    backend: Backend
    inputs: dict[str, Slots]
    outputs: dict[str, Slots]
    dtype: np.dtype[Any] | None  # of the inputs, if an extra gave the result another

    def backward(self, cotangents: dict[int, Tensor]) -> Iterator[tuple[Slot, Any]]:
        """Takes its outputs' cotangents out of `cotangents`, and yields those of its inputs."""
        values = self._take(cotangents)
        if values is None:
            return
        if self._wants_rows(values):
            found: dict[str, Any] = {"weight": self._selected_rows(values)}
        elif self.rule.gradients is not None:
            found = self._from_expressions(self.rule.gradients, values)
        else:
            found = self._from_operator(values) | self._of_extra_inputs(values)
            self._check_complete(found)
        for name, gradient in found.items():
            slots = self.inputs[name]
            pairs = (
                zip(slots, gradient, strict=True)
                if isinstance(slots, list)
                else [(slots, gradient)]
            )
            for slot, value in pairs:
                if slot is not None:
                    yield slot, value if value.dtype == slot.dtype else phi.cast(value, slot.dtype)

    def _take(self, cotangents: dict[int, Tensor]) -> dict[str, Any] | None:
        """What the rule reads, or None if the result does not depend on this call."""
        reached = [
            (name, slot)
            for name, slots in self.outputs.items()
            for slot in _members(slots)
            if slot.number in cotangents
        ]
        if not reached:
            return None
        rule = self.rule
        for name, slot in reached:
            if not slot.has_gradient:
                order = "higher-order " if rule.forward.is_gradient else ""
                raise UnsupportedError(
                    f"{rule.forward.name}: no {order}gradient is defined through its output "
                    f"{name}; to treat that as a constant, use phi.stop_gradient"
                )
        optional = rule.backward and {
            source
            for source, arg in zip(rule.sources, rule.backward.args, strict=True)
            if arg.optional
        }

        def take(slot: Slot | None, is_optional: bool) -> Tensor | None:
            if slot is None:
                return None
            if (found := cotangents.pop(slot.number, None)) is None:
                return None if is_optional else slot.zeros()
            return found if self.dtype is None else phi.cast(found, self.dtype)

        values = dict(self.saved)
        for name, slots in self.outputs.items():
            if (key := f"{name}_grad") not in rule.reads:
                continue
            if isinstance(slots, list):
                values[key] = [take(slot, False) for slot in slots]
            else:
                values[key] = take(slots, key in (optional or ()))
        return values

    def _wants_rows(self, values: dict[str, Any]) -> bool:
        """Operators take only dense tensors, so the gradient must go straight to the caller."""
        weight = self.inputs.get("weight")
        return (
            self.rule.forward.name == "embedding"
            and values["sparse"]
            and isinstance(weight, Slot)
            and weight.is_leaf
            and not _native.is_tracked(values["out_grad"])
        )

    def _selected_rows(self, values: dict[str, Any]) -> SelectedRows:
        return embedding_sparse_grad(
            values["x"], values["weight"], values["out_grad"], values["padding_idx"]
        )

    def _from_expressions(
        self, gradients: Mapping[str, Callable[..., Any]], values: dict[str, Any]
    ) -> dict[str, Any]:
        with settings_of(self.rule.forward.name, self.extras, self.backend):
            return {
                name: evaluate(gradients[name], self.rule, values, self.extras)
                for name in self.inputs
                if name in gradients
            }

    def _from_operator(self, values: dict[str, Any]) -> dict[str, Any]:
        rule, op = self.rule, self.rule.backward
        assert op is not None
        unwanted = tuple(i for i, name in enumerate(rule.targets) if name not in self.inputs)
        if len(unwanted) == len(rule.targets):
            return {}
        arguments = {name: value for name, value in self.extras.items() if name in op.extras}
        for arg, source in zip(op.args, rule.sources, strict=True):
            if source in values:
                arguments[arg.name] = values[source]
        results = _native.run_operator(op.name, arguments, self.backend, unwanted, False)
        pairs = zip(rule.targets, results, strict=True)
        return {name: result for name, result in pairs if name in self.inputs}

    def _of_extra_inputs(self, values: dict[str, Any]) -> dict[str, Tensor]:
        """Both are added to the result. The fused activation is a node of its own."""
        found = {}
        if "ResidualData" in self.inputs:
            found["ResidualData"] = values["out_grad"]
        if isinstance(bias := self.inputs.get("Bias"), Slot):
            out_grad = values["out_grad"]
            channels = out_grad.ndim - 1 if values["data_format"].endswith("C") else 1
            axes = [axis for axis in range(out_grad.ndim) if axis != channels]
            with settings_of(self.rule.forward.name, self.extras, self.backend):
                found["Bias"] = phi.reshape(phi.sum(out_grad, axes, bias.dtype), bias.shape)
        return found

    def _check_complete(self, found: Mapping[str, Any]) -> None:
        for name in self.inputs:
            if name not in found and not self._only_passes_on(name):
                raise UnsupportedError(
                    f"{self.rule.forward.name}: no gradient is defined for its input {name}; "
                    "to treat that as a constant, use phi.stop_gradient"
                )

    def _only_passes_on(self, name: str) -> bool:
        """While it trains, batch_norm updates the running statistics, and `out` ignores them."""
        if self.rule.forward.name != "batch_norm" or name not in ("mean", "variance"):
            return False
        given = self.saved
        is_inference = given["is_test"] and not given["trainable_statistics"]
        return not (is_inference or given["use_global_stats"])


def _members(slots: Slots) -> list[Slot]:
    return [slot for slot in slots if slot is not None] if isinstance(slots, list) else [slots]
