"""Finds the PHI kernels that a legacy operator becomes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from phi_codegen.diagnostics import Location
from phi_codegen.migrate.backends import ONEDNN, Backend
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding, Key, Slot
from phi_codegen.migrate.binding.names import pair_in_order, same_spelling, snake_case
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.arg_mappings import ArgMapping, ArgMappings, Route
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.gradients import GRAD, possible_inputs
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.text.source import readable
from phi_codegen.spec import (
    TYPES,
    Default,
    Extra,
    Kernel,
    Namespace,
    OpCompat,
    Operator,
    Role,
    Specs,
)
from phi_codegen.spec.defaults import UnsafeDefaultError, parse_default
from phi_codegen.spec.types import SpecType, cpp_input

_NOWHERE = Location("")
_SET_ATTRIBUTE = re.compile(r'\bSetAttr\(\s*"(\w+)"')
_OF_EVERY_OPERATOR = frozenset(
    {"op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr"}
)


def forward_name(op: str) -> str:
    return re.sub(r"(_grad)+$", "", op)


class Binder:
    def __init__(self, specs: Specs, corpus: Corpus) -> None:
        self.specs = specs
        self.makers = OpMakers(corpus)
        self._mappings = ArgMappings(corpus)
        self._attached = _OF_EVERY_OPERATOR.union(
            *(_SET_ATTRIBUTE.findall(s.text) for s in corpus.sources if "SetAttr(" in s.text)
        )
        self._compat: dict[str, list[OpCompat]] = {}
        self._new_names: dict[str, str] = {}
        for entry in specs.compat:
            for new, old in ((entry.name, entry.legacy_name), *entry.backward.items()):
                self._compat.setdefault(old, []).append(entry)
                self._new_names[old] = new
        self._new_names.update(self._mappings.base_names)
        self._claimed = {new: old for old, new in self._new_names.items() if new != old}

    def successor(self, op: str) -> str | None:
        """The operator that took this one's name in PHI, as matmul_v2 took `matmul`."""
        is_renamed = self._new_names.get(op, op) != op
        return None if is_renamed or self._mappings.has(op) else self._claimed.get(op)

    def is_specified(self, op: str) -> bool:
        return bool(self._spec_kernel(self._new_names.get(op, op)) or self._renamed_operator(op))

    def is_mapped(self, op: str) -> bool:
        """Whether Paddle already sends the operator to some PHI kernel."""
        return self._mappings.has(op) or op in self._mappings.base_names

    def entry_without_kernel(self, op: str) -> str | None:
        """Where `bind` finds nothing, the entry that a draft would clash with."""
        entry = self.specs.operator(self._new_names.get(op, op))
        return entry.name if entry else None

    def bind(self, op: str, backend: Backend) -> list[Binding]:
        """The kernels for `op`, the main one first; none if the specs lack the operator."""
        if self.successor(op):
            return []
        name = self._new_names.get(op, op)
        try:
            mapping = self._mappings.of(op)
        except UnprovenError:
            if self._spec_kernel(name) or self._renamed_operator(op):
                raise
            return []
        if mapping is None or not any(map(self._spec_kernel, mapping.routes)):
            found = self._spec_kernel(name) or self._renamed_operator(op)
            if found is None:
                return []
            bound = [self._from_spec(op, backend, *found, None, None)]
            bound[0].is_reached = not (mapping and mapping.routes)
        else:
            routes = sorted(mapping.routes.values(), key=lambda route: route.kernel != name)
            bound = [
                self._from_spec(op, backend, *found, mapping, route)
                for route in routes
                if (found := self._spec_kernel(route.kernel))
            ]
        named = {binding.kernel for binding in bound}
        for route in mapping.routes.values() if mapping else ():
            if mapping and route.kernel not in named:
                bound.append(self._from_route(bound[0], mapping, route))
        return bound

    def _spec_kernel(self, name: str) -> tuple[Operator, Kernel] | None:
        uses = self.specs.kernels.get(name, ())
        return next((use for use in uses if use[0].namespace is Namespace.DENSE), None)

    def _renamed_operator(self, op: str) -> tuple[Operator, Kernel] | None:
        """Without a renaming, an entry of the same name with another kernel is another operator."""
        name = self._new_names.get(op, op)
        found = (
            (self.specs.operator(name) or self.specs.operator(name + "_")) if name != op else None
        )
        return (found, found.kernels[0]) if found and found.kernels else None

    def _from_spec(
        self,
        op: str,
        backend: Backend,
        operator: Operator,
        kernel: Kernel,
        mapping: ArgMapping | None,
        route: Route | None,
    ) -> Binding:
        declared = self.makers.of(forward_name(op))
        binding = Binding(op, kernel.name, backend, slots_of(kernel), operator.name)
        binding.is_drafted = operator.file.endswith("/drafted.yaml")  # by an earlier run
        binding.extras = self._extras(op, operator, declared)
        binding.declared = frozenset((d.role, d.name) for d in declared if "AsExtra" not in d.marks)
        if declared and backend is not ONEDNN:  # Graph passes attach others for oneDNN.
            binding.attributes = self._attached.union(d.name for d in declared)
            binding.inputs = possible_inputs(op, self.makers)
        compat = [*self._compat.get(op, ()), *self.specs.compat_of(operator.name)]
        renamed = dict(_renamings(compat, is_backward=operator.is_backward))
        if mapping and route:
            _follow_route(binding, mapping, route, renamed)
        elif operator.is_backward:
            self._follow_forward(binding, operator)
        else:
            for role in Role:
                ordinary = [d for d in declared if d.role is role and "AsExtra" not in d.marks]
                ordinary = [d for d in ordinary if d.name not in binding.extras]
                listed = tuple((d.name,) for d in ordinary)
                pair_in_order(binding, role, listed, (), renamed, ordinary)
        for (role, old), new in renamed.items():
            slot = same_spelling(new, (slot for slot in binding.slots if slot.role is role))
            if slot and slot not in binding.names.values():
                binding.names.setdefault((role, old), slot)
        for attribute in (each for entry in compat for each in entry.tensor_attributes):
            slot = same_spelling(attribute.name, binding.slots)
            for carrier in (attribute.tensor_name, attribute.tensors_name):
                if slot and carrier and slot.type.cpp_value in ("Scalar", "IntArray"):
                    binding.carriers.setdefault(carrier, slot)
        return binding

    def _follow_forward(self, binding: Binding, operator: Operator) -> None:
        """A gradient without a mapping of its own uses the names of its forward operator."""
        if binding.op != forward_name(binding.op) + "_grad" or operator.forward is None:
            return
        # The gradient's entry may spell its forward operator's arguments in its own way.
        original, quoted = self.specs.operator(operator.forward.name), operator.forward.args
        is_aligned = original and [a.type for a in original.args] == [a.type for a in quoted]
        pairs = zip(original.args, quoted, strict=True) if original and is_aligned else ()
        respelled = {
            old.name: new.name for old, new in pairs if old.name not in (a.name for a in quoted)
        }
        for forward in self.bind(forward_name(binding.op), binding.backend)[:1]:
            names = {
                slot.name: slot
                for slot in forward.slots
                if slot.name in respelled and not slot.type.is_tensor
            }
            names |= {old: slot for (_, old), slot in forward.names.items()}
            for old, slot in names.items():
                name = respelled.get(slot.name, slot.name)
                for own in binding.slots:
                    if own.name == name and own.type.is_tensor == slot.type.is_tensor:
                        binding.names[own.role, old] = own
                    elif own.name == name + "_grad":
                        binding.names[own.role, old + GRAD] = own

    def _from_route(self, main: Binding, mapping: ArgMapping, route: Route) -> Binding:
        """A kernel such as add_raw, which the mapping names and the specs do not."""
        forward = self.makers.of(forward_name(main.op))
        declared = {d.name: d.type for d in forward if d.role is Role.ATTRIBUTE}
        plain = {
            name
            for d in forward
            if d.role is not Role.ATTRIBUTE and not d.marks & {"AsDuplicable", "AsDispensable"}
            for name in (d.name, d.name + GRAD)
        }
        extras = {
            e.name: e.type.cpp_value for entry in self.specs.compat for e in entry.extra_attrs
        }
        types = {**extras, **mapping.attribute_types, **declared}
        slots = tuple(
            _route_slot(main, mapping, route, role, choices, types, plain)
            for role in Role
            for choices in route.slots[role]
        )
        binding = Binding(main.op, route.kernel, main.backend, slots)
        binding.extras, binding.declared = main.extras, main.declared
        binding.attributes, binding.inputs = main.attributes, main.inputs
        renamed = {
            (role, name): slot.name
            for slot, (role, choices) in zip(
                slots, ((r, c) for r in Role for c in route.slots[r]), strict=True
            )
            for name in choices
        }
        _follow_route(binding, mapping, route, renamed)
        return binding

    def _extras(
        self, op: str, operator: Operator, declared: tuple[Declared, ...]
    ) -> dict[str, Extra]:
        compat = [*self._compat.get(op, ()), *self._compat.get(forward_name(op), ())]
        found = [*self.specs.extras_of(operator), *(e for c in compat for e in c.extra_attrs)]
        found += [Extra(n, TYPES["Tensor"], None, _NOWHERE) for c in compat for n in c.extra_inputs]
        found += declared_extras(declared)
        return {name: extra for extra in reversed(found) for name in (extra.name, *extra.aliases)}


