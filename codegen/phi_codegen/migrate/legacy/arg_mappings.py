"""The `*_sig.cc` functions that send a legacy operator to PHI kernels."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.outline import declared_name, read_outline, span_of
from phi_codegen.migrate.text.source import Source, expand_macros
from phi_codegen.migrate.text.tokens import Tokens, squeeze
from phi_codegen.spec import Role

_BASE_NAME = re.compile(r"\bPD_REGISTER_BASE_KERNEL_NAME\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
_MAPPING = re.compile(r"\bPD_REGISTER_ARG_MAPPING_FN\s*\(\s*(\w+)\s*,\s*[\w:]*?(\w+)\s*\)")
_ATTRIBUTE = re.compile(r'[\w:]*any_cast<(.+)>\(\w+\.Attr\("(\w+)"\)\)')
_TENSOR_TEST = re.compile(r'\w+\.(?:HasInput|InputSize)\("([\w@]+)"\)')
_PRESENCE = re.compile(r'\w+\.(?:Has(Input|Output)\("([\w@]+)"\)|(Input)Size\("([\w@]+)"\)>0)')
_CLASS_TEST = re.compile(
    r"\w+\.Is(DenseTensor(?:Vector)?|SelectedRows|Sparse\w+?)(?:In|Out)puts?\(.*\)"
)
_NOT_DENSE = ("dense", "")
_SIGNATURE_FOLDER = "phi/ops/compat"

Slots = tuple[tuple[str, ...], ...]
# ("input" | "output", name) is "true" or "false"; ("attribute", name) is a C++ literal.
Facts = Mapping[tuple[str, str], str]


@dataclass(frozen=True)
class Route:
    """One kernel that an operator can go to. Each slot lists the legacy names that can fill it."""

    kernel: str
    slots: Mapping[Role, Slots]
    facts: Facts  # true of every call that takes this route


@dataclass
class ArgMapping:
    routes: dict[str, Route] = field(default_factory=dict)
    tested_inputs: set[str] = field(default_factory=set)
    attribute_types: dict[str, str] = field(default_factory=dict)


class _UnreadableMappingError(Exception):
    pass


class ArgMappings:
    def __init__(self, corpus: Corpus) -> None:
        self.base_names: dict[str, str] = {}
        self._registered: dict[str, tuple[Source, str]] = {}
        self._read: dict[str, ArgMapping | None] = {}
        for source in _mapping_sources(corpus):
            self.base_names.update(_BASE_NAME.findall(source.masked))
            self._registered.update({op: (source, f) for op, f in _MAPPING.findall(source.masked)})

    def has(self, op: str) -> bool:
        return op in self._registered

    def of(self, op: str) -> ArgMapping | None:
        if op not in self._read:
            self._read[op] = (
                _read_mapping(*self._registered[op]) if op in self._registered else None
            )
        return self._read[op]


def _mapping_sources(corpus: Corpus) -> list[Source]:
    """The given ones, after those of the Paddle tree that the given files lie in."""
    folders = {parent for source in corpus.sources for parent in source.folder.parents}
    beside = [
        corpus.read(path)
        for folder in sorted(folders)
        for path in sorted((folder / _SIGNATURE_FOLDER).glob("*_sig.cc"))
    ]
    found = [source for source in beside if source and not corpus.is_given(source)]
    return [source for source in (*found, *corpus.sources) if "PD_REGISTER_" in source.text]


def _read_mapping(source: Source, function_name: str) -> ArgMapping:
    if "#define" in source.text:
        source = expand_macros(source)
    for function in read_outline(source).functions:
        if function.name == function_name and function.body:
            reader = _Reader(source)
            try:
                reader.walk(function.body, {})
            except _UnreadableMappingError:
                break
            reader.mapping.tested_inputs.update(_TENSOR_TEST.findall(source.of(function.body)))
            return reader.mapping
    raise UnprovenError(
        f"cannot tell which kernels {function_name} in {source.path.name} chooses; "
        "make it return KernelSignature(...) with literal names"
    )


class _Reader:
    """Follows every path to a `return KernelSignature(...)`, noting what holds on the way."""

    def __init__(self, source: Source) -> None:
        self.mapping = ArgMapping()
        self._source = source
        self._attributes: dict[str, str] = {}
        self._lists: dict[str, Slots] = {}
        self._names: dict[str, tuple[str, ...]] = {}  # what each `const char*` may be
        self._signatures: dict[str, Tokens] = {}

    def walk(self, node: Node, facts: Facts) -> Facts | None:
        """What holds after the statement, or None if it always returns."""
        if _NOT_DENSE in facts:
            return None
        if node.type in ("compound_statement", "else_clause"):
            after: Facts | None = facts
            for child in node.named_children:
                after = None if after is None else self.walk(child, after)
            return after
        if node.type == "if_statement":
            return self._branch(node, facts)
        if node.type == "return_statement":
            returned = Tokens(self._source.text, *span_of(node))
            self._add_route(self._signatures.get(returned[1].text, returned), facts)
            return None
        if node.type == "declaration":
            self._declare(node)
        elif node.type != "comment":
            self._append(Tokens(self._source.text, *span_of(node)), facts)
        return facts

    def _branch(self, node: Node, facts: Facts) -> Facts | None:
        condition = node.child_by_field_name("condition")
        outcomes = []
        for name, holds in (("consequence", True), ("alternative", False)):
            known = {**facts, **dict(self._implied(condition, holds))}
            branch = node.child_by_field_name(name)
            outcomes.append(self.walk(branch, known) if branch else known)
        first, second = outcomes
        if first is None or second is None:
            return second if first is None else first
        return dict(first.items() & second.items())

    def _implied(self, node: Node | None, holds: bool) -> Iterator[tuple[tuple[str, str], str]]:
        if node is None:
            return
        operator = self._source.of(found) if (found := node.child_by_field_name("operator")) else ""
        text, truth = squeeze(self._source.of(node)), str(holds).lower()
        if node.type in ("condition_clause", "parenthesized_expression") or operator == "!":
            yield from self._implied(node.named_children[-1], holds != (operator == "!"))
        elif operator in ("&&", "||"):
            if holds == (operator == "&&"):
                yield from self._implied(node.child_by_field_name("left"), holds)
                yield from self._implied(node.child_by_field_name("right"), holds)
        elif present := _PRESENCE.fullmatch(text):
            yield ((present[1] or present[3]).lower(), present[2] or present[4]), truth
        elif tested := _CLASS_TEST.fullmatch(text):
            if holds != (tested[1] == "DenseTensor"):
                yield _NOT_DENSE, "false"
        elif self.mapping.attribute_types.get(self._attributes.get(text, "")) == "bool":
            yield ("attribute", self._attributes[text]), truth
        elif (equal := re.fullmatch(r"(\w+)([=!])=(-?\d+)", text)) and holds == (equal[2] == "="):
            yield ("attribute", self._attributes.get(equal[1], "")), equal[3]

    def _declare(self, node: Node) -> None:
        declarator = node.child_by_field_name("declarator")
        name = declared_name(declarator)
        if declarator is None or name is None:
            return
        variable, value = self._source.of(name), declarator.child_by_field_name("value")
        if value and (read := _ATTRIBUTE.fullmatch(squeeze(self._source.of(value)))):
            self._attributes[variable] = read[2]
            self.mapping.attribute_types[read[2]] = read[1]
        elif re.match(r"(phi::)?KernelSignature\b", self._source.of(node)):
            self._signatures[variable] = Tokens(self._source.text, *span_of(node))
        elif re.match(r"const\s+char\s*\*", self._source.of(node)):
            self._names[variable] = ()
            if value:
                chosen = Tokens(self._source.text, *span_of(value))
                self._names[variable] = self._choices(chosen, 0, len(chosen) - 1)
        elif "char" in self._source.of(node).partition("=")[0]:
            tokens = Tokens(self._source.text, *span_of(value)) if value else None
            self._lists[variable] = self._slots(tokens, 0, len(tokens) - 1) if tokens else ()

    def _append(self, tokens: Tokens, facts: Facts) -> None:
        if tokens[0].text in self._signatures:
            raise _UnreadableMappingError
        if tokens[0].text in self._names:
            if tokens[1].text != "=":
                raise _UnreadableMappingError
            self._names[tokens[0].text] += self._choices(tokens, 2, len(tokens) - 2)
        elif tokens[0].text in self._lists:
            if facts or tokens[2].text not in ("emplace_back", "push_back"):
                raise _UnreadableMappingError
            self._lists[tokens[0].text] += (self._choices(tokens, 4, tokens.partner[3] - 1),)

    def _slots(self, tokens: Tokens, first: int, last: int) -> Slots:
        if tokens[first].text == "{":
            items = (item for item in tokens.arguments(first) if item[0] <= item[1])
            return tuple(self._choices(tokens, *item) for item in items)
        for text in tokens.texts(first, last):
            if text in self._lists:
                return self._lists[text]
        raise _UnreadableMappingError

    def _add_route(self, tokens: Tokens, facts: Facts) -> None:
        arguments = tokens.arguments(tokens.partner.get(len(tokens) - 2, 0))
        kernels = self._choices(tokens, *arguments[0]) if len(arguments) == 4 else ()
        if len(kernels) != 1:
            raise _UnreadableMappingError
        (kernel,) = kernels
        if kernel == "unregistered":
            return
        slots = {r: self._slots(tokens, *a) for r, a in zip(Role, arguments[1:], strict=True)}
        if earlier := self.mapping.routes.get(kernel):
            facts = dict(facts.items() & earlier.facts.items())
            for role in Role:
                if len(slots[role]) != len(earlier.slots[role]):
                    raise _UnreadableMappingError
                pairs = zip(earlier.slots[role], slots[role], strict=True)
                slots[role] = tuple(tuple(dict.fromkeys(old + new)) for old, new in pairs)
        self.mapping.routes[kernel] = Route(kernel, slots, facts)

    def _choices(self, tokens: Tokens, first: int, last: int) -> tuple[str, ...]:
        """The names in `"a"`, in a variable, or in `test ? "a" : "b"`, however that nests."""
        if first == last and self._names.get(tokens[first].text):
            return self._names[tokens[first].text]
        if name := tokens.variable_name(first, last):
            return (name,)
        if tokens.partner.get(first) == last:
            return self._choices(tokens, first + 1, last - 1)
        marks = [
            index
            for index in range(first, last)
            if tokens[index].text in ("?", ":")
            and tokens.enclosing[index] == tokens.enclosing[first]
        ]
        if [tokens[index].text for index in marks[:2]] != ["?", ":"]:
            raise _UnreadableMappingError
        chosen = self._choices(tokens, marks[0] + 1, marks[1] - 1)
        return tuple(dict.fromkeys(chosen + self._choices(tokens, marks[1] + 1, last)))
