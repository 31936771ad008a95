"""Reads a .pdmodel, the protobuf that Paddle wrote until 3.0. op_compat gives today's names."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from phi_codegen.spec.model import OpCompat
from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Ref, TensorSpec
from phi_kernels.readers.paddle import messages
from phi_kernels.readers.paddle.assembly import Assembler, specs
from phi_kernels.readers.paddle.blocks import Blocks
from phi_kernels.readers.paddle.signatures import PADDLE_3, Signature, signature_of
from phi_kernels.readers.reading import Reading, contents

_USUAL_OUTPUT_SLOTS = ("Out", "Output", "Y")
_NO_DTYPE = -1
# The second form of each adds only an output for the gradient.
_FIRST_FORMS = ("flatten", "reshape", "squeeze", "transpose", "unsqueeze")


def read(file: Path) -> Reading:
    try:
        program = messages.Program.FromString(contents(file))
    except DecodeError as error:
        raise ModelError("the file is truncated, or is not a Paddle program") from error
    if not program.blocks:
        raise ModelError("the file is truncated, or is not a Paddle program: it has no operators")
    main, *nested = program.blocks
    version = PADDLE_3 if program.version.number > 3_000_000 else 0
    reader = _Reader(Assembler(file, version), main.variables, nested)
    for op in main.ops:
        reader.add(op)
    reader.assembler.graph.inputs = [spec for _, spec in sorted(reader.fed.items())]
    return reader.assembler.finish("Paddle legacy")


@functools.cache
def _compat_by_legacy_name() -> dict[str, OpCompat]:
    return {entry.legacy_name: entry for entry in specs().compat}


def _operator(legacy_name: str) -> tuple[str, Signature, OpCompat | None] | None:
    legacy_name += "2" if legacy_name in _FIRST_FORMS else ""
    compat = _compat_by_legacy_name().get(legacy_name)
    # An old operator whose name another has taken, such as the first `expand`, is not that one.
    if compat is None and specs().compat_of(legacy_name):
        return None
    name = compat.name if compat else legacy_name
    signature = signature_of(name)
    return (name, signature, compat) if signature else None


def _todays_name(legacy: str, renamed: Mapping[str, str], names: Iterable[str]) -> str:
    """By op_compat, or else by spelling: SizeTensor is size_tensor."""
    by_spelling = (name for name in names if name.replace("_", "") == legacy.lower())
    return next((new for new, old in renamed.items() if old == legacy), next(by_spelling, legacy))


class _Reader:
    def __init__(
        self, assembler: Assembler, variables: Iterable[Any], nested: Iterable[Any]
    ) -> None:
        self.assembler = assembler
        self.variables = {variable.name: variable for variable in variables}
        self.fed: dict[int, TensorSpec] = {}
        self.current: dict[str, Ref] = {}  # A variable may be written several times.
        self.blocks = Blocks(assembler, self.current)
        self.unread_blocks = dict(enumerate(nested, start=1))
        for name, variable in self.variables.items():
            if variable.persistable and variable.type.kind == messages.DENSE_TENSOR:
                assembler.weights.append(self._spec(name))
                self.current[name] = Ref(name)

    def add(self, op: Any) -> None:
        inputs = {slot.name: list(slot.variables) for slot in op.inputs if slot.variables}
        outputs = {slot.name: list(slot.variables) for slot in op.outputs if slot.variables}
        attributes = {each.name: self._attribute(op.type, each) for each in op.attributes}
        if op.type == "feed":
            (name,) = outputs["Out"]
            self.fed[attributes["col"]], self.current[name] = self._spec(name), Ref(name)
            return
        if op.type == "fetch":
            (name,) = inputs["X"]
            self.assembler.fetch(attributes["col"], self._spec(name), self._ref(op.type, name))
            return
        if op.type in ("conditional_block", "conditional_block_infer", "select_input", "while"):
            self._add_control_flow(op.type, inputs, outputs.get("Out", []), attributes)
            return

        written = {name: self.assembler.fresh(name) for names in outputs.values() for name in names}
        if found := _operator(op.type):
            name, signature, compat = found
            refs = {slot: [self._ref(op.type, v) for v in names] for slot, names in inputs.items()}
            stored = self._attributes(signature, compat, attributes) | _inputs(
                signature, compat, refs
            )
            results = _results(signature, compat, outputs)
            refs_out = [written[each].name if each else "" for each in results]
            self.assembler.omit(name, (ref for each, ref in written.items() if each not in results))
            self.assembler.add(name, signature, stored, refs_out, results[0])
        else:
            self.assembler.refuse(op.type)
        if op.type == "batch_norm":  # In inference, it writes its statistics back unchanged.
            written = {name: written[name] for name in outputs["Y"]}
        self.current |= written

    def _add_control_flow(
        self,
        kind: str,
        inputs: Mapping[str, list[str]],
        written: list[str],
        attributes: Mapping[str, Any],
    ) -> None:
        def add_block() -> list[Ref]:
            if attributes["sub_block"] not in self.unread_blocks:
                raise ModelError(f"{kind} has a block that is missing, or is another's too")
            for op in self.unread_blocks.pop(attributes["sub_block"]).ops:
                self.add(op)
            return [self.current[name] for name in inputs.get("Condition", ())]

        (name,) = inputs.get("Condition") or inputs.get("Cond") or inputs["Mask"]
        condition, written = self._ref(kind, name), list(dict.fromkeys(written))
        if kind == "while":
            self.blocks.add_loop(condition, add_block, {}, written, [])
        elif kind == "select_input" and len(inputs["X"]) == 2:
            first, second = (self._ref(kind, name) for name in inputs["X"])
            result = self.assembler.fresh(written[0])
            self.blocks.add_branch(condition, lambda: [second], lambda: [first], [], [result])
            self.current[written[0]] = result
        elif attributes.get("is_scalar_condition"):
            self.blocks.add_branch(condition, add_block, list, written, [])
        else:
            self.assembler.refuse(kind)

    def _attributes(
        self, signature: Signature, compat: OpCompat | None, attributes: Mapping[str, Any]
    ) -> dict[str, Any]:
        renamed = {old: new for new, old in compat.attrs.items()} if compat else {}
        stored = {}
        for legacy, value in attributes.items():
            name = renamed.get(legacy, legacy)
            if name in ("dtype", "out_dtype") and value == _NO_DTYPE:
                continue
            stored[name] = self._dtype(value) if signature.types.get(name) == "DataType" else value
        return stored

    def _attribute(self, reader: str, attribute: Any) -> Any:
        field = messages.ATTRIBUTE_FIELDS[attribute.kind]
        is_list = field.endswith("s")
        items = list(getattr(attribute, field)) if is_list else [getattr(attribute, field)]
        if field.startswith("variable"):
            items = [self._ref(reader, name) for name in items]
        elif field.startswith("scalar"):
            items = [getattr(each, messages.SCALAR_FIELDS[each.kind]) for each in items]
        return items if is_list else items[0]

    def _ref(self, reader: str, name: str) -> Ref:
        # What an unsupported operator leaves undefined is no second fault.
        if name not in self.current and not self.assembler.unsupported:
            raise ModelError(f"{reader} reads {name!r}, which nothing before it defines")
        return self.current.get(name, Ref(name))

    def _dtype(self, code: int) -> str | None:
        if code not in messages.DTYPES:
            self.assembler.unsupported[f"dtype number {code}"] += 1
            return None
        return messages.DTYPES[code].name

    def _spec(self, name: str) -> TensorSpec:
        if name not in self.variables:
            raise ModelError(f"the variable {name!r} is not declared")
        tensor = self.variables[name].type.dense.tensor
        self._dtype(tensor.dtype)
        shape = tuple(None if size < 0 else size for size in tensor.dims)
        return TensorSpec(name, shape, messages.DTYPES.get(tensor.dtype))


def _inputs(
    signature: Signature, compat: OpCompat | None, slots: Mapping[str, list[Ref]]
) -> dict[str, Any]:
    """Some are attributes given as tensors. Extras, such as Bias, keep their names."""
    renamed = dict(compat.inputs) if compat else {}
    attributes = compat.tensor_attributes if compat else ()
    whole = {each.tensor_name: each.name for each in attributes}
    in_pieces = {each.tensors_name: each.name for each in attributes}
    found: dict[str, Any] = {}
    for slot in sorted(slots, key=in_pieces.__contains__):
        name = (
            in_pieces.get(slot) or whole.get(slot) or _todays_name(slot, renamed, signature.tensors)
        )
        if slot in in_pieces or signature.types.get(name) == "Tensor[]":
            found[name] = slots[slot]
        else:
            (found[name],) = slots[slot]
    return found


def _results(
    signature: Signature, compat: OpCompat | None, slots: Mapping[str, list[str]]
) -> list[str]:
    """The variables for each of today's outputs, with "" for one that is not stored."""
    renamed = compat.outputs if compat else {}
    by_name = {_todays_name(slot, renamed, signature.outputs): v for slot, v in slots.items()}
    first, *others = signature.outputs
    main = by_name.get(first) or next((slots[s] for s in _USUAL_OUTPUT_SLOTS if s in slots), None)
    if main is None:
        raise ModelError(f"an operator has the outputs {list(slots)}, and none is its result")
    return [*main, *(variable for name in others for variable in by_name.get(name, [""]))]
