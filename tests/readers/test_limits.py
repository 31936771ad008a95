"""Small files that ask for much memory or time are refused, and odd bytes are read rightly."""

import io
import json
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import phi_kernels as phi
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.programs import archive
from phi_kernels.readers.paddle import messages

ODD_BOOLS = bytes([0, 1, 2, 255])
SETTINGS = {"optimize": True, "extras": {}, "cache_limit": [1, 1]}


def write_functions(path, count, body, first="b = Relu(a)", call=""):
    """Function f1 has `body` with f0 for NEXT, and so on. The model calls the last."""
    imports = 'opset_import: ["" : 13, "l" : 1]'
    text = f"<ir_version: 8, {imports}> g (float[2] x) => (y) {{ y = l.f{count}{call}(x) }}"
    for number in range(count + 1):
        nodes = body.replace("NEXT", f"l.f{number - 1}") if number else first
        text += f'<domain: "l", {imports}> f{number} <g> (a) => (b) {{ {nodes} }}'
    path.write_bytes(onnx.parser.parse_model(text).SerializeToString())


def functions_that_double(path):
    write_functions(path, 40, "c = NEXT(a) b = NEXT(c)")


def branches_that_double(path):
    choice = "b = If<then_branch: graph = @g, else_branch: graph = @g>(a)"
    body = f"b = NEXT<g = both () => (z) {{ z{choice[1:]} }}>(a)"
    write_functions(path, 40, body, choice, "<g = leaf () => (z) { z = Relu(x) }>")


def functions_in_a_circle(path):
    write_functions(path, 2, "b = NEXT(a)", first="b = l.f2(a)")


def write_external(path, ranges, location="m.data"):
    path.with_name("m.data").write_bytes(ODD_BOOLS * (1 << 18))
    weights = [
        TensorProto(
            name=f"w{number}",
            dims=[size],
            data_type=TensorProto.BOOL,
            data_location=TensorProto.EXTERNAL,
            external_data=[dict(key="location", value=location), dict(key="offset", value=str(at))],
        )
        for number, (at, size) in enumerate(ranges)
    ]
    outputs = [helper.make_empty_tensor_value_info(weight.name) for weight in weights]
    model = helper.make_model(helper.make_graph([], "g", [], outputs, weights))
    path.write_bytes(model.SerializeToString())


def overlapping_data(path):
    write_external(path, [(at, 1 << 19) for at in range(2000)])


def a_huge_declared_size(path):
    write_external(path, [(0, 1 << 50)])


def a_link_to_itself(path):
    path.with_name("loop").symlink_to("loop")
    write_external(path, [(0, 4)], "loop")


def a_huge_file(path):
    with path.open("wb") as file:
        file.truncate(1 << 31)


def a_device(path):
    path.symlink_to("/dev/zero")


def deep_json(path):
    path.write_text("[" * 100_000)


def lists_that_double(path):
    def op(kind, number, operands, **attributes):
        stored = [{"N": key, "AT": {"#": "", "D": value}} for key, value in attributes.items()]
        result = {"%": number, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [1]]}}
        return {"#": kind, "A": stored, "I": [{"%": each} for each in operands], "O": [result]}

    ops = [op("1.data", 1, [], name="x"), *(op("0.combine", n + 1, [n, n]) for n in range(1, 50))]
    ops += [op("1.add_n", 51, [50]), op("1.fetch", 52, [51], name="y", col=0)]
    program = {"regions": [{"blocks": [{"ops": ops}]}]}
    path.write_text(json.dumps({"base_code": {"magic": "pir", "version": 4}, "program": program}))


def write_weight(path, shape=(4,), levels=0, version=0, length=None):
    kind = {"kind": messages.DENSE_TENSOR, "dense": {"tensor": {"dtype": 0, "dims": shape}}}
    fetch = dict(type="fetch", inputs=[dict(name="X", variables=["w0"])])
    block = {
        "variables": [dict(name="w0", persistable=True, type=kind)],
        "ops": [fetch | {"attributes": [{"name": "col"}]}],
    }
    path.write_bytes(messages.Program(blocks=[block]).SerializeToString())
    header = messages.Tensor(dtype=0, dims=shape).SerializeToString()
    start = struct.pack("<IQIi", 0, levels, version, length or len(header))
    path.with_suffix(".pdiparams").write_bytes(start + header + ODD_BOOLS)


def a_huge_weight(path):
    write_weight(path, shape=(1 << 40, 1 << 40))


def endless_sequence_levels(path):
    write_weight(path, levels=1 << 60)


def a_huge_header(path):
    write_weight(path, length=1 << 30)


def a_later_tensor_version(path):
    write_weight(path, version=1)


def write_program(path, old="", new=""):
    constants = {"w0": np.frombuffer(ODD_BOOLS, bool)}
    file = io.BytesIO()
    archive.write(file, Graph([], [TensorSpec("w0")], [], constants), SETTINGS)
    with zipfile.ZipFile(file) as good, zipfile.ZipFile(path, "w") as changed:
        changed.writestr("program.json", good.read("program.json").decode().replace(old, new))
        changed.writestr("arrays/0", good.read("arrays/0"))


def a_huge_entry(path):
    write_program(path)
    data = bytearray(path.read_bytes())
    struct.pack_into("<2I", data, data.rindex(b"PK\x01\x02") + 20, 1 << 30, 1 << 30)
    path.write_bytes(data)


def a_deep_program(path):
    write_program(path, '"nodes": []', f'"nodes": {"[" * 170}{"]" * 170}')


def a_negative_size(path):
    write_program(path, "[4]", "[-1]")


