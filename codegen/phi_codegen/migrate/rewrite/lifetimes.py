"""Values that were the framework's own objects, and are now copies that end with the call."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from phi_codegen.migrate.binding.values import Kind
from phi_codegen.migrate.legacy.outline import declared_name, descendants, span_of
from phi_codegen.migrate.rewrite.body import Body
from phi_codegen.migrate.rewrite.scopes import Local
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.tokens import Tokens

VIEW = re.compile(r"_view\b|\b[Ss]pan\b|\bdecltype\b")
_NULL = ("nullptr", "NULL", "0")
_BORROWING_MEMBERS = ("c_str", "data", "begin", "end")


def refuse_escaping_attributes(body: Body) -> None:
    """A legacy attribute outlived the kernel's call. In a helper's twin it ends with the helper."""
    for span in _attribute_mentions(body):
        if _outlives_call(body, span):
            body.report(
                span[0],
                f"a reference to this attribute would outlive {body.function.name}; keep a copy",
            )


def refuse_identity_of_copies(body: Body) -> None:
    """An optional input is a copy of the tensor, so it is never the same object as an output."""
    tokens = body.tokens
    for site in body.sites:
        slot, local = site.value.slot, body.scopes.initialised_by(site.span)
        if not (slot and slot.optional and site.read and site.read.kind is Kind.INPUT):
            continue
        mentions = [(use, use) for use in body.scopes.uses(local)] if local else []
        for first, last in (*mentions, (tokens.at(site.span[0]), tokens.at(site.span[1]) - 1)):
            if body.pruner.is_live(tokens[first].start) and _needs_identity(tokens, first, last):
                body.report(
                    tokens[first].start,
                    f"PHI passes a copy of the optional input '{slot.name}', and this compares its "
                    "address or changes it; compare with IsSharedWith, or change an output",
                )


def _needs_identity(tokens: Tokens, first: int, last: int) -> bool:
    opener = tokens.enclosing[first]
    callee, arguments = tokens[tokens.name_before(opener) or -1].text, tokens.arguments(opener)
    if callee == "const_cast":
        return (first, last) in arguments
    if callee in ("PADDLE_ENFORCE_EQ", "PADDLE_ENFORCE_NE") and (first, last) in arguments[:2]:
        return all(tokens.spelling(*each) not in _NULL for each in arguments[:2])
    before, after = tokens.texts(first - 2, first - 1), tokens.texts(last + 1, last + 2)
    if after[0] in ("==", "!="):
        return after[1] not in _NULL
    return before[1] in ("==", "!=") and before[0] not in _NULL and after[0] != "->"


def _attribute_mentions(body: Body) -> Iterator[Span]:
    """The reads of attributes, and the uses of locals that refer to them."""
    scopes, tokens = body.scopes, body.tokens
    pending = [site.span for site in body.sites if site.read and site.read.type]
    seen: set[Local] = set()
    while pending:
        yield (span := pending.pop())
        for local in (local for same_name in scopes.locals.values() for local in same_name):
            value = local.value
            is_inside = value is not None and value.start_byte <= span[0] < value.end_byte
            if is_inside and local not in seen and _borrows(body, span, value, local.type):
                seen.add(local)
                pending += [tokens.span(index, index) for index in scopes.uses(local)]


def _borrows(body: Body, span: Span, expression: Node | None, kept_as: str) -> bool:
    """Whether what is kept of `expression` may point into the attribute at `span`."""
    tokens = body.tokens
    first, after = tokens.at(span[0]), tokens.at(span[1])
    call = body.scopes.enclosing(span, ("argument_list", "subscript_argument_list"))
    is_argument = (
        call is not None
        and expression is not None
        and expression.start_byte < call.start_byte
        and not (call.parent and call.parent.type == "field_initializer")
    )
    takes_address = (tokens[first - 1].text == "&" and body.scopes.is_prefix(first - 1)) or (
        tokens[after].text == "." and tokens[after + 1].text in _BORROWING_MEMBERS
    )
    if takes_address:
        return re.search(r"[*&]|\bauto\b|iterator", kept_as) is not None or bool(
            VIEW.search(kept_as)
        )
    if is_argument or tokens[after].text in ("?", "==", "!=", "<", ">"):
        return False
    is_pointer = body.scopes.local_at(first) is not None and "*" in kept_as
    return is_pointer or "&" in kept_as or bool(VIEW.search(kept_as))


def _outlives_call(body: Body, span: Span) -> bool:
    function, source = body.function, body.function.source
    kinds = ("return_statement", "field_initializer", "assignment_expression", "lambda_expression")
    node = body.scopes.enclosing(span, kinds)
    if node is None or node.type == "lambda_expression":
        return False
    if node.type == "return_statement":
        assert function.body is not None
        before = source.masked[function.node.start_byte : function.name_span[0]]
        after = source.masked[function.parameter_list[1] : function.body.start_byte]
        result = after.partition("->")[2] or re.sub(r"\bauto\b", "", before)
        return _borrows(body, span, node, result)
    member = source.of(node.named_children[0]).removeprefix("this->")
    return _borrows(body, span, node, _member_type(body, member))


def _member_type(body: Body, name: str) -> str:
    function = body.function
    for node in descendants(function.owner.node) if function.owner else ():
        declarators = node.children_by_field_name("declarator")
        for found in map(declared_name, declarators if node.type == "field_declaration" else ()):
            if found and function.source.of(found) == name:
                return function.source.masked[span_of(node)[0] : found.start_byte]
    return ""
