"""The model in the runtime's C++ terms, for the templates."""

from __future__ import annotations

from collections.abc import Iterable

from phi_codegen.spec import (
    Argument,
    Default,
    Element,
    Extra,
    Kernel,
    Literal,
    Operator,
    Output,
    SpecType,
)
from phi_codegen.spec.defaults import arithmetic_value, parse_default, parse_number
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.spec.types import TYPES
from phi_codegen.targets import cpp_literal, cpp_string

_NUMBERS = ("int", "int64_t", "float", "double")
_EXTRA_TYPES = frozenset(("Tensor", "bool", "str", *_NUMBERS, *(f"{n}[]" for n in _NUMBERS)))
ARGUMENT_TYPES = _EXTRA_TYPES | {
    *("Tensor[]", "IntArray", "DataType", "str[]", "Scalar", "Scalar[]", "Place"),
    *(f"Scalar({number})" for number in ("bool", *_NUMBERS)),
}
_DATA_TYPES = {
    f"DataType::{name.upper()}": name
    for name in [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "undefined",
    ]
}
_PLACES = {"{}": "undefined", "CPUPlace()": "cpu"}

# With the names that the templates use for their own variables.
_TAKEN = RESERVED_NAMES | {"args", "boxed", "call", "count", "ctx", "lists", "options"}
_PROPERTIES = {
    "DEPRECATED": "kDeprecated",
    "SCHEDULE": "kSchedule",
    "ONEDNN": "kOneDNN",
    "GPUDNN": "kGPUDNN",
}
_LINE_LENGTH = 100


def carries_extra(extra: Extra) -> bool:
    is_literal = extra.default is None or extra.default.value is not None
    return extra.type.name in _EXTRA_TYPES and is_literal and extra.name not in RESERVED_NAMES


def name(arg: Argument) -> str:
    return f"{arg.name}_" if arg.name in _TAKEN else arg.name


def output_name(op: Operator, output: Output) -> str:
    is_taken = output.name in _TAKEN or any(arg.name == output.name for arg in op.args)
    return f"{output.name}_result" if is_taken else output.name


def value_type(arg: Argument) -> str:
    """What a boxed argument points to."""
    is_optional = arg.optional and arg.type.is_tensor
    return f"optional<{arg.type.cpp_value}>" if is_optional else arg.type.cpp_value


def default_value(arg: Argument) -> Literal | None:
    """The spec's default, a dtype or a place by its name in Python; None if it is not known."""
    if arg.default is None:
        return None
    if arg.type.element is Element.DATA_TYPE:
        return _DATA_TYPES.get(arg.default.text.removeprefix("phi::"))
    if arg.type.element is Element.PLACE:
        return _PLACES.get(arg.default.text.removeprefix("phi::"))
    if arg.default.value is None:
        return arithmetic_value(arg.default.text, arg.type)
    if arg.type.element is Element.SCALAR and isinstance(arg.default.value, str):
        return parse_number(arg.default.value)
    return arg.default.value


def held_default(arg: Argument) -> str:
    """The argument's default, or else an empty value, in the type that an ArgValue holds."""
    value = default_value(arg)
    if arg.type.is_tensor:
        return "TensorList()" if arg.type.is_list else f"{value_type(arg)}()"
    if arg.type.element is Element.DATA_TYPE:
        return f"DataType::{str(value or 'undefined').upper()}"
    if arg.type.element is Element.PLACE:
        return f"Place{{AllocationType::{str(value or 'undefined').upper()}}}"
    return _typed(arg.type, value)


def table_row(op: Operator, arg: Argument) -> str:
    """The initialiser of an Operator::Arg."""
    is_overwritten = arg.name in overwritten(op).values()
    flags = {
        "kHasDefault": arg.default is not None,
        "kNoNeedBuffer": arg.name in op.no_need_buffer and not is_overwritten,
        "kOwnDataType": arg.name in op.own_dtype,
        "kOptional": is_optional_list(arg),
    }
    held = held_default(arg)
    mask = " | ".join(f"Operator::Arg::{flag}" for flag, is_set in flags.items() if is_set)
    return "{" + ", ".join(filter(None, (f'"{arg.name}"', f'"{arg.type}"', held, mask))) + "}"


def output_row(op: Operator, output: Output) -> str:
    """The initialiser of an Operator::Output."""
    source = overwritten(op).get(output.name)
    fields = {
        "intermediate": output.intermediate,
        "is_list": output.type.is_list,
        "is_optional": may_be_absent(op, output),
        "overwrites": op.args.index(argument(op, source)) if source else -1,
    }
    values = (f"/*{field}=*/{cpp_literal(value)}" for field, value in fields.items())
    return f'{{"{output.name}", {", ".join(values)}}}'


def overwritten(op: Operator) -> dict[str, str]:
    """By output, the input to which a call in place writes it. Gradients have no such calls."""
    return {} if op.is_backward else {output: source for source, output in op.inplace}


def works_in_place(op: Operator) -> bool:
    """Whether it is an entry such as `adam_`, and not one that also has a form in place."""
    return op.name.endswith("_") and bool(overwritten(op))


def has_in_place_form(op: Operator) -> bool:
    return not op.name.endswith("_") and bool(overwritten(op))


def may_be_absent(op: Operator, output: Output) -> bool:
    source = overwritten(op).get(output.name)
    return output.optional or bool(source and works_in_place(op) and argument(op, source).optional)


