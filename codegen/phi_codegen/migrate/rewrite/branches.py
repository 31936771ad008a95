"""Drops the branches that a now-constant HasInput or HasAttr makes dead."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tree_sitter import Node

from phi_codegen.migrate.legacy.outline import descendants, span_of
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.text.edits import Edits, Span, indent_at
from phi_codegen.migrate.text.tokens import squeeze

# A read and a literal of its own type: dropping either leaves the type of `?:` as it was.
_SAME_TYPE = re.compile(
    r"\w+\.(?:template)?(?:Attr<float>\(.*\):-?[\d.e-]+f|Attr<int>\(.*\):-?\d+"
    r"|Attr<bool>\(.*\):(?:true|false))"
)


class Pruner:
    def __init__(self, scopes: Scopes, edits: Edits) -> None:
        self.scopes = scopes
        self.edits = edits
        self._dropped: list[Span] = []

    def is_live(self, offset: int) -> bool:
        return not any(start <= offset < end for start, end in self._dropped)

    def drop(self, span: Span) -> None:
        """Notes that an edit takes this range out."""
        self._dropped.append(span)

    def remove(self, statement: Span) -> None:
        self.drop(statement)
        self.edits.remove_lines(statement)

    def remove_keeping_comments(self, statement: Node) -> None:
        source = self.scopes.function.source
        line = "\n" + indent_at(source.text, statement.start_byte)
        comments = [source.of(n) + line for n in descendants(statement) if n.type == "comment"]
        if comments:
            self.drop(span_of(statement))
            self.edits.replace(span_of(statement), *comments)
        else:
            self.remove(span_of(statement))

    def token_range(self, node: Node) -> tuple[int, int]:
        """The node's first and last token, without parentheses around it."""
        tokens = self.scopes.tokens
        first, last = tokens.at(node.start_byte), tokens.at(node.end_byte) - 1
        while tokens[first].text == "(" and tokens.partner.get(first) == last:
            first, last = first + 1, last - 1
        return first, last

    def can_prune(self, node: Node) -> bool:
        return "#" not in self.scopes.function.source.masked[slice(*span_of(node))]

    def keep_branch(self, node: Node, *, taken: bool) -> None:
        """Replaces an `if` or a `?:` with one of its branches."""
        kept = node.child_by_field_name("consequence" if taken else "alternative")
        if kept and kept.type == "else_clause":
            kept = kept.named_children[-1]
        parent = node.parent
        assert parent is not None
        if kept:
            self.drop((node.start_byte, kept.start_byte))
            self.drop((kept.end_byte, node.end_byte))
            self.edits.replace(span_of(node), span_of(kept))
        elif parent.type == "compound_statement":
            self.remove(span_of(node))
        else:
            self.drop(span_of(node))
            self.edits.replace(span_of(node), "{}")

    def prune_constants(self, known: Mapping[tuple[int, int], bool]) -> None:
        """`known` gives the answer of each constant test, by its first and last token."""
        for node in self.scopes.nodes if known else ():
            condition = node.child_by_field_name("condition")
            if node.type not in ("if_statement", "conditional_expression") or condition is None:
                continue
            truth = self.truth(condition, known)
            if truth is None or not self.is_live(node.start_byte) or not self.can_prune(node):
                continue
            if node.type == "if_statement" or self._keeps_type(node, condition):
                self.keep_branch(node, taken=truth)

    def _keeps_type(self, node: Node, condition: Node) -> bool:
        local = self.scopes.initialised_by(span_of(node))
        branches = squeeze(self.scopes.function.source.text[condition.end_byte : node.end_byte])[1:]
        is_declared = local is not None and "auto" not in local.type
        return is_declared or _SAME_TYPE.fullmatch(branches) is not None

    def truth(self, condition: Node, known: Mapping[tuple[int, int], bool]) -> bool | None:
        first, last = self.token_range(condition)
        if (first, last) in known:
            return known[first, last]
        inner = self.scopes.node_at(self.scopes.tokens.span(first, last))
        operator = inner and inner.child_by_field_name("operator")
        if inner is None or operator is None:
            return None
        operand = self.truth(inner.named_children[0], known)
        if operator.type == "!":
            return None if operand is None else not operand
        decides = operator.type in ("&&", "||") and operand is (operator.type == "||")
        return operand if decides else None

    def only_throws(self, node: Node) -> bool:
        if node.type == "expression_statement":
            text = squeeze(self.scopes.function.source.of(node))
            return text.startswith(("PADDLE_THROW(", "PADDLE_ENFORCE_EQ(false,true,"))
        if node.type not in ("compound_statement", "else_clause", "if_statement"):
            return False
        inside = [c for c in node.named_children if c.type not in ("comment", "condition_clause")]
        return bool(inside) and all(map(self.only_throws, inside))
