"""Migrated kernels, compiled without an edit, give what the legacy ones gave."""

import ctypes
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

RUNTIME = Path(__file__).parent / "legacy_runtime"
FAMILIES = ("conv", "pool", "softmax")
COMMAND = Path(sys.executable).with_name("phi-kernels")
# A plug-in stays loaded, and would take the calls of every later test.
RUN_PLUGINS = """
import pickle, sys
import numpy as np, phi_kernels as phi
for plugin in sys.argv[1:]:
    phi.load_plugin(plugin)
results = []
for op, arguments in pickle.load(sys.stdin.buffer):
    outputs = getattr(phi, op)(**arguments)
    outputs = [np.asarray(o) for o in (outputs if isinstance(outputs, tuple) else [outputs])]
    results.append((phi.explain(op, **arguments).kernel.name, outputs))
pickle.dump(results, sys.stdout.buffer)
"""
OLD_NAMES = {
    "x": "X",
    "input": "Input",
    "filter": "Filter",
    "out": "Out",
    "kernel_size": "ksize",
}
_rng = np.random.default_rng(0)


def values(*shape):
    return _rng.standard_normal(shape, dtype=np.float32)


def conv(
    op, channels, groups=1, layout="NCHW", strides=(1, 1), paddings=(1, 1), dilations=(1, 1), **more
):
    shape = (2, channels, 9, 8) if layout == "NCHW" else (2, 9, 8, channels)
    return op, {
        "input": values(*shape),
        "filter": values(6, channels // groups, 3, 3),
        "strides": list(strides),
        "paddings": list(paddings),
        "dilations": list(dilations),
        "padding_algorithm": "EXPLICIT",
        "groups": groups,
        "data_format": layout,
        **more,
    }


def pool(op, kind, exclusive=True, whole=False, layout="NCHW", **more):
    return op, {
        "x": values(2, 8, 8, 8),
        "kernel_size": [3, 2],
        "strides": [2, 2],
        "paddings": [1, 0],
        "ceil_mode": False,
        "exclusive": exclusive,
        "data_format": layout,
        "pooling_type": kind,
        "global_pooling": whole,
        "adaptive": False,
        "padding_algorithm": "EXPLICIT",
        **more,
    }


def pool_grad(kind, **more):
    return pool("pool2d_grad", kind, out=values(2, 8, 4, 4), out_grad=values(2, 8, 4, 4), **more)


CALLS = {
    "conv": conv("conv2d", 3),
    "conv bias": conv("conv2d", 4, groups=2, Bias=values(6)),
    "conv bias relu": conv("conv2d", 3, layout="NHWC", Bias=values(6), fuse_activation="relu"),
    "conv leaky": conv("conv2d", 3, strides=(2, 1), fuse_activation="leaky_relu", fuse_alpha=0.25),
    "conv dilated": conv(
        "conv2d", 3, paddings=(0, 1, 2, 1), dilations=(2, 1), fuse_activation="tanh"
    ),
    "conv grad": conv("conv2d_grad", 4, groups=2, out_grad=values(2, 6, 9, 8)),
    "conv grad nhwc": conv(
        "conv2d_grad", 3, layout="NHWC", strides=(2, 2), out_grad=values(2, 5, 4, 6)
    ),
    "pool max": pool("pool2d", "max"),
    "pool max test": pool("pool2d", "max", layout="NHWC", is_test=True),
    "pool avg": pool("pool2d", "avg"),
    "pool avg inclusive": pool("pool2d", "avg", exclusive=False),
    "pool global": pool("pool2d", "avg", whole=True),
    "pool max grad": pool_grad("max"),
    "pool avg grad": pool_grad("avg", exclusive=False),
    "softmax": ("softmax", {"x": 100 * values(3, 5, 4), "axis": 1}),
    "softmax test": ("softmax", {"x": 100 * values(3, 7), "axis": -1, "is_test": True}),
    "softmax grad": (
        "softmax_grad",
        {"out": values(3, 5) ** 2, "out_grad": values(3, 5), "axis": 0},
    ),
}


def output_of(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, check=False, **options
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory, legacy_kernels):
    """A folder with legacy.so, and a plug-in for each family of migrated kernels."""
    phi = pytest.importorskip("phi_kernels")
    if "onednn" not in phi.backends() or not shutil.which("g++"):
        pytest.skip("needs g++ and the onednn backend")
    folder = tmp_path_factory.mktemp("migrated")
    shutil.copytree(legacy_kernels, folder, dirs_exist_ok=True)
    output_of(COMMAND, "migrate", folder, "--write")
    flags = [*output_of(COMMAND, "flags", "--onednn").decode().split(), "-O0"]
    legacy = [f"-include{legacy_kernels / f'{family}_mkldnn_op.cc'}" for family in FAMILIES]
    commands = [
        [
            "g++",
            f"-I{RUNTIME}",
            *legacy,
            RUNTIME / "driver.cc",
            "-o",
            "legacy.so",
            *flags,
            "-fvisibility=default",
        ],
        *(["g++", f"{family}_mkldnn_op.cc", "-o", f"{family}.so", *flags] for family in FAMILIES),
    ]
    with ThreadPoolExecutor(2) as compilers:
        list(compilers.map(lambda command: output_of(*command, cwd=folder), commands))
    return folder


@pytest.fixture(scope="module")
def migrated_results(built):
    plugins = [built / f"{family}.so" for family in FAMILIES]
    calls = pickle.dumps(list(CALLS.values()))
    results = pickle.loads(output_of(sys.executable, "-c", RUN_PLUGINS, *plugins, input=calls))
    return dict(zip(CALLS, results, strict=True))


def c_ints(numbers):
    return (ctypes.c_int * len(numbers))(*numbers), len(numbers)


def run_legacy(library, op, arguments, shapes):
    result = "Output" if op.startswith("conv") else "Out"
    names = OLD_NAMES | {"out_grad": f"{result}@GRAD"}
    library.start_call()
    # The legacy framework filled in the defaults of extras.
    for name, value in ({"is_test": False, "fuse_activation": ""} | arguments).items():
        old = names.get(name, name).encode()
        if isinstance(value, np.ndarray):
            library.set_input(old, *c_ints(value.shape), ctypes.c_void_p(value.ctypes.data))
        elif isinstance(value, list):
            library.set_ints(old, *c_ints(value))
        elif isinstance(value, str):
            library.set_string(old, value.encode())
        elif isinstance(value, float):
            library.set_float(old, ctypes.c_float(value))
        else:
            (library.set_bool if isinstance(value, bool) else library.set_int)(old, value)
    gradients = ["Input@GRAD", "Filter@GRAD"] if op.startswith("conv") else ["X@GRAD"]
    wanted = gradients if op.endswith("_grad") else [result]
    outputs = {
        name.encode(): np.empty(shape, np.float32)
        for name, shape in zip(wanted, shapes, strict=True)
    }
    for name, output in outputs.items():
        library.set_output_shape(name, *c_ints(output.shape))
    library.run_kernel.restype = ctypes.c_char_p
    assert library.run_kernel(op.encode()) is None
    for name, output in outputs.items():
        library.get_output(name, ctypes.c_void_p(output.ctypes.data))
    return list(outputs.values())


@pytest.mark.parametrize("case", CALLS)
def test_same_results_as_before(built, migrated_results, case):
    op, arguments = CALLS[case]
    implementation, after = migrated_results[case]
    assert implementation == case.split()[0]
    before = run_legacy(
        ctypes.CDLL(str(built / "legacy.so")), op, arguments, [a.shape for a in after]
    )
    for old, new in zip(before, after, strict=True):
        assert np.abs(old).max() > 0
        np.testing.assert_array_equal(new, old)


@pytest.mark.parametrize(
    ("family", "op"), [("conv", "conv2d"), ("pool", "pool2d"), ("softmax", "softmax")]
)
def test_conformance(built, family, op):
    table = output_of(
        COMMAND, "conform", "--load", built / f"{family}.so", "--ops", f"{op},{op}_grad"
    )
    assert b" 0 failed" in table


SPELLINGS = """
#include "paddle/fluid/framework/op_registry.h"
namespace paddle::operators {
namespace fw = paddle::framework;
template <typename T>
struct CopyKernel : fw::OpKernel<T> {
  void Compute(const fw::ExecutionContext& exe) const override {
    const fw::Tensor* x = exe.Input<Tensor>("X");
    Tensor* out = exe.Output<Tensor>("Out");
    const auto flat = framework::flatten_to_2d(x->dims(), 1);
    VLOG(3) << "rows: " << flat[0];
    for (int64_t i = 0; i < flat[0] * flat[1]; ++i) {
      out->mutable_data<T>(exe.GetPlace())[i] = x->data<T>()[i] + flat[1];
    }
  }
};
}
REGISTER_OP_CPU_KERNEL(relu, paddle::operators::CopyKernel<double>);
"""


def test_fluids_spellings_compile_and_repeated_allocation_keeps_the_values(built):
    source = built / "spellings.cc"
    source.write_text(SPELLINGS)
    output_of(COMMAND, "migrate", source, "--write")
    flags = output_of(COMMAND, "flags").decode().split()
    output_of("g++", source, "-o", built / "spellings.so", *flags, "-O0")
    x = -np.arange(24.0).reshape(2, 3, 4)
    calls = pickle.dumps([("relu", {"x": x})])
    printed = output_of(sys.executable, "-c", RUN_PLUGINS, built / "spellings.so", input=calls)
    ((_, (out,)),) = pickle.loads(printed)
    np.testing.assert_array_equal(out, x + 12)
