"""How a registration instantiates its class: the dtypes, and the other template arguments."""

from __future__ import annotations

import re
from dataclasses import dataclass

from phi_codegen.migrate.backends import ONEDNN
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.outline import Class
from phi_codegen.migrate.legacy.registrations import Entry, Registration
from phi_codegen.migrate.rewrite.callees import class_name_in
from phi_codegen.migrate.text.tokens import squeeze

DTYPE, CONTEXT_TYPE = "T", "Context"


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
        else:
            raise UnprovenError(
                f"the template argument {name} differs between the dtypes; derive it from T"
            )
    return Instances(tuple(dtypes), tuple(arguments))


def _arguments(kernel_class: Class, entry: Entry) -> list[str]:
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
