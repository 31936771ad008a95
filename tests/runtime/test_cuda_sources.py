"""`build` on .cu files. They are compiled, linked and loaded; no test here needs a GPU."""

import json
import shutil
import subprocess

import pytest

import phi_kernels as phi
from phi_kernels.authoring import cuda_compiler
from phi_kernels_cli import main

pytestmark = pytest.mark.unsanitized

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")

CONTEXT = '#include "phi/cuda/context.h"\n'
KERNEL = """
#include "phi/ops/halve.h"
#include "factor.cuh"

template <typename T>
__global__ void Halve(const T* x, T* out, int64_t count) {
  const int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (i < count) out[i] = kFactor * x[i];
}

template <typename T, typename Context>
void HalveKernel(const Context& dev_ctx, const phi::DenseTensor& x, phi::DenseTensor* out) {
  if (dev_ctx.GetDnnAttr(phi::extra::idle)) return;
  const T* in = static_cast<const T*>(dev_ctx.Address(x));
  T* result = dev_ctx.template Alloc<T>(out);
  Halve<<<(x.numel() + 255) / 256, 256, 0, dev_ctx.stream()>>>(in, result, x.numel());
}

PD_REGISTER_KERNEL(halve, GPU, ALL_LAYOUT, HalveKernel, float) {}
"""
# What the kernel takes from the backend's library, which the default build lacks.
STAND_IN = """
struct CUstream_st;
namespace phi::inline rt {
class DenseTensor;
struct GPUContext {
  CUstream_st* stream() const;
  void* Address(const DenseTensor&) const;
};
CUstream_st* GPUContext::stream() const { return nullptr; }
void* GPUContext::Address(const DenseTensor&) const { return nullptr; }
}
"""


@pytest.fixture
def backend_library(tmp_path, monkeypatch):
    library = tmp_path / "libphi_kernels_cuda.so"
    monkeypatch.setattr(cuda_compiler, "_BACKEND_LIBRARY", library)
    return library


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


@needs_nvcc
def test_kernels_for_the_gpu_get_a_library_of_their_own(
    folder, backend_library, monkeypatch, capsys, run_python
):
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "-xc++", "-", "-o", backend_library]
    subprocess.run(command, input=STAND_IN, text=True, check=True)
    files = {
        "ops.yaml": "- {op: halve, args: (Tensor x), output: Tensor(out), extras: idle,\n"
        "   infer_meta: {func: UnchangedInferMeta}, kernel: {func: halve}}",
        "extras.yaml": "- {extra: idle, type: bool, default: false}",
        "kernels.py": "import phi_kernels as phi\nphi.register_kernel('halve')(lambda x: x / 2)",
        "factor.cuh": CONTEXT + "constexpr float kFactor = 0.5;\n",
        "halve.cu": KERNEL,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    monkeypatch.setenv("NVCCFLAGS", "-arch=sm_80")
    assert main(["build", str(folder)]) == main(["build", str(folder)]) == 0
    out, errors = capsys.readouterr()
    assert "2 files compiled" in out and "0 files compiled" in out and not errors
    assert json.loads((folder / "build/plugin.json").read_text())["cuda_library"] == "mine.cuda.so"
    assert b".nv_fatbin" in (folder / "build/mine.cuda.so").read_bytes()

    script = """
        import sys
        phi.load_plugin(sys.argv[1])
        assert phi.halve(np.float32([3])).item() == 1.5
        if not phi.cuda.is_available():
            try:  # Every symbol is found, and the registry then misses the backend.
                phi.load_plugin(sys.argv[1] + "/build/mine.cuda.so")
            except phi.PluginError as error:
                assert "backend" in str(error) and "symbol" not in str(error), error
            else:
                raise AssertionError("it loaded")
        """
    run_python(script, folder, LD_LIBRARY_PATH=str(backend_library.parent))
    (folder / "factor.cuh").write_text("")
    with pytest.raises(phi.PluginError, match=r"factor\.cuh has changed"):
        phi.load_plugin(folder)


@pytest.mark.parametrize(
    ("name", "text", "environment", "message"),
    [
        ("a.cu", "", {"NVCC": "no-such-nvcc"}, "a.cu needs CUDA, and there is no compiler"),
        ("a.cu", "", {"NVCC": "", "CUDA_HOME": "/nowhere"}, "nvcc is missing"),
        ("a.cu", "", {"NVCC": "echo release 11.8"}, "needs CUDA 12 or later"),
        ("$(id).cu", "", {"NVCC": "echo release 13.0"}, "nvcc cannot take the '$'"),
        ("a.cu", KERNEL, {}, "PHI_WITH_CUDA=ON"),
        ("a.cc", CONTEXT, {}, "PHI_WITH_CUDA=ON"),
        ("a.cc", "", {"CXX": "no-such-c++"}, "there is no compiler 'no-such-c++'"),
    ],
)
def test_what_is_missing_is_named_before_anything_is_compiled(
    folder, backend_library, monkeypatch, capsys, name, text, environment, message
):
    (folder / name).write_text(text)
    (folder / "host.cc").touch()
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    assert main(["build", str(folder)]) == 2
    assert message in capsys.readouterr().err
    assert not list(folder.rglob("*.o"))
