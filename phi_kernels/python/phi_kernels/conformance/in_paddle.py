"""Sends a case through an installed Paddle's CPU. Gradients go by its autograd."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import phi_kernels as phi
from phi_kernels.conformance import paddle_plugins
from phi_kernels.conformance.calls import (
    Outputs,
    as_arrays,
    map_tensors,
    name_outputs,
    signature_of,
    tensors_in,
    with_defaults,
)
from phi_kernels.conformance.cases import Case, forward_name, quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.checks import failure
from phi_kernels.conformance.draw import Array, as_dtype, is_float
from phi_kernels.conformance.findings import Fault, Finding, Result, Verdict
from phi_kernels.conformance.known_differences import known_difference
from phi_kernels.conformance.references import Arguments, Reference

PREFIX = "paddle:"
CPU = f"{PREFIX}cpu"
_BANNER = re.compile(r"\{\s*=+\s*Error message in backward of [^=]*=+")
_MISSING_KERNEL = re.compile(r"kernel `(\w+)` is not registered")


class NoCounterpart(Exception):
    """Paddle has no such call."""


def is_device(backend: str) -> bool:
    return backend.startswith(PREFIX) and backend != CPU


@functools.cache
def open_paddle(backend: str) -> Any:
    """The paddle module. It makes tensors on the CPU, and runs a kernel only where they are."""
    try:
        paddle = importlib.import_module("paddle")
    except ImportError as error:
        raise phi.UnsupportedError(f"{backend} needs Paddle installed: {error}") from error
    paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})
    return paddle


@functools.cache
def place_of(backend: str) -> Any:
    paddle = open_paddle(backend)
    try:
        return paddle.set_device(backend.removeprefix(PREFIX))
    except (ValueError, RuntimeError, OSError) as error:
        raise phi.UnsupportedError(f"Paddle cannot use {backend}: {error}") from error
    finally:
        paddle.set_device("cpu")


def paddle_dtype(dtype: DTypeLike | None) -> Any:
    paddle = open_paddle(CPU)
    undefined = paddle.base.core.DataType.UNDEFINED
    return undefined if dtype is None else getattr(paddle, as_dtype(dtype).name)


def to_paddle(values: Array) -> Any:
    values = np.array(values, order="C")
    bits = values.view(np.uint16) if values.dtype == as_dtype("bfloat16") else values
    return open_paddle(CPU).Tensor(bits, place_of(CPU))


def to_numpy(tensor: Any) -> Array:
    paddle = open_paddle(CPU)
    if not isinstance(tensor, paddle.Tensor):
        return np.asarray(tensor)
    values: Array = tensor.numpy()
    return values.view(as_dtype("bfloat16")) if tensor.dtype == paddle.bfloat16 else values


def has_values(value: Any) -> bool:
    is_tensor = isinstance(value, open_paddle(CPU).Tensor)
    return not is_tensor or value._is_initialized() or 0 in value.shape


@contextmanager
def errors_as_findings() -> Iterator[None]:
    try:
        yield
    except (NoCounterpart, Finding):
        raise
    except Exception as error:  # Paddle maps its error codes to many classes.
        text = " ".join(_BANNER.sub("", str(error)).split())
        if missing := _MISSING_KERNEL.search(text):
            reason = f"the call needs a {missing[1]} kernel that is not registered for its dtype"
            raise NoCounterpart(reason) from error
        raise Finding(Fault.ERROR, f"{type(error).__name__}: {text[:400]}") from error


def root_reference(op: str, reference: Reference) -> Reference:
    """The one that says how to call Paddle: a gradient's own, or the forward operator's."""
    while forward := signature_of(op).forward:
        op = forward
    if reference.op == op or reference.paddle:
        return reference
    return next(iter(references_for(op, "float32", variants=False)), reference)


def check_in_paddle(case: Case) -> Result:
    outputs = None
    try:
        with quietly():
            outputs = run(case)
            return Result(case.number, Verdict.PASSED, "paddle", case.expectation.judge(outputs))
    except NoCounterpart as absence:
        return Result(case.number, Verdict.SKIPPED, problem=str(absence))
    except Finding as finding:
        if known := known_difference(case, finding, outputs):
            return Result(case.number, Verdict.DIFFERS, "paddle", problem=known)
        return failure(case, finding, "paddle", with_conditions=False)


def run(case: Case) -> Outputs:
    """Paddle's outputs. Raises NoCounterpart or a Finding."""
    paddle, root = open_paddle(CPU), root_reference(case.op, case.reference)
    if isinstance(root.paddle, str):
        raise NoCounterpart(root.paddle)
    tensors = {}

    def as_input(label: str, values: Array) -> Any:
        tensors[label] = to_paddle(values)
        tensors[label].stop_gradient = root.op == case.op or not is_float(values.dtype)
        return tensors[label]

    with errors_as_findings():
        outputs = _call(paddle, case.op, root, map_tensors(case.origin, as_input), False)
        wanted = {*signature_of(case.op).returned, *case.expected}
        given = {k: v for k, v in outputs.items() if k in wanted and has_values(v)}
        arrays = as_arrays(given, case.op, to_numpy)
    if not any(name in arrays for name in case.expected or arrays):
        raise Finding(Fault.META, "Paddle gave no output")
    for label, values in tensors_in(case.origin):
        if to_numpy(tensors[label]).tobytes() != values.tobytes():
            raise Finding(Fault.INPUT_CHANGED, f"the call wrote to {label}")
    return arrays


