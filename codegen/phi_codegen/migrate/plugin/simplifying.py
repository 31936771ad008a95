"""Answers in advance what legacy code asks at run time and a plug-in knows.

Its tensors are dense and on the CPU, so the code for Variables of other classes and for other
places goes. What is left is still legacy code, in the forms that the conversion reads.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from tree_sitter import Node

from phi_codegen.migrate.legacy.outline import Function, read_outline, span_of
from phi_codegen.migrate.plugin.preprocessing import padded
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.context_uses import DENSE_TENSOR, Call, member_call
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.text.edits import Edits, Span
from phi_codegen.migrate.text.source import Source, to_bytes
from phi_codegen.migrate.text.tokens import Tokens, squeeze

Known = dict[tuple[int, int], bool]  # the answer of each test, by its first and last token

_NAME_CONSTANT = re.compile(
    r"^(?:static )?const(?:expr)? (?:const )?(?:char ?\*? ?|std::string |auto )(\w+)(?:\[\])? ="
    r'\s*("[\w@]+");',
    re.MULTILINE,
)
_PLACE_TEST = re.compile(r"is_(\w+)_place")
_WORTH_READING = re.compile(
    r"putVar|is_\w+_place|set_lod|GetBlas|InputName|Attrs\(\);|ENFORCE_EQ\(\s*\w+,\s*(?!true|false)[a-z]\w*,"
    r'|=\s*(?:[\w:]*GradVarName\(|")'
)
_CHECKS = ("PADDLE_ENFORCE", "PADDLE_ENFORCE_EQ", "OP_INOUT_CHECK")
_DENSE = "phi::DenseTensor"
_VALUE_GETTERS = ("GetLoDTensorOrSelectedRowsValueFromVar",)


class Folder(Pruner):
    """Also drops the checks that can no longer fail."""

    def __init__(self, scopes: Scopes, edits: Edits) -> None:
        super().__init__(scopes, edits)
        self.unwrapped: dict[int, int] = {}  # where each statement starts that replaces its `if`

    def truth(self, condition: Node, known: Mapping[tuple[int, int], bool]) -> bool | None:
        inner = self.scopes.node_at(self.scopes.tokens.span(*self.token_range(condition)))
        operator = inner and inner.child_by_field_name("operator")
        if inner and operator and operator.type in ("&&", "||"):
            left, right = (self.truth(inner.named_children[side], known) for side in (0, -1))
            if left is (operator.type == "&&"):
                return right
        return super().truth(condition, known)

    def keep_branch(self, node: Node, *, taken: bool) -> None:
        """A single statement needs no braces."""
        block = node.child_by_field_name("consequence") if taken else None
        statements = block.named_children if block and block.type == "compound_statement" else []
        is_plain = all(each.type == "expression_statement" for each in statements)
        if (
            len(statements) == 1
            and is_plain
            and node.parent
            and node.parent.type == "compound_statement"
        ):
            self.drop((node.start_byte, statements[0].start_byte))
            self.drop((statements[0].end_byte, node.end_byte))
            self.edits.replace(span_of(node), span_of(statements[0]))
            self.unwrapped[statements[0].start_byte] = node.start_byte
        else:
            super().keep_branch(node, taken=taken)

    def remove(self, statement: Span) -> None:
        if statement[0] in self.unwrapped:  # Its line is no longer its own.
            self.drop(statement)
            self.edits.replace(statement)
        else:
            super().remove(statement)

    def fold(self, known: Known) -> None:
        self.prune_constants(known)
        tokens = self.scopes.tokens
        for node in self.scopes.nodes:
            if self._is_idle_check(node, known):
                self.remove(span_of(node))
        for test, truth in known.items():
            if self.is_live(tokens[test[0]].start):
                self.drop(tokens.span(*test))
                self.edits.replace(tokens.span(*test), str(truth).lower())

    def _is_idle_check(self, node: Node, known: Known) -> bool:
        tokens, first = self.scopes.tokens, self.scopes.tokens.at(node.start_byte)
        if node.type != "expression_statement" or tokens[first].text not in _CHECKS:
            return False
        arguments = tokens.arguments(first + 1)
        condition = self.scopes.node_at(tokens.span(*arguments[0])) if arguments[1:] else None
        if condition is None or not node.parent or node.parent.type != "compound_statement":
            return False
        wanted = tokens.spelling(*arguments[1]) if tokens[first].text.endswith("EQ") else "true"
        return self.is_live(node.start_byte) and str(self.truth(condition, known)).lower() == wanted


def name_constants(text: str) -> dict[str, str]:
    """Such as `constexpr char kInput[] = "X";`."""
    return dict(_NAME_CONSTANT.findall(text))


def simplified(path: Path, text: str, constants: Mapping[str, str]) -> Source:
    return _simplified(path, _with_literals(text, constants))


@lru_cache(maxsize=256)  # Operators share their headers.
def _simplified(path: Path, text: str) -> Source:
    source = Source(path, to_bytes(text))
    # One name may be made of another.
    for step in (
        (_inline_names, _inline_names, _keep_dense_on_cpu) if _WORTH_READING.search(text) else ()
    ):
        source = _rewritten(source, step)
    return source


def context_of(function: Function, kind: str) -> str | None:
    """The name of the parameter of that class."""
    return next((p.name or "" for p in function.parameters if kind in p.type), None)


def _with_literals(text: str, constants: Mapping[str, str]) -> str:
    if not any(name in text for name in constants):
        return text
    tokens, edits = Tokens(text), Edits(text)
    for index, token in enumerate(tokens.items):
        if token.text in constants and tokens[index - 1].text in ("(", ","):
            edits.replace(tokens.span(index, index), constants[token.text])
    return edits.render()


def _rewritten(source: Source, step: Callable[[Folder], None]) -> Source:
    whole = Edits(source.text)
    for function in read_outline(source).functions:
        old = source.text[slice(*function.span)]
        if function.body and _WORTH_READING.search(old):
            folder = Folder(Scopes(function), Edits(source.text))
            step(folder)
            whole.replace(function.span, padded(folder.edits.render(function.span), old))
    text = whole.render()
    return source if text == source.text else Source(source.path, to_bytes(text))


def _inline_names(folder: Folder) -> None:
    """Locals that only hold a tensor's name, the attributes, or a Variable."""
    scopes, tokens = folder.scopes, folder.scopes.tokens
    for local in (local for group in scopes.locals.values() for local in group):
        if local.value is None or not local.is_own_statement:
            continue
        value = folder.token_range(local.value)
        is_handle = re.fullmatch(
            r'\w+(->Attrs\(\)|\.(In|Out)putVar\([\w:("@)]+\))', "".join(tokens.texts(*value))
        )
        uses = scopes.uses(local)
        is_argument = all(
            re.search(
                r"(In|Out)put|Share|Attr|Get$|CHECK|GradVarName|InvalidArgument|NotFound",
                tokens[callee].text,
            )
            for index in uses
            for callee in [tokens.name_before(tokens.enclosing[index]) or 0]
        )
        is_name = tokens.variable_name(*value) and is_argument
        if (is_handle or is_name) and not any(map(scopes.is_reassigned, uses)):
            folder.remove(span_of(local.declaration))
            for index in uses:
                folder.edits.replace(tokens.span(index, index), "".join(tokens.texts(*value)))