def declared_extras(declared: tuple[Declared, ...]) -> Iterator[Extra]:
    for each in declared:
        spec_type = TYPES["Tensor"] if each.role is Role.INPUT else spec_type_of(each.type)
        if "AsExtra" in each.marks and spec_type:
            yield Extra(each.name, spec_type, _default_of(each, spec_type), _NOWHERE)


def _default_of(declared: Declared, spec_type: SpecType) -> Default | None:
    if declared.default is None:
        return None
    try:
        return parse_default(readable(declared.default), spec_type)
    except UnsafeDefaultError:
        return Default(declared.default, None)  # It is the user's own C++, and goes back as such.


def slots_of(kernel: Kernel) -> tuple[Slot, ...]:
    return tuple(
        Slot(p.name, p.type, p.role, p.source.type, p.source.optional and p.role is Role.INPUT)
        for p in kernel.params
    )


def _follow_route(
    binding: Binding, mapping: ArgMapping, route: Route, renamed: dict[Key, str]
) -> None:
    binding.facts = route.facts
    for role in Role:
        pair_in_order(binding, role, route.slots[role], mapping.tested_inputs, renamed)


def _route_slot(
    main: Binding,
    mapping: ArgMapping,
    route: Route,
    role: Role,
    choices: tuple[str, ...],
    types: dict[str, str],
    plain: set[str],
) -> Slot:
    """`types` are the attributes', and `plain` the names that stand for exactly one tensor."""
    for name in choices:
        if slot := main.names.get((role, name)):
            if (
                role is Role.INPUT
                and name in mapping.tested_inputs
                and route.facts.get(("input", name)) != "true"
            ):
                cpp_type = cpp_input("DenseTensor", is_list=slot.type.is_list, optional=True)
                return replace(slot, cpp_type=cpp_type, optional=True)
            return slot
    name = choices[0]
    if role is Role.OUTPUT:
        return Slot(snake_case(name), "DenseTensor*", role, TYPES["Tensor"])
    if role is Role.INPUT and len(choices) == 1 and name in plain:
        return Slot(snake_case(name), "const DenseTensor&", role, TYPES["Tensor"])
    attributes = [each for each in choices if each not in mapping.tested_inputs] or [name]
    name = attributes[0]
    spec_type = spec_type_of(types.get(name, "")) if role is Role.ATTRIBUTE else None
    if spec_type and len(attributes) < len(choices):  # A tensor can take the attribute's place.
        spec_type = TYPES["IntArray" if spec_type.is_list else "Scalar"]
    if spec_type is None or len(attributes) > 1:
        raise UnprovenError(
            f"some calls of {main.op} go to the kernel {route.kernel}, which the specs lack, and "
            f"nothing gives the type of its '{name}'; add that kernel to the specs"
        )
    return Slot(name, spec_type.cpp_parameter, role, spec_type)


def _renamings(compat: list[OpCompat], *, is_backward: bool) -> Iterator[tuple[Key, str]]:
    for entry in compat:
        yield from (((Role.ATTRIBUTE, old), new) for new, old in entry.attrs.items())
        for role, names in ((Role.INPUT, entry.inputs), (Role.OUTPUT, entry.outputs)):
            for new, old in names.items():
                yield (Role.INPUT if is_backward else role, old), new
                if is_backward:
                    grad_role = Role.OUTPUT if role is Role.INPUT else Role.INPUT
                    yield (grad_role, old + GRAD), new + "_grad"
