"""An entry's kernel functions and their registration, from its legacy classes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.migrate.binding.model import Slot
from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.legacy.registrations import Registration
from phi_codegen.migrate.plugin.entries import Entry
from phi_codegen.migrate.plugin.units import Unit
from phi_codegen.migrate.rewrite.callees import class_name_in
from phi_codegen.migrate.rewrite.helpers import Helpers, Twin
from phi_codegen.migrate.rewrite.instances import definitions_for, read_instances
from phi_codegen.migrate.rewrite.kernels import can_inline, forwarding_kernel, inline_kernel
from phi_codegen.migrate.rewrite.members import other_members
from phi_codegen.migrate.text.edits import call_layout
from phi_codegen.migrate.text.source import masked
from phi_codegen.spec import Role, kernel_function_name

_BODY_START = re.compile(r"^void \w+\([^{]*\{", re.MULTILINE)


@dataclass
class Kernel:
    name: str
    namespace: tuple[str, ...]
    text: str
    dtypes: Sequence[str]
    twins: list[Twin] = field(default_factory=list)

    def begin_with(self, statement: str) -> None:
        self.text = _BODY_START.sub(lambda head: f"{head[0]}\n  {statement}", self.text, count=1)

    def registration(self, op: str, spelled: Callable[[str], str]) -> str:
        names = ("::".join((*self.namespace, self.name)), *self.dtypes)
        items = [op, "CPU", "ALL_LAYOUT", *dict.fromkeys(map(spelled, names))]
        return call_layout("PD_REGISTER_KERNEL(", items, ") {}")


@dataclass(frozen=True)
class Registered:
    """A class, and the part of a registration that names it."""

    kernel_class: Class
    registration: Registration

    def todo(self, reason: str) -> Todo:
        return self.kernel_class.source.todo(self.kernel_class.node.start_byte, reason)


def registered_classes(unit: Unit, registration: Registration) -> list[Registered]:
    if registration.obstacle:
        raise UnprovenError(registration.obstacle)
    found = []
    for name in dict.fromkeys(entry.class_name for entry in registration.entries):
        entries = [entry for entry in registration.entries if entry.class_name == name]
        own = replace(registration, entries=tuple(entries))
        classes = definitions_for([c for c in unit.classes(name, own.source) if c.members], own)
        if not classes:
            raise UnprovenError(f"no definition of the class {name} was found; give its file too")
        if len(classes) > 1:
            raise UnprovenError(f"{name} is specialised or defined twice; merge the definitions")
        found.append(Registered(classes[0], own))
    return found


def reachable_code(unit: Unit, classes: Sequence[Registered]) -> str:
    """The classes' text, and that of the functions to which they may hand their context."""
    texts = [each.kernel_class.source.text[slice(*each.kernel_class.span)] for each in classes]
    pending = [f for s in unit.legacy_sources for f in unit.outline(s).functions if _is_helper(f)]
    words = set(re.findall(r"\w+", "".join(texts)))
    while called := [f for f in pending if (f.scope or f.name) in words]:
        pending = [f for f in pending if f not in called]
        texts += [f.source.text[slice(*f.span)] for f in called]
        words.update(*(f.words for f in called))
    return "\n".join(texts)


def _is_helper(function: Function) -> bool:
    return function.context_index is not None and not (
        function.owner and function.owner.element_type
    )


def convert(
    helpers: Helpers, entry: Entry, registered: Registered, name: str
) -> tuple[Kernel, list[Todo]]:
    found = registered.kernel_class
    compute = next((m for m in found.members if m.name == "Compute" and m.body), None)
    if found.element_type is None:
        raise UnprovenError(
            f"{found.name} derives from the kernel class {class_name_in(found.bases)}; merge them"
        )
    if compute is None:
        raise UnprovenError(f"{found.name} does not define Compute inside the class; move it there")
    reason = (
        "a PHI kernel is a plain function and cannot hold this member; move it out of the class"
    )
    problems = [found.source.todo(span[0], reason) for span, own in other_members(found) if not own]
    instances = read_instances(found, registered.registration)
    make = inline_kernel if can_inline(found, instances) else forwarding_kernel
    text = make(helpers, compute, entry.binding, instances)
    twins = list(text.work.closure())
    problems += sorted({problem for twin in twins for problem in twin.problems})
    block = masked(text.block)
    if not problems and not any(
        re.search(rf"\b{s.name}\b", block) for s in entry.slots(Role.OUTPUT)
    ):
        raise UnprovenError("built for the CPU alone, its kernel writes no output")
    namespace = tuple(filter(None, found.namespace))
    return Kernel(name, namespace, text.render(name), instances.dtypes, twins), problems


def scaling_kernel(
    entry: Entry, terms: Mapping[Slot, tuple[Slot, str]], dtypes: Sequence[str]
) -> Kernel:
    """For a gradient maker that only scales an output's gradient: the source and the factor."""
    name = kernel_function_name(entry.name)
    parameters = [f"{with_namespace(s.cpp_type, 'phi::')} {s.name}" for s in entry.binding.slots]
    lines = [
        "template <typename T, typename Context>",
        call_layout(f"void {name}(", ["const Context& dev_ctx", *parameters], ") {"),
    ]
    for out, (x, factor) in terms.items():
        lines += [
            f"  if ({out.name} != nullptr) {{",
            f"    std::transform({x.name}.data<T>(), {x.name}.data<T>() + {x.name}.numel(),",
            f"                   dev_ctx.template Alloc<T>({out.name}),",
            f"                   [](T value) {{ return value * static_cast<T>({factor}); }});",
            "  }",
        ]
    return Kernel(name, ("paddle", "operators"), "\n".join([*lines, "}"]), dtypes)
