"""Operator specs in Paddle's YAML dialect, read once into a frozen model.

    specs = load_specs(folder)        # never raises for what is in the files: see specs.diagnostics
    specs.operators                   # the preferred definition of each operator
    specs.operator("conv2d").kernels  # Kernel(name, function, params), after the context parameter
    specs.kernels["conv2d"]           # every (Operator, Kernel) that names this kernel
    specs.compat_of("pool2d_grad")    # op_compat: legacy names
    specs.extras_of(op)               # extras from extras.yaml, op_compat and onednn_ops_extra

Every name in the model is an ASCII identifier. Docs, string defaults, `invoke`, output sizes and
annotations are free text, which a target must escape.
"""

from phi_codegen.spec.layout import default_yaml_dir
from phi_codegen.spec.loader import load_specs
from phi_codegen.spec.model import (
    Argument,
    Default,
    Extra,
    Forward,
    InferMeta,
    Kernel,
    KernelKey,
    KernelParam,
    Literal,
    Namespace,
    OneDnnOp,
    OpCompat,
    Operator,
    OpVersion,
    Output,
    Role,
    Specs,
    TensorAttribute,
)
from phi_codegen.spec.signatures import kernel_function_name
from phi_codegen.spec.types import TYPES, Element, SpecType

__all__ = [
    "TYPES",
    "Argument",
    "Default",
    "Element",
    "Extra",
    "Forward",
    "InferMeta",
    "Kernel",
    "KernelKey",
    "KernelParam",
    "Literal",
    "Namespace",
    "OneDnnOp",
    "OpCompat",
    "OpVersion",
    "Operator",
    "Output",
    "Role",
    "SpecType",
    "Specs",
    "TensorAttribute",
    "default_yaml_dir",
    "kernel_function_name",
    "load_specs",
]
