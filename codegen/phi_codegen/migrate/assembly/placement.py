"""Writes kernels, twins and registrations where their legacy forms stood."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from phi_codegen.migrate.assembly.drafted import argument_mappings
from phi_codegen.migrate.assembly.file_frame import finish_file, includes_for
from phi_codegen.migrate.assembly.retirement import retired_classes, retired_helpers
from phi_codegen.migrate.backends import GPU
from phi_codegen.migrate.binding.cpp_types import canonical
from phi_codegen.migrate.conversion import Conversion, NewKernel
from phi_codegen.migrate.drafts import Draft
from phi_codegen.migrate.legacy.corpus import INCLUDE, Corpus
from phi_codegen.migrate.legacy.outline import Class, Function
from phi_codegen.migrate.legacy.registrations import Registration
from phi_codegen.migrate.paddle_tree import OP_UTILS, PaddleTree
from phi_codegen.migrate.rewrite.helpers import Twin
from phi_codegen.migrate.rewrite.instances import CONTEXT_TYPE, DTYPE
from phi_codegen.migrate.rewrite.members import loose_comments
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import (
    Edits,
    Span,
    call_layout,
    indent_at,
    line_start,
    whole_lines,
)
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import squeeze

Texts = dict[str, None]  # in order, each once


class Placement:
    def __init__(self, corpus: Corpus, target: Target) -> None:
        self._corpus, self._target = corpus, target
        self._edits: dict[Source, Edits] = {}
        self._includes: dict[Source, set[str]] = defaultdict(set)
        self._by_class: dict[Class, Texts] = defaultdict(dict)
        self._by_helper: dict[Function, Texts] = defaultdict(dict)
        self._borrowed: dict[str, list[Source]] = defaultdict(list)
        self._groups: dict[tuple[Function, ...], None] = {}
        self._beside_registrations: dict[tuple[Source, str], list[str]] = {}  # under which #ifs
        self._visited: set[tuple[Twin, Source]] = set()

    def place(self, conversions: Sequence[Conversion]) -> dict[Source, str]:
        """The new text of each file that changes."""
        for conversion in conversions:
            self._add(conversion)
        classes = retired_classes(self._corpus, conversions)
        helpers = retired_helpers(self._corpus, self._groups, classes)
        for found, texts in self._by_class.items():
            self._put(found.source, found.span, texts, replaces=found in classes)
            if found in classes:
                self._keep_comments(found)
        for function, texts in self._by_helper.items():
            self._put(function.source, function.span, texts, replaces=function in helpers)
        self._put_borrowed()
        return {
            source: finish_file(edits.render(), source, self._includes[source], self._target)
            for source, edits in self._edits.items()
        }

    def add_mappings(self, draft: Draft, file: Source, tree: PaddleTree) -> None:
        """Sends the operators that `file` registers to the drafted kernels. Call before `place`."""
        gap = "" if file.text.endswith("\n") else "\n"
        self._edits_of(file).insert(len(file.text), gap + argument_mappings(draft))
        self._includes[file].add(OP_UTILS)
        for signature in draft.signatures:
            if listed := tree.deprecation(signature.op, file):
                self._edits_of(listed[0]).replace(listed[1])

    def _edits_of(self, source: Source) -> Edits:
        return self._edits.setdefault(source, Edits(source.text))

    def _add(self, conversion: Conversion) -> None:
        found, registration = conversion.kernel_class, conversion.registration
        assert conversion.instances is not None
        if conversion.replaced_by:
            self._edits_of(registration.source).remove_lines(registration.span)
            return
        # Other template arguments may name things that are declared after the class.
        goes_last = not set(conversion.instances.arguments) <= {DTYPE, CONTEXT_TYPE}
        for kernel in conversion.kernels:
            for twin in kernel.work.callees:
                self._add_twin(twin, found, found.source, kernel)
            if not goes_last:
                self._by_class[found][kernel.text] = None
            for source in (found.source, registration.source):
                self._includes[source] |= includes_for(kernel.binding, self._target)
        source, span = registration.source, registration.span
        text = "\n\n".join(self._registration(conversion, kernel) for kernel in conversion.kernels)
        if self._target is Target.PADDLE and (guard := _guard_for(registration)):
            margin = "" if whole_lines(source.text, span) != span else "\n"
            text = f"{margin}#if {guard}\n{text}\n#endif{margin}"
        functions = [
            k.text for k in conversion.kernels if goes_last and self._is_new(k, registration)
        ]
        if functions:
            gap = "" if source.text.endswith("\n\n", 0, span[0]) else "\n"
            text = gap + _in_namespace(found.namespace, "\n\n".join(functions)) + "\n\n" + text
        self._edits_of(source).replace(span, text)

    def _is_new(self, kernel: NewKernel, registration: Registration) -> bool:
        """Whether no earlier registration in the file, such as the CPU's, brought the function."""
        around = registration.source.conditions_at(registration.span[0])
        earlier = self._beside_registrations.setdefault((registration.source, kernel.text), around)
        return earlier is around or earlier != around[: len(earlier)]

    def _add_twin(self, twin: Twin, found: Class, caller_file: Source, kernel: NewKernel) -> None:
        home = next(
            (f.source for f in twin.texts if f.body and self._corpus.is_given(f.source)),
            caller_file,
        )
        if (twin, home) in self._visited:
            return
        self._visited.add((twin, home))
        for callee in twin.callees:
            self._add_twin(callee, found, home, kernel)
        for function, text in twin.texts.items():
            if twin.is_lifted:
                self._by_class[found][text] = None
            elif self._corpus.is_given(function.source):
                self._by_helper[function][text] = None
                self._groups[tuple(twin.texts)] = None
                self._includes[function.source] |= includes_for(
                    kernel.binding, self._target, for_helper=True
                )
            elif squeeze(text) not in squeeze(respell(function.source.text)):
                self._borrowed[_in_namespace(function.namespace, text)].append(home)

    def _put(self, source: Source, span: Span, texts: Texts, *, replaces: bool) -> None:
        present = squeeze(source.text)
        new = [text for text in texts if squeeze(text) not in present]
        before = slice(line_start(source.text, span[0]), span[0])
        is_margin = not source.masked[before].strip() and source.text[before].count(
            "*/"
        ) == source.text[before].count("/*")
        gap = "\n\n" + (source.text[before] if is_margin else indent_at(source.text, span[0]))
        if replaces and new:
            self._edits_of(source).replace(span, gap.join(new))
        elif replaces:
            self._edits_of(source).remove_lines(span)
        elif new:
            comment = re.compile(r"[ \t]*//[^\n]*|").match(source.text, span[1])
            self._edits_of(source).insert(
                comment.end() if comment else span[1], gap + gap.join(new)
            )

    def _keep_comments(self, found: Class) -> None:
        """Those that no function took along stand where the class began."""
        written = squeeze("".join(self._by_class[found]))
        line = "\n" + indent_at(found.source.text, found.span[0])
        lost = [text + line for text in loose_comments(found) if squeeze(text) not in written]
        self._edits_of(found.source).insert(found.span[0], *lost)

    def _put_borrowed(self) -> None:
        """A helper from a header that was not given gets its twin in the files that call it."""
        for text, files in self._borrowed.items():
            for source in dict.fromkeys(files):
                others = [
                    other for other in self._corpus.visible(source) if self._corpus.is_given(other)
                ]
                if any(
                    squeeze(text) in squeeze(o.text) or (o in files and o is not source)
                    for o in others
                ):
                    continue
                opening = re.search(r"^namespace\b[^=;{]*\{", source.masked, re.MULTILINE)
                includes = [found.end() + 1 for found in INCLUDE.finditer(source.text)]
                offset = line_start(
                    source.text, opening.start() if opening else max(includes, default=0)
                )
                self._edits_of(source).insert(offset, text + "\n\n")

    def _registration(self, conversion: Conversion, kernel: NewKernel) -> str:
        registration, binding = conversion.registration, kernel.binding
        assert conversion.instances is not None
        function = "::".join([*filter(None, conversion.kernel_class.namespace), kernel.name])
        # This project's ONEDNN layout means any axis order, and legacy code expects row-major.
        layout = binding.backend.layout if self._target is Target.PADDLE else "ALL_LAYOUT"
        items = [binding.kernel, binding.backend.name, layout, function]
        dtypes = [respell(dtype) for dtype in conversion.instances.dtypes]
        ending = ") {" + self._registration_body(kernel) + "}"
        text, head = registration.source.text, "PD_REGISTER_KERNEL("
        if not re.search(r"#|//|/\*", text[slice(*registration.entry_list)]):
            distinct = {canonical(dtype): dtype for dtype in dtypes}  # int32_t is int
            return call_layout(head, [*items, *distinct.values()], ") {")[:-3] + ending
        listed = Edits(text)
        for entry, dtype in zip(registration.entries, dtypes, strict=True):
            listed.replace(entry.span, dtype)
        entries = listed.render(registration.entry_list)
        return (
            head
            + "".join(f"\n    {item}," for item in items)
            + ("\n" if entries.startswith("#") else "\n    ")
            + entries
            + ending
        )

    def _registration_body(self, kernel: NewKernel) -> str:
        if self._target is Target.PADDLE:
            lines = [
                f"\n  kernel->InputAt({index}).SetBackend(phi::Backend::ALL_BACKEND);"
                for index in kernel.unmoved
            ]
            return "".join(lines) + "\n" * bool(lines)
        extras = (kernel.binding.extras.get(name) for name in sorted(kernel.work.extras))
        keys = list(
            dict.fromkeys(f"phi::extra::{e.name}" for e in extras if e and e.changes_result)
        )
        return "\n" + call_layout("  kernel->Honours(", keys, ");") + "\n" if keys else ""


def _guard_for(registration: Registration) -> str | None:
    """A legacy registration compiled in a build without its device, and a PHI one does not."""
    source, backend = registration.source, registration.backend
    macros = backend.build_macros if backend else ()
    is_in_every_build = not {".cu", ".kps"}.intersection(source.path.suffixes) and (
        backend is GPU or re.search(r"\bREGISTER_OP(ERATOR|_CPU|_WITHOUT)", source.masked)
    )
    around = "".join(source.conditions_at(registration.span[0]))
    if not is_in_every_build or any(macro in around for macro in macros):
        return None
    return " || ".join(f"defined({macro})" for macro in macros)


def _in_namespace(namespace: tuple[str, ...], text: str) -> str:
    names = [name for name in namespace if name]
    opening = "".join(f"namespace {name} {{\n" for name in names)
    closing = "".join(f"\n}}  // namespace {name}" for name in reversed(names))
    return f"{opening}\n{text}\n{closing}" if names else text
