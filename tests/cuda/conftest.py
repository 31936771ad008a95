"""PHI_TEST_CUDA is "gpu", or the folder of the emulated plug-ins. Unset, no kernel is run."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi

TARGET = os.environ.get("PHI_TEST_CUDA")
collect_ignore = {None: ["device", "emulator"], "gpu": ["emulator"]}.get(TARGET, [])

if TARGET in (None, "gpu"):
    PLUGINS = []
elif mutant := os.environ.get("PHI_TEST_CUDA_MUTANT"):
    PLUGINS = [Path(mutant)]
else:
    PLUGINS = [Path(TARGET, f"libemulated_{name}.so").resolve() for name in ("cuda", "cudnn")]

# Now, so that tests in other folders find the backend when they are collected.
if TARGET:
    os.environ["PHI_CUDA_CACHING"] = "0"
    for plugin in PLUGINS:
        phi.load_plugin(plugin)
    phi.cuda.load()


@pytest.fixture(scope="session")
def plugins():
    """The libraries that stand in for the bundled ones."""
    return PLUGINS


@pytest.fixture(scope="session")
def cuda():
    """Uploads an array."""
    return lambda array: phi.Tensor(array).to("cuda")


@pytest.fixture(scope="session")
def emulated():
    return Path(TARGET).resolve()


@pytest.fixture(scope="session")
def runtime(emulated):
    return ctypes.CDLL(emulated / "libemulated_runtime.so")


@pytest.fixture(scope="session")
def run_with_cuda(run_python, plugins):
    """Runs a script in a process of its own, with the memory cache on."""
    prelude = "import numpy as np, phi_kernels as phi\n"
    prelude += "".join(f"phi.load_plugin({str(plugin)!r})\n" for plugin in plugins)
    return lambda script, *args: run_python(script, *args, prelude=prelude, PHI_CUDA_CACHING="1")


@pytest.fixture(scope="session")
def agrees(cuda):
    """Holds a call on cuda to the same call on cpu in float64, and returns its explanation."""
    from phi_kernels.conformance.comparison import magnitudes, tolerance

    def convert(function, args, kwargs):
        def one(value):
            return function(value) if isinstance(value, np.ndarray) else value

        return [one(arg) for arg in args], {name: one(arg) for name, arg in kwargs.items()}

    def check(op, *args, terms=1, **kwargs):
        wide_args, wide_kwargs = convert(lambda array: array.astype(np.float64), args, kwargs)
        with phi.backend("cpu"):
            expected = op(*wide_args, **wide_kwargs)
        args, kwargs = convert(cuda, args, kwargs)
        results = []
        [explanation] = phi.explain_all(lambda: results.append(op(*args, **kwargs)))
        pairs = [(results[0], expected)]
        if isinstance(expected, tuple):
            pairs = zip(results[0], expected, strict=True)
        for got, want in pairs:
            assert got.place == "cuda:0" and got.shape == want.shape
            values, want = got.numpy().astype(np.float64), want.numpy()
            finite = np.isfinite(want)
            np.testing.assert_array_equal(values[~finite], want[~finite])
            bound = tolerance(got.dtype, terms) * magnitudes(want[finite], terms)
            assert (np.abs(values[finite] - want[finite]) <= bound).all()
        return explanation

    return check
