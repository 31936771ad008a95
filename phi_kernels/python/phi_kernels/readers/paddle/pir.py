"""Reads the JSON form of a PIR program, which Paddle writes from 3.0 on."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Ref, TensorSpec, leaves
from phi_kernels.readers.dtypes import Dtypes
from phi_kernels.readers.paddle.assembly import Assembler
from phi_kernels.readers.paddle.blocks import Block, Blocks
from phi_kernels.readers.paddle.messages import DTYPES
from phi_kernels.readers.paddle.signatures import PADDLE_3, Signature, signature_of
from phi_kernels.readers.reading import Reading, contents

Json = dict[str, Any]

_ELEMENT_TYPES = Dtypes(
    {f"0.t_{n.replace('float', 'f').replace('int', 'i')}": n for n in DTYPES.names.values()}
)
_SPECIAL_NUMBERS = {"INF": float("inf"), "-INF": -float("inf"), "NaN": float("nan")}
_OPERATOR_DIALECT = "1."
_ABSENT = 0
_UNSAVED_SUFFIX = "__non_persistable"  # An LSTM's dropout state is declared, but has no data.


def read(file: Path) -> Reading:
    try:
        document = json.loads(contents(file))
    except ValueError as error:
        raise ModelError(f"the file is truncated, or is not JSON: {error}") from error
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise ModelError("the file is JSON, but not a Paddle program")
    reader = _Reader(Assembler(file, PADDLE_3))
    for op in document["program"]["regions"][0]["blocks"][0]["ops"]:
        reader.add(op)
    return reader.assembler.finish(f"Paddle PADDLE_3, version {header['version']}")


class _Reader:
    def __init__(self, assembler: Assembler) -> None:
        self.assembler = assembler
        self.values: dict[int, Any] = {_ABSENT: None}  # a Ref or a list of them, by number
        self.blocks = Blocks(assembler, self.values)
        self.sharers: dict[int, list[int]] = {}  # for a result in place, the values that it is

    def add(self, op: Json) -> None:
        kind = op["#"]
        if kind == "p":
            spec = self._source(op["A"][3], op["O"])
            if spec.name.endswith(_UNSAVED_SUFFIX):
                self.values[op["O"]["%"]] = None
            else:
                self.assembler.weights.append(spec)
            return
        stored = {each["N"]: _attribute(each["AT"]) for each in op["A"]}
        operands = [self._value(kind, each["%"]) for each in op["I"]]
        if kind in ("1.data", "1.feed"):
            self.assembler.graph.inputs.append(self._source(stored["name"], op["O"][0]))
        elif kind == "1.fetch":
            self.assembler.fetch(stored["col"], self._spec(stored["name"], op["O"][0]), operands[0])
        elif kind == "0.combine":
            # Lists of lists could double in size with each operator.
            if any(isinstance(each, list) for each in operands):
                raise ModelError("a list of tensors holds another list")
            self._define(op, [operands])
        elif kind == "0.split":
            self._define(op, operands[0])
        elif kind == "0.slice":
            self._define(op, [operands[0][stored["index"]]])
        elif kind in ("1.if", "1.while"):
            self._add_control_flow(op, operands)
        elif kind != "0.shadow_output":
            self._add_operator(op, operands, stored)

    def _add_control_flow(self, op: Json, operands: list[Any]) -> None:
        blocks = [block for region in op["regions"] for block in region["blocks"]]
        in_place = (inner for inner in _nested(op) if inner["#"].endswith("_") and inner["I"])
        changed = (number for inner in in_place for number in self._changed_by(inner))
        written = list(dict.fromkeys(filter(self.values.get, changed)))
        results = [self._fresh(op["#"], result["TT"]) for result in op["O"]]
        readers = [functools.partial(self._add_block, block) for block in blocks]
        if op["#"] == "1.if":
            otherwise: Block = readers[1] if len(readers) > 1 else list
            self.blocks.add_branch(operands[0], readers[0], otherwise, written, results)
        else:
            arguments = zip((each["#"] for each in blocks[0]["args"]), operands[1:], strict=True)
            self.blocks.add_loop(operands[0], readers[0], dict(arguments), written, results)
        self._define(op, results)

    def _add_block(self, block: Json) -> list[Ref]:
        for op in block["ops"]:
            if op["#"] == "2.yield":
                return [self._value("yield", each["%"]) for each in op["I"]]
            self.add(op)
        return []

    def _changed_by(self, op: Json) -> list[int]:
        number = op["I"][0]["%"]
        return [number, *self.sharers.get(number, ())]

    def _add_operator(self, op: Json, operands: list[Any], stored: dict[str, Any]) -> None:
        stored_name = op["#"].removeprefix(_OPERATOR_DIALECT)
        name = stored_name.removesuffix("_")
        results = [self._fresh(name, result["TT"]) for result in op["O"]]
        self._define(op, results)
        signature = signature_of(name)
        if signature is None:
            self.assembler.refuse(stored_name)
            return
        if name != stored_name and name != "batch_norm":  # Later readers see the change.
            changed = self.sharers[op["O"][0]["%"]] = self._changed_by(op)
            self.values.update(dict.fromkeys(changed, results[0]))
        if name == "mish":  # Its name there is a Python keyword.
            stored["threshold"] = stored.pop("lambda")
        for key, kind in signature.types.items():
            if kind == "DataType" and key in stored:
                stored[key] = self._dtype(stored[key])
        stored |= _by_name(name, signature, operands, stored)
        kept, dropped = results[: len(signature.outputs)], results[len(signature.outputs) :]
        self.assembler.omit(name, leaves(dropped, Ref))
        outputs = [ref.name for ref in leaves(kept, Ref)]
        self.assembler.add(name, signature, stored, outputs, stored.get("struct_name", ""))

    def _dtype(self, name: str) -> str | None:
        if name.startswith("Undefined"):
            return None
        if name not in DTYPES.names.values():
            self.assembler.unsupported[f"dtype {name}"] += 1
        return name

    def _value(self, reader: str, number: int) -> Any:
        if number not in self.values:
            raise ModelError(f"{reader} reads %{number}, which nothing before it defines")
        return self.values[number]

    def _define(self, op: Json, values: list[Any]) -> None:
        self.values.update(zip((result["%"] for result in op["O"]), values, strict=True))

    def _fresh(self, stem: str, value_type: Json) -> Any:
        if value_type["#"] == "0.t_vec":
            return [self.assembler.fresh(stem) for _ in value_type["D"]]
        return self.assembler.fresh(stem)

    def _source(self, name: str, result: Json) -> TensorSpec:
        self.values[result["%"]] = Ref(name)
        return self._spec(name, result)

    def _spec(self, name: str, result: Json) -> TensorSpec:
        if result["TT"]["#"] != "0.t_dtensor":
            self.assembler.unsupported[f"a value of type {result['TT']['#']}"] += 1
            return TensorSpec(name)
        element, dims, *_ = result["TT"]["D"]
        if element["#"] not in _ELEMENT_TYPES:
            self.assembler.unsupported[f"dtype {element['#']}"] += 1
        shape = tuple(None if size < 0 else int(size) for size in dims)
        return TensorSpec(name, shape, _ELEMENT_TYPES.get(element["#"]))


def _nested(op: Json) -> Iterator[Json]:
    for block in (block for region in op.get("regions", ()) for block in region["blocks"]):
        for inner in block["ops"]:
            yield from (inner, *_nested(inner))


def _attribute(described: Json) -> Any:
    if "VD" in described:
        return _SPECIAL_NUMBERS[described["VD"]]
    data = described.get("D")
    if described["#"] == "0.a_array":
        return [_attribute(each) for each in described["D"]]
    return described["D"][1] if described["#"] == "1.a_scalar" else data


def _by_name(op: str, signature: Signature, operands: list[Any], stored: Json) -> Json:
    """The tensors come first, and then the attributes that are not stored, in their order."""
    tensors = [name for name, kind in signature.types.items() if kind in ("Tensor", "Tensor[]")]
    names = tensors + [name for name in signature.types if name not in (*tensors, *stored)]
    if len(operands) > len(names):
        raise ModelError(f"{op} has {len(operands)} operands; expected at most {len(names)}")
    return {name: each for name, each in zip(names, operands, strict=False) if each is not None}
