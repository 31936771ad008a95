"""One run of the migration over a set of files."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.cpp import find_sources
from phi_codegen.in_place import Change
from phi_codegen.migrate.assembly.drafted import spec_changes
from phi_codegen.migrate.assembly.placement import Placement
from phi_codegen.migrate.changes import Result
from phi_codegen.migrate.conversion import Conversion, Converter
from phi_codegen.migrate.drafts import Draft
from phi_codegen.migrate.extra_parameters import ExtraParameters, read_phi_registrations
from phi_codegen.migrate.findings import Outcome, Status
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.patches.insertions import patched
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.source import Source, UnreadableError, read_source
from phi_codegen.migrate.verification import Claim, Command, Verifier
from phi_codegen.spec import Specs


def read_sources(paths: Sequence[Path]) -> list[Source]:
    names = progress.counted(find_sources(paths), "reading files")
    try:
        return [read_source(Path(name)) for name in names]
    except UnreadableError as error:
        raise CommandError(str(error)) from None


@contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise CommandError(
            "the sources nest too deeply to follow; give fewer files to find which"
        ) from None


def migrate(
    sources: Sequence[Source],
    specs: Specs,
    target: Target,
    commands: Sequence[Command] = (),
    jobs: int = 1,
) -> Result:
    """What `commands` do not compile is left out of the changes."""
    # Millions of tokens and nodes live to the end, and the collector would keep visiting them.
    gc.disable()
    try:
        with refusing_deep_nesting():
            return _Run(sources, specs, target).finish(commands, jobs)
    finally:
        gc.enable()


class _Run:
    def __init__(self, sources: Sequence[Source], specs: Specs, target: Target) -> None:
        self._specs, self._target, self._corpus = specs, target, Corpus(sources)
        self._registered = read_phi_registrations(sources)
        existing = {(r.kernel, r.backend) for group in self._registered.values() for r in group}
        self._converter = Converter(self._corpus, specs, target, existing)
        self._outcomes, self._conversions = self._converter.run()

    def finish(self, commands: Sequence[Command], jobs: int) -> Result:
        verifier = Verifier(self._corpus, commands, jobs)
        texts = self._place()
        while not verifier.accepts(texts, [self._claim(each) for each in self._conversions]):
            self._drop_rejected()
            texts = self._place()
        outcomes, texts = self._drop_extra_parameters(texts, verifier)
        changes = [
            Change(self._path_of(source), source.raw, source.encode(texts[source]))
            for source in dict.fromkeys([*self._corpus.sources, *texts])
            if texts.get(source, source.text) != source.text
        ]
        changes += spec_changes(self._specs, self._drafts())
        progress.show("")
        return Result(sorted(self._outcomes + outcomes, key=lambda o: (o.file, o.line)), changes)

    def _path_of(self, source: Source) -> Path:
        """A file that was not given is named as the others are, so that the diff applies."""
        if self._corpus.is_given(source) or self._corpus.sources[0].path.is_absolute():
            return source.path
        return Path(os.path.relpath(source.path))

    def _drafts(self) -> list[Draft]:
        """One for each operator. Only its gradient's draft knows a gradient that has no maker."""
        drafts = sorted(
            (each.draft for each in self._conversions if each.draft),
            key=lambda draft: (draft.signatures[0].kernel, len(draft.signatures)),
        )
        return list({draft.signatures[0].op: draft for draft in drafts}.values())

    def _place(self) -> dict[Source, str]:
        progress.show("placing the new code")
        placement, converter = Placement(self._corpus, self._target), self._converter
        for draft in self._drafts() if self._target is Target.PADDLE else ():
            file = converter.makers.file_of(draft.signatures[0].op)
            placement.add_mappings(draft, file, converter.tree)
        patches = [each.patch for each in self._conversions if each.patch]
        return patched(placement.place(self._conversions), patches)

    def _claim(self, conversion: Conversion) -> Claim:
        registration, twins = conversion.registration, conversion.twins()
        files = {registration.source, conversion.kernel_class.source}
        files.update(f.source for t in twins for f in t.texts if self._corpus.is_given(f.source))
        if conversion.draft and self._target is Target.PADDLE:
            files.add(self._converter.makers.file_of(conversion.draft.signatures[0].op))
        # A patch's headers are compiled with the kernel; nearly every other file includes them too.
        patched_files = conversion.patch.files.values() if conversion.patch else ()
        files.update(file for file in patched_files if not file.is_header)
        names = {each.name for each in conversion.kernels}
        return Claim(conversion.outcome, registration.source, registration.span[0], files, names)

    def _drop_rejected(self) -> None:
        for conversion in self._conversions:
            other = conversion.replaced_by
            if other and Status.PARTIAL in (other.outcome.status, conversion.outcome.status):
                for each in (conversion, other):
                    if each.outcome.status is Status.MIGRATED:
                        each.outcome.status = Status.PARTIAL
                        each.refuse("it shares its kernel with one that does not compile")
        self._conversions = [c for c in self._conversions if c.outcome.status is Status.MIGRATED]

    def _drop_extra_parameters(
        self, texts: dict[Source, str], verifier: Verifier
    ) -> tuple[list[Outcome], dict[Source, str]]:
        """The second step, on the first one's texts. Its functions call each other: all or none."""
        inputs = {
            source: Source(source.path, source.encode(texts[source])) if source in texts else source
            for source in self._corpus.sources
        }
        step = ExtraParameters(list(inputs.values()), self._registered, self._specs, self._target)
        outcomes, rewritten = step.run()
        changed = {s: rewritten[new] for s, new in inputs.items() if rewritten[new] != new.text}
        by_path = {str(source.path): source for source in inputs}
        claims = [
            Claim(outcome, by_path[outcome.file], 0, changed, ())
            for outcome in outcomes
            if outcome.status is Status.MIGRATED
        ]
        if verifier.accepts(texts | changed, claims):
            return outcomes, texts | changed
        reasons = [todo for claim in claims for todo in claim.outcome.todo][:1]
        for claim in claims:
            claim.outcome.status = Status.PARTIAL
            claim.outcome.todo = claim.outcome.todo or reasons
        return outcomes, texts
