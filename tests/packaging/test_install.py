"""Installs as a user would, into new environments outside the checkout. A build takes minutes."""

import os
import site
import subprocess
import sys
import zipfile

import pytest

UNOPTIMISED = "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"  # It compiles in half the time.


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.run(sys.executable, "-m", "venv", folder / "venv")

    def run(self, *command):
        variables = {
            k: v for k, v in os.environ.items() if k not in ("LD_LIBRARY_PATH", "PYTHONPATH")
        }
        path = [p for p in os.environ["PATH"].split(os.pathsep) if not p.startswith(sys.prefix)]
        variables["PATH"] = os.pathsep.join([str(self.folder / "venv/bin"), *path])
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def borrow_peers(self):
        """Puts this environment's PyTorch and Paddle on the path, behind what is installed."""
        (packages,) = self.folder.glob("venv/lib/python*/site-packages")
        (packages / "peers.pth").write_text(site.getsitepackages()[0])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, checkout):
    """From the last commit, as `pip install git+...` builds it, so no untracked file can help."""
    builder = Environment(tmp_path_factory.mktemp("builder"))
    builder.run("pip", "wheel", "--no-deps", f"git+{checkout.as_uri()}")
    (built,) = builder.folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    environment = Environment(tmp_path_factory.mktemp("user"))
    environment.run("pip", "install", wheel)
    return environment


def test_the_wheel_holds_one_private_onednn_and_its_notices(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if "dnnl" in name and ".so" in name] == [
        "phi_kernels/lib/libphi_kernels_dnnl.so"
    ]
    assert {"phi_kernels/licenses/onednn/LICENSE", "phi_kernels/_ops.pyi"} <= set(names)


def test_it_runs_alone(installed):
    assert "onednn" not in installed.run("pip", "freeze")
    assert installed.run("phi-kernels", "conform", "--cases", "2").startswith("onednn (oneDNN 3.2")
    installed.run("phi-kernels", "gen", "--out", "generated")
    assert (installed.folder / "generated/include/phi/ops/conv2d.h").is_file()


def test_an_outside_kernel_that_calls_onednn(installed, checkout):
    build = 'g++ "$0" -o mine.so $(phi-kernels flags --onednn)'
    installed.run("sh", "-c", build, checkout / "examples/softmax_plugin.cc")
    report = installed.run("phi-kernels", "explain", "softmax", "8x9", "--load", "mine.so")
    assert "onednn/mine" in report and "oneDNN softmax" in report
    installed.run("phi-kernels", "conform", "--ops", "softmax", "--load", "mine.so")


def test_from_new_to_a_passing_conform(installed):
    installed.run("phi-kernels", "new", "my_op")
    installed.run("phi-kernels", "build", "my_op")
    report = installed.run("phi-kernels", "conform", "--load", "my_op", "--ops", "my_op,my_op_grad")
    assert "my_op_grad" in report and " 0 failed" in report


@pytest.mark.parametrize(
    "order", ["phi_kernels paddle torch", "torch paddle phi_kernels", "paddle phi_kernels torch"]
)
def test_beside_paddle_and_pytorch(installed, checkout, order):
    installed.borrow_peers()
    output = installed.run("python", checkout / "tests/runtime/beside_peers.py", *order.split())
    assert "all agree; oneDNN 3.2" in output


def test_without_onednn(tmp_path, checkout):
    environment = Environment(tmp_path)
    needed = environment.run("python", checkout / "cmake/requirements.py", "base").splitlines()
    environment.run(
        "pip", "install", *(r for r in needed if not r.startswith(("onednn", "patchelf")))
    )
    environment.run("pip", "install", "--no-build-isolation", UNOPTIMISED, checkout)
    script = (
        "import phi_kernels as phi; print(*phi.backends(), phi.relu([2.0], use_onednn=True).item())"
    )
    assert environment.run("python", "-c", script) == "cpu 2.0\n"
    assert environment.run("phi-kernels", "conform", "--cases", "2").startswith("cpu")
