"""ONNX models, with external data in their folder and a file outside it that must stay unread."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

from parser_fuzzing import running
from parser_fuzzing.mutations import mutated_message
from phi_kernels.readers.onnx.rules import RULES

_LARGEST_SEED = 3000  # bytes
_PLACES = ["../outside.data", "..\\outside.data", "sub/../../outside.data", "link", "loop", "."]
_WORDS = [*RULES, *[*_PLACES, "location", "offset", "length", "-1", "9" * 30, "4"] * 6]
_WITH_FUNCTIONS = """
    <ir_version: 8, opset_import: ["" : 13, "local" : 1]>
    main (float[n, 2] x, bool flag) => (float[n, 2] y) <float[2] w = {2, -3}> {
        scaled = local.twice(x, w)
        y = If(flag) <
            then_branch = yes () => (a) { a = local.once(scaled, x) },
            else_branch = no () => (b) { c = Constant<value = float {10}>() b = Add(scaled, c) }
        >
    }
    <domain: "local", opset_import: ["" : 13]>
    once (a, b) => (c) { c = Mul(a, b) }
    <domain: "local", opset_import: ["" : 13, "local" : 1]>
    twice (a, b) => (d) { c = local.once(a, b) d = local.once(c, b) }
"""


def seeds():
    model = onnx.parser.parse_model(_WITH_FUNCTIONS)
    yield {"m.onnx": model.SerializeToString()}
    weight = model.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "m.data", "offset": "4", "length": "8"}.items():
        weight.external_data.add(key=key, value=value)
    yield {"m.onnx": model.SerializeToString(), "m.data": np.float32([0, 2, -3]).tobytes()}

    # One of the standard's tests for each operator, with constants for all inputs but the first.
    cases = (case for case in load_model_tests(kind="node") if len(case.model.graph.node) == 1)
    for op, case in {case.model.graph.node[0].op_type: case for case in cases}.items():
        graph = case.model.graph
        for declared, data in zip(graph.input[1:], case.data_sets[0][0][1:], strict=True):
            if isinstance(data, np.ndarray | np.generic):
                graph.initializer.append(numpy_helper.from_array(np.array(data), declared.name))
        if op in RULES and case.model.ByteSize() < _LARGEST_SEED:
            yield {"m.onnx": case.model.SerializeToString()}


def mutate(files, rng):
    files["m.onnx"] = mutated_message(files.get("m.onnx", b""), onnx.ModelProto, _WORDS, rng)


def check(files, folder):
    (folder / "m.data").write_bytes(bytes(64))
    (folder / "m.data").replace(folder.parent / "outside.data")  # Opening it there is a finding.
    (folder / "link").symlink_to("../outside.data")
    (folder / "loop").symlink_to("loop")
    running.write({"m.onnx": b""} | files, folder, ["m.onnx", "m.data"])
    return running.load_and_run(folder / "m.onnx")
