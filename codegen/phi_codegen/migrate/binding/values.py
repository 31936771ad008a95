"""The PHI expression that stands for each read of an ExecutionContext."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from phi_codegen.diagnostics import quote
from phi_codegen.migrate.backends import ONEDNN
from phi_codegen.migrate.binding.cpp_types import (
    canonical,
    default_code,
    spec_type_of,
    string_literal,
)
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.names import find_slot
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.spec import Element, Extra, Role, SpecType

SUBJECT = "\0"  # in Value.code: the parameter, or the context if there is no slot

# What Paddle's oneDNN passes attach to any operator. No spec gives these a default.
_SET_BY_PASSES = frozenset({"Sum_scale", "Activation_scale", "Output_shift_scale", "Bias_scales"})
_FUSED_ATTRIBUTES = frozenset({"fuse_activation", "fuse_alpha", "fuse_beta", "force_fp32_output"})
_FUSED_INPUTS = frozenset({"Bias", "ResidualData"})
_NUMBERS = (Element.BOOL, Element.INT, Element.FLOAT)


class Kind(Enum):
    INPUT = auto()
    INPUTS = auto()
    HAS_INPUT = auto()
    ATTRIBUTE = auto()
    HAS_ATTRIBUTE = auto()
    FROM_TENSOR = auto()
    OUTPUT = auto()
    OUTPUTS = auto()
    HAS_OUTPUT = auto()


@dataclass(frozen=True)
class Read:
    kind: Kind
    name: str
    type: str = ""  # of an attribute, in canonical spelling


@dataclass(frozen=True)
class Value:
    code: str
    slot: Slot | None = None
    is_fixed: bool = False  # a constant for this kernel, and a parameter of its siblings
    truth: bool | None = None  # of a presence test whose answer is known
    extra: str | None = None
    is_compound: bool = False  # needs parentheses as an operand
    is_temporary: bool = False  # a string or vector that dies with its full expression

    @property
    def is_argument(self) -> bool:
        """Whether a helper gets it from its caller."""
        return self.slot is not None or self.is_fixed


def value_of(
    binding: Binding, read: Read, *, is_tested: bool = False, is_guarded: bool = False
) -> Value:
    """`is_tested`: the function asks HasAttr for it. `is_guarded`: this runs only after a yes."""
    if read.kind is Kind.FROM_TENSOR:
        return Value(f"{SUBJECT}.FromTensor()", binding.carriers[read.name])
    if read.kind in (Kind.ATTRIBUTE, Kind.HAS_ATTRIBUTE):
        return _attribute(binding, read, is_tested, is_guarded)
    if read.kind in (Kind.OUTPUT, Kind.OUTPUTS, Kind.HAS_OUTPUT):
        return _output(binding, read)
    return _input(binding, read)


def _known(truth: bool) -> Value:
    return Value(str(truth).lower(), truth=truth)


def _unresolved(binding: Binding, role: Role, name: str) -> UnprovenError:
    subject = f"the {role} {quote(name)}"
    if doubt := binding.doubts.get((role, name)):
        return UnprovenError(f"{subject} is ambiguous: {doubt}")
    paired = set(binding.names.values())
    free = [slot.name for slot in binding.slots if slot.role is role and slot not in paired]
    advice = "add it to the spec, or take it out of the kernel"
    if free:
        advice = (
            f"if it is {' or '.join(free)}, give the operator's *_sig.cc or name it in op_compat"
        )
    return UnprovenError(
        f"{subject} is neither a parameter nor an extra of {binding.kernel}; {advice}"
    )


def _check_shape(read: Read, slot: Slot, *, is_list: bool) -> None:
    if slot.type.is_list != is_list or "DenseTensor" not in slot.cpp_type:
        taken_as = "a list of tensors" if is_list else "one dense tensor"
        raise UnprovenError(
            f"{quote(read.name)} is read as {taken_as}, and the spec passes {slot.cpp_type}; "
            "adapt the body"
        )


def _input(binding: Binding, read: Read) -> Value:
    if carried := binding.carriers.get(read.name):
        raise UnprovenError(
            f"the tensor {quote(read.name)} now arrives as the value of '{carried.name}', and this "
            "code does more than copy it into that attribute; decide what it should do"
        )
    slot = find_slot(binding, Role.INPUT, read.name)
    if slot is None:
        return _absent_input(binding, read)
    if read.kind is Kind.HAS_INPUT:
        if not slot.optional and not slot.type.is_list:
            return _known(True)
        code = f"{SUBJECT}.get_ptr() != nullptr" if slot.optional else f"!{SUBJECT}.empty()"
        return Value(code, slot, is_compound=True)
    _check_shape(read, slot, is_list=read.kind is Kind.INPUTS)
    if read.kind is Kind.INPUT:
        code = f"{SUBJECT}.get_ptr()" if slot.optional else f"&{SUBJECT}"
        return Value(code, slot, is_compound=not slot.optional)
    if not slot.optional:
        return Value(SUBJECT, slot)
    code = f"{SUBJECT} ? {SUBJECT}.get() : std::vector<const phi::DenseTensor*>()"
    return Value(code, slot, is_compound=True, is_temporary=True)


def _absent_input(binding: Binding, read: Read) -> Value:
    extra = binding.extras.get(read.name)
    is_fused = binding.backend is ONEDNN and read.name in _FUSED_INPUTS and "conv" in binding.op
    if ((extra and extra.type.is_tensor) or is_fused) and read.kind is not Kind.INPUTS:
        name = string_literal(read.name)
        test = f"{SUBJECT}.HasDnnInput({name})"
        if read.kind is Kind.HAS_INPUT:
            return Value(test, extra=read.name)
        code = f"{test} ? {SUBJECT}.GetDnnInput({name}) : nullptr"
        return Value(code, extra=read.name, is_compound=True)
    is_absent = binding.facts.get(("input", read.name)) == "false" or (
        binding.inputs is not None and read.name not in binding.inputs
    )
    if read.kind is Kind.HAS_INPUT and is_absent:
        return _known(False)
    if read.kind is not Kind.INPUTS and _belongs_to_sibling(binding, Role.INPUT, read.name):
        is_test = read.kind is Kind.HAS_INPUT
        return (
            _known(False)
            if is_test
            else Value("static_cast<const phi::DenseTensor*>(nullptr)", is_fixed=True)
        )
    raise _unresolved(binding, Role.INPUT, read.name)


def _belongs_to_sibling(binding: Binding, role: Role, name: str) -> bool:
    """Whether the class asks only because another operator that it serves has the name."""
    is_own = (role, name) in binding.declared or (role, name) in binding.doubts
    # A gradient's inputs are chosen by its maker, so the OpMaker rules none out.
    is_open = role is Role.INPUT and binding.op.endswith("_grad")
    unpaired = any(s.role is role and s not in binding.names.values() for s in binding.slots)
    return not (is_own or is_open or unpaired) and any(
        find_slot(other, role, name) for other in binding.siblings
    )


def _output(binding: Binding, read: Read) -> Value:
    slot = find_slot(binding, Role.OUTPUT, read.name)
    if slot is None:
        is_absent = binding.facts.get(("output", read.name)) == "false" or (
            binding.is_drafted and _belongs_to_sibling(binding, Role.OUTPUT, read.name)
        )
        if not is_absent or read.kind is Kind.OUTPUTS:
            raise _unresolved(binding, Role.OUTPUT, read.name)
        return (
            _known(False)
            if read.kind is Kind.HAS_OUTPUT
            else Value("static_cast<phi::DenseTensor*>(nullptr)", is_fixed=True)
        )
    _check_shape(read, slot, is_list=read.kind is Kind.OUTPUTS)
    if read.kind is Kind.HAS_OUTPUT:
        return Value(f"{SUBJECT} != nullptr", slot, is_compound=True)
    return Value(SUBJECT, slot)


def _attribute(binding: Binding, read: Read, is_tested: bool, is_guarded: bool) -> Value:
    key = (Role.ATTRIBUTE, read.name)
    slot = find_slot(binding, *key)
    fixed = binding.facts.get(("attribute", read.name))
    if (slot or fixed) and read.kind is Kind.HAS_ATTRIBUTE:
        return _known(True)
    if slot:
        return _converted(read, slot.type, Value(SUBJECT, slot))
    if fixed:
        code = fixed if read.type in ("int", "bool") else f"static_cast<{read.type}>({fixed})"
        return Value(code, is_fixed=True, is_compound=fixed.startswith("-"))
    if key in binding.doubts:
        raise _unresolved(binding, *key)
    extra = binding.extras.get(read.name)
    if extra is None and key not in binding.declared:
        extra = next(
            filter(None, (other.extras.get(read.name) for other in binding.siblings)), None
        )
        is_asked = is_tested or read.kind is Kind.HAS_ATTRIBUTE
        attached = read.name in _SET_BY_PASSES or (read.name in _FUSED_ATTRIBUTES and is_asked)
        if extra is None and attached and binding.backend is ONEDNN:
            return context_attribute(read, None)
        is_absent = binding.attributes is not None and read.name not in binding.attributes
        if (
            extra is None
            and read.kind is Kind.HAS_ATTRIBUTE
            and (is_absent or _belongs_to_sibling(binding, *key))
        ):
            return _known(False)
    if extra is None or extra.type.is_tensor:
        raise _unresolved(binding, *key)
    return context_attribute(read, extra, is_guarded=is_guarded)


def context_attribute(read: Read, extra: Extra | None, *, is_guarded: bool = False) -> Value:
    name = string_literal(read.name)
    test = f"{SUBJECT}.HasDnnAttr({name})"
    if read.kind is Kind.HAS_ATTRIBUTE:
        return Value(test, extra=read.name)
    stored = canonical(extra.type.cpp_value) if extra else read.type
    # PADDLE_GET_CONST does the same, but a type as a macro's argument defeats tree-sitter.
    code = f"paddle::get<{stored}>({SUBJECT}.GetDnnAttr({name}))"
    if extra is None:
        return Value(code, extra=read.name)
    if extra.default is None or is_guarded:
        return _converted(read, extra.type, Value(code, extra=read.name))
    code = f"{test} ? {code} : {default_code(extra.default, extra.type)}"
    value = Value(code, extra=read.name, is_compound=True, is_temporary=extra.type.by_reference)
    return _converted(read, extra.type, value)


def _converted(read: Read, given: SpecType, value: Value) -> Value:
    """`value`, which has the spec's type, as the type that the legacy code asked for."""
    wanted, source = spec_type_of(read.type), value.code
    if canonical(given.cpp_value) == read.type:
        return value
    code, is_compound = None, False
    if wanted and not wanted.is_list and not given.is_list and wanted.element in _NUMBERS:
        if given.element is Element.SCALAR:
            code = f"{source}.to<{read.type}>()"
        elif given.element is wanted.element:
            code = f"static_cast<{read.type}>({source})"
        elif given.element is Element.DATA_TYPE and read.type == "int":
            proto = f"static_cast<int>(paddle::framework::TransToProtoVarType({source}))"
            code, is_compound = f"{source} == phi::DataType::UNDEFINED ? -1 : {proto}", True
    elif (
        wanted
        and wanted.is_list
        and given.is_list
        and wanted.element is given.element
        and value.slot
    ):
        items = f"{source}.GetData()" if given.name == "IntArray" else source
        if given.name == "IntArray" and read.type == "std::vector<int64_t>":
            return Value(items, value.slot)
        return Value(f"{read.type}({items}.begin(), {items}.end())", value.slot, is_temporary=True)
    if code is None:
        raise UnprovenError(
            f"the attribute {quote(read.name)} is read as {read.type}, and the spec makes it "
            f"{given}; convert it"
        )
    return Value(code, value.slot, extra=value.extra, is_compound=is_compound)
