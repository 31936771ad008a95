import json

import numpy as np
import pytest
from onnx import helper

import phi_kernels as phi
from phi_kernels_cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Gives the exit status and all that was printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()))


@pytest.mark.parametrize("feed", ["image=x.npy", "x.npy"])
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4")])
def test_run_writes_each_output_by_name(command, classifier, saved, normal, feed, stored):
    classifier.graph.output.append(helper.make_empty_tensor_value_info("file"))
    classifier.graph.node.append(helper.make_node("Neg", ["logits"], ["file"]))
    model, image = saved(classifier), normal(2, 3, 5, 4)
    np.save("x.npy", stored(image))
    status, printed = command("run", model, "--input", feed, "--output", "out.npz")
    assert status == 0 and printed.startswith("logits: float32[2, 4], ")
    want, written = phi.load(model).run({"image": image})["logits"].numpy(), np.load("out.npz")
    np.testing.assert_allclose(written["logits"], want, atol=1e-5)
    np.testing.assert_allclose(written["file"], -want, atol=1e-5)


def also_as(model, name):
    model.graph.output.append(helper.make_empty_tensor_value_info(name))
    model.graph.node.append(helper.make_node("Neg", ["logits"], [name]))
    np.save("x.npy", np.zeros((1, 3, 4, 4), np.float32))
    return model


@pytest.mark.parametrize("name", ["logits.npy", "a\0b", "x" * 70000], ids=["npy", "NUL", "long"])
def test_an_output_that_would_not_read_back_is_refused(command, classifier, saved, tmp_path, name):
    words = "run", saved(also_as(classifier, name)), "--input", "x.npy"
    status, printed = command(*words, "--output", "out.npz")
    assert status == 2 and "rename that output" in printed and not (tmp_path / "out.npz").exists()
    assert command(*words)[0] == 0


def test_a_tensors_name_is_printed_as_text(command, classifier, saved):
    name, shown = "a\x1b[2J\rb", "a\\x1b[2J\\rb"
    classifier.graph.input[0].name = classifier.graph.node[0].input[0] = f"in {name}"
    model = saved(also_as(classifier, name))
    np.save("doubles.npy", np.zeros((1, 3, 4, 4)))
    for words in ([], ["--input", "x.npy"], ["--input", "no=x.npy"], ["--input", "doubles.npy"]):
        printed = command("run", model, *words)[1]
        assert shown in printed and printed.replace("\n", "").isprintable(), printed
    printed = command("inspect", model)[1]
    assert printed.count(shown) == 2 and printed.replace("\n", "").isprintable()


def test_run_takes_a_paddle_model_with_several_inputs(command, legacy_models):
    for name, array in np.load(legacy_models / "textual.0.in.npz").items():
        np.save(name, array)
    feeds = ["--input", "mask=mask.npy", "--input", "ids=ids.npy"]
    assert (
        command("run", legacy_models / "textual", *feeds, "--backend=cpu", "--output=o.npz")[0] == 0
    )
    expected = np.load(legacy_models / "textual.0.out.npz")
    for got, want in zip(np.load("o.npz").values(), expected.values(), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "image"),
        (["--input", "picture=x.npy"], "image: float32[batch, 3, ?, ?]"),
        (["--input", "x.npy", "image=x.npy"], "given twice"),
        (["--input", "gone.npy"], "gone.npy"),
        (["--input", "model.onnx"], "not a whole .npy file"),
        (["--input", "objects.npy"], "not a whole .npy file"),
        (["--input", "doubles.npy"], "float64"),
        (["--input", "x.npy", "--output", "gone/out.npz"], "a folder that exists"),
    ],
)
def test_a_wrong_run_keeps_the_old_output(command, classifier, saved, tmp_path, words, message):
    np.save("x.npy", np.zeros((1, 3, 4, 4), np.float32))
    np.save("doubles.npy", np.zeros((1, 3, 4, 4)))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "out.npz").write_text("old")
    status, printed = command("run", saved(classifier), "--output", "out.npz", *words)
    assert status == 2 and message in printed
    assert (tmp_path / "out.npz").read_text() == "old"


def test_inspect(command, classifier, saved):
    helper.set_model_props(classifier, {"alphabet": "a\n" * 100, "\x1b[2J": "b"})
    status, printed = command("inspect", saved(classifier))
    assert status == 0 and printed.startswith("ONNX, opset 13: 5 nodes, 1,024 bytes")
    for line in ("image: float32[batch, 3, ?, ?]", "1  Conv", "(200 characters)", "\\x1b[2J: 'b'"):
        assert line in printed

    phi.load(saved(classifier)).save("program.phi")
    for path in ("model.onnx", "program.phi"):
        fields = json.loads(command("inspect", path, "--json")[1])
        assert fields["inputs"] == [
            {"name": "image", "shape": ["batch", 3, None, None], "dtype": "float32"}
        ]
        assert fields["metadata"]["alphabet"] == "a\n" * 100 and fields["operators"]["Gemm"] == 1


def test_inspect_shows_a_model_that_cannot_run(command, classifier, saved):
    classifier.graph.node[1].op_type = "TfIdfVectorizer"
    status, printed = command("inspect", saved(classifier))
    assert (
        status == 1
        and "image: " in printed
        and printed.endswith("cannot run\n      1  TfIdfVectorizer\n")
    )
    assert command("inspect", "gone.onnx")[0] == 2
