"""Loading from memory, without the onnx package, and with weights that leave memory."""

import os
import pickle
import runpy
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import phi_kernels as phi
from phi_kernels import _native
from phi_kernels.readers.onnx import messages, schemas
from phi_kernels.readers.onnx.rules import DTYPES

SIDE = 320  # A square weight of this size is spilled.


@pytest.fixture
def dense(onnx_model, normal):
    """Large weights as initializers and as a node's attribute; the input, and the answer."""
    x, first, second, third = normal(3, SIDE), *normal(3, SIDE, SIDE) / SIDE**0.5
    first, second, third, bias = (w.astype(np.float32) for w in (first, second, third, x[0]))
    nodes = [
        helper.make_node("MatMul", ["x", "first"], ["a"]),
        helper.make_node("Gemm", ["a", "second", "bias"], ["b"], transB=1),
        helper.make_node("Constant", [], ["third"], value=numpy_helper.from_array(third)),
        helper.make_node("MatMul", ["b", "third"], ["y"]),
    ]
    model = onnx_model(nodes, {"x": ["n", SIDE]}, dict(first=first, second=second, bias=bias))
    return model, x, (x @ first @ second.T + bias) @ third


def assert_answers(program, x, want):
    np.testing.assert_allclose(program.run({"x": x})["y"], want, atol=1e-4)


def test_a_model_in_memory(dense, tmp_path):
    model, *case = dense
    data = model.SerializeToString()
    for source in (data, bytearray(data), memoryview(data)):
        program = phi.load(source)
        assert_answers(program, *case)
        assert not any(map(_native.evict, program.graph.constants.values()))  # None is on a disk.
    program = phi.load(model)
    assert model.SerializeToString() == data
    model.Clear()
    assert_answers(program, *case)
    program.save(tmp_path / "m.phi")
    assert_answers(phi.load((tmp_path / "m.phi").read_bytes()), *case)
    with pytest.raises(phi.ArgumentTypeError, match="GraphProto; expected a path, bytes"):
        phi.load(model.graph)


def test_a_model_from_a_pipe(dense, tmp_path):
    model, *case = dense
    os.mkfifo(pipe := tmp_path / "pipe.onnx")
    threading.Thread(target=pipe.write_bytes, args=[model.SerializeToString()]).start()
    assert_answers(phi.load(pipe), *case)


def test_truncations_among_large_tensors(dense):
    data = dense[0].SerializeToString()
    for size in [*range(150), *range(150, len(data), 20_011)]:
        with pytest.raises(phi.ModelError, match=r"the model: .*truncated"):
            phi.load(data[:size])


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("folder", ["", "absent"])
def test_the_files_may_change_after_loading(dense, tmp_path, monkeypatch, is_external, folder):
    model, x, want = dense
    monkeypatch.setenv("TMPDIR", str(tmp_path / folder))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=is_external, location="m.data")
    files, descriptors = sorted(tmp_path.iterdir()), os.listdir("/proc/self/fd")
    program = phi.load(tmp_path / "m.onnx")
    assert_answers(program, x, want)
    assert sorted(tmp_path.iterdir()) == files
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)
    for file in files:
        with file.open("r+b") as stream:
            stream.write(bytes(file.stat().st_size))
            stream.truncate(10)
        file.unlink()
    program.clear_cache()
    phi.clear_cache()
    assert_answers(program, x[:1], want[:1])
    assert_answers(pickle.loads(pickle.dumps(program)), x, want)


def spilled_kilobytes():
    """Resident, for each mapping of a file without a name."""
    found, is_spilled = {}, False
    for key, *rest in map(str.split, Path("/proc/self/smaps").read_text().splitlines()):
        if not key.endswith(":"):
            address, is_spilled = key, rest[0] == "r--s" and rest[-1] == "(deleted)"
        elif key == "Rss:" and is_spilled:
            found[address] = int(rest[0])
    return found


def test_packed_weights_leave_memory(dense, saved):
    model, x, want = dense
    if "onednn" not in phi.backends() or _native.spill_array(x) is None:
        pytest.skip("nothing packs weights here, or the temporary folder is in memory")
    others = spilled_kilobytes()
    program = phi.load(saved(model))
    assert_answers(program, x, want)
    ours = {at: size for at, size in spilled_kilobytes().items() if at not in others}
    assert len(ours) >= 3 and not any(ours.values())
    pickle.dumps(program)
    assert sum(spilled_kilobytes()[at] for at in ours) >= 3 * 4 * SIDE**2 // 1024


