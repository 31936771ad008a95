"""A function's parameters, read with tree-sitter."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

import tree_sitter
import tree_sitter_cpp

from phi_codegen.cpp.masking import blank
from phi_codegen.cpp.source_file import FunctionHead
from phi_codegen.diagnostics import Location

Span = tuple[int, int]

_PREFIX = b"void f"
_ATTRIBUTE = re.compile(
    rb"\[\[[^\]]*\]\]|__attribute__\s*\(\((?:[^()]|\([^()]*+\))*+\)\)"
    rb"|\b(?:[A-Z_]*UNUSED[A-Z_]*|__restrict_*)\b"
)
_BRACED_DEFAULT = re.compile(rb"=\s*\{[^{}]*\}")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str  # empty if it has none
    type: str  # as written
    location: Location
    # Both count from the list's opening parenthesis. `span` takes in attributes and a default.
    span: Span
    type_span: Span


@cache
def cpp_parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))


def read_parameters(head: FunctionHead) -> tuple[Parameter, ...] | None:
    """All of them, the context too; None if they do not parse."""
    text = _without_attributes(head.parameters)
    nodes = _parse(text)
    if nodes is None:
        return None
    parameters = []
    for node in nodes:
        before, after = node.prev_sibling, node.next_sibling
        assert before is not None and after is not None  # A comma or a parenthesis.
        left, right = before.end_byte - len(_PREFIX), after.start_byte - len(_PREFIX)
        slot = head.parameters[left:right]
        name = _name_of(node)
        declarator = node.child_by_field_name("declarator")
        start = node.start_byte - len(_PREFIX)
        type_end = (name.start_byte if name else (declarator or node).end_byte) - len(_PREFIX)
        spelling = text[start:type_end].partition(b"=")[0].rstrip()
        parameters.append(
            Parameter(
                name=(name.text or b"").decode(errors="replace") if name else "",
                type=" ".join(spelling.decode(errors="replace").split()),
                location=head.location
                if head.offset is None
                else head.file.locate(head.offset + start),
                span=(right - len(slot.lstrip()), left + len(slot.rstrip())),
                type_span=(start, start + len(spelling)),
            )
        )
    return tuple(parameter for parameter in parameters if parameter.type != "void")


def declared_name(declaration: bytes) -> str:
    """The name in one parameter's masked text; empty if it has none."""
    nodes = _parse(b"(%b)" % _without_attributes(declaration))
    name = _name_of(nodes[0]) if nodes else None
    return (name.text or b"").decode(errors="replace") if name else ""


def _without_attributes(text: bytes) -> bytes:
    return _ATTRIBUTE.sub(lambda match: blank(match[0]), text)


def _parse(parameter_list: bytes) -> list[tree_sitter.Node] | None:
    # tree-sitter takes no braces for a default, so a number of their length stands in.
    parameter_list = _BRACED_DEFAULT.sub(lambda m: b"=".ljust(len(m[0]), b"1"), parameter_list)
    root = cpp_parser().parse(_PREFIX + parameter_list + b";").root_node
    opening = root.descendant_for_byte_range(len(_PREFIX), len(_PREFIX) + 1)
    if root.has_error or opening is None or opening.parent is None:
        return None
    return opening.parent.named_children if opening.parent.type == "parameter_list" else None


def _name_of(parameter: tree_sitter.Node) -> tree_sitter.Node | None:
    node = parameter.child_by_field_name("declarator")
    while node is not None and node.type != "identifier":
        node = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
    return node
