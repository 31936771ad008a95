"""The generated call of an InferMeta function, in this runtime's style or in Paddle's.

Paddle's take no InferContext. An absent input is a MetaTensor that is false, and a Tensor[] output
arrives with the length that the entry's `{size}` gives it.
"""

from __future__ import annotations

import re

from phi_codegen.spec import Argument, Operator, Output
from phi_codegen.targets.native import cpp

_SIZE_TOKEN = re.compile(
    r"\s*(?:(?P<name>[A-Za-z_]\w*)|(?P<mark>\.size\(\)|\.dims\(\)|\d+|[-+*?:<>()\[\]]))", re.ASCII
)


def arguments(op: Operator, *, paddles: bool) -> list[str]:
    return [
        *([] if paddles else ["ctx"]),
        *(_input(op, arg, paddles) for arg in cpp.infer_meta_args(op)),
        *(_output(op, output, paddles) for output in op.outputs),
    ]


def paddles_parameters(op: Operator) -> list[str]:
    def declared(arg: Argument) -> str:
        if not arg.type.is_tensor:
            return arg.type.cpp_parameter
        held = "std::vector<const MetaTensor*>" if arg.type.is_list else "MetaTensor"
        return f"const optional<{held}>&" if cpp.is_optional_list(arg) else f"const {held}&"

    outputs = ("std::vector<MetaTensor*>" if o.type.is_list else "MetaTensor*" for o in op.outputs)
    return [*map(declared, cpp.infer_meta_args(op)), *outputs]


def list_size(op: Operator, output: Output) -> str | None:
    """How many members a Tensor[] has, as C++. None unless it is arithmetic on the arguments."""
    source = cpp.overwritten(op).get(output.name)
    text = f"{source}.size()" if source else output.size or ""
    tokens = list(_SIZE_TOKEN.finditer(text))
    by_name = {arg.name: index for index, arg in enumerate(op.args)}
    if not tokens or "".join(token[0] for token in tokens) != text:
        return None
    if any(token["name"] and token["name"] not in by_name for token in tokens):
        return None

    def operand(index: int) -> str:
        arg = op.args[index]
        if not arg.type.is_tensor:
            return f"args.{cpp.name(arg)}"
        if arg.type.is_list:
            return f"call.tensors({index})"
        return f"CheckedShape({_input(op, arg, True)})"

    return "".join(token["mark"] or operand(by_name[token["name"]]) for token in tokens)


def _input(op: Operator, arg: Argument, paddles: bool) -> str:
    if arg not in op.args:
        return cpp.held_default(arg)
    if arg.type.is_tensor and arg.type.is_list:
        function = "MetasOrAbsent" if paddles and arg.optional else "ctx.Metas"
        return f"{function}(call.tensors({op.args.index(arg)}))"
    given = f"args.{cpp.name(arg)}"
    if arg.type.is_tensor and arg.optional:
        return f"MetaOrAbsent({given})" if paddles else f"{given}.get_ptr()"
    return given


def _output(op: Operator, output: Output, paddles: bool) -> str:
    index = op.outputs.index(output)
    if output.type.is_list and paddles:
        return f'SizedList("{output.name}", {list_size(op, output)}, &list{index})'
    if output.type.is_list:
        return f"&list{index}"
    source = cpp.overwritten(op).get(output.name)
    if source and cpp.works_in_place(op) and (arg := cpp.argument(op, source)).optional:
        return f"call.tensor({op.args.index(arg)}) ? call.outputs[{index}] : nullptr"
    return f"call.outputs[{index}]"
