"""Default values: C++ literals become Python values, and expressions are vetted."""

from __future__ import annotations

import ast
import json
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from phi_codegen.diagnostics import quote
from phi_codegen.spec.model import Atom, Default, Literal
from phi_codegen.spec.types import Element, SpecType

STRING_PATTERN = r'"(?:[^"\\]|\\.)*"'
_STRING = re.compile(STRING_PATTERN, re.DOTALL)
_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]{1,32}|0[0-7]{0,32}|[1-9][0-9]{0,32})[uUlL]{0,3}")
_FLOAT = re.compile(
    r"([-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+))[fFlL]?"
)
_LIST_ITEM = re.compile(rf'(?:{STRING_PATTERN}|[^,"])+', re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|[0-7]{1,3}|.)", re.DOTALL)
_ESCAPES = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))
_NAME = r"(?:::)?[A-Za-z_]\w*(?:<\w+>)?(?:::[A-Za-z_]\w*(?:<\w+>)?)*"
_TOKEN = re.compile(
    rf"\s*(?:(?P<operand>{_NAME}(?:\(\))?|\.?\d(?:[eE][-+]|[\w.])*)|(?P<mark><<|>>|[-+*/%()]))",
    re.ASCII,
)
_FLOAT32_MAX = 3.4028235677973366e38
_ENUMS = {
    Element.DATA_TYPE: "DataType::",
    Element.DATA_LAYOUT: "DataLayout::",
    Element.PLACE: "Place",
}
_EXAMPLES = {
    Element.BOOL: "true or false",
    Element.INT: "a whole number in its range",
    Element.FLOAT: "a number in its range",
    Element.STRING: 'text in double quotes, such as "NCHW"',
    Element.SCALAR: "a number",
    Element.DATA_TYPE: "a value such as DataType::FLOAT32",
    Element.DATA_LAYOUT: "a value such as DataLayout::NCHW",
    Element.PLACE: "a value such as CPUPlace()",
    Element.TENSOR: "no default, and list the tensor under 'optional'",
}
_LIMITS = {"INT_MAX": 2**31 - 1, "INT32_MAX": 2**31 - 1, "INT64_MAX": 2**63 - 1}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: a / b if float in (type(a), type(b)) else math.trunc(Fraction(a, b)),
    ast.LShift: lambda a, b: a << range(63).index(b),
    ast.USub: operator.neg,
}
_LONGEST_ARITHMETIC = 200


class UnsafeDefaultError(ValueError):
    """The text is neither a literal nor a plain expression."""


def parse_default(text: str, spec_type: SpecType) -> Default:
    value: Literal | None
    if text.startswith("{") and text.endswith("}"):
        inner = text[1:-1].strip()
        items = _LIST_ITEM.findall(inner)
        if ",".join(items) != inner.removesuffix(","):
            raise UnsafeDefaultError(f"{quote(text)} is not a list; write one such as {{1, 1}}")
        atoms = [_parse_item(item.strip()) for item in items]
        literals = tuple(atom for atom in atoms if atom is not None)
        # `Place place={}` asks for the type's own default, and is no list.
        is_list = spec_type.is_list or bool(atoms)
        value = literals if is_list and len(literals) == len(atoms) else None
    else:
        value = _parse_item(text)
    return Default(text, None if value is None else as_type(value, spec_type))


def as_type(value: Literal, spec_type: SpecType) -> Literal:
    """`float x=1` holds 1.0."""

    def convert(atom: Atom) -> Atom:
        return float(atom) if spec_type.element is Element.FLOAT and type(atom) is int else atom

    return tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)


def literal_default(value: Literal) -> Default:
    if isinstance(value, tuple):
        return Default("{" + ", ".join(json.dumps(atom) for atom in value) + "}", value)
    return Default(json.dumps(value), value)


def type_mismatch(default: Default, spec_type: SpecType) -> str | None:
    """Why `default` does not fit the type, if it does not."""
    if _fits(default, spec_type):
        return None
    example = _EXAMPLES[spec_type.element]
    if spec_type.is_list and not spec_type.is_tensor:
        example = f"a list in which each item is {example}"
    return f"{quote(default.text)} is no value of type {spec_type}; write {example}"


