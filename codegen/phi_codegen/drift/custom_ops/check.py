"""Pairs each custom operator with its functions and its forward operator."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from phi_codegen.cpp import SourceFile, SourceSet
from phi_codegen.cpp.op_builders import OP_MACROS, OpBuilder, OpDeclaration
from phi_codegen.diagnostics import Diagnostic, Severity, has_errors
from phi_codegen.drift.custom_ops.declarations import check_declaration, check_gradient
from phi_codegen.drift.custom_ops.parameters import check_parameters, read_arguments
from phi_codegen.drift.custom_ops.report import Report
from phi_codegen.drift.custom_ops.results import check_results

_UNCHECKED_CODES = ("unread-source", "unknown-type", "function-not-found")


@dataclass(frozen=True)
class OpVerdict:
    """What became of one PD_BUILD_OP, PD_BUILD_GRAD_OP or PD_BUILD_DOUBLE_GRAD_OP."""

    builder: OpBuilder
    diagnostics: tuple[Diagnostic, ...]

    @property
    def drifts(self) -> bool:
        return has_errors(self.diagnostics)

    @property
    def gaps(self) -> int:
        """How many of its parts could not be read."""
        return sum(found.code in _UNCHECKED_CODES for found in self.diagnostics)

    @property
    def is_checked(self) -> bool:
        """At least in part."""
        functions = [len(op.functions) for op in self.builder.variants if not op.unread]
        return self.drifts or self.gaps < max([1, *functions])


def check_operators(sources: SourceSet) -> list[OpVerdict]:
    return [
        OpVerdict(builder, tuple(_Judge(sources, file, builder).findings()))
        for file in sources.files_with_registrations
        for builder in file.op_builders
    ]


def _best(choices: Iterable[list[Diagnostic]]) -> list[Diagnostic]:
    """Overloads and the branches of an #if give several readings. The best match is meant."""
    return min(
        choices,
        key=lambda found: (sum(each.severity is Severity.ERROR for each in found), len(found)),
    )


@dataclass(frozen=True)
class _Judge:
    sources: SourceSet
    file: SourceFile
    builder: OpBuilder

    def findings(self) -> list[Diagnostic]:
        return _best(map(self._variant, self.builder.variants))

    def _report(self) -> Report:
        return Report(self.file, self.builder)

    def _variant(self, op: OpDeclaration) -> list[Diagnostic]:
        report = self._report()
        if self.builder.scope:
            message = f"it stands in namespace {'::'.join(self.builder.scope)}; move it outside"
            report.error(self.builder.location, "op-declaration", message)
        if op.unread:
            message = (
                f"cannot read {op.unread}, so it is not checked; write names as string literals, "
                "and functions as PD_KERNEL(name) and its like"
            )
            report.warning(self.builder.location, "unread-source", message)
            return report.found
        check_declaration(op, report)
        if self.builder.order:
            report.found += self._against_forward(op)
        else:
            self._check_name(op, report)
        for method in op.functions:
            report.found += self._against_function(op, method)
        return report.found

    def _check_name(self, op: OpDeclaration, report: Report) -> None:
        """Paddle finds an operator by cutting its name at `_grad`, or before a last `_`."""
        name = self.builder.name
        stem = (name if op.inplace else name.removesuffix("_")).partition("_grad")[0]
        if stem == name:
            return
        problem = f"Paddle looks this name up as '{stem}'"
        if any(self._registered(stem, 0)):
            message = f"{problem}, so a static graph gets another operator; rename it"
            report.warning(self.builder.location, "op-eager-only", message)
        else:
            message = f"{problem}, and refuses the library; rename it without '_grad' or a last '_'"
            report.error(self.builder.location, "op-declaration", message)

    def _registered(self, name: str, order: int) -> Iterator[tuple[SourceFile, OpBuilder]]:
        """The nearest first."""
        for files in (
            self.sources.visible_from(self.file),
            self.sources.files_beside([self.file], (b"PD_BUILD",)),
            self.sources.files_with_registrations,
        ):
            found = [
                (file, other)
                for file in files
                for other in file.op_builders
                if other.order == order and self._is_named(other, name)
            ]
            if found:
                yield from found
                return

    def _is_named(self, other: OpBuilder, name: str) -> bool:
        # A wrapper whose definition was not found may add to the name.
        if other.macro not in OP_MACROS and other.name in name:
            return True
        return other.name == name or (self.builder.macro not in OP_MACROS and name in other.name)

    def _against_forward(self, op: OpDeclaration) -> list[Diagnostic]:
        builder, report = self.builder, self._report()
        macro = f"{OP_MACROS[builder.order - 1].decode()}({builder.name})"
        forwards = list(self._registered(builder.name, builder.order - 1))
        forwards = [each for each in forwards if each[1].name == builder.name] or forwards
        if not forwards:
            message = f"there is no {macro} in the sources or beside this file; add it above"
            add = report.warning if self.file.problems else report.error
            add(builder.location, "op-gradient", message)
            return report.found
        if all(file is self.file and other.location > builder.location for file, other in forwards):
            message = f"it stands before {macro}, so Paddle refuses the library; move it below"
            report.error(builder.location, "op-gradient", message)

        def against(forward: OpDeclaration, title: str) -> list[Diagnostic]:
            trial = self._report()
            if forward.unread:
                message = f"cannot read {macro}, so the two are not compared"
                trial.warning(builder.location, "unread-source", message)
            else:
                check_gradient(op, forward, title, trial)
            return trial.found

        return report.found + _best(
            against(forward, other.title) for _, other in forwards for forward in other.variants
        )

    def _against_function(self, op: OpDeclaration, method: str) -> list[Diagnostic]:
        heads = self.sources.heads_of(self.file, op.functions[method])
        if not heads:
            report = self._report()
            message = (
                f"cannot find {op.functions[method]}, so it is not checked; "
                "add the folder that declares it to the sources"
            )
            report.warning(report.at(method), "function-not-found", message)
            return report.found
        choices = []
        for head in [head for head in heads if head.is_definition] or heads:
            report = self._report()
            arguments = read_arguments(head, self.sources, report)
            if arguments is not None:
                check_parameters(op, method, head, arguments, report)
                check_results(op, method, head, arguments, self.sources, report)
            choices.append(report.found)
        return _best(choices)
