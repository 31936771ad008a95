"""Decides which converted classes and helpers nothing needs any more."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from phi_codegen.migrate.conversion import Conversion
from phi_codegen.migrate.legacy.corpus import Corpus, type_aliases
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.rewrite.callees import class_name_in
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import WORD

Group = tuple[Function, ...]


def retired_classes(corpus: Corpus, conversions: Sequence[Conversion]) -> set[Class]:
    """Those whose name appears only in themselves and in registrations that are replaced."""
    replaced: dict[Class, list[tuple[Source, Span]]] = {}
    for conversion in conversions:
        found, registration = conversion.kernel_class, conversion.registration
        replaced.setdefault(found, [(found.source, found.span)])
        replaced[found].append((registration.source, registration.span))
    return {
        found
        for found, places in replaced.items()
        if all(
            any(source is file and start <= mention.start() < end for file, (start, end) in places)
            for source in corpus.users_of(found.source)
            if found.name in source.text
            for mention in re.finditer(rf"\b{found.name}\b", source.masked)
        )
    }


def retired_helpers(
    corpus: Corpus, groups: Collection[Group], classes: set[Class]
) -> set[Function]:
    """Those that no remaining code could call with an ExecutionContext, judging by names."""
    retired = {function for group in groups for function in group}
    words: dict[Source, set[str]] = {}

    def is_needed(group: Group) -> bool:
        first = group[0]
        name = first.scope if first.is_constructor or first.name == "operator()" else first.name
        for source in {user for function in group for user in corpus.users_of(function.source)}:
            if name and name in source.text:
                if source not in words:
                    words[source] = set(_legacy_words(corpus, source, retired, classes))
                if name in words[source]:
                    return True
        return False

    while needed := [group for group in groups if retired.intersection(group) and is_needed(group)]:
        for function in (function for group in needed for function in group):
            retired.discard(function)
            words.pop(function.source, None)
    return retired


def _legacy_words(
    corpus: Corpus, source: Source, retired: set[Function], classes: set[Class]
) -> Iterator[str]:
    """The names in those parts of a file that may still hold an ExecutionContext."""
    if not corpus.is_given(source):
        yield from WORD.findall(source.masked)
        return
    outline = corpus.outline(source)
    outside = _without(source.masked, [function.span for function in outline.functions])
    # An alias, or a class's member, gives no context to code outside the functions.
    if re.search(r"ExecutionContext(?!\s*[;=]|\s*&\s*\w+\s*;)", outside):
        yield from WORD.findall(source.masked)
        return
    names = {word for _, text in corpus.macros(source) for word in WORD.findall(text)}
    names.update(WORD.findall("".join(re.findall(r"REGISTER_OP\w*\([^;]*", outside))))
    holders = [f for f in retired if f.owner and f.span == f.owner.span]
    for function in outline.functions:
        if any(f.source is source and f.span[0] <= function.span[0] < f.span[1] for f in holders):
            continue
        is_phi_code = "dev_ctx" in function.words and "ExecutionContext" not in function.words
        if (
            function.body
            and function not in retired
            and function.owner not in classes
            and not is_phi_code
        ):
            names.update(WORD.findall(source.masked, function.parameter_list[1], function.span[1]))
    aliased = (written for alias, written in type_aliases(source.masked).items() if alias in names)
    yield from (*names, *map(class_name_in, aliased))


def _without(text: str, spans: list[Span]) -> str:
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    return " ".join(
        text[end:start] for end, start in zip([0, *ends], [*starts, len(text)], strict=True)
    )
