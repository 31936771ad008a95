"""Generated stubs, compiled against the installed Paddle and called by it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from phi_codegen.drift.headers import installed_include_root
from phi_codegen.targets import paddle as paddle_target

INCLUDE = installed_include_root()
pytestmark = pytest.mark.skipif(
    not (INCLUDE and shutil.which("g++")), reason="needs paddlepaddle and g++"
)

# Two are stale: in Paddle 3.3.1, leaky_relu takes a double, and argsort one more flag.
OPS = """
    - op : trace
      args : (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
      output : Tensor
      kernel : {func : trace}
    - op : leaky_relu
      args : (Tensor x, float negative_slope = 0.02f)
      output : Tensor
      kernel : {func : leaky_relu}
    - op : argsort
      args : (Tensor x, int axis, bool descending)
      output : Tensor(out), Tensor(indices)
      kernel : {func : argsort}
    # Paddle's header for this one includes a file that the wheel lacks, and the system may have.
    - op : uniform_random_batch_size_like
      args : (Tensor input, int[] shape, int input_dim_idx, int output_dim_idx, float min,
              float max, int seed, int diag_num, int diag_step, float diag_val, DataType dtype)
      output : Tensor
      kernel : {func : uniform_random_batch_size_like}
"""
TRACE_BODY = """
  const int64_t rows = x.dims()[0], columns = x.dims()[1];
  T sum = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t column = row + offset;
    if (column >= 0 && column < columns) sum += x.data<T>()[row * columns + column];
  }
  *dev_ctx.template Alloc<T>(out) = sum;
"""
LEAKY_RELU = """
    #include "paddle/phi/backends/cpu/cpu_context.h"
    #include "paddle/phi/core/kernel_registry.h"
    namespace mine {
    template <typename T, typename Context>
    void LeakyRelu(const Context& dev_ctx, const phi::DenseTensor& x, float alpha,
                   phi::DenseTensor* out) {
      const T* in = x.data<T>();
      T* result = dev_ctx.template Alloc<T>(out);
      for (int64_t i = 0; i < x.numel(); ++i) result[i] = in[i] > 0 ? in[i] : in[i] * alpha;
    }
    }
    PD_REGISTER_BUILTIN_KERNEL(leaky_relu, CPU, ALL_LAYOUT, mine::LeakyRelu, int) {}
"""
CALLS = """
import paddle
matrix = paddle.to_tensor([[1, 2, 3], [4, 5, 6], [7, 8, 9]], dtype="int16")
traces = [int(paddle._C_ops.trace(matrix, offset, 0, 1).numpy()) for offset in (-1, 0, 1)]
vector = paddle.to_tensor([-100, 7], dtype="int32")
print([traces, paddle._C_ops.leaky_relu(vector, 0.25).numpy().tolist()])
"""


def compile_with_paddle(*words):
    command = ["g++", "-std=c++17", f"-I{INCLUDE}", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def generate(phi_kernels_command, write_tree, tmp_path):
    def run():
        specs = write_tree("specs", {"ops.yaml": OPS})
        words = ("gen", "--yaml", specs, "--target", "paddle", "--out", tmp_path / "out")
        assert phi_kernels_command(*words).status == 0
        return tmp_path / "out"

    return run


def test_a_filled_stub_and_a_fixed_kernel_give_the_right_values(
    phi_kernels_command, generate, write_tree
):
    stub = generate() / "stubs/trace_kernel.cc"
    placeholder = '  throw std::logic_error("the trace kernel is not written yet");\n'
    filled = stub.read_text().replace(placeholder, TRACE_BODY).replace(", float)", ", int16_t)")
    stub.write_text(filled)
    generate()
    assert stub.read_text() == filled

    plugin = write_tree("plugin", {"leaky_relu.cc": LEAKY_RELU})
    run = phi_kernels_command("check", "--paddle", plugin, stub, "--json")
    assert (run.status, [found["kernel"] for found in run.json]) == (1, ["leaky_relu"])
    assert "takes 'float alpha'" in run.json[0]["message"]
    assert phi_kernels_command("check", "--paddle", plugin, "--fix").status == 0

    libraries = INCLUDE.parent / "libs"
    built = compile_with_paddle(
        "-fPIC", "-shared", stub, plugin / "leaky_relu.cc", "-o", plugin / "libkernels.so",
        f"-L{libraries}", "-lphi_core", "-lcommon", f"-Wl,-rpath,{libraries}",
    )  # fmt: skip
    assert built.returncode == 0, built.stderr
    environment = {**os.environ, "CUSTOM_DEVICE_ROOT": str(plugin)}
    called = subprocess.run(
        [sys.executable, "-c", CALLS], env=environment, capture_output=True, text=True
    )
    assert called.returncode == 0, called.stderr
    assert json.loads(called.stdout.splitlines()[-1]) == [[12, 15, 8], [-25, 7]]


@pytest.mark.parametrize(
    ("headers_found", "stale"), [(True, ["argsort", "leaky_relu"]), (False, ["argsort"])]
)
def test_a_stale_spec_is_a_compile_error(generate, monkeypatch, headers_found, stale):
    if not headers_found:
        monkeypatch.setattr(paddle_target, "installed_include_root", lambda: None)
    headers = sorted((generate() / "include").iterdir())[: None if headers_found else 3]
    built = compile_with_paddle(
        "-fsyntax-only", *(f"-include{path}" for path in headers), "-xc++", os.devnull
    )
    errors = [line.split("error: ")[1] for line in built.stderr.splitlines() if "error: " in line]
    assert [error.split(": ")[:2] for error in errors] == [
        ["static assertion failed", name] for name in stale
    ]
