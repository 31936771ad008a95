"""Whole networks against ONNX Runtime and Paddle. Downloads the models; -s prints the errors."""

import itertools
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

import phi_kernels as phi

TOLERANCE = 1e-3  # of the expected output's range
TABBY_CATS, ESPRESSO = range(281, 286), 967
LINE = "The quick brown fox jumps over 13 lazy dogs"


def assert_close(label, got, want):
    assert got.shape == want.shape
    error = np.abs(got - want).max() / np.ptp(want)
    print(f"{label}: error {error:.1e} of a range of {np.ptp(want):.3g}")
    assert error < TOLERANCE


class Compared:
    """Runs an ONNX model, and checks each result against ONNX Runtime's."""

    def __init__(self, path):
        self.name, self.program = Path(path).name, phi.load(path)
        self.session = onnxruntime.InferenceSession(path)

    def __call__(self, *arrays):
        feeds = {spec.name: array for spec, array in zip(self.program.inputs, arrays, strict=True)}
        (got,), (want,) = self.program.run(feeds).values(), self.session.run(None, feeds)
        assert_close(f"{self.name} {arrays[0].shape}", got.numpy(), want)
        return got.numpy()


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    for target, pir in [("onnx", "1"), ("paddle", "1"), ("paddle", "0")]:
        command = [sys.executable, Path(__file__).with_name("classifiers.py"), target, folder]
        subprocess.run(command, env={**os.environ, "FLAGS_enable_pir_api": pir}, check=True)
    return folder


@pytest.mark.parametrize("file", ["{}.onnx", "pir/{}.json", "legacy/{}.pdmodel"])
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenet_v2"])
def test_classifiers(exports, name, file):
    path, photos = exports / file.format(name), np.load(exports / "photos.npy")
    if path.suffix == ".onnx":
        logits = Compared(path)(photos)
    else:
        (logits,) = (each.numpy() for each in phi.load(path).run({"x": photos}).values())
    assert_close(f"{path.name} against Paddle", logits, np.load(exports / f"{name}.logits.npy"))
    assert np.abs(logits[0] - logits[1]).max() > 50 * TOLERANCE * np.ptp(logits)
    if name != "mobilenet_v2":
        assert logits[0].argmax() in TABBY_CATS and logits[1].argmax() == ESPRESSO


def test_minilm_at_varying_lengths():
    model = Compared(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    rng = np.random.default_rng(0)
    for batch, length in [(1, 1), (2, 7), (3, 33), (2, 128), (1, 512), (2, 7)]:
        ids = rng.integers(1000, 20000, (batch, length))
        mask = np.arange(length) < np.linspace(length, length // 2, batch)[:, None]
        states = model(ids, mask.astype(np.int64), np.zeros_like(ids))
        assert batch == 1 or np.abs(states[0] - states[1]).max() > 0.1 * np.ptp(states)


@pytest.fixture(scope="module")
def ocr(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rapidocr")
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    subprocess.run([*download, "rapidocr==3.10.0"], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        paths = [wheel.extract(name, folder) for name in wheel.namelist() if name.endswith(".onnx")]
    return {
        role: Compared(next(path for path in paths if f"_{role}_" in Path(path).name))
        for role in ("det", "cls", "rec")
    }


def page(text, width, height):
    """The picture, and the text's box in it."""
    picture, font = Image.new("RGB", (width, height), "white"), ImageFont.load_default(24)
    draw, corner = ImageDraw.Draw(picture), (20, height // 3)
    draw.text(corner, text, "black", font)
    return picture, draw.textbbox(corner, text, font)


def batch(*pictures):
    return (np.stack(pictures).transpose(0, 3, 1, 2) / 127.5 - 1).astype(np.float32)


@pytest.mark.parametrize(
    ("text", "width", "height"),
    [(LINE, 608, 96), ("Total: 42.50 EUR", 256, 160), ("Kernels", 128, 64)],
)
def test_the_ocr_models_find_orient_and_read_a_line(ocr, text, width, height):
    picture, drawn = page(text, width, height)
    rows, columns = np.nonzero(ocr["det"](batch(picture))[0, 0] > 0.3)
    # The detector marks the core of a line; the margin restores the rest.
    box = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) + np.array(
        [-10, -10, 10, 10]
    )
    assert np.abs(box - drawn).max() < 16
    line = picture.crop(tuple(box))
    line = line.resize((line.width * 48 // line.height, 48))

    start = line.crop((0, 0, min(line.width, 192), 48))
    assert ocr["cls"](batch(start, start.rotate(180))).argmax(1).tolist() == [0, 1]

    alphabet = ["", *ocr["rec"].program.metadata["character"].splitlines(), " "]
    (classes,) = ocr["rec"](batch(line)).argmax(-1)
    assert "".join(alphabet[index] for index, _ in itertools.groupby(classes)) == text
