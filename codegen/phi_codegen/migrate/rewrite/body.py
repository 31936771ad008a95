"""Works out what one function reads from its ExecutionContext, and what it hands it to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from phi_codegen.diagnostics import quote
from phi_codegen.migrate.backends import ONEDNN
from phi_codegen.migrate.binding.cpp_types import canonical, string_literal
from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.binding.names import find_slot
from phi_codegen.migrate.binding.values import SUBJECT, Kind, Read, Value, value_of
from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus, type_aliases
from phi_codegen.migrate.legacy.outline import Function, span_of
from phi_codegen.migrate.rewrite.allocation import Allocations
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.callees import (
    Callee,
    class_name_in,
    find_callee,
    is_for_other_device,
)
from phi_codegen.migrate.rewrite.carriers import Carriers
from phi_codegen.migrate.rewrite.context_uses import Call, find_uses, is_read, legacy_name, read_of
from phi_codegen.migrate.rewrite.holders import Holder, holder_of, stores
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.rewrite.variables import (
    remove_type_checks,
    replace_name_tests,
    unwrap_tensors,
)
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Edits, Span
from phi_codegen.migrate.text.tokens import WORD
from phi_codegen.spec import Element, Role

_PRESENCE_TESTS = (Kind.HAS_INPUT, Kind.HAS_OUTPUT, Kind.HAS_ATTRIBUTE)
_ADVICE = {
    "InputVar": "PHI passes tensors, not Variables; write one kernel for each tensor class",
    "OutputVar": "PHI passes tensors, not Variables; write one kernel for each tensor class",
    "MultiInputVar": "PHI passes tensors, not Variables; write one kernel for each tensor class",
    "InputNames": "a PHI kernel does not see variable names; drop the use",
    "OutputNames": "a PHI kernel does not see variable names; an unwanted output is a null pointer",
    "scope": "a PHI kernel has no Scope; pass what it needs as inputs",
}


@dataclass(frozen=True)
class Site:
    """A stretch of the body that `value` replaces."""

    span: Span
    value: Value
    read: Read | None = None
    cast: str | None = None  # the template parameter in `Attr<T>`


class Body:
    def __init__(
        self, corpus: Corpus, function: Function, binding: Binding, target: Target
    ) -> None:
        self.function, self.binding = function, binding
        self._corpus, self._target = corpus, target
        self.scopes, self.tokens = Scopes(function), function.tokens
        self.edits = Edits(function.source.text)
        self.pruner = Pruner(self.scopes, self.edits)
        self.problems: list[Todo] = []
        self.sites: list[Site] = []
        self.tensor_tests: dict[Span, list[Read]] = {}
        self.forwards: list[tuple[int, Callee]] = []
        self.temporaries: list[Call] = []
        self.context_types: list[str] = []  # what device_context<...>() is asked for
        self.depends_on_operator = False
        index = function.context_index
        self.old_context = "" if index is None else function.parameters[index].name or ""
        if holder := holder_of(function):
            self._adopt(holder)
        self.macro_words = self._macro_words()
        self._check_shape()

        uses = find_uses(self.tokens, self.scopes.mentions.get(self.old_context, []))
        self._prune([call for call in uses.calls if is_read(call)])
        self.depends_on_operator |= any(call.method.endswith("putVar") for call in uses.calls)
        remove_type_checks(self.pruner, binding, uses.calls)
        replace_name_tests(self.pruner, uses.calls)
        uses.calls = unwrap_tensors(self.pruner, uses.calls)
        self.allocations = Allocations(self.pruner, self.old_context, binding.backend, target)
        for call in uses.calls:
            if self.pruner.is_live(call.span[0]):
                with self._reporting(call.span[0]):
                    self._resolve(call, uses.calls)
        for argument in (*uses.passed, *uses.other):
            if self.pruner.is_live(self.tokens[argument].start):
                with self._reporting(self.tokens[argument].start):
                    self._follow(argument)

    def _adopt(self, holder: Holder) -> None:
        """In a class that holds the context, the member is the context."""
        if storing := stores(self.function, holder.member):
            self.pruner.drop(storing)
        if not self.old_context:
            self.old_context = holder.member
        elif storing is None or (
            self.old_context != holder.member and len(self.scopes.mentions[holder.member]) > 1
        ):
            self.report(
                self.function.name_span[0],
                f"{self.function.name} has two contexts, its parameter and {holder.member}; "
                "keep one",
            )

    def _follow(self, argument: int) -> None:
        tokens = self.tokens
        is_paddles = tokens.texts(argument - 4, argument - 1) == [
            "platform",
            "::",
            "AppendActivation",
            "(",
        ]
        is_onednn = self.binding.backend is ONEDNN and self._target is Target.PADDLE
        if (
            is_paddles
            and is_onednn
            and not self._corpus.context_functions("AppendActivation", self.function.source)
        ):
            # Its header is not on disk, but Paddle has the same function for a OneDNNContext.
            first = argument - 4 - 2 * (tokens[argument - 6].text == "paddle")
            self.sites.append(
                Site(
                    tokens.span(first, argument),
                    Value(f"phi::funcs::AppendActivation({SUBJECT}", extra="fuse_activation"),
                )
            )
        else:
            self.forwards.append((argument, self._callee(argument)))

    def _callee(self, argument: int) -> Callee:
        callee = find_callee(self._corpus, self.scopes, argument)
        own = [
            function
            for function in callee.functions
            if not is_for_other_device(function, self.binding.backend, self.function)
        ]
        return replace(callee, functions=tuple(own)) if any(f.body for f in own) else callee

    def report(self, offset: int, reason: str) -> None:
        self.problems.append(self.function.source.todo(offset, reason))

    @contextmanager
    def _reporting(self, offset: int) -> Iterator[None]:
        try:
            yield
        except UnprovenError as error:
            self.report(offset, str(error))

    def _macro_words(self) -> set[str]:
        """The names that the macros used here take from the place of their use."""
        words: set[str] = set()
        macros = self._corpus.visible_macros(self.function.source)
        pending, seen = {word for word in self.function.words if word in macros}, set()
        while pending:
            name = pending.pop()
            seen.add(name)
            for text in macros.get(name, ()):
                parameters = re.match(r"\([^)]*\)", text)
                free = set(re.findall(r"(?<![\w.:>])[A-Za-z_]\w*\b(?!::)", text))
                free -= set(WORD.findall(parameters[0] if parameters else ""))
                words |= free
                pending |= {word for word in free if word in macros} - seen
        return words

    def _check_shape(self) -> None:
        function, start = self.function, self.function.name_span[0]
        assert function.body is not None
        body = function.source.masked[function.parameter_list[1] : function.span[1]]
        if self.old_context in self.macro_words or self.old_context in self.scopes.hidden:
            self.report(start, f"a macro in {function.name} uses {self.old_context}; expand it")
        if "ExecutionContext" in body or self.old_context in self.scopes.locals:
            self.report(
                start, f"{function.name} has a second context of its own; rewrite that part"
            )
        for index in self.scopes.mentions.get(self.old_context, ()):
            if any(captures.startswith("[=") for captures in self.scopes.captures_around(index)):
                self.report(
                    self.tokens[index].start,
                    f"a lambda copies {self.old_context}, and a device context cannot be copied; "
                    "capture by reference",
                )
        if function.node.has_error:
            self.report(
                _first_error(function),
                "this does not parse, as with an #if inside an expression; move that out",
            )

    def _prune(self, calls: list[Call]) -> None:
        reads: dict[Span, Read] = {}
        known: dict[tuple[int, int], bool] = {}
        for call in calls:
            self.depends_on_operator = True
            try:
                read = reads[call.span] = read_of(self.tokens, call)
                truth = value_of(self.binding, read).truth if read.kind in _PRESENCE_TESTS else None
            except UnprovenError:
                continue  # Reported later, unless it turns out to be dead code.
            if truth is not None:
                known[call.first, call.last] = truth
        self.pruner.prune_constants(known)
        carriers = Carriers(self.pruner, self.binding, reads)
        carriers.rewrite()
        self.tensor_tests = carriers.tests

    def _resolve(self, call: Call, calls: list[Call]) -> None:
        if generic := self._generic_attribute(call):
            self.sites.append(generic)
        elif is_read(call):
            read = read_of(self.tokens, call)
            name = [self.tokens.texts(*argument) for argument in call.arguments]
            tests = [
                other.span
                for other in calls
                if other.method == "HasAttr"
                and [self.tokens.texts(*a) for a in other.arguments] == name
            ]
            is_guarded = any(self._guards(test, call.span) for test in tests)
            value = value_of(self.binding, read, is_tested=bool(tests), is_guarded=is_guarded)
            self.sites.append(Site(call.span, value, read))
        elif (
            call.method == "AllocateTmpTensor"
            and len(call.arguments) == 2
            and call.template_arguments
        ):
            self.temporaries.append(call)
        else:
            self.sites.append(Site(call.span, self._context_value(call)))

    def _generic_attribute(self, call: Call) -> Site | None:
        """`Attr<T>` threw unless T was the attribute's type, so a cast changes nothing."""
        written = "".join(call.template_arguments)
        if call.method != "Attr" or written not in self.template_names():
            return None
        name = legacy_name(self.tokens, call)
        slot = find_slot(self.binding, Role.ATTRIBUTE, name)
        if (
            slot is None
            or slot.type.element not in (Element.INT, Element.FLOAT)
            or slot.type.is_list
        ):
            return None
        read = Read(Kind.ATTRIBUTE, name, canonical(slot.cpp_type))
        return Site(call.span, value_of(self.binding, read), read, cast=written)

    def _guards(self, test: Span, use: Span) -> bool:
        node = self.scopes.enclosing(test, ("if_statement", "conditional_expression"))
        condition = node and node.child_by_field_name("condition")
        branch = node and node.child_by_field_name("consequence")
        if (
            not condition
            or not branch
            or self.tokens.span(*self.pruner.token_range(condition)) != test
        ):
            return False
        return branch.start_byte <= use[0] < branch.end_byte

    def _context_value(self, call: Call) -> Value:
        if call.method == "GetPlace":
            return Value(f"{SUBJECT}.GetPlace()")
        if call.method in ("device_context", "cuda_device_context"):
            asked = "".join(call.template_arguments)
            self._note_context_type("GPUContext" if call.method.startswith("cuda") else asked)
            return Value(SUBJECT)
        self.depends_on_operator = True
        if call.method == "Type":
            return Value(f"std::string({string_literal(self.binding.op)})", is_temporary=True)
        has_names = self.binding.backend is ONEDNN and self._target is Target.PADDLE
        if has_names and (named := re.fullmatch(r"(Input|Output)Name(s?)", call.method)):
            self.context_types.append(ONEDNN.context_type)
            name = string_literal(legacy_name(self.tokens, call))
            return Value(f"{SUBJECT}.Get{named[1]}sName({name})" + ("" if named[2] else "[0]"))
        advice = (
            _ADVICE.get(call.method) or _ADVICE.get(call.method + "s") or "decide what replaces it"
        )
        raise UnprovenError(f"{self.old_context}.{call.method}() has no PHI counterpart: {advice}")

    def _note_context_type(self, asked: str) -> None:
        if not asked or re.search(r"(platform|plat|phi)::DeviceContext$", asked):
            return
        if asked not in self.template_names():
            name = class_name_in(asked)
            if name not in (*self.binding.backend.context_names, "DeviceContext"):
                name = class_name_in(type_aliases(self.function.source.masked).get(name, name))
            if name not in (*self.binding.backend.context_names, "DeviceContext"):
                backend = self.binding.backend.name
                raise UnprovenError(
                    f"a kernel for {backend} asks for a {quote(asked)}; say which context it means"
                )
        self.context_types.append(asked)

    def template_names(self) -> list[str]:
        owner = self.function.owner
        return [p.name for p in (*(owner.template if owner else ()), *self.function.template)]


def _first_error(function: Function) -> int:
    node = function.node
    while not node.is_error and (child := next((c for c in node.children if c.has_error), None)):
        node = child
    return span_of(node)[0]
