"""Installs as a user would, into new environments outside the checkout. A build takes minutes."""

import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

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
    """From the sdist of the last commit, so no untracked file can help."""
    builder = Environment(tmp_path_factory.mktemp("builder"))
    builder.run("git", "clone", checkout, "clone")
    builder.run("pip", "install", "build", "auditwheel", "patchelf")
    builder.run("python", "-m", "build", "-Ccmake.define.PHI_MANYLINUX=ON", "--outdir=.", "clone")
    builder.run("auditwheel", "repair", "--wheel-dir=dist", *builder.folder.glob("*.whl"))
    (built,) = builder.folder.glob("dist/*-manylinux_*.whl")
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    environment = Environment(tmp_path_factory.mktemp("user"))
    environment.run("pip", "install", wheel)
    return environment


def test_the_wheel_holds_one_private_onednn_and_what_is_generated(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if "dnnl" in name and ".so" in name] == [
        "phi_kernels/lib/libphi_kernels_dnnl.so"
    ]
    assert {"phi_kernels/docs/operators.md", "phi_kernels/_ops.pyi"} <= set(names)


def test_the_wheel_carries_its_licence_and_those_of_what_it_bundles(wheel):
    archive = zipfile.ZipFile(wheel)
    texts = {
        name.partition("/licenses/")[2]: archive.read(name).decode()
        for name in archive.namelist()
        if "/licenses/" in name and not name.endswith("/")
    }
    expected = {
        "LICENSE": "Apache License",
        "NOTICE": "libphi_kernels_dnnl.so",
        "libgomp/GPL-3": "GNU GENERAL PUBLIC LICENSE",
        "libgomp/copyright": "GCC RUNTIME LIBRARY EXCEPTION",
        "onednn/LICENSE": "Intel Corporation",
        "onednn/THIRD-PARTY-PROGRAMS": "XByak",
        "pybind11/LICENSE": "Redistribution and use",
    }
    assert texts.keys() == expected.keys()
    assert [name for name, words in expected.items() if words not in texts[name]] == []


def test_each_library_is_ours_or_has_a_notice_or_is_a_stated_need(wheel, checkout, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    libraries = list(tmp_path.rglob("*.so*"))
    bundled = {library.name for library in libraries}
    ours = {f"libphi_kernels_{part}.so" for part in ("core", "ops", "onednn")}
    notice = (checkout / "NOTICE").read_text()
    others = {re.sub(r"-\w+\.so.*", "-*.so.*", name) for name in bundled - ours}
    assert all(name in notice for name in others if not name.startswith("_native."))

    dynamic = subprocess.check_output(["readelf", "--dynamic", *libraries], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)) - bundled
    beyond_glibc = {n for n in needed if not re.match(r"(libc|libm|libdl|libpthread)\.|ld-", n)}
    manual = (checkout / "docs/building.md").read_text()
    assert beyond_glibc == set(re.findall(r"`(lib\S+\.so\.\d+)`", manual))
    search_paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
    assert all(path.startswith("$ORIGIN") for path in ":".join(search_paths).split(":"))


def test_the_manual_without_the_test_extra(installed, checkout):
    for page in ("docs/extras.md", "docs/low-precision.md", "docs/programs.md"):
        installed.run("python", checkout / "tests/docs/follow.py", checkout / page)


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


@pytest.mark.parametrize("name", ["my_op", "fused_add_rms_norm"])
def test_one_kernel_in_paddle_pytorch_and_onnx(installed, name):
    """The scaffold as it is; and a fused operator with two outputs and an extra."""
    installed.borrow_peers()
    here, folder = Path(__file__).parent, installed.folder / name
    shutil.rmtree(folder, ignore_errors=True)
    installed.run("phi-kernels", "new", name)
    if (here / name).is_dir():
        shutil.copytree(here / name, folder, dirs_exist_ok=True)
    installed.run("phi-kernels", "build", name, "--target", "paddle")
    report = installed.run(
        "phi-kernels", "conform", "--load", name, "--backend", "paddle:cpu", "--cases", "10"
    )
    for op in (name, f"{name}_grad"):
        assert re.search(rf"\n{op} +paddle +[1-9]\d+ +0 +0 ", report), report
    installed.run("phi-kernels", "build", name)
    (folder / "build/paddle").rename(installed.folder / f"shipped_{name}")
    checked = [
        installed.run("python", here / "in_frameworks.py", name, step)
        for step in ("torch", "onnx", "paddle", "inference")
    ]
    assert "".join(checked).split() == ["torch", "onnx", "eager", "static", "inference"]


def test_the_commands_alone_and_the_full_package_leave_each_other_whole(tmp_path, checkout, wheel):
    user = Environment(tmp_path)

    def generates(command):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        user.run(command, "gen", "--out", "out")
        return (tmp_path / "out/include/phi/ops/conv2d.h").is_file()

    user.run("pip", "install", checkout / "codegen")
    assert "numpy" not in user.run("pip", "freeze") and generates("phi-codegen")
    user.run("pip", "install", wheel)
    assert generates("phi-kernels") and generates("phi-codegen")
    user.run("pip", "uninstall", "--yes", "phi-codegen")
    assert generates("phi-kernels")
    user.run("pip", "install", checkout / "codegen")
    user.run("pip", "uninstall", "--yes", "phi-kernels")
    assert generates("phi-codegen")


def test_the_hook_under_pre_commit_needs_no_compiler(tmp_path, checkout):
    user = Environment(tmp_path)
    user.run("pip", "install", "pre-commit")
    (tmp_path / "a.cc").write_text(
        "template <typename T, typename Context>\n"
        "void Softmax(const Context& c, const DenseTensor& x, float axis, DenseTensor* out) {}\n"
        "PD_REGISTER_KERNEL(softmax, CPU, ALL_LAYOUT, Softmax, float) {}\n"
    )
    hook = 'CXX=false PRE_COMMIT_HOME=$PWD/home pre-commit try-repo "$0" --all-files'
    report = user.run("sh", "-c", f"git init -q && git add a.cc && ! {hook}", checkout)
    assert "a.cc:2:54: error: softmax: " in report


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
