"""From a body's calls to the graph's nodes. If, Loop and Scan become our own control flow."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from phi_kernels.errors import ModelError, UnsupportedError
from phi_kernels.ir import control_flow
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.readers.onnx.calls import Body, Call
from phi_kernels.readers.onnx.registered import with_inputs
from phi_kernels.readers.onnx.rules import Site, rule
from phi_kernels.readers.operand import Operand

_HELPERS_OPSET = 13


def nodes_of(body: Body) -> list[Node]:
    return [node for call in body["calls"] for node in _nodes(call)]


@rule("Loop", "Scan", since=9)
def loop_in_a_definition(at: Site, *inputs: Operand | None, **attributes: Any) -> Operand:
    """A model's own loops never get here."""
    raise UnsupportedError("the standard defines it by a loop")


def _nodes(call: Call) -> list[Node]:
    inputs: list[Any] = [Ref(name) if name else None for name in call["inputs"]]
    outputs, attributes, name = tuple(call["outputs"]), call["attributes"], call["name"]
    if op := call.get("operator"):
        keywords = attributes | with_inputs(op, call["input_names"], inputs)
        return [Node(op, (), keywords, outputs, name)]
    op_type, captured = call["op_type"], attributes.get("captured")
    if captured is None or op_type not in ("If", "Loop", "Scan"):
        return [Node(f"onnx.{op_type}", tuple(inputs), attributes, outputs, name, call["opset"])]
    own, outer = inputs[: len(inputs) - len(captured)], list(map(Ref, captured))
    if op_type == "If":
        then, otherwise = (
            _graph(attributes[key], captured) for key in ("then_branch", "else_branch")
        )
        return [control_flow.branch(own[0], outer, then, otherwise, outputs, name)]
    body = _graph(attributes["body"], captured)
    if op_type == "Scan":
        return _scan(call, own, outer, body)
    limit, condition, *carried = own + [None] * (2 - len(own))
    return [control_flow.loop(limit, condition, carried, outer, body, outputs, name)]


def _graph(body: Body, captured: Sequence[str]) -> Graph:
    inputs = [TensorSpec(name) for name in [*body["inputs"], *captured]]
    declared = zip(body["declared"], body["outputs"], strict=True)
    outputs = [spec._replace(name=name) for spec, name in declared]
    # One branch may define a name that the other takes from outside.
    defined = {*body["constants"], *(name for call in body["calls"] for name in call["outputs"])}
    inputs = [TensorSpec(f"{s.name}%outer") if s.name in defined else s for s in inputs]
    return Graph(inputs, outputs, nodes_of(body), body["constants"])


def _scan(call: Call, inputs: list[Ref], outer: list[Ref], body: Graph) -> list[Node]:
    """A loop whose body first picks its element of each sequence."""
    attributes, stem = call["attributes"], f"{call['outputs'][-1]}%scan"
    count = len(inputs) - attributes["num_scan_inputs"]
    sequences, stacked = inputs[count:], len(body.outputs) - count

    def listed(name: str, length: int) -> list[int]:
        return list(attributes.get(name) or [0] * length)

    axes = listed("scan_input_axes", len(sequences))
    backwards = listed("scan_input_directions", len(sequences))
    fits = len(body.inputs) == len(inputs) + len(outer) and len(axes) == len(backwards)
    if not (fits and 0 <= count < len(inputs) == count + len(axes) and stacked >= 0):
        raise ModelError(f"Scan {call['name']!r}: its body or attributes do not fit its inputs")

    def helper(op_type: str, arguments: Sequence[Ref], output: str, **given: Any) -> Node:
        return Node(
            f"onnx.{op_type}", tuple(arguments), given, (output,), call["name"], _HELPERS_OPSET
        )

    def number(value: int, name: str) -> Node:
        return Node("full", ([], value, np.dtype(np.int64)), {}, (name,), call["name"])

    step, from_end, goes_on = (f"{stem}.{name}" for name in ("step", "from_end", "goes_on"))
    picks = [number(-1, f"{stem}.last"), helper("Sub", [Ref(f"{stem}.last"), Ref(step)], from_end)]
    lengths, wholes = [], []
    for index, (sequence, axis) in enumerate(zip(sequences, axes, strict=True)):
        element, whole = body.inputs[count + index].name, f"{stem}.{index}"
        position = Ref(from_end if backwards[index] else step)
        wholes.append(TensorSpec(whole))
        picks.append(helper("Gather", [Ref(whole), position], element, axis=axis))
        lengths += [
            helper("Shape", [sequence], f"{whole}.shape"),
            number(axis, f"{whole}.axis"),
            helper("Gather", [Ref(f"{whole}.shape"), Ref(f"{whole}.axis")], f"{whole}.length"),
        ]
    # The longest, so that a shorter one is an error.
    lengths.append(helper("Max", [Ref(f"{spec.name}.length") for spec in wholes], stem))
    states, captured = body.inputs[:count], body.inputs[len(inputs) :]
    body = dataclasses.replace(
        body,
        inputs=[TensorSpec(step), TensorSpec(goes_on), *states, *wholes, *captured],
        outputs=[TensorSpec(goes_on), *body.outputs],
        nodes=picks + body.nodes,
    )
    stacking = zip(
        listed("scan_output_axes", stacked), listed("scan_output_directions", stacked), strict=True
    )
    arguments = Ref(stem), None, inputs[:count], sequences + outer
    return [*lengths, control_flow.loop(*arguments, body, call["outputs"], call["name"], stacking)]
