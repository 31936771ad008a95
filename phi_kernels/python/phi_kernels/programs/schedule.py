"""The steps of one plan, and how a pass rewrites them."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from phi_kernels import registry
from phi_kernels.ir.builder import Builder
from phi_kernels.ir.steps import Step, Value, dtype_name

_PRECISION_EXTRAS = frozenset(
    [
        *("onednn_data_type", "mkldnn_data_type", "force_fp32_output"),
        *("Scale_in", "Scale_in_eltwise", "Scale_out", "Scale_weights"),
    ]
)


class Target(NamedTuple):
    """Where a plan will run."""

    place: str
    backend: str
    fallback: bool
    threads: int
    registry_version: int  # a plug-in may bring better kernels

    def runs(self, op: str, like: Value, extras: Iterable[str] = ()) -> bool:
        """Whether the backend itself has `op` for this dtype, and honours these extras there."""
        kernels = _honoured(self, op, dtype_name(like.dtype))
        return any(honours.issuperset(extras) for honours in kernels)


@functools.lru_cache(maxsize=1024)
def _honoured(target: Target, op: str, dtype: str) -> list[frozenset[str]]:
    kernels = registry.kernels(op) if op in registry.operators() else []
    kernels = [kernel for kernel in kernels if kernel.dtype == dtype]
    own = [kernel for kernel in kernels if kernel.backend == target.backend]
    if not own and target.fallback and dtype == "float64" and target.place == "cpu":
        # The parts would fall back as well.
        own = [kernel for kernel in kernels if kernel.backend == "cpu"]
    return [frozenset(kernel.honours) for kernel in own]


# Gives what replaces the step's first output, or None to keep the step.
Rule = Callable[["Schedule", Step], Value | None]


class Schedule:
    def __init__(
        self, builder: Builder, inputs: list[Value], outputs: list[Value], target: Target
    ) -> None:
        self.builder = builder
        self.inputs = inputs
        self.outputs = outputs
        self.target = target
        self._uses: Counter[Value] = Counter(outputs)
        self._removed: set[Step] = set()
        # Of the present rewrite.
        self._pending: list[Step] = []
        self._readers: dict[Value, list[Step]] = {}
        self._promised: dict[Step, Value] = {}
        for step in builder.steps:
            self._uses.update(step.inputs)

    @property
    def steps(self) -> list[Step]:
        return self.builder.steps

    def sole_producer(self, value: Value | None, *ops: str) -> Step | None:
        """The step that makes `value`, if it is one of `ops` and has no other use."""
        step = producer(value, *ops)
        is_sole = step and self._uses[step.out] == 1 and self._only_first_output_is_used(step)
        return step if is_sole else None

    def use_count(self, value: Value) -> int:
        return self._uses[value]

    def readers(self, value: Value) -> list[Step]:
        """The steps that read `value` when the pass began, and that a pass may replace."""
        if not self._readers:
            for step in filter(self._is_open, self._pending):
                for each in dict.fromkeys(step.inputs):
                    self._readers.setdefault(each, []).append(step)
        return [step for step in self._readers.get(value, []) if step not in self._promised]

    def emit(self, op: str, /, *args: Any, replaces: Iterable[Step] = (), **kwargs: Any) -> Value:
        """Adds a call where the step that is being rewritten stands, and gives its first result."""
        results = self.builder.call(op, *args, **kwargs)
        value: Value = results[0] if type(results) is tuple else results
        if step := value.producer:
            self._uses.update(step.inputs)
            parts = list(replaces)
            step.fused = tuple(name for part in parts for name in part.fused or [part.op])
            step.origin = parts[0].origin if parts else step.origin
        return value

    def promise(self, later: Step, value: Value) -> None:
        """Has `value` replace a step that the pass has yet to reach, one of some `readers`."""
        self._promised[later] = value

    def rewrite(self, rule: Rule) -> None:
        """Applies `rule` to each step in turn. Later steps see what it has emitted."""
        builder, promised = self.builder, self._promised
        self._pending, builder.steps = builder.steps, []
        replaced: dict[Value, Value] = {}
        for step in self._pending:
            if replaced and not replaced.keys().isdisjoint(step.inputs):
                step.replace_inputs(replaced)
            builder.origin = step.origin
            new = promised.pop(step, None) if promised else None
            if new is None and self._is_open(step):
                new = rule(self, step)
            builder.steps.append(step)
            if new is not None:
                assert (new.shape, new.dtype) == (step.out.shape, step.out.dtype), (rule, step.op)
                replaced[step.out] = new
                self._uses[new] += self._uses.pop(step.out, 0)
                self._remove_unused([step])
        self.outputs = [replaced.get(value, value) for value in self.outputs]
        self._pending, self._readers = [], {}
        if replaced:  # A rule may emit a step, and then find a way without it.
            self.remove_dead_code()

    def remove_dead_code(self) -> None:
        used = self._uses.get
        self._remove_unused([step for step in self.steps if not any(map(used, step.outputs))])
        self._sweep()

    def _is_open(self, step: Step) -> bool:
        if len(step.outputs) == 1 and _PRECISION_EXTRAS.isdisjoint(step.args):
            return not step.varies  # Every pass asks this of every step.
        return _is_plain(step) and self._only_first_output_is_used(step)

    def _only_first_output_is_used(self, step: Step) -> bool:
        return len(step.outputs) == 1 or not any(self._uses[value] for value in step.outputs[1:])

    def _remove_unused(self, candidates: list[Step]) -> None:
        while candidates:
            step = candidates.pop()
            if step in self._removed or any(map(self._uses.get, step.outputs)):
                continue
            self._removed.add(step)
            for value in step.inputs:
                self._uses[value] -= 1
                if maker := value.producer:
                    candidates.append(maker)

    def _sweep(self) -> None:
        self.builder.steps = [step for step in self.steps if step not in self._removed]
        self._removed.clear()


def producer(value: Value | None, *ops: str) -> Step | None:
    """The step that makes `value` as its first output, if it is one of `ops`."""
    step = value.producer if value else None
    return step if step and step.op in ops and step.out is value and _is_plain(step) else None


def _is_plain(step: Step) -> bool:
    """Whether the step has known shapes, and computes in its inputs' precision. No pass sees any
    other."""
    if step.varies:
        return False
    if _PRECISION_EXTRAS.isdisjoint(step.args):
        return True
    given = [step.args.get(name) for name in _PRECISION_EXTRAS]
    return all(value is None or value is False or value == "float32" for value in given)