def is_optional_list(arg: Argument) -> bool:
    return arg.optional and arg.type.is_tensor and arg.type.is_list


def typed_literal(owner: Argument | Extra) -> str:
    return _typed(owner.type, owner.default.value if owner.default else None)


def _typed(spec_type: SpecType, value: Literal | None) -> str:
    if value is None:
        return f"{spec_type.cpp_value}()"
    literal = cpp_literal(value)
    return spec_type.cpp_value + (literal if spec_type.is_list else f"({literal})")


def properties(extra: Extra) -> str:
    return " | ".join(_PROPERTIES[word] for word in extra.properties) or "0"


def dtype_arg(op: Operator) -> int | None:
    """The index of what `data_type` names; failing that, of the first input or DataType."""
    usable = [arg for arg in op.inputs if not arg.optional]
    usable += [arg for arg in op.attrs if arg.type.element is Element.DATA_TYPE]
    named = [arg for wanted in op.kernel_key.data_type for arg in usable if arg.name == wanted]
    return op.args.index((named or usable)[0]) if usable else None


def place_arg(op: Operator) -> int:
    """The index of the Place that `backend` names; failing that, of the first one, or -1."""
    places = [arg for arg in op.attrs if arg.type.element is Element.PLACE]
    named = [arg for arg in places if arg.name in op.kernel_key.backend]
    return op.args.index((named or places)[0]) if places else -1


def kernel_types(kernel: Kernel) -> list[str]:
    return [param.type.replace("paddle::optional", "optional") for param in kernel.params]


def kernel_parameters(kernel: Kernel) -> list[str]:
    typed = zip(kernel_types(kernel), kernel.params, strict=True)
    return ["const Context& dev_ctx", *(f"{cpp_type} {param.name}" for cpp_type, param in typed)]


def kernel_arguments(op: Operator) -> list[str]:
    """From `args` and `call` to the kernel's parameters after the context."""
    return [
        f"args.{name(param.source)}"
        if isinstance(param.source, Argument)
        else f"call.ListOutput({op.outputs.index(param.source)})"
        if param.source.type.is_list
        else f"call.PresentOutput({op.outputs.index(param.source)})"
        if may_be_absent(op, param.source)
        else f"call.outputs[{op.outputs.index(param.source)}]"
        for param in op.kernels[0].params
    ]


def api_parameters(op: Operator) -> list[str]:
    return [
        *(f"{_reference(arg)} {name(arg)}" for arg in op.args),
        *(_output_parameter(op, output, "DenseTensor") for output in op.outputs),
    ]


def api_arguments_at_default_place(op: Operator) -> list[str]:
    """For an operator whose last argument is a Place."""
    outputs = (output_name(op, output) for output in op.outputs)
    return [*map(name, op.args[:-1]), held_default(op.args[-1]), *outputs, "std::move(options)"]


def infer_meta_parameters(op: Operator) -> list[str]:
    def declared(arg: Argument) -> str:
        if not arg.type.is_tensor:
            return arg.type.cpp_parameter
        if arg.type.is_list:
            return "const std::vector<const MetaTensor*>&"
        return "const MetaTensor*" if arg.optional else "const MetaTensor&"

    args = infer_meta_args(op)
    return [
        "const InferContext& ctx",
        # Paddle passes some arguments twice; the second stays unnamed.
        *(declared(a) + ("" if a in args[:i] else f" {name(a)}") for i, a in enumerate(args)),
        *(_output_parameter(op, output, "MetaTensor") for output in op.outputs),
    ]


def argument(op: Operator, wanted: str) -> Argument:
    return next(arg for arg in op.args if arg.name == wanted)


def wrapped(opening: str, items: Iterable[str], closing: str) -> str:
    """A comma-separated list on one line, or else one item a line, aligned with the first."""
    listed = list(items)
    line = opening + ", ".join(listed) + closing
    if len(line) <= _LINE_LENGTH:
        return line
    return opening + f",\n{' ' * len(opening)}".join(listed) + closing


def string_lines(text: str) -> list[str]:
    """String literals, one a line, that the compiler joins to `text`."""
    *lines, last = map(cpp_string, text.split("\n"))
    return [*(line[:-1] + r'\n"' for line in lines), last]


def _output_parameter(op: Operator, output: Output, tensor_class: str) -> str:
    pointee = f"std::vector<{tensor_class}>" if output.type.is_list else tensor_class
    return f"{pointee}* {output_name(op, output)}"


def _reference(arg: Argument) -> str:
    return f"const {value_type(arg)}&" if arg.type.by_reference else value_type(arg)


def infer_meta_args(op: Operator) -> list[Argument]:
    """A constant becomes an argument that is none of `op.args`, and has it as its default."""
    if op.infer_meta is None or op.infer_meta.params is None:
        return list(op.args)
    by_name = {arg.name: arg for arg in op.args}
    return [
        by_name.get(param) or _constant(op, f"constant{index}", param)
        for index, param in enumerate(op.infer_meta.params)
    ]


def _constant(op: Operator, called: str, text: str) -> Argument:
    if text in ("true", "false"):
        kind = "bool"
    elif isinstance(number := parse_number(text), float):
        kind = "float" if text.endswith("f") else "double"
    elif number is not None:
        kind = "int" if abs(number) < 2**31 else "int64_t"
    else:
        return Argument(called, TYPES["DataType"], Default(text, None), False, op.location)
    return Argument(called, TYPES[kind], parse_default(text, TYPES[kind]), False, op.location)
