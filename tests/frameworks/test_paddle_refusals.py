"""What `build --target paddle` refuses, before it compiles anything."""

import contextlib
import importlib.util
import io
import subprocess

import pytest

from phi_codegen.cli import CommandError
from phi_kernels.authoring import scaffold
from phi_kernels.authoring.paddle import installation
from phi_kernels.authoring.paddle.building import build_for_paddle
from phi_kernels.plugin_folder import PluginFolder

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="needs Paddle")
EIGEN_KERNEL = '#include "paddle/phi/kernels/funcs/eigen/common.h"\n#include'


@pytest.fixture
def refusal(tmp_path):
    def build(files=None, edit=("kernel.cc", "", "")):
        files = files or scaffold.operator_files("mine")
        if edit[1]:
            assert edit[1] in files[edit[0]]
            files[edit[0]] = files[edit[0]].replace(*edit[1:], 1)
        folder = tmp_path / "mine"
        scaffold.write_folder(folder, files)
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            try:
                assert build_for_paddle(PluginFolder.at(folder), folder) == 1
            except CommandError as error:
                printed.write(str(error))
        assert not (folder / "build").exists()
        return printed.getvalue()

    return build


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("ops.yaml", "func : mine\n", "func : mine {selected_rows -> dense}\n"), "not a dense"),
        (("ops.yaml", "func : mine\n", "func : mine, mine_too\n"), "it has several kernels"),
        (("ops.yaml", "MineInferMeta", "NoInferMeta"), "nor Paddle defines NoInferMeta"),
        (("extras.yaml", "float\n  default : 0.0", "bool[]\n  default : []"), "of type bool[]"),
        (("kernel.cc", "(mine, CPU", "(mine, GPU"), "kernel.cc:37:1: error: mine is registered"),
        (("kernel.cc", "PD_REGISTER_KERNEL(mine_grad", "// "), "PD_REGISTER_KERNEL(mine_grad,"),
        (("kernel.cc", "phi/ops/mine.h", "phi/onednn/primitive.h"), "kernel.cc:1:1: phi/onednn/"),
    ],
)
def test_what_paddle_cannot_carry(refusal, edit, message):
    assert message in refusal(edit=edit)


def test_a_backend(refusal):
    assert "relu is registered for Mine" in refusal(scaffold.backend_files("mine"))


def test_no_compiler(refusal, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "there is no compiler 'no-such-compiler'" in refusal()


def test_no_paddle(refusal, monkeypatch):
    monkeypatch.setattr(installation, "installed_include_root", lambda: None)
    assert "pip install paddlepaddle" in refusal()


def test_no_eigen(refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "_is_eigen", lambda folder: False)
    monkeypatch.delenv("EIGEN3_INCLUDE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    failed = subprocess.CompletedProcess([], 1, "", "no network")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    assert "(no network); install cmeel-eigen" in refusal(
        edit=("kernel.cc", "#include", EIGEN_KERNEL)
    )


def test_gen_reads_the_scaffold(tmp_path, phi_command):
    scaffold.write_folder(tmp_path / "mine", scaffold.operator_files("mine"))
    done = phi_command(
        "gen", "--yaml", tmp_path / "mine", "--target", "paddle", "--out", tmp_path / "out"
    )
    assert done.returncode == 0, done.stderr
    assert "MineGradKernel" in (tmp_path / "out/include/mine_grad_kernel.h").read_text()
