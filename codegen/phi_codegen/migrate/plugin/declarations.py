"""What a file declares in its namespaces, and which names a piece of code refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.tokens import Tokens

Namespace = tuple[str, ...]

_CLASS_KEYS = ("class", "struct", "union", "enum")
_DECORATION = re.compile(r"\w+_API|__attribute__|alignas|decltype|PADDLE_ALIGN|class|struct")
_DEFINE = re.compile(r"#\s*define\s+(\w+)")


@dataclass(frozen=True, eq=False)
class Declaration:
    """A member that is defined outside its class has the class's name."""

    names: tuple[str, ...]
    namespace: Namespace  # without anonymous ones; a macro has none
    span: Span
    text: str
    comment: str = ""

    @property
    def is_forward(self) -> bool:
        """Whether it only says that a class exists."""
        return re.search(r"(?:^|>)\s*(?:class|struct)\s+\w+\s*;\Z", self.text) is not None


@dataclass(frozen=True)
class Reference:
    """`qualifiers::name`. In `phi::DataLayout::kNCHW` the name is DataLayout."""

    qualifiers: Namespace
    name: str
    span: Span
    is_type_or_call: bool  # and so no local variable


@lru_cache(maxsize=256)  # Operators share their headers.
def read_declarations(text: str) -> tuple[Declaration, ...]:
    tokens = Tokens(text)
    found: list[Declaration] = []
    opened: list[tuple[int, Namespace]] = []
    index = 0
    while index < len(tokens):
        token, last = tokens[index], index
        namespace = tuple(name for _, names in opened for name in names)
        if opened and index == opened[-1][0]:
            opened.pop()
        elif token.kind == "directive":
            if macro := _DEFINE.match(token.text):
                found.append(Declaration((macro[1],), (), tokens.span(index, index), token.text))
        elif (brace := _scope_brace(tokens, index)) is not None:
            names = [t.text for t in tokens.items[index + 1 : brace] if t.kind == "name"]
            opened.append(
                (tokens.partner.get(brace, -1), () if token.text == "inline" else tuple(names))
            )
            last = brace
        elif token.text != ";":
            last = _last_token(tokens, index)
            gap = text[tokens[index - 1].end : token.start] if index else ""
            found.append(
                Declaration(
                    _names(tokens, index, last),
                    namespace,
                    tokens.span(index, last),
                    tokens.spelling(index, last),
                    _last_comment(gap),
                )
            )
        index = last + 1
    return tuple(found)


def _last_comment(gap: str) -> str:
    """The lines of a gap between two tokens that no blank one parts from the second."""
    lines = re.split(r"\n\s*\n", gap.partition("\n")[2])[-1].lstrip()
    return (
        lines if lines.startswith(("//", "/*")) and lines.count("/*") == lines.count("*/") else ""
    )


def _scope_brace(tokens: Tokens, index: int) -> int | None:
    """The brace of a namespace or an `extern "C"` that starts here."""
    index += tokens[index].text == "inline"
    if tokens[index].text not in ("namespace", "extern"):
        return None
    allowed = ("name",) if tokens[index].text == "namespace" else ("string",)
    index += 1
    while tokens[index].kind in allowed or tokens[index].text == "::":
        index += 1
    return index if tokens[index].text == "{" else None


def _after_angles(tokens: Tokens, index: int) -> int:
    depth = 0
    while index < len(tokens):
        depth += (tokens[index].text == "<") - (tokens[index].text == ">")
        index = max(index, tokens.partner.get(index, index)) + 1
        if depth == 0:
            break
    return index


def _after_template_heads(tokens: Tokens, index: int) -> int:
    while tokens.texts(index, index + 1) == ["template", "<"]:
        index = _after_angles(tokens, index + 1)
    return index


