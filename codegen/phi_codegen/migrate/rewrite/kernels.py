"""The PHI kernel function for one class and one binding."""

from __future__ import annotations

from dataclasses import dataclass

from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.values import SUBJECT, Read, Value, value_of
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.rewrite.dependent_names import mark_member_templates
from phi_codegen.migrate.rewrite.function_names import NAME
from phi_codegen.migrate.rewrite.helpers import Helpers, Twin
from phi_codegen.migrate.rewrite.instances import CONTEXT_TYPE, DTYPE, Instances
from phi_codegen.migrate.rewrite.members import block_of, leading_comment, other_members
from phi_codegen.migrate.rewrite.parameters import Formal
from phi_codegen.migrate.rewrite.substitution import CONTEXT, Substitution
from phi_codegen.migrate.text.edits import call_layout
from phi_codegen.migrate.text.tokens import WORD


@dataclass
class KernelText:
    """A kernel function that has no name yet."""

    work: Twin  # what it calls and reads
    comment: str
    dtype_name: str
    parameters: list[str]
    block: str

    def render(self, name: str = NAME) -> str:
        head = call_layout(f"void {name}(", self.parameters, ") {")
        template = f"template <typename {self.dtype_name}, typename {CONTEXT_TYPE}>\n"
        return self.comment + template + head + self.block[1:]


def _formals(binding: Binding) -> dict[Slot, Formal]:
    return {
        slot: Formal(slot.name, with_namespace(slot.cpp_type, "phi::")) for slot in binding.slots
    }


def can_inline(kernel_class: Class, instances: Instances) -> bool:
    """Whether Compute's body can be the kernel's, with T and Context as template parameters."""
    words = set(WORD.findall(kernel_class.source.masked, *kernel_class.span))
    names = {
        p.name: value for p, value in zip(kernel_class.template, instances.arguments, strict=True)
    }
    clashes = CONTEXT_TYPE in words and names.get(CONTEXT_TYPE) != CONTEXT_TYPE
    clashes = clashes or (DTYPE in words and DTYPE not in instances.arguments)
    in_aliases = {
        word
        for span, _ in other_members(kernel_class)
        for word in WORD.findall(kernel_class.source.masked, *span)
    }
    is_renamed_in_alias = any(
        value == CONTEXT_TYPE and name in in_aliases for name, value in names.items()
    )
    return instances.is_plain and not clashes and not is_renamed_in_alias


def inline_kernel(
    helpers: Helpers, compute: Function, binding: Binding, instances: Instances
) -> KernelText:
    assert compute.owner is not None
    names = {
        value: p.name for p, value in zip(compute.owner.template, instances.arguments, strict=True)
    }
    work, formals = Twin(NAME), _formals(binding)
    body, redirects = helpers.analyse(compute, binding, work)

    def supply(read: Read) -> tuple[Formal, Value]:
        value = value_of(binding, read)
        return formals[value.slot] if value.slot else Formal("", ""), value

    renamed = {names[CONTEXT_TYPE]: CONTEXT_TYPE} if CONTEXT_TYPE in names else {}
    if renamed.keys() & (body.macro_words | body.scopes.hidden) - {CONTEXT_TYPE}:
        body.report(
            compute.span[0], f"a macro uses {names[CONTEXT_TYPE]}; rename that parameter to Context"
        )
    substitution = Substitution(body, redirects, supply)
    substitution.apply(list(formals.values()), is_kernel=True, renamed=renamed)
    mark_member_templates(body)
    block = block_of(body)
    work.problems = body.problems
    parameters = [str(formal) for formal in (substitution.context, *formals.values())]
    return KernelText(work, leading_comment(compute), names.get(DTYPE, DTYPE), parameters, block)


def forwarding_kernel(
    helpers: Helpers, compute: Function, binding: Binding, instances: Instances
) -> KernelText:
    """For a class that serves several kernels: Compute becomes a function that each one calls."""
    shared, formals = helpers.convert((compute,), binding), _formals(binding)
    arguments = [CONTEXT]
    for read in shared.needs:
        value = value_of(binding, read)
        arguments.append(value.code.replace(SUBJECT, value.slot.name if value.slot else ""))
    template = f"<{', '.join(instances.arguments)}>" if instances.arguments else ""
    call = call_layout(f"  {shared.name}{template}(", arguments, ");")
    work = Twin(NAME, needs=shared.needs, callees=[shared], extras=shared.extras)
    parameters = [f"const Context& {CONTEXT}", *map(str, formals.values())]
    return KernelText(work, "", DTYPE, parameters, f"{{\n{call}\n}}")
