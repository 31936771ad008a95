"""Pairs each registration with its function and its reference signature, and reports drift."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from phi_codegen.cpp import Registration, SourceFile, SourceSet
from phi_codegen.cpp.type_names import OTHER_TENSOR_CLASSES, role_of, unknown_name
from phi_codegen.diagnostics import Diagnostic, Location, Severity, closest, in_file_order
from phi_codegen.drift.alignment import Alignment, Difference, Kind, align
from phi_codegen.drift.ambiguity import find_doubts
from phi_codegen.drift.marks import MARK_WORD, Unread, unread_parameters
from phi_codegen.drift.reference import (
    KernelFunction,
    Param,
    Reference,
    Signature,
    read_function,
    reference_from_specs,
)
from phi_codegen.spec import Specs

_MAX_PARAMETERS = 256  # Alignment is quadratic.
_MAX_SUGGESTIONS = 200


@dataclass(frozen=True)
class Verdict:
    """What became of one registration."""

    file: SourceFile
    registration: Registration
    diagnostics: tuple[Diagnostic, ...]
    # These three are set if it was compared.
    function: KernelFunction | None = None
    signature: Signature | None = None
    alignment: Alignment | None = None
    alternatives: tuple[Signature, ...] = ()  # what else the reference has, of other types

    @property
    def drifts(self) -> bool:
        return any(found.severity is Severity.ERROR for found in self.diagnostics)

    @property
    def agrees(self) -> bool:
        return all(found.severity is Severity.NOTE for found in self.diagnostics)

    @property
    def is_checked(self) -> bool:
        return self.drifts or (
            self.function is not None
            and not any(found.code == "unread-source" for found in self.diagnostics)
        )

    @property
    def location(self) -> Location:
        return self.function.head.location if self.function else self.registration.location


def check_text(text: str | bytes, specs: Specs, path: str = "<source>") -> tuple[Diagnostic, ...]:
    """Checks the kernels that one source text registers. Renames are left out."""
    sources = SourceSet()
    file = sources.add(
        path, text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    )
    reference = reference_from_specs(specs, (found.kernel for found in file.registrations))
    return findings(sources, check_sources(sources, reference))


def findings(
    sources: SourceSet, verdicts: Sequence[Verdict], *, renames: bool = False
) -> tuple[Diagnostic, ...]:
    problems = [problem for file in sources.files_with_registrations for problem in file.problems]
    found = [diagnostic for verdict in verdicts for diagnostic in verdict.diagnostics]
    # A marked function need not be registered in the files that were given.
    reported = {item.location for item in found if item.code == "parameter-unread"}
    found += [
        unread.finding(None)
        for file in sources.files((MARK_WORD,))
        for unread in unread_parameters(file, sources)
        if unread.location not in reported
    ]
    return in_file_order(
        item for item in problems + found if renames or item.code != "parameter-renamed"
    )


def check_sources(sources: SourceSet, reference: Reference) -> list[Verdict]:
    verdicts = []
    advice: dict[str, str] = {}
    unread: dict[SourceFile, list[Unread]] = {}
    for file, registration in sources.registrations():
        name = registration.kernel
        if reference.find(name):
            verdict = _judge(sources, file, registration, reference)
            if verdict.function:
                head = verdict.function.head
                if head.file not in unread:
                    unread[head.file] = list(unread_parameters(head.file, sources))
                own = (u.finding(name) for u in unread[head.file] if u.function == head.name)
                verdict = replace(verdict, diagnostics=(*verdict.diagnostics, *own))
            verdicts.append(verdict)
            continue
        if name not in advice:
            meant = (
                closest(name, reference.kernels, 0.88) if len(advice) < _MAX_SUGGESTIONS else None
            )
            advice[name] = (
                f"did you mean '{meant}'?" if meant else "ignore this for an internal kernel"
            )
        message = f"no such kernel in {reference.title}, so it is not checked; {advice[name]}"
        verdicts.append(
            _unchecked(file, registration, registration.location, "unknown-kernel", message)
        )
    return verdicts


def _unchecked(
    file: SourceFile, registration: Registration, location: Location, code: str, message: str
) -> Verdict:
    kernel = registration.kernel
    return Verdict(
        file,
        registration,
        (Diagnostic(location, Severity.WARNING, code, f"{kernel}: {message}", kernel),),
    )


def _judge(
    sources: SourceSet, file: SourceFile, registration: Registration, reference: Reference
) -> Verdict:
    heads = sources.functions_for(file, registration)
    if not heads:
        message = (
            f"cannot find {registration.function}, so it is not checked; "
            "add the folder that declares it to the sources"
        )
        return _unchecked(file, registration, registration.location, "function-not-found", message)
    heads = [head for head in heads if head.template_arity] or heads
    heads = [head for head in heads if head.is_definition] or heads
    functions = [
        function
        for head in heads
        if (function := read_function(head, sources)) and len(function.params) <= _MAX_PARAMETERS
    ]
    if not functions:
        message = (
            f"cannot read the parameters of {heads[0].name}, so it is not checked; "
            "look for a syntax error or a macro from another file"
        )
        return _unchecked(file, registration, heads[0].location, "unread-source", message)
    # Overloads, and the branches of an #if, give several functions. The best match is meant.
    verdicts = []
    signatures = reference.find(registration.kernel)
    for function in functions:
        for signature in signatures:
            alignment = align(function.params, signature.params)
            comparison = _Comparison(registration.kernel, function, signature)
            verdicts.append(
                Verdict(
                    file,
                    registration,
                    tuple(comparison.report(alignment)),
                    function,
                    signature,
                    alignment,
                    tuple(other for other in signatures if other.types != signature.types),
                )
            )
    return min(
        verdicts,
        key=lambda verdict: (
            verdict.drifts,
            len(verdict.alignment.drift) if verdict.alignment else 0,
        ),
    )


@dataclass(frozen=True)
class _Comparison:
    kernel: str
    function: KernelFunction
    signature: Signature

    def report(self, alignment: Alignment) -> Iterator[Diagnostic]:
        head = self.function.head
        if alignment.drift and (macro := self.function.unknown_macro):
            message = (
                f"cannot tell what '{macro}' stands for in the parameters of {head.name}, so it is "
                "not checked; spell it out, or add its header to the sources"
            )
            yield self._diagnostic(head.location, Severity.WARNING, "unread-source", message)
            return
        if self.function.context is None:
            message = f"{head.name} takes no context; put 'const Context& dev_ctx' first"
            yield self._diagnostic(head.location, Severity.ERROR, "context-missing", message)
        if alignment.drift and head.is_conditional:
            message = (
                f"an #if stands among the parameters of {head.name}, so it is not checked; "
                "put the whole function under the #if"
            )
            yield self._diagnostic(head.location, Severity.WARNING, "unread-source", message)
            return
        if self.signature.corrects and not alignment.drift:
            message = (
                f"{head.name} differs from {self.signature.corrects} just as Paddle's own kernel "
                "does; confirm it with --paddle"
            )
            yield self._diagnostic(head.location, Severity.WARNING, "spec-outlier", message)
        actual, expected = self.function.params, self.signature.params
        doubts = (
            find_doubts(actual, expected, alignment.partners, self.signature.extras)
            if alignment.drift
            else []
        )
        for difference in alignment.differences:
            location = (
                head.location
                if difference.actual is None
                else self.function.written[difference.actual].location
            )
            severity, code, message = self._describe(difference)
            # Advice that rests on a guess would have the author make the mistake by hand.
            guesses = [
                doubt.describe(actual, expected)
                for doubt in doubts
                if doubt.actual == difference.actual or difference.expected in doubt.candidates
            ]
            if guesses and severity is Severity.ERROR:
                message = f"{message.rpartition('; ')[0]}; this is a guess, since {guesses[0]}"
            yield self._diagnostic(location, severity, code, message)

    def _diagnostic(
        self, location: Location, severity: Severity, code: str, message: str
    ) -> Diagnostic:
        return Diagnostic(location, severity, code, f"{self.kernel}: {message}", self.kernel)

    def _describe(self, difference: Difference) -> tuple[Severity, str, str]:
        name, origin = self.function.head.name, self.signature.origin
        code = f"parameter-{difference.kind}"
        if difference.expected is None:
            assert difference.actual is not None
            have = self.function.params[difference.actual]
            mend = (
                "it is an extra, so read it from the context"
                if have.name in self.signature.extras
                else "remove it"
            )
            return (
                Severity.ERROR,
                code,
                f"{name} takes '{have}', which {origin} does not have; {mend}",
            )
        want = self.signature.params[difference.expected]
        place = (
            f"after '{self.signature.params[difference.expected - 1].name}'"
            if difference.expected
            else "after the context"
        )
        if difference.actual is None:
            return (
                Severity.ERROR,
                code,
                f"{name} lacks '{want}', which {origin} has; add it {place}",
            )
        have = self.function.params[difference.actual]
        if difference.kind is Kind.RENAMED:
            return (
                Severity.NOTE,
                code,
                f"'{have.name}' is called '{want.name}' in {origin}; no change is needed",
            )
        if difference.kind is Kind.MOVED:
            return (
                Severity.ERROR,
                code,
                f"{name} takes '{have}' in another place than {origin} does; move it {place}",
            )
        if alias := unknown_name(have.type):
            return (
                Severity.WARNING,
                "unknown-type",
                f"cannot tell what '{alias}' is in '{have}', where {origin} has '{want}'; "
                "spell it out, or add its header to the sources",
            )
        if _is_other_tensor_class(have, want):
            return (
                Severity.NOTE,
                "tensor-class",
                f"{name} takes '{have}' for '{want}' in {origin}; "
                "the specs have no word for that class",
            )
        return (
            Severity.ERROR,
            code,
            f"{name} takes '{have}', but {origin} has '{want}'; change the type",
        )


def _is_other_tensor_class(have: Param, want: Param) -> bool:
    is_other = not OTHER_TENSOR_CLASSES.isdisjoint(re.findall(r"\w+", have.type))
    return (
        is_other
        and "DenseTensor" in want.type
        and role_of(have.type) is role_of(want.type)
        and ("optional" in have.type) == ("optional" in want.type)
    )
