"""What a kernel does to an output, followed into its helpers.

InferShape gave no dtypes and did not bind the kernel to its shapes, and InferMeta does both. A
wrong answer here makes the call an error, never a wrong result: the runtime checks outputs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from phi_codegen.migrate.legacy.outline import Function, read_outline
from phi_codegen.migrate.rewrite.callees import class_name_in
from phi_codegen.migrate.rewrite.context_uses import member_call
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.text.source import Source, to_bytes
from phi_codegen.migrate.text.tokens import squeeze

VISITED = "visited"  # the dtype that VisitDataType was given
DTYPES = {
    **{"bool": "BOOL", "int": "INT32", "float": "FLOAT32", "double": "FLOAT64"},
    **{f"{name}_t": name.upper() for name in ("uint8", "int8", "int16", "int32", "int64")},
    **{name: name.upper() for name in ("float16", "bfloat16")},
}
Types = Mapping[str, str]  # the arguments of a template


@dataclass
class OutputUse:
    types: list[str] = field(default_factory=list)  # as it is allocated, in order
    is_shape_read: bool = False  # before any resizing
    is_resized: bool = False
    is_resized_by_data: bool = False  # or by something that could not be followed


class OutputUses:
    def __init__(self, code: str, dtype_attributes: Sequence[str]) -> None:
        self._functions = [
            f for f in read_outline(Source(Path(), to_bytes(code))).functions if f.body
        ]
        self._attributes = set(dtype_attributes)
        self._use = OutputUse()
        self._seen: set[tuple[Function, str]] = set()

    def of(self, kernel: str, output: str) -> OutputUse:
        self._use, self._seen = OutputUse(), set()
        for function in self._functions:
            if function.name.startswith(kernel) and function.owner is None:
                self._follow(function, output, {}, is_kernel=True)
        return self._use

    def _follow(
        self, function: Function, name: str, types: Types, *, is_kernel: bool = False
    ) -> None:
        if (function, name) in self._seen:
            return
        self._seen.add((function, name))
        scopes, tokens, aliases = Scopes(function), function.tokens, {name}
        aliased = re.findall(
            r"using (\w+) = ([\w:]+);", function.source.masked[slice(*function.span)]
        )
        visited = {p.name: VISITED for p in function.template if function.name == "apply"}
        types = {**types, **visited, **dict(aliased)}
        for index in range(tokens.at(function.parameter_list[1]), len(tokens)):
            if tokens[index].text not in aliases or not tokens.is_plain_name(index):
                continue
            first = index - (tokens[index - 1].text in ("*", "&"))
            last = tokens.partner.get(index + 1, index) if tokens[index + 1].text == "[" else index
            if call := member_call(tokens, last):
                has_dims = call.method == "mutable_data" and len(call.arguments) > 1
                if call.method == "Resize" or (has_dims and call.template_arguments):
                    self._resize(is_kernel and _is_from_shapes(scopes, *call.arguments[0]))
                if call.method in ("mutable_data", "dims", "numel"):
                    self._use.is_shape_read |= not self._use.is_resized
                if call.method == "mutable_data":
                    self._allocate(scopes, call.template_arguments, call.arguments, types)
                elif call.method == "Resize":
                    self._pass(scopes, first, types)
            elif tokens[first - 1].text in ("=", ":") and tokens[last + 1].text in (";", ")"):
                aliases.add(tokens[first - 2].text)
            elif tokens[first - 1].text in ("(", ",", "{"):
                self._pass(scopes, first, types)

    def _resize(self, is_from_shapes: bool) -> None:
        self._use.is_resized = True
        self._use.is_resized_by_data |= not is_from_shapes

    def _allocate(
        self,
        scopes: Scopes,
        written: Sequence[str],
        arguments: Sequence[tuple[int, int]],
        types: Types,
    ) -> None:
        if written:
            self._use.types.append(_resolved(written[0], types))
        elif self._attributes and len(arguments) > 1:
            self._use.types.append(VISITED)

    def _pass(self, scopes: Scopes, index: int, types: Types) -> None:
        tokens, function = scopes.tokens, scopes.function
        opener = tokens.enclosing[index]
        callee, arguments = tokens.name_before(opener), tokens.arguments(opener)
        position = next((n for n, (first, _) in enumerate(arguments) if first == index), None)
        if callee is None or position is None or tokens[opener].text == "[":
            return
        name = tokens[callee].text
        listed = tokens.arguments(callee + 1) if callee + 1 < opener else []
        written = [tokens.spelling(*item) for item in listed]
        assert function.body is not None
        if tokens[index].start < function.body.start_byte and function.owner:
            for member in function.owner.members:
                if member.body and not member.is_constructor:
                    self._follow(member, name, types)
        elif name in ("Alloc", "HostAlloc"):
            self._use.is_shape_read |= not self._use.is_resized
            self._allocate(scopes, written, arguments, types)
        elif name == "TensorFromVector":
            self._resize(False)
            local = scopes.local_at(arguments[0][0])
            self._use.types += [
                _resolved(t, types) for t in re.findall("<(.*)>", local.type if local else "")
            ]
        elif callees := list(self._callees(scopes, callee, written, types)):
            for each, passed in callees:
                if position < len(each.parameters) and (own := each.parameters[position].name):
                    self._follow(each, own, passed)
        elif name.endswith("Kernel") and position == len(arguments) - 1:
            # One of Paddle's, which allocates its last argument.
            takes_dtype = self._attributes & set(tokens.texts(opener, index))
            self._use.types += (
                [VISITED] if takes_dtype else [_resolved(t, types) for t in written[:1]]
            )

    def _callees(
        self, scopes: Scopes, callee: int, written: list[str], types: Types
    ) -> Iterator[tuple[Function, Types]]:
        tokens, name, scope = scopes.tokens, scopes.tokens[callee].text, None
        local, declared_as = scopes.local_at(callee), tokens.name_before(callee)
        is_call = tokens[callee - 1].text in (";", "{", "}", ")", "else", "return")
        if is_call and local:
            name, scope = (
                "operator()",
                class_name_in(_resolved(local.type.partition("<")[0], types)),
            )
            written = "".join(re.findall("(?s)<(.*)>", local.type)).split(",")
        elif not is_call and declared_as is not None and tokens[declared_as].text != "template":
            name = tokens[declared_as].text
            written = [tokens.spelling(*item) for item in tokens.arguments(declared_as + 1)]
        for function in self._functions:
            if function.name == name and scope in (None, function.scope):
                template = function.owner.template if function.owner else function.template
                pairs = zip(template, written, strict=False)
                yield (
                    function,
                    {parameter.name: _resolved(value, types) for parameter, value in pairs},
                )


def _resolved(written: str, types: Types) -> str:
    name = squeeze(written).rpartition("::")[2]
    return types.get(name, name)


def _is_from_shapes(scopes: Scopes, first: int, last: int) -> bool:
    """Whether an expression in a kernel depends on its attributes and shapes alone."""
    tokens = scopes.tokens
    for index in range(first, last + 1):
        if tokens[index].text == "data":
            return False
        local = scopes.local_at(index) if tokens.is_plain_name(index) else None
        if local is None or tokens[index + 1].text == "->":
            continue
        is_changed = any(
            scopes.is_reassigned(use)
            or (tokens[use + 1].text in ".[" and not scopes.is_only_read(use))
            for use in scopes.uses(local)
        )
        if local.value is None or is_changed or local.value.end_byte > tokens[index].start:
            return False
        if not _is_from_shapes(
            scopes, tokens.at(local.value.start_byte), tokens.at(local.value.end_byte) - 1
        ):
            return False
    return True
