"""The second step: a PHI kernel's parameter that the specs have since made an extra."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from phi_codegen.cpp import Registration, SourceSet, canonical_type
from phi_codegen.drift.ambiguity import find_doubts
from phi_codegen.drift.reference import Param
from phi_codegen.migrate.binding.binder import forward_name
from phi_codegen.migrate.binding.cpp_types import canonical
from phi_codegen.migrate.binding.values import SUBJECT, Kind, Read, context_attribute
from phi_codegen.migrate.findings import Outcome, Status, UnprovenError
from phi_codegen.migrate.legacy.outline import Function, read_outline
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Edits, Span, indent_at, wrapped_choice
from phi_codegen.migrate.text.source import Source, readable, to_bytes
from phi_codegen.spec import Extra, Kernel, Specs

_BACKENDS_WITH_EXTRAS = {"GPU", "GPUDNN", "OneDNN"}  # in Paddle


@dataclass(frozen=True)
class _Call:
    caller: Function
    arguments: list[Span]

    def argument(self, position: int) -> str:
        return self.caller.source.text[slice(*self.arguments[position])]


@dataclass(eq=False)
class _Plan:
    """One function name, with every declaration, definition and call of it."""

    outcome: Outcome
    functions: list[Function]
    registrations: list[Registration]
    removed: dict[int, Extra]
    order: list[int] = field(default_factory=list)  # the old position of each new parameter
    calls: list[_Call] = field(default_factory=list)

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions if function.body]

    def backend_of(self, function: Function) -> str:
        here = [r for r in self.registrations if r.location.file == str(function.source.path)]
        return (here or self.registrations)[0].backend

    def refuse(self, source: Source, offset: int, reason: str) -> None:
        self.outcome.todo.append(source.todo(offset, reason))


def read_phi_registrations(sources: Sequence[Source]) -> dict[str, list[Registration]]:
    """By the name of the function that they register."""
    registered: dict[str, list[Registration]] = {}
    files = SourceSet()
    for source in sources:
        if re.search(r"PD_REGISTER_(?!BASE)\w*KERNEL", source.text):
            for found in files.add(str(source.path), to_bytes(source.text)).registrations:
                registered.setdefault(found.function.rpartition("::")[2], []).append(found)
    return registered


class ExtraParameters:
    def __init__(
        self,
        sources: Sequence[Source],
        registered: dict[str, list[Registration]],
        specs: Specs,
        target: Target,
    ) -> None:
        self._sources, self._registered = sources, registered
        self._specs, self._target = specs, target
        self._outlines: dict[Source, list[Function]] = {}
        self._plans = [plan for name in registered if (plan := self._plan(name))]

    def run(self) -> tuple[list[Outcome], dict[Source, str]]:
        """The outcomes, and the new text of each file that changes."""
        # A refused function keeps its parameters, and so its callers now use theirs.
        while any(map(self._check_calls, self._safe_plans())):
            pass
        edits = {source: Edits(source.text) for source in self._sources}
        for plan in self._safe_plans():
            self._rewrite(plan, edits)
        outcomes = [
            replace(
                plan.outcome,
                file=str(function.source.path),
                line=function.source.line(function.name_span[0]),
                status=Status.PARTIAL if plan.outcome.todo else Status.MIGRATED,
                code=readable(edits[function.source].render(function.span)) + "\n",
                backend=plan.backend_of(function),
            )
            for plan in self._plans
            for function in plan.definitions or plan.functions[:1]
        ]
        return outcomes, {source: each.render() for source, each in edits.items()}

    def _safe_plans(self) -> list[_Plan]:
        return [plan for plan in self._plans if not plan.outcome.todo]

    def _functions_in(self, source: Source) -> list[Function]:
        if source not in self._outlines:
            self._outlines[source] = read_outline(source).functions
        return self._outlines[source]

    def _spec(self, registration: Registration) -> tuple[Kernel, dict[str, Extra]] | None:
        for operator, kernel in self._specs.kernels.get(registration.kernel, ())[:1]:
            forward = self._specs.compat_of(forward_name(kernel.name))
            extras = [
                *(e for entry in forward for e in entry.extra_attrs),
                *self._specs.extras_of(operator),
            ]
            return kernel, {name: e for e in extras for name in (e.name, *e.aliases)}
        return None

    def _plan(self, name: str) -> _Plan | None:
        registrations = self._registered[name]
        spec = self._spec(registrations[0])
        if spec is None:
            return None
        kernel, extras = spec
        leaving = {
            k: extra for k, extra in extras.items() if all(p.name != k for p in kernel.params)
        }
        files = [source for source in self._sources if leaving and name in source.text]
        if not any(word in source.text for source in files for word in leaving):
            return None
        named = [
            f
            for source in files
            for f in self._functions_in(source)
            if f.name == name and not f.scope
        ]
        longer = [f for f in named if len(f.parameters) > len(kernel.params) + 1]
        removed = {
            position: leaving[_stem(parameter.name)]
            for function in longer
            for position, parameter in enumerate(function.parameters)
            if _stem(parameter.name) in leaving
        }
        if not removed:
            return None
        first = next((function for function in longer if function.body), longer[0])
        outcome = Outcome(
            str(first.source.path),
            first.source.line(first.name_span[0]),
            None,
            kernel.name,
            kernel.name,
        )
        outcome.in_spec = True
        if self._target is Target.PADDLE:
            names = ", ".join(extra.name for extra in removed.values())
            outcome.notes.append(
                f"make the operator's *_sig.cc match: it must no longer list {names}"
            )
        plan = _Plan(outcome, longer, registrations, removed)
        try:
            if (
                len({found.kernel for found in registrations}) > 1
                or len({f.namespace for f in named}) > 1
            ):
                raise UnprovenError(
                    f"{name} serves several kernels; give each a function of its own"
                )
            if not plan.definitions:
                raise UnprovenError(f"no definition of {name} was found; give its file too")
            if any("#" in f.source.masked[slice(*f.parameter_list)] for f in named):
                raise UnprovenError(f"an #if stands among the parameters of {name}; move it out")
            plan.order = _new_order(longer, removed, kernel)
        except UnprovenError as error:
            plan.refuse(first.source, first.name_span[0], str(error))
            return plan
        for source in files:
            self._find_calls(plan, name, source, len(first.parameters))
        return plan

    def _find_calls(self, plan: _Plan, name: str, source: Source, arity: int) -> None:
        functions = self._functions_in(source)
        for mention in re.finditer(rf"\b{name}\b", source.masked):
            offset = mention.start()
            caller = next((f for f in functions if f.span[0] <= offset < f.span[1]), None)
            if caller and caller.name_span[0] == offset:
                continue
            if caller is None or caller.name.startswith("PD_") or source.is_in_macro(offset):
                statement = re.split(r"[;{}]", source.masked[max(0, offset - 400) : offset])[-1]
                if "PD_REGISTER_" not in statement:
                    plan.refuse(
                        source,
                        offset,
                        f"this use of {name} is not a plain call; change it yourself",
                    )
                continue
            tokens = caller.tokens
            opener = tokens.at(offset) + 1
            if tokens[opener].text == "<":
                opener = (tokens.angle_partner(opener) or 0) + 1
            arguments = [tokens.span(*item) for item in tokens.arguments(opener)]
            if tokens[opener].text != "(" or len(arguments) not in (arity, len(plan.order)):
                plan.refuse(
                    source, offset, f"this use of {name} is not a plain call; change it yourself"
                )
            elif len(arguments) == arity:
                plan.calls.append(_Call(caller, arguments))

    def _mentions(self, function: Function, position: int) -> list[Span]:
        tokens, name = function.tokens, function.parameters[position].name
        return [
            tokens.span(index, index)
            for index in range(tokens.at(function.parameter_list[1]), len(tokens))
            if (tokens[index].text == name and tokens.is_plain_name(index))
            or (tokens[index].kind == "directive" and name and name in tokens[index].text)
        ]

    def _passed_on(self, function: Function) -> Iterator[tuple[Span, _Plan, int]]:
        """The function's arguments that leave with the parameter that they fill."""
        for plan in self._safe_plans():
            for call in plan.calls:
                if call.caller is function:
                    yield from (
                        (call.arguments[position], plan, position) for position in plan.removed
                    )

    def _reads(self, function: Function, position: int) -> bool:
        passed = {span for span, _, _ in self._passed_on(function)}
        return not passed.issuperset(self._mentions(function, position))

    def _matters(self, plan: _Plan, position: int, seen: frozenset[_Plan] = frozenset()) -> bool:
        return plan not in seen and any(
            self._reads(function, position)
            or any(
                span in self._mentions(function, position)
                and self._matters(callee, inner, seen | {plan})
                for span, callee, inner in self._passed_on(function)
            )
            for function in plan.definitions
        )

    def _check_calls(self, plan: _Plan) -> bool:
        """Refuses the plan if the context might not hold what a caller passed. True if it did."""
        backends = {registration.backend for registration in plan.registrations}
        for position, extra in plan.removed.items():
            matters = self._matters(plan, position)
            first = plan.definitions[0]
            unnamed = [f for f in plan.definitions if not f.parameters[0].name]
            if any(self._reads(function, position) for function in unnamed):
                plan.refuse(
                    unnamed[0].source,
                    unnamed[0].name_span[0],
                    f"{extra.name} must come from the context; give that parameter a name",
                )
            elif matters and (extra.type.is_tensor or extra.default is None):
                plan.refuse(
                    first.source,
                    first.name_span[0],
                    f"{extra.name} has no default to read; convert its uses",
                )
            elif matters and self._target is Target.PADDLE and backends - _BACKENDS_WITH_EXTRAS:
                plan.refuse(
                    first.source,
                    first.name_span[0],
                    f"{extra.name} is used, and Paddle's {min(backends - _BACKENDS_WITH_EXTRAS)} "
                    "context holds no extras; drop the use",
                )
            elif matters and self._target is Target.PHI and extra.changes_result:
                plan.refuse(
                    first.source,
                    first.name_span[0],
                    f"{extra.name} changes the result; "
                    "read it from the context and list it in kernel->Honours",
                )
            for call in plan.calls:
                argument = call.argument(position)
                if _has_effects(argument, extra) or (
                    matters and not self._has_same_extra(call, argument, extra)
                ):
                    reason = (
                        f"this call passes its own value for {extra.name}, which the context would "
                        "not hold; decide where it goes"
                    )
                    plan.refuse(call.caller.source, call.arguments[position][0], reason)
        return bool(plan.outcome.todo)

    def _has_same_extra(self, call: _Call, argument: str, extra: Extra) -> bool:
        """Whether the caller is a kernel that passes on an extra of its own, unchanged."""
        caller = call.caller
        names = [parameter.name for parameter in caller.parameters]
        specs = [self._spec(found) for found in self._registered.get(caller.name, ())]
        if argument not in names or not specs or call.argument(0) != names[0]:
            return False
        scopes = Scopes(caller)
        is_changed = argument in scopes.locals or any(
            map(scopes.is_reassigned, scopes.mentions[argument])
        )
        return not is_changed and all(
            spec
            and (own := spec[1].get(_stem(argument)))
            and own.name == extra.name
            and own.default == extra.default
            for spec in specs
        )

    def _rewrite(self, plan: _Plan, edits: dict[Source, Edits]) -> None:
        lists = [(f.source, [parameter.span for parameter in f.parameters]) for f in plan.functions]
        for source, spans in (
            *lists,
            *((call.caller.source, call.arguments) for call in plan.calls),
        ):
            for position in plan.removed:
                is_last = position > max(plan.order)
                gone = (
                    (spans[position - 1][1], spans[position][1])
                    if is_last
                    else (spans[position][0], spans[position + 1][0])
                )
                edits[source].replace(gone, _comments_in(source, gone, spans, position))
            for place, old in zip(sorted(plan.order), plan.order, strict=True):
                if place != old:
                    edits[source].replace(spans[place], source.text[slice(*spans[old])])
        for function in plan.definitions:
            assert function.body is not None
            indent = indent_at(function.source.text, function.node.start_byte) + "  "
            for position, extra in plan.removed.items():
                if self._reads(function, position):
                    parameter = function.parameters[position]
                    read = Read(Kind.ATTRIBUTE, extra.name, canonical(extra.type.cpp_value))
                    code = context_attribute(read, extra).code.replace(
                        SUBJECT, function.parameters[0].name or "dev_ctx"
                    )
                    value = wrapped_choice(code, indent)
                    line = f"\n{indent}{parameter.type} {parameter.name} = {value};"
                    edits[function.source].insert(function.body.start_byte + 1, line)
                    plan.outcome.extras = sorted({*plan.outcome.extras, extra.name})