def _keep_dense_on_cpu(folder: Folder) -> None:
    tokens, edits = folder.scopes.tokens, folder.edits
    context = context_of(folder.scopes.function, "ExecutionContext")
    known = dict(_place_tests(tokens))
    for index in folder.scopes.mentions.get(context or "", ()):
        call = member_call(tokens, index)
        callee = tokens.name_before(index - 1)
        if call and call.method in ("InputVar", "OutputVar") and call.arguments:
            _replace_variable(folder, call, known)
        elif call and call.method in ("InputName", "InputNames") and call.arguments:
            first = member_call(tokens, call.last) if call.method == "InputNames" else call
            if first and first.method in ("front", "InputName"):
                edits.replace(tokens.span(index, first.last), tokens.span(*call.arguments[0]))
        elif not call and callee and tokens[callee].text == "GetBlas":
            for device in tokens.arguments(callee + 1)[:1]:
                getter = f"{context}.template device_context<{tokens.spelling(*device)}>()"
                edits.replace(tokens.span(index, index), getter)
    folder.fold(known)
    for node in folder.scopes.nodes:
        is_statement = node.parent and node.parent.type == "compound_statement"
        written = squeeze(tokens.source[slice(*span_of(node))]) if is_statement else ""
        if re.fullmatch(r"\w+(->|\.)set_lod\(\w+(->|\.)lod\(\)\);", written):
            folder.remove(span_of(node))
        elif (same := re.match(r"PADDLE_ENFORCE_EQ\((\w+),(\w+),", written)) and context:
            # A kernel that insists on working in place starts from a copy instead.
            values = (folder.scopes.locals.get(name) for name in same.groups())
            reads = [
                v[0].value and squeeze(tokens.source[slice(*span_of(v[0].value))])
                for v in values
                if v
            ]
            if re.fullmatch(
                r"\w+\.Input<[^()]+\([^()]+\) \w+\.Output<[^()]+\([^()]+\)",
                " ".join(filter(None, reads)),
            ):
                copy = f"framework::TensorCopy(*{same[1]}, {context}.GetPlace(), {same[2]});"
                edits.replace(span_of(node), copy)


