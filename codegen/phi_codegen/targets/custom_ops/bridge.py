"""An entry in the terms of phi/paddle/custom_op.h, for the templates."""

from __future__ import annotations

from typing import NamedTuple

from phi_codegen.spec import Argument, Element, Operator, Output
from phi_codegen.targets import cpp_literal
from phi_codegen.targets.native import cpp, python

_HIDDEN_ATTRIBUTES = ("forms", "in_place", "planned")


class Link(NamedTuple):
    """As GradientLink has it."""

    args: list[tuple[str, int]]
    targets: list[int]
    inputs: list[str]  # of Paddle's gradient operator


def custom_name(plugin: str, name: str) -> str:
    """Apart from Paddle's operators and other plug-ins'. Paddle gives a meaning to `_grad`
    anywhere in a name, and to a last underscore."""
    return f"phi_{plugin}_{name}_op".replace("_grad", "_Grad")


def inputs(op: Operator) -> list[str]:
    """Paddle needs one, so an operator without any gets a placeholder."""
    names = [f"{'carrier' if arg.type.is_list else 'in'}_{arg.name}" for arg in op.inputs]
    names += [f"in_{extra.name}" for extra in op.extras if extra.type.is_tensor]
    names += [f"in_{arg.name}@VECTOR" for arg in op.inputs if arg.type.is_list]
    return names or ["placeholder"]


def differentiated(op: Operator) -> list[str]:
    return [name for name in inputs(op) if not name.endswith("@VECTOR")]


def outputs(op: Operator) -> list[str]:
    return [
        name
        for output in op.outputs
        for name in (f"out_{output.name}", f"table_{output.name}")[: 1 + output.type.is_list]
    ]


def attributes(op: Operator) -> list[str]:
    """The prefix keeps them from those that Paddle adds to an operation."""
    names = [f"arg_{arg.name}" for arg in op.attrs]
    names += [f"arg_{extra.name}" for extra in op.extras if not extra.type.is_tensor]
    return [f"{name}: std::string" for name in (*names, *_HIDDEN_ATTRIBUTES)]


def link(forward: Operator, gradient: Operator) -> Link:
    """A backward entry may rename the forward operator's tensors, so they pair by position."""
    assert gradient.forward
    args = [arg.name for arg in gradient.forward.args]
    results = [output.name for output in gradient.forward.outputs]
    sources, slots = [], inputs(forward)
    for arg in gradient.args:
        result = arg.name if arg.name in results else arg.name.removesuffix("_grad")
        if arg.name in args:
            sources.append(("kForwardArg", args.index(arg.name)))
        elif not arg.type.is_tensor:
            sources.append(("kDefault", -1))
        else:
            is_gradient, index = result != arg.name, results.index(result)
            sources.append(("kOutputGradient" if is_gradient else "kForwardOutput", index))
            slots.append(f"out_{forward.outputs[index].name}{'@GRAD' * is_gradient}")
    gradients = [f"{name}_grad" for name in args]
    targets = [gradients.index(o.name) if o.name in gradients else -1 for o in gradient.outputs]
    return Link(sources, targets, slots)


def arg_row(arg: Argument) -> str:
    """The initialiser of an Operator::Arg."""
    if arg.type.is_tensor:
        kind = f"k{'Optional' * arg.optional}Tensor{'List' * arg.type.is_list}"
        return f'{{"{arg.name}", ArgKind::{kind}}}'
    parse = f"ParseAttribute<{arg.type.cpp_value}>(text, {_default(arg)})"
    function = f"[](std::string_view text) {{ return {parse}; }}"
    return f'{{"{arg.name}", ArgKind::kAttribute, {function}, "{arg.type}"}}'


def _default(arg: Argument) -> str:
    cpp_type, value = arg.type.cpp_value, cpp.default_value(arg)
    if arg.default is None or value == ():
        return f"{cpp_type}()"
    if value is None or arg.type.element in (Element.DATA_TYPE, Element.PLACE):
        text = arg.default.text
        return f"{cpp_type}{text}" if text.startswith("{") else f"{cpp_type}({text})"
    if arg.type.element is Element.DATA_LAYOUT:
        return f"common::StringToDataLayout({cpp_literal(value)})"
    return f"{cpp_type}{cpp_literal(value) if arg.type.is_list else f'({cpp_literal(value)})'}"


