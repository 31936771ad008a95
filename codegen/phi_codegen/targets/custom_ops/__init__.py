"""A plug-in's operators as custom operators of Paddle, for `build --target paddle`.

The generated C++ is tables and registrations. What runs them is in contexts/paddle.
"""

from __future__ import annotations

from collections.abc import Iterable

from phi_codegen.spec import Operator
from phi_codegen.targets import Generated, native, template_environment
from phi_codegen.targets.custom_ops import bridge
from phi_codegen.targets.custom_ops.selection import InferStyle, Selection
from phi_codegen.targets.custom_ops.support import problems
from phi_codegen.targets.native import cpp, python


def render(selection: Selection, paddle_version: str, also_declared: Iterable[str]) -> Generated:
    """`also_declared` names the operators whose headers the built-in InferMeta files include."""
    if found := problems(selection):
        return Generated({}, found)
    environment = template_environment(__name__)
    environment.globals.update(
        bridge=bridge, native=native, cpp=cpp, python=python, selection=selection
    )
    environment.filters["ascii"] = ascii

    def text(template: str, **values: object) -> str:
        return environment.get_template(f"{template}.j2").render(values)

    with_tables = selection.offered + selection.borrowed
    declared = [*with_tables, *selection.included, *map(selection.by_name.get, also_declared)]
    extras = {extra.name: extra for op in with_tables for extra in op.extras}
    all_extras = {extra.name: extra for extra in (*selection.builtin.extras, *selection.extras)}
    files = native.declarations(
        [op for op in declared if op],
        [e for e in (all_extras | extras).values() if cpp.carries_extra(e)],
    )
    paddles: list[Operator] = [
        op for op in with_tables if selection.style_of(op) is InferStyle.PADDLES
    ]
    files["include/phi/plugin/operators.h"] = text("operators.h")
    files["custom_ops.cc"] = text("custom_ops.cc", ops=with_tables, paddles=paddles)
    files["module.py"] = text("module.py", paddle_version=paddle_version)
    return Generated(files)
