"""The rules for what a registration declares, alone and beside its forward operator."""

from __future__ import annotations

import keyword
from collections import Counter
from collections.abc import Iterable

from phi_codegen.cpp.op_builders import (
    DTYPE,
    GRAD,
    KERNEL,
    NEW,
    OPTIONAL,
    SHAPE,
    VECTOR,
    OpDeclaration,
)
from phi_codegen.diagnostics import closest
from phi_codegen.drift.custom_ops.report import Report, bare, shown, split_attr

ATTRIBUTE_TYPES = (
    "bool",
    "int",
    "float",
    "double",
    "int64_t",
    "std::string",
    "std::vector<int>",
    "std::vector<float>",
    "std::vector<int64_t>",
    "std::vector<std::string>",
)
_EAGER_ONLY = "so it fails under to_static and in a saved model"


def check_declaration(op: OpDeclaration, report: Report) -> None:
    _check_attributes(op, report)
    _check_inplace_map(op, report)
    if KERNEL not in op.functions and b"RAW_OP_KERNEL" not in report.file.code:
        message = "it has no kernel; add .SetKernelFn(PD_KERNEL(...))"
        report.error(report.builder.location, "op-declaration", message)
    if report.builder.order == 0:
        _check_names(op, report)
        _check_forward_inference(op, report)
    else:
        _check_gradient_inference(op, report)


def _check_attributes(op: OpDeclaration, report: Report) -> None:
    for attr in op.attrs:
        cpp_type = split_attr(attr)[1]
        if ":" not in attr.replace("::", ""):
            problem = 'has no type; write "name: type"'
        elif cpp_type not in ATTRIBUTE_TYPES:
            problem = f"has a type that Paddle refuses; write one of {', '.join(ATTRIBUTE_TYPES)}"
        else:
            continue
        report.error(report.at("Attrs", attr), "op-declaration", f"{shown(attr)} {problem}")


def _check_names(op: OpDeclaration, report: Report) -> None:
    attrs = [split_attr(attr)[0] for attr in op.attrs]
    twice = [name for name, n in Counter([*op.inputs, *op.outputs, *attrs]).items() if n > 1]
    for name in twice:
        message = (
            f"{shown(name)} is declared twice among its inputs, outputs and attributes, so Paddle "
            "refuses the library; rename one"
        )
        report.error(report.builder.location, "op-declaration", message)
    parameters = Counter(bare(name).lower() for name in dict.fromkeys([*op.inputs, *attrs]))
    for name, count in parameters.items():
        if count > 1 or keyword.iskeyword(name) or not name.strip().isidentifier():
            message = (
                f"cpp_extension makes {'two parameters' if count > 1 else 'a parameter'} named "
                f"{shown(name)} in Python, so its module cannot be imported; rename it"
            )
            report.warning(report.builder.location, "op-python-name", message)


def _check_inplace_map(op: OpDeclaration, report: Report) -> None:
    if not op.inplace:
        return
    later = op.methods[op.methods.index("SetInplaceMap") :]
    if "Inputs" in later or "Outputs" in later:
        message = "SetInplaceMap looks its names up at once; call it after Inputs and Outputs"
        report.error(report.at("SetInplaceMap"), "op-inplace", message)
    for source, target in op.inplace.items():
        if source not in op.inputs:
            problem = f"{shown(source)} is no input; {_advice(source, op.inputs)}"
        elif target not in op.outputs:
            problem = f"{shown(target)} is no output; {_advice(target, op.outputs)}"
        elif (VECTOR in source) != (VECTOR in target):
            problem = f"only one of {shown(source)} and {shown(target)} is a list; make them agree"
        elif OPTIONAL in source and OPTIONAL not in target and report.builder.order == 0:
            problem = (
                f"a call without {shown(source)} fails; declare its output as "
                f"{shown(target + OPTIONAL)}"
            )
        else:
            continue
        location = report.at("SetInplaceMap", source)
        report.error(location, "op-inplace", f"SetInplaceMap: {problem}")


