"""Records the calls that a tracked tensor enters, and walks them backwards."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextvars import Context
from typing import Any

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.autograd import helpers
from phi_kernels.autograd.nodes import Backend, Node, Slot, Slots, evaluate, settings_of
from phi_kernels.autograd.specs import Rule, result_changing, rule_for
from phi_kernels.errors import UnsupportedError
from phi_kernels.sparse import SelectedRows

_ACTIVATION = ("fuse_activation", "fuse_alpha", "fuse_beta")
_PRECISION = ("force_fp32_output", "onednn_data_type")
# A node deals with these itself, so the gradient operator need not list them.
HANDLED_EXTRAS = ("Bias", "ResidualData", *_ACTIVATION, *_PRECISION)


def is_floating(tensor: Tensor) -> bool:
    return tensor.dtype.kind not in "biu"


class Tape:
    """Its own calls run in an empty Context, which hides the scopes that are open around them."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._slots: dict[int, Slot] = {}
        self._leaf_copies: dict[int, Tensor] = {}
        self._numbers = itertools.count()
        self._native = _native.Tape(lambda *call: Context().run(self._record, *call))

    def close(self) -> None:
        self._native.close()
        self._leaf_copies.clear()

    def track(
        self, tensor: Tensor, has_gradient: bool = True, is_leaf: bool = False
    ) -> tuple[Slot, Tensor]:
        number = next(self._numbers)
        extent = _native.detach(tensor) if _native.is_captured(tensor) else tensor.shape
        slot = self._slots[number] = Slot(
            number, extent, tensor.dtype, tensor.place, has_gradient, is_leaf
        )
        return slot, self._native.track(tensor, number)

    def untrack(self, tensor: Tensor) -> tuple[Slot | None, Tensor]:
        number, value = self._native.untrack(tensor)
        if number is None:
            return None, value
        return self._slots[number], self._leaf_copies.get(number, value)

    def backward(
        self, seeds: Iterable[tuple[Slot, Tensor]], leaves: Sequence[Slot], keep: bool
    ) -> list[Tensor]:
        """The leaves' cotangents. Without `keep`, each node is freed as soon as it has run."""
        cotangents: dict[int, Tensor] = {}

        def accumulate(found: Iterable[tuple[Slot, Tensor]]) -> None:
            for slot, value in found:
                earlier = cotangents.get(slot.number)
                cotangents[slot.number] = value if earlier is None else _add(earlier, value)

        def run() -> list[Tensor]:
            accumulate(seeds)
            nodes = list(self._nodes) if keep else self._nodes
            while nodes:
                accumulate(nodes.pop().backward(cotangents))
            found = [cotangents[s.number] if s.number in cotangents else s.zeros() for s in leaves]
            dense = iter(_native.separate([value for value in found if isinstance(value, Tensor)]))
            return [next(dense) if isinstance(value, Tensor) else value for value in found]

        return Context().run(run)

    def _record(
        self, op: str, arguments: dict[str, Any], extras: dict[str, Any], backend: Backend
    ) -> list[Any]:
        rule = rule_for(op)
        if extras:
            _check_extras(rule, extras)
        if rule.formula is None and not extras.get("fuse_activation"):
            return self._add_node(rule, arguments, extras, backend)
        _native.check_call(op, arguments | extras)
        if rule.formula is not None:
            with settings_of(op, extras, backend):
                results: list[Any] = evaluate(rule.formula, rule, arguments, extras)
                return results
        # The activation's gradient may need its input, which a fused call does not leave.
        name, alpha, beta = (extras.pop(name, None) for name in _ACTIVATION)
        (out,) = self._add_node(rule, arguments, extras, backend)
        with settings_of(op, extras, backend):
            return [helpers.activate(out, name, alpha, beta)]

    def _add_node(
        self, rule: Rule, arguments: dict[str, Any], extras: dict[str, Any], backend: Backend
    ) -> list[Any]:
        inputs: dict[str, Slots] = {}
        saved, given = {}, arguments | extras
        for name, value in given.items():
            if _holds_tensors(value):
                slots, value = _unzip(self.untrack, value)
                if slots and any(slots if isinstance(slots, list) else [slots]):
                    inputs[name] = slots
                if name in rule.reads:
                    saved[name] = _save(value, rule.reads[name])
                # However often a parameter is used, it is copied once.
                if rule.reads.get(name) and isinstance(slots, Slot) and slots.is_leaf:
                    self._leaf_copies[slots.number] = saved[name]
                given[name] = saved[name] if rule.reads.get(name) else value
            elif name in arguments:
                saved[name] = value
        op = rule.forward
        results = _native.run_operator(op.name, given, backend, (), True)

        outputs: dict[str, Slots] = {}
        for index, (name, _, _) in enumerate(op.outputs):
            if name in rule.reads:
                saved[name] = _save(results[index], rule.reads[name])
            has_gradient = rule.gradients is not None or f"{name}_grad" in rule.reads
            slots, results[index] = _unzip(self._track_output, results[index], has_gradient)
            if slots:
                outputs[name] = slots
        if outputs:
            plain = {name: value for name, value in extras.items() if not _holds_tensors(value)}
            for name in extras.keys() - plain.keys():
                if rule.backward and name in rule.backward.extras:
                    plain[name] = _save(given[name], True)
            converts = "force_fp32_output" in op.extras and any(map(extras.get, _PRECISION))
            dtype = given[op.args[op.dtype_arg].name].dtype if converts else None
            self._nodes.append(Node(rule, saved, plain, backend, inputs, outputs, dtype))
        return results

    def _track_output(self, tensor: Tensor, has_gradient: bool) -> tuple[Slot | None, Tensor]:
        return self.track(tensor, has_gradient) if is_floating(tensor) else (None, tensor)


def _add(first: Any, second: Any) -> Any:
    """Row-sparse gradients stay so, unless they meet a dense one or differ in their padding."""
    paddings = [term.padding_idx for term in (first, second) if isinstance(term, SelectedRows)]
    if len(paddings) == 1 or len(set(paddings)) == 2:
        first, second = (
            t.to_dense() if isinstance(t, SelectedRows) else t for t in (first, second)
        )
    return first + second


def _check_extras(rule: Rule, extras: dict[str, Any]) -> None:
    """A gradient that ignored an extra of its forward call would be wrong."""
    op = rule.forward.name
    honoured = (*rule.backward.extras, *HANDLED_EXTRAS) if rule.backward else rule.reads
    for name in result_changing(op, extras):
        if name not in honoured or (name == "onednn_data_type" and extras[name] == "int8"):
            raise UnsupportedError(
                f"{op}: no gradient is defined with {name}={extras[name]!r}; "
                "leave that out, or make the call under phi.no_grad()"
            )


def _holds_tensors(value: object) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Tensor)


def _save(value: Any, needs_data: bool) -> Any:
    keep = _native.snapshot if needs_data else _native.hollow
    return keep(value) if isinstance(value, Tensor) else list(map(keep, value))


def _unzip(
    function: Callable[..., tuple[Slot | None, Tensor]], value: Any, *more: object
) -> tuple[Slots | None, Any]:
    """Applies `function` to a tensor, or to each in a list."""
    if isinstance(value, Tensor):
        return function(value, *more)
    pairs = [function(member, *more) for member in value]
    return [slot for slot, _ in pairs], [tensor for _, tensor in pairs]
