"""Code for this project's own runtime.

Each operator gets files of its own, so that a changed entry rebuilds little.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from phi_codegen.diagnostics import Diagnostic, Severity
from phi_codegen.spec import Extra, Namespace, Operator, Specs
from phi_codegen.targets import Generated, template_environment
from phi_codegen.targets.native import cpp, infer_calls, python, tables
from phi_codegen.targets.native.support import split_by_support

_EXTRAS_HEADER = "phi/ops/extras.h"
_PLUGIN_EXTRAS_HEADER = "phi/plugin/extras.h"


@functools.cache
def _renderer(extras_header: str) -> Callable[..., str]:
    environment = template_environment(__name__)
    for_plugin = extras_header == _PLUGIN_EXTRAS_HEADER
    environment.globals.update(
        cpp=cpp,
        infer_calls=infer_calls,
        python=python,
        callee=None,
        for_plugin=for_plugin,
        extras_header=extras_header,
    )

    def text(template: str, **values: object) -> str:
        return environment.get_template(f"{template}.j2").render(values)

    return text


def declarations(ops: Iterable[Operator], extras: Sequence[Extra]) -> dict[str, str]:
    """What a kernel's source includes, which is the same for every target that compiles it."""
    text = _renderer(_EXTRAS_HEADER)
    return {
        f"include/{_EXTRAS_HEADER}": text("extras.h", extras=extras),
        "extras.cc": text("extras.cc", extras=extras),
        **{_header(op): text("op.h", op=op) for op in ops},
    }


def api_definition(op: Operator) -> str:
    """`phi::api::NAME`, which hands its arguments to the target's Dispatch."""
    return _renderer(_EXTRAS_HEADER)("api.cc", op=op)


def render(
    specs: Specs,
    *,
    for_plugin: bool = False,
    builtin: Sequence[Operator] = (),
    functions: Mapping[str, str] | None = None,
) -> Generated:
    """A plug-in's extras get a header of their own, beside the installed one.

    Its entries may invoke the `builtin` ones. `functions` has the parameters of those that its
    sources define, which tell the InferMeta functions that are written as Paddle's.
    """
    paddles = {name: text for name, text in (functions or {}).items() if "InferContext" not in text}
    extras_header = _PLUGIN_EXTRAS_HEADER if for_plugin else _EXTRAS_HEADER
    text = _renderer(extras_header)
    support = split_by_support(specs, builtin, paddles)
    callable_ops, declared_only = support.operators, support.declared_only
    taken = {op.name for op in (*specs.operators, *builtin) if op.namespace is Namespace.DENSE}
    forms = {
        op.name for op in callable_ops if cpp.has_in_place_form(op) and f"{op.name}_" not in taken
    }
    extras = [extra for extra in specs.extras if cpp.carries_extra(extra)]
    files = {
        f"include/{extras_header}": text("extras.h", extras=extras),
        "extras.cc": text("extras.cc", extras=extras),
        "python/_ops.pyi": text("ops.pyi", ops=callable_ops, forms=forms),
        "docs/operators.md": text("operators.md", support=support, forms=forms, extras=extras),
    }
    if not for_plugin:
        files |= tables.render(specs, text)
    if specs.autocast or specs.composites:
        files["python/_training.py"] = text(
            "training.py", specs=specs, renamed=python.renamed_by_backward(specs)
        )
    for op in callable_ops:
        callee = support.callees.get(op.name)
        parameters = paddles.get(op.infer_meta.function) if op.kernels and op.infer_meta else None
        files[_header(op)] = text("op.h", op=op, callee=callee)
        files[f"ops/{op.name}.cc"] = text(
            "op.cc", op=op, callee=callee, paddles_parameters=parameters, has_form=op.name in forms
        )
    for op, reason in declared_only:
        files[_header(op)] = text("declarations.h", op=op, reason=reason)
    return Generated(files, _summary(declared_only))


def _header(op: Operator) -> str:
    folder = "" if op.namespace is Namespace.DENSE else f"{op.namespace}/"
    path = f"include/phi/ops/{folder}{op.name}.h"
    return "include/phi/ops/extras.op.h" if path == f"include/{_EXTRAS_HEADER}" else path


def _summary(declared_only: list[tuple[Operator, str]]) -> tuple[Diagnostic, ...]:
    if not declared_only:
        return ()
    op, reason = declared_only[0]
    message = f"{op.name} gets kernel declarations, but no dispatch or binding, since {reason}"
    if len(declared_only) > 1:
        message += f"; docs/operators.md in the output has the reasons for all {len(declared_only)}"
        if dense := [op.name for op, _ in declared_only[1:] if op.namespace is Namespace.DENSE]:
            message += f". The other dense ones are {', '.join(dense)}"
    return (Diagnostic(op.location, Severity.WARNING, "declared-only", message),)
