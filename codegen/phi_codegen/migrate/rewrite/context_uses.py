"""Every use that a function makes of its ExecutionContext."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from phi_codegen.diagnostics import quote
from phi_codegen.migrate.binding.cpp_types import canonical, spec_type_of
from phi_codegen.migrate.binding.values import Kind, Read
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.tokens import Tokens, squeeze

_READS = {
    "Input": Kind.INPUT,
    "MultiInput": Kind.INPUTS,
    "HasInput": Kind.HAS_INPUT,
    "HasInputs": Kind.HAS_INPUT,
    "Attr": Kind.ATTRIBUTE,
    "HasAttr": Kind.HAS_ATTRIBUTE,
    "Output": Kind.OUTPUT,
    "MultiOutput": Kind.OUTPUTS,
    "HasOutput": Kind.HAS_OUTPUT,
}
DENSE_TENSOR = re.compile(r"([\w:]*::)?(Dense|LoD)?Tensor")


@dataclass(frozen=True)
class Call:
    """`ctx.method<template_arguments>(arguments)`, from token `first` to token `last`."""

    first: int
    last: int
    span: Span
    method: str
    template_arguments: tuple[str, ...]
    arguments: tuple[tuple[int, int], ...]


@dataclass
class ContextUses:
    calls: list[Call] = field(default_factory=list)
    passed: list[int] = field(default_factory=list)  # the context as a whole argument
    other: list[int] = field(default_factory=list)


def find_uses(tokens: Tokens, mentions: list[int]) -> ContextUses:
    uses = ContextUses()
    for index in mentions:
        if uses.calls and uses.calls[-1].method == "Input" and index < uses.calls[-1].last:
            continue
        if call := member_call(tokens, index):
            uses.calls.append(_merge_null_test(tokens, call))
        elif tokens[index - 1].text in ("(", ",", "{") and tokens[index + 1].text in (
            ")",
            ",",
            "}",
        ):
            uses.passed.append(index)
        else:
            uses.other.append(index)
    return uses


def member_call(tokens: Tokens, index: int) -> Call | None:
    """The call of a member of the object that ends at `index`."""
    name = index + 2 + (tokens[index + 2].text == "template")
    has_template = tokens[name + 1].text == "<"
    opener = (tokens.angle_partner(name + 1) or 0) + 1 if has_template else name + 1
    if tokens[index + 1].text not in (".", "->") or tokens[opener].text != "(":
        return None
    last = tokens.partner.get(opener)
    if last is None:
        return None
    listed = tokens.arguments(name + 1) if has_template else []
    template = tuple(tokens.spelling(*item) for item in listed)
    arguments = tuple(tokens.arguments(opener))
    return Call(index, last, tokens.span(index, last), tokens[name].text, template, arguments)


def _merge_null_test(tokens: Tokens, test: Call) -> Call:
    """`ctx.HasInput("X") ? ctx.Input<T>("X") : nullptr` is just the Input call."""
    read = member_call(tokens, test.last + 2)
    if (
        test.method == "HasInput"
        and read is not None
        and read.method == "Input"
        and tokens[test.first - 1].text in ("=", "(", ",", "return")
        and tokens.texts(test.last + 1, test.last + 2) == ["?", tokens[test.first].text]
        and tokens.texts(read.last + 1, read.last + 2) == [":", "nullptr"]
        and [tokens.texts(*a) for a in test.arguments] == [tokens.texts(*a) for a in read.arguments]
    ):
        last = read.last + 2
        span = tokens.span(test.first, last)
        return Call(test.first, last, span, "Input", read.template_arguments, read.arguments)
    return test


def is_read(call: Call) -> bool:
    return call.method in _READS


def legacy_name(tokens: Tokens, call: Call) -> str:
    name = tokens.variable_name(*call.arguments[0]) if len(call.arguments) == 1 else None
    if name is None:
        raise UnprovenError(f"{call.method} takes a name that is not a literal; write the name out")
    return name


def read_of(tokens: Tokens, call: Call) -> Read:
    kind, name = _READS[call.method], legacy_name(tokens, call)
    written = "".join(call.template_arguments)
    if kind is Kind.ATTRIBUTE:
        if spec_type_of(written) is None:
            raise UnprovenError(f"{quote(name)} is read as {quote(written)}; write its plain type")
        return Read(kind, name, canonical(written))
    if not call.method.startswith("Has") and not DENSE_TENSOR.fullmatch(squeeze(written)):
        raise UnprovenError(
            f"{quote(name)} is read as {quote(written)}, which needs a kernel of its own"
        )
    return Read(kind, name)
