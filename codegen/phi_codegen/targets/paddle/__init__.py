"""Declarations and registration stubs for kernels that plug into Paddle itself."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.diagnostics import Diagnostic, Location, Severity
from phi_codegen.drift.headers import (
    declarations_by_kernel,
    describe_headers,
    find_include_root,
    include_path,
    installed_include_root,
    kernel_headers,
    require_include_root,
)
from phi_codegen.drift.paddle_facts import FUNCTION_NAMES
from phi_codegen.drift.reference import loose_name
from phi_codegen.spec import Kernel, Specs
from phi_codegen.targets import Generated, template_environment
from phi_codegen.targets.paddle.includes import IncludeConditions

_TENSOR_HEADERS = {
    "DenseTensor": "paddle/phi/core/dense_tensor.h",
    "SelectedRows": "paddle/phi/core/selected_rows.h",
    "SparseCooTensor": "paddle/phi/core/sparse_coo_tensor.h",
    "SparseCsrTensor": "paddle/phi/core/sparse_csr_tensor.h",
    "StringTensor": "paddle/phi/core/string_tensor.h",
    "Scalar": "paddle/phi/common/scalar.h",
    "IntArray": "paddle/phi/common/int_array.h",
    "optional": "paddle/utils/optional.h",
}
_TEMPLATE_ARGUMENTS = {1: "Context", 2: "float, Context"}


@dataclass(frozen=True, slots=True)
class _Counterpart:
    """Paddle's own declaration of a kernel."""

    function: str
    header: str
    template_arguments: str
    is_guessed: bool = False
    needs: tuple[
        str, ...
    ] = ()  # preprocessor conditions, without which the header does not compile


def render(specs: Specs, headers: Path | None = None) -> Generated:
    """`headers` defaults to the checkout that holds the specs, and else to the installed Paddle."""
    root = require_include_root(headers) if headers else _checkout_of(specs)
    root = root or installed_include_root()
    declared = _declared(root) if root else {}
    environment = template_environment(__name__)
    header, stub = environment.get_template("kernel.h.j2"), environment.get_template("stub.cc.j2")
    files, functions, asserted = {}, set(), 0
    for name, uses in specs.kernels.items():
        op, kernel = uses[0]
        function = kernel.function
        while function in functions:  # `a_b` and `aB` would be one function.
            function += "_"
        functions.add(function)
        counterpart = declared.get(loose_name(name)) if root else _guessed(kernel)
        asserted += counterpart is not None and not counterpart.needs
        types = " ".join(param.type for param in kernel.params)
        context = {
            "op": op,
            "kernel": kernel,
            "function": function,
            "params": [
                "const Context& dev_ctx",
                *(f"{with_namespace(param.type, 'phi::')} {param.name}" for param in kernel.params),
            ],
            "includes": sorted(path for word, path in _TENSOR_HEADERS.items() if word in types),
            "paddle": counterpart,
        }
        files[f"include/{name}_kernel.h"] = header.render(context)
        files[f"stubs/{name}_kernel.cc"] = stub.render(context)
    stubs = frozenset(name for name in files if name.startswith("stubs/"))
    return Generated(files, _remarks(specs, root, asserted), stubs)


def _checkout_of(specs: Specs) -> Path | None:
    parents = specs.root.resolve().parents
    in_checkout = len(parents) > 3 and (parents[2].name, parents[1].name) == ("paddle", "phi")
    return find_include_root(parents[3]) if in_checkout else None


def _declared(root: Path) -> dict[str, _Counterpart]:
    conditions = IncludeConditions(root)
    return {
        loose_name(name): _Counterpart(
            head.qualified_name,
            include_path(head),
            _TEMPLATE_ARGUMENTS[head.template_arity],
            needs=tuple(sorted(conditions.of(include_path(head)))),
        )
        for name, heads in declarations_by_kernel(kernel_headers(root)).items()
        for head in reversed(heads)  # The first overload wins.
        if head.template_arity in _TEMPLATE_ARGUMENTS
    }


def _guessed(kernel: Kernel) -> _Counterpart:
    function = FUNCTION_NAMES.get(kernel.name, kernel.function).rpartition("::")[2]
    return _Counterpart(
        f"phi::{function}",
        f"paddle/phi/kernels/{kernel.name}_kernel.h",
        _TEMPLATE_ARGUMENTS[2],
        is_guessed=True,
    )


def _remarks(specs: Specs, root: Path | None, asserted: int) -> tuple[Diagnostic, ...]:
    location = Location(str(specs.root))
    if root is None:
        message = (
            "Paddle's headers were not found, so a kernel is asserted only if its header and "
            "function "
            "are named after it; install paddlepaddle or give --headers DIR"
        )
        return (Diagnostic(location, Severity.WARNING, "no-headers", message),)
    total = len(specs.kernels)
    message = (
        f"{asserted} of {total} kernels are asserted against {describe_headers(root)} in {root}"
    )
    if asserted < total:
        message += "; the others have no header there that compiles by itself"
    return (Diagnostic(location, Severity.NOTE, "asserted", message),)
