"""The small languages inside an entry's values: argument lists, outputs, kernels and pairs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from phi_codegen.diagnostics import Location, did_you_mean, quote
from phi_codegen.spec.defaults import STRING_PATTERN, UnsafeDefaultError, parse_default
from phi_codegen.spec.entry import FieldError, identifier
from phi_codegen.spec.model import Argument, Forward, Output
from phi_codegen.spec.types import TENSOR_CLASSES, TYPES, SpecType
from phi_codegen.spec.yaml_nodes import Text

# `*+` and `(?>` give nothing back, which would take time quadratic in a value's length.
# `<` is no bracket here: `(2 << 12) - 1` is a default.
_PUNCTUATION = re.compile(rf'{STRING_PATTERN}|[(){{}}\[\],"]', re.DOTALL)
_CLOSER = {"(": ")", "{": "}", "[": "]"}
_ARGUMENT = re.compile(
    r"(?P<type>[^\s(\[=]+(?:\s*\([^()]*\))?(?:\s*\[\s*\])?)\s*(?P<name>(?<=[\s)\]])[^\s=]+)"
    r"\s*(?:=\s*(?P<default>.*))?",
    re.DOTALL,
)
_OUTPUT = re.compile(
    r"(?P<type>\w+(?:\s*\[\s*\])?)\s*(?:\(\s*+(?P<name>[^()@\s]*)(?:@(?P<class>\w+))?\s*\)\s*)?"
    r"(?:\{(?P<size>[^{}]*)\})?"
)
_KERNEL = re.compile(
    r"[\s,]*(?P<name>[^\s,{}]+)\s*(?:\{(?>(?P<inputs>[^{}]*?)->)(?P<outputs>[^{}]*)\})?"
)
_PAIR = re.compile(r"[\s,()]*(?P<left>\w+)\s*->\s*(?P<right>\w+)[\s,()]*")
_FORWARD = re.compile(r"\s*(?P<name>[^\s(]+)\s*\((?P<args>.*)\)\s*->(?P<outputs>.*)", re.DOTALL)

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class KernelMention:
    name: str
    input_tags: tuple[str, ...] | None
    output_tags: tuple[str, ...] | None
    location: Location


def split_list(text: Text, span: Span) -> Iterator[tuple[str, int]]:
    """The items between top-level commas, stripped, each with its offset."""
    start, end = span
    source = text.value
    cuts = [start - 1]
    brackets: list[re.Match[str]] = []
    for match in _PUNCTUATION.finditer(source, start, end):
        mark = match[0]
        if mark in _CLOSER:
            brackets.append(match)
        elif mark == "," and not brackets:
            cuts.append(match.start())
        elif mark == '"' or (
            mark in ")}]" and (not brackets or _CLOSER[brackets.pop()[0]] != mark)
        ):
            brackets = [match]
            break
    if brackets:
        mark, offset = brackets[-1][0], brackets[-1].start()
        raise FieldError(text.locate(mark, offset), "syntax", f"{mark} has no partner; add it")
    for left, right in zip(cuts, [*cuts[1:], end], strict=True):
        item = source[left + 1 : right]
        if item.strip():
            yield item.strip(), right - len(item.lstrip())


def parse_type(spelling: str, location: Location) -> SpecType:
    spec_type = TYPES.get(spelling) or TYPES.get("".join(spelling.split()))
    if spec_type is None:
        advice = did_you_mean(spelling, TYPES, "use a type such as Tensor, int, float[] or str")
        raise FieldError(location, "unknown-type", f"unknown type {quote(spelling)}; {advice}")
    return spec_type


def parse_argument(text: Text, item: str, offset: int) -> Argument:
    match = _ARGUMENT.fullmatch(item)
    if match is None:
        message = (
            f"cannot read {quote(item)}; "
            "write 'TYPE name' or 'TYPE name=default', with commas between"
        )
        raise FieldError(text.locate(item.split()[0], offset), "syntax", message)
    spec_type = TYPES.get(match["type"]) or parse_type(
        match["type"], text.locate(match["type"], offset)
    )
    location = text.locate(match["name"], offset + match.start("name"))
    name = identifier(match["name"], location)
    try:
        default = None if match["default"] is None else parse_default(match["default"], spec_type)
    except UnsafeDefaultError as error:
        raise FieldError(location, "bad-default", f"{name}: {error}") from None
    return Argument(name, spec_type, default, False, location)


def parse_argument_list(text: Text, span: Span) -> tuple[Argument, ...]:
    arguments, errors = [], []
    for item, offset in split_list(text, span):
        try:
            arguments.append(parse_argument(text, item, offset))
        except FieldError as error:
            errors.append(error)
    if errors:
        raise ExceptionGroup("arguments", errors)
    return tuple(arguments)


def parse_args(text: Text) -> tuple[Argument, ...]:
    stripped = text.value.strip()
    if not (stripped.startswith("(") and stripped.endswith(")")):
        message = "the arguments are not in parentheses; write '(Tensor x, int axis=-1)'"
        raise FieldError(text.location, "syntax", message)
    return parse_argument_list(text, (text.value.index("(") + 1, text.value.rindex(")")))


def parse_outputs(text: Text, span: Span | None = None) -> tuple[Output, ...]:
    outputs = []
    for item, offset in split_list(text, span or (0, len(text.value))):
        match = _OUTPUT.fullmatch(item)
        location = text.locate(item.split()[0], offset)
        if match is None:
            message = f"cannot read {quote(item)}; write 'Tensor(name)' or 'Tensor[](name){{size}}'"
            raise FieldError(location, "syntax", message)
        spec_type = parse_type(match["type"], location)
        if not spec_type.is_tensor:
            message = f"an output cannot be {spec_type}; use Tensor or Tensor[]"
            raise FieldError(location, "unknown-type", message)
        if match["name"]:
            location = text.locate(match["name"], offset + match.start("name"))
        if match["class"] and match["class"] not in TENSOR_CLASSES.values():
            advice = did_you_mean(match["class"], TENSOR_CLASSES.values(), "remove it")
            raise FieldError(
                location, "unknown-type", f"unknown class {quote(match['class'])}; {advice}"
            )
        name = identifier(match["name"] or "out", location)
        size = (match["size"] or "").strip() or None
        outputs.append(Output(name, spec_type, size, match["class"], False, False, location))
    return tuple(outputs)


def parse_forward(text: Text) -> Forward:
    match = _FORWARD.fullmatch(text.value)
    if match is None:
        message = "cannot read it; write 'name (Tensor x, int axis) -> Tensor(out)'"
        raise FieldError(text.location, "syntax", message)
    return Forward(
        identifier(match["name"], text.location),
        parse_argument_list(text, match.span("args")),
        parse_outputs(text, match.span("outputs")),
        text.location,
    )


def _scan(pattern: re.Pattern[str], text: Text, example: str) -> Iterator[re.Match[str]]:
    position, end = 0, len(text.value.rstrip(", \n"))
    while position < end:
        match = pattern.match(text.value, position)
        if match is None:
            rest = text.value[position:].strip()
            location = text.locate(rest[:1], text.value.index(rest, position))
            raise FieldError(location, "syntax", f"cannot read {quote(rest)}; write '{example}'")
        yield match
        position = match.end()


def parse_kernels(text: Text) -> tuple[KernelMention, ...]:
    def tags(listed: str | None) -> tuple[str, ...] | None:
        if listed is None:
            return None
        found = tuple(listed.replace(",", " ").split())
        for tag in found:
            if tag not in TENSOR_CLASSES:
                advice = did_you_mean(tag, TENSOR_CLASSES, "use " + ", ".join(TENSOR_CLASSES))
                raise FieldError(
                    text.locate(tag), "unknown-type", f"unknown tag {quote(tag)}; {advice}"
                )
        return found

    mentions = []
    for match in _scan(_KERNEL, text, "name {dense, selected_rows -> dense}"):
        location = text.locate(match["name"], match.start("name"))
        name = identifier(match["name"], location)
        mentions.append(
            KernelMention(name, tags(match["inputs"]), tags(match["outputs"]), location)
        )
    return tuple(mentions)


def parse_pairs(text: Text) -> tuple[tuple[tuple[str, Location], ...], ...]:
    """`(a -> b), (c -> d)` and `(a -> b, c -> d)`."""
    return tuple(
        tuple(
            (match[side], text.locate(match[side], match.start(side))) for side in ("left", "right")
        )
        for match in _scan(_PAIR, text, "(x -> out)")
    )