def test_float16_weights_stay_that_narrow(onnx_model, saved, normal):
    x, w = normal(3, 2 * SIDE).astype("e"), (normal(2 * SIDE, 2 * SIDE) / 32).astype("e")
    notes = phi.explain(phi.matmul, x, phi.constant(w)).notes
    if "by float16 weights" not in "".join(notes) or _native.spill_array(x) is None:
        pytest.skip("nothing packs weights here, or the temporary folder is in memory")
    others = spilled_kilobytes()
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    program = phi.load(saved(onnx_model([node], {"x": x}, {"w": w})))
    np.testing.assert_array_equal(program.run({"x": x})["y"], phi.matmul(x, phi.constant(w)))
    # The stored weights, and the widened ones.
    assert [size for at, size in spilled_kilobytes().items() if at not in others] == [0, 0]


@pytest.mark.parametrize("code", DTYPES)
def test_tensors_stored_as_lists_of_numbers(onnx_model, code):
    want = np.array([0, 1, -3, 100]).astype(helper.tensor_dtype_to_np_dtype(code))
    model = onnx_model([], {}, outputs=["w"])
    model.graph.initializer.append(helper.make_tensor("w", code, [4], want))
    assert not model.graph.initializer[0].raw_data
    for source in (model, model.SerializeToString()):
        np.testing.assert_array_equal(phi.load(source).run({})["w"].numpy(), want, strict=True)


def test_reading_imports_no_slow_package(classifier, saved, run_python):
    script = """
        import sys
        session = phi.InferenceSession(sys.argv[1])
        name = session.get_outputs()[0].name
        session.run([name], {"image": np.ones((1, 3, 4, 4), np.float32)})
        print(sorted({"onnx", "onnxruntime", "ml_dtypes"} & sys.modules.keys()))
    """
    assert run_python(script, saved(classifier)).strip() == "[]"


def test_our_messages_and_schemas_are_the_standards():
    def compare(ours, theirs):
        for field in ours.fields:
            if field.name != "left_in_file" and field.full_name not in seen:
                seen.add(field.full_name)
                real = theirs.fields_by_name[field.name]
                assert field.number == real.number
                assert field.type == real.type or (field.type, real.type) in stand_ins
                if field.message_type:
                    compare(field.message_type, real.message_type)

    kinds, seen = onnx.ModelProto.DESCRIPTOR.fields[0], set()
    stand_ins = {(kinds.TYPE_INT32, kinds.TYPE_ENUM), (kinds.TYPE_BYTES, kinds.TYPE_MESSAGE)}
    compare(messages.Model.DESCRIPTOR, onnx.ModelProto.DESCRIPTOR)
    for name, code in onnx.TensorProto.DataType.items():
        assert messages.TYPE_NAMES.get(code, name.lower()) == name.lower()

    table = runpy.run_path(Path(__file__).with_name("write_schemas.py"))["table"]
    for op, versions in table(schemas.NEWEST_OPSET).items():
        assert [list(schemas.schema_of(op, each[0])) for each in versions] == versions


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (helper.make_node("Concat", ["x"], ["y"]), "'axis' is missing"),
        (helper.make_node("Concat", [], ["y"], axis=0), "input size 0; expected 1 or more"),
        (helper.make_node("Concat", ["x"], ["y"], axis=0.5), "'axis' has the wrong type"),
        (helper.make_node("Add", ["", "x"], ["y"]), "input 0 is required"),
        (helper.make_node("Relu", ["x"], ["y", "z"]), "output size 2"),
        (helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0]), "no attribute 'axes'"),
        (helper.make_node("Mish", ["x"], ["y"]), "opset 13 has no such operator"),
    ],
)
def test_a_node_that_the_standard_forbids(onnx_model, node, message):
    with pytest.raises(phi.ModelError, match=message):
        phi.load(onnx_model([node], {"x": [2]}))


def test_paddle_imports_bfloat16_only_when_a_node_names_it(legacy_models, run_python):
    script = """
        import sys
        from phi_kernels.ir.graph import Graph, Node, TensorSpec
        feeds = {"ids": np.array([[3, 2]]), "mask": np.ones((1, 2), np.float32)}
        phi.load(sys.argv[1]).run(feeds)
        node = Node("paddle.full", (), dict(shape=[1], value=2.0, dtype="bfloat16"), ("y",))
        print("ml_dtypes" in sys.modules, end=" ")
        print(phi.Program(Graph([], [TensorSpec("y")], [node])).run({})["y"].dtype)
    """
    assert run_python(script, legacy_models / "textual").split() == ["False", "bfloat16"]
