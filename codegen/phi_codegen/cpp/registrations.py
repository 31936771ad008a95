"""The macros that register a kernel, and what their arguments mean."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from phi_codegen.diagnostics import Location

ALL_BACKENDS = "ALL_BACKEND"
ALL_DTYPES = "all"

_WITH_BACKEND = frozenset(
    {
        b"PD_REGISTER_KERNEL",
        b"PD_REGISTER_PLUGIN_KERNEL",
        b"PD_REGISTER_BUILTIN_KERNEL",
        b"PD_REGISTER_GENERAL_KERNEL",
        b"PD_REGISTER_NO_TEMPLATE_KERNEL",
        b"PD_REGISTER_KERNEL_FOR_ALL_DTYPE",
        b"PD_BUILD_PHI_KERNEL",
        b"PD_BUILD_NEW_PHI_KERNEL",
    }
)
_WITHOUT_BACKEND = frozenset(
    {
        b"PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE",
        b"PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE_EXCEPT_CUSTOM",
    }
)
REGISTRATION_MACROS = _WITH_BACKEND | _WITHOUT_BACKEND
# Any other macro with such a name is read as a registration if its arguments have that shape.
RELATIVE = re.compile(rb"P[DT]_(?!REGISTER_BASE_KERNEL_NAME)(?=\w*REGISTER)\w*KERNEL\w*")
_LAYOUT = re.compile(r"ALL_LAYOUT|ANY|STRIDED|ONEDNN|MKLDNN|N[CDHW]{2,4}|SPARSE_\w+")
_FUNCTION = re.compile(r"\(*&?((?:::)?\w+(?:::\w+)*)(?:<.*|\)*)")
_DTYPE_NAMES = {
    "float": "float32",
    "double": "float64",
    "int": "int32",
    "complex<float>": "complex64",
    "complex<double>": "complex128",
    "ALL_DTYPE": ALL_DTYPES,
}


@dataclass(frozen=True, slots=True)
class Registration:
    kernel: str
    backend: str
    layout: str
    function: str  # as written, without template arguments: "custom_kernel::AddKernel"
    dtypes: tuple[str, ...]  # by NumPy's names
    scope: tuple[str, ...]  # the namespaces around it
    location: Location
    other_functions: tuple[str, ...] = ()  # what a macro names in other branches of an #if


def function_name(text: bytes) -> str | None:
    """`&ns::Function<float>`, without white space, gives `ns::Function`."""
    match = _FUNCTION.fullmatch(text.decode(errors="replace"))
    return match[1] if match else None


def read_registration(
    macro: bytes, arguments: list[bytes], scope: tuple[str, ...], location: Location
) -> Registration | None:
    words = [b"".join(argument.split()).decode(errors="replace") for argument in arguments]
    if macro in _WITHOUT_BACKEND:
        words.insert(1, ALL_BACKENDS)
    if len(words) < 4 or not (macro in REGISTRATION_MACROS or _LAYOUT.fullmatch(words[2])):
        return None
    kernel, backend, layout = words[:3]
    function = function_name(words[3].encode())
    if function is None or not kernel.isidentifier():
        return None
    # Alternatives under #if and #else can stand side by side with no comma between them.
    spellings = re.findall(
        r"(?:\w+::)*(\w+(?:<\w+>)?)", b" ".join(arguments[4:]).decode(errors="replace")
    )
    dtypes = dict.fromkeys(_DTYPE_NAMES.get(name, name.removesuffix("_t")) for name in spellings)
    return Registration(
        kernel, backend, layout, function, tuple(dtypes) or (ALL_DTYPES,), scope, location
    )


def merge_variants(variants: Iterable[list[Registration]]) -> list[Registration]:
    """What one macro call registers, given what it does under each branch of an #if."""
    merged: dict[tuple[object, ...], Registration] = {}
    for registrations in variants:
        counts: Counter[tuple[str, ...]] = Counter()
        for new in registrations:
            key = new.kernel, new.backend, new.layout
            counts[key] += 1
            old = merged.setdefault((key, counts[key]), new)
            if old is not new:
                merged[key, counts[key]] = replace(
                    old,
                    dtypes=tuple(dict.fromkeys(old.dtypes + new.dtypes)),
                    other_functions=(*old.other_functions, new.function),
                )
    return list(merged.values())
