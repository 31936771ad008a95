"""Finds the functions that a call hands the ExecutionContext to."""

from __future__ import annotations

import re
from dataclasses import dataclass

from phi_codegen.migrate.backends import BY_LIBRARY, Backend
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus, type_aliases
from phi_codegen.migrate.legacy.outline import Function, declared_name
from phi_codegen.migrate.rewrite.holders import holder_of
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.text.tokens import Tokens

_LONGEST_TYPE = 24  # in tokens
_FACTORIES = ("make_shared", "make_unique")
_BEFORE_A_CALL = ("return", "else", "new", "throw", "do", "template")


@dataclass(frozen=True)
class Callee:
    name: str
    name_index: int | None  # the token to change if the function gets another name
    functions: tuple[Function, ...]  # every declaration and definition that the call may mean


def class_name_in(written_type: str) -> str:
    """The class in `const ns::Handler<T>&`, or in a smart pointer to it."""
    if pointee := re.search(r"_ptr\s*<(.*)>", written_type, re.DOTALL):
        written_type = pointee[1]
    words = re.findall(r"\w+", written_type.partition("<")[0])
    return next((word for word in reversed(words) if word != "const"), "")


def is_for_other_device(function: Function, backend: Backend, caller: Function) -> bool:
    """Whether its class is specialised for a context that the caller neither has nor names."""
    named = set(map(class_name_in, function.owner.pattern if function.owner else ()))
    others = {name for each in BY_LIBRARY.values() for name in each.context_names}
    return bool(named & others - {*backend.context_names, *caller.words})


def find_callee(corpus: Corpus, scopes: Scopes, argument: int) -> Callee:
    """Raises with the reason if the definition cannot be found."""
    tokens, caller = scopes.tokens, scopes.function
    opener = tokens.enclosing[argument]
    arguments = tokens.arguments(opener)
    if (argument, argument) not in arguments:
        raise UnprovenError("the context is used in an expression that cannot be followed")
    name, scope, name_index = _read_callee(scopes, opener)
    in_initialisers = caller.body is not None and tokens[argument].start < caller.body.start_byte
    is_member = name == "operator()" and tokens[opener - 2].text in (":", ",")
    if in_initialisers and is_member and scope and tokens.enclosing[opener] == -1:
        name = scope
    aliases = {} if name_index is not None and scope is None else type_aliases(caller.source.masked)
    if scope in aliases:
        name = class_name_in(aliases[scope]) if name == scope else name
        scope = class_name_in(aliases[scope])
    named = [
        function
        for function in corpus.context_functions(name, caller.source)
        if function.context_index == arguments.index((argument, argument))
    ]
    is_member_call = name_index is not None and tokens[name_index - 1].text in (
        ".",
        "->",
        "template",
    )
    named = _in_scope(named, scope, caller, is_member_call=is_member_call)
    arities = {
        len(function.parameters)
        for function in named
        if sum(not p.has_default for p in function.parameters)
        <= len(arguments)
        <= len(function.parameters)
    }
    functions = [function for function in named if len(function.parameters) in arities]
    # Definitions and specialisations may be in files that the caller does not include.
    for declared in [
        f for f in functions if f.body is None or f.template or (f.owner and f.owner.template)
    ]:
        functions += [
            other
            for other in corpus.given_context_functions(name)
            if (other.scope, other.context_index) == (declared.scope, declared.context_index)
            and len(other.parameters) == len(declared.parameters)
            and declared.source in corpus.visible(other.source)
        ]
    if not any(function.body for function in functions):
        shown = f"{scope}::{name}" if scope and scope != name else name
        raise UnprovenError(
            f"the context is passed to {shown}, and no definition of it that takes an "
            "ExecutionContext was found; give its file too"
        )
    ordered = sorted(set(functions), key=lambda f: (str(f.source.path), f.span))
    if holder_of(ordered[0]):
        named_at = [
            i for i in range(max(0, opener - _LONGEST_TYPE), opener) if tokens[i].text == name
        ]
        if not ordered[0].is_constructor or not named_at or in_initialisers:
            raise UnprovenError(
                f"{ordered[0].scope} stores the context; pass its methods what they need"
            )
        return Callee(name, named_at[-1], tuple(ordered[:1]))
    is_renamable = not ordered[0].is_constructor and name != "operator()"
    return Callee(name, name_index if is_renamable else None, tuple(ordered))


