"""The members of a kernel class, which become free functions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from phi_codegen.migrate.legacy.outline import Class, Function, descendants, span_of
from phi_codegen.migrate.rewrite.body import Body
from phi_codegen.migrate.rewrite.callees import Callee
from phi_codegen.migrate.rewrite.function_names import NAME
from phi_codegen.migrate.text.edits import Span, call_layout, dedent, indent_at, line_start, tidy
from phi_codegen.migrate.text.tokens import WORD, Tokens

_SHARED_DECLARATION = re.compile(
    r"using\s+(\w+)\s*=|typedef\b.*?(\w+)\s*;$|static\s+const(?:expr)?\b[^=(]*?(\w+)\s*="
    # A class inside a function can have neither templates nor static members.
    r"|(?:struct|class)\s+(\w+)\s*\{(?!.*\b(?:template|static)\b).*\}\s*;$",
    re.DOTALL,
)


def stem_of(kernel_class: Class) -> str:
    """`ConvMKLDNNOpKernel` gives `ConvOneDNN`."""
    stem = re.sub(r"(Op)?Kernel", "", kernel_class.name).replace("MKLDNN", "OneDNN")
    # Specialisations in two files would otherwise define one function twice.
    return stem + "".join(re.findall(r"(\w+)(?:Context|Place)\b", " ".join(kernel_class.pattern)))


def other_members(kernel_class: Class) -> Iterator[tuple[Span, str | None]]:
    """What the class holds beside functions, with its name if it is a type or a constant."""
    block = kernel_class.node.child_by_field_name("body")
    functions = {function.span for function in kernel_class.members}
    for node in block.named_children if block else ():
        if node.type not in ("comment", "access_specifier") and span_of(node) not in functions:
            declared = _SHARED_DECLARATION.match(kernel_class.source.of(node))
            yield span_of(node), declared[declared.lastindex or 0] if declared else None


def unused_members(kernel_class: Class) -> Iterator[Function]:
    """Member functions that would go with the class, since no kernel calls them."""
    for member in kernel_class.members:
        others = (m for m in kernel_class.members if m.name != member.name)
        if member.name != "Compute" and not any(member.name in other.words for other in others):
            yield member


def loose_comments(kernel_class: Class) -> Iterator[str]:
    """Those in the class, outside its functions."""
    spans = [member.span for member in kernel_class.members]
    for node in descendants(kernel_class.node):
        if node.type == "comment" and not any(s <= node.start_byte < e for s, e in spans):
            yield kernel_class.source.of(node)


def member_calls(body: Body) -> Iterator[tuple[None, Callee]]:
    """The calls of the kernel class's own members that take no context."""
    owner, tokens = body.function.owner, body.tokens
    if owner is None or owner.element_type is None:
        return
    names = {member.name for member in owner.members}
    for name in sorted(body.macro_words & {*names, "this"}):
        body.report(
            body.function.name_span[0], f"a macro in {body.function.name} uses {name}; expand it"
        )
    forwarded = {callee.name_index for _, callee in body.forwards}
    start, watched = body.function.parameter_list[1], {*names, owner.name, "this"}
    for index, token in enumerate(tokens.items):
        if token.text not in watched or token.start < start:
            continue
        through_this = "this" in tokens.texts(index - 3, index - 2) and tokens[index - 1].text in (
            "->",
            "template",
        )
        if not body.pruner.is_live(token.start) or index in forwarded:
            continue
        called = index + 2 + (tokens[index + 2].text == "template")
        if token.text == owner.name or (
            token.text == "this"
            and not (tokens[index + 1].text == "->" and tokens[called].text in names)
        ):
            body.report(
                token.start,
                "the kernel object itself is used, and a PHI kernel has none; remove the use",
            )
        elif (
            token.text in names
            and (through_this or tokens.is_plain_name(index))
            and not body.scopes.local_at(index)
        ):
            plain = tuple(
                m for m in owner.members if m.name == token.text and m.context_index is None
            )
            if plain and tokens[index + 1].text in ("(", "<"):
                yield None, Callee(token.text, index, plain)
            elif not body.problems:
                body.report(
                    token.start,
                    f"this use of the member {token.text} cannot be followed; rewrite it",
                )


def block_of(body: Body) -> str:
    """The function's braces, at the left margin, with the class's aliases that it uses."""
    function, source = body.function, body.function.source
    assert function.body is not None and function.owner is not None
    indent, used, copied = indent_at(source.text, function.node.start_byte), set(function.words), []
    for span, name in reversed(list(other_members(function.owner))):
        if name in used or name in body.macro_words:
            if name in WORD.findall(source.masked, function.span[0], function.body.start_byte):
                body.report(
                    function.span[0],
                    f"the signature uses the class's own {name}; move that out of the class",
                )
            used.update(WORD.findall(source.masked, *span))
            copied.append(f"\n{indent}  " + body.edits.render(span))
    block = body.edits.render((function.body.start_byte, function.body.end_byte))
    return tidy(dedent("{" + "".join(reversed(copied)) + block[1:], indent))


def leading_comment(function: Function) -> str:
    """The comment lines right above a member, at the left margin."""
    text = function.source.text
    start = end = line_start(text, function.span[0])
    node = function.source.root.named_descendant_for_byte_range(*function.span)
    while node and (node := node.prev_named_sibling) and node.type == "comment":
        if text[line_start(text, node.start_byte) : node.start_byte].strip():
            break
        start = line_start(text, node.start_byte)
    return dedent("\n" + text[start:end], indent_at(text, function.span[0])).lstrip("\n")


def lift(body: Body) -> str:
    """A member as a free function template, with the class's template parameters first."""
    function, text = body.function, body.function.source.text
    assert function.owner is not None
    parameters = [parameter.declaration for parameter in function.owner.template]
    parameters += [
        p.declaration + (f" = {p.default}" if p.default else "") for p in function.template
    ]
    result = re.sub(
        r"\b(static|inline|virtual)\s+", "", text[function.node.start_byte : function.name_span[0]]
    )
    listed = Tokens(body.edits.render(function.parameter_list))
    items = [listed.spelling(*item) for item in listed.arguments(0)]
    opening = call_layout("template <", parameters, ">\n") if parameters else "inline "
    head = f"{' '.join(result.split())} {NAME}(\n    " + ",\n    ".join(items) + ") "
    return (
        leading_comment(function)
        + opening
        + (head if items else head.replace("\n    ", ""))
        + block_of(body)
    )
