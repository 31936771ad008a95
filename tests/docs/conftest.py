import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
NOT_RUN = {}


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        pages = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
        metafunc.parametrize("page", pages, ids=lambda page: page.stem)


def pytest_terminal_summary(terminalreporter):
    if NOT_RUN:
        terminalreporter.section("examples in the manual that were not run")
    for reason, places in NOT_RUN.items():
        terminalreporter.line(f"{reason}: {', '.join(places)}")


def save_classifier(path):
    from onnx import TensorProto, helper, numpy_helper, save

    nodes = [
        helper.make_node("Conv", ["x", "w"], ["features"], strides=[2, 2]),
        helper.make_node("Relu", ["features"], ["active"]),
        helper.make_node("GlobalAveragePool", ["active"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["logits"]),
    ]
    weights = np.random.default_rng(0).standard_normal((10, 3, 3, 3), np.float32)
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(weights, "w")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


@pytest.fixture(scope="session")
def readers_files(tmp_path_factory):
    """What the pages expect their reader to have."""
    from PIL import Image

    folder = tmp_path_factory.mktemp("files")
    shutil.copytree(HERE / "files", folder, dirs_exist_ok=True)
    for name in ("examples", "tests/migrate/legacy_kernels"):
        shutil.copytree(CHECKOUT / name, folder / name)
    shutil.copy(next(folder.rglob("softmax_mkldnn_op.cc")), folder / "my_op_mkldnn.cc")
    for name in ("model.onnx", "resnet.onnx"):
        save_classifier(folder / name)
    for name in ("x.npy", "photo.npy"):
        np.save(folder / name, np.ones((1, 3, 224, 224), np.float32))
    (folder / "photos").mkdir()
    Image.new("RGB", (32, 32), "red").save(folder / "photos/red.png")
    return folder


@pytest.fixture
def in_readers_folder(readers_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))


@pytest.fixture(scope="session")
def search_path(tmp_path_factory):
    """A PATH on which the commands use this Python, whether or not its environment is active."""
    folder = tmp_path_factory.mktemp("bin")
    for name, words in {
        "python": "",
        "pytest": "-m pytest",
        "phi-kernels": "-m phi_kernels",
    }.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def follow(in_readers_folder, search_path):
    """Runs a page's examples, and returns what went wrong."""

    def run(page):
        done = subprocess.run(
            [sys.executable, HERE / "follow.py", page],
            env={**os.environ, "PATH": search_path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        for line, reason in re.findall(r"(?m)^not run: (\d+): (.*)", done.stdout):
            if page.is_relative_to(CHECKOUT):
                NOT_RUN.setdefault(reason, {})[f"{page.name}:{line}"] = None
        return f"status {done.returncode}: {done.stderr}" if done.returncode else ""

    return run
