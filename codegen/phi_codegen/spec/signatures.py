"""From an operator's arguments to the parameters of its kernel functions."""

from __future__ import annotations

from collections.abc import Sequence

from phi_codegen.spec.model import Argument, Kernel, KernelParam, Namespace, Output, Role
from phi_codegen.spec.syntax import KernelMention
from phi_codegen.spec.types import TENSOR_CLASSES, cpp_input, cpp_output

# Names that a generated parameter cannot have.
RESERVED_NAMES = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
    concept const const_cast constexpr continue decltype default delete do double dynamic_cast else
    enum explicit export extern false float for friend goto if inline int long mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename union unsigned using virtual void volatile
    wchar_t while xor xor_eq dev_ctx T Context""".split()  # noqa: SIM905
)


def kernel_function_name(kernel_name: str) -> str:
    """conv2d_grad gives Conv2dGradKernel."""
    return "".join(word[:1].upper() + word[1:] for word in kernel_name.split("_")) + "Kernel"


def build_kernel(
    mention: KernelMention,
    namespace: Namespace,
    args: Sequence[Argument],
    passed: Sequence[Argument],
    outputs: Sequence[Output],
) -> Kernel:
    """`passed` are the arguments that `kernel.param` selects. Tags count all of `args`' tensors."""
    untagged = TENSOR_CLASSES["string" if namespace is Namespace.STRINGS else "dense"]
    inputs = (arg.name for arg in args if arg.type.is_tensor)
    tags = dict(zip(inputs, mention.input_tags or (), strict=False))
    params = []
    for arg in passed:
        if arg.type.is_tensor:
            tensor_class = TENSOR_CLASSES[tags[arg.name]] if arg.name in tags else untagged
            cpp_type = cpp_input(tensor_class, is_list=arg.type.is_list, optional=arg.optional)
            params.append(KernelParam(arg.name, cpp_type, Role.INPUT, arg))
        else:
            params.append(KernelParam(arg.name, arg.type.cpp_parameter, Role.ATTRIBUTE, arg))
    output_tags = iter(mention.output_tags or ())
    for output in outputs:
        tag = next(output_tags, None)
        tensor_class = TENSOR_CLASSES[tag] if tag else output.tensor_class or untagged
        cpp_type = cpp_output(tensor_class, is_list=output.type.is_list)
        params.append(KernelParam(output.name, cpp_type, Role.OUTPUT, output))
    return Kernel(
        mention.name, kernel_function_name(mention.name), _usable_names(params), mention.location
    )


def _usable_names(params: list[KernelParam]) -> tuple[KernelParam, ...]:
    """A keyword, or an output named as an input is, gets an underscore."""
    taken: set[str] = set()
    usable = []
    for param in params:
        name = param.name
        while name in taken or name in RESERVED_NAMES:
            name += "_"
        taken.add(name)
        usable.append(
            param if name == param.name else KernelParam(name, param.type, param.role, param.source)
        )
    return tuple(usable)