def _qualified_start(tokens: Tokens, index: int) -> int:
    while tokens[index - 1].text == "::" and tokens[index - 2].kind == "name":
        index -= 2
    return index


def _place_tests(tokens: Tokens) -> Iterator[tuple[tuple[int, int], bool]]:
    for index, token in enumerate(tokens.items):
        test = _PLACE_TEST.fullmatch(token.text)
        if test and tokens[index - 1].text == "::" and index + 1 in tokens.partner:
            span = _qualified_start(tokens, index), tokens.partner[index + 1]
            yield span, test[1] in ("cpu", "same")


def _replace_variable(folder: Folder, variable: Call, known: Known) -> None:
    """Any other use stays, and the conversion reports it."""
    tokens, edits = folder.scopes.tokens, folder.edits
    role, name = variable.method.removesuffix("Var"), tokens.spelling(*variable.arguments[0])
    tensor = f"{tokens[variable.first].text}.template {role}<{_DENSE}>({name})"
    use, first, last = member_call(tokens, variable.last), variable.first, variable.last
    is_dense = use and DENSE_TENSOR.fullmatch(squeeze("".join(use.template_arguments)))
    before, after = tokens.texts(first - 3, first - 1), tokens.texts(last + 1, last + 2)
    if use and use.method == "IsType":
        known[first, use.last] = bool(is_dense)
    elif use and is_dense and use.method in ("Get", "GetMutable"):
        edits.replace(
            tokens.span(first, use.last), f"(*{tensor})" if use.method == "Get" else tensor
        )
    elif use and use.method == "Type" and before[-2:] == ["ToTypeName", "("]:
        edits.replace(
            tokens.span(_qualified_start(tokens, first - 2), use.last + 1), '"DenseTensor"'
        )
    elif before[0] in _VALUE_GETTERS:
        edits.replace(tokens.span(_qualified_start(tokens, first - 3), last + 1), tensor)
    elif after in (["==", "nullptr"], ["!=", "nullptr"]) or before[1] in (
        "if",
        "PADDLE_ENFORCE_NOT_NULL",
    ):
        edits.replace(variable.span, tensor)
