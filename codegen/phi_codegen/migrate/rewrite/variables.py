"""Questions about Variables that a PHI signature answers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.binding.names import find_slot
from phi_codegen.migrate.legacy.outline import span_of
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.context_uses import DENSE_TENSOR, Call, member_call
from phi_codegen.spec import Role

_GETTERS = {"InputVar": ("Input", "Get"), "OutputVar": ("Output", "GetMutable")}
_EMPTY_NAME_TEST = re.compile(r"\w+(\[\w+\] [!=]=)\s+[\w:]*kEmptyVarName\b")


def remove_type_checks(pruner: Pruner, binding: Binding, calls: Sequence[Call]) -> None:
    """Code for another tensor class stays, and is reported: dropping it would lose a feature."""
    scopes, tokens = pruner.scopes, pruner.scopes.tokens
    for call in calls:
        local = scopes.initialised_by(call.span)
        name = tokens.variable_name(*call.arguments[0]) if call.arguments else None
        if call.method != "InputVar" or not (local and local.is_own_statement and name):
            continue
        slot = find_slot(binding, Role.INPUT, name)
        if slot is None or slot.cpp_type != "const DenseTensor&":
            continue
        uses = scopes.uses(local)
        for index in uses:
            test = member_call(tokens, index)
            if test and test.method == "IsType" and pruner.is_live(test.span[0]):
                _remove_check(pruner, test)
        if not any(pruner.is_live(tokens[index].start) for index in uses):
            pruner.remove(span_of(local.declaration))


def unwrap_tensors(pruner: Pruner, calls: Sequence[Call]) -> list[Call]:
    """The calls, with `InputVar("X")` as `Input("X")` where only its dense tensor is ever taken."""
    scopes, tokens = pruner.scopes, pruner.scopes.tokens
    unwrapped = []
    for call in calls:
        method, getter = _GETTERS.get(call.method, ("", ""))
        local = scopes.initialised_by(call.span) if method else None
        uses = scopes.uses(local) if local and re.search(r"\bauto\b", local.type) else []
        taken = [member_call(tokens, use) for use in uses if pruner.is_live(tokens[use].start)]
        gets = [
            each
            for each in taken
            if each
            and each.method == getter
            and DENSE_TENSOR.fullmatch("".join(each.template_arguments))
        ]
        if not gets or len(gets) < len(taken):
            unwrapped.append(call)
            continue
        for each in gets:
            # The local is now the tensor's address. Get gave a reference, and GetMutable a pointer.
            name = tokens[each.first].text
            is_whole = tokens[each.last + 1].text in (";", ",", ")")
            code = name if method == "Output" else f"*{name}" if is_whole else f"(*{name})"
            pruner.edits.replace(each.span, code)
            scopes.hidden.add(name)
        unwrapped.append(replace(call, method=method, template_arguments=("phi::DenseTensor",)))
    return unwrapped


def _remove_check(pruner: Pruner, test: Call) -> None:
    tokens = pruner.scopes.tokens
    truth = DENSE_TENSOR.fullmatch("".join(test.template_arguments)) is not None
    node = pruner.scopes.enclosing(test.span, ("if_statement", "expression_statement"))
    if node is None or not pruner.can_prune(node):
        return
    condition = node.child_by_field_name("condition")
    if condition is None:
        before, after = (
            tokens.texts(test.first - 3, test.first - 1),
            tokens.texts(test.last + 1, test.last + 3),
        )
        is_check = before[1:] == ["PADDLE_ENFORCE_EQ", "("] and before[0] in ";{}"
        if is_check and after == [",", str(truth).lower(), ","]:
            pruner.remove(span_of(node))
        return
    taken = pruner.truth(condition, {(test.first, test.last): truth})
    dead = node.child_by_field_name("alternative" if taken else "consequence")
    if taken is not None and (dead is None or pruner.only_throws(dead)):
        pruner.keep_branch(node, taken=taken)


def replace_name_tests(pruner: Pruner, calls: Sequence[Call]) -> None:
    """`names[i] != kEmptyVarName` asks whether an output is wanted, and so does `outs[i]`."""
    scopes, tokens = pruner.scopes, pruner.scopes.tokens
    locals_of = {
        (call.method, "".join(tokens.texts(*call.arguments[0]))): local
        for call in calls
        if call.arguments and (local := scopes.initialised_by(call.span)) and local.is_own_statement
    }
    for (method, name), names in locals_of.items():
        outputs = locals_of.get(("MultiOutput", name))
        if method != "OutputNames" or outputs is None or len(scopes.locals[outputs.name]) > 1:
            continue
        tests = [_EMPTY_NAME_TEST.match(tokens.source, tokens[i].start) for i in scopes.uses(names)]
        found = [
            test for test in tests if test and outputs.scope[0] < test.start() < outputs.scope[1]
        ]
        is_changed = any(
            tokens[i + 1].text == "=" or tokens[i + 4].text == "=" for i in scopes.uses(outputs)
        )
        if len(found) == len(tests) and not is_changed:
            pruner.remove(span_of(names.declaration))
            for test in found:
                own_name = (outputs.scope[0], outputs.scope[0] + len(outputs.name))
                pruner.edits.replace(test.span(), own_name, test.span(1), " nullptr")
