"""A case: one call of one operator, and what it must give."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.conformance import paddle_plugins
from phi_kernels.conformance.calls import (
    Outputs,
    as_reference_sees,
    describe,
    evaluate,
    map_tensors,
    signature_of,
    tensors_in,
    widened,
    with_defaults,
)
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.comparison import Values, epsilon
from phi_kernels.conformance.conditions import Conditions, draw_conditions
from phi_kernels.conformance.draw import Array, Discarded, Draw, as_dtype, is_float
from phi_kernels.conformance.gradients import Slopes, measure_slopes
from phi_kernels.conformance.observation import observe
from phi_kernels.conformance.references import Arguments, Reference
from phi_kernels.registry import infer_meta

_ATTEMPTS = 50
_SEARCHED_FOR_VARIETY = 300


@dataclass(frozen=True)
class Case:
    op: str
    number: int
    arguments: Arguments
    expected: Outputs  # in float64; empty for a gradient that has no reference of its own
    expectation: Values | Slopes
    conditions: Conditions
    reference: Reference
    origin: Arguments  # for a gradient, also the forward call's arguments
    choices: tuple[int, ...]

    def __str__(self) -> str:
        return describe(self.op, self.arguments)


@contextmanager
def quietly() -> Iterator[None]:
    """Cases hold NaN, overflows and warned-of attributes on purpose."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def make_case(
    op: str,
    seed: int,
    number: int,
    dtype: str = "float32",
    *,
    choices: Sequence[int] | None = None,
    extras: bool = True,
) -> Case:
    """The same arguments always give the same case. `choices` replaces the random ones."""
    for attempt in range(_ATTEMPTS if choices is None else 1):
        reference, draw = _start(op, seed, number, dtype, extras, choices, attempt)
        try:
            with quietly():
                return _draw_case(op, number, reference, draw)
        except Discarded:
            if choices is not None:
                raise
    raise phi.UnsupportedError(f"{_ATTEMPTS} cases of {op} in a row were discarded")


def numbers_that_vary(
    op: str, seed: int, count: int, dtype: str, *, extras: bool
) -> tuple[list[int], list[str]]:
    """The first cases, then those that vary one more attribute; and the attributes left over."""
    numbers, first = list(range(count)), dict[str, str]()
    base = references_for(op, dtype, variants=extras)[0]
    left = [name for name in signature_of(base.op).attributes if name not in base.fixed]
    for number in range(count + _SEARCHED_FOR_VARIETY):
        if not left:
            break
        reference, draw = _start(op, seed, number, dtype, extras)
        try:
            with quietly():
                draw_conditions(draw, op)
                call = with_defaults(reference.op, _draw_call(reference, draw))
        except Discarded:
            continue
        shown = {name: repr(call.get(name)) for name in left}
        same = [name for name in left if first.setdefault(name, shown[name]) == shown[name]]
        if same != left and number >= count:
            numbers.append(number)
        left = same
    return numbers, left if base.op == op else []


def may_be_a_variant(number: int) -> bool:
    """An operator's first reference has every other case, and its variants share the rest."""
    return number % 2 == 1


