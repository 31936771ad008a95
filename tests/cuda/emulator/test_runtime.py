"""What only the emulator can stage: failing calls, other libraries' streams and huge strides."""

import ctypes
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import phi_kernels as phi


@pytest.mark.parametrize(
    "function",
    [
        *("cudaMalloc", "cudaMemcpyAsync", "cudaStreamSynchronize", "cudaGetDevice"),
        *("cudaLaunchKernelEx", "cudaEventRecord", "cudaStreamWaitEvent"),
        *("cudnnConvolution", "cublasLtMatmul"),
    ],
)
def test_a_failed_call_is_an_error_and_the_next_one_works(cuda, runtime, function):
    def compute():
        x = cuda(np.ones((1, 1, 2, 2), np.float32))
        with ThreadPoolExecutor(1) as other:
            return other.submit(lambda: phi.conv2d(phi.relu(x) @ x, x).item()).result()

    runtime.emulator_fail(function.encode())
    with pytest.raises(phi.KernelError, match=r"emulated failure|EXECUTION_FAILED"):
        compute()
    assert compute() == 8


def test_a_library_that_has_no_algorithm_leaves_the_call_to_a_native_kernel(
    agrees, runtime, normal
):
    x = normal(1, 1, 13, 13)
    for function, op in (
        (b"cudnnRank", phi.conv2d),
        (b"cublasLtMatmulAlgoGetHeuristic", phi.matmul),
    ):
        runtime.emulator_fail(function)
        assert agrees(op, x, x, terms=169).kernel.name == "native"


def test_a_library_that_refuses_its_arguments_leaves_the_call_to_a_native_kernel(
    agrees, runtime, normal
):
    x = normal(1, 1, 4, 4)
    runtime.emulator_fail(b"cudnnPooling")
    assert "BAD_PARAM" in agrees(phi.pool2d, x, 2, pooling_type="avg", terms=4).rejected[0]
    runtime.emulator_fail(b"cublasLtArguments")
    assert "INVALID_VALUE" in agrees(phi.matmul, x, x, terms=4).rejected[0]


def test_the_extras_steer_the_choice_of_algorithm(agrees, normal):
    """The stand-in ranks an FFT first, and then algorithm 1, with 2 MiB, unless it is timing."""

    def chosen(**extras):
        x, w, dy = normal(1, 2, 5, 5), normal(3, 2, 3, 3), normal(1, 3, 3, 3)
        notes = agrees(phi.conv2d, x, w, terms=18, **extras).notes
        notes += agrees(phi.conv2d_grad, x, w, dy, terms=27, **extras).notes
        return [note.partition("algorithm ")[2][0] for note in notes]

    assert chosen() == chosen(workspace_size_MB=2) == ["1"] * 3
    assert chosen(workspace_size_MB=1) == chosen(exhaustive_search=True) == ["0"] * 3


def test_another_current_device_is_refused(cuda, runtime):
    x = cuda(np.ones(3, np.float32))
    runtime.cudaSetDevice(1)
    try:
        with pytest.raises(phi.ArgumentValueError, match="current CUDA device is 1"):
            phi.relu(x)
    finally:
        runtime.cudaSetDevice(0)


def test_a_consumers_stream_is_ordered_both_ways(run_with_cuda, emulated):
    script = """
        import ctypes, sys
        from ctypes import c_size_t, c_void_p

        runtime, stream = ctypes.CDLL(sys.argv[1]), c_void_p()
        runtime.cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
        x = phi.Tensor(np.ones(100, np.float32)).to("cuda")

        def queue_read(tensor, given):
            capsule, seen = tensor.__dlpack__(stream=given), np.zeros(100, np.float32)
            address = c_void_p(tensor.__cuda_array_interface__["data"][0])
            runtime.cudaMemcpyAsync(c_void_p(seen.ctypes.data), address, c_size_t(400), 2, stream)
            return seen

        for given, is_ready in ((stream.value, True), (-1, False)):
            doubled = x + x
            seen = queue_read(doubled, given)
            runtime.cudaStreamSynchronize(stream)
            assert (seen == 2).all() == is_ready
            del doubled
            phi.cuda.empty_cache()

        # Lent memory is not reused while the consumer may still read it.
        seen = queue_read(x + x, stream.value)
        reused = x - x
        phi.cuda.synchronize()
        runtime.cudaStreamSynchronize(stream)
        assert (seen == 2).all()
    """
    run_with_cuda(script, emulated / "libemulated_runtime.so")


def test_shared_memory_stays_in_order_with_the_default_stream(cuda, runtime):
    """PyTorch works on that stream, and may write to a tensor long after it was wrapped."""
    array, twos, threes = (np.full(10, value, np.float32) for value in (1, 2, 3))
    wrapped = phi.Tensor(OnDevice(array))
    queue_copy(runtime, array, twos, None)
    assert phi.relu(wrapped).tolist() == [2] * 10
    earlier = phi.relu(wrapped)
    queue_copy(runtime, array, threes, None)
    runtime.cudaStreamSynchronize(None)
    assert (earlier.tolist(), array.tolist()) == ([2] * 10, [3] * 10)


def test_a_call_in_place_waits_for_another_librarys_reads(cuda, runtime):
    stream = ctypes.c_void_p()
    runtime.cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
    array, seen = np.ones(10, np.float32), np.zeros(10, np.float32)
    queue_copy(runtime, seen, array, stream)
    phi.add_(phi.Tensor(OnDevice(array)), cuda(array))
    runtime.cudaStreamSynchronize(stream)
    assert (seen.tolist(), array.tolist()) == ([1] * 10, [2] * 10)


def queue_copy(runtime, target, source, stream):
    addresses = (ctypes.c_void_p(each.ctypes.data) for each in (target, source))
    runtime.cudaMemcpyAsync(*addresses, ctypes.c_size_t(source.nbytes), 3, stream)


class OnDevice:
    """Offers a host array as CUDA memory, which to the emulator it is."""

    def __init__(self, array, device=0):
        self.array, self.device = array, device

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, stream):
        capsule = self.array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(address + 8)[:] = self.__dlpack_device__()
        return capsule


def test_borrowed_memory_goes_back_only_after_our_work_on_it(cuda):
    array = np.ones(10, np.float32)
    result = phi.relu(OnDevice(array))
    array[:] = 7
    assert result.tolist() == [1] * 10
    with pytest.raises(phi.ArgumentValueError, match="x is on cuda:1; expected cuda:0"):
        phi.relu(OnDevice(array, device=1))


def test_offsets_beyond_32_bits(cuda, normal):
    step, no_reserve = 2**32 + 64, 0x4000
    memory = mmap.mmap(-1, (step + 64) * 4, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    x = np.ndarray((2, 4, 4, 4), np.float32, memory, strides=(step * 4, 64, 16, 4))
    x[...] = normal(*x.shape)
    w, ones = normal(4, 4, 3, 3), np.ones(4, np.float32)
    for compute in (
        lambda x, put: phi.relu(x),
        lambda x, put: phi.softmax(x),
        lambda x, put: phi.matmul(x, x),
        lambda x, put: phi.pool2d(x, 2),
        lambda x, put: phi.conv2d(x, put(w)),
        lambda x, put: phi.conv2d(x, put(w[:, :1]), groups=4),
        lambda x, put: phi.batch_norm(x, put(ones), put(ones)).out,
    ):
        with phi.extra_attrs(use_cudnn=False):
            far, near = compute(phi.Tensor(OnDevice(x)), cuda), compute(cuda(x.copy()), cuda)
        assert_array_equal(far, near)
        assert np.isfinite(far.numpy()).all()
