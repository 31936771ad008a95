"""Everything that must change with a function's parameters: its other heads, and its uses.

There are no build files to say what is linked with what, and the backends of one repository all
define the same names. Files belong together if one includes a head in the other, or registers it.
A file that sees no definition belongs with the nearest in the folder tree.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from phi_codegen.cpp import FunctionHead, Registration, SourceFile, SourceSet
from phi_codegen.cpp.bodies import expand, mention_at
from phi_codegen.cpp.masking import opening_bracket, split_call
from phi_codegen.diagnostics import Location
from phi_codegen.drift.check import Verdict

_QUALIFIER = re.compile(rb"((?:\w+ ?:: ?)*)(?:template)?$")
_ARGUMENTS = re.compile(rb"\s*(?:<[^;(){}]*>)?\s*(?=\()")
_MACRO_BEFORE = re.compile(rb"\b[A-Za-z_]\w*(?=\s*$)")
_REGISTERS = re.compile(rb"P[DT]_\w*(?:REGISTER|BUILD)\w*KERNEL\w*|PD_\w*KERNEL\w*REGISTER\w*")


@dataclass(frozen=True, slots=True)
class Use:
    location: Location
    is_call: bool  # and not an explicit instantiation, a specialisation or a pointer to it


@dataclass(frozen=True)
class Namesakes:
    heads: tuple[FunctionHead, ...]  # of the same scope and name, overloads too
    verdicts: tuple[Verdict, ...]  # of the registrations that name one of them
    uses: tuple[Use, ...]


def find_namesakes(
    sources: SourceSet, head: FunctionHead, verdicts: Sequence[Verdict]
) -> Namesakes:
    name = head.name
    registered = {
        index: sources.functions_for(verdict.file, verdict.registration)
        for index, verdict in enumerate(verdicts)
        if name in _function_names(verdict.registration)
    }
    links: dict[SourceFile, set[SourceFile]] = {}

    def link(file: SourceFile, others: Iterable[SourceFile]) -> None:
        links.setdefault(file, set())
        for other in others:
            links[file].add(other)
            links.setdefault(other, set()).add(file)

    for index, heads in registered.items():
        link(verdicts[index].file, (found.file for found in heads if found.name == name))
    word = name.encode()
    declaring = [file for file in sources.visible_from(head.file) if name in file.functions]
    beside = sources.files_beside(declaring, (word,))
    for file in (*sources.known_files((word,)), *beside, *declaring):
        if word in file.code:
            link(file, (seen for seen in sources.visible_from(file) if name in seen.functions))
    defining = [f for f in links if any(h.is_definition for h in f.functions.get(name, ()))]
    orphans = [file for file in links if _connected(file, links).isdisjoint(defining)]
    for file in orphans:
        link(file, _nearest(file, defining))

    files = sorted(_connected(head.file, links), key=lambda file: file.path)
    every = [other for file in files for other in file.functions.get(name, ())]
    # A function that is no template is another function to a registration that instantiates one.
    own = tuple(
        other
        for other in every
        if other.scope == head.scope and bool(other.template_arity) == bool(head.template_arity)
    )
    return Namesakes(
        own,
        tuple(verdicts[index] for index, heads in registered.items() if set(heads) & set(own)),
        tuple(use for file in files for use in _uses(sources, file, head, every)),
    )


def _function_names(registration: Registration) -> set[str]:
    functions = (registration.function, *registration.other_functions)
    return {function.rpartition("::")[2] for function in functions}


def _connected(start: SourceFile, links: dict[SourceFile, set[SourceFile]]) -> set[SourceFile]:
    found, queue = {start}, [start]
    for file in queue:
        queue += links.get(file, set()) - found
        found.update(links.get(file, ()))
    return found


def _nearest(file: SourceFile, others: Sequence[SourceFile]) -> list[SourceFile]:
    def shared(other: SourceFile) -> int:
        return len(os.path.commonpath([os.path.abspath(file.path), os.path.abspath(other.path)]))

    most = max(map(shared, others), default=0)
    return [other for other in others if shared(other) == most]


def _uses(
    sources: SourceSet, file: SourceFile, head: FunctionHead, every: Sequence[FunctionHead]
) -> list[Use]:
    known = {other.location for other in every}
    registrations = {registration.location for registration in file.registrations}
    uses = [
        Use(file.locate(offset), is_call)
        for offset, macro, is_call in _mentions(file.code, head, every)
        if file.locate(offset) not in known
        and (macro is None or file.locate(macro) not in registrations)
    ]
    # `op##Kernel` calls it without ever spelling its name.
    if not uses and any(b"##" in macro.body for macro in sources.macros_of(file).values()):
        for text in expand(file.code, file, sources):
            if any(is_call for _, _, is_call in _mentions(text, head, every)):
                return [Use(Location(file.path), True)]
    return uses


def _mentions(
    code: bytes, head: FunctionHead, every: Sequence[FunctionHead]
) -> Iterator[tuple[int, int | None, bool]]:
    """Each one's offset, that of the name of the call around it, and whether it is a call."""
    other_scopes = {"phi", "std", *(other.scope[-1] for other in every if other.scope)}
    other_scopes -= set(head.scope[-1:])
    for word in re.finditer(rb"\b%b\b" % head.name.encode(), code):
        before = mention_at(code, *word.span()).before
        qualifier = _QUALIFIER.search(before)
        assert qualifier is not None
        before = before[: qualifier.start()].rstrip()
        scopes = re.findall(r"\w+", qualifier[1].decode())
        if before.endswith((b".", b"->")) or other_scopes.intersection(scopes[-1:]):
            continue
        arguments = _ARGUMENTS.match(code, word.end())
        if arguments and split_call(code, arguments.end()):
            yield word.start(), None, not re.search(rb"\bvoid(?: [A-Z_]+)*$", before)
            continue
        opening = opening_bracket(code, word.start())
        macro = _MACRO_BEFORE.search(code, max(0, opening - 256), opening) if opening else None
        if macro is None or not _REGISTERS.fullmatch(macro[0]):
            yield word.start(), macro.start() if macro else None, False
