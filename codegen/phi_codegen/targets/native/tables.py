"""The lists that the built-in backends and the package take from the specs."""

from __future__ import annotations

import math
from collections.abc import Callable

from phi_codegen.spec import Specs
from phi_codegen.spec.model import Activation


def render(specs: Specs, text: Callable[..., str]) -> dict[str, str]:
    files = {}
    if ops := [op for op in specs.operators if "formula" in op.tags]:
        files["include/phi/tables/map_operators.h"] = text("map_operators.h", ops=ops)
    if activations := specs.activations:
        rows = {_enumerator(each): _row(each) for each in activations}
        files["include/phi/tables/activations.h"] = text("activations.h", rows=rows)
        files["python/_activations.py"] = text("activations.py", activations=activations)
    return files


def _enumerator(activation: Activation) -> str:
    return "k" + "".join(word.capitalize() for word in activation.name.split("_"))


def _row(activation: Activation) -> str:
    values = [*activation.usual, *(value for _, value in activation.fixed), 0, 0][:2]
    numbers = ", ".join(
        repr(float(value)) if math.isfinite(value) else "-HUGE_VAL" if value < 0 else "HUGE_VAL"
        for value in values
    )
    return f'"{activation.name}", {activation.formula}, {len(activation.usual)}, {numbers}'
