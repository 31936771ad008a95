"""Capture, feeds, the saved format and explanations."""

import json
import pickle
import zipfile
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec


def test_capture_names_inputs_and_outputs_and_copies_weights(normal):
    w = normal(3)
    program = phi.capture(lambda a, b: (a * w, a + b), w, w, dynamic={"b": [0]})
    assert list(map(str, program.inputs)) == ["a: float32[3]", "b: float32[?]"]
    expected = 2 * w
    w[:] = 0
    results = program.run({"a": [2, 2, 2], "b": [1]})
    np.testing.assert_array_equal(results["out_0"], expected)
    assert results["out_1"].tolist() == [3, 3, 3]


def test_capture_keeps_the_extras_and_backend_hints_of_scopes(normal):
    w, x = normal(2, 2, 1, 1), normal(1, 2, 3, 3)

    def function(x):
        with phi.extra_attrs(fuse_activation="relu", use_onednn=False):
            return phi.conv2d(x, w)

    program = phi.capture(function, x)
    np.testing.assert_array_equal(program.run({"x": x})["out"], function(x))
    assert program.explain().steps[0].kernel.startswith("cpu")


def test_views_that_coincide_on_the_example_stay_apart(normal):
    def function(x):
        return phi.reshape(x, [2, -1]), phi.reshape(x, [-1, 3])

    program = phi.capture(function, normal(2, 3), dynamic={"x": [0]})
    assert [t.shape for t in program.run({"x": normal(4, 3)}).values()] == [(2, 6), (4, 3)]


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({}, TypeError, r"'x' is missing; the program takes x: float32\[\?, 3, \?, \?\]"),
        ({"x": 1, "y": 1}, TypeError, "'y' is not an input"),
        (np.ones(3), TypeError, "expected a dict by name"),
        ({"x": np.ones((1, 3, 4, 4))}, TypeError, r"'x' is float64\[1, 3, 4, 4\]; expected x: f"),
        ({"x": np.ones((3, 4, 4), "f")}, ValueError, r"'x' is float32\[3, 4, 4\]; expected"),
        ({"x": np.ones((1, 4, 4, 4), "f")}, ValueError, r"'x' is float32\[1, 4, 4, 4\]; expected"),
        ({"x": np.ones((1, 3, 0, 4), "f")}, ValueError, "conv2d 'call 0'"),
        ({"x": "image.png"}, TypeError, "the input 'x'"),
        ({"x": None}, TypeError, "the input 'x'"),
        ({"x": [[1], [1, 2]]}, ValueError, "the input 'x'"),
    ],
)
def test_a_wrong_feed_is_refused(small_network, normal, feeds, error, message):
    _, program = small_network
    program.run({"x": normal(1, 3, 4, 4)})
    with pytest.raises(error, match=message) as caught:
        program.run(feeds)
    assert isinstance(caught.value, phi.Error)


def test_plain_numbers_never_lose_a_fraction():
    program = phi.capture(lambda n: n + n, np.array([1], np.int8))
    assert program.run({"n": [3]})["out"].tolist() == [6]
    for wrong in ([1.5], [300]):
        with pytest.raises(phi.Error, match="the input 'n'"):
            program.run({"n": wrong})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([Node("relu", (Ref("z"),), outputs=("y",))], "reads 'z', which nothing"),
        ([Node("relu", (Ref("x"),), outputs=("x",))], "'x' is defined twice"),
        ([], "nothing defines the output 'y'"),
        ([Node("load_plugin", outputs=("y",)), Node("os.system")], "load_plugin, os.system"),
    ],
)
def test_an_inconsistent_graph_is_refused(nodes, message):
    with pytest.raises(phi.ModelError, match=message):
        phi.Program(Graph([TensorSpec("x")], [TensorSpec("y")], nodes))


