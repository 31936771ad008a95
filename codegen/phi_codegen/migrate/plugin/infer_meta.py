"""InferShape and the OpMaker's checks as an InferMeta function."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from phi_codegen.cpp.type_names import with_namespace
from phi_codegen.diagnostics import quote
from phi_codegen.migrate.binding.cpp_types import canonical
from phi_codegen.migrate.binding.model import Slot
from phi_codegen.migrate.binding.values import SUBJECT, Kind, Read, value_of
from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.op_makers import Declared
from phi_codegen.migrate.legacy.outline import Function, span_of
from phi_codegen.migrate.plugin.definitions import Definition
from phi_codegen.migrate.plugin.entries import Entry
from phi_codegen.migrate.plugin.gathering import home_of
from phi_codegen.migrate.plugin.output_uses import DTYPES, VISITED, OutputUse
from phi_codegen.migrate.plugin.simplifying import Folder, Known, context_of
from phi_codegen.migrate.rewrite.context_uses import Call, member_call
from phi_codegen.migrate.rewrite.parameters import Formal, Namer
from phi_codegen.migrate.rewrite.scopes import Scopes
from phi_codegen.migrate.text.edits import Edits, Part, call_layout, dedent, indent_at, tidy
from phi_codegen.migrate.text.tokens import on_one_line, squeeze
from phi_codegen.spec import Element, Role

_CONTEXT = "InferShapeContext"
_CONSTANTS = {"IsRuntime": True, "IsRunMKLDNNKernel": False}
_ABOUT_LOD = ("ShareLoD", "ShareAllLoD", "SetLoDLevel")
_BOUNDS = {"GreaterThan": "GT", "EqualGreaterThan": "GE", "LargerThan": "GT"}
_IS_UNWANTED = re.compile(r"\b\w+\[\w+\] ([=!]=)\s+[\w:]*kEmptyVarName")
_DENSE_TYPE = re.compile(r"[=!]=[\w:]*VarType::(\w+)")


def _declared(slot: Slot) -> str:
    if slot.role is Role.ATTRIBUTE:
        return with_namespace(slot.cpp_type, "phi::")
    if slot.role is Role.OUTPUT:
        return "std::vector<phi::MetaTensor>*" if slot.type.is_list else "phi::MetaTensor*"
    if slot.type.is_list:
        return "const std::vector<const phi::MetaTensor*>&"
    return "const phi::MetaTensor*" if slot.optional else "const phi::MetaTensor&"


def _presence(slot: Slot, name: str) -> str:
    return f"!{name}.empty()" if slot.type.is_list else f"{name} != nullptr"


class InferMeta:
    """The translated functions take all of the entry's parameters, where they took the context."""

    def __init__(self, entry: Entry, uses: Mapping[Slot, OutputUse]) -> None:
        self.entry, self.uses = entry, uses
        self.functions: list[tuple[Function | None, str]] = []  # each after those that it calls
        self.problems: list[Todo] = []
        self.tested: dict[Slot, None] = {}  # the optional inputs that it asks about
        self.needed_outputs: dict[Slot, None] = {}
        self._names: dict[Function, str] = {}
        self._steps: list[str] = []
        self._home = home_of((entry.forward or entry).name)
        self._prefix = "InferGradient" if entry.forward else "Infer"

    def check_attributes(self, declared: Sequence[Declared]) -> None:
        lines, slots = [], []
        for each in declared:
            slot = self.entry.slot(Role.ATTRIBUTE, each.name)
            is_checked = slot and each.role is Role.ATTRIBUTE and slot.type.name != "DataType"
            for check, argument in each.calls if slot and is_checked else ():
                assert slot is not None
                if line := _attribute_check(slot, check, argument):
                    lines.append(f"  {line}\n")
                    slots.append(slot)
        if lines:
            self._add_step("CheckAttributes", list(dict.fromkeys(slots)), "".join(lines))

    def translate(self, definition: Definition) -> None:
        function = definition.method("InferShape")
        if function is None:
            raise UnprovenError("its class has no InferShape to translate; write its InferMeta")
        name = self.translated(function, definition)
        self._steps.append(self._call(name, self.entry.binding.slots))

    def copy_shapes(self, sources: Mapping[Slot, Slot]) -> None:
        lines = "".join(f"  *{out.name} = {x.name};\n" for out, x in sources.items())
        self._add_step(f"{self._prefix}Shape", self.entry.binding.slots, lines)

    def _add_step(self, name: str, slots: Sequence[Slot], lines: str) -> None:
        head = call_layout(f"void {name}(", [f"{_declared(s)} {s.name}" for s in slots], ") {")
        self.functions.append((None, f"{head}\n{lines}}}"))
        self._steps.append(self._call(name, slots))

    def _call(self, name: str, slots: Sequence[Slot]) -> str:
        return call_layout(f"  {self._home}::{name}(", [slot.name for slot in slots], ");")

    def translated(self, function: Function, definition: Definition) -> str:
        """Returns its new name."""
        if function not in self._names:
            is_main = function.name == "InferShape"
            name = (
                f"{self._prefix}Shape"
                if is_main
                else function.name + "ForGradient" * bool(self.entry.forward)
            )
            self._names[function] = name = name + "OfBase" * list(self._names.values()).count(name)
            self.functions.append((function, _Translation(self, function, definition).render(name)))
        return self._names[function]

    def dtype_of(self, output: Slot, names: Mapping[Slot, str]) -> str:
        types = self.uses[output].types
        attributes = [s for s in self.entry.binding.slots if s.type.element is Element.DATA_TYPE]
        if attributes and (VISITED in types or len(set(types)) > 1):
            key = self._key_dtype(names)
            name = names[attributes[-1]]
            is_optional = self.entry.defaults.get(attributes[-1], "").endswith("UNDEFINED")
            return f"{name} == phi::DataType::UNDEFINED ? {key} : {name}" if is_optional else name
        if types and types[-1] in DTYPES:
            return f"phi::DataType::{DTYPES[types[-1]]}"
        return self._key_dtype(names)

    def _key_dtype(self, names: Mapping[Slot, str]) -> str:
        key = self.entry.key
        if key.role is Role.ATTRIBUTE:
            return names[key]
        return names[key] + (".at(0)->dtype()" if key.type.is_list else ".dtype()")

    def entry_point(self) -> str:
        """The function that the spec names."""
        slots = self.entry.binding.slots
        parameters = ["const phi::InferContext&", *(f"{_declared(s)} {s.name}" for s in slots)]
        head = call_layout(f"void {self.entry.infer_meta}(", parameters, ") {")
        opened = (self._open_sizes(slot) for slot in self.entry.slots(Role.OUTPUT))
        return "\n".join([head, *self._steps, *filter(None, opened), "}"])

    def _open_sizes(self, output: Slot) -> str:
        use, key = self.uses[output], self.entry.key
        if self.entry.forward or output.type.is_list or not use.is_resized or use.is_shape_read:
            return ""
        dtype = self.dtype_of(output, {slot: slot.name for slot in self.entry.binding.slots})
        rank = f"{key.name}.rank()" if key.role is Role.INPUT and not key.type.is_list else "1"
        call = f"paddle::operators::LeaveSizesOpen({output.name}, {dtype}, {rank});"
        if use.is_resized_by_data and not self.tested:
            return f"  {call}"
        tests = [_presence(slot, slot.name) for slot in self.tested if use.is_resized_by_data]
        tests.append(f"{output.name}->dtype() == phi::DataType::UNDEFINED")
        return "  if (" + " ||\n      ".join(tests) + f") {{\n    {call}\n  }}"


