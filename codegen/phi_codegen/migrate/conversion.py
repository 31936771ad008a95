"""Converts each registration of each kernel class, without touching a file yet."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

from phi_codegen import progress
from phi_codegen.migrate.backends import CPU, GPU, GPUDNN, Backend
from phi_codegen.migrate.binding.binder import Binder
from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.dispatch import dispatch_of
from phi_codegen.migrate.drafting import Drafter
from phi_codegen.migrate.drafts import Draft
from phi_codegen.migrate.findings import Outcome, Status, Todo, UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.op_makers import OpMakers
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.legacy.registrations import Registration, read_registrations
from phi_codegen.migrate.notes import notes_on
from phi_codegen.migrate.paddle_only import paddle_only_names
from phi_codegen.migrate.paddle_tree import PaddleTree
from phi_codegen.migrate.patches.insertions import PlacedPatch
from phi_codegen.migrate.rewrite.function_names import FunctionNames
from phi_codegen.migrate.rewrite.helpers import Helpers, Twin
from phi_codegen.migrate.rewrite.instances import Instances, definitions_for, read_instances
from phi_codegen.migrate.rewrite.kernels import can_inline, forwarding_kernel, inline_kernel
from phi_codegen.migrate.rewrite.members import other_members, unused_members
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.source import Source, parse, readable
from phi_codegen.spec import Specs, kernel_function_name
from phi_codegen.spec.layout import default_yaml_dir


@dataclass(frozen=True)
class NewKernel:
    binding: Binding
    name: str
    text: str
    work: Twin
    unmoved: Sequence[int]  # the inputs that stay on their own device


@dataclass(eq=False)
class Conversion:
    kernel_class: Class
    registration: Registration
    outcome: Outcome
    bindings: list[Binding] = field(default_factory=list)
    instances: Instances | None = None
    kernels: list[NewKernel] = field(default_factory=list)
    draft: Draft | None = None
    patch: PlacedPatch | None = None
    replaced_by: Conversion | None = None  # another registration that becomes the very same kernel

    def twins(self) -> list[Twin]:
        return list(
            dict.fromkeys(twin for kernel in self.kernels for twin in kernel.work.closure())
        )

    def covers(self, other: Conversion) -> bool:
        if (
            self.instances is None
            or other.instances is None
            or self.outcome.todo
            or other.outcome.todo
        ):
            return False
        is_same = (
            self.kernel_class is other.kernel_class and self.outcome.code == other.outcome.code
        )
        return is_same and set(other.instances.dtypes) <= set(self.instances.dtypes)

    def refuse(self, reason: str) -> None:
        self.outcome.todo.append(self.registration.source.todo(self.registration.span[0], reason))


class Converter:
    def __init__(
        self, corpus: Corpus, specs: Specs, target: Target, existing: Collection[tuple[str, str]]
    ) -> None:
        """`existing` holds the kernel and the backend of each PHI registration in the sources."""
        self._corpus, self._target, self.tree = corpus, target, PaddleTree(corpus)
        self._existing = {*existing, *(self.tree.kernels if target is Target.PADDLE else ())}
        self._binder = Binder(specs, corpus)
        self._owns_specs = specs.root != default_yaml_dir()
        self._names = FunctionNames(self._are_compiled_together)
        self._helpers = Helpers(corpus, target, self._names)
        self._conversions: list[Conversion] = []
        self._outcomes: list[Outcome] = []
        self._uses = self._classes()
        self._drafter = Drafter(corpus, self._binder, self.tree, target, self._uses, self._existing)

    @property
    def makers(self) -> OpMakers:
        return self._binder.makers

    def run(self) -> tuple[list[Outcome], list[Conversion]]:
        """Every outcome, and the conversions that are safe to write."""
        for found, registrations in progress.counted(self._uses.items(), "converting classes"):
            self._convert_class(found, registrations)
        self._settle_rivals(self._conversions)
        return self._outcomes, [c for c in self._conversions if c.outcome.status is Status.MIGRATED]

    def _are_compiled_together(self, first: Hashable, second: Hashable) -> bool:
        """As a header with the CPU kernel is with the .cu file that has the GPU one."""
        if isinstance(first, Source) and isinstance(second, Source):
            return not set(self._corpus.users_of(first)).isdisjoint(self._corpus.users_of(second))
        return first == second

    def _classes(self) -> dict[Class, list[Registration]]:
        uses: dict[Class, list[Registration]] = {
            found: []
            for source in self._corpus.legacy_sources
            for found in self._corpus.outline(source).classes
            if found.element_type and not _only_declares(found)
        }
        for source in progress.counted(self._corpus.sources, "finding registrations"):
            for registration in read_registrations(source):
                for name in dict.fromkeys(entry.class_name for entry in registration.entries):
                    classes = [
                        found
                        for found in self._corpus.classes(name, source)
                        if found.bases or _compute_of(found)
                    ]
                    for found in definitions_for(classes, registration):
                        uses.setdefault(found, []).append(registration)
                    if not classes:
                        self._report_missing_class(registration, name)
        return uses

    def _report_missing_class(self, registration: Registration, name: str) -> None:
        source, offset = registration.source, registration.span[0]
        todo = source.todo(
            offset,
            registration.obstacle
            or f"no definition of the class {name} was found; give its file too",
        )
        self._outcomes.append(Outcome(todo.file, todo.line, name, registration.op, todo=[todo]))

    def _convert_class(self, found: Class, registrations: list[Registration]) -> None:
        path, line = str(found.source.path), found.source.line(found.node.start_byte)
        if not registrations:
            todo = found.source.todo(
                found.node.start_byte,
                f"no registration of {found.name} was found; "
                "give the file that registers it, with any macro around it written out",
            )
            self._outcomes.append(Outcome(path, line, found.name, todo=[todo]))
        conversions = [
            self._bind(found, r, Outcome(path, line, found.name, r.op)) for r in registrations
        ]
        bindings = [binding for conversion in conversions for binding in conversion.bindings]
        for binding in bindings:
            binding.siblings = tuple(other for other in bindings if other.op != binding.op)
        self._conversions += conversions
        is_shared = len({binding.kernel for binding in bindings}) > 1
        for conversion in conversions:
            self._outcomes.append(conversion.outcome)
            if conversion.bindings:
                self._convert(conversion, is_shared=is_shared)
            if conversion.outcome.status is Status.MIGRATED:
                self._names.keep()
            self._names.forget()

    def _bind(self, found: Class, registration: Registration, outcome: Outcome) -> Conversion:
        conversion = Conversion(found, registration, outcome)
        op, backend = registration.op, registration.backend
        outcome.backend = backend.name if backend else None
        if registration.obstacle or backend is None:
            conversion.refuse(registration.obstacle or "")
            return conversion
        try:
            bindings = self._binder.bind(op, backend)
        except UnprovenError as error:
            outcome.status, outcome.in_spec = Status.PARTIAL, True
            conversion.refuse(str(error))
            return conversion
        # This project's runtime has no argument mappings, so only the specs' kernels are called.
        conversion.bindings = [b for b in bindings if b.in_spec or self._target is Target.PADDLE]
        outcome.in_spec = bool(bindings)
        if not bindings:
            self._draft(conversion, backend)
        return conversion

    def _draft(self, conversion: Conversion, backend: Backend) -> None:
        op = conversion.registration.op
        try:
            draft = conversion.draft = self._drafter.draft(op, backend)
        except UnprovenError as error:
            conversion.refuse(str(error))
            return
        conversion.outcome.draft, conversion.bindings = readable(draft.yaml), [draft.binding]
        if not self._owns_specs:
            conversion.refuse(
                f"the specs lack {op}; name a folder of your own with --yaml, and it gets the draft"
            )
        elif obstacle := self._drafter.obstacle(draft):
            conversion.refuse(obstacle)

    def _convert(self, conversion: Conversion, *, is_shared: bool) -> None:
        found, outcome = conversion.kernel_class, conversion.outcome
        outcome.status, outcome.kernel = Status.PARTIAL, conversion.bindings[0].kernel
        compute = _compute_of(found)
        if obstacles := self._class_obstacles(found, compute, conversion.registration):
            outcome.todo += obstacles
            return
        assert compute is not None
        try:
            instances = conversion.instances = read_instances(found, conversion.registration)
        except UnprovenError as error:
            conversion.refuse(str(error))
            return
        make = (
            inline_kernel if can_inline(found, instances) and not is_shared else forwarding_kernel
        )
        for binding in tuple(conversion.bindings):
            kernel = make(self._helpers, compute, binding, instances)
            is_spare = not binding.is_reached and len(conversion.bindings) > 1
            if is_spare and any(twin.problems for twin in kernel.work.closure()):
                conversion.bindings.remove(binding)
                outcome.kernel = conversion.bindings[0].kernel
                outcome.notes.append(
                    f"the operator only calls {outcome.kernel}; {binding.kernel}, which the "
                    "C++ API calls, lacks what the class reads and is not written"
                )
                continue
            name = self._kernel_name(conversion, binding, kernel.render())
            dispatch = dispatch_of(binding, self._binder.makers)
            outcome.todo += [todo for todo in dispatch.todo if todo not in outcome.todo]
            outcome.notes += [note for note in dispatch.notes if note not in outcome.notes]
            text = respell(kernel.render(name))
            conversion.kernels.append(NewKernel(binding, name, text, kernel.work, dispatch.unmoved))
        twins = conversion.twins()
        outcome.todo += sorted({problem for twin in twins for problem in twin.problems})
        outcome.extras = sorted({extra for twin in twins for extra in twin.extras})
        lifted = [text for twin in twins if twin.is_lifted for text in twin.texts.values()]
        pieces = dict.fromkeys([*(kernel.text for kernel in conversion.kernels), *lifted])
        outcome.code = readable("\n\n".join(pieces) + "\n")
        outcome.notes += notes_on(conversion.bindings[0], conversion.kernels[0].work)
        if not outcome.todo:
            self._verify(conversion)
        if not outcome.todo:
            outcome.status = Status.MIGRATED

    def _class_obstacles(
        self, found: Class, compute: Function | None, registration: Registration
    ) -> list[Todo]:
        def at_class(reason: str) -> list[Todo]:
            return [found.source.todo(found.node.start_byte, reason)]

        if not self._corpus.is_given(found.source):
            return at_class(f"{found.name} is in a file that was not given; give it too")
        if found.element_type is None:
            return at_class(
                f"{found.name} derives from another kernel class; migrate the two together"
            )
        if self._has_other_definitions(found, registration):
            return at_class(f"{found.name} is specialised or defined twice; merge the definitions")
        if compute is None or compute.body is None:
            return at_class(f"{found.name} does not define Compute inside the class; move it there")
        state = [span for span, name in other_members(found) if name is None]
        state += [m.span for m in found.members if m.is_constructor or m.name.startswith("~")]
        reason = (
            "a PHI kernel is a plain function and cannot hold this member; move it out of the class"
        )
        if state:
            return [found.source.todo(span[0], reason) for span in state]
        # A class that is named elsewhere stays, and its members with it.
        return [
            found.source.todo(
                member.span[0],
                f"no kernel calls {member.name}, so it would be lost; move it out or delete it",
            )
            for member in unused_members(found)
            if not self._is_called_from_outside(found, member)
        ]

    def _is_called_from_outside(self, found: Class, member: Function) -> bool:
        call = re.compile(rf"\b{found.name}\b[^;(){{}}]*::\s*{re.escape(member.name)}\b")
        return any(call.search(source.masked) for source in self._corpus.users_of(found.source))

    def _has_other_definitions(self, found: Class, registration: Registration) -> bool:
        """A specialisation, of the class or of a member, may stand beside the registration."""
        registered_in = registration.source
        definitions = list(self._corpus.classes(found.name, registered_in))
        is_settled = definitions_for(definitions, registration) == [found]
        return (
            not is_settled
            or (bool(found.pattern) and len(definitions) == 1)
            or any(
                function.scope == found.name and function.owner is None
                for source in self._corpus.visible(registered_in)
                if self._corpus.is_given(source) and found.name in source.text
                for function in self._corpus.outline(source).functions
            )
        )

    def _kernel_name(self, conversion: Conversion, binding: Binding, text: str) -> str:
        usual = kernel_function_name(binding.kernel)
        stem, backend = usual.removesuffix("Kernel"), binding.backend
        # CPU and GPU often share one function. GPU and GPUDNN share a context, so under one name
        # the linker would take their two functions for the same.
        shared = [stem + "PhiKernel"] if backend in (CPU, GPU) else []
        choices = [usual, *shared, stem + backend.name + "PhiKernel"]
        if backend is GPUDNN:
            choices[0] = stem + "GPUDNNKernel"
        files = (conversion.kernel_class.source, conversion.registration.source)
        return self._names.give(
            files[0],
            binding.kernel + text,
            choices,
            lambda name: all(self._corpus.is_unused(name, file) for file in files),
        )

    def _verify(self, conversion: Conversion) -> None:
        if parse(conversion.outcome.code).has_error:
            conversion.refuse("the new code does not parse; convert this kernel yourself")
        source, backend = conversion.kernel_class.source, conversion.bindings[0].backend
        written = [text for twin in conversion.twins() for text in twin.texts.values()]
        written += [kernel.text for kernel in conversion.kernels]
        if self._target is Target.PADDLE:
            extras = set(conversion.outcome.extras)
            try:
                placed = self.tree.patch_for(backend, "".join(written), extras, source)
                conversion.patch = placed
                conversion.outcome.addition = placed.patch.subject if placed else None
            except UnprovenError as error:
                conversion.refuse(str(error))
        elif missing := paddle_only_names(self._corpus, source, written):
            conversion.refuse(
                f"the kernel uses {', '.join(missing)}, which only Paddle has; replace that, "
                "or pass --target paddle to write for Paddle's tree"
            )
        for binding in conversion.bindings:
            if (binding.kernel, binding.backend.name) in self._existing:
                conversion.refuse(
                    f"a PHI kernel {binding.kernel} for this backend exists already; "
                    "delete one of the two"
                )

    def _settle_rivals(self, conversions: list[Conversion]) -> None:
        """Once a kernel is registered, it gets the calls of every operator that maps to it."""
        rivals: dict[tuple[str, str], list[Conversion]] = defaultdict(list)
        for conversion in conversions:
            for binding in conversion.bindings if conversion.outcome.in_spec else ():
                rivals[binding.kernel, binding.backend.name].append(conversion)
        for (kernel, _), group in rivals.items():
            ops = sorted({conversion.registration.op for conversion in group})
            if len(ops) == 1:
                continue
            widest = max(group, key=lambda conversion: len(conversion.registration.entries))
            if all(map(widest.covers, group)):
                for conversion in group:
                    conversion.replaced_by = None if conversion is widest else widest
                continue
            for conversion in group:
                conversion.outcome.status = Status.PARTIAL
                conversion.refuse(
                    f"{' and '.join(ops)} would share the kernel {kernel}; merge their classes"
                )


def _only_declares(found: Class) -> bool:
    """A template whose specialisations hold the code."""
    return bool(found.template) and not found.pattern and not any(m.body for m in found.members)


def _compute_of(found: Class) -> Function | None:
    return next((m for m in found.members if m.name == "Compute" and m.context_index == 0), None)