def test_saved_and_pickled_programs_are_the_same(small_network, normal, tmp_path):
    _, program = small_network
    program.metadata["alphabet"] = "a\n\u4e2d"
    program.set_cache_limit(plans=5)
    feeds = {"x": normal(3, 3, 6, 7)}
    expected = program.run(feeds)["logits"]
    program.save(tmp_path / "net.phi")
    for copy in (phi.load(tmp_path / "net.phi"), pickle.loads(pickle.dumps(program))):
        np.testing.assert_array_equal(copy.run(feeds)["logits"], expected)
        assert (copy.inputs, copy.outputs) == (program.inputs, program.outputs)
        assert (copy.metadata, copy.cache_info().max_plans) == (program.metadata, 5)
    assert phi.load(tmp_path / "net.phi", optimize=False).passes == ()


def test_every_kind_of_attribute_is_saved(normal):
    half = normal(4).astype(ml_dtypes.bfloat16)

    def function(x):
        clipped = phi.clip(x, -np.inf, 0.25)
        return phi.cast(phi.concat([clipped, phi.cast(half, "float32")]), "float64")

    x = normal(4)
    copy = pickle.loads(pickle.dumps(phi.capture(function, x)))
    np.testing.assert_array_equal(copy.run({"x": x})["out"], function(x), strict=True)


def test_a_failed_save_keeps_the_old_file(small_network, tmp_path):
    _, program = small_network
    program.save(tmp_path / "net.phi")
    saved = (tmp_path / "net.phi").read_bytes()
    program.metadata["callback"] = print
    with pytest.raises(phi.ArgumentTypeError, match="cannot be saved"):
        program.save(tmp_path / "net.phi")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [saved]


def test_damage_anywhere_in_a_file_is_found_or_harmless(small_network, normal, tmp_path):
    _, program = small_network
    path, feeds = tmp_path / "net.phi", {"x": normal(1, 3, 4, 4)}
    program.save(path)
    saved, expected = path.read_bytes(), program.run(feeds)["logits"]
    for at in range(4, len(saved), 97):
        path.write_bytes(saved[:at])
        with pytest.raises(phi.ModelError, match=r"net\.phi"):
            phi.load(path)
        path.write_bytes(saved[:at] + bytes([saved[at] ^ 0x55]) + saved[at + 1 :])
        try:
            copy = phi.load(path)
        except phi.ModelError:
            continue
        np.testing.assert_array_equal(copy.run(feeds)["logits"], expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2, and this release reads 1"),
        ('"relu"', '"set_num_threads"', "operators that are not here: set_num_threads"),
        ('"float32", [5]', '"object", [5]', "dtype 'object'"),
        ('"float32", [5]', '"float32", [6]', "damaged"),
        ('{"ref": "x"}', '{"ref": 1}', "damaged"),
        ('"optimize": true', '"optimize": ["fast"]', "optimize names 'fast'"),
    ],
)
def test_an_edited_file_is_refused(small_network, tmp_path, old, new, message):
    small_network[1].save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        index = good.read("program.json").decode()
        assert old in index and json.loads(index)
        bad.writestr("program.json", index.replace(old, new))
        for name in good.namelist()[1:]:
            bad.writestr(name, good.read(name))
    with pytest.raises(phi.ModelError, match=message):
        phi.load(tmp_path / "bad")


def test_explain_shows_fusions_and_asks_for_shapes_that_it_lacks(small_network):
    _, program = small_network
    with pytest.raises(ValueError, match="give its shape"):
        program.explain()
    text = str(program.explain({"x": (1, 3, 8, 8)}))
    assert "fuses conv2d + batch_norm + relu" in text and "ResidualData=%0" in text


def test_a_drawing_keeps_names_as_text(tmp_path):
    name = '<script>&"\x01'
    nodes = [Node("tanh", (Ref(name),), {}, ("y",), name), Node("tanh", (Ref("y"),), {}, ("z",))]
    program = phi.Program(Graph([TensorSpec(name, (None, 2))], [TensorSpec("z")], nodes))
    program.explain().draw(tmp_path / "plan.svg")
    image = ElementTree.parse(tmp_path / "plan.svg").getroot()
    assert "<script>&" in "".join(image.itertext()) and "%1 tanh" in "".join(image.itertext())
    assert not any("script" in element.tag for element in image.iter())


def test_importing_the_package_leaves_programs_unloaded(run_python):
    run_python("import sys; assert 'phi_kernels.programs' not in sys.modules; phi.Program")