def overwritten(op: Operator, output: Output) -> int:
    sources = (source for source, target in op.inplace if target == output.name)
    return _index(op, next(sources, ""))


def output_row(op: Operator, output: Output) -> str:
    is_gradient = op.is_backward and output.name.endswith("_grad")
    gradient_of = _index(op, output.name.removesuffix("_grad")) if is_gradient else -1
    flags = ", ".join(map(cpp_literal, (output.type.is_list, output.optional)))
    return f'{{"{output.name}", {flags}, {overwritten(op, output)}, {gradient_of}}}'


def _index(op: Operator, name: str) -> int:
    return next((i for i, arg in enumerate(op.inputs) if arg.name == name), -1)


def kernel_args(op: Operator) -> list[int]:
    sources = (param.source for param in op.kernels[0].params)
    return [op.args.index(source) for source in sources if isinstance(source, Argument)]


def infer_meta_arguments(op: Operator, *, paddles: bool) -> list[str]:
    """Paddle's functions take no context, and a null handle for an absent input."""

    def passed(arg: Argument) -> str:
        index = op.args.index(arg)
        if not arg.type.is_tensor:
            return f"args.{cpp.name(arg)}"
        if arg.type.is_list:
            return f"{{list{index}.begin(), list{index}.end()}}"
        if not arg.optional:
            return f"*ctx.Input({index})"
        given = f"ctx.Input({index})"
        return f"{given} ? *{given} : absent" if paddles else given

    return [
        *([] if paddles else ["ctx"]),
        *map(passed, cpp.infer_meta_args(op)),
        *(f"ctx.Output{'s' * out.type.is_list}({i})" for i, out in enumerate(op.outputs)),
    ]


def paddle_style_parameters(op: Operator) -> list[str]:
    """For an InferMeta function that the plug-in writes as Paddle does."""
    types = cpp.infer_meta_parameters(op)[1:]
    return [text.replace("const MetaTensor* ", "const MetaTensor& ") for text in types]


def described(op: Operator, custom: str, has_gradient: bool) -> dict[str, object]:
    """The fields of the Python module's Operator. They are literals, which `ascii` writes."""
    names = [arg.name for arg in op.args]
    return {
        "name": op.name,
        "custom_name": custom,
        "args": [
            (arg.name, arg.type.name, arg.type.element.value, arg.optional or bool(arg.default))
            for arg in op.args
        ],
        "extras": [
            (
                extra.name,
                extra.type.name,
                extra.type.element.value,
                extra.aliases,
                extra.flag_aliases,
            )
            for extra in op.extras
        ],
        "outputs": [
            (out.name, out.type.is_list, out.intermediate, overwritten(op, out))
            for out in op.outputs
        ],
        "result_name": python.result_type(op),
        "spatial_rank": op.spatial_rank or 1,
        "default_from": [(names.index(a), names.index(b)) for a, b in op.default_from],
        "has_gradient": has_gradient,
        "may_lack_outputs": any(out.optional for out in op.outputs)
        or (any(arg.optional for arg in op.inputs) and (op.is_backward or bool(op.inplace))),
    }


def functions(op: Operator, taken: set[str]) -> list[tuple[str, bool]]:
    """The Python functions of an entry, and whether each works in place."""
    if op.name.endswith("_"):
        return [(op.name, True)]
    has_twin = op.inplace and not op.is_backward and f"{op.name}_" not in taken
    return [(op.name, False), *([(f"{op.name}_", True)] if has_twin else [])]


def signature(op: Operator) -> list[str]:
    """None stands for a default that is a C++ expression."""
    items = [f"{name}={default}" if default else name for name, default in _parameters(op)]
    extras = [f"{spelling}=None" for extra in op.extras for spelling in extra.spellings]
    return [*items, *(["*"] if extras else []), *extras]


def _parameters(op: Operator) -> list[tuple[str, str | None]]:
    required = python.required_count(op)
    return [
        (arg.name, python.default_text(arg) if i >= required else None)
        for i, arg in enumerate(op.args)
    ]
