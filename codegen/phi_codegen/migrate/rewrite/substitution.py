"""Puts the new parameters and the device context into an analysed body."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from phi_codegen.migrate.binding.names import snake_case
from phi_codegen.migrate.binding.values import SUBJECT, Read, Value
from phi_codegen.migrate.rewrite.body import Body, Site
from phi_codegen.migrate.rewrite.holders import holder_of
from phi_codegen.migrate.rewrite.lifetimes import VIEW
from phi_codegen.migrate.rewrite.parameters import Formal, Namer
from phi_codegen.migrate.text.edits import LINE_WIDTH, Span, indent_at, line_start, wrapped_choice

CONTEXT = "dev_ctx"

# Where a read's value comes from in this function: the parameter, and the expression on it.
Supplier = Callable[[Read], tuple[Formal, Value]]


@dataclass(frozen=True)
class Redirect:
    """How one call of a helper changes."""

    context_argument: int | None
    needs: Sequence[Read]
    name_index: int | None
    name: str
    template_arguments: Sequence[str] | None = None  # not None: a member became a free function


class Substitution:
    def __init__(self, body: Body, redirects: Sequence[Redirect], supplier: Supplier) -> None:
        self._body, self._redirects, self._supplier = body, redirects, supplier
        self._tokens, self._edits = body.tokens, body.edits
        self._namer = Namer(body.pruner, body.macro_words)
        self._hoisted: dict[str, str] = {}
        self.context = Formal(CONTEXT, "const Context&")

    def apply(
        self, formals: Sequence[Formal], *, is_kernel: bool, renamed: Mapping[str, str]
    ) -> None:
        """A kernel keeps the specs' parameter names; a helper keeps the names of its locals."""
        body = self._body
        supplied = [(site, *self._source_of(site)) for site in body.sites]
        for site, formal, value in supplied:
            formal.sites[site.span] = value.code
        tests = [read for reads in body.tensor_tests.values() for read in reads]
        for read in (*tests, *(read for redirect in self._redirects for read in redirect.needs)):
            self._supplier(read)[0].is_passed_on = True
        self._name_parameters(formals, is_kernel=is_kernel)
        for site, formal, value in supplied:
            if body.pruner.is_live(site.span[0]):
                self._substitute(site, formal, value)
        for span, reads in body.tensor_tests.items():
            self._edits.replace(span, " || ".join(map(self._argument, reads)))
        for redirect in self._redirects:
            self._redirect(redirect, renamed)
        for call in body.temporaries:
            body.allocations.rewrite_temporary(call)
        body.allocations.rewrite(self.context.name)
        for index, token in enumerate(self._tokens.items):
            if token.text in renamed and self._tokens[index - 1].text not in ("::", ".", "->"):
                self._edits.replace((token.start, token.end), renamed[token.text])
        self._declare_hoisted()

    def _source_of(self, site: Site) -> tuple[Formal, Value]:
        if site.read and site.value.is_argument:
            formal, value = self._supplier(site.read)
            cast = Value(f"static_cast<{site.cast}>({value.code})", value.slot)
            return formal, cast if site.cast else value
        return self.context, site.value

    def _name_parameters(self, formals: Sequence[Formal], *, is_kernel: bool) -> None:
        namer, old_context = self._namer, self._body.old_context
        namer.reserve([self.context, *formals])
        if holder_of(self._body.function):
            self.context.name = old_context
        elif old_context != CONTEXT and not namer.claim(self.context, rename_locals=is_kernel):
            self.context.name = old_context or namer.fresh(CONTEXT)
        for formal in formals:
            if not namer.claim(formal, rename_locals=is_kernel):
                formal.name = namer.fresh(formal.name + "_arg")

    def _substitute(self, site: Site, formal: Formal, value: Value) -> None:
        tokens, scopes, span = self._tokens, self._body.scopes, site.span
        first, after = tokens.at(span[0]), tokens.at(span[1])
        before_text, after_text = tokens[first - 1].text, tokens[after].text
        code = value.code.replace(SUBJECT, formal.name)
        local = scopes.initialised_by(span)
        is_attribute = site.read is not None and bool(site.read.type)
        needs_lvalue = not code.startswith("paddle::get<") and (
            before_text == "&" or (local and "&" in local.type and "const" not in local.type)
        )
        is_kept = local is not None and not VIEW.search(local.type)
        if value.code == "&" + SUBJECT and after_text == "->":
            span, code = (span[0], tokens[after].end), formal.name + "."
        elif value.code == "&" + SUBJECT and before_text == "*" and scopes.is_prefix(first - 1):
            span, code = (tokens[first - 1].start, span[1]), formal.name
        elif (
            (value.is_temporary and not is_kept)
            or (needs_lvalue and value.code != SUBJECT and (is_attribute or value.is_temporary))
            or (site.read and value.extra and " ? " in code and is_attribute and not local)
        ):
            code = self._hoist(code, site.read, span)
        elif local and value.extra:
            code = wrapped_choice(code, indent_at(tokens.source, local.declaration.start_byte))
        elif value.is_compound and not (
            before_text in ("=", "(", ",", "return") and after_text in (";", ")", ",")
        ):
            code = f"({code})"
        self._edits.replace(span, code)

    def _hoist(self, code: str, read: Read | None, span: Span) -> str:
        """The legacy value outlived its expression, so the new one gets a variable."""
        block = self._body.function.body
        assert block is not None
        if span[0] < block.start_byte:
            if self._tokens[self._tokens.at(span[1])].text == ".":
                self._body.report(
                    span[0], "this member initialiser would use a temporary; move it into the body"
                )
            return f"({code})"
        if "GetDnnAttr" in code and "HasDnnAttr" not in code:
            self._body.report(
                span[0], "this refers to an extra that may be absent; copy it into a local"
            )
        if code not in self._hoisted:
            self._hoisted[code] = self._namer.fresh(
                snake_case(read.name if read else "op_type") + "_value"
            )
        return self._hoisted[code]

    def _declare_hoisted(self) -> None:
        block = self._body.function.body
        assert block is not None
        indent = indent_at(self._tokens.source, self._body.function.node.start_byte) + "  "
        for code, name in self._hoisted.items():
            self._edits.insert(
                block.start_byte + 1,
                f"\n{indent}const auto {name} = {wrapped_choice(code, indent)};",
            )

    def _argument(self, read: Read, span: Span | None = None) -> str:
        formal, value = self._supplier(read)
        code = value.code.replace(SUBJECT, formal.name)
        return self._hoist(code, read, span) if value.is_temporary and span else code

    def _redirect(self, redirect: Redirect, renamed: Mapping[str, str]) -> None:
        tokens, text = self._tokens, self._tokens.source
        if (index := redirect.context_argument) is not None:
            span = tokens.span(index, index)
            gap = text[tokens[index + 1].end : tokens[index + 2].start]
            separator = "," + (gap if tokens[index + 1].text == "," and gap.isspace() else " ")
            arguments = [self.context.name, *(self._argument(r, span) for r in redirect.needs)]
            start, rest = line_start(text, span[0]), text[span[1] :].partition("\n")[0]
            width = span[0] - start + len(separator.join(arguments)) + len(rest)
            if redirect.needs and "\n" not in separator and width > LINE_WIDTH:
                separator = ",\n" + " " * (span[0] - start)
                if rest.startswith(", "):
                    span, arguments = (span[0], span[1] + 2), [*arguments, ""]
            self._edits.replace(span, separator.join(arguments))
        if redirect.name_index is None:
            return
        name, first, last = redirect.name, redirect.name_index, redirect.name_index
        if redirect.template_arguments is not None:
            first -= tokens[first - 1].text == "template"
            first -= 2 * (tokens.texts(first - 2, first - 1) == ["this", "->"])
            if redirect.template_arguments:
                name += "<" + ", ".join(
                    renamed.get(each, each) for each in redirect.template_arguments
                )
                has_own = tokens[last + 1].text == "<"
                name += ", " if has_own and tokens[last + 2].text != ">" else "" if has_own else ">"
                last += has_own
        self._edits.replace(tokens.span(first, last), name)
