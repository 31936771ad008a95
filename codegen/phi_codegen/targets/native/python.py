"""The model in Python's terms: signatures, annotations and docstrings, for the templates."""

from __future__ import annotations

import math
import re
import textwrap
from typing import NamedTuple

from phi_codegen.spec import Argument, Element, Extra, Literal, Operator, Output, Specs, SpecType
from phi_codegen.targets.native.cpp import default_value, may_be_absent, overwritten, works_in_place

_ELEMENTS = {
    Element.TENSOR: "TensorLike",
    Element.BOOL: "bool",
    Element.INT: "int",
    Element.FLOAT: "float",
    Element.STRING: "str",
    Element.SCALAR: "float",
    Element.DATA_TYPE: "DTypeLike",
    Element.PLACE: "str",
}
_DOC_WIDTH = 92


class Parameter(NamedTuple):
    name: str
    annotation: str
    default: str | None


def required_count(op: Operator) -> int:
    """An optional input defaults to None, unless a required argument follows it."""
    required = [i for i, arg in enumerate(op.args) if arg.default is None and not arg.optional]
    return required[-1] + 1 if required else 0


def parameters(op: Operator) -> list[Parameter]:
    required = required_count(op)
    return [
        Parameter(arg.name, _argument_annotation(arg), default_text(arg) if i >= required else None)
        for i, arg in enumerate(op.args)
    ]


def extra_parameters(op: Operator, *, aliases: bool) -> list[Parameter]:
    found = []
    for extra in op.extras:
        for name in (extra.name, *extra.aliases) if aliases else (extra.name,):
            found.append(Parameter(name, f"{_annotation(extra.type)} | None", "None"))
        if aliases:
            found += [Parameter(name, "bool | None", "None") for name, _ in extra.flag_aliases]
    return found


def signature(op: Operator) -> list[str]:
    """Without annotations, as `inspect` reads it from a built-in function."""
    items = [f"{name}={default}" if default else name for name, _, default in parameters(op)]
    extras = [f"{extra.name}=None" for extra in extra_parameters(op, aliases=False)]
    return [*items, *(["*"] if extras else []), *extras]


def results(op: Operator) -> list[Output]:
    return [output for output in op.outputs if not output.intermediate]


def output_annotation(op: Operator, output: Output) -> str:
    if works_in_place(op) and output.name in overwritten(op):
        return "Any"
    if output.type.is_list:
        return "list[Tensor]"
    return "Tensor | None" if may_be_absent(op, output) else "Tensor"


def returned_argument(op: Operator) -> str | None:
    """The tensor that a call in place returns, if that is all it returns."""
    shown = results(op)
    if len(shown) != 1 or shown[0].type.is_list or may_be_absent(op, shown[0]):
        return None
    return overwritten(op).get(shown[0].name)


def result_type(op: Operator) -> str:
    if len(results(op)) == 1:
        return output_annotation(op, results(op)[0])
    suffix = "InPlaceResult" if op.name.endswith("_") else "Result"
    return "".join(word.capitalize() for word in op.name.split("_")) + suffix


def renamed_by_backward(specs: Specs) -> dict[str, dict[str, str]]:
    """For each backward entry that renames some, its names for the forward operator's own."""
    renamed = {}
    for op in specs.operators:
        forward = op.forward and specs.operator(op.forward.name, op.namespace)
        if op.forward and forward:
            theirs = [item.name for item in op.forward.args + op.forward.outputs]
            ours = [item.name for item in forward.args + forward.outputs]
            if names := {a: b for a, b in zip(theirs, ours, strict=False) if a != b}:
                renamed[op.name] = names
    return renamed


def docstring(op: Operator) -> str:
    paragraphs = [textwrap.fill(" ".join(op.doc.split()), _DOC_WIDTH)] if op.doc else []
    names = ", ".join(output.name for output in results(op))
    returned = f"Returns {names}." if len(results(op)) == 1 else f"Returns a named tuple: {names}."
    if works_in_place(op):
        returned = f"{in_place_note(op)} {returned}"
    paragraphs.append(textwrap.fill(returned, _DOC_WIDTH))
    if op.extras:
        lines = ["Extras:"]
        for extra in op.extras:
            lines += textwrap.wrap(
                f"{extra.name}: {describe(extra)}",
                _DOC_WIDTH,
                initial_indent="  ",
                subsequent_indent="      ",
            )
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def in_place_note(op: Operator) -> str:
    return f"It writes to {', '.join(overwritten(op).values())}."


def form_docstring(op: Operator) -> str:
    text = f"{op.name}, in place. {in_place_note(op)} The result must have that shape and dtype."
    return textwrap.fill(text, _DOC_WIDTH)


def describe(extra: Extra) -> str:
    parts = ["Deprecated."] if "DEPRECATED" in extra.properties else []
    parts.append(" ".join(extra.doc.split()))
    if extra.choices:
        parts.append(f"One of {', '.join(map(literal, extra.choices))}.")
    if extra.aliases:
        parts.append(f"Also spelt {', '.join(extra.aliases)}.")
    parts += [f"{alias}=True means {literal(value)}." for alias, value in extra.flag_aliases]
    return " ".join(filter(None, parts))


def literal(value: Literal) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    return ascii(value)


def markdown(text: str) -> str:
    """Free text on one line, with nothing that Markdown or HTML would act on."""
    return re.sub(r"[\\`*\[\]<>|&#]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _annotation(spec_type: SpecType) -> str:
    element = _ELEMENTS[spec_type.element]
    if spec_type.is_tensor and spec_type.is_list:
        return f"Sequence[{element}]"
    return f"{element} | Sequence[{element}]" if spec_type.is_list else element


def _argument_annotation(arg: Argument) -> str:
    takes_none = arg.optional or (arg.default is not None and default_text(arg) == "None")
    return _annotation(arg.type) + (" | None" if takes_none else "")


def default_text(arg: Argument) -> str:
    value = default_value(arg)
    is_undefined = arg.type.element in (Element.DATA_TYPE, Element.PLACE) and value == "undefined"
    return "None" if value is None or value == () or is_undefined else literal(value)
