"""What a machine without a GPU, or a build without the backend, tells its user."""

import ctypes.util
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi

IS_BUILT = Path(phi._native.__file__).with_name("lib").joinpath("libphi_kernels_cuda.so").exists()


def test_importing_loads_no_cuda(run_python):
    loaded = run_python("print(list(phi.backends()), open('/proc/self/maps').read())")
    assert "'cuda'" not in loaded and "libphi_kernels_cud" not in loaded


def test_every_way_of_asking_says_what_is_missing(run_python, phi_command):
    if IS_BUILT and ctypes.util.find_library("cuda"):
        pytest.skip("this machine has the backend and a driver")
    missing = "there is no NVIDIA driver" if IS_BUILT else "PHI_WITH_CUDA=ON"
    messages = run_python("""
        class OnGpu:
            def __dlpack_device__(self): return 2, 0
            def __dlpack__(self, **keywords): raise AssertionError("asked without a stream")

        for ask in (lambda: phi.Tensor([1.0]).to("cuda"), lambda: phi.backend("cuda"),
                    phi.cuda.synchronize, phi.cuda.load, lambda: phi.relu(OnGpu())):
            try:
                ask()
            except phi.Error as error:
                print(error)
        assert not phi.cuda.is_available() and "cuda" not in phi.backends()
        assert phi.relu([-1.0, 2.0]).tolist() == [0, 2]
    """).splitlines()
    assert [missing in message for message in messages] == [True] * 5
    done = phi_command("conform", "--backend", "cuda")
    assert done.returncode == 2 and missing in done.stderr


def test_a_host_tensor_stays_where_it_is():
    array = np.arange(3.0)
    tensor = phi.Tensor(array)
    assert np.shares_memory(tensor.to("cpu").numpy(), array)
    assert not hasattr(tensor, "__cuda_array_interface__")
    with pytest.raises(BufferError, match="exported only there"):
        tensor.__dlpack__(dl_device=(2, 0))


@pytest.mark.parametrize("place", ["gpu", "cuda:1", ""])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(phi.ArgumentValueError, match="'cpu', 'cuda' or 'cuda:0'"):
        phi.Tensor([1.0]).to(place)
