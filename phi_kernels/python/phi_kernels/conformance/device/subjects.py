"""How each kernel of a device is reached, and what it is held to."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import phi_kernels as phi
from phi_codegen.commands.options import load_with_inherited_extras
from phi_codegen.spec import Operator, Specs
from phi_kernels.conformance import catalog, in_paddle
from phi_kernels.conformance.device import forms, signatures
from phi_kernels.conformance.device.registry import kernels_of, on_cpu
from phi_kernels.conformance.device.signatures import Parameters
from phi_kernels.conformance.draw import as_dtype

NARROW_FLOATS = ("float16", "bfloat16")
# Of a kernel's name, by the order of the derivative.
_ENDINGS = ("",), ("_grad",), ("_double_grad", "_grad_grad"), ("_triple_grad",)
_FORM_ENDINGS = "_raw", "_infer"
# The eager operators of Paddle 3.3 that are not named after their kernel. Its headers do not say.
_OPERATOR_OF_KERNEL = {
    "arange_tensor": "arange",
    "determinant": "det",
    "graph_reindex": "reindex_graph",
    "hard_shrink": "hardshrink",
    "range_tensor": "range_v2",
    "sequence_mask_scalar": "sequence_mask",
    "set_value_with_scalar_grad": "set_value_grad",
}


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
    outputs: tuple[str, ...]  # their names, if the headers have them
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
    if dtype not in kernels_of(backend, strided=False).get(kernel, ()):
        raise Unreachable("it is registered only for the strided layout")
    try:
        as_dtype(dtype)
    except TypeError:
        raise Unreachable(f"NumPy has no {dtype}") from None
    name, forward, order, spec = _operator_of(kernel, specs_in(yaml) if yaml else None)
    functions = _functions(name)
    parameters = signatures.eager_operators().get(functions[0])
    if parameters is None and spec:
        parameters = signatures.from_spec(spec)
    op = next(
        (name + end for end in _ENDINGS[min(order, 3)] if _has_cases(name + end, dtype)), None
    )
    outputs = tuple(signatures.output_names(functions[0]))
    subject = Subject(
        backend, kernel, dtype, forward, functions, parameters or (), outputs, order, op
    )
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


def _operator_of(kernel: str, specs: Specs | None) -> tuple[str, str, int, Operator | None]:
    """The eager operator that leads to a kernel, its own kernel, the order, and its spec."""
    uses = specs.kernels.get(kernel, ()) if specs else ()
    types = [p.type for _, use in uses[:1] for p in use.params if "Dense" not in p.type]
    if any("Tensor" in kind or "Rows" in kind for kind in types):
        raise Unreachable("it takes tensors that are not dense")
    endings = [(end, order) for order, ends in enumerate(_ENDINGS) for end in ends]
    for end, order in (*endings, *((end, 0) for end in _FORM_ENDINGS)):
        forward = kernel.removesuffix(end)
        name = _OPERATOR_OF_KERNEL.get(forward, forward)
        is_its_kernel = {kernel, forward}.isdisjoint(_OPERATOR_OF_KERNEL.values())
        if (
            kernel.endswith(end)
            and is_its_kernel
            and _functions(name)
            and not name.endswith("_grad")
        ):
            return name, forward, order, specs.operator(_functions(name)[0]) if specs else None
    for op, use in uses:
        assert specs
        order, root = 0, op
        while root.forward and (earlier := specs.operator(root.forward.name)):
            order, root = order + 1, earlier
        name = root.name.rstrip("_")
        is_eager = specs.operator(op.name) is op and "static" not in op.file
        if is_eager and use is op.kernels[0] and root.kernels and _functions(name):
            return name, root.kernels[0].name, order, root
    if specs:
        raise Unreachable(
            "no eager operator calls it" if kernel in specs.kernels else "no spec names it"
        )
    raise Unreachable("no eager operator is known to call it; Paddle's --yaml may name one")


def _has_cases(op: str, dtype: str) -> bool:
    if op not in phi.operators():
        return False
    if not any((k.backend, k.dtype) == ("cpu", dtype) for k in phi.kernels(op)):
        return False
    references = catalog.references_for(op, dtype, variants=False)
    return any(not isinstance(in_paddle.root_reference(op, r).paddle, str) for r in references)


def _form(kernel: str) -> forms.Form:
    parameters = signatures.form_parameters(kernel)
    if parameters is None:
        raise Unreachable("this Paddle's headers declare no such kernel")
    if odd := [p for p in parameters if p.type not in forms.TYPES]:
        raise Unreachable(f"it takes a {odd[0].type}, which only an operator can pass")
    library = forms.caller_library()
    if isinstance(library, str):
        raise Unreachable(library)
    return forms.Form(kernel, parameters, library)
