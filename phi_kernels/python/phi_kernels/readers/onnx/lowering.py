"""Applies the rules to a node, and to the bodies of branches and of ONNX's own functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phi_kernels.errors import ModelError, UnsupportedError
from phi_kernels.ir.sizes import is_size
from phi_kernels.readers.onnx.bodies import Translator
from phi_kernels.readers.onnx.calls import Body, Call
from phi_kernels.readers.onnx.functions import Bound, Scope, opset_of
from phi_kernels.readers.onnx.registered import with_inputs
from phi_kernels.readers.onnx.rules import RULES, Site, rule
from phi_kernels.readers.operand import Operand, constant
from phi_kernels.readers.reading import errors_showing_operands
from phi_kernels.readers.rounding import rounded_once

if TYPE_CHECKING:
    import onnx

    from phi_kernels.ir.builder import Builder
    from phi_kernels.ir.graph import Node
    from phi_kernels.ir.steps import Value

Operands = Sequence[Operand | None]


def has_rule(op_type: str) -> bool:
    return op_type in RULES


def lower_node(builder: Builder, node: Node) -> list[Value | None]:
    at = Site(builder, node.op.removeprefix("onnx."), node.version, node.outputs)
    inputs = [None if value is None else Operand(builder, value) for value in node.args]
    with errors_showing_operands(node):
        return [result.value if result else None for result in _lower(at, inputs, node.kwargs)]


def _lower(at: Site, inputs: Operands, attributes: Mapping[str, Any]) -> Operands:
    def lower(operands: Operands) -> Operands:
        results = RULES[at.op_type].lower(at, *operands, **attributes)
        return ([results] if isinstance(results, Operand) else results)[: at.output_count]

    return lower(inputs) if at.is_in_definition else rounded_once(lower, inputs)


def _lower_body(outer: Site, body: Body, given: Mapping[str, Operand]) -> Operands:
    builder = outer.builder
    known: dict[str, Operand | None] = {**given}
    known.update({name: constant(builder, array) for name, array in body["constants"].items()})
    for call in body["calls"]:
        opset = call.get("opset", outer.opset)
        at = Site(builder, call["op_type"], opset, call["outputs"], outer.is_in_definition)
        inputs = [known.get(name) for name in call["inputs"]]
        if "operator" in call:
            results = _call_registered(at, call, inputs)
        else:
            results = _lower(at, inputs, call["attributes"])
        known.update(
            (name, result) for name, result in zip(at.outputs, results, strict=True) if name
        )
    return [known.get(name) for name in body["outputs"]]


def _call_registered(at: Site, call: Call, inputs: Operands) -> Operands:
    op, values = call["operator"], [each.value if each else None for each in inputs]
    keywords = call["attributes"] | with_inputs(op, call["input_names"], values)
    results = at.builder.call_for_all_outputs(op, **keywords)
    if len(results) < at.output_count:
        raise ModelError(f"{op} has {len(results)} outputs; expected {at.output_count}")
    return [Operand(at.builder, value) for value in results[: at.output_count]]


@rule("If")
def branch(
    at: Site,
    condition: Operand,
    *outer: Operand,
    then_branch: Body,
    else_branch: Body,
    captured: Sequence[str] = (),
) -> Operands:
    """In one of the standard's definitions, or a saved program. `nodes.py` has a model's own."""
    body = then_branch if condition.item() else else_branch
    if len(body["outputs"]) < at.output_count:
        raise ModelError(f"a branch has {len(body['outputs'])} outputs; expected {at.output_count}")
    return _lower_body(at, body, dict(zip(captured, outer, strict=True)))


@rule(
    "Attention", "BlackmanWindow", "CausalConvWithState", "CenterCropPad",
    "GeGLU", "GroupedMatMul", "HammingWindow", "HannWindow",
    "NegativeLogLikelihoodLoss", "RotaryEmbedding", "SoftmaxCrossEntropyLoss", "SwiGLU",
    "Swish", "Unpack",
)  # fmt: skip
def function(at: Site, *inputs: Operand | None, **attributes: Any) -> Operands:
    """For an operator that the standard defines in terms of others."""
    import onnx  # It is slow to import, and most models do without it.

    try:
        schema = onnx.defs.get_schema(at.op_type, at.opset)
        definition = _definition(at, schema, inputs, attributes)
    except (onnx.defs.SchemaError, onnx.checker.ValidationError, RuntimeError) as error:
        raise UnsupportedError(f"opset {at.opset} does not define it: {error}") from error
    values = {name: each.default_value for name, each in schema.attributes.items()}
    values |= {name: _attribute(schema, name, value) for name, value in attributes.items()}
    bare = Scope(opset_of(definition, at.opset))
    bound = {name: Bound(value, bare) for name, value in values.items() if value.type}

    translator = Translator()
    body = translator.nodes(definition.node, definition.output, bare._replace(attributes=bound))
    if translator.unsupported:
        raise UnsupportedError(f"its definition needs {', '.join(translator.unsupported)}")
    given = {name: each for name, each in zip(definition.input, inputs, strict=False) if each}
    results = _lower_body(at._replace(is_in_definition=True), body, given)
    # A definition made for this node may leave out the outputs that the node skips.
    remaining = iter(results)
    is_compact = len(results) < at.output_count
    return [next(remaining) if name else None for name in at.outputs] if is_compact else results


def _attribute(schema: Any, name: str, value: Any) -> onnx.AttributeProto:
    from onnx import helper

    return helper.make_attribute(name, value, attr_type=int(schema.attributes[name].type))


def _definition(
    at: Site, schema: Any, inputs: Operands, attributes: Mapping[str, Any]
) -> onnx.FunctionProto:
    from onnx import FunctionProto, helper

    def newest(versions: Sequence[int]) -> int:
        return max((v for v in versions if v <= at.opset), default=min(versions))

    if schema.has_function:
        text = schema.get_function_with_opset_version(newest(schema.function_opset_versions))
    else:
        names = [f"input{index}" if each else "" for index, each in enumerate(inputs)]
        node = helper.make_node(at.op_type, names, at.outputs)
        node.attribute.extend(_attribute(schema, *pair) for pair in attributes.items())
        made_for = functools.partial(
            schema.get_context_dependent_function_with_opset_version,
            newest(schema.context_dependent_function_opset_versions),
            node.SerializeToString(),
        )
        # A few definitions need plain numbers, and then hold for those alone.
        text = made_for([_type_of(each, _if_fixed).SerializeToString() for each in inputs])
        text = text or made_for([_type_of(each, int).SerializeToString() for each in inputs])
    if not text:
        raise UnsupportedError("the standard does not define it for these operands")
    return FunctionProto.FromString(text)


def _if_fixed(size: int) -> int | None:
    return None if is_size(size) else size


def _type_of(operand: Operand | None, declared: Callable[[int], int | None]) -> onnx.TypeProto:
    from onnx import TypeProto, helper

    if operand is None:
        return TypeProto()
    shape = list(map(declared, operand.shape))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(operand.dtype), shape)
