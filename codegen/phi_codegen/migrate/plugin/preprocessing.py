"""A file as a compiler for the CPU alone would see it. Every line keeps its number."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from tree_sitter import Node

from phi_codegen.cpp.conditionals import split_directive
from phi_codegen.cpp.macros import Expander, ExpansionLimitError, Macro, parse_define
from phi_codegen.cpp.masking import (
    DIRECTIVE,
    SPELLED_LITERAL,
    literal_value,
    mask,
    spell,
    spell_literals,
)
from phi_codegen.migrate.plugin.declarations import read_declarations
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import parse, to_bytes, to_text
from phi_codegen.spec.defaults import parse_number

GAP = "//~"  # stands for a line that was taken out
_PREDEFINED = {b"__linux__": b"1", b"__GNUC__": b"12", b"__cplusplus": b"202002", b"_OPENMP": b"1"}
_INCLUDED = re.compile(rb'include\s*"([^"\n]+)"')
_DEFINED = re.compile(rb"\bdefined(?:\s*\(\s*(\w+)\s*\)|\s+(\w+))")
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "&": operator.and_, "|": operator.or_},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor},
    "/": lambda a, b: math.trunc(Fraction(a, b)),
    "%": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "<<": lambda a, b: a << b % 64,
    ">>": operator.rshift,
}


def padded(new: str, old: str) -> str:
    """`new`, with as many lines as `old`, if that has more."""
    missing = old.count("\n") - new.count("\n")
    return new + f"\n{GAP}" * (missing - 1) + "\n" * (missing > 0)


def without_gaps(text: str) -> str:
    return re.sub(rf"(?m)^[ \t]*{GAP}\n", "", text)


class Preprocessor:
    """One translation unit's macros."""

    def __init__(self) -> None:
        self._macros = {name: Macro(name, None, body) for name, body in _PREDEFINED.items()}

    def run(self, text: str, include: Callable[[str], None]) -> str:
        """`include` is called for each quoted header, so that its macros are known in time."""
        return self._expand_declarations(self._choose_branches(to_bytes(text), include))

    def _choose_branches(self, data: bytes, include: Callable[[str], None]) -> str:
        code, kept, position = mask(data), [], 0
        levels: list[tuple[bool, bool]] = []  # whether this branch is on, and whether any has been

        def put(end: int, is_kept: bool) -> None:
            nonlocal position
            piece, position = to_text(data[position:end]), end
            kept.append(piece if is_kept else f"{GAP}\n" * piece.count("\n"))

        for directive in DIRECTIVE.finditer(code):
            is_on = all(on for on, _ in levels)
            put(directive.start(), is_on)
            keyword, rest = split_directive(directive[0])
            is_conditional = keyword.startswith((b"if", b"el", b"endif"))
            put(directive.end() + 1, is_on and not is_conditional)
            written = data[slice(*directive.span())]
            if keyword == b"endif":
                levels = levels[:-1]
            elif is_conditional:
                was_on = keyword.startswith(b"el") and bool(levels) and levels.pop()[1]
                holds = not was_on and self._holds(keyword, rest)
                levels.append((holds, holds or was_on))
            elif is_on and (macro := parse_define(spell_literals(directive[0], written))):
                self._macros[macro.name] = macro
            elif is_on and keyword == b"undef":
                self._macros.pop(rest, None)
            elif is_on and (header := _INCLUDED.search(written)):
                include(to_text(header[1]))
        put(len(data), True)
        return "".join(kept)

    def _holds(self, keyword: bytes, condition: bytes) -> bool:
        if keyword == b"else" or keyword.endswith(b"def"):
            return keyword == b"else" or (condition in self._macros) != keyword.endswith(b"ndef")

        asked = _DEFINED.sub(lambda m: b"%d" % ((m[1] or m[2]) in self._macros), condition)
        with suppress(ExpansionLimitError, ArithmeticError, LookupError, ValueError):
            text = to_text(Expander(self._macros.get).expand(asked.replace(b"\\", b" ")))
            # What is still a name is no macro, and counts as 0.
            text = re.sub(
                r"\b[A-Za-z_]\w*(?:\s*\([^()]*\))?", lambda m: str(int(m[0] == "true")), text
            )
            return bool(_evaluate(parse(f"({text});").named_children[0]))
        return False

    def _expand_declarations(self, text: str) -> str:
        """Writes out the macros that stand for whole declarations or registrations."""
        if not any(macro.params and macro.name.decode() in text for macro in self._macros.values()):
            return text
        edits = Edits(text)
        for declaration in read_declarations(text):
            head = re.match(r"(\w+)\s*\(", declaration.text)
            if not head or to_bytes(head[1]) not in self._macros:
                continue
            call = to_bytes(declaration.text)
            with suppress(ExpansionLimitError):
                code = Expander(self._macros.get, spell).expand(spell_literals(mask(call), call))
                if b"'" not in code:  # Masking has lost the character.
                    code = SPELLED_LITERAL.sub(lambda s: f'"{literal_value(s[0])}"'.encode(), code)
                    line = to_text(code).replace("\n", " ")
                    edits.replace(declaration.span, padded(line, declaration.text))
        return edits.render()


def _evaluate(node: Node) -> int:
    operands = node.named_children
    mark = next((child.type for child in node.children if not child.is_named), "")
    match node.type:
        case "number_literal" if isinstance(value := parse_number(to_text(node.text or b"")), int):
            return value
        case "expression_statement" | "parenthesized_expression":
            return _evaluate(operands[0])
        case "conditional_expression":
            return _evaluate(operands[1 if _evaluate(operands[0]) else 2])
        case "unary_expression":
            return _UNARY[mark](_evaluate(operands[0]))
        case "binary_expression" if mark in ("&&", "||"):
            return (all if mark == "&&" else any)(map(_evaluate, operands))
        case "binary_expression":
            return _BINARY[mark](_evaluate(operands[0]), _evaluate(operands[1]))
    raise ValueError
