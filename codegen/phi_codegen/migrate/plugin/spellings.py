"""Legacy spellings that are more than a name, and the standard headers that fluid's included."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from phi_codegen.migrate.plugin import dtype_codes
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import masked

_PLACE = r"(?:[\w:]*CPUPlace\(\)|\w+\.GetPlace\(\))"
_RULES: tuple[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]], ...] = (
    *dtype_codes.SPELLINGS,
    (re.compile(r"\b(?:HOSTDEVICE|PADDLE_RESTRICT)\b ?"), ""),
    (re.compile(r"\bBOOST_GET"), "PADDLE_GET"),
    (re.compile(r"typename\s+[\w:]*ConvertToPhiContext<\s*([\w:]+)>::TYPE"), r"\1"),
    (re.compile(r"(?<=[.>])IsInitialized\(\)"), "initialized()"),
    (
        re.compile(rf"(?<![\w.>])(\w+)(->|\.)(?:template )?mutable_data<([\w:]+)>\(\s*{_PLACE}\)"),
        lambda found: (
            f"phi::compat::HostContext().Alloc<{found[3]}>({'&' * (found[2] == '.')}{found[1]})"
        ),
    ),
)
_STANDARD_NAMES = {
    "algorithm": r"std::(?:min|max|\w*sort|copy|fill|transform|find|count|reverse|\w+_bound)",
    "cfloat": r"(?:FLT|DBL)_[A-Z]+",
    "cmath": r"std::(?:exp|log|pow|sqrt|floor|ceil|round|f?abs|is(?:nan|inf|finite)|tanh?|sin|cos)",
    "cstring": r"(?:std::)?mem(?:cpy|set|move|cmp)\b",
    "functional": r"std::(?:function|multiplies|greater|less|plus)",
    # Only these two put the overloads for float beside those for double and int.
    "math.h": r"(?:exp|log|pow|sqrt|floor|ceil|round|f?abs|tanh?|sin|cos)\(",
    "stdlib.h": r"abs\(",
    "numeric": r"std::(?:accumulate|iota|partial_sum|inner_product)",
    "random": r"std::(?:\w+_distribution|mt19937|minstd_rand|random_device|\w+_engine)",
    "sstream": r"std::\w*stringstream",
    "limits": r"std::numeric_limits",
    "memory": r"std::(?:unique_ptr|shared_ptr|make_unique|make_shared)",
    **{
        name: rf"std::{name}\b"
        for name in (
            *("array", "deque", "list", "map", "queue", "set", "string", "tuple"),
            *("unordered_map", "unordered_set", "vector"),
        )
    },
}


def modernised(text: str) -> str:
    for pattern, replacement in _RULES:
        if pattern.search(text):
            edits = Edits(text)
            for found in pattern.finditer(masked(text)):
                edits.replace(
                    found.span(),
                    replacement(found) if callable(replacement) else found.expand(replacement),
                )
            text = edits.render()
    return respell(text)


def standard_headers(text: str) -> Iterator[str]:
    code = masked(text)
    return (
        name for name, used in _STANDARD_NAMES.items() if re.search(rf"(?<![\w:.>]){used}", code)
    )