def _read_callee(scopes: Scopes, opener: int) -> tuple[str, str | None, int | None]:
    """The function's name, its class if the call shows one, and the token of the name."""
    tokens = scopes.tokens
    if tokens[opener - 1].text == ")":
        made = tokens.name_before(tokens.partner.get(opener - 1, 0))
        if made is not None:
            return "operator()", tokens[made].text, None
    index = tokens.name_before(opener)
    if index is None:
        raise UnprovenError("the context is stored or passed in a way that cannot be followed")
    name, before = tokens[index].text, index - 1 - (tokens[index - 1].text == "template")
    if name in _FACTORIES and tokens[index + 1].text == "<":
        made_class = class_name_in(tokens.spelling(index + 2, opener - 2))
        return made_class, made_class, None
    if tokens[before].text in (".", "->"):
        return name, _class_of_variable(scopes, before - 1), index
    if tokens[before].text == "::":
        qualifier = tokens.name_before(before)
        return name, None if qualifier is None else tokens[qualifier].text, index
    if (declared_type := _declared_type(tokens, index)) is not None:
        return declared_type, declared_type, None
    if functor := _class_of_variable(scopes, index):
        return "operator()", functor, None
    return name, None, index


def _declared_type(tokens: Tokens, index: int) -> str | None:
    """`Handler` if the name at `index` is the variable in `Handler<T> name(...)`."""
    type_index = tokens.name_before(index)
    if type_index is None or tokens[type_index].text in _BEFORE_A_CALL:
        return None
    return tokens[type_index].text


def _class_of_variable(scopes: Scopes, index: int) -> str | None:
    if scopes.tokens[index].text == "this":
        return scopes.function.scope
    local = scopes.local_at(index)
    if local is None:
        types = [p.type for p in scopes.function.parameters if p.name == scopes.tokens[index].text]
        return (
            class_name_in(types[0])
            if types
            else _class_of_member(scopes.function, scopes.tokens[index].text)
        )
    if class_name_in(local.type) != "auto":
        return class_name_in(local.type)
    made = scopes.function.source.of(local.value) if local.value else ""
    return (
        class_name_in(
            re.sub(r"^new\s+|\(.*", "", made.replace("make_shared", "_ptr"), flags=re.DOTALL)
        )
        or "auto"
    )


def _class_of_member(function: Function, name: str) -> str | None:
    """The class of a data member of the function's own class."""
    block = function.owner.node.child_by_field_name("body") if function.owner else None
    for node in block.named_children if block else ():
        written = node.child_by_field_name("type")
        declarators = node.children_by_field_name("declarator")
        variables = (each for each in declarators if "(" not in function.source.of(each))
        names = [function.source.of(found) for found in map(declared_name, variables) if found]
        if written and name in names:
            return class_name_in(function.source.of(written))
    return None


def _in_scope(
    functions: list[Function], scope: str | None, caller: Function, *, is_member_call: bool
) -> list[Function]:
    """Those in the class that the call names, or else those that C++ lookup would find."""
    in_class = [f for f in functions if f.scope is not None and f.scope == (scope or caller.scope)]
    if in_class and (scope or not is_member_call):
        return in_class
    if is_member_call:
        # The object's class is unknown or inherits the member, so any class could be meant.
        return [f for f in functions if f.scope is not None and f.name != "operator()"]
    free = [f for f in functions if f.scope is None or f.is_constructor]
    if scope is None:
        return free or [
            f for f in functions if caller.owner and f.scope and f.scope in caller.owner.bases
        ]
    return [f for f in free if scope in f.namespace]
