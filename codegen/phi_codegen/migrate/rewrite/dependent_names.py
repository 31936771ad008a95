"""A kernel's context is now a template parameter, so what derives from it has a dependent type."""

from __future__ import annotations

import re

from phi_codegen.migrate.rewrite.body import Body
from phi_codegen.migrate.rewrite.context_uses import member_call


def mark_member_templates(body: Body) -> None:
    """`dev_ctx.Alloc<T>(x)` becomes `dev_ctx.template Alloc<T>(x)`, or `<` would be less-than."""
    tokens, dependent = body.tokens, _dependent_names(body)
    for index, token in enumerate(tokens.items):
        if token.text not in dependent or not tokens.is_plain_name(index):
            continue
        end = index
        while call := member_call(tokens, end):
            is_own_read = end == index and token.text == body.old_context
            if call.template_arguments and tokens[end + 2].text != "template" and not is_own_read:
                body.edits.insert(tokens[end + 2].start, "template ")
            if is_own_read and not call.method.endswith("device_context"):
                break
            end = call.last


def _dependent_names(body: Body) -> set[str]:
    """The context, and the locals that take their type from an expression with it."""
    source, names = body.function.source, {body.old_context}
    reads = [site.span for site in body.sites if site.read]
    variables = [local for same_name in body.scopes.locals.values() for local in same_name]
    for local in sorted(variables, key=lambda each: each.scope):
        if local.value is None:
            continue
        start, end = local.value.start_byte, local.value.end_byte
        mentions = (
            token
            for token in body.tokens.items[body.tokens.at(start) : body.tokens.at(end)]
            if token.text in names and not any(s <= token.start < e for s, e in reads)
        )
        # A reference to the device context may merge with the new parameter, whatever its type.
        is_context = "&" in local.type and "device_context" in source.of(local.value)
        if (is_context or re.search(r"\bauto\b", local.type)) and any(mentions):
            names.add(local.name)
    return names