def _fits(default: Default, spec_type: SpecType) -> bool:
    value, element = default.value, spec_type.element
    if element is Element.TENSOR:
        return False
    if value is not None:
        atoms = value if isinstance(value, tuple) else (value,)
        is_list = isinstance(value, tuple)
        return is_list == spec_type.is_list and all(_atom_fits(atom, spec_type) for atom in atoms)
    text = default.text
    if text.startswith("{"):
        return spec_type.is_list or not text[1:-1].strip()
    if element in _ENUMS:
        return _ENUMS[element] in text
    if text.endswith("()") and not text.endswith("Place()"):
        return True
    # A bare word is a string without its quotes, or Python's True or None.
    is_word = re.fullmatch(r"[A-Za-z_]\w*", text) and not re.fullmatch(
        r"[A-Z][A-Z0-9]*_\w+|INFINITY|NAN", text
    )
    is_enum = any(mark in text for mark in _ENUMS.values())
    is_number = element in (Element.INT, Element.FLOAT, Element.SCALAR) and not spec_type.is_list
    return is_number and not is_word and not is_enum


def _atom_fits(atom: Atom, spec_type: SpecType) -> bool:
    match spec_type.element:
        case Element.BOOL:
            return isinstance(atom, bool)
        case Element.INT:
            return type(atom) is int and atom in (spec_type.int_range or ())
        case Element.FLOAT:
            limit = _FLOAT32_MAX if spec_type.name.startswith("float") else math.inf
            return isinstance(atom, float) and abs(atom) < limit
        case Element.STRING:
            return isinstance(atom, str)
        case Element.SCALAR:
            # Paddle passes a Scalar as text where a float would lose digits: "1e-5".
            return not isinstance(atom, str) or parse_number(atom) is not None
        case _:
            return False


def parse_number(text: str) -> int | float | None:
    if match := _INTEGER.fullmatch(text):
        sign, digits = match.groups()
        base = 16 if digits[:2].lower() == "0x" else 8 if digits.startswith("0") else 10
        return int(sign + digits, base)
    match = _FLOAT.fullmatch(text)
    return float(match[1]) if match else None


def arithmetic_value(text: str, spec_type: SpecType) -> Literal | None:
    """What a default such as `1.0f/8` comes to in C++. None if it is anything but such a number."""

    def number(token: re.Match[str]) -> str:
        return repr(_LIMITS.get(token["operand"]) or parse_number(token["operand"]))

    def value_of(node: ast.expr) -> Any:
        if isinstance(node, ast.BinOp):
            return _ARITHMETIC[type(node.op)](value_of(node.left), value_of(node.right))
        if isinstance(node, ast.UnaryOp):
            return _ARITHMETIC[type(node.op)](value_of(node.operand))
        return +ast.literal_eval(node)

    if len(text) > _LONGEST_ARITHMETIC:
        return None
    in_python = _TOKEN.sub(lambda token: token["mark"] or number(token), text)
    try:
        value = as_type(value_of(ast.parse(in_python, mode="eval").body), spec_type)
    except (ArithmeticError, KeyError, SyntaxError, TypeError, ValueError):
        return None
    return value if _fits(literal_default(value), spec_type) else None


def _parse_item(text: str) -> Atom | None:
    if text in ("true", "false"):
        return text == "true"
    if _STRING.fullmatch(text):
        return _ESCAPE.sub(_unescape, text[1:-1])
    number = parse_number(text)
    if number is None and not _is_plain_expression(text):
        raise UnsafeDefaultError(
            f"{quote(text)} is not a default; write a number, true or false, text in double "
            "quotes, a {list}, or arithmetic on numbers and named constants"
        )
    return number


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code in _ESCAPES:
        return _ESCAPES[code]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1 and not 0xD800 <= int(code[1:], 16) <= 0xDFFF:
        return chr(int(code[1:], 16))
    raise UnsafeDefaultError(f"{quote(match[0])} is no escape; write a backslash as two")


def _is_plain_expression(text: str) -> bool:
    """Operands and operators alternate, so no comment mark or call with arguments can pass."""
    position, depth, wants_operand = 0, 0, True
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            return False
        position, mark = token.end(), token["mark"]
        if mark in (None, "("):
            if not wants_operand:
                return False
            depth += mark == "("
            wants_operand = mark == "("
        elif wants_operand and mark not in ("+", "-"):
            return False
        else:
            depth -= mark == ")"
            wants_operand = mark != ")"
        if depth < 0:
            return False
    return depth == 0 and not wants_operand
