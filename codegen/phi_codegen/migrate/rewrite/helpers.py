"""Follows the context into helpers, and gives each a PHI twin.

A twin takes the device context and, in their legacy types, the values that it used to read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.migrate.backends import Backend
from phi_codegen.migrate.binding.cpp_types import spec_type_of
from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.binding.names import snake_case
from phi_codegen.migrate.binding.values import SUBJECT, Kind, Read, Value
from phi_codegen.migrate.findings import Todo
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.rewrite.body import Body
from phi_codegen.migrate.rewrite.callees import Callee
from phi_codegen.migrate.rewrite.function_names import NAME, FunctionNames
from phi_codegen.migrate.rewrite.holders import Holder, holder_of
from phi_codegen.migrate.rewrite.lifetimes import (
    refuse_escaping_attributes,
    refuse_identity_of_copies,
)
from phi_codegen.migrate.rewrite.members import lift, member_calls, stem_of
from phi_codegen.migrate.rewrite.parameters import Formal
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.rewrite.substitution import CONTEXT, Redirect, Substitution
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Edits, line_start, tidy
from phi_codegen.migrate.text.source import masked
from phi_codegen.migrate.text.tokens import WORD, squeeze
from phi_codegen.spec import kernel_function_name
from phi_codegen.spec.signatures import RESERVED_NAMES

_BASE_CONTEXT = "phi::DeviceContext"
_MAX_DEPTH = 32
_FORMALS = {
    Kind.INPUT: ("{}", "const DenseTensor*"),
    Kind.INPUTS: ("{}", "const std::vector<const DenseTensor*>&"),
    Kind.OUTPUT: ("{}", "DenseTensor*"),
    Kind.OUTPUTS: ("{}", "std::vector<DenseTensor*>"),
    Kind.HAS_INPUT: ("has_{}", "bool"),
    Kind.HAS_OUTPUT: ("has_{}", "bool"),
    Kind.FROM_TENSOR: ("has_{}", "bool"),
}


@dataclass(eq=False)
class Twin:
    """The PHI form of a function, with all its declarations and overloads of one arity."""

    name: str
    needs: list[Read] = field(default_factory=list)
    texts: dict[Function, str] = field(default_factory=dict)
    is_lifted: bool = False  # a kernel class's member, now a free function
    callees: list[Twin] = field(default_factory=list)
    problems: list[Todo] = field(default_factory=list)
    extras: set[str] = field(default_factory=set)
    needs_backend_context: bool = False
    depends_on_operator: bool = False

    def closure(self) -> Iterator[Twin]:
        """The twins that this one calls, before it."""
        seen: set[Twin] = set()

        def visit(twin: Twin) -> Iterator[Twin]:
            if twin not in seen:
                seen.add(twin)
                for callee in twin.callees:
                    yield from visit(callee)
                yield twin

        return visit(self)


class Helpers:
    def __init__(self, corpus: Corpus, target: Target, names: FunctionNames) -> None:
        self._corpus, self._target, self._names = corpus, target, names
        self._done: dict[tuple[tuple[Function, ...], Backend | Binding], Twin] = {}
        self._under_way: list[tuple[Function, ...]] = []

    def analyse(
        self, function: Function, binding: Binding, into: Twin
    ) -> tuple[Body, list[Redirect]]:
        """Reads a body and converts what it calls. What all of that needs is added to `into`."""
        body = Body(self._corpus, function, binding, self._target)
        if self._target is Target.PADDLE:
            refuse_identity_of_copies(body)
        into.needs += [site.read for site in body.sites if site.read and site.value.is_argument]
        into.needs += [read for reads in body.tensor_tests.values() for read in reads]
        into.extras |= {site.value.extra for site in body.sites if site.value.extra}
        into.needs_backend_context |= bool(body.context_types or into.extras)
        into.depends_on_operator |= body.depends_on_operator
        redirects = []
        for argument, callee in (*body.forwards, *member_calls(body)):
            offset = body.tokens[argument or callee.name_index or 0].start
            if obstacle := self._obstacle(callee, function):
                body.report(offset, obstacle)
                continue
            twin = self.convert(callee.functions, binding)
            owner = function.owner
            if twin.is_lifted and owner:
                template = [parameter.name for parameter in owner.template]
                redirects.append(
                    Redirect(argument, twin.needs, callee.name_index, twin.name, template)
                )
            else:
                if (
                    twin.name != callee.name
                    and callee.name_index is None
                    and not any(each.problems for each in twin.closure())
                ):
                    body.report(
                        offset,
                        f"the PHI form of {callee.name} would clash with another overload, or "
                        "differ between operators; split it",
                    )
                redirects.append(Redirect(argument, twin.needs, callee.name_index, twin.name))
            into.callees.append(twin)
            into.needs += twin.needs
            into.extras |= twin.extras
            into.needs_backend_context |= twin.needs_backend_context
            into.depends_on_operator |= twin.depends_on_operator
        return body, redirects

    def _obstacle(self, callee: Callee, caller: Function) -> str | None:
        if callee.functions in self._under_way or len(self._under_way) > _MAX_DEPTH:
            return (
                f"the context goes through {callee.name} recursively or over {_MAX_DEPTH} calls "
                "deep; convert it yourself"
            )
        for function in callee.functions:
            head = function.source.masked[
                function.span[0] : function.body.start_byte if function.body else function.span[1]
            ]
            if _kernel_class(function):
                if function.owner is not caller.owner:
                    return (
                        f"the context goes to {function.scope}, another kernel class; "
                        "migrate the two together"
                    )
                if function.body is None:
                    return f"{function.name} is defined outside its class; move it inside"
            elif re.search(r"\b(virtual|override)\b", head):
                return (
                    f"{callee.name} is virtual, so its overriders must change with it; "
                    "convert them yourself"
                )
            elif not self._corpus.is_given(function.source) and (
                function.scope or not function.body
            ):
                return (
                    f"{callee.name} is in {function.source.path}, which was not given; give it too"
                )
        return None

    def convert(self, functions: tuple[Function, ...], binding: Binding) -> Twin:
        twin = self._done.get((functions, binding.backend)) or self._done.get((functions, binding))
        if twin is None:
            self._under_way.append(functions)
            try:
                holder = holder_of(functions[0])
                twin = (
                    self._make_class(holder, functions[0], binding)
                    if holder
                    else self._make(functions, binding)
                )
            finally:
                self._under_way.pop()
            is_shared = not twin.depends_on_operator and not twin.is_lifted
            self._done[functions, binding.backend if is_shared else binding] = twin
        return twin

    def _make(self, functions: tuple[Function, ...], binding: Binding) -> Twin:
        owner = _kernel_class(functions[0])
        twin = Twin(functions[0].name, is_lifted=owner is not None)
        bodies = {f: self.analyse(f, binding, twin) for f in functions if f.body}
        twin.needs = sorted(dict.fromkeys(twin.needs), key=lambda read: read.kind.value)
        asked = {
            t
            for body, _ in bodies.values()
            for t in body.context_types
            if t in body.template_names()
        }
        # A header may be compiled without this backend, so it names its context only if it must.
        is_neutral = not twin.needs_backend_context and any(f.source.is_header for f in functions)
        context_type = _BASE_CONTEXT if is_neutral else binding.backend.context_type
        if len(asked) == 1 and not twin.extras and len(functions) == 1:
            context_type = asked.pop()
        for function in functions:
            twin.texts[function] = self._render(function, bodies.get(function), twin, context_type)
        for body, _ in bodies.values():
            _refuse_static_state(body)
            refuse_escaping_attributes(body)
        twin.problems = [problem for body, _ in bodies.values() for problem in body.problems]
        twin.name = self._name(twin, binding, owner, context_type)
        twin.texts = {
            function: text.replace(NAME, twin.name) for function, text in twin.texts.items()
        }
        return twin

    def _make_class(self, holder: Holder, constructor: Function, binding: Binding) -> Twin:
        owner, source = holder.owner, holder.owner.source
        twin = Twin(owner.name + binding.backend.name, needs_backend_context=True)
        edits = Edits(source.text)
        context_type = binding.backend.context_type
        edits.replace(holder.type_span, context_type)
        for member in owner.members:
            if member.body is None or (
                member.context_index is not None and not member.is_constructor
            ):
                twin.problems.append(
                    source.todo(
                        member.span[0],
                        f"{owner.name} stores the context, and {member.name} cannot follow it; "
                        "pass the methods what they need",
                    )
                )
            elif member.context_index is not None or holder.member in member.words:
                body, redirects = self.analyse(member, binding, twin)
                if not twin.needs:
                    Substitution(body, redirects, lambda _: (Formal("", ""), Value(""))).apply(
                        [], is_kernel=False, renamed={}
                    )
                if member.context_index is not None:
                    body.edits.replace(
                        member.parameters[member.context_index].span,
                        f"const {context_type}& {body.old_context}",
                    )
                edits.replace(member.span, body.edits.render(member.span))
                twin.problems += body.problems
        other_uses = len(
            re.findall(rf"\b{owner.name}\s*(?:<[^;(){{}}]*>)?\s*(?:[&*>,]|::)", source.masked)
        )
        if (
            twin.depends_on_operator
            or other_uses
            or re.search(r"\bstatic\b", source.masked[slice(*owner.span)])
        ):
            twin.needs = []
            reason = (
                f"{owner.name} stores the context and uses more of it than the device, or is "
                "shared; pass its methods what they need"
            )
            twin.problems.append(source.todo(holder.type_span[0], reason))
        text = respell(edits.render(owner.span))
        renamed = Edits(text)
        for mention in re.finditer(rf"\b{owner.name}\b", masked(text)):
            renamed.replace(mention.span(), twin.name)
        twin.texts[holder.as_function(constructor)] = renamed.render()
        return twin

    def _render(
        self,
        function: Function,
        analysed: tuple[Body, list[Redirect]] | None,
        twin: Twin,
        context_type: str,
    ) -> str:
        formals = _formals(twin.needs)
        edits, context_name = Edits(function.source.text), CONTEXT
        own = [parameter.name for parameter in function.parameters]
        if analysed:
            substitution = Substitution(
                *analysed,
                lambda read: (formals[read], Value(SUBJECT)),
            )
            substitution.apply(list(formals.values()), is_kernel=False, renamed={})
            edits, context_name = analysed[0].edits, substitution.context.name
        else:
            context_name = "context" if CONTEXT in own else CONTEXT
            for formal in formals.values():
                formal.name += "_arg" * (formal.name in own)
        edits.replace(function.name_span, NAME)
        if function.context_index is not None:
            span = function.parameters[function.context_index].span
            column = span[0] - line_start(edits.text, span[0])
            listed = [f"const {context_type}& {context_name}", *map(str, formals.values())]
            if formals and edits.text.startswith(", ", span[1]):
                span, listed = (span[0], span[1] + 2), [*listed, ""]
            edits.replace(span, (",\n" + " " * column).join(listed))
        if twin.is_lifted and analysed:
            return respell(lift(analysed[0]))
        return respell(tidy(edits.render(function.span)))

    def _name(self, twin: Twin, binding: Binding, owner: Class | None, context_type: str) -> str:
        first = next(iter(twin.texts))
        suffix = "For" + kernel_function_name(binding.kernel).removesuffix("Kernel")
        text = "".join(twin.texts.values())
        if owner:
            name = stem_of(owner) + ("Impl" if first.name == "Compute" else first.name)
            return self._names.give(
                owner.source,
                text,
                [name, name + suffix],
                lambda each: self._corpus.is_unused(each, owner.source),
            )
        # Twins for different contexts are told apart as overloads.
        place, choices = (tuple(twin.texts), context_type), [first.name, first.name + suffix]
        return self._names.give(place, text, choices, lambda name: self._has_room(twin, name))

    def _has_room(self, twin: Twin, name: str) -> bool:
        """Whether no other overload, such as an earlier run's twin, could take the new calls."""
        own = {squeeze(text.replace(NAME, name)) for text in twin.texts.values()}
        for function in twin.texts:
            position, arity = (
                function.context_index or 0,
                len(function.parameters) + len(twin.needs),
            )
            required = arity - sum(parameter.has_default for parameter in function.parameters)
            for other in self._corpus.outline(function.source).functions:
                if (other.name, other.scope, other.context_index) != (name, function.scope, None):
                    continue
                least = sum(not parameter.has_default for parameter in other.parameters)
                takes_context = any(
                    "Context" in parameter.type
                    or {t.name for t in other.template} & set(WORD.findall(parameter.type))
                    for parameter in other.parameters[position : position + 1]
                )
                is_own = squeeze(other.source.text[slice(*other.span)]) in own
                if (
                    takes_context
                    and least <= arity
                    and required <= len(other.parameters)
                    and not is_own
                ):
                    return False
        return True


def _refuse_static_state(body: Body) -> None:
    """A twin may stand beside its original, and each would have the variable to itself."""
    for local in (local for same_name in body.scopes.locals.values() for local in same_name):
        is_static = re.search(r"\b(static|thread_local)\b", local.type)
        if is_static and not re.search(r"\bconst(expr)?\b[^*]*$", local.type):
            reason = (
                f"a copy of {body.function.name} would not share its static {local.name}; "
                "move that out of the function"
            )
            body.report(local.scope[0], reason)


def _kernel_class(function: Function) -> Class | None:
    return function.owner if function.owner and function.owner.element_type else None


def _formals(needs: list[Read]) -> dict[Read, Formal]:
    formals: dict[Read, Formal] = {}
    for read in needs:
        attribute_type = spec_type_of(read.type)
        pattern, cpp_type = (
            ("{}", attribute_type.cpp_parameter) if attribute_type else _FORMALS[read.kind]
        )
        name = pattern.format(snake_case(read.name))
        while name in RESERVED_NAMES or any(name == other.name for other in formals.values()):
            name += "_"
        formals[read] = Formal(name, with_namespace(cpp_type, "phi::"))
    return formals
