"""`mutable_data` and `AllocateTmpTensor` become the context's `Alloc`."""

from __future__ import annotations

import re
from dataclasses import replace

from phi_codegen.migrate.backends import CPU, ONEDNN, Backend
from phi_codegen.migrate.legacy.outline import span_of
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.context_uses import Call, member_call
from phi_codegen.migrate.rewrite.scopes import Local
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Part, Span, indent_at

_DEVICE = r"\.(?:template)?device_context(?:<[\w:]*>)?\(\)"


class Allocations:
    """Only memory on the context's own place changes; `mutable_data` elsewhere stays valid."""

    def __init__(self, pruner: Pruner, old_context: str, backend: Backend, target: Target) -> None:
        self._pruner, self._scopes, self._tokens = pruner, pruner.scopes, pruner.scopes.tokens
        self._old_context, self._target = old_context, target
        has_context = bool(old_context) or self._scopes.function.context_index is not None
        self._is_host = has_context and backend in (CPU, ONEDNN)
        self._calls: list[tuple[Call, int]] = []  # with the last token of the receiver
        for index, token in enumerate(self._tokens.items):
            if token.text == "mutable_data" and old_context and pruner.is_live(token.start):
                self._find(index - 2 - (self._tokens[index - 1].text == "template"))
        self._remove_unused_places()

    def _find(self, receiver_end: int) -> None:
        call = member_call(self._tokens, receiver_end)
        node = self._scopes.node_at(call.span) if call else None
        if call is None or node is None or node.type != "call_expression":
            return
        places = [n for n, argument in enumerate(call.arguments) if self._is_own_place(*argument)]
        is_typed = bool(call.template_arguments)
        # <T>(place), <T>(dims, place), (place) and (place, dtype). A requested size has no equal.
        if len(call.arguments) > 2 or places != [len(call.arguments) - 1 if is_typed else 0]:
            return
        sees_context = all(
            re.match(r"\[&[,\]]", c) for c in self._scopes.captures_around(receiver_end)
        )
        if node.end_byte != call.span[1] or not sees_context:
            return
        whole = replace(call, first=self._tokens.at(node.start_byte), span=span_of(node))
        if is_typed or (self._target is Target.PADDLE and self._is_repeatable(whole, receiver_end)):
            self._calls.append((whole, receiver_end))
            self._pruner.drop(self._tokens.span(*call.arguments[places[0]]))

    def _is_repeatable(self, call: Call, receiver_end: int) -> bool:
        return {"(", "++", "--"}.isdisjoint(self._tokens.texts(call.first, receiver_end))

    def _is_smart_pointer(self, index: int) -> bool:
        local = self._scopes.local_at(index)
        written = self._scopes.function.source.of(local.declaration) if local else ""
        return re.search("(shared|unique)_ptr|make_(shared|unique)", written) is not None

    def _is_context(self, index: int) -> bool:
        local = self._scopes.local_at(index)
        if local is None or local.value is None:
            return self._tokens[index].text == self._old_context
        written = "".join(self._scopes.function.source.of(local.value).split())
        return re.fullmatch(self._old_context + _DEVICE, written) is not None

    def _is_own_place(self, first: int, last: int) -> bool:
        texts = self._tokens.texts(first, last)
        if re.fullmatch(rf"\w+(?:{_DEVICE})?\.GetPlace\(\)", "".join(texts)):
            return self._is_context(first)
        if texts[-3:] == ["CPUPlace", "(", ")"]:
            return self._is_host
        local = self._scopes.local_at(first) if first == last else None
        if local is None or local.value is None or local.value.end_byte > self._tokens[first].start:
            return False
        is_fixed = not any(map(self._scopes.is_reassigned, self._scopes.uses(local)))
        return is_fixed and self._is_own_place(*self._pruner.token_range(local.value))

    def _remove_unused_places(self) -> None:
        consumed: dict[Local, None] = {}
        for call, _ in self._calls:
            for first, last in call.arguments:
                if first == last and not self._pruner.is_live(self._tokens[first].start):
                    consumed.update(
                        {local: None for local in [self._scopes.local_at(first)] if local}
                    )
        for local in consumed:
            starts = (self._tokens[index].start for index in self._scopes.uses(local))
            if local.is_own_statement and not any(map(self._pruner.is_live, starts)):
                self._pruner.remove(span_of(local.declaration))

    def _alloc(self, context: Part, element: Part, tensor: list[Part]) -> list[Part]:
        return [context, ".template Alloc<", element, ">(", *tensor, ")"]

    def rewrite(self, context: str) -> None:
        for call, receiver_end in self._calls:
            self._pruner.edits.replace(call.span, *self._replacement(call, receiver_end, context))

    def _replacement(self, call: Call, receiver_end: int, context: str) -> list[Part]:
        tokens = self._tokens
        receiver, access = tokens.span(call.first, receiver_end), tokens[receiver_end + 1].text
        address = "&" if access == "." else "&*" * self._is_smart_pointer(call.first)
        pointer: list[Part] = [address, receiver]
        arguments: list[Part] = [tokens.span(*argument) for argument in call.arguments]
        if not call.template_arguments:
            dtype = arguments[1:] or [receiver, access + "dtype()"]
            return [context + ".Alloc(", *pointer, ", ", *dtype, ")"]
        element = self._element(receiver_end)
        if len(arguments) == 1:
            return self._alloc(context, element, pointer)
        resize: list[Part] = [receiver, access + "Resize(", arguments[0], ")"]
        if self._stands_alone(call) and self._is_repeatable(call, receiver_end):
            line = ";\n" + indent_at(tokens.source, call.span[0])
            return [*resize, line, *self._alloc(context, element, pointer)]
        return self._alloc(context, element, ["&", *resize])

    def _element(self, receiver_end: int) -> Span:
        opener = receiver_end + 3 + (self._tokens[receiver_end + 2].text == "template")
        return self._tokens.span(*self._tokens.arguments(opener)[0])

    def _stands_alone(self, call: Call) -> bool:
        return (
            self._tokens[call.first - 1].text in (";", "{", "}")
            and self._tokens[call.last + 1].text == ";"
            and self._tokens[self._tokens.enclosing[call.first]].text == "{"
        )

    def rewrite_temporary(self, call: Call) -> None:
        """`AllocateTmpTensor<T, Context>(dims, context)` resizes and allocates a new tensor."""
        dims, context = (self._tokens.span(*argument) for argument in call.arguments)
        element, local = self._element(call.first), self._scopes.initialised_by(call.span)
        line = ";\n" + indent_at(
            self._tokens.source, local.declaration.start_byte if local else call.span[0]
        )
        if local and local.is_own_statement and not re.search(r"const|&", local.type):
            name = (local.scope[0], local.scope[0] + len(local.name))
            self._pruner.edits.replace(
                (local.declaration.start_byte, call.span[1]),
                *("phi::DenseTensor ", name, line, name, ".Resize(", dims, ")", line),
                *self._alloc(context, element, ["&", name]),
            )
            return
        fresh = "allocated"
        while self._scopes.is_taken(fresh):
            fresh += "_"
        inner = line + "  "
        self._pruner.edits.replace(
            call.span,
            *(
                "[&] {",
                inner[1:],
                f"phi::DenseTensor {fresh}",
                inner,
                f"{fresh}.Resize(",
                dims,
                ")",
                inner,
            ),
            *self._alloc(context, element, [f"&{fresh}"]),
            *(inner, f"return {fresh}", line, "}()"),
        )
