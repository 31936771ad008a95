"""Which operators a plug-in brings to Paddle, and where their InferMeta functions come from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from phi_codegen.spec import Extra, Operator, Specs
from phi_codegen.targets.custom_ops.survey import Survey
from phi_codegen.targets.native import cpp


class InferStyle(Enum):
    OURS = auto()  # takes an InferContext first
    PADDLES = auto()


@dataclass(frozen=True)
class Selection:
    name: str  # the plug-in's
    own: Specs | None
    builtin: Specs
    survey: Survey
    paddles_infer_meta: Mapping[str, str]  # the header of each function

    @cached_property
    def by_name(self) -> dict[str, Operator]:
        """An entry of the plug-in hides a built-in one of its name."""
        return {op.name: op for op in (*self.builtin.operators, *self._own_operators)}

    @cached_property
    def registered(self) -> frozenset[str]:
        return frozenset(registration.kernel for registration in self.survey.registrations)

    @cached_property
    def offered(self) -> list[Operator]:
        """The plug-in's entries, and the built-in ones for which it has a kernel."""
        own = list(self._own_operators)
        left = self.registered - {kernel.name for op in own for kernel in op.kernels}
        others = (op for op in self.builtin.operators if self.by_name[op.name] is op)
        return own + [op for op in others if op.kernels and op.kernels[0].name in left]

    @cached_property
    def borrowed(self) -> list[Operator]:
        """Built-in operators that Paddle's kernels serve: gradients, and those of `phi::api`."""
        names = [op.backward.name for op in self.offered if op.backward and not op.is_backward]
        if "api" in self.survey.words:
            names += [op.name for op in self.included if op.name in self.survey.words]
        found = (self.by_name[name] for name in dict.fromkeys(names) if name in self.by_name)
        return [op for op in found if op not in self.offered]

    @cached_property
    def built_in(self) -> list[Operator]:
        """Those for which Paddle's kernel is the last resort."""
        return [op for op in self.offered + self.borrowed if op not in self._own_operators]

    @cached_property
    def included(self) -> list[Operator]:
        matches = (re.fullmatch(r"phi/ops/(\w+)\.h", header) for header in self.survey.includes)
        return [self.by_name[match[1]] for match in matches if match and match[1] in self.by_name]

    @cached_property
    def extras(self) -> list[Extra]:
        """Those that the plug-in declares."""
        return list(self.own.extras) if self.own else []

    def gradient_of(self, op: Operator) -> Operator | None:
        return self.by_name.get(op.backward.name) if op.backward and not op.is_backward else None

    def style_of(self, op: Operator) -> InferStyle | None:
        assert op.infer_meta
        function = op.infer_meta.function
        if (parameters := self.survey.functions.get(function)) is not None:
            return InferStyle.OURS if "InferContext" in parameters else InferStyle.PADDLES
        # Where Paddle has a function of the same name, ours serves only an entry that it fits.
        if function in self._builtin_infer_meta and (
            function not in self.paddles_infer_meta or self._fits_builtin_infer_meta(op)
        ):
            return InferStyle.OURS
        if function in self.paddles_infer_meta:
            return InferStyle.PADDLES
        # A macro may define it. If not, the linker says so.
        return InferStyle.OURS if function in self.survey.words else None

    @cached_property
    def needed_infer_meta(self) -> set[str]:
        """The built-in InferMeta functions that must be compiled too."""
        named = {op.infer_meta.function for op in self.offered + self.borrowed if op.infer_meta}
        return (named | self.survey.words) & self._builtin_infer_meta - set(self.survey.functions)

    def _fits_builtin_infer_meta(self, op: Operator) -> bool:
        def form(entry: Operator) -> tuple[object, ...]:
            inputs = [cpp.value_type(arg) for arg in cpp.infer_meta_args(entry)]
            outputs = [output.type for output in entry.outputs]
            return entry.infer_meta and entry.infer_meta.function, inputs, outputs

        return form(op) in map(form, self.builtin.operators)

    @property
    def _own_operators(self) -> tuple[Operator, ...]:
        return self.own.operators if self.own else ()

    @cached_property
    def _builtin_infer_meta(self) -> set[str]:
        return {op.infer_meta.function for op in self.builtin.operators if op.infer_meta}
