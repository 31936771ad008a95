"""Gives the new parameters their names, among the locals that a function already has."""

from __future__ import annotations

from dataclasses import dataclass, field

from phi_codegen.migrate.binding.cpp_types import canonical
from phi_codegen.migrate.binding.values import SUBJECT
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.scopes import Local
from phi_codegen.migrate.text.edits import Span


@dataclass(eq=False)
class Formal:
    """A new parameter, and the reads that it replaces."""

    name: str
    cpp_type: str
    sites: dict[Span, str] = field(default_factory=dict)  # each read, and its Value.code
    is_passed_on: bool = False

    def __str__(self) -> str:
        return f"{self.cpp_type} {self.name}"


class Namer:
    def __init__(self, pruner: Pruner, macro_words: set[str]) -> None:
        self._pruner, self._scopes, self._tokens = pruner, pruner.scopes, pruner.scopes.tokens
        self._macro_words = macro_words
        self._given: set[str] = set()

    def fresh(self, name: str) -> str:
        while name in self._given or name in self._macro_words or self._scopes.is_taken(name):
            name += "_"
        self._given.add(name)
        return name

    def reserve(self, formals: list[Formal]) -> None:
        self._given.update(formal.name for formal in formals)

    def claim(self, formal: Formal, *, rename_locals: bool) -> bool:
        """Frees the parameter's name, by merging or renaming the locals that have it."""
        scopes, name = self._scopes, formal.name
        live = [v for v in scopes.locals.get(name, ()) if self._pruner.is_live(v.scope[0])]
        if any(p.name == name for p in scopes.function.parameters) or not scopes.is_only_local(
            name
        ):
            return False
        if live and all(self._can_merge(local, formal) for local in live):
            for local in live:
                self._merge(local, formal)
            return True
        if name in self._macro_words or (live and not rename_locals):
            return False
        if live:
            self._rename(live, formal)
        return True

    def _rename(self, variables: list[Local], formal: Formal) -> None:
        is_pointer = "*" in variables[0].type or "DenseTensor&" in formal.cpp_type
        renamed = self.fresh(formal.name + ("_ptr" if is_pointer else "_local"))
        for index in self._scopes.mentions[formal.name]:
            self._pruner.edits.replace(self._tokens.span(index, index), renamed)

    def _site(self, local: Local, formal: Formal) -> Span | None:
        return next(
            (span for span in formal.sites if self._scopes.initialised_by(span) is local), None
        )

    def _can_merge(self, local: Local, formal: Formal) -> bool:
        site, scopes = self._site(local, formal), self._scopes
        if site is None or not local.is_own_statement:
            return False
        uses = scopes.uses(local)
        if formal.sites[site] == "&" + SUBJECT:
            return local.name not in self._macro_words and all(map(self._works_as_reference, uses))
        if formal.sites[site] != SUBJECT:
            return False
        if "Context" in formal.cpp_type:
            return "&" in local.type
        if formal.cpp_type.endswith("*"):
            if "const" in local.type and "const" not in formal.cpp_type:
                return False
            is_fixed = not any(map(scopes.is_reassigned, uses))
        elif "DenseTensor" in formal.cpp_type or canonical(local.type) in (
            "auto",
            canonical(formal.cpp_type),
        ):
            is_fixed = local.type.startswith("const ") and "*" not in local.type
            is_fixed = is_fixed or "&" in local.type or all(map(scopes.is_only_read, uses))
        else:
            return False
        # A parameter that is passed by value may change, if nothing else needs its first value.
        is_sole_use = len(formal.sites) == 1 and not formal.is_passed_on
        by_value = not formal.cpp_type.endswith("&")
        is_fixed = is_fixed and local.name not in self._macro_words
        return is_fixed or (by_value and is_sole_use and not scopes.may_repeat(local.declaration))

    def _works_as_reference(self, index: int) -> bool:
        """Whether a mention of a tensor pointer is `x->`, `*x` or a function's argument."""
        tokens = self._tokens
        if self._scopes.is_in_copying_lambda(index):
            return False
        if tokens[index + 1].text == "->" or self._is_dereferenced(index):
            return True
        callee = tokens.name_before(tokens.enclosing[index])
        return (
            tokens[index - 1].text in ("(", ",")
            and tokens[index + 1].text in (")", ",")
            and callee is not None
            and not tokens[callee].text.isupper()
            and tokens[callee].text not in ("if", "while", "decltype", "sizeof", "assert")
            and not self._scopes.is_reassigned(index)
        )

    def _is_dereferenced(self, index: int) -> bool:
        return (
            self._tokens[index - 1].text == "*"
            and self._scopes.is_prefix(index - 1)
            and self._tokens[index + 1].text not in ("->", "[", "++", "--")
        )

    def _merge(self, local: Local, formal: Formal) -> None:
        site, tokens = self._site(local, formal), self._tokens
        self._pruner.remove_keeping_comments(local.declaration)
        if site is None or formal.sites[site] == SUBJECT:
            return
        for index in self._scopes.uses(local):
            if tokens[index + 1].text == "->":
                self._pruner.edits.replace(tokens.span(index + 1, index + 1), ".")
            elif self._is_dereferenced(index):
                self._pruner.edits.replace(tokens.span(index - 1, index), local.name)
            else:
                self._pruner.edits.replace(tokens.span(index, index), "&" + local.name)
