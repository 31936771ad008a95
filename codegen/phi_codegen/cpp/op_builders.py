"""`PD_BUILD_OP(name).Inputs(...)...`: a custom operator's registration, as it is written."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from phi_codegen.cpp.masking import SPELLED_LITERAL, literal_value, split_call, split_items
from phi_codegen.cpp.registrations import function_name
from phi_codegen.diagnostics import Location

# By the order of the derivative.
OP_MACROS = (b"PD_BUILD_OP", b"PD_BUILD_GRAD_OP", b"PD_BUILD_DOUBLE_GRAD_OP")
# A project's own wrapper, such as PD_BUILD_STATIC_OP, is read even if its header is not found.
ANY_OP_MACRO = re.compile(rb"PD_BUILD_(?:[A-Z\d]+_)*OP")
# What paddle::Grad and its like append to a name.
GRAD, VECTOR, OPTIONAL, NEW = "@GRAD", "@VECTOR", "@OPTIONAL", "@NEW"
KERNEL, SHAPE, DTYPE = "SetKernelFn", "SetInferShapeFn", "SetInferDtypeFn"

_SUFFIXES = {b"Grad": GRAD, b"Vec": VECTOR, b"Optional": OPTIONAL, b"New": NEW, b"string": ""}
_WRAPPERS = {KERNEL: b"PD_KERNEL", SHAPE: b"PD_INFER_SHAPE", DTYPE: b"PD_INFER_DTYPE"}
_WITHOUT_BEARING = ("SetInferSpmdFn", "SetTrt", "SetPythonOperator")
_METHOD = re.compile(rb"\s*\.\s*(\w+)\s*(?=\()")
_CALL = re.compile(rb"(?:::)?(?:\w+::)?(\w+)\((.*)\)")
_LIST = re.compile(rb"(?:(?:std::)?(?:vector|unordered_map)<[\w:,]*>)?(?:\{(.*)\}|\(\{(.*)\}\))")
_LITERALS = re.compile(rb"(?:%b)+" % SPELLED_LITERAL.pattern)
_MAX_ARGUMENT_BYTES = 65_536
_MAX_WRAPPERS = 8


class _UnreadableError(Exception):
    pass


@dataclass
class OpDeclaration:
    """What one chain of calls declares. Names carry Paddle's suffixes: `X@VECTOR@GRAD`."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    attrs: list[str] = field(default_factory=list)  # "axis: int"
    inplace: dict[str, str] = field(default_factory=dict)  # input -> output
    functions: dict[str, str] = field(default_factory=dict)  # by KERNEL, SHAPE and DTYPE
    methods: list[str] = field(default_factory=list)  # in the order of the calls
    unread: str | None = None  # the part that could not be read

    @property
    def plain_outputs(self) -> list[str]:
        """Those that are not written in place."""
        return [name for name in self.outputs if name not in self.inplace.values()]


@dataclass
class OpBuilder:
    macro: bytes
    name: str
    scope: tuple[str, ...]
    location: Location
    variants: list[OpDeclaration]  # one for each choice among the branches of an #if

    @property
    def order(self) -> int:
        """0 for an operator, 1 for its gradient and 2 for the gradient of that."""
        return (b"_GRAD_" in self.macro) + (b"_DOUBLE_GRAD_" in self.macro)

    @property
    def title(self) -> str:
        """Paddle's name for it."""
        return self.name + "_grad" * self.order


def read_builder(statement: bytes, scope: tuple[str, ...], location: Location) -> OpBuilder:
    """`statement` starts with the macro, has its literals spelled, and has no semicolon."""
    macro = statement.partition(b"(")[0]
    arguments, position = split_call(statement, len(macro)) or ([b""], len(statement))
    declaration = OpDeclaration()
    while (method := _METHOD.match(statement, position)) and (
        call := split_call(statement, method.end())
    ):
        name, position = method[1].decode(), call[1]
        declaration.methods.append(name)
        try:
            _read_call(declaration, name, b"".join(statement[method.end() : position].split()))
        except _UnreadableError:
            declaration.unread = declaration.unread or f".{name}(...)"
    if statement[position:].strip() or not declaration.methods or len(arguments) > 1:
        declaration.unread = declaration.unread or "the calls after its name"
    name = b"".join(arguments[0].split()).decode(errors="replace")
    return OpBuilder(macro.strip(), name, scope, location, [declaration])


def merge_builders(variants: list[list[OpBuilder]]) -> list[OpBuilder]:
    """What one statement registers, given what it does under each branch of an #if."""
    merged: dict[int, OpBuilder] = {}
    for builders in variants:
        for index, new in enumerate(builders):
            old = merged.setdefault(index, new)
            old.variants += [each for each in new.variants if each not in old.variants]
    return list(merged.values())


def _read_call(declaration: OpDeclaration, method: str, parentheses: bytes) -> None:
    argument = parentheses[1:-1]
    if len(argument) > _MAX_ARGUMENT_BYTES:
        raise _UnreadableError
    if method in ("Inputs", "Outputs", "Attrs"):
        setattr(declaration, method.lower(), [_string(item) for item in _items(argument)])
    elif method == "SetInplaceMap":
        pairs = [[_string(name) for name in _items(pair)] for pair in _items(argument)]
        if any(len(pair) != 2 for pair in pairs):
            raise _UnreadableError
        declaration.inplace = {pair[0]: pair[1] for pair in pairs}
    elif method in _WRAPPERS:
        call = _CALL.fullmatch(argument)
        function = call and call[1] == _WRAPPERS[method] and function_name(call[2])
        if not function:
            raise _UnreadableError
        declaration.functions[method] = function
    elif not method.startswith(_WITHOUT_BEARING):
        raise _UnreadableError


def _items(text: bytes) -> list[bytes]:
    match = _LIST.fullmatch(text)
    if match is None:
        raise _UnreadableError
    return split_items(match[1] or match[2] or b"")


def _string(text: bytes) -> str:
    suffixes = ""
    for _ in range(_MAX_WRAPPERS):
        if _LITERALS.fullmatch(text):
            value = "".join(map(literal_value, SPELLED_LITERAL.findall(text)))
            if "\\" in value or not value.isprintable():
                break
            return value + suffixes
        call = _CALL.fullmatch(text)
        if call is None or call[1] not in _SUFFIXES:
            break
        text, suffixes = call[2], _SUFFIXES[call[1]] + suffixes
    raise _UnreadableError