def _start(
    op: str,
    seed: int,
    number: int,
    dtype: str,
    extras: bool,
    choices: Sequence[int] | None = None,
    attempt: int = 0,
) -> tuple[Reference, Draw]:
    references = references_for(op, dtype, variants=extras)
    if not references:
        raise phi.UnsupportedError(f"conform has no cases for {op} in {dtype}")
    reference, *variants = references
    if variants and may_be_a_variant(number):
        reference = variants[number // 2 % len(variants)]
    seeds = seed, zlib.crc32(f"{op} {dtype}".encode()), number
    gradient = reference.op != op
    return reference, Draw(
        seeds, dtype, gradient=gradient, extras=extras, replay=choices, attempt=attempt
    )


def _draw_call(reference: Reference, draw: Draw) -> Arguments:
    if reference.cases:
        call = reference.cases(draw)
        return {k: np.asarray(v) if _is_tensor(reference.op, k, v) else v for k, v in call.items()}
    signature, shape, call = signature_of(reference.op), draw.shape(), {}
    for name, kind in signature.types.items():
        default = signature.defaults.get(name)
        if name in signature.optional and draw.chance(0.3):
            call[name] = None
        elif kind == "Tensor":
            call[name] = draw.tensor(shape, non_finite=True)
        elif kind == "Tensor[]":
            call[name] = [draw.tensor(shape, non_finite=True) for _ in range(draw.integer(1, 3))]
        elif name in reference.fixed:
            continue
        elif kind == "Place":
            call[name] = None
        elif kind == "bool":
            call[name] = bool(default) != draw.chance(0.5)
        elif kind in ("float", "double", "Scalar"):
            usual = 1.0 if default is None else default
            call[name] = draw.pick((usual, usual / 2 + 0.125, usual * 2 + 0.25))
        elif name not in signature.defaults:
            raise ValueError(f"the reference needs `cases`, as nothing says what {name} may be")
    return call


def _is_tensor(op: str, name: str, value: object) -> bool:
    """Arithmetic on a 0-d array gives a NumPy scalar."""
    return isinstance(value, np.generic) and name in signature_of(op).inputs


def _inferred_dtypes(op: str, arguments: Arguments) -> dict[str, np.dtype[Any]]:
    dtypes = {}
    infer = paddle_plugins.infer_meta if op in paddle_plugins.ONLY_IN_PADDLE else infer_meta
    for name, meta in zip(signature_of(op).outputs, infer(op, **arguments), strict=True):
        if isinstance(meta, list):
            dtypes.update({f"{name}[{i}]": as_dtype(item.dtype) for i, item in enumerate(meta)})
        elif meta is not None:
            dtypes[name] = as_dtype(meta.dtype)
    return dtypes


def _draw_case(op: str, number: int, reference: Reference, draw: Draw) -> Case:
    conditions = draw_conditions(draw, op)
    given = _draw_call(reference, draw)
    expectation: Values | Slopes
    if reference.op == op:
        call, origin = as_reference_sees(op, given), given
        expected = evaluate(reference, call)
        if not expected:
            raise ValueError("the reference gave no output")
        rounded = given.get("onednn_data_type") == "bfloat16"
        arithmetic = "float64" if epsilon(draw.dtype) < epsilon(as_dtype("float32")) else "float32"
        precision = as_dtype("bfloat16" if rounded else arithmetic)
        expectation = Values(reference, call, expected, _inferred_dtypes(op, given), precision)
    else:
        step = _GradientCall(op, reference, draw, given)
        given, origin, expected, expectation = step.arguments, step.origin, {}, step.slopes()
    choices = tuple(draw.choices)
    return Case(op, number, given, expected, expectation, conditions, reference, origin, choices)


def forward_name(name: str, known: Arguments | Sequence[str]) -> str:
    """A second gradient says grad_x for the tensor that the first gradient calls x_grad."""
    if name not in known and name.startswith("grad_"):
        return f"{name.removeprefix('grad_')}_grad"
    return name


class _GradientCall:
    """A gradient operator's call, derived by its arguments' names from a forward call."""

    def __init__(self, op: str, reference: Reference, draw: Draw, given: Arguments) -> None:
        self._op, self._reference, self._draw = op, reference, draw
        signature = signature_of(op)
        assert signature.forward
        self._forward = signature.forward
        self.origin = dict(given)
        if self._forward != reference.op:
            earlier = _GradientCall(self._forward, reference, draw, given)
            given, self.origin = earlier.arguments, earlier.origin
        forward = signature_of(self._forward)
        # The generator may add attributes that only the gradient has.
        self._given = {k: v for k, v in given.items() if k in forward.types or k in forward.extras}
        self._inputs = {
            output: forward_name(output.removesuffix("_grad"), forward.inputs)
            for output in signature.outputs
        }
        self._call = as_reference_sees(self._forward, self._given)
        for name in self._inputs.values():
            self._call.update(map_tensors({name: self._call.get(name)}, self._as_real))
        self._outputs = self._evaluate(self._call)
        self._out_grads: Outputs = {}
        self.arguments: Arguments = self._gather(given)

    def _as_real(self, _: str, values: Array) -> Array:
        """The gradient kernel of an integer dtype gives the derivative over the reals."""
        return values.astype(np.float64) if values.dtype == self._draw.dtype else values

    def _evaluate(self, call: Arguments) -> Outputs:
        if self._forward == self._reference.op:
            return evaluate(self._reference, call)
        return self._on_cpu(call)  # A first gradient, which has cases of its own.

    def _on_cpu(self, call: Arguments) -> Outputs:
        if self._forward in paddle_plugins.ONLY_IN_PADDLE:
            return widened(paddle_plugins.outputs_of(self._forward, self._given))
        with phi.backend("cpu"):
            return widened(observe(self._forward, {k: call[k] for k in self._given}).outputs)

    def _gather(self, given: Arguments) -> Arguments:
        signature, forward = signature_of(self._op), signature_of(self._forward)
        dtypes = _inferred_dtypes(self._forward, self._given)
        known = with_defaults(self._forward, given)
        names = [*known, *forward.outputs, *(f"{output}_grad" for output in forward.outputs)]

        def draw_like(label: str, values: Array) -> Array:
            bounds = (None, None) if is_float(dtypes[label]) else (0, 1)  # Sums must not wrap.
            return self._draw.tensor(values.shape, *bounds, dtype=dtypes[label])

        arguments = {name: given[name] for name in signature.extras if name in given}
        for name in signature.types:
            source = forward_name(name, names)
            output = source.removesuffix("_grad")
            if source in known:
                if source in given or known[source] != signature.defaults.get(name, ...):
                    arguments[name] = known[source]
            elif source in forward.outputs:
                outputs = self._outputs if source in self._outputs else self._on_cpu(self._call)
                cast = map_tensors({source: outputs.get(source)}, lambda k, x: x.astype(dtypes[k]))
                arguments[name] = cast[source]
            elif output in forward.outputs:
                absent = name in signature.optional and self._draw.chance(0.2)
                like = None if absent else self._outputs.get(output)
                self._out_grads.update(map_tensors({output: like}, draw_like))
                arguments[name] = self.origin[source] = self._out_grads[output]
            elif name not in signature.defaults:
                raise ValueError(f"nothing in a call of {self._forward} is called {name}")
        return arguments

    def slopes(self) -> Slopes:
        reference, first = self._reference, self._forward == self._reference.op
        unknown = [output for output, name in self._inputs.items() if name not in self._call]
        if unknown:
            raise ValueError(f"{unknown[0]} is named after no input of {self._forward}")
        root = self._call if first else as_reference_sees(reference.op, self.origin)
        gradients = measure_slopes(
            self._evaluate,
            self._call,
            self._outputs,
            self._out_grads,
            {k: name for k, name in self._inputs.items() if name not in reference.no_gradient},
            reference.kinks(root) if reference.kinks else {},
            reference.terms(root) if reference.terms else 1,
            self._draw.rng,
        )
        given = (values.dtype for _, values in tensors_in(self.arguments))
        coarsest = max((self._draw.dtype, *given), key=epsilon)
        return Slopes(gradients, _inferred_dtypes(self._op, self.arguments), coarsest)
