"""Decides whether an operator without a spec can be migrated in place, and under which name."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from phi_codegen.migrate.backends import ONEDNN, Backend
from phi_codegen.migrate.binding.binder import Binder
from phi_codegen.migrate.drafts import Choices, Draft, draft_for, drafted_forward
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.gradients import GRAD, gradient_of
from phi_codegen.migrate.legacy.outline import Class
from phi_codegen.migrate.legacy.registrations import Registration
from phi_codegen.migrate.paddle_tree import OP_UTILS, PaddleTree
from phi_codegen.migrate.targets import Target
from phi_codegen.spec.layout import is_upstream

# Paddle's own name for the first version of an operator, as in legacy_expand.
_OLD_VERSION = "legacy_"
_READ = re.compile(r'\b(?:Attr|Input|Output)\s*<[^;()]*>\(\s*([\w:]*GradVarName\()?"(\w+)"')


class Drafter:
    def __init__(
        self,
        corpus: Corpus,
        binder: Binder,
        tree: PaddleTree,
        target: Target,
        uses: Mapping[Class, Sequence[Registration]],
        existing: Collection[tuple[str, str]],
    ) -> None:
        self._corpus, self._binder, self._tree, self._target = corpus, binder, tree, target
        self._kernels = {kernel for kernel, _ in existing}
        self._plain_classes: dict[str, list[Class]] = {}
        for found, registrations in uses.items():
            for registration in registrations:
                if registration.backend is not ONEDNN:
                    self._plain_classes.setdefault(registration.op, []).append(found)

    def draft(self, op: str, backend: Backend) -> Draft:
        """Raises with the reason if there can be none."""
        binder, makers = self._binder, self._binder.makers
        forward = drafted_forward(op, makers)
        successor = binder.successor(forward or op) or binder.successor(op)
        clash = binder.entry_without_kernel(forward or op)
        if forward and forward != op and not successor and binder.is_specified(forward):
            raise UnprovenError(f"the specs have {forward} and lack {op}; add it")
        draft = None
        if forward:
            compat = [each for each in binder.specs.compat if each.legacy_name == forward]
            listed = {extra.name: extra for each in compat for extra in each.extra_attrs}
            # Only Paddle's own specs may have a name both as an argument and as an extra.
            barred = set() if is_upstream(binder.specs.root) else set(listed)
            gradient = gradient_of(forward, makers)
            family = (forward, gradient.op if gradient else forward + "_grad")
            needed = [self._read_without_onednn(each) - barred for each in family]
            prefix = _OLD_VERSION if successor or clash else ""
            draft = draft_for(op, backend, makers, Choices(prefix, listed, *needed))
        if draft:
            return draft
        if successor:
            raise UnprovenError(
                f"in PHI the name {op} belongs to {successor}, a later operator; "
                "port the kernel to that one, or give the file with its OpMaker"
            )
        if clash:
            raise UnprovenError(
                f"the specs lack a kernel for {op}: their entry {clash} names none of that name; "
                "add one"
            )
        if forward:
            raise UnprovenError(
                f"the specs lack {op}, and it cannot be drafted as the gradient of {forward} "
                "alone; add it"
            )
        raise UnprovenError(
            f"the specs lack {op}; add it, or give the file with its OpMaker for a draft"
        )

    def _read_without_onednn(self, op: str) -> set[str]:
        """What the operator's other kernels may read: their contexts carry next to no extras."""
        return {
            name + GRAD * bool(is_gradient)
            for found in self._plain_classes.get(op, ())
            for function in self._corpus.outline(found.source).functions
            if function.context_index is not None and function.owner in (None, found)
            for is_gradient, name in _READ.findall(found.source.text, *function.span)
        }

    def obstacle(self, draft: Draft) -> str | None:
        """Why the draft cannot be written as it is."""
        file = self._binder.makers.file_of(draft.signatures[0].op)
        for signature in draft.signatures:
            op, kernel = signature.op, signature.kernel
            is_taken = kernel in self._kernels or self._binder.is_specified(kernel)
            if is_taken or self._binder.is_mapped(op):
                return (
                    f"{op} already has a PHI kernel or an argument mapping, which a draft may not "
                    "match; write its entry yourself"
                )
            listed = self._tree.deprecation(op, file) if self._target is Target.PADDLE else None
            if listed and not self._corpus.is_given(listed[0]):
                return (
                    f"deprecated_op_names keeps {op} from every PHI kernel; "
                    f"give {OP_UTILS} too, and the name leaves that list"
                )
        return None