def _attribute_check(slot: Slot, check: str, argument: str) -> str | None:
    name, values = slot.name, on_one_line(argument)
    if check == "AddCustomChecker":
        margin = indent_at(argument, len(argument)) if "\n" in argument else "  "
        return f"{dedent(argument, margin[2:])}({name});"
    if check in _BOUNDS:
        error = f'phi::errors::OutOfRange("{name} is %s, which is too small.", {name})'
        return call_layout(f"  PADDLE_ENFORCE_{_BOUNDS[check]}(", [name, values, error], ");")[2:]
    if check == "InEnum":
        test = f"std::set<{slot.type.cpp_value}>({values}).count({name}) > 0"
        error = f'phi::errors::InvalidArgument("{name} cannot be %s.", {name})'
        return call_layout("  PADDLE_ENFORCE_EQ(", [f"({test})", "true", error], ");")[2:]
    return None


class _Translation:
    def __init__(self, owner: InferMeta, function: Function, definition: Definition) -> None:
        self._owner, self._entry, self._definition = owner, owner.entry, definition
        self._function, self._scopes, self._tokens = function, Scopes(function), function.tokens
        self._edits = Edits(function.source.text)
        self._folder = Folder(self._scopes, self._edits)
        self._formals = {
            slot: Formal(slot.name, _declared(slot)) for slot in self._entry.binding.slots
        }
        mentions = self._scopes.mentions.get(context_of(function, _CONTEXT) or "", [])
        calls = {index: member_call(self._tokens, index) for index in mentions}
        self._folder.fold(self._known([call for call in calls.values() if call]))
        for call in filter(None, calls.values()):
            if call.method in _ABOUT_LOD or self._sets_idle_output(call):
                self._remove(call)
        self._name_parameters([call for call in calls.values() if call])
        for index, use in calls.items():
            if self._folder.is_live(self._tokens[index].start):
                try:
                    self._replace(use) if use else self._pass_on(index)
                except UnprovenError as error:
                    owner.problems.append(
                        function.source.todo(self._tokens[index].start, str(error))
                    )

    def render(self, name: str) -> str:
        function, text = self._function, self._function.source.text
        assert function.body is not None
        parameters: list[str] = []
        for parameter in function.parameters:
            is_context = _CONTEXT in parameter.type
            parameters += (
                map(str, self._formals.values()) if is_context else [text[slice(*parameter.span)]]
            )
        result = text[function.span[0] : function.name_span[0]]
        result = re.sub(r"\b(static|inline|virtual)\s+|\w+::$", "", result)
        block = dedent(
            self._edits.render(span_of(function.body)), indent_at(text, function.span[0])
        )
        return tidy(call_layout(f"{' '.join(result.split())} {name}(", parameters, ") ") + block)

    def _name_of(self, call: Call, position: int = 0) -> str | None:
        arguments = call.arguments[position : position + 1]
        return self._tokens.variable_name(*arguments[0]) if arguments else None

    def _slot(self, role: Role, call: Call, position: int = 0) -> Slot:
        name = self._name_of(call, position)
        if name is None:
            raise UnprovenError(f"{call.method} takes a name that is not a literal; write it out")
        if slot := self._entry.slot(role, name):
            return slot
        raise UnprovenError(f"InferShape reads {quote(name)}, which the operator is not given")

    def _known(self, calls: Sequence[Call]) -> Known:
        known: Known = {}
        for test in _IS_UNWANTED.finditer(self._function.source.masked, *self._function.span):
            tokens = self._tokens.at(test.start()), self._tokens.at(test.end()) - 1
            known[tokens] = test[1] == "!="  # InferMeta describes every output.
        for call in calls:
            name = self._name_of(call)
            role = {"In": Role.INPUT, "Ou": Role.OUTPUT, "At": Role.ATTRIBUTE}.get(call.method[3:5])
            if call.method in _CONSTANTS:
                known[call.first, call.last] = _CONSTANTS[call.method]
            elif call.method.endswith("VarType"):
                known |= self._type_test(call)
            elif call.method.startswith("Has") and role and name:
                slot = self._entry.slot(role, name)
                if slot and role is Role.OUTPUT and self._is_checked(call):
                    self._owner.needed_outputs[slot] = None
                if slot is None:
                    known[call.first, call.last] = (
                        role is Role.OUTPUT and name in self._entry.idle_outputs
                    )
                elif self._decider(slot) is None:
                    known[call.first, call.last] = True
        return known

    def _is_checked(self, call: Call) -> bool:
        return self._tokens[call.first - 2].text.startswith(("PADDLE_ENFORCE", "OP_INOUT_CHECK"))

    def _decider(self, slot: Slot) -> Slot | None:
        """The optional input on whose presence that of `slot` depends."""
        source = self._entry.primal(slot) if slot.role is Role.OUTPUT else slot
        return source if source and source.optional else None

    def _type_test(self, call: Call) -> Known:
        """`GetInputsVarType("X").front() == VarType::LOD_TENSOR`, or the same in a check."""
        tokens, last = self._tokens, call.last
        if call.method.endswith("sVarType"):
            last = tokens.partner.get(last + 1) or tokens.partner.get(last + 3) or last
        end = last + 2
        while tokens[end + 1].text == "::":
            end += 2
        is_dense = tokens[end].text == "LOD_TENSOR"
        if tokens[call.first - 2].text == "PADDLE_ENFORCE_EQ" and is_dense:
            self._remove(call)
        elif _DENSE_TYPE.fullmatch(squeeze(tokens.spelling(last + 1, end))):
            return {(call.first, end): is_dense == (tokens[last + 1].text == "==")}
        return {}

    def _sets_idle_output(self, call: Call) -> bool:
        position = {"SetOutputDim": 0, "SetOutputsDim": 0, "ShareDim": 1}.get(call.method)
        name = None if position is None else self._name_of(call, position)
        return name is not None and self._entry.slot(Role.OUTPUT, name) is None

    def _remove(self, call: Call) -> None:
        statement = self._scopes.enclosing(call.span, ("expression_statement",))
        if statement and statement.parent and self._folder.is_live(call.span[0]):
            if statement.parent.type == "compound_statement":
                self._folder.remove(span_of(statement))
            else:
                self._folder.drop(span_of(statement))
                self._edits.replace(span_of(statement), "{}")

    def _attribute(self, call: Call) -> tuple[Call, Slot, str] | None:
        """`ctx->Attrs().Get<T>(name)`: the second call, the parameter, and the code on it."""
        read = member_call(self._tokens, call.last) if call.method == "Attrs" else None
        if read is None or read.method != "Get":
            return None
        slot = self._slot(Role.ATTRIBUTE, read)
        wanted = Read(
            Kind.ATTRIBUTE, self._name_of(read) or "", canonical("".join(read.template_arguments))
        )
        value = value_of(self._entry.binding, wanted)
        return read, slot, f"({value.code})" if value.is_compound else value.code

    def _name_parameters(self, calls: Sequence[Call]) -> None:
        for call in calls:
            try:
                if attribute := self._attribute(call):
                    read, slot, code = attribute
                    self._formals[slot].sites[call.span[0], read.span[1]] = code
            except UnprovenError:
                continue  # It is reported if it is live.
        namer = Namer(self._folder, set())
        namer.reserve(list(self._formals.values()))
        for formal in self._formals.values():
            formal.is_passed_on = True
            if not namer.claim(formal, rename_locals=True):
                formal.name = namer.fresh(formal.name + "_arg")

    def _replace(self, call: Call) -> None:
        method = call.method
        if attribute := self._attribute(call):
            read, slot, code = attribute
            self._edits.replace(
                (call.span[0], read.span[1]), code.replace(SUBJECT, self._formals[slot].name)
            )
        elif method in ("SetOutputDim", "SetOutputsDim") and len(call.arguments) == 2:
            self._set(call, self._slot(Role.OUTPUT, call), self._tokens.span(*call.arguments[1]))
        elif method == "ShareDim" and len(call.arguments) == 2:
            self._set(call, self._slot(Role.OUTPUT, call, 1), self._dims(call))
        else:
            self._edits.replace(call.span, self._value(call))

    def _value(self, call: Call) -> str:
        method = call.method
        if method in ("GetInputDim", "GetInputsDim"):
            return self._dims(call)
        if method in ("HasInput", "HasInputs", "HasOutput", "HasOutputs"):
            slot = self._decider(self._slot(Role.INPUT if "In" in method else Role.OUTPUT, call))
            assert slot is not None
            if not self._is_checked(call):
                self._owner.tested[slot] = None
            test = _presence(slot, self._formals[slot].name)
            around = self._tokens[call.first - 1].text, self._tokens[call.last + 1].text
            return test if set(around) <= {"(", ")", ",", "=", ";", "&&", "||"} else f"({test})"
        if method in ("Inputs", "Outputs"):
            # Of a list of names only the length matters, which the tensors have too.
            slot = self._slot(Role.INPUT if method == "Inputs" else Role.OUTPUT, call)
            counted = slot if method == "Inputs" else self._entry.primal(slot)
            if counted and counted.type.is_list:
                return self._formals[counted].name
            if not slot.type.is_list and not slot.optional:
                return "std::vector<int>(1)"
            raise UnprovenError(
                f"the caller chose the length of {slot.name}; derive it from the arguments"
            )
        if "LoD" in method or "VarPtr" in method:
            raise UnprovenError("InferShape reads LoD or Variables, which Paddle 3's tensors lack")
        raise UnprovenError(f"InferShape calls {method}, which InferMeta has no counterpart of")

    def _dims(self, call: Call) -> str:
        slot = self._slot(Role.INPUT, call)
        name = self._formals[slot].name
        if slot.type.is_list:
            return f"DimsOfEach({name})" + ("" if call.method == "GetInputsDim" else ".at(0)")
        dims = f'Given({name}, "{slot.name}").dims()' if slot.optional else f"{name}.dims()"
        return f"std::vector<phi::DDim>{{{dims}}}" if call.method == "GetInputsDim" else dims

    def _set(self, call: Call, output: Slot, dims: Part) -> None:
        names = {slot: formal.name for slot, formal in self._formals.items()}
        name, dtype = names[output], self._owner.dtype_of(output, names)
        if output.type.is_list:
            self._edits.replace(call.span, f"SetEach({name}, {dtype}, ", dims, ")")
            return
        is_statement = self._tokens[call.first - 1].text in (";", "{", "}")
        start = self._folder.unwrapped.get(call.span[0], call.span[0])
        joint = ";\n" + indent_at(self._tokens.source, start) if is_statement else ", "
        self._edits.replace(
            call.span, f"{name}->set_dims(", dims, f"){joint}{name}->set_dtype({dtype})"
        )

    def _pass_on(self, index: int) -> None:
        tokens, corpus = self._tokens, self._definition.corpus
        callee = tokens.name_before(tokens.enclosing[index]) or 0
        name, first = tokens[callee].text, callee
        while tokens[first - 1].text in ("::", "->") and tokens[first - 2].kind == "name":
            first -= 2
        base = tokens[callee - 2].text if tokens[callee - 1].text == "::" else None
        free = (
            function
            for source in corpus.sources
            for function in (corpus.outline(source).functions if name in source.text else ())
            if function.name == name
            and function.body
            and not function.scope
            and context_of(function, _CONTEXT)
        )
        function = self._definition.method(name, base) or next(free, None)
        if function is None or function is self._function:
            raise UnprovenError(f"InferShape hands its context to {name}, which cannot be followed")
        self._edits.replace(
            tokens.span(first, callee), self._owner.translated(function, self._definition)
        )
        self._edits.replace(
            tokens.span(index, index), ", ".join(f.name for f in self._formals.values())
        )
