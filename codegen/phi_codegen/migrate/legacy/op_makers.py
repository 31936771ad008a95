"""What an operator's OpMaker declares."""

from __future__ import annotations

import re
from dataclasses import dataclass

from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.outline import Class
from phi_codegen.migrate.legacy.registrations import macro_call
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import Tokens
from phi_codegen.spec import Role

_ROLES = {"AddInput": Role.INPUT, "AddAttr": Role.ATTRIBUTE, "AddOutput": Role.OUTPUT}
_REGISTRATION = re.compile(r"\bREGISTER_(?:OPERATOR|OP_WITHOUT_GRADIENT)\s*\(\s*(\w+)")


@dataclass(frozen=True)
class Declared:
    role: Role
    name: str
    type: str  # of an attribute, in C++
    default: str | None
    marks: frozenset[str]  # AsDispensable, AsExtra, AsDuplicable, AsIntermediate...


class OpMakers:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._registered: dict[str, tuple[Source, int]] = {
            call[1]: (source, call.start())
            for source in corpus.sources
            if "REGISTER_OP" in source.text
            for call in _REGISTRATION.finditer(source.masked)
        }
        self._read: dict[str, tuple[Declared, ...]] = {}

    def of(self, op: str) -> tuple[Declared, ...]:
        """The operator's declarations in order; none if its OpMaker was not given."""
        if op not in self._read:
            self._read[op] = self._find(*self._registered[op]) if op in self._registered else ()
        return self._read[op]

    def _find(self, source: Source, start: int) -> tuple[Declared, ...]:
        tokens = macro_call(source, start)
        for _, last in tokens.arguments(1)[1:]:
            name = tokens[tokens.name_before(last + 1) or 0].text
            for maker in self._corpus.classes(name, source) if "Maker" in name else ():
                if declared := self._declarations(maker, source, (maker,)):
                    return declared
        return ()

    def _declarations(
        self, maker: Class, registered_in: Source, chain: tuple[Class, ...]
    ) -> tuple[Declared, ...]:
        inherited: tuple[Declared, ...] = ()
        base_name = re.search(r"(\w+)\s*$", maker.bases)
        if base_name and base_name[1] != "OpProtoAndCheckerMaker":
            for base in self._corpus.classes(base_name[1], maker.source):
                if base not in chain:
                    inherited = self._declarations(base, registered_in, (*chain, base))
        spans = [(maker.source, maker.span)] + [
            (function.source, function.span)
            for function in self._corpus.outline(registered_in).functions
            if function.scope == maker.name and function.owner is None
        ]
        own = [d for source, span in spans for d in _read_calls(Tokens(source.text, *span))]
        return (*inherited, *own)


def _read_calls(tokens: Tokens) -> list[Declared]:
    found = []
    for index, token in enumerate(tokens.items):
        if token.text not in _ROLES:
            continue
        closing_angle = tokens.angle_partner(index + 1) if tokens[index + 1].text == "<" else None
        opener = (closing_angle or index) + 1
        arguments = tokens.arguments(opener)
        name = tokens.variable_name(*arguments[0]) if arguments else None
        if name is None:
            continue
        marks, default, end = set(), None, tokens.partner[opener]
        while tokens[end + 1].text == "." and end + 3 in tokens.partner:
            mark, first, end = tokens[end + 2].text, end + 4, tokens.partner[end + 3]
            marks.add(mark)
            if mark == "SetDefault":
                default = tokens.spelling(first, end - 1)
        written = tokens.spelling(index + 2, opener - 2)
        found.append(Declared(_ROLES[token.text], name, written, default, frozenset(marks)))
    return found
