"""What kernels are compared with: signatures by kernel name, from specs or from headers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from phi_codegen.cpp import FunctionHead, Parameter, SourceSet, canonical_type, read_parameters
from phi_codegen.cpp.type_names import role_of, unknown_name
from phi_codegen.diagnostics import Location
from phi_codegen.drift.paddle_facts import YAML_OUTLIERS
from phi_codegen.spec import Role, Specs
from phi_codegen.spec.layout import is_upstream


class Param(NamedTuple):
    type: str  # canonical
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}".rstrip()


@dataclass(frozen=True, slots=True)
class Signature:
    params: tuple[Param, ...]  # those after the context
    origin: str = field(compare=False)  # "ops.yaml:120"
    location: Location = field(compare=False)
    extras: frozenset[str] = field(default=frozenset(), compare=False)
    # Set on the signature of a kernel of Paddle's own: the origin of the entry that it belies.
    corrects: str | None = field(default=None, compare=False)

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(param.type for param in self.params)


def loose_name(kernel: str) -> str:
    """What is left of a kernel's name in the name of its function."""
    return kernel.replace("_", "").lower()


@dataclass(frozen=True)
class Reference:
    title: str  # "the specs"
    root: Path
    kernels: Mapping[str, Sequence[Signature]]  # a kernel is right if it agrees with any of its own
    from_headers: bool = False
    is_paddle_yaml: bool = False

    def __str__(self) -> str:
        return f"{self.title} in {self.root}"

    def find(self, kernel: str) -> Sequence[Signature]:
        return (
            self._loose.get(loose_name(kernel), ())
            if self.from_headers
            else self.kernels.get(kernel, ())
        )

    @cached_property
    def _loose(self) -> dict[str, Sequence[Signature]]:
        return {loose_name(name): signatures for name, signatures in self.kernels.items()}


@dataclass(frozen=True, slots=True)
class KernelFunction:
    head: FunctionHead
    context: Parameter | None
    written: tuple[Parameter, ...]  # those after the context
    params: tuple[Param, ...]  # the same, with canonical types

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(param.type for param in self.params)

    @property
    def unknown_macro(self) -> str | None:
        """`NAME` or `NAME(...)` in a parameter's place, where it may stand for any number."""
        typed = [(each, param.type) for each, param in zip(self.written, self.params, strict=True)]
        if self.context and "Context" not in self.context.type:
            typed.insert(0, (self.context, self.context.type))
        for each, canonical in typed:
            shape = re.fullmatch(r"(\w+) ?(\(.*)?", each.type)
            if shape and (shape[2] or not each.name) and unknown_name(canonical) == shape[1]:
                return shape[1]
        return None


def read_function(head: FunctionHead, sources: SourceSet) -> KernelFunction | None:
    written = read_parameters(head)
    if written is None:
        return None

    def param(parameter: Parameter) -> Param:
        cpp_type = canonical_type(parameter.type, lambda name: sources.find_alias(head.file, name))
        return Param(cpp_type, parameter.name)

    # A context is of a template's type or of some backend's own, so it is no type that we know.
    first = canonical_type(written[0].type) if written else ""
    has_context = "Context" in first or (
        unknown_name(first) is not None and role_of(param(written[0]).type) is Role.ATTRIBUTE
    )
    rest = written[has_context:]
    return KernelFunction(head, written[0] if has_context else None, rest, tuple(map(param, rest)))


def reference_from_specs(specs: Specs, kernel_names: Iterable[str] | None = None) -> Reference:
    names = (
        specs.kernels
        if kernel_names is None
        else [name for name in kernel_names if name in specs.kernels]
    )
    upstream = is_upstream(specs.root)
    kernels = {}
    for name in names:
        signatures = []
        for op, kernel in specs.kernels[name]:
            signatures.append(
                Signature(
                    tuple(Param(canonical_type(param.type), param.name) for param in kernel.params),
                    f"{op.file}:{op.location.line}",
                    op.location,
                    frozenset(name for extra in specs.extras_of(op) for name in extra.spellings),
                )
            )
        if upstream and name in YAML_OUTLIERS:
            signatures.append(_as_paddle_has_it(signatures[0], YAML_OUTLIERS[name]))
        kernels[name] = tuple(dict.fromkeys(signatures))
    return Reference("the specs", specs.root, kernels, is_paddle_yaml=upstream)


def _as_paddle_has_it(signature: Signature, changes: Mapping[str, str | None]) -> Signature:
    types = ((changes.get(param.name, param.type), param.name) for param in signature.params)
    params = tuple(Param(cpp_type, name) for cpp_type, name in types if cpp_type)
    return replace(
        signature, params=params, origin="Paddle's own kernel", corrects=signature.origin
    )