def _last_token(tokens: Tokens, first: int) -> int:
    index = _after_template_heads(tokens, first)
    if tokens[first].text.isupper() and (closer := tokens.partner.get(first + 1)):
        # A macro's call needs no semicolon.
        gap = tokens.source[tokens[closer].end : tokens[closer + 1].start]
        if "\n" in gap and tokens[closer + 1].text not in (";", "{", "."):
            return closer
    needs_semicolon = tokens[index].text in (*_CLASS_KEYS, "typedef", "using")
    has_parameters = False
    while index < len(tokens) and tokens[index].text != ";":
        text, closer = tokens[index].text, max(index, tokens.partner.get(index, index))
        if text == "}":
            return max(first, index - 1)
        needs_semicolon |= text == "=" and tokens[index - 1].text != "operator"
        has_parameters |= text == "("
        is_body = text == "{" and has_parameters and tokens[closer + 1].text not in (",", "{")
        if is_body and not needs_semicolon:
            return closer
        index = closer + 1
    return min(index, len(tokens) - 1)


def _names(tokens: Tokens, first: int, last: int) -> tuple[str, ...]:
    index = _after_template_heads(tokens, first)
    key = tokens[index].text
    if key in ("template", "static_assert") or tokens[index + 1].text in ("template", "namespace"):
        return ()
    if key in ("using", "namespace"):
        return (tokens[index + 1 if tokens[index + 2].text == "=" else last - 1].text,)
    if key == "typedef" and tokens[last - 1].kind == "name":
        return (tokens[last - 1].text,)
    if key in _CLASS_KEYS:
        return _class_names(tokens, index, last)
    # The last name before the parameters or the value, and the class that may qualify it.
    name = owner = ""
    while index <= last and tokens[index].text not in ("=", ";", "{", "["):
        token = tokens[index]
        if token.text == "(" and not _DECORATION.fullmatch(tokens[index - 1].text):
            if key == "typedef":
                return (tokens[tokens.partner.get(index, index) - 1].text,)
            break
        if token.kind == "name":
            is_member = tokens[index - 1].text == "::" or tokens[index - 2].text == "::" != key
            is_member &= tokens[index - 1].text in ("::", "~")
            name, owner = token.text, name if is_member else ""
            if name == "operator":
                break
        is_angle = token.text == "<"
        index = _after_angles(tokens, index) if is_angle else tokens.partner.get(index, index) + 1
    return (owner or name,)


def _class_names(tokens: Tokens, key: int, last: int) -> tuple[str, ...]:
    """With the enumerators of an unscoped enum."""
    index = key + 1
    while _DECORATION.fullmatch(tokens[index].text) and index < last:
        index += 1
        index = tokens.partner[index] + 1 if tokens[index].text == "(" else index
    names = [tokens[index].text] if tokens[index].kind == "name" else []
    if tokens[key].text == "enum" and tokens[key + 1].text not in ("class", "struct"):
        brace = next((i for i in range(key, last) if tokens[i].text == "{"), last)
        names += [tokens[first].text for first, _ in tokens.arguments(brace)]
    return tuple(names)


def references(text: str) -> Iterator[Reference]:
    """Every name that is not a member's. Namespaces are told from classes by their lower case."""
    tokens = Tokens(text, text.startswith("#"))
    for index, token in enumerate(tokens.items):
        before = index - 1 - (tokens[index - 1].text == "template")
        is_global = tokens[before].text == "::" and not _ends_scope(tokens, before - 1)
        if token.kind != "name" or (tokens[before].text in (".", "->", "::") and not is_global):
            continue
        last = index
        while (
            tokens[last].text.islower()
            and tokens[last + 1].text == "::"
            and tokens[last + 2].kind == "name"
            and tokens[last + 2].text != "template"
        ):
            last += 2
        name = tokens[last].text
        yield Reference(
            tuple(tokens.texts(index, last - 1)[::2]),
            name,
            tokens.span(before if is_global else index, last),
            name[0].isupper() or tokens[last + 1].text in ("(", "<", "::"),
        )


def _ends_scope(tokens: Tokens, index: int) -> bool:
    token = tokens[index]
    is_keyword = token.text in ("const", "return", "typename", "public", "using", "new", "else")
    return (token.kind == "name" and not is_keyword) or (
        token.text in (">", ")") and token.end == tokens[index + 1].start
    )
