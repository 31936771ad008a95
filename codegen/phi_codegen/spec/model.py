"""The specs, parsed. Everything is frozen, and locations take no part in comparisons."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from phi_codegen.diagnostics import Diagnostic, Location
from phi_codegen.spec.types import SpecType

Atom = bool | int | float | str
Literal = Atom | tuple[Atom, ...]


class Namespace(StrEnum):
    """Sparse and strings operators reuse the names of dense ones."""

    DENSE = "dense"
    SPARSE = "sparse"
    STRINGS = "strings"


@dataclass(frozen=True, slots=True)
class Default:
    """`value` is None where `text` is a C++ expression, such as `1.0f/3` or `CPUPlace()`.

    Such a text holds only names, numbers, arithmetic and balanced brackets, so it is safe as code.
    """

    text: str
    value: Literal | None


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    type: SpecType
    default: Default | None
    optional: bool
    location: Location = field(compare=False)

    def __str__(self) -> str:
        return f"{self.type} {self.name}" + (f"={self.default.text}" if self.default else "")


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    type: SpecType
    size: str | None  # the C++ expression in `Tensor[](out){x.size()}`
    tensor_class: str | None  # as in `Tensor(out@StringTensor)`
    optional: bool
    intermediate: bool
    location: Location = field(compare=False)

    def __str__(self) -> str:
        name = f"{self.name}@{self.tensor_class}" if self.tensor_class else self.name
        return f"{self.type}({name})" + (f"{{{self.size}}}" if self.size else "")


class Role(StrEnum):
    INPUT = "input"
    ATTRIBUTE = "attribute"
    OUTPUT = "output"


@dataclass(frozen=True, slots=True)
class KernelParam:
    name: str
    type: str  # as Paddle's headers spell it: "const paddle::optional<DenseTensor>&"
    role: Role
    source: Argument | Output

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str  # "conv2d"
    function: str  # "Conv2dKernel"
    params: tuple[KernelParam, ...]  # those after the context
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class KernelKey:
    """The arguments that choose a kernel. In each, the first name that is set decides."""

    data_type: tuple[str, ...] = ()
    backend: tuple[str, ...] = ()
    layout: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class InferMeta:
    function: str
    params: tuple[str, ...] | None  # None: every argument. An item can be a constant
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class Forward:
    """What a backward entry says about its forward operator."""

    name: str
    args: tuple[Argument, ...]
    outputs: tuple[Output, ...]
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class Reference:
    """A name that another entry must define."""

    name: str
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class Extra:
    """An attribute or input that reaches a kernel through its context."""

    name: str
    type: SpecType
    default: Default | None  # None for an input
    location: Location = field(compare=False)
    properties: tuple[str, ...] = ()
    changes_result: bool = False
    choices: tuple[Literal, ...] = ()
    aliases: tuple[str, ...] = ()
    flag_aliases: tuple[tuple[str, Literal], ...] = ()  # (alias, the value that True sets)
    doc: str = ""

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, *self.aliases, *(alias for alias, _ in self.flag_aliases))


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    namespace: Namespace
    file: str  # relative to the folder: "inconsistent/dygraph_ops.yaml"
    args: tuple[Argument, ...]
    outputs: tuple[Output, ...]
    kernels: tuple[Kernel, ...]
    kernel_key: KernelKey
    infer_meta: InferMeta | None
    invoke: str | None
    forward: Forward | None  # set on backward operators
    backward: Reference | None
    inplace: tuple[tuple[str, str], ...]  # (input, output)
    view: tuple[tuple[str, str], ...]  # (input, output)
    no_need_buffer: tuple[str, ...]
    extras: tuple[Extra, ...]  # from the `extras` key; Specs.extras_of adds op_compat's
    spatial_rank: int | None
    default_from: tuple[tuple[str, str], ...]  # (source, the attribute that defaults to it)
    doc: str
    # Keys that change no signature, as text: ("traits", ...), ("infer_meta.spmd_rule", ...).
    annotations: tuple[tuple[str, str], ...]
    location: Location = field(compare=False)
    own_dtype: tuple[str, ...] = ()  # inputs, such as indices, that keep their dtype
    tags: tuple[str, ...] = ()  # of tags.TAGS
    dtypes: tuple[str, ...] = ()  # those that it is defined for, if the entry says

    @property
    def inputs(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if arg.type.is_tensor)

    @property
    def attrs(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if not arg.type.is_tensor)

    @property
    def is_backward(self) -> bool:
        return self.forward is not None


@dataclass(frozen=True, slots=True)
class Activation:
    """A value of fuse_activation."""

    name: str
    ops: tuple[str, ...]  # the operators that compute it, at the usual parameters
    formula: str  # It takes the parameters, and then the fixed attributes.
    usual: tuple[float, ...]  # for as many of fuse_alpha and fuse_beta as it reads
    attributes: tuple[str, ...]  # the parameters' names in the operator, if that has them
    fixed: tuple[tuple[str, bool | float], ...]  # the operator's other attributes


@dataclass(frozen=True, slots=True)
class Composite:
    """How to differentiate an operator that has no `backward`. Expressions are checked Python."""

    op: str
    is_formula: bool  # If not, the steps are gradients, each named after its input.
    steps: tuple[tuple[str, str], ...]  # (name, expression)
    reads: tuple[str, ...]  # the arguments, extras, outputs and gradients that the steps use


@dataclass(frozen=True, slots=True)
class TensorAttribute:
    """A Scalar or IntArray attribute that a legacy operator could also take as an input."""

    name: str
    data_type: str | None
    support_tensor: bool
    tensor_name: str | None
    tensors_name: str | None


@dataclass(frozen=True, slots=True)
class OpCompat:
    """An op_compat entry. Each mapping goes from today's name to the legacy one."""

    name: str
    legacy_name: str
    backward: Mapping[str, str]
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    attrs: Mapping[str, str]
    extra_attrs: tuple[Extra, ...]
    extra_inputs: tuple[str, ...]
    extra_outputs: tuple[str, ...]
    tensor_attributes: tuple[TensorAttribute, ...]
    annotations: tuple[tuple[str, str], ...]
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class VersionAction:
    kind: str  # "add_attr"
    name: str
    comment: str
    default: str | None


