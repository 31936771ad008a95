"""Fixtures for the generator's tests."""

import json
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from phi_codegen import cli

SHARED = Path(__file__).resolve().parents[3] / "shared"

OPS = """\
- op : scale
  args : (Tensor x, Scalar scale=1.0, float bias=0.0f, bool bias_after_scale=true)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : scale
  backward : scale_grad

- op : window
  args : (Tensor x, Tensor mask, int64_t[] strides={1, 1}, int rows=1, int columns=2,
          str mode="a, b")
  output : Tensor(out), Tensor[](parts){rows}
  kernel :
    func : window
  optional : mask
"""
BACKWARD = """\
- backward_op : scale_grad
  forward : scale (Tensor x, Scalar scale, float bias, bool bias_after_scale) -> Tensor(out)
  args : (Tensor out_grad, Scalar scale=1.0)
  output : Tensor(x_grad)
  kernel :
    func : scale_grad
"""


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def phi_kernels_command(capsys):
    """Runs the command line in this process."""

    def run(*words):
        status = cli.run(cli.COMMANDS, "phi-kernels", [str(word) for word in words])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def write_tree(tmp_path):
    """Writes {relative path: text or bytes} into a folder of the given name, and returns it."""

    def write(folder, files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).encode() if is_text else content)
        return tmp_path / folder

    return write


@pytest.fixture
def small_specs(write_tree):
    return write_tree("specs", {"ops.yaml": OPS, "backward.yaml": BACKWARD})


@pytest.fixture
def edit_specs(small_specs):
    """Replaces a text in one file of the small specs, and returns their folder."""

    def edit(file, old, new):
        text = (small_specs / file).read_text()
        assert old in text
        (small_specs / file).write_text(text.replace(old, new, 1))
        return small_specs

    return edit


@pytest.fixture(scope="session")
def paddle_yaml():
    if not (SHARED / "paddle-yaml").is_dir():
        pytest.skip("Paddle's own YAML is not in ../shared/paddle-yaml")
    return SHARED / "paddle-yaml"
