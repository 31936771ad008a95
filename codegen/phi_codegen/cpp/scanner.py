"""Cuts a file into its namespace-scope statements, and expands the macros that stand there.

Function bodies are skipped by counting braces, and only parameter lists go to tree-sitter. A body
in CUDA, Objective-C or half an #if would otherwise send its error recovery over the next kernels.
"""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable
from dataclasses import dataclass

from phi_codegen.cpp.conditionals import blank_disabled, branches, split_directive
from phi_codegen.cpp.heads import split_head
from phi_codegen.cpp.macro_table import MacroFinder, MacroTable
from phi_codegen.cpp.macros import (
    MAX_VARIANTS,
    ExpansionLimitError,
    VariantExpander,
    parse_define,
)
from phi_codegen.cpp.masking import (
    DIRECTIVE,
    blank_directives,
    closing_bracket,
    mask,
    spell_literals,
    split_call,
)
from phi_codegen.cpp.op_builders import ANY_OP_MACRO, merge_builders, read_builder
from phi_codegen.cpp.registrations import (
    REGISTRATION_MACROS,
    RELATIVE,
    merge_variants,
    read_registration,
)
from phi_codegen.cpp.source_file import FunctionHead, SourceFile, encoding_problem
from phi_codegen.diagnostics import Diagnostic, Location, Severity

_MARK = re.compile(rb"[{};]|" + DIRECTIVE.pattern, re.MULTILINE)
_BODY_MARK = re.compile(rb"[{}]|" + DIRECTIVE.pattern, re.MULTILINE)
_INCLUDE = re.compile(rb'\s*#\s*include\s*["<]([^">\n]+)')
_LEADING_WORD = re.compile(rb"\s*+([A-Za-z_]\w*+)(\s*\()?")
_NAMESPACE = re.compile(rb'\bnamespace\b([\w\s:]{0,1000}+)$|\bextern\s*"[\s\w]*"\s*$')
_USING = re.compile(rb"\s*using\s+(?P<name>\w+)\s*=(?P<type>.*)", re.DOTALL)
_TYPEDEF = re.compile(rb"\s*typedef\b(?P<type>.*[\s>*&])(?P<name>\w+)\s*", re.DOTALL)
_REGISTRATION_CALL = re.compile(
    rb"\b(?:%b)\s*\(" % b"|".join([*sorted(REGISTRATION_MACROS), ANY_OP_MACRO.pattern])
)
_CHAINED_CALL = re.compile(rb"(?:\s|%b)*+\." % DIRECTIVE.pattern, re.MULTILINE)
_BUILDER_CALL = re.compile(rb"\s*+\.\s*+(?:Inputs|Outputs)\b")
_CHAIN = re.compile(rb"(?:%b|[^;])*+" % DIRECTIVE.pattern, re.MULTILINE)
_PLAIN_ENUM = re.compile(rb"\benum\b(?!\s+(?:class|struct)\b)")
_NOT_BLANK = re.compile(rb"\S")
_STATEMENT_END = re.compile(rb"\s*+([{;]?)")
_MAX_HEAD_BYTES = 32_768
_MAX_NAMESPACE_DEPTH = 64


def scan(file: SourceFile, find_included_macro: MacroFinder) -> None:
    """Fills in `file`."""
    if problem := encoding_problem(file.data):
        message = f"the file {problem}"
        file.problems.append(Diagnostic(Location(file.path), Severity.ERROR, "encoding", message))
        return
    masked = file.code = blank_disabled(mask(file.data))
    scanner = _Scanner(file, find_included_macro)
    try:
        scanner.walk(masked, None)
    except ExpansionLimitError as error:
        scanner.warn(file.locate(scanner.statement_start), f"{error}; the rest is not checked")
        return
    # Unbalanced braces must not hide a registration in silence.
    for call in _REGISTRATION_CALL.finditer(blank_directives(masked)):
        index = bisect.bisect(scanner.read_spans, call.start(), key=lambda span: span[0])
        if index == 0 or call.start() >= scanner.read_spans[index - 1][1]:
            message = (
                "this registration is not at namespace scope, so it is not checked; "
                "look for an unbalanced bracket above"
            )
            scanner.warn(file.locate(call.start()), message)


@dataclass(frozen=True, slots=True)
class _Nesting:
    namespaces: tuple[tuple[str, ...], ...] = ()
    body_depth: int = 0