REFUSALS = [
    (functions_that_double, "onnx", "250,000 nodes"),
    (branches_that_double, "onnx", "250,000 nodes"),
    (functions_in_a_circle, "onnx", "call themselves"),
    (overlapping_data, "onnx", "m.data overlap"),
    (a_huge_declared_size, "onnx", "is it truncated?"),
    (a_link_to_itself, "onnx", "no such file"),
    (a_huge_file, "onnx", "limit of 2 GiB"),
    (a_huge_file, "pdmodel", "limit of 2 GiB"),
    (a_huge_file, "json", "limit of 2 GiB"),
    (a_device, "onnx", "is a device"),
    (deep_json, "json", "nested too deeply"),
    (lists_that_double, "json", "holds another list"),
    (a_huge_weight, "pdmodel", "ends within 'w0'"),
    (endless_sequence_levels, "pdmodel", "damaged at 'w0'"),
    (a_huge_header, "pdmodel", "damaged at 'w0'"),
    (a_later_tensor_version, "pdmodel", "damaged at 'w0'"),
    (a_huge_entry, "phi", "larger than the file"),
    (a_deep_program, "phi", "limit of 160 levels"),
    (a_negative_size, "phi", "has the shape [-1]"),
]


def test_each_limit_is_refused_under_caps_on_memory_and_time(tmp_path, run_python):
    paths = [tmp_path / f"{write.__name__}.{suffix}" for write, suffix, _ in REFUSALS]
    for path, (write, *_) in zip(paths, REFUSALS, strict=True):
        write(path)
    script = """
        import resource, sys
        import phi_kernels.readers.onnx.model, phi_kernels.readers.paddle.pir
        held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + (128 << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        for path in sys.argv[1:]:
            try:
                print("loaded", phi.load(path))
            except phi.ModelError as error:
                print(error)
    """
    lines = run_python(script, *paths).splitlines()
    for line, path, (*_, message) in zip(lines, paths, REFUSALS, strict=True):
        assert line.startswith(str(path)) and message in line


def test_functions_within_the_limit_are_expanded(tmp_path):
    write_functions(tmp_path / "m.onnx", 3, "c = NEXT(a) b = NEXT(c)", first="b = Add(a, a)")
    assert phi.load(tmp_path / "m.onnx").run({"x": [1, -2]})["y"].numpy().tolist() == [256, -512]


def test_tied_weights_share_their_external_data(tmp_path):
    write_external(tmp_path / "m.onnx", [(0, 1 << 20)] * 5)
    tmp_path.joinpath("m.data").write_bytes(bytes(1 << 20))
    first, *others = phi.load(tmp_path / "m.onnx").graph.constants.values()
    assert len(others) == 4 and all(np.shares_memory(first, other) for other in others)


def write_inline(path):
    weight = TensorProto(name="w0", dims=[4], data_type=TensorProto.BOOL, raw_data=ODD_BOOLS)
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w0")], [weight])
    path.write_bytes(helper.make_model(graph).SerializeToString())


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_weight, "m.pdmodel"),
        (write_program, "m.phi"),
        (write_inline, "m.onnx"),
        (lambda path: write_external(path, [(0, 4)]), "m.onnx"),
    ],
)
def test_any_stored_byte_but_zero_is_true(tmp_path, write, name):
    write(tmp_path / name)
    assert phi.load(tmp_path / name).run({})["w0"].numpy().tobytes() == bytes([0, 1, 1, 1])


def test_names_that_are_not_utf8_become_text(classifier, tmp_path, normal, phi_command):
    helper.set_model_props(classifier, {"author": "Jos?"})
    data = classifier.SerializeToString()
    for word in (b"Jos?", b"image", b"batch", b"filter", b"stem"):
        data = data.replace(word, word[:-1] + b"\xe9")
    (tmp_path / "m.onnx").write_bytes(data)
    phi.load(tmp_path / "m.onnx").save(tmp_path / "m.phi")
    program = phi.load(tmp_path / "m.phi")
    assert program.metadata == {"author": r"Jos\xe9"}
    assert program.run({r"imag\xe9": normal(1, 3, 4, 4)})["logits"].shape == (1, 4)
    shown = json.loads(phi_command("inspect", "--json", tmp_path / "m.onnx").stdout)
    assert shown["inputs"][0]["shape"][0] == r"batc\xe9"


def run_node(op, shapes, *args, **kwargs):
    graph = Graph([TensorSpec(name) for name in shapes], [TensorSpec("y")])
    graph.nodes.append(Node(op, args, kwargs, ("y",), version=14))
    return phi.Program(graph).run({name: np.ones(s, np.float32) for name, s in shapes.items()})


def test_a_long_axis_of_an_empty_tensor_is_not_unrolled():
    shapes = {"x": (1 << 30, 0, 1), "w": (1, 1, 1)}
    assert run_node("onnx.RNN", shapes, Ref("x"), Ref("w"), Ref("w"))["y"].shape[0] == 1 << 30
    with pytest.raises(phi.UnsupportedError, match="1,073,741,824 steps; the limit is 65,536"):
        run_node("paddle.unbind", shapes, x=Ref("x"))


def test_a_saved_operator_that_its_opset_lacks():
    with pytest.raises(phi.UnsupportedError, match=r"HannWindow.*opset 14 does not define it"):
        run_node("onnx.HannWindow", {"x": ()}, Ref("x"))


def test_more_recurrent_layers_than_weights():
    x, w = Ref("x"), Ref("w")
    given = dict(x=x, pre_state=[x], weight_list=[w, w], hidden_size=1, num_layers=1 << 31)
    with pytest.raises(phi.ArgumentValueError, match="2 weights for 2147483648 cells"):
        run_node("paddle.rnn", {"x": (1, 1, 1), "w": (1, 1)}, **given)
