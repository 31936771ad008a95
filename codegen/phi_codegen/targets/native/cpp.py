"""The model in the runtime's C++ terms, for the templates."""

from __future__ import annotations

from collections.abc import Iterable

from phi_codegen.spec import Argument, Element, Extra, Kernel, Operator, Output
from phi_codegen.spec.signatures import RESERVED_NAMES
from phi_codegen.targets import cpp_literal, cpp_string

_NUMBERS = ("int", "int64_t", "float", "double")
_EXTRA_TYPES = frozenset(("Tensor", "bool", "str", *_NUMBERS, *(f"{n}[]" for n in _NUMBERS)))
ARGUMENT_TYPES = _EXTRA_TYPES | {"IntArray", "DataType"}

# With the names that the templates use for their own variables.
_TAKEN = RESERVED_NAMES | {"args", "boxed", "call", "count", "ctx", "given", "keywords", "options"}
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
    return "optional<DenseTensor>" if arg.optional and arg.type.is_tensor else arg.type.cpp_value


def default(arg: Argument) -> str | None:
    """An expression of the argument's type; None unless the spec's default is a literal."""
    if arg.default is None or arg.default.value is None or arg.type.element is Element.DATA_TYPE:
        return None
    return typed_literal(arg)


def typed_literal(owner: Argument | Extra) -> str:
    cpp_type = owner.type.cpp_value
    if owner.default is None or owner.default.value is None:
        return f"{cpp_type}()"
    literal = cpp_literal(owner.default.value)
    return f"{cpp_type}{literal}" if owner.type.is_list else f"{cpp_type}({literal})"


def properties(extra: Extra) -> str:
    return " | ".join(_PROPERTIES[word] for word in extra.properties) or "0"


def dtype_arg(op: Operator) -> int | None:
    """The index of the input whose dtype picks the kernel."""
    required = [arg for arg in op.inputs if not arg.optional]
    named = [arg for wanted in op.kernel_key.data_type for arg in required if arg.name == wanted]
    return op.args.index((named or required)[0]) if required else None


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
        else f"call.outputs[{op.outputs.index(param.source)}]"
        for param in op.kernels[0].params
    ]


def api_parameters(op: Operator) -> list[str]:
    return [
        *(f"{_reference(arg)} {name(arg)}" for arg in op.args),
        *(f"DenseTensor* {output_name(op, output)}" for output in op.outputs),
    ]


def infer_meta_parameters(op: Operator) -> list[str]:
    def declared(arg: Argument) -> str:
        if not arg.type.is_tensor:
            return arg.type.cpp_parameter
        return "const MetaTensor*" if arg.optional else "const MetaTensor&"

    args = _infer_meta_args(op)
    return [
        "const InferContext& ctx",
        # Paddle passes some arguments twice; the second stays unnamed.
        *(declared(a) + ("" if a in args[:i] else f" {name(a)}") for i, a in enumerate(args)),
        *(f"MetaTensor* {output_name(op, output)}" for output in op.outputs),
    ]


def infer_meta_arguments(op: Operator) -> list[str]:
    return [
        "InferContext(call)",
        *(
            f"args.{name(arg)}" + (".get_ptr()" if arg.optional and arg.type.is_tensor else "")
            for arg in _infer_meta_args(op)
        ),
        *(f"call.outputs[{index}]" for index in range(len(op.outputs))),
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


def _reference(arg: Argument) -> str:
    return f"const {value_type(arg)}&" if arg.type.by_reference else value_type(arg)


def _infer_meta_args(op: Operator) -> list[Argument]:
    if op.infer_meta is None or op.infer_meta.params is None:
        return list(op.args)
    return [argument(op, param) for param in op.infer_meta.params]