@dataclass(frozen=True, slots=True)
class Checkpoint:
    description: str
    actions: tuple[VersionAction, ...]


@dataclass(frozen=True, slots=True)
class OpVersion:
    name: str
    checkpoints: tuple[Checkpoint, ...]
    location: Location = field(compare=False)


@dataclass(frozen=True, slots=True)
class OneDnnOp:
    """An onednn_ops_extra entry."""

    name: str
    extra_attrs: tuple[Extra, ...]
    data_format_tensors: tuple[str, ...]
    dynamic_fallback: bool
    annotations: tuple[tuple[str, str], ...]
    location: Location = field(compare=False)


@dataclass(frozen=True)
class Specs:
    root: Path
    definitions: tuple[Operator, ...]  # every entry; of two with one name, the preferred is first
    extras: tuple[Extra, ...]  # extras.yaml
    compat: tuple[OpCompat, ...]
    versions: tuple[OpVersion, ...]
    onednn: tuple[OneDnnOp, ...]
    excluded: tuple[str, ...]  # legacy/*_exclude.yaml
    diagnostics: tuple[Diagnostic, ...]
    autocast: tuple[tuple[str, str], ...] = ()  # (operator, rule)
    composites: tuple[Composite, ...] = ()
    activations: tuple[Activation, ...] = ()

    @cached_property
    def operators(self) -> tuple[Operator, ...]:
        """The preferred definition of each operator, forward and backward, in every namespace."""
        return tuple(group[0] for group in self._definitions.values())

    def operator(self, name: str, namespace: Namespace = Namespace.DENSE) -> Operator | None:
        return next(iter(self.definitions_of(name, namespace)), None)

    def definitions_of(
        self, name: str, namespace: Namespace = Namespace.DENSE
    ) -> tuple[Operator, ...]:
        return tuple(self._definitions.get((namespace, name), ()))

    @cached_property
    def kernels(self) -> Mapping[str, tuple[tuple[Operator, Kernel], ...]]:
        """Every use of each kernel name, the preferred first. One kernel can serve several ops."""
        uses: dict[str, list[tuple[Operator, Kernel]]] = {}
        for op in self.definitions:
            for kernel in op.kernels:
                uses.setdefault(kernel.name, []).append((op, kernel))

        def rank(use: tuple[Operator, Kernel]) -> tuple[bool, bool]:
            op, kernel = use
            return self.operator(op.name, op.namespace) is not op, op.name.rstrip(
                "_"
            ) != kernel.name

        return {name: tuple(sorted(group, key=rank)) for name, group in uses.items()}

    def compat_of(self, name: str) -> tuple[OpCompat, ...]:
        """The op_compat entries of a dense operator, or of the forward one that lists it."""
        return tuple(self._compat.get(name.rstrip("_"), ()))

    def extras_of(self, op: Operator) -> tuple[Extra, ...]:
        """Every extra that `op` takes: its own, op_compat's and onednn_ops_extra's."""
        found = list(op.extras)
        if op.namespace is Namespace.DENSE:
            found += [extra for entry in self.compat_of(op.name) for extra in entry.extra_attrs]
            found += self._onednn_extras.get(op.name, ())
        first: dict[str, Extra] = {}
        for extra in found:
            first.setdefault(extra.name, extra)
        return tuple(first.values())

    @cached_property
    def _definitions(self) -> dict[tuple[Namespace, str], list[Operator]]:
        groups: dict[tuple[Namespace, str], list[Operator]] = {}
        for op in self.definitions:
            groups.setdefault((op.namespace, op.name), []).append(op)
        return groups

    @cached_property
    def _compat(self) -> dict[str, list[OpCompat]]:
        groups: dict[str, list[OpCompat]] = {}
        for entry in self.compat:
            for name in dict.fromkeys(name.rstrip("_") for name in (entry.name, *entry.backward)):
                groups.setdefault(name, []).append(entry)
        return groups

    @cached_property
    def _onednn_extras(self) -> dict[str, tuple[Extra, ...]]:
        return {entry.name: entry.extra_attrs for entry in self.onednn}
