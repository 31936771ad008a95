"""How each kernel of a device is reached, and what it is held to."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import phi_kernels as phi
from phi_codegen.commands.options import load_with_inherited_extras
from phi_codegen.spec import Namespace, Operator, Specs
from phi_kernels.conformance import catalog, in_paddle
from phi_kernels.conformance.device import forms, signatures
from phi_kernels.conformance.device.registry import kernels_of, on_cpu
from phi_kernels.conformance.device.signatures import Parameters
from phi_kernels.conformance.draw import as_dtype

NARROW_FLOATS = ("float16", "bfloat16")
_SUFFIX = re.compile(r"(.+?)(_raw|_infer|_grad|_double_grad|_grad_grad|_triple_grad)")
_ORDERS = {"_grad": 1, "_double_grad": 2, "_grad_grad": 2, "_triple_grad": 3}


class Unreachable(Exception):
    """Says why a kernel cannot be checked."""


@dataclass(frozen=True)
class Subject:
    """One kernel of a device, in one dtype."""

    backend: str
    kernel: str
    dtype: str
    forward: str  # the kernel of the operator that is called
    functions: tuple[str, ...]  # its names in paddle._C_ops; the one that is not in place first
    parameters: Parameters  # of those
    order: int  # of the derivative
    op: str | None  # our operator whose cases and reference serve; None is paddle:cpu
    form: forms.Form | None = None

    def cpu_lacks(self, kernel: str) -> bool:
        """Whether float32 must stand in for the dtype on Paddle's CPU."""
        return self.dtype in NARROW_FLOATS and not on_cpu(kernel, self.dtype)


@functools.cache
def specs_in(folder: Path) -> Specs:
    return load_with_inherited_extras(folder)


@functools.cache
def subject_of(backend: str, kernel: str, dtype: str, yaml: Path | None) -> Subject:
    """Raises Unreachable."""
    if dtype not in kernels_of(backend).get(kernel, ()):
        raise Unreachable(f"{backend} registers no {kernel} kernel")
    try:
        as_dtype(dtype)
    except TypeError:
        raise Unreachable(f"NumPy has no {dtype}") from None
    forward, order, spec = _forward_of(kernel, specs_in(yaml) if yaml else None)
    functions = _functions(spec.name.rstrip("_") if spec else forward)
    if not functions:
        raise Unreachable(_why_uncalled(kernel, yaml))
    parameters = signatures.eager_operators().get(functions[0])
    if parameters is None and spec:
        parameters = signatures.from_spec(spec)
    op = _own_operator(kernel if order else forward, dtype)
    subject = Subject(backend, kernel, dtype, forward, functions, parameters or (), order, op)
    is_form = kernel != forward and not order
    if parameters is None and (is_form or not op):
        raise Unreachable("Paddle's headers do not give its signature; name its specs with --yaml")
    if order > (2 if op else 1):
        raise Unreachable("it is a higher derivative, and has no reference")
    if order and kernel not in kernels_of(in_paddle.CPU):
        raise Unreachable("Paddle's CPU has no such kernel, so its autograd may never call it")
    if order or is_form or not op:
        for needed in {forward} if op else {forward, kernel if order else forward}:
            if not on_cpu(needed, "float32" if subject.cpu_lacks(needed) else dtype):
                which = f" in {dtype}" if needed in kernels_of(in_paddle.CPU) else ""
                raise Unreachable(f"Paddle's CPU has no such kernel{which} to go by")
    return replace(subject, form=_form(kernel)) if is_form else subject


def _functions(op: str) -> tuple[str, ...]:
    calls = in_paddle.open_paddle(in_paddle.CPU).base.core.eager.ops
    return tuple(name for name in (op, f"{op}_") if hasattr(calls, name))


def _forward_of(kernel: str, specs: Specs | None) -> tuple[str, int, Operator | None]:
    """The kernel that an eager call runs, the order of the derivative, and that call's spec."""
    for op, use in specs.kernels.get(kernel, ()) if specs else ():
        if any("Tensor" in p.type or "Rows" in p.type for p in use.params if "Dense" not in p.type):
            raise Unreachable("it takes tensors that are not dense")
        order, root = 0, op
        while specs and root.forward and (earlier := specs.operator(root.forward.name)):
            order, root = order + 1, earlier
        if op.namespace is Namespace.DENSE and root.kernels and _functions(root.name.rstrip("_")):
            return root.kernels[0].name if order else kernel, order, root
    parts = _SUFFIX.fullmatch(kernel)
    if parts and _functions(parts[1]):
        return parts[1], _ORDERS.get(parts[2], 0), specs.operator(parts[1]) if specs else None
    return kernel, 0, None


def _why_uncalled(kernel: str, yaml: Path | None) -> str:
    if yaml:
        known = kernel in specs_in(yaml).kernels
        return "its operator has no eager call" if known else "no spec names it"
    return "no eager operator has its name; Paddle's specs, given with --yaml, may name one"


def _own_operator(op: str, dtype: str) -> str | None:
    if op not in phi.operators():
        return None
    if not any((k.backend, k.dtype) == ("cpu", dtype) for k in phi.kernels(op)):
        return None
    references = catalog.references_for(op, dtype, variants=False)
    if not references or isinstance(in_paddle.root_reference(op, references[0]).paddle, str):
        return None
    return op


def _form(kernel: str) -> forms.Form:
    parameters = signatures.kernel_forms().get(kernel)
    if parameters is None:
        raise Unreachable("this Paddle's headers declare no such kernel")
    if odd := [p for p in parameters if p.type not in forms.TYPES]:
        raise Unreachable(f"it takes a {odd[0].type}, which only an operator can pass")
    library = forms.caller_library()
    if isinstance(library, str):
        raise Unreachable(library)
    return forms.Form(kernel, parameters, library)
