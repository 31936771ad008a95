"""What `REGISTER_OPERATOR` lists, and what the OpMaker among that declares."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.legacy.registrations import Entry, macro_call, read_entry
from phi_codegen.migrate.text.source import Source, expand_macros
from phi_codegen.migrate.text.tokens import WORD, Tokens
from phi_codegen.spec import Role

_ROLES = {"AddInput": Role.INPUT, "AddAttr": Role.ATTRIBUTE, "AddOutput": Role.OUTPUT}
_FRAMEWORK_CLASSES = ("OperatorWithKernel", "OpProtoAndCheckerMaker", "SingleGradOpMaker")
_INFERER = re.compile(r"\b(DECLARE_\w+_INFERER)\s*\(\s*(\w+)\s*,")
REGISTRATION = re.compile(r"\bREGISTER_(?:OPERATOR|OP_WITHOUT_GRADIENT)\s*\(\s*(\w+)")


@dataclass(frozen=True)
class Declared:
    role: Role
    name: str
    type: str  # of an attribute, in C++
    default: str | None
    marks: frozenset[str]  # AsDispensable, AsExtra, AsDuplicable, AsIntermediate...
    calls: tuple[tuple[str, str], ...] = ()  # each of those, with what stands in its parentheses


@dataclass(frozen=True)
class _Registered:
    file: Source
    text: Source  # the file, with its own macros expanded if one of them registers operators
    start: int
    expanded: Source  # where to find an OpMaker that a macro defines

    @cached_property
    def entries(self) -> list[Entry]:
        tokens = macro_call(self.text, self.start)
        found = (read_entry(tokens, *item, {}) for item in tokens.arguments(1)[1:])
        return [entry for entry in found if entry]


class OpMakers:
    """The operators that the given files register."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._registered: dict[str, _Registered] = {}
        for file in (source for source in corpus.sources if "REGISTER_OP" in source.text):
            calls = list(REGISTRATION.finditer(file.masked))
            text = file
            if any(file.is_in_macro(call.start()) for call in calls):
                text = expand_macros(file)
                for call in REGISTRATION.finditer(text.masked):
                    self._registered[call[1]] = _Registered(file, text, call.start(), text)
            for call in (call for call in calls if not file.is_in_macro(call.start())):
                self._registered[call[1]] = _Registered(file, file, call.start(), text)
        self._read: dict[str, tuple[Declared, ...]] = {}
        self._inferers: dict[Source, list[re.Match[str]]] = {}

    def of(self, op: str) -> tuple[Declared, ...]:
        """The operator's declarations in order; none if its OpMaker was not given."""
        if op not in self._read:
            found = (
                self._declarations(op, entry)
                for entry in self.listed(op)
                if "Maker" in entry.class_name
            )
            self._read[op] = next(filter(None, found), ())
        return self._read[op]

    def file_of(self, op: str) -> Source:
        return self._registered[op].file

    def listed(self, op: str) -> list[Entry]:
        """The classes in the operator's registration, its own first."""
        return self._registered[op].entries if op in self._registered else []

    def registered_beside(self, op: str) -> list[str]:
        file = self._registered[op].file if op in self._registered else None
        return [name for name, other in self._registered.items() if other.file is file]

    def member(self, op: str, class_name: str, name: str) -> Function | None:
        """The definition that a class in the operator's registration has or inherits."""
        for found in self._lineage(op, class_name):
            for function in (*found.members, *self._defined_outside(op, found)):
                if function.name == name and function.body:
                    return function
        return None

    def inferred(self, op: str, macro: str) -> list[list[str | None]]:
        """The names in each argument of the `macro` call that declares a listed class."""
        listed = {entry.class_name for entry in self.listed(op)}
        for source in self._corpus.visible(self.file_of(op)) if listed else ():
            if source not in self._inferers:
                has_any = "_INFERER" in source.text
                self._inferers[source] = list(_INFERER.finditer(source.masked)) if has_any else []
            for call in self._inferers[source]:
                if call[1] == macro and call[2] in listed:
                    tokens = macro_call(source, call.start())
                    return [_names_in(tokens, item) for item in tokens.arguments(1)[1:]]
        return []

    def _lineage(self, op: str, class_name: str) -> list[Class]:
        """The class and its bases, as far as the framework's own."""
        registered, lineage = self._registered[op], list[Class]()
        while class_name not in _FRAMEWORK_CLASSES:
            files = dict.fromkeys((registered.text, registered.file, registered.expanded))
            classes = (found for file in files for found in self._corpus.classes(class_name, file))
            found = next((each for each in classes if each not in lineage), None)
            if found is None:
                break
            lineage.append(found)
            class_name = ["", *WORD.findall(found.bases.partition("<")[0])][-1]
        return lineage

    def _defined_outside(self, op: str, found: Class) -> list[Function]:
        sibling = self._corpus.read(found.source.path.with_suffix(".cc"))
        return [
            function
            for source in dict.fromkeys(filter(None, (self.file_of(op), sibling)))
            for function in self._corpus.outline(source).functions
            if function.scope == found.name and function.owner is None
        ]

    def _declarations(self, op: str, entry: Entry) -> tuple[Declared, ...]:
        lineage = self._lineage(op, entry.class_name)
        names = [parameter.name for maker in lineage[:1] for parameter in maker.template]
        types = dict(zip(names, entry.arguments, strict=False))
        declared = {
            (each.role, each.name): replace(each, type=types.get(each.type, each.type))
            for maker in reversed(lineage)
            for part in list[Class | Function]([maker, *self._defined_outside(op, maker)])
            for each in _read_calls(Tokens(part.source.text, *part.span))
        }
        return tuple(declared.values())


def _names_in(tokens: Tokens, item: tuple[int, int]) -> list[str | None]:
    """Of `"X"`, or of `{"X", "Out"}`."""
    names = tokens.arguments(item[0]) if tokens[item[0]].text == "{" else [item]
    return [tokens.variable_name(*name) for name in names]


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
        calls, default, end = [], None, tokens.partner[opener]
        while tokens[end + 1].text == "." and end + 3 in tokens.partner:
            mark, first, end = tokens[end + 2].text, end + 4, tokens.partner[end + 3]
            calls.append((mark, tokens.spelling(first, end - 1)))
            if mark == "SetDefault":
                default = tokens.spelling(first, end - 1)
        written = tokens.spelling(index + 2, opener - 2)
        marks = frozenset(mark for mark, _ in calls)
        found.append(Declared(_ROLES[token.text], name, written, default, marks, tuple(calls)))
    return found
