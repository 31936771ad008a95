"""What changed for kernel authors between two references."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from phi_codegen.diagnostics import Location
from phi_codegen.drift.alignment import Kind, align
from phi_codegen.drift.reference import Reference, Signature, loose_name
from phi_codegen.spec import Argument, Default, Specs


@dataclass(frozen=True, slots=True)
class Change:
    kernel: str
    code: str
    breaking: bool  # a kernel that was right before is wrong now
    message: str
    location: Location


def signature_changes(old: Reference, new: Reference) -> Iterator[Change]:
    # Specs and headers cover different kernels, so between the two an absence means nothing.
    same_kind = old.from_headers == new.from_headers
    new_by_loose_name = {loose_name(name): signatures for name, signatures in new.kernels.items()}
    names = new.kernels if old.from_headers and not same_kind else old.kernels
    for name in names:
        before = old.find(name)
        after = new_by_loose_name.get(loose_name(name), ()) if new.from_headers else new.find(name)
        if before and after:
            yield from _parameter_changes(name, before[0], after[0])
        elif same_kind:
            yield Change(name, "kernel-removed", True, "kernel removed", before[0].location)
    for name, signatures in new.kernels.items():
        if same_kind and not old.find(name):
            message = f"new kernel ({', '.join(map(str, signatures[0].params))})"
            yield Change(name, "kernel-added", False, message, signatures[0].location)


def _parameter_changes(kernel: str, old: Signature, new: Signature) -> Iterator[Change]:
    for difference in align(old.params, new.params).differences:
        before = None if difference.actual is None else old.params[difference.actual]
        after = None if difference.expected is None else new.params[difference.expected]
        place = (
            f"after '{new.params[difference.expected - 1].name}'"
            if difference.expected
            else "after the context"
        )
        code = f"parameter-{difference.kind}"
        if before is None:
            code, message = "parameter-added", f"'{after}' added {place}"
        elif after is None:
            fate = (
                "is now an extra, to be read from the context"
                if before.name in new.extras
                else "removed"
            )
            code, message = "parameter-removed", f"'{before}' {fate}"
        elif difference.kind is Kind.MOVED:
            message = f"'{after}' moved, and now stands {place}"
        elif difference.kind is Kind.RETYPED:
            message = f"'{before}' is now '{after}'"
        else:
            message = f"'{before.name}' renamed to '{after.name}'"
        yield Change(kernel, code, difference.kind is not Kind.RENAMED, message, new.location)


def value_changes(old: Specs, new: Specs) -> Iterator[Change]:
    """Defaults and extras: they change what a kernel is given, though not its signature."""
    for name in old.kernels.keys() & new.kernels.keys():
        (old_op, old_kernel), (new_op, new_kernel) = old.kernels[name][0], new.kernels[name][0]
        defaults = {
            param.name: param.source.default
            for param in old_kernel.params
            if isinstance(param.source, Argument)
        }
        for param in new_kernel.params:
            if isinstance(param.source, Argument) and (
                message := _default_change(
                    param.name, defaults.get(param.name), param.source.default
                )
            ):
                yield Change(name, "default-changed", False, message, param.source.location)
        before = {extra.name: extra for extra in old.extras_of(old_op)}
        after = {extra.name: extra for extra in new.extras_of(new_op)}
        for code, names in (
            ("extra-removed", before.keys() - after.keys()),
            ("extra-added", after.keys() - before.keys()),
        ):
            if names:
                message = f"extras {code.removeprefix('extra-')}: {', '.join(sorted(names))}"
                yield Change(name, code, False, message, new_op.location)
        for extra in (extra for extra in after.values() if extra.name in before):
            earlier = before[extra.name]
            if earlier.type.cpp_value != extra.type.cpp_value:
                message = f"extra '{earlier.type} {extra.name}' is now {extra.type}"
                yield Change(name, "extra-retyped", True, message, extra.location)
            elif message_text := _default_change(extra.name, earlier.default, extra.default):
                yield Change(name, "default-changed", False, message_text, extra.location)


def _default_change(name: str, old: Default | None, new: Default | None) -> str | None:
    if old is None or new is None:
        return None
    if old.value == new.value and (old.value is not None or _bare(old.text) == _bare(new.text)):
        return None
    return f"the default of '{name}' was {old.text} and is now {new.text}"


def _bare(expression: str) -> str:
    """A constant that only moved to another namespace is the same constant."""
    return "".join(expression.split()).rpartition("::")[2]
