"""One run of the migration over a set of files."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from pathlib import Path

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.cpp import find_sources
from phi_codegen.in_place import Change
from phi_codegen.migrate.assembly.placement import Placement
from phi_codegen.migrate.changes import Result
from phi_codegen.migrate.conversion import Converter
from phi_codegen.migrate.extra_parameters import ExtraParameters, read_phi_registrations
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.source import Source, UnreadableError, read_source
from phi_codegen.spec import Specs


def read_sources(paths: Sequence[Path]) -> list[Source]:
    names = progress.counted(find_sources(paths), "reading files")
    try:
        return [read_source(Path(name)) for name in names]
    except UnreadableError as error:
        raise CommandError(str(error)) from None


def migrate(sources: Sequence[Source], specs: Specs, target: Target) -> Result:
    # Millions of tokens and nodes live to the end, and the collector would keep visiting them.
    gc.disable()
    try:
        return _migrate(sources, specs, target)
    except RecursionError:
        raise CommandError(
            "the sources nest too deeply to follow; give fewer files to find which"
        ) from None
    finally:
        gc.enable()


def _migrate(sources: Sequence[Source], specs: Specs, target: Target) -> Result:
    corpus, registered = Corpus(sources), read_phi_registrations(sources)
    existing = {(found.kernel, found.backend) for group in registered.values() for found in group}
    outcomes, conversions = Converter(corpus, specs, target, existing).run()
    progress.show("placing the new code")
    texts = Placement(corpus, target).place(conversions)
    second_inputs = {
        source: Source(source.path, source.encode(texts[source])) if source in texts else source
        for source in sources
    }
    second_step = ExtraParameters(list(second_inputs.values()), registered, specs, target)
    second_outcomes, second_texts = second_step.run()
    texts |= {source: second_texts[reread] for source, reread in second_inputs.items()}
    changes = [
        Change(source.path, source.raw, source.encode(texts[source]))
        for source in sources
        if texts[source] != source.text
    ]
    outcomes += second_outcomes
    progress.show("")
    return Result(sorted(outcomes, key=lambda outcome: (outcome.file, outcome.line)), changes)
