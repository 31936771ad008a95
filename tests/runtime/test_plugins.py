"""Outside C++ against the installed headers. Plug-ins load in other processes, as none unloads."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized

RELU = """
#include "phi/ops/relu.h"
template <typename T, typename Context>
void Mine(const Context& dev_ctx, const phi::DenseTensor& x, phi::DenseTensor* out) {
  std::copy_n(x.data<T>(), x.numel(), dev_ctx.template Alloc<T>(out));
}
PD_REGISTER_KERNEL(relu, CPU, ALL_LAYOUT, Mine, float) {}
"""


def compile_plugin(folder, source, *flags, onednn=False):
    (folder / "mine.cc").write_text(source)
    command = [os.environ.get("CXX", "g++"), "mine.cc", "-o", "mine.so", "-Wall", "-Wextra"]
    command += ["-Werror", *phi.compile_flags(onednn=onednn), *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def build(folder, source, *flags, onednn=False):
    done = compile_plugin(folder, source, *flags, onednn=onednn)
    assert done.returncode == 0, done.stderr
    return folder / "mine.so"


@pytest.fixture(scope="module")
def with_probes(tmp_path_factory, run_python):
    source = (Path(__file__).parent / "plugins/probes.cc").read_text()
    library = build(tmp_path_factory.mktemp("probes"), source, onednn=True)
    prelude = f"""import numpy as np, phi_kernels as phi, pytest
