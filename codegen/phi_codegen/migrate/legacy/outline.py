"""The classes and functions of one file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import WORD, Tokens

_CLASSES = ("class_specifier", "struct_specifier")
_FUNCTIONS = ("function_definition", "declaration", "field_declaration", "template_instantiation")
_WRAPPERS = ("pointer_declarator", "reference_declarator", "init_declarator")
_CONTAINERS = (
    "declaration_list",
    "field_declaration_list",
    "linkage_specification",
    "template_declaration",
    "ERROR",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
    "preproc_elif",
)


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    declaration: str
    default: str | None


@dataclass(frozen=True)
class Parameter:
    span: Span
    type: str
    name: str | None
    has_default: bool


@dataclass(eq=False)
class Class:
    source: Source
    node: Node
    name: str
    namespace: tuple[str, ...]
    template: tuple[TemplateParameter, ...]
    span: Span
    bases: str
    pattern: tuple[str, ...]  # a specialisation's template arguments
    members: list[Function] = field(default_factory=list)

    @cached_property
    def element_type(self) -> str | None:
        """The `T` of a direct `OpKernel<T>` base."""
        found = re.fullmatch(
            r":\s*(?:public\s+)?[\w:]*\bOpKernel\s*<(.*)>\s*", self.bases, re.DOTALL
        )
        return found[1].strip() if found else None


@dataclass(eq=False)
class Function:
    source: Source
    node: Node
    name: str
    name_span: Span
    scope: str | None  # the class, also of a member defined outside it
    owner: Class | None
    namespace: tuple[str, ...]
    template: tuple[TemplateParameter, ...]
    span: Span
    parameter_list: Span
    parameters: tuple[Parameter, ...]

    @cached_property
    def body(self) -> Node | None:
        return self.node.child_by_field_name("body")

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.source.text, *self.span)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(WORD.findall(self.source.masked, *self.span))

    @cached_property
    def context_index(self) -> int | None:
        """The position of the `const ExecutionContext&` parameter."""
        for index, parameter in enumerate(self.parameters):
            if re.fullmatch(r"(const )?[\w:]*\bExecutionContext( const)? ?&", parameter.type):
                return index
        return None

    @property
    def is_constructor(self) -> bool:
        return self.name == self.scope


@dataclass
class Outline:
    classes: list[Class] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


def span_of(node: Node) -> Span:
    return node.start_byte, node.end_byte


def descendants(node: Node) -> Iterator[Node]:
    """The node and everything named below it, in source order."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def declared_name(declarator: Node | None) -> Node | None:
    while declarator is not None and declarator.type not in ("identifier", "field_identifier"):
        declarator = _inner_declarator(declarator)
    return declarator


def _inner_declarator(node: Node) -> Node | None:
    if node.type in ("reference_declarator", "parenthesized_declarator") and node.named_children:
        return node.named_children[-1]
    return node.child_by_field_name("declarator")


def read_outline(source: Source) -> Outline:
    outline = Outline()
    pending: list[tuple[Node, tuple[str, ...], Class | None]] = [
        (child, (), None) for child in reversed(source.root.named_children)
    ]
    while pending:
        node, namespace, owner = pending.pop()
        inside: Node | None = None
        if node.type == "namespace_definition":
            name = node.child_by_field_name("name")
            namespace += tuple(source.of(name).split("::")) if name else ("",)
            inside = node.child_by_field_name("body")
        elif node.type in _CLASSES:
            inside = node.child_by_field_name("body")
            if inside and (found := _read_class(source, node, namespace)):
                outline.classes.append(owner := found)
        elif node.type in _FUNCTIONS:
            if function := _read_function(source, node, namespace, owner):
                outline.functions.append(function)
                if owner:
                    owner.members.append(function)
            elif (nested := node.child_by_field_name("type")) and nested.type in _CLASSES:
                pending.append((nested, namespace, owner))
        elif node.type in _CONTAINERS:
            inside = node
        if inside:
            pending += [(child, namespace, owner) for child in reversed(inside.named_children)]
    return outline


def _with_template(source: Source, node: Node) -> tuple[Span, tuple[TemplateParameter, ...]]:
    parameters: list[TemplateParameter] = []
    while node.parent and node.parent.type == "template_declaration":
        node = node.parent
        listed = node.child_by_field_name("parameters")
        parameters[:0] = [
            _template_parameter(source.of(child))
            for child in (listed.named_children if listed else [])
            if child.type != "comment"
        ]
    return span_of(node), tuple(parameters)


def _template_parameter(text: str) -> TemplateParameter:
    declaration, _, default = (" ".join(part.split()) for part in text.partition("="))
    return TemplateParameter(["", *WORD.findall(declaration)][-1], declaration, default or None)


def _read_class(source: Source, node: Node, namespace: tuple[str, ...]) -> Class | None:
    name = node.child_by_field_name("name")
    if name is None:
        return None
    (start, end), template = _with_template(source, node)
    if semicolon := re.compile(r"\s*;").match(source.masked, end):
        end = semicolon.end()
    bases = [
        source.masked[slice(*span_of(c))] for c in node.children if c.type == "base_class_clause"
    ]
    bare, tokens = source.of(name).partition("<")[0], Tokens(source.of(name))
    pattern = tokens.arguments(tokens.at(len(bare))) if "<" in source.of(name) else []
    return Class(
        source,
        node,
        bare.strip(),
        namespace,
        template,
        (start, end),
        "".join(bases),
        tuple(tokens.spelling(*item) for item in pattern),
    )


def _read_function(
    source: Source, node: Node, namespace: tuple[str, ...], owner: Class | None
) -> Function | None:
    declarator = node.child_by_field_name("declarator")
    while declarator is not None and declarator.type in _WRAPPERS:
        declarator = _inner_declarator(declarator)
    if declarator is None or declarator.type != "function_declarator":
        return None
    name = declarator.child_by_field_name("declarator")
    listed = declarator.child_by_field_name("parameters")
    scope = owner.name if owner else None
    while name is not None and name.type in ("qualified_identifier", "template_function"):
        if qualifier := name.child_by_field_name("scope"):
            scope = source.of(qualifier).partition("<")[0].strip()
        name = name.child_by_field_name("name")
    if name is None or listed is None:
        return None
    span, template = _with_template(source, node)
    parameters = tuple(
        _read_parameter(source, child) for child in listed.named_children if child.type != "comment"
    )
    bare = "".join(source.of(name).split())
    return Function(
        source,
        node,
        bare,
        span_of(name),
        scope,
        owner,
        namespace,
        template,
        span,
        span_of(listed),
        parameters,
    )


def _read_parameter(source: Source, node: Node) -> Parameter:
    name = declared_name(node.child_by_field_name("declarator"))
    written = source.masked[node.start_byte : name.start_byte if name else node.end_byte]
    spelled = " ".join(re.sub(r"\bUNUSED\b|\[\[.*?\]\]", "", written.partition("=")[0]).split())
    has_default = node.type == "optional_parameter_declaration"
    return Parameter(span_of(node), spelled, source.of(name) if name else None, has_default)
