"""How an operator's class chooses its kernel, and what it has done to each input first."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from phi_codegen.migrate.backends import CPU, MLU, NPU, ONEDNN, XPU, Backend
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.outline import Function, declared_name, descendants, span_of
from phi_codegen.migrate.text.tokens import Tokens

CHOOSER, TRANSFORMER = "GetExpectedKernelType", "GetKernelTypeForVar"

_QUALIFIERS = re.compile(
    r"(?:::)?\b(?:paddle|framework|platform|phi|proto|OperatorWithKernel)::|\bthis->"
)
_NAME = r'"([\w@]+)"'
_FROM_ARGUMENT = re.compile(
    rf"IndicateVarDataType\(\w+,{_NAME}\)"
    rf"|TransToProtoVarType\(\w+\.Input<\w+>\({_NAME}\)->d?type\(\)\)"
    rf"|(?:static_cast<VarType::Type>|VarType::Type)\(\w+\.Attr<int>\({_NAME}\)\)"
)
_OWN_PLACE = re.compile(r"\w+\.(?:device_context\(\)(?:\.GetPlace\(\))?|GetPlace\(\))")
_DTYPES = {"FP16": "FLOAT16", "FP32": "FLOAT32", "FP64": "FLOAT64", "BF16": "BFLOAT16"}
_DEVICES = {"xpu": XPU, "mlu": MLU, "npu": NPU, "ascend_cl": NPU}
_WITHOUT = re.compile(r"#\s*ifndef\s+PADDLE_WITH_(XPU|MLU|ASCEND_CL)\b[^#]*#\s*endif")
_DEEPEST_LOCAL = 8


@dataclass(frozen=True)
class Choice:
    argument: str | None  # the legacy input or attribute that gives the dtype
    constant: str | None  # or else the dtype. With neither, the inputs' dtypes are promoted.
    is_on_cpu: bool  # wherever the operator runs


@dataclass(frozen=True)
class Transform:
    """What happens to an input. By default it moves to the kernel's device and keeps its dtype."""

    moves: bool = True
    casts: bool = False
    has_own_layout: bool = False


def read_choice(function: Function) -> Choice:
    """Raises unless every path through GetExpectedKernelType chooses the same way."""
    values = _Values(function)
    choices = {_choice(values.returned(node), function) for node in _returns(function, _Call())}
    if len(choices) != 1 or (choice := choices.pop()) is None:
        raise UnprovenError(
            f"{CHOOSER} of {function.scope} chooses the kernel in a way that `data_type` cannot "
            "say; write the operator's entry yourself"
        )
    return choice


def _choice(returned: list[str], function: Function) -> Choice | None:
    if len(returned) < 3 or returned[0] != "OpKernelType":
        return None
    dtype, place = returned[1:3]
    is_on_cpu = place == "CPUPlace()"
    if not is_on_cpu and not _OWN_PLACE.fullmatch(place):
        return None
    if found := _FROM_ARGUMENT.fullmatch(dtype):
        return Choice(found[found.lastindex or 0], None, is_on_cpu)
    if dtype.startswith("IndicateOrPromoteVarDataTypes("):
        return Choice(None, None, is_on_cpu)
    if searched := _searched_list(dtype, function):
        return Choice(searched, None, is_on_cpu)
    if found := re.fullmatch(r"VarType::(?:Type::)?(\w+)", dtype):
        return Choice(None, "DataType::" + _DTYPES.get(found[1], found[1]), is_on_cpu)
    return None


def _searched_list(variable: str, function: Function) -> str | None:
    """The input whose tensors a loop searches for one with data, to take its dtype."""
    text = _plain(token.text for token in function.tokens.items)
    loop = re.search(
        rf"auto(\w+)=\w+\.MultiInput<\w+>\({_NAME}\);.*for\(auto\*(\w+):\1\)\{{[^}}]*"
        rf"\b{re.escape(variable)}=TransToProtoVarType\(\3->d?type\(\)\);",
        text,
    )
    return loop[2] if loop and text.count(f"{variable}=") == 2 else None


def read_transform(function: Function, name: str, backend: Backend) -> Transform:
    """Raises unless GetKernelTypeForVar treats the input `name` the same way in every call."""
    names = [parameter.name or "" for parameter in function.parameters]
    found: set[Transform | None] = {None}
    if len(names) == 3:
        values = _Values(function)
        reached = _returns(function, _Call(names[0], name, backend, names[2]))
        found = {_transform(values.returned(node), *names[1:]) for node in reached}
    known = [each for each in found if each]
    if backend is CPU and any(each.moves for each in known):
        # A CPU kernel can read an input from the CPU, wherever else it may have been left.
        known = [replace(each, moves=True) for each in known]
    if len(known) < len(found) or len({(each.moves, each.casts) for each in known}) != 1:
        raise UnprovenError(
            f"{TRANSFORMER} of {function.scope} treats '{name}' in a way that neither "
            "`data_transform` nor a registration can say; convert this kernel yourself"
        )
    return Transform(known[0].moves, known[0].casts, any(each.has_own_layout for each in known))


