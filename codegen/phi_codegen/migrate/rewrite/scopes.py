"""The local variables of a function, and what is done to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from phi_codegen.migrate.legacy.outline import Function, declared_name, descendants, span_of
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.tokens import WORD

_DECLARATIONS = ("declaration", "for_range_loop", "parameter_declaration")
_SCOPES = (
    "compound_statement",
    "for_statement",
    "for_range_loop",
    "if_statement",
    "while_statement",
    "switch_statement",
    "lambda_expression",
    "catch_clause",
    "function_definition",
)
_REPEATED = (
    "for_statement",
    "for_range_loop",
    "while_statement",
    "do_statement",
    "lambda_expression",
)
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}
_OPERATORS = {"==", "!=", "<", ">", "<=", ">=", "+", "-", "*", "/", "%", "&&", "||", "!", "<<", "?"}
_READING_MEMBERS = frozenset({"size", "empty", "length", "c_str", "compare", "find"})


@dataclass(frozen=True)
class Local:
    name: str
    declaration: Node
    type: str  # all that stands before the name: "const auto*"
    value: Node | None  # after `=`
    scope: Span  # from the name to the end of its block

    @property
    def is_own_statement(self) -> bool:
        parent, declarators = (
            self.declaration.parent,
            self.declaration.children_by_field_name("declarator"),
        )
        return (
            self.declaration.type == "declaration"
            and parent is not None
            and parent.type == "compound_statement"
            and len(declarators) == 1
            and not re.search(r"\b(static|thread_local|constexpr)\b", self.type)
        )


class Scopes:
    def __init__(self, function: Function) -> None:
        assert function.body is not None
        self.function = function
        self.tokens = function.tokens
        self.nodes = list(descendants(function.body))
        self.locals: dict[str, list[Local]] = defaultdict(list)
        for node in self.nodes:
            if node.type in _DECLARATIONS:
                for declarator in node.children_by_field_name("declarator"):
                    self._add_local(node, declarator)
        self.mentions: dict[str, list[int]] = defaultdict(list)
        # Names that stand where a rename cannot reach them.
        self.hidden: set[str] = set()
        for index in range(self.tokens.at(function.parameter_list[1]), len(self.tokens)):
            if self.tokens.is_plain_name(index):
                self.mentions[self.tokens[index].text].append(index)
            elif self.tokens[index].kind == "directive":
                self.hidden.update(WORD.findall(self.tokens[index].text))

    def _add_local(self, node: Node, declarator: Node) -> None:
        name, block = declared_name(declarator), node
        while block.parent and block.type not in _SCOPES:
            block = block.parent
        if name is None:
            return
        source = self.function.source
        written = source.masked[node.start_byte : name.start_byte]
        value = declarator.child_by_field_name("value")
        if value and value.type in ("argument_list", "initializer_list"):
            value = None
        local = Local(
            source.of(name), node, written.strip(), value, (name.start_byte, block.end_byte)
        )
        self.locals[local.name].append(local)

    def local_at(self, index: int) -> Local | None:
        token = self.tokens[index]
        around = [
            v for v in self.locals.get(token.text, ()) if v.scope[0] <= token.start < v.scope[1]
        ]
        return max(around, key=lambda local: local.scope[0], default=None)

    def uses(self, local: Local) -> list[int]:
        return [
            index
            for index in self.mentions[local.name]
            if self.local_at(index) is local and self.tokens[index].start != local.scope[0]
        ]

    def initialised_by(self, span: Span) -> Local | None:
        """The local whose whole initialiser is `span`."""
        index = self.tokens.at(span[0])
        local = self.local_at(index - 2) if self.tokens[index - 1].text == "=" else None
        if local is None or local.scope[0] != self.tokens[index - 2].start:
            return None
        return local if self.tokens[self.tokens.at(span[1])].text == ";" else None

    def is_only_local(self, name: str) -> bool:
        """Whether every mention of the name is of a local variable, so that all can be renamed."""
        return name not in self.hidden and all(map(self.local_at, self.mentions.get(name, ())))

    def is_taken(self, name: str) -> bool:
        own = (parameter.name for parameter in self.function.parameters)
        return bool(self.mentions.get(name)) or name in self.hidden or name in own

    def is_reassigned(self, index: int) -> bool:
        """Whether this mention assigns to the variable itself, or lets someone else do so."""
        before, after = self.tokens[index - 1].text, self.tokens[index + 1].text
        if after in _ASSIGNMENTS:
            return True
        if after in ("->", "["):
            return False
        opener = self.tokens.enclosing[index]
        return (
            before in ("++", "--")
            or (before == "&" and self.is_prefix(index - 1))
            or (before == "=" and self.tokens[index - 3].text in ("&", "&&"))
            or self.tokens[opener - 1].text in ("swap", "tie", "move", "ref", "exchange")
        )

    def is_only_read(self, index: int) -> bool:
        """Whether this mention certainly leaves a number, string or vector as it is."""
        tokens, last = self.tokens, index
        if tokens[index + 1].text == ".":
            return tokens[index + 2].text in _READING_MEMBERS
        if tokens[index + 1].text == "[":
            last = tokens.partner.get(index + 1, index)
        before, after = tokens[index - 1].text, tokens[last + 1].text
        if after in _ASSIGNMENTS or after in (".", "[") or before in ("++", "--", "&", ">"):
            return False
        if before == "=":
            return tokens[index - 3].text not in ("&", "&&")
        is_condition = before == "(" and tokens[index - 2].text in ("if", "while", "switch")
        return before in _OPERATORS or after in _OPERATORS or before == "[" or is_condition

    def is_prefix(self, index: int) -> bool:
        """Whether the `*` or `&` here is the unary operator."""
        before = self.tokens[index - 1]
        return before.text == "return" or (before.kind == "symbol" and before.text not in ")]>")

    def node_at(self, span: Span) -> Node | None:
        return self.function.node.named_descendant_for_byte_range(*span)

    def enclosing(self, span: Span, types: tuple[str, ...]) -> Node | None:
        node = self.node_at(span)
        while node and node.type not in types:
            node = node.parent
        return node

    def may_repeat(self, node: Node) -> bool:
        return self.enclosing(span_of(node), _REPEATED) is not None

    def is_in_copying_lambda(self, index: int) -> bool:
        """Whether the token is inside a lambda that does not simply capture all by reference."""
        return any(captures != "[&]" for captures in self.captures_around(index))

    def captures_around(self, index: int) -> Iterator[str]:
        """The capture list of each lambda that holds the token, without white space."""
        node = self.node_at(self.tokens.span(index, index))
        while node:
            if captures := node.child_by_field_name("captures"):
                yield "".join(self.function.source.of(captures).split())
            node = node.parent