def _comments_in(source: Source, gone: Span, spans: list[Span], position: int) -> str:
    """Those beside a removed item may be about its neighbour, so they stay."""
    start, end = spans[position]
    around = source.text[gone[0] : start] + "\n" + source.text[end : gone[1]]
    line = "\n" + indent_at(source.text, start)
    return "".join(
        f" {comment}{line}" if comment.startswith("//") else f" {comment} "
        for comment in re.findall(r"//[^\n]*|/\*.*?\*/", around, re.DOTALL)
    )


def _has_effects(argument: str, extra: Extra) -> bool:
    """Whether dropping it could skip more than a value. A call that is the default cannot."""
    is_default = (
        extra.default is not None and argument.removeprefix("paddle::") == extra.default.text
    )
    return not is_default and re.search(r"\(|\+\+|--|[^=!<>]=[^=]", argument) is not None


def _stem(name: str | None) -> str:
    """Paddle calls a parameter `paddings_t` when a local needs the name `paddings`."""
    return (name or "").removesuffix("_t")


def _new_order(functions: list[Function], removed: dict[int, Extra], kernel: Kernel) -> list[int]:
    """Parameters with the specs' names go where the specs put them; the rest keep their order."""
    wanted = [parameter.name for parameter in kernel.params]
    orders = set()
    for function in functions:
        kept = [p for p in range(1, len(function.parameters)) if p not in removed]
        if len(kept) != len(wanted):
            raise UnprovenError(
                "the function differs from the specs in more than extras; "
                "run `phi-kernels check` on it"
            )
        by_name = {_stem(function.parameters[position].name): position for position in kept}
        others = (p for p in kept if _stem(function.parameters[p].name) not in wanted)
        order = [by_name[name] if name in by_name else next(others) for name in wanted]
        types = [canonical_type(function.parameters[position].type) for position in order]
        if types != [canonical_type(parameter.type) for parameter in kernel.params]:
            raise UnprovenError(
                "the parameter types differ from the specs; run `phi-kernels check` on it"
            )
        actual = [
            Param(canonical_type(function.parameters[p].type), function.parameters[p].name or "")
            for p in kept
        ]
        expected = [Param(*pair) for pair in zip(types, wanted, strict=True)]
        doubts = find_doubts(actual, expected, dict(enumerate(map(kept.index, order))))
        if doubts and function.body:
            raise UnprovenError(
                f"{doubts[0].describe(actual, expected)}; give it the name that it has in the specs"
            )
        orders.add((0, *order))
    if len(orders) > 1:
        raise UnprovenError(
            "the declarations name their parameters in different orders; make them agree"
        )
    return list(orders.pop())
