"""C++ spellings of spec types and defaults."""

from __future__ import annotations

import re

from phi_codegen.migrate.text.tokens import squeeze
from phi_codegen.spec import TYPES, Default, Element, SpecType

_PLAIN = (Element.BOOL, Element.INT, Element.FLOAT, Element.STRING)
_BY_CPP = {t.cpp_value: t for t in TYPES.values() if t.element in _PLAIN and t.name != "IntArray"}


def canonical(cpp_type: str) -> str:
    """One spelling for each attribute type."""
    text = squeeze(re.sub(r"\bconst\b|&", "", cpp_type))
    text = re.sub(r"(?<![\w:])(vector|string)\b", r"std::\1", text)
    return re.sub(r"\bint32_t\b", "int", re.sub(r"std::(?=u?int)", "", text))


def spec_type_of(cpp_type: str) -> SpecType | None:
    return _BY_CPP.get(canonical(cpp_type))


def string_literal(value: str) -> str:
    # Octal, because a hexadecimal escape would swallow the digits after it.
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in value.encode())
    return '"' + "".join(plain) + '"'


def default_code(default: Default, spec_type: SpecType) -> str:
    """An expression of exactly the type, so that `?:` converts neither of its branches."""
    cpp, value = canonical(spec_type.cpp_value), default.value
    if isinstance(value, tuple):
        return cpp + "{" + ", ".join(_atom(item, spec_type) for item in value) + "}"
    if isinstance(value, str):
        return f"{cpp}({string_literal(value)})"
    if value is not None:
        return _atom(value, spec_type)
    text = re.sub(r"(?<![\w:])platform::", "paddle::platform::", default.text)
    return cpp + text if text.startswith("{") else f"static_cast<{cpp}>({text})"


def _atom(value: bool | int | float | str, spec_type: SpecType) -> str:
    if isinstance(value, str):
        return string_literal(value)
    if spec_type.element is Element.BOOL:
        return "true" if value else "false"
    if spec_type.element is Element.FLOAT:
        return repr(float(value)) + ("f" if "float" in spec_type.name else "")
    return str(int(value))
