"""The model in the runtime's C++ terms, for the templates."""

from __future__ import annotations

from collections.abc import Iterable

from phi_codegen.spec import Argument, Element, Extra, Kernel, Literal, Operator, Output
from phi_codegen.spec.defaults import parse_number
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.targets import cpp_literal, cpp_string

_NUMBERS = ("int", "int64_t", "float", "double")
_EXTRA_TYPES = frozenset(("Tensor", "bool", "str", *_NUMBERS, *(f"{n}[]" for n in _NUMBERS)))
ARGUMENT_TYPES = _EXTRA_TYPES | {
    *("Tensor[]", "IntArray", "DataType", "str[]", "Scalar"),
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
    """The spec's default, a dtype by its NumPy name; None unless it is a literal."""
    if arg.default is None:
        return None
    if arg.type.element is Element.DATA_TYPE:
        return _DATA_TYPES.get(arg.default.text.removeprefix("phi::"))
    if arg.type.element is Element.SCALAR and isinstance(arg.default.value, str):
        return parse_number(arg.default.value)
    return arg.default.value


def table_row(op: Operator, arg: Argument) -> str:
    """The initialiser of an Operator::Arg."""
    value = default_value(arg)
    if arg.type.is_tensor:
        held = "TensorList()" if arg.type.is_list else f"{value_type(arg)}()"
    elif arg.type.element is Element.DATA_TYPE:
        held = f"DataType::{str(value or 'undefined').upper()}"
    elif arg.type.element is Element.SCALAR:
        held = f"Scalar({'' if value is None else cpp_literal(value)})"
    else:
        held = typed_literal(arg)
    flags = {
        "kHasDefault": arg.default is not None,
        "kNoNeedBuffer": arg.name in op.no_need_buffer,
        "kOwnDataType": arg.name in op.own_dtype,
    }
    mask = " | ".join(f"Operator::Arg::{flag}" for flag, is_set in flags.items() if is_set)
    return "{" + ", ".join(filter(None, (f'"{arg.name}"', f'"{arg.type}"', held, mask))) + "}"


def typed_literal(owner: Argument | Extra) -> str:
    cpp_type = owner.type.cpp_value
    if owner.default is None or owner.default.value is None:
        return f"{cpp_type}()"
    literal = cpp_literal(owner.default.value)
    return f"{cpp_type}{literal}" if owner.type.is_list else f"{cpp_type}({literal})"


def properties(extra: Extra) -> str:
    return " | ".join(_PROPERTIES[word] for word in extra.properties) or "0"


def dtype_arg(op: Operator) -> int | None:
    """The index of the input whose dtype picks the kernel; failing that, of a DataType."""
    usable = [arg for arg in op.inputs if not arg.optional]
    usable = usable or [arg for arg in op.attrs if arg.type.element is Element.DATA_TYPE]
    named = [arg for wanted in op.kernel_key.data_type for arg in usable if arg.name == wanted]
    return op.args.index((named or usable)[0]) if usable else None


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
        else f"call.outputs[{op.outputs.index(param.source)}]"
        for param in op.kernels[0].params
    ]


def api_parameters(op: Operator) -> list[str]:
    return [
        *(f"{_reference(arg)} {name(arg)}" for arg in op.args),
        *(_output_parameter(op, output, "DenseTensor") for output in op.outputs),
    ]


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


def infer_meta_arguments(op: Operator) -> list[str]:
    def passed(arg: Argument) -> str:
        if arg.type.is_tensor and arg.type.is_list:
            return f"ctx.Metas(args.{name(arg)})"
        return f"args.{name(arg)}" + (".get_ptr()" if arg.optional and arg.type.is_tensor else "")

    return [
        "ctx",
        *map(passed, infer_meta_args(op)),
        *(
            f"&list{index}" if output.type.is_list else f"call.outputs[{index}]"
            for index, output in enumerate(op.outputs)
        ),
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
    if op.infer_meta is None or op.infer_meta.params is None:
        return list(op.args)
    return [argument(op, param) for param in op.infer_meta.params]