def _check_forward_inference(op: OpDeclaration, report: Report) -> None:
    for name in op.plain_outputs:
        if VECTOR in name:
            message = (
                f"Paddle has no list outputs but those in place; map an input to {shown(name)} "
                "with SetInplaceMap, or declare each tensor"
            )
            report.error(report.at("Outputs", name), "op-inplace", message)
    has_default = not op.plain_outputs if op.inplace else len(op.inputs) == len(op.outputs) == 1
    missing = [method for method in (SHAPE, DTYPE) if method not in op.functions]
    if missing and not has_default:
        message = (
            f"it has no {' or '.join(missing)}, {_EAGER_ONLY}; Paddle's default serves only one "
            "input with one output, or outputs that are all in place"
        )
        report.warning(report.builder.location, "op-eager-only", message)


def _check_gradient_inference(op: OpDeclaration, report: Report) -> None:
    for name in op.outputs:
        source = name.removesuffix(NEW).removesuffix(GRAD)
        if SHAPE in op.functions:
            if VECTOR not in name or name not in op.plain_outputs:
                continue
            problem = f"a shape function cannot serve {shown(name)}, {_EAGER_ONLY}; remove it"
        elif source in op.inputs or source == name:
            continue
        elif VECTOR in name or not len(op.inputs) == len(op.outputs) == 1:
            problem = (
                f"nothing gives the shape of {shown(name)}, {_EAGER_ONLY}; "
                f"add {shown(source)} to its inputs, or call {SHAPE}"
            )
        else:
            continue
        report.warning(report.at("Outputs", name), "op-eager-only", problem)


def check_gradient(op: OpDeclaration, forward: OpDeclaration, title: str, report: Report) -> None:
    """Paddle wires a gradient to its forward operator, called `title`, by names alone."""
    available = [*forward.inputs, *forward.outputs, *(name + GRAD for name in forward.outputs)]
    for name in op.inputs:
        if name in available:
            continue
        location, advice = report.at("Inputs", name), _advice(name, available)
        # Eager mode reads a first gradient's name only as far as @GRAD.
        if report.builder.order == 1 and _stem(name) in forward.outputs:
            message = f"{title} has no {shown(name)}, {_EAGER_ONLY}; {advice}"
            report.warning(location, "op-eager-only", message)
        else:
            message = f"{shown(name)} is no input, output or output gradient of {title}; {advice}"
            report.error(location, "op-gradient", message)
    gradients = [name + GRAD for name in forward.inputs]
    for name in op.outputs:
        if (name.removesuffix(NEW) if report.builder.order == 2 else name) in gradients:
            continue
        location, advice = report.at("Outputs", name), _advice(name, gradients)
        if report.builder.order == 1 and _stem(name) in forward.inputs:
            message = f"{title} has no input for {shown(name)}, {_EAGER_ONLY}; {advice}"
            report.warning(location, "op-eager-only", message)
        else:
            message = f"{shown(name)} is the gradient of no input of {title}; {advice}"
            report.error(location, "op-gradient", message)
    for attr in op.attrs:
        if attr not in forward.attrs:
            message = (
                f"{shown(attr)} is no attribute of {title}, to the letter; "
                f"{_advice(attr, forward.attrs)}"
            )
            report.error(report.at("Attrs", attr), "op-gradient", message)


def _stem(name: str) -> str | None:
    return name.partition(GRAD)[0] if GRAD in name else None


def _advice(name: str, known: Iterable[str]) -> str:
    known = list(known)
    meant = closest(name, [each for each in known if bare(each) == bare(name)], 0)
    meant = meant or closest(name, known)
    if meant:
        return f"did you mean {shown(meant)}?"
    return f"write one of {', '.join(map(shown, known[:8]))}" if known else "remove it"
