"""A damaged model, a wrong feed or misplaced external data gets an error that names the cause."""

import contextlib
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import phi_kernels as phi


def test_everything_unsupported_is_listed_at_once(onnx_model, saved):
    node = helper.make_node
    branch = onnx_model([node("ImageDecoder", ["x"], ["z"])], {}).graph
    nodes = [
        node("TfIdfVectorizer", ["x"], ["a"]),
        node("TfIdfVectorizer", ["x"], ["b"]),
        node("BeamSearch", ["x"], ["c"], domain="com.microsoft"),
        node("Cast", ["x"], ["d"], to=TensorProto.UINT64),
        node("Pad", ["x", "x"], ["e"], mode="mirror"),
        node("Relu", ["x"], ["f"], slope=2.0),
        node("If", ["x"], ["g"], then_branch=branch, else_branch=branch),
    ]
    with pytest.raises(phi.UnsupportedError) as caught:
        phi.load(saved(onnx_model(nodes, {"x": [1, 1, 2]})))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "Cast with dtype uint64 (1x)",
        "ImageDecoder (2x)",
        "Pad with mode=mirror (1x)",
        "Relu with slope (1x)",
        "TfIdfVectorizer (2x)",
        "com.microsoft.BeamSearch (1x)",
    ]


def test_every_truncation_of_an_onnx_file(classifier, tmp_path):
    data, path = classifier.SerializeToString(), tmp_path / "cut.onnx"
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(phi.ModelError, match=r"cut\.onnx: .*truncated"):
            phi.load(path)


@pytest.mark.parametrize("suffix", ["pdmodel", "pdiparams"])
def test_truncations_of_a_legacy_model(legacy_models, tmp_path, suffix):
    for each in ("pdmodel", "pdiparams"):
        shutil.copy(legacy_models / f"textual.{each}", tmp_path)
    path = tmp_path / f"textual.{suffix}"
    data = path.read_bytes()
    for size in range(0, len(data) - 100, len(data) // 30):
        path.write_bytes(data[:size])
        with pytest.raises(phi.ModelError, match="truncated"):
            phi.load(tmp_path / "textual")


def test_weights_that_are_missing_or_another_models(legacy_models, tmp_path):
    model = shutil.copy(legacy_models / "textual.pdmodel", tmp_path)
    weights = tmp_path / "textual.pdiparams"
    with pytest.raises(phi.ModelError, match=r"textual\.pdiparams beside it"):
        phi.load(model)
    for data, message in [
        ((legacy_models / "convolutional.pdiparams").read_bytes(), "has the weight embedding_0"),
        ((legacy_models / "textual.pdiparams").read_bytes() * 2, "bytes after"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ]:
        weights.write_bytes(data)
        with pytest.raises(phi.ModelError, match=message):
            phi.load(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g: g.node.pop(1), "'b', which nothing before it defines"),
        (lambda g: g.node.pop(), "nothing defines the output 'logits'"),
        (lambda g: g.node.append(g.node[1]), "'b' is defined twice"),
        (lambda g: g.node[1].input.__setitem__(0, "c"), "depends on itself"),
        (lambda g: g.node[1].input.append("a"), "Relu 'b': .*input size 2"),
        (
            lambda g: g.node[0].attribute.append(helper.make_attribute("group", "2")),
            "'stem': .*type",
        ),
        (lambda g: g.initializer[0].dims.append(2), "'filter' does not fit its shape"),
        (lambda g: g.initializer[1].dims.__setitem__(0, -1), r"'bias' has shape \(-1,\)"),
    ],
)
def test_an_inconsistent_graph(classifier, saved, damage, message):
    damage(classifier.graph)
    with pytest.raises(phi.ModelError, match=message):
        phi.load(saved(classifier))


def test_operands_that_do_not_fit_name_their_node(classifier, saved, normal):
    classifier.graph.node[0].attribute.append(helper.make_attribute("strides", [1, 0]))
    with pytest.raises(phi.Error, match=r"stem.*stride"):
        phi.load(saved(classifier)).run({"image": normal(1, 3, 4, 4)})


