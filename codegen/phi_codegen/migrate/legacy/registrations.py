"""`REGISTER_OP_KERNEL` and its relatives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from phi_codegen.migrate.backends import BY_LIBRARY, BY_MACRO, Backend
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import Tokens

_CALL = re.compile(r"\b(REGISTER_OP_(?:[A-Z_]+_)?KERNEL\w*)\s*\(")
_NAMESPACE_ALIAS = re.compile(r"\bnamespace\s+(\w+)\s*=\s*([\w:]+)\s*;")
_BRACKET = re.compile(r"[()]")


@dataclass(frozen=True)
class Entry:
    """One `ops::Kernel<float>` of a registration, with namespace aliases spelled out."""

    span: Span
    class_name: str
    arguments: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Registration:
    source: Source
    span: Span
    op: str
    backend: Backend | None
    entries: tuple[Entry, ...]
    entry_list: Span  # may hold `#if` lines between the entries
    obstacle: str | None


def macro_call(source: Source, start: int) -> Tokens:
    """The tokens of the call whose name starts at `start`, up to its closing parenthesis."""
    depth = 0
    for bracket in _BRACKET.finditer(source.masked, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return Tokens(source.text, start, bracket.end())
    return Tokens(source.text, start, start)


def read_registrations(source: Source) -> Iterator[Registration]:
    if "REGISTER_OP_" not in source.text:
        return
    aliases = dict(_NAMESPACE_ALIAS.findall(source.masked))
    for call in _CALL.finditer(source.masked):
        tokens = macro_call(source, call.start())
        arguments = tokens.arguments(1)
        if len(arguments) < 2:
            continue
        macro, op = call[1], tokens.spelling(*arguments[0])
        backend, listed = BY_MACRO.get(macro), arguments[1:]
        if macro.startswith("REGISTER_OP_KERNEL"):
            backend, listed = BY_LIBRARY.get(tokens.spelling(*arguments[1])), arguments[3:]
        entries = [entry for item in listed if (entry := read_entry(tokens, *item, aliases))]
        obstacle = None
        if source.is_in_macro(call.start()):
            obstacle = "the registration is inside a macro definition; write it out"
        elif backend is None or macro not in ("REGISTER_OP_KERNEL", *BY_MACRO):
            obstacle = f"this form of {macro} has no PD_REGISTER_KERNEL counterpart"
        elif not entries or len(entries) < len(listed):
            obstacle = "the registration lists something that is not a kernel class"
        end = tokens[len(tokens) - 1].end
        entry_list = (tokens[listed[0][0]].start if listed else end - 1, end - 1)
        if semicolon := re.compile(r"[ \t]*;").match(source.masked, end):
            end = semicolon.end()
        yield Registration(
            source, (call.start(), end), op, backend, tuple(entries), entry_list, obstacle
        )


def read_entry(tokens: Tokens, first: int, last: int, aliases: dict[str, str]) -> Entry | None:
    while first < last and tokens[first].kind == "directive":
        first += 1
    while first < last and tokens[last].kind == "directive":
        last -= 1
    name = tokens.name_before(last + 1)
    if name is None or not re.fullmatch(r"[\w:]+", "".join(tokens.texts(first, name))):
        return None
    arguments = [
        re.sub(
            r"(?<![\w:])(\w+)(?=::)",
            lambda word: aliases.get(word[1], word[1]),
            " ".join(tokens.spelling(*item).split()),
        )
        for item in (tokens.arguments(name + 1) if name < last else [])
    ]
    return Entry(tokens.span(first, last), tokens[name].text, tuple(arguments))
