"""One legacy operator and its gradient as a source file and entries for the specs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from phi_codegen.migrate.backends import CPU
from phi_codegen.migrate.binding.model import Slot
from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.gradients import Gradient
from phi_codegen.migrate.legacy.op_makers import Declared, OpMakers
from phi_codegen.migrate.legacy.outline import Function
from phi_codegen.migrate.legacy.registrations import read_registrations
from phi_codegen.migrate.plugin import kernels
from phi_codegen.migrate.plugin.definitions import Scaling, read_definitions
from phi_codegen.migrate.plugin.entries import Entry, forward_entry, gradient_entry, spec_files
from phi_codegen.migrate.plugin.gathering import OPERATORS, Gatherer, Piece
from phi_codegen.migrate.plugin.infer_meta import InferMeta
from phi_codegen.migrate.plugin.installed import InstalledPaddle, likely_names
from phi_codegen.migrate.plugin.kernels import Kernel, Registered
from phi_codegen.migrate.plugin.output_uses import OutputUses
from phi_codegen.migrate.plugin.units import Unit
from phi_codegen.migrate.rewrite.function_names import FunctionNames
from phi_codegen.migrate.rewrite.helpers import Helpers
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source, masked, parse, readable
from phi_codegen.spec import Element, Role, kernel_function_name

_LOD = re.compile(r"(?<=[.>])(?:lod|set_lod|mutable_lod|NumLevels|NumElements|lod_element)\(")
_LOD_TEST = re.compile(
    r"lod(?:\(\))?\.(?:empty\(\)|size\(\)(?: *(?:[=!]=|>) *0U?L?)?)"
    r"(?:\) *\{(?!\s*PADDLE_THROW)|\s*\?)"
)
_UNDECLARED = re.compile(r"(the attribute \S+) is neither a parameter nor an extra.*")


@dataclass
class Part:
    """The forward operator, or its gradient."""

    op: str
    place: Todo  # where it is registered
    classes: list[Registered] = field(default_factory=list)
    entry: Entry | None = None
    kernels: list[Kernel] = field(default_factory=list)
    problems: list[Todo] = field(default_factory=list)


class Migration:
    """`text` and `specs` hold the gradient only if that has no problem."""

    def __init__(
        self,
        op: str,
        unit: Unit,
        paddle: InstalledPaddle,
        extras: Sequence[Declared] = (),
        gradient_problems: Sequence[Todo] = (),
    ) -> None:
        """`extras` are attributes that the OpMaker left to the tree's YAML."""
        self.unit, self._paddle = unit, paddle
        files = [unit.prepared(file) for file in unit.files]
        makers = OpMakers(unit)
        self._definitions = {
            d.name: d for file in files for d in read_definitions(unit, makers, file)
        }
        self._registrations = [r for f in files for r in read_registrations(f) if r.backend is CPU]
        self._definition = self._definitions[op]
        declared = makers.of(op)
        self._declared = (
            *declared,
            *(e for e in extras if all(e.name != d.name for d in declared)),
        )
        self._helpers = Helpers(unit, Target.PADDLE, FunctionNames())
        self.forward = Part(op, self._definition.todo(""))
        self.gradient: Part | None = None
        self.text = ""
        self.specs: dict[str, str] = {}
        self._scaled: dict[Slot, tuple[Slot, str]] = {}
        self.borrowed: set[str] = set()  # the names of Paddle's that it uses
        self.missing: set[str] = set()

        made = self._read_gradient()
        with self._reporting(self.forward):
            self._convert_forward()
        if self.gradient and made and self.forward.entry:
            self.gradient.problems += gradient_problems
            with self._reporting(self.gradient):
                self._convert_gradient(self.gradient, self.forward.entry, made)
        if self.gradient and not self.gradient.problems and not self.forward.problems:
            self._assemble([self.forward, self.gradient])
        if self.forward.entry and (not self.text or (self.gradient and self.gradient.problems)):
            self._assemble([self.forward])

    def headers_to_copy(self, names: Sequence[str]) -> set[str]:
        """The legacy tree's PHI helpers that declare one of these."""
        wanted = {name.rpartition("::")[2] for name in names}
        helpers = self.unit.phi_helpers() if wanted else ()
        return {name for name, header in helpers if wanted & likely_names(header.text)}

    @staticmethod
    @contextmanager
    def _reporting(part: Part) -> Iterator[None]:
        try:
            yield
        except UnprovenError as error:
            part.problems.append(
                Todo(part.place.file, part.place.line, part.place.column, readable(str(error)))
            )

    def _read_gradient(self) -> Gradient | Scaling | None:
        name, made = f"{self.forward.op}_grad", None
        part = Part(name, self._definitions.get(name, self._definition).todo(""))
        with self._reporting(part):
            made = self._definition.gradient()
            part.classes = self._classes_of(made.op) if isinstance(made, Gradient) else []
        self.gradient = part if made or part.problems else None
        return made

    def _classes_of(self, op: str) -> list[Registered]:
        own = (registration for registration in self._registrations if registration.op == op)
        return [
            each
            for registration in own
            for each in kernels.registered_classes(self.unit, registration)
        ]

    def _convert_forward(self) -> None:
        part = self.forward
        part.classes = self._classes_of(part.op)
        if not self._declared:
            raise UnprovenError("its OpMaker was not found; give its file too")
        code = kernels.reachable_code(self.unit, part.classes)
        methods = map(self._definition.method, ("InferShape", "GetExpectedKernelType"))
        infer_shape, choice = (m.source.text[slice(*m.span)] if m else "" for m in methods)
        code += infer_shape + "".join(re.findall(r"[\w:]*VarType::Type>\([^;]*", choice))
        code += kernels.reachable_code(self.unit, self.gradient.classes if self.gradient else [])
        part.entry = forward_entry(self._definition, self._declared, code)
        self._convert_kernels(part, part.entry)

    def _convert_gradient(self, part: Part, forward: Entry, made: Gradient | Scaling) -> None:
        if part.problems:
            return
        if isinstance(made, Scaling):
            self._convert_scaling(part, forward, made)
            return
        if not part.classes or made.op not in self._definitions:
            raise UnprovenError(f"no CPU kernel of {made.op} was found; give its file too")
        code = kernels.reachable_code(self.unit, part.classes)
        part.entry = gradient_entry(forward, made, self._definitions[made.op], code)
        self._convert_kernels(part, part.entry)

    def _convert_scaling(self, part: Part, forward: Entry, scaling: Scaling) -> None:
        code = "".join(f'Output("{name}")' for name in scaling.terms)
        entry = part.entry = gradient_entry(forward, scaling.gradient, None, code)
        names = entry.binding.names
        terms = {
            names[Role.OUTPUT, x]: (names[Role.INPUT, out], f)
            for x, (out, f) in scaling.terms.items()
        }
        if any(slot.type.is_list for slot in entry.binding.slots):
            raise UnprovenError(
                "its gradient maker scales a list of tensors; write a gradient kernel"
            )
        dtypes = [dtype for kernel in self.forward.kernels for dtype in kernel.dtypes]
        part.kernels, self._scaled = [kernels.scaling_kernel(entry, terms, dtypes)], terms

    def _convert_kernels(self, part: Part, entry: Entry) -> None:
        for number, registered in enumerate(part.classes):
            name = kernel_function_name(entry.name) + (str(number + 1) if number else "")
            try:
                kernel, problems = kernels.convert(self._helpers, entry, registered, name)
            except UnprovenError as error:
                part.problems.append(registered.todo(str(error)))
            else:
                part.kernels.append(kernel)
                advice = r"no OpMaker declares \1; give --yaml if the tree's op_compat does"
                part.problems += [
                    replace(t, reason=_UNDECLARED.sub(advice, t.reason)) for t in problems
                ]

    def _converted_files(self, parts: Sequence[Part]) -> dict[Source, str]:
        """Without the functions that take an ExecutionContext, and with their PHI twins."""
        texts: dict[Function, dict[str, None]] = {
            function: {}
            for source in self.unit.legacy_sources
            for function in self.unit.outline(source).functions
            if function.context_index is not None and function.owner and not function.owner.bases
        }
        for twin in (t for part in parts for k in part.kernels for t in k.twins if not t.is_lifted):
            for function, text in twin.texts.items():
                texts.setdefault(function, {})[text] = None
        edits = {source: Edits(source.text) for source in self.unit.sources}
        for function, twins in texts.items():
            edits[function.source].replace(function.span, "\n\n".join(twins))
        return {source: each.render() for source, each in edits.items()}

    def _assemble(self, parts: Sequence[Part]) -> None:
        """Problems are laid to the last part, so a gradient is tried again without."""
        op, last = self.forward.op, parts[-1]
        gatherer = Gatherer(
            op, self._converted_files(parts), list(self.unit.other_headers), self._paddle
        )
        entry_points, registrations = [], []
        for part in parts:
            with self._reporting(last):
                entry_points.append(gatherer.outside(self._add(gatherer, part)))
            registrations += [
                kernel.registration(part.op, gatherer.outside) for kernel in part.kernels
            ]
        last.problems += self._lacking(gatherer)
        self.borrowed = {each.name for each in gatherer.provided if each.needs_include}
        self.missing |= set(gatherer.missing)
        source = self.unit.files[0]
        licence = source.text[: len(source.text) - len(source.masked.lstrip())].strip()
        opening = f"{licence}\n\n// Migrated from {re.sub(r'[^ -~]', '?', source.path.name)}."
        inferring = "\n\n".join(["namespace phi {", *entry_points, "}  // namespace phi"])
        headers = [f"phi/ops/{part.op}.h" for part in parts]
        self.text = readable(
            gatherer.render(opening, headers, [inferring.replace("phi::", ""), *registrations])
        )
        assert self.forward.entry is not None
        self.specs = spec_files(
            self.forward.entry, last.entry if last is not self.forward else None
        )

    def _add(self, gatherer: Gatherer, part: Part) -> str:
        """Returns the InferMeta function."""
        entry = part.entry
        assert entry is not None
        source = part.classes[0].kernel_class.source if part.classes else None
        lifted = {
            text: kernel.namespace
            for kernel in part.kernels
            for twin in kernel.twins
            for text in twin.texts.values()
            if twin.is_lifted
        }
        # A first gathering finds the helpers through which the outputs are followed.
        trial = Gatherer(part.op, self._converted_files([part]), [], self._paddle)
        for text, namespace in (*lifted.items(), *((k.text, k.namespace) for k in part.kernels)):
            trial.add(text, namespace, source)
        dtypes = [
            slot.name for slot in entry.binding.slots if slot.type.element is Element.DATA_TYPE
        ]
        uses = OutputUses("\n".join(text for _, text in trial.copied()), dtypes)
        name = kernel_function_name(entry.name)
        inferring = InferMeta(
            entry, {slot: uses.of(name, slot.name) for slot in entry.slots(Role.OUTPUT)}
        )
        if part is self.forward:
            inferring.check_attributes(self._declared)
        if part.classes:
            inferring.translate(self._definitions[entry.binding.op])
        else:
            inferring.copy_shapes({out: x for out, (x, _) in self._scaled.items()})
        part.problems += [todo for todo in inferring.problems if todo not in part.problems]
        for function, text in inferring.functions:
            gatherer.add(text, OPERATORS, function.source if function else self._definition.source)
        for text, namespace in lifted.items():
            gatherer.add(text, namespace, source)
        for kernel in part.kernels:
            for slot in (
                inferring.needed_outputs if entry.forward and entry.slots(Role.OUTPUT)[1:] else ()
            ):
                error = f'phi::errors::InvalidArgument("This gradient needs {slot.name} too.")'
                if not slot.type.is_list:
                    kernel.begin_with(f"PADDLE_ENFORCE_NOT_NULL(\n      {slot.name}, {error});")
            gatherer.add(kernel.text, kernel.namespace, source)
        return inferring.entry_point()

    def _lacking(self, gatherer: Gatherer) -> Iterator[Todo]:
        def at(piece: Piece, word: str, reason: str) -> Todo:
            source = piece.source or self._definition.source
            return source.todo(max(source.masked.find(word), 0), reason)

        for name, piece in gatherer.missing.items():
            yield at(piece, name, f"it needs {name}, which the installed Paddle lacks")
        for piece, text in gatherer.copied():
            if use := _unavoidable_lod(text):
                yield at(
                    piece,
                    use,
                    "it works on LoD, which Paddle 3's tensors lack; pass lengths as an input",
                )
                return


def _unavoidable_lod(text: str) -> str | None:
    """A kernel may ask whether there is LoD, or fall back on it where the lengths are not given."""
    code = masked(text)
    has_dense_path = _LOD_TEST.search(code)
    for use in _LOD.finditer(code):
        node = parse(text).named_descendant_for_byte_range(*use.span())
        while node and not (
            (condition := node.child_by_field_name("condition"))
            and re.search(r"get_ptr\(\)|\bhas_", text[condition.start_byte : condition.end_byte])
        ):
            node = node.parent
        if node is None and not (has_dense_path and use[0] == "lod("):
            return use[0]
    return None