class _Scanner:
    def __init__(self, file: SourceFile, find_included_macro: MacroFinder) -> None:
        self._file = file
        self._macros = MacroTable(file, find_included_macro)
        self._expander = VariantExpander(self._macros.find)
        self._namespaces: tuple[tuple[str, ...], ...] = ()
        self._body_depth = 0
        self._at_if: list[_Nesting] = []
        self.statement_start = 0
        self.read_spans: list[tuple[int, int]] = []

    def warn(self, location: Location, message: str) -> None:
        self._file.problems.append(Diagnostic(location, Severity.WARNING, "unread-source", message))

    def walk(self, text: bytes, origin: Location | None) -> None:
        """`origin` is the macro call that `text` came from, if it is not the file itself."""
        start = position = 0
        while True:
            if position == start and not self._body_depth:
                if origin is None:
                    self.statement_start = start
                if after_call := self._macro_call(text, start, origin):
                    start = position = after_call
                    continue
            mark = (_BODY_MARK if self._body_depth else _MARK).search(text, position)
            if mark is None:
                return
            position, sign = mark.end(), mark[0]
            if sign not in b"{};":
                self._directive(mark)
                if not self._body_depth and _NOT_BLANK.search(text, start, mark.start()):
                    continue
            elif self._body_depth:
                self._body_depth += 1 if sign == b"{" else -1
            elif sign != b";" and _inside_parentheses(text, start, mark.start()):
                continue  # A default argument, such as `= {}`.
            elif sign == b"}":
                self._namespaces = self._namespaces[:-1]
            else:
                head = text[start : mark.start()]
                if sign == b"{" and _PLAIN_ENUM.search(head):
                    values = text[position : closing_bracket(text, position)].split(b",")
                    self._file.statements += [(self._scope, value) for value in values]
                self._statement(head, start, sign == b"{", origin)
            start = position

    @property
    def _scope(self) -> tuple[str, ...]:
        return tuple(name for names in self._namespaces for name in names)

    def _spelled(self, start: int, end: int) -> bytes:
        return spell_literals(self._file.code[start:end], self._file.data[start:end])

    def _directive(self, mark: re.Match[bytes]) -> None:
        keyword, rest = split_directive(mark[0])
        if keyword == b"define" and (macro := parse_define(self._spelled(*mark.span()))):
            self._macros.define(macro, is_conditional=bool(self._at_if))
        elif keyword == b"undef":
            self._macros.undefine(rest)
        elif keyword == b"include":
            if include := _INCLUDE.match(self._file.data, mark.start() + mark[0].index(b"#")):
                self._macros.include(include[1].decode(errors="replace"))
        elif keyword.startswith(b"if"):
            self._at_if.append(_Nesting(self._namespaces, self._body_depth))
        elif keyword.startswith(b"el") and self._at_if:
            # Each branch may open the same brace, so each starts from the nesting at the #if.
            self._namespaces, self._body_depth = (
                self._at_if[-1].namespaces,
                self._at_if[-1].body_depth,
            )
        elif keyword == b"endif" and self._at_if:
            self._at_if.pop()

    def _macro_call(self, text: bytes, start: int, origin: Location | None) -> int | None:
        """Reads a macro call that opens the statement, if one does, and returns where it ends."""
        word = _LEADING_WORD.match(text, start)
        if word is None:
            return None
        name, end = word[1], word.end(1)
        macro = None if origin else self._macros.find(name)
        if word[2] and (macro or name[:3].isupper()):
            call = split_call(text, word.end() - 1)
            if call is None:
                self.warn(
                    origin or self._file.locate(word.start(1)),
                    "this call has no closing ')'; the rest is not checked",
                )
                if origin is None:
                    self.read_spans.append((start, len(text)))
                return len(text)
            end = call[1]
        elif macro is None or macro.params is not None:
            return end if name.isupper() else None
        location = origin or self._file.locate(word.start(1))
        is_builder = ANY_OP_MACRO.fullmatch(name) and not macro
        is_chain = is_builder or (macro and _CHAINED_CALL.match(text, end))
        if is_chain and (chain := _CHAIN.match(text, end)):
            end = chain.end()
        if origin is None:
            self.read_spans.append((start, end))
        written = text[word.start(1) : end] if origin else self._spelled(word.start(1), end)
        call_text = blank_directives(written)
        if is_chain and origin is None:
            variants = [each for part in branches(written) for each in self._expander.expand(part)]
            self._read_variants(variants, lambda variant: self.walk(variant, location))
            for directive in DIRECTIVE.finditer(text, start, end):
                self._directive(directive)
        elif is_builder:
            self._file.op_builders.append(read_builder(call_text, self._scope, location))
        elif macro:
            # It may write a function's head, and leave the body or the semicolon to its caller.
            following = _STATEMENT_END.match(text, end)
            ending = following[1].replace(b"{", b"{}") if following else b""
            variants = [variant + ending for variant in self._expander.expand(call_text)]
            self._read_variants(variants, lambda variant: self.walk(variant, location))
        elif name in REGISTRATION_MACROS or RELATIVE.fullmatch(name):
            arguments = call_text[len(name) :]
            self._read_variants(
                [arguments] if origin else self._expander.expand(arguments),
                lambda variant: self._registration(name, variant.lstrip(), location),
            )
        elif _BUILDER_CALL.match(text, end):
            message = (
                f"cannot tell what {name.decode()} stands for, so this operator is not checked; "
                "add its header to the sources"
            )
            self.warn(location, message)
        return end

    def _read_variants(self, variants: list[bytes], read: Callable[[bytes], None]) -> None:
        """Each starts from the same nesting, and the first variant's nesting goes on."""
        before = self._namespaces, self._body_depth
        registrations = self._file.registrations
        known, by_variant = len(registrations), []
        builders = self._file.op_builders
        known_builders, builders_by_variant = len(builders), []
        for variant in reversed(variants):
            self._namespaces, self._body_depth = before
            read(variant)
            by_variant.append(registrations[known:])
            del registrations[known:]
            builders_by_variant.append(builders[known_builders:])
            del builders[known_builders:]
        registrations += merge_variants(reversed(by_variant))
        builders += merge_builders(builders_by_variant[::-1])

    def _registration(self, macro: bytes, parentheses: bytes, location: Location) -> None:
        call = split_call(parentheses, 0)
        registration = read_registration(macro, call[0], self._scope, location) if call else None
        if registration:
            self._file.registrations.append(registration)
        else:
            message = (
                f"cannot read this {macro.decode()}, so it is not checked; "
                "define the macro in this "
                "file or a header beside it, or pass (name, backend, layout, function, dtypes...)"
            )
            self.warn(location, message)

    def _statement(
        self, head: bytes, offset: int, opens_brace: bool, origin: Location | None
    ) -> None:
        text = blank_directives(head)
        may_open = opens_brace and len(self._namespaces) < _MAX_NAMESPACE_DEPTH
        if may_open and b"(" not in text and (namespace := _NAMESPACE.search(text.rstrip())):
            spelled = self._expander.expand(namespace[1] or b"")[0]
            names = re.findall(r"\w+", spelled.decode(errors="replace"))
            self._namespaces += (tuple(names),)
            self._file.namespaces.update(self._scope[: n + 1] for n in range(len(self._scope)))
            return
        self._file.statements.append((self._scope, text))
        self._body_depth = int(opens_brace)
        if alias := _USING.fullmatch(text) or _TYPEDEF.fullmatch(text):
            self._file.aliases[alias["name"].decode()] = alias["type"].decode(errors="replace")
            return
        may_hide_function = origin is None and (self._file.macros or b"void" in text)
        for expanded in self._expander.expand(text) if may_hide_function else [text]:
            self._function(head, expanded, offset, opens_brace, origin)

    def _function(
        self, head: bytes, expanded: bytes, offset: int, opens_brace: bool, origin: Location | None
    ) -> None:
        function = split_head(expanded)
        if function is None:
            return
        text, parameters = blank_directives(head), function.parameters
        # A macro elsewhere in the head leaves the parameters as they were written.
        position = text.find(parameters)
        written = function if text == expanded else split_head(text)
        found = FunctionHead(
            file=self._file,
            scope=self._scope + function.qualifier,
            name=function.name,
            parameters=parameters,
            offset=offset + position if origin is None and position >= 0 else None,
            location=origin
            or self._file.locate(
                offset + (written.name_offset if written else len(text) - len(text.lstrip()))
            ),
            is_definition=opens_brace,
            template_arity=function.template_arity,
            is_conditional=b"#"
            in head[written.name_offset if written else 0 :].rpartition(b")")[0],
            returns=function.returns,
        )
        table = self._file.functions if function.returns == b"void" else self._file.value_functions
        namesakes = table.setdefault(found.name, [])
        # Variants may differ only outside the parameters.
        if not any(_is_same(found, other) for other in namesakes[-MAX_VARIANTS:]):
            namesakes.append(found)


def _is_same(a: FunctionHead, b: FunctionHead) -> bool:
    return all(
        getattr(a, name) == getattr(b, name)
        for name in ("location", "parameters", "scope", "is_definition")
    )


def _inside_parentheses(text: bytes, start: int, end: int) -> bool:
    head = text[max(start, end - _MAX_HEAD_BYTES) : end]
    # Under #if and #else, two heads can share one closing parenthesis.
    return head.count(b"(") > head.count(b")") and not head.rstrip().endswith(b")")