def test_changed_bytes_give_an_error_of_ours_or_a_result(classifier, tmp_path, normal):
    data, path = classifier.SerializeToString(), tmp_path / "changed.onnx"
    weights = [tensor.raw_data for tensor in classifier.graph.initializer]
    in_weights = {
        at for raw in weights for at in range(data.index(raw), data.index(raw) + len(raw))
    }
    refused = len(data) - len(in_weights)
    for at in set(range(len(data))) - in_weights:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        with contextlib.suppress(phi.Error):
            phi.load(path).run({"image": normal(1, 3, 4, 4)})
            refused -= 1
    assert refused > 100


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "image"),
        ({"images": np.zeros((1, 3, 4, 4), np.float32)}, "images"),
        ({"image": np.zeros((1, 3, 4, 4))}, "image.*float64"),
        ({"image": np.zeros((3, 4, 4), np.float32)}, "image.*3, 4, 4"),
        ({"image": np.zeros((1, 4, 4, 3), np.float32)}, "image.*1, 4, 4, 3"),
    ],
)
def test_a_wrong_feed(classifier, saved, feeds, message):
    with pytest.raises(phi.Error, match=message):
        phi.load(saved(classifier)).run(feeds)


def test_an_index_out_of_range(legacy_models):
    feeds = {"ids": np.array([[3, 20]]), "mask": np.ones((1, 2), np.float32)}
    with pytest.raises(phi.ArgumentValueError, match="20"):
        phi.load(legacy_models / "textual").run(feeds)


class TestExternalData:
    @pytest.fixture
    def path(self, classifier, tmp_path, normal):
        (tmp_path / "model").mkdir()
        path, self.feeds = tmp_path / "model/m.onnx", {"image": normal(1, 3, 4, 4)}
        onnx.save(classifier, path)
        self.expected = phi.load(path).run(self.feeds)["logits"].numpy()
        onnx.save(classifier, path, save_as_external_data=True, location="m.data", size_threshold=0)
        return path

    def assert_runs(self, path):
        assert np.array_equal(phi.load(path).run(self.feeds)["logits"], self.expected)

    def change(self, path, key, value):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            next(entry for entry in tensor.external_data if entry.key == key).value = value
        path.write_bytes(model.SerializeToString())

    @pytest.mark.parametrize("location", ["weights/m.data", "weights\\m.data"])
    def test_in_a_subfolder(self, path, location):
        self.assert_runs(path)
        (path.parent / "weights").mkdir()
        path.with_name("m.data").rename(path.parent / "weights/m.data")
        self.change(path, "location", location)
        self.assert_runs(path)

    def test_linked_as_in_a_hugging_face_cache(self, path, tmp_path):
        (tmp_path / "blobs").mkdir()
        for blob, link in enumerate([path, path.with_name("m.data")]):
            link.symlink_to(link.rename(tmp_path / f"blobs/{blob}"))
        self.assert_runs(path)

    @pytest.mark.parametrize(
        "location", ["../m.data", "..\\m.data", "{tmp}/m.data", "link", "up/m.data"]
    )
    def test_outside_the_folder(self, path, tmp_path, location):
        path.with_name("link").symlink_to(path.with_name("m.data").rename(tmp_path / "m.data"))
        path.with_name("up").symlink_to(tmp_path)
        self.change(path, "location", location.format(tmp=tmp_path))
        with pytest.raises(phi.ModelError, match="outside the model's folder"):
            phi.load(path)

    @pytest.mark.parametrize(
        ("key", "value", "message"),
        [
            ("location", "gone.data", "no such file"),
            ("location", "", "no such file"),
            ("offset", "1000", "truncated"),
            ("offset", "-4", "-4"),
            ("length", "8", "has 8 bytes"),
        ],
    )
    def test_that_does_not_fit(self, path, key, value, message):
        self.change(path, key, value)
        with pytest.raises(phi.ModelError, match=message):
            phi.load(path)