def _call(paddle: Any, op: str, root: Reference, known: Arguments, keep_graph: bool) -> Outputs:
    signature = signature_of(op)
    if op != root.op:
        return _call_gradient(paddle, op, root, known, keep_graph)
    missing = [name for name in signature.types if name not in {*known, *signature.defaults}]
    if missing:
        raise NoCounterpart(f"Paddle's autograd needs {missing[0]}, which the case does not have")
    if op in paddle_plugins.OPERATORS:
        return paddle_plugins.call(op, known)
    call = with_defaults(op, {k: v for k, v in known.items() if k in signature.types})
    for name, kind in signature.types.items():
        if kind == "DataType" and call[name] is not None:
            call[name] = getattr(paddle, as_dtype(call[name]).name)
        elif kind == "Place":
            call[name] = paddle.framework._current_expected_place()
    if callable(root.paddle):
        return name_outputs(op, root.paddle(paddle, call))
    if not hasattr(paddle._C_ops, op):
        raise NoCounterpart("Paddle has no operator of this name")
    undefined = paddle.base.core.DataType.UNDEFINED
    values = [
        undefined if kind == "DataType" and call[name] is None else call[name]
        for name, kind in signature.types.items()
    ]
    return name_outputs(op, getattr(paddle._C_ops, op)(*values))


def _members(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _call_gradient(
    paddle: Any, op: str, root: Reference, known: Arguments, keep_graph: bool
) -> Outputs:
    signature = signature_of(op)
    assert signature.forward
    forward = signature_of(signature.forward)
    if forward.forward and any(name not in known for name in forward.inputs):
        raise NoCounterpart("Paddle's autograd cannot move an output apart from its input")
    inputs = {
        output: _members(known.get(forward_name(output.removesuffix("_grad"), forward.inputs)))
        for output in signature.outputs
    }
    leaves = [tensor for members in inputs.values() for tensor in members]
    if any(tensor.stop_gradient for tensor in leaves):
        raise NoCounterpart("Paddle's autograd takes only float tensors")
    results = _call(paddle, signature.forward, root, known, True)
    pairs = [
        pair
        for name, value in results.items()
        for pair in zip(_members(value), _members(known.get(f"{name}_grad")), strict=False)
    ]
    if not pairs:
        raise NoCounterpart("Paddle's autograd needs a gradient to start from")
    outputs, out_grads = map(list, zip(*pairs, strict=True))
    if all(output.stop_gradient for output in outputs):
        raise NoCounterpart("Paddle has no gradient of this operator")
    found = paddle.grad(outputs, leaves, out_grads, create_graph=keep_graph, allow_unused=True)
    gradients = (
        paddle.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)
    )
    grouped = {name: [next(gradients) for _ in members] for name, members in inputs.items()}
    return {k: v if k in signature.lists else v[0] for k, v in grouped.items() if v}
