"""What a gradient maker hands to the gradient operator."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.legacy.outline import Function
from phi_codegen.migrate.text.tokens import Tokens
from phi_codegen.spec import Role

GRAD = "@GRAD"
_GETTERS = {
    "Input": (Role.INPUT, False),
    "Output": (Role.OUTPUT, False),
    "InputGrad": (Role.INPUT, True),
    "OutputGrad": (Role.OUTPUT, True),
}
_SETTERS = {"SetInput": Role.INPUT, "SetOutput": Role.OUTPUT}


@dataclass(frozen=True)
class Handed:
    """One tensor of the gradient operator: a tensor of the forward one, or the gradient of that."""

    role: Role
    name: str
    origin: Declared
    is_gradient: bool
    is_conditional: bool = False


@dataclass(frozen=True)
class Gradient:
    op: str
    tensors: tuple[Handed, ...]
    attributes: frozenset[str] | None  # None: all of the forward operator's
    inputs: frozenset[str] | None = None  # every name given to SetInput, if all are literals


def gradient_of(op: str, makers: OpMakers) -> Gradient | None:
    """None if the operator is known to have no gradient."""
    listed = [entry.class_name for entry in makers.listed(op)]
    for name in listed[1:] if "DefaultGradOpMaker" not in listed else ():
        if (apply := makers.member(op, name, "Apply")) and "SetType" in apply.words:
            return _read_maker(op, apply, makers.of(op))
    is_implied = "EmptyGradOpMaker" not in listed and makers.listed(op + "_grad")
    is_default = is_implied or "DefaultGradOpMaker" in listed
    return default_gradient(op, makers.of(op)) if is_default else None


def forward_of(op: str, makers: OpMakers) -> str | None:
    """The operator whose gradient maker makes `op`."""
    likely = [op.removesuffix("_grad")] if op.endswith("_grad") else []
    for forward in (*likely, *makers.registered_beside(op)):
        gradient = gradient_of(forward, makers)
        if gradient and gradient.op == op and makers.of(forward):
            return forward
    return None


def possible_inputs(op: str, makers: OpMakers) -> frozenset[str] | None:
    """All that the gradient `op` can be handed; None unless one maker names each by a literal."""
    forward = op.removesuffix("_grad")
    gradient = gradient_of(forward, makers) if forward != op else None
    if gradient is None or gradient.op != op or is_shared(gradient, forward, makers):
        return None
    return gradient.inputs


def is_shared(gradient: Gradient, forward: str, makers: OpMakers) -> bool:
    """Whether another operator has the same gradient operator, and may hand it other things."""
    others = (gradient_of(op, makers) for op in makers.registered_beside(forward) if op != forward)
    return any(other and other.op == gradient.op for other in others)


def default_gradient(op: str, declared: Sequence[Declared]) -> Gradient:
    """All that a gradient could use, which is what DefaultGradOpMaker hands over."""
    inputs, _, outputs = ([d for d in declared if d.role is role] for role in Role)
    results = [d for d in outputs if not d.marks & {"AsIntermediate", "AsExtra"}]
    tensors = (
        *(Handed(Role.INPUT, d.name, d, is_gradient=False) for d in (*inputs, *outputs)),
        *(Handed(Role.INPUT, d.name + GRAD, d, is_gradient=True) for d in results),
        *(Handed(Role.OUTPUT, d.name + GRAD, d, is_gradient=True) for d in inputs),
    )
    return Gradient(op + "_grad", tensors, None)


def _read_maker(op: str, apply: Function, declared: Sequence[Declared]) -> Gradient | None:
    tokens, name = apply.tokens, None
    tensors: dict[tuple[Role, str], Handed] = {}
    attributes: set[str] = set()
    inputs: list[str | None] = []
    for index, arguments in _calls(tokens):
        method = tokens[index].text
        first = tokens.variable_name(*arguments[0])
        if method == "SetInput":
            inputs.append(first)
        if method == "SetType":
            suffix = re.fullmatch(
                r'(?:this->)?ForwardOpType\(\)\+"(\w+)"', "".join(tokens.texts(*arguments[0]))
            )
            if name is not None:
                return None  # It makes several operators, and each could take any of the tensors.
            name = op + suffix[1] if suffix else first
        elif method == "SetAttr" and first:
            attributes.add(first)
        elif method in _SETTERS and first and (origin := _origin(tokens, arguments[-1], declared)):
            handed = Handed(_SETTERS[method], first, *origin, _is_conditional(tokens, index))
            tensors.setdefault((handed.role, first), handed)
    passed = None if "SetAttrMap" in apply.words else frozenset(attributes)
    # A maker that passes the operator on, as to a base class, may add inputs there.
    own = apply.parameters[0].name if apply.parameters else None
    is_whole = all(inputs) and all(
        tokens[index + 1].text == "->"
        for index, token in enumerate(tokens.items)
        if token.text == own and token.start >= apply.parameter_list[1]
    )
    named = frozenset(filter(None, inputs)) if is_whole else None
    return Gradient(name, tuple(tensors.values()), passed, named) if name else None


def _calls(tokens: Tokens) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    for index, token in enumerate(tokens.items):
        is_call = token.text.startswith("Set") and tokens[index + 1].text == "("
        if is_call and (arguments := tokens.arguments(index + 1)):
            yield index, arguments


def _origin(
    tokens: Tokens, value: tuple[int, int], declared: Sequence[Declared]
) -> tuple[Declared, bool] | None:
    """The forward tensor in `this->OutputGrad("Out")`, or in the local that holds such a call."""
    first, last = value
    if first == last:
        assigned = (i for i in range(first) if tokens.texts(i, i + 1) == [tokens[first].text, "="])
        first = next(assigned, len(tokens))
        last = first + len(["name", "=", "this", "->", "Input"])
    for index in range(first, last):
        arguments = tokens.arguments(index + 1) if tokens[index].text in _GETTERS else []
        if arguments:
            role, is_gradient = _GETTERS[tokens[index].text]
            name = tokens.variable_name(*arguments[0])
            found = (d for d in declared if (d.role, d.name) == (role, name))
            return next(((each, is_gradient) for each in found), None)
    return None


def _is_conditional(tokens: Tokens, index: int) -> bool:
    """Whether the call `op->SetInput` at `index` is anything but a statement of the function."""
    block = tokens.enclosing[index]
    return tokens.enclosing[block] != -1 or tokens[index - 3].text not in (";", "{", "}")