phi.load_plugin({str(library)!r})
phi.backend("probe").__enter__()
x = np.ones((6, 2, 1), "f")
"""
    return lambda script: run_python(script, prelude=prelude)


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        ("Mine", "const DenseTensor&, int64_t, DenseTensor*"),
        ("Mine", "const DenseTensor&, DenseTensor*"),
        ("Mine", "int, const DenseTensor&, DenseTensor*"),
        ("Mine", "DenseTensor&, int, DenseTensor*"),
        ("Mine", "const DenseTensor&, int, DenseTensor*, bool = false"),
        # Under the generated declaration's own name, a wrong definition is a second overload.
        ("SoftmaxKernel", "const DenseTensor&, float, DenseTensor*"),
    ],
)
def test_a_wrong_signature_does_not_compile(tmp_path, function, parameters):
    source = """#include "phi/ops/softmax.h"
        namespace phi { template <typename T, typename Context> void %s(const Context&, %s) {} }
        PD_REGISTER_KERNEL(softmax, CPU, ALL_LAYOUT, phi::%s, float) {}"""
    build(
        tmp_path,
        source % (function, "const DenseTensor&, int, DenseTensor*", function),
        "-fsyntax-only",
    )
    done = compile_plugin(tmp_path, source % (function, parameters, function), "-fsyntax-only")
    assert done.returncode != 0
    assert (
        f"phi::{function} differs from the YAML entry of softmax, which asks for "
        "(const Context&, const DenseTensor&, int, DenseTensor*)"
    ) in done.stderr


def test_the_example_registers_and_conforms(tmp_path, checkout, phi_command):
    library = build(tmp_path, (checkout / "examples/softmax_plugin.cc").read_text(), onednn=True)
    assert (
        "softmax -> onednn/mine"
        in phi_command("explain", "softmax", "8x9", "--load", library).stdout
    )
    done = phi_command("conform", "--ops", "softmax", "--load", library)
    assert done.returncode == 0 and "mine" in done.stdout, done.stdout


def test_conform_catches_a_wrong_kernel_even_in_place_of_the_reference(tmp_path, phi_command):
    done = phi_command(
        "conform", "--backend", "cpu", "--ops", "relu", "--load", build(tmp_path, RELU)
    )
    assert done.returncode == 1 and "expected 0" in done.stdout
    reproducer = next(line for line in done.stdout.splitlines() if "--case " in line)
    again = phi_command(*reproducer.split()[1:])
    assert again.returncode == 1 and "0 passed, 0 fell back, 1 failed" in again.stdout


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (RELU, ["-DPHI_ABI_VERSION=999"], r"built for ABI 999 and this phi-kernels has ABI \d"),
        (RELU + RELU.splitlines()[-1], [], "relu already has an implementation 'mine' for cpu"),
        ("int nothing;", [], "registers nothing"),
    ],
    ids=["abi", "duplicate", "empty"],
)
def test_a_refused_plugin_changes_nothing(tmp_path, source, flags, message):
    before = phi.kernels("relu")
    with pytest.raises(phi.PluginError, match=message):
        phi.load_plugin(build(tmp_path, source, *flags))
    assert phi.kernels("relu") == before and phi.relu([-1.0]).item() == 0


def test_a_plugin_needs_no_onednn_or_cuda_header_and_no_build_option(tmp_path):
    build(tmp_path, RELU, "-M", "-MF", "headers.d")
    words = (tmp_path / "headers.d").read_text().split()
    assert not [word for word in words if re.search(r"dnnl|cuda", Path(word).name)]
    ours = [Path(word) for word in words if "/include/phi/" in word]
    conditions = re.findall(r"^ *# *(?:el)?if.*", "".join(map(Path.read_text, ours)), re.MULTILINE)
    assert ours and set(conditions) <= {"#ifndef PHI_ABI_VERSION", "#ifndef VLOG"}


def test_a_missing_or_foreign_file_is_refused(tmp_path):
    for path in (tmp_path / "missing.so", __file__):
        with pytest.raises(phi.PluginError, match="cannot load the plug-in"):
            phi.load_plugin(path)


def test_a_kernel_reads_extras_from_its_context(with_probes):
    with_probes("""
        def seen(x, **extras):
            return phi.softmax(x, 0, **extras).numpy().ravel()[:6].tolist()

        assert seen(x, is_test=True, use_cudnn=False) == [1, 1, 0, 1, 0, 1]
        assert seen(x[::-1]) == [0, 0, 1, 1, 0, 1]
        assert "-> row-major" in phi.explain(phi.softmax, x[::-1], 0).transforms[0]
        """)


def test_an_inner_call_starts_with_no_extras_and_restores_the_outer_ones(with_probes):
    with_probes("""
        with phi.extra_attrs(is_test=True):
            assert phi.log_softmax(x, 0).numpy().ravel()[:3].tolist() == [0, 1, 1]
        """)


def test_a_kernel_that_throws_or_leaves_its_output(with_probes):
    with_probes("""
        with pytest.raises(phi.KernelError, match="softmax: the kernel failed: broken on purpose"):
            phi.softmax(x, 1, is_test=True)
        with pytest.raises(phi.KernelError, match="probe/mine left out unallocated"):
            phi.softmax(x, 2)
        with pytest.raises(phi.KernelError, match="read before it is allocated"):
            phi.softmax(x, -1)
        assert phi.softmax(x, 0)[0, 0, 0] == 0
        """)


def test_an_opaque_layout_is_invisible(with_probes):
    with_probes("""
        x = np.arange(120, dtype="f").reshape(2, 5, 3, 4)
        y = phi.relu(x)
        assert "opaque" in phi.explain(phi.relu, x).outputs[0]
        assert np.array_equal(y, x) and np.array_equal(np.from_dlpack(y), x)
        for backend in ("cpu", "onednn"):
            with phi.backend(backend):
                assert np.array_equal(y + y, 2 * x)
                zeros = np.zeros((5, 5, 1, 1), "f")
                assert np.array_equal(phi.conv2d(x, zeros, ResidualData=y), x)
                assert phi.add_grad(y, y, x).x_grad.shape == x.shape
        """)


def test_a_primitive_that_onednn_refuses(with_probes):
    with_probes("""
        x = np.ones((1, 1, 3, 3), "f")
        assert phi.conv2d(x, x).item() == 9 and phi.explain(phi.conv2d, x, x).fallback
        with phi.backend("probe", fallback=False), pytest.raises(phi.UnsupportedError) as caught:
            phi.conv2d(x, x)
        assert caught.match(r"conv2d: .*input=float32\\[1, 1, 3, 3\\].*oneDNN 3.* with cpu_isa")
        assert "could not create" not in str(caught.value)
        """)


def test_gradient_kernels_take_null_outputs(with_probes):
    with_probes("""
        x, w = np.ones((1, 1, 3, 3), "f"), np.full((1, 1, 3, 3), 2, "f")
        grads = phi.conv2d_grad(x, w, np.ones((1, 1, 1, 1), "f"))
        assert np.array_equal(grads.input_grad, w) and np.array_equal(grads.filter_grad, x)
        """)
