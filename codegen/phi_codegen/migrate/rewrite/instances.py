"""How a registration instantiates its class: the dtypes, and the other template arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from phi_codegen.migrate.backends import ONEDNN
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.outline import Class
from phi_codegen.migrate.legacy.registrations import Entry, Registration
from phi_codegen.migrate.rewrite.callees import class_name_in
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.text.tokens import squeeze

DTYPE, CONTEXT_TYPE = "T", "Context"
_DISTINCT_CONTEXTS = {"phi::CPUContext", "phi::GPUContext", "phi::XPUContext"}


@dataclass(frozen=True)
class Instances:
    dtypes: tuple[str, ...]  # one for each entry
    arguments: tuple[str, ...]  # the class's, in terms of T and Context

    @property
    def is_plain(self) -> bool:
        """Whether T and Context can simply take the place of the class's parameters."""
        return len(set(self.arguments)) == len(self.arguments) and set(self.arguments) <= {
            DTYPE,
            CONTEXT_TYPE,
        }


def read_instances(kernel_class: Class, registration: Registration) -> Instances:
    if {entry.class_name for entry in registration.entries} != {kernel_class.name}:
        raise UnprovenError(
            "the registration has a class for each dtype, and PHI takes one function; merge them"
        )
    names = [parameter.name for parameter in kernel_class.template]
    element = kernel_class.element_type or ""
    if element not in names and set(re.findall(r"\w+", element)) & set(names):
        raise UnprovenError(
            f"the dtype is {element}, which only a compiler can work out; "
            "make it a template parameter"
        )
    rows = [_arguments(kernel_class, entry) for entry in registration.entries]
    dtypes = [row[names.index(element)] if element in names else element for row in rows]
    arguments = []
    for position, name in enumerate(names):
        column = [row[position] for row in rows]
        in_terms_of_t = {
            re.sub(rf"(?<![\w:]){re.escape(dtype)}(?!\w)", DTYPE, value)
            for value, dtype in zip(column, dtypes, strict=True)
        }
        if name == element:
            arguments.append(DTYPE)
        elif all(_is_own_context(value, registration) for value in column):
            arguments.append(CONTEXT_TYPE)
        elif len(set(map(squeeze, column))) == 1:
            arguments.append(column[0])
        elif len(set(map(squeeze, in_terms_of_t))) == 1:
            arguments.append(min(in_terms_of_t))
        elif re.match(r"(typename|class)\b", kernel_class.template[position].declaration):
            arguments.append(_type_by_dtype(dtypes, column))
        else:
            raise UnprovenError(
                f"the template argument {name} differs between the dtypes; derive it from T"
            )
    return Instances(tuple(dtypes), tuple(arguments))


def _type_by_dtype(dtypes: Sequence[str], types: Sequence[str]) -> str:
    if len(set(dtypes)) < len(dtypes):
        raise UnprovenError("the registration lists one dtype twice; remove one")
    chosen = types[-1]
    for dtype, each in reversed(list(zip(dtypes, types, strict=True))):
        if each != types[-1]:
            chosen = f"std::conditional_t<std::is_same<{DTYPE}, {dtype}>::value, {each}, {chosen}>"
    return chosen


def definitions_for(definitions: Sequence[Class], registration: Registration) -> list[Class]:
    """Of a template and its specialisations, the one that is registered; all if that is unclear."""
    verdicts = {
        found: {
            _matches(found, entry)
            for entry in registration.entries
            if entry.class_name == found.name
        }
        for found in definitions
        if found.pattern
    }
    rivals = [found for found, verdict in verdicts.items() if verdict != {False}]
    if not rivals:
        return [found for found in definitions if not found.pattern] or list(definitions)
    return rivals if [verdicts[found] for found in rivals] == [{True}] else list(definitions)


def _matches(specialisation: Class, entry: Entry) -> bool | None:
    """None where an alias could make two spellings one type."""
    names = {parameter.name for parameter in specialisation.template}
    if len(specialisation.pattern) != len(entry.arguments) or names - set(specialisation.pattern):
        return None
    pairs = [
        (squeeze(respell(wanted)), squeeze(respell(given)))
        for wanted, given in zip(specialisation.pattern, entry.arguments, strict=True)
        if wanted not in names
    ]
    if all(wanted == given for wanted, given in pairs):
        return True if len(pairs) + len(names) == len(entry.arguments) else None
    is_other = any(a != b and {a, b} <= _DISTINCT_CONTEXTS for a, b in pairs)
    return False if is_other else None


def _arguments(kernel_class: Class, entry: Entry) -> list[str]:
    if kernel_class.pattern:
        given = dict(zip(kernel_class.pattern, entry.arguments, strict=True))
        return [given[parameter.name] for parameter in kernel_class.template]
    values: dict[str, str] = {}
    for position, parameter in enumerate(kernel_class.template):
        default = parameter.default and re.sub(
            r"\w+", lambda word: values.get(word[0], word[0]), parameter.default
        )
        value = entry.arguments[position] if position < len(entry.arguments) else default
        if value is None or "..." in parameter.declaration:
            raise UnprovenError(
                f"the registration gives no single value for {parameter.name}; write it out"
            )
        values[parameter.name] = value
    return list(values.values())


def _is_own_context(value: str, registration: Registration) -> bool:
    backend = registration.backend
    names = backend.context_names if backend else ()
    # For oneDNN, CPUContext is a base class, and templates specialised on it must keep getting it.
    return "<" not in value and class_name_in(value) in (names[:2] if backend is ONEDNN else names)