def _transform(returned: list[str], tensor: str, expected: str) -> Transform | None:
    """Fluid converts an input from what the function says it is, to what the kernel expects."""
    if returned == [expected]:
        return Transform(moves=False)
    if returned[0] == TRANSFORMER:
        return Transform()
    if len(returned) < 3 or returned[0] != "OpKernelType":
        return None
    own_dtypes = [f"TransToProtoVarType({tensor}.{name}())" for name in ("dtype", "type")]
    casts = {f"{expected}.data_type_": False, **dict.fromkeys(own_dtypes, True)}.get(returned[1])
    moves = {f"{expected}.place_": False, f"{tensor}.place()": True}.get(returned[2])
    if casts is None or moves is None:
        return None
    usual = (f"{tensor}.layout()", f"{expected}.data_layout_")
    return Transform(moves, casts, any(layout not in usual for layout in returned[3:4]))


@dataclass(frozen=True)
class _Call:
    """What is known of the calls in question."""

    variable: str = ""  # a string parameter,
    value: str = ""  # and its value
    backend: Backend = CPU
    expected: str = ""  # the parameter that holds the chosen kernel's key

    def lacks(self, device: str) -> bool:
        """A build of Paddle has the CPU and at most one kind of device."""
        return self.backend not in (CPU, ONEDNN) and _DEVICES[device] is not self.backend


def _returns(function: Function, call: _Call) -> list[Node]:
    """The `return`s that such a call can reach."""
    reached: list[Node] = []

    def ends(node: Node | None) -> bool:
        if node is None or node.type == "lambda_expression":
            return False
        if node.type == "return_statement" and node.named_children:
            reached.append(node)
            return True
        if node.type == "if_statement":
            truth = _truth(function, node.child_by_field_name("condition"), call)
            branches = (("consequence", False), ("alternative", True))
            ended = [ends(node.child_by_field_name(f)) for f, skip in branches if truth is not skip]
            return all(ended)
        without = _WITHOUT.fullmatch(function.source.of(node))
        if node.type in ("compound_statement", "else_clause") or (
            without and call.lacks(without[1].lower())
        ):
            return any(map(ends, node.named_children))
        for child in node.named_children:  # A loop or an #if may or may not be entered.
            ends(child)
        return False

    ends(function.body)
    return reached


def _truth(function: Function, node: Node | None, call: _Call) -> bool | None:
    if node is None:
        return None
    found = node.child_by_field_name("operator")
    operator = found.type if found else ""
    if node.type in ("condition_clause", "parenthesized_expression") or operator == "!":
        inner = _truth(function, node.named_children[-1], call)
        return None if inner is None else inner != (operator == "!")
    if operator in ("&&", "||"):
        sides = {_truth(function, node.child_by_field_name(f), call) for f in ("left", "right")}
        decisive = operator == "||"
        return decisive if decisive in sides else None if None in sides else not decisive
    text = _plain(token.text for token in Tokens(function.source.text, *span_of(node)).items)
    if tested := re.fullmatch(rf"{call.variable}([=!])={_NAME}", text):
        return (tested[2] == call.value) == (tested[1] == "=")
    if device := re.match(r"is_(xpu|npu|mlu)_place\(", text):
        return False if call.lacks(device[1]) else None
    if re.fullmatch(rf"{call.expected}\.data_layout_==(\w+::)*(kMKLDNN|ONEDNN)", text):
        return None if call.backend is ONEDNN else False
    if text.startswith("IsComplexType("):
        return False  # PHI promotes to complex by itself.
    # An input without data is never transformed.
    return True if re.fullmatch(r"\w+\.IsInitialized\(\)", text) else None


def _plain(words: Iterable[str]) -> str:
    text = _QUALIFIERS.sub("", "".join(words))
    return re.sub(r'GradVarName\("(\w+)"\)', r'"\1@GRAD"', text)


class _Values:
    """Expressions with each local that is never changed replaced by its initial value."""

    def __init__(self, function: Function) -> None:
        assert function.body is not None
        self._source = function.source
        self._locals: dict[str, Node] = {}
        code = function.source.masked[slice(*span_of(function.body))]
        for node in descendants(function.body):
            name = declared_name(node) if node.type == "init_declarator" else None
            value = node.child_by_field_name("value")
            if name and value and value.type not in ("argument_list", "initializer_list"):
                word = self._source.of(name)
                writes = re.findall(rf"\b{word}(?:\.\w+)?\s*=(?!=)|[(,]\s*&\s*{word}\b", code)
                if len(writes) == 1:
                    self._locals[word] = value

    def returned(self, statement: Node) -> list[str]:
        """A call's function and arguments, or the one expression that is no call."""
        tokens = Tokens(_plain(self._words(statement.named_children[-1], 0)))
        if tokens.partner.get(1) != len(tokens) - 1:
            return [tokens.source]
        return [tokens[0].text, *(tokens.spelling(*item) for item in tokens.arguments(1))]

    def _words(self, node: Node, depth: int) -> Iterator[str]:
        tokens = Tokens(self._source.text, *span_of(node))
        for index, token in enumerate(tokens.items):
            value = self._locals.get(token.text) if tokens.is_plain_name(index) else None
            if value and depth < _DEEPEST_LOCAL:
                yield from self._words(value, depth + 1)
            else:
                yield token.text
