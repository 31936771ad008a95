import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import phi_kernels as phi

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5


@pytest.mark.parametrize(
    "array",
    [
        VALUES,
        VALUES.transpose(2, 0, 1),
        VALUES[::-1, :, ::-2],
        np.broadcast_to(VALUES[0, 0], (5, 4)),
        np.arange(1000)[::100],
        VALUES[:, :0],
        np.array(2.5, np.float16),
        VALUES > 0,
    ],
)
def test_a_round_trip_keeps_the_values(cuda, array):
    tensor = cuda(array)
    assert (tensor.place, tensor.to("cpu").place) == ("cuda:0", "cpu")
    assert_array_equal(tensor.to("cpu"), array, strict=True)


def test_reading_copies_to_the_host(cuda):
    tensor = cuda(VALUES)
    np.asarray(tensor)[...] = 0
    assert tensor.tolist() == VALUES.tolist() and "place=cuda:0" in repr(tensor)
    with pytest.raises(ValueError, match="without a copy"):
        tensor.__array__(copy=False)
    with pytest.raises(TypeError, match=r"pickle its \.to\('cpu'\)"):
        pickle.dumps(tensor)


def test_numbers_follow_the_tensor_and_arrays_do_not(cuda):
    assert_array_equal(1 - cuda(VALUES) * [1, 2, 3, 4], 1 - VALUES * [1, 2, 3, 4])
    with pytest.raises(phi.ArgumentValueError, match="y is on cpu but x is on cuda:0"):
        phi.add(cuda(VALUES), VALUES)


def test_what_the_backend_lacks_is_an_error(cuda):
    with pytest.raises(phi.Error, match=r"float64.*float32.* on cuda"):
        phi.relu(cuda(VALUES.astype(np.float64)))
    with pytest.raises(phi.Error, match="tril"):
        phi.tril(cuda(VALUES))


def test_a_constant_stays_on_the_device(cuda):
    constant = phi.constant(cuda(VALUES[::-1]))
    assert constant.place == "cuda:0" and constant.__cuda_array_interface__["data"][1]
    assert_array_equal(phi.relu(constant), np.maximum(VALUES[::-1], 0))


def test_the_cuda_array_interface(cuda):
    interface = cuda(VALUES.T).__cuda_array_interface__
    assert interface.pop("data")[0] and interface.pop("stream") > 2
    assert interface == dict(version=3, shape=(4, 3, 2), strides=(4, 16, 48), typestr="<f4")
    assert cuda(VALUES).__cuda_array_interface__["strides"] is None


class Producer:
    def __init__(self, tensor):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.tensor, self.streams = tensor, []

    def __dlpack__(self, stream, **keywords):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream, **keywords)


def test_dlpack_shares_memory_and_names_the_stream(cuda):
    gc.collect()
    before = phi.cuda.memory_info().live_bytes
    producer = Producer(cuda(VALUES.T))
    interface = producer.tensor.__cuda_array_interface__
    imported = phi.Tensor(producer)
    assert producer.__dlpack_device__() == (2, 0) and producer.streams == [interface["stream"]]
    assert imported.__cuda_array_interface__ == interface
    del producer
    assert_array_equal(imported + 1, VALUES.T + 1)
    del imported
    assert phi.cuda.memory_info().live_bytes == before


def test_dlpack_refusals_and_copies(cuda):
    tensor = cuda(VALUES)
    assert_array_equal(np.from_dlpack(tensor, device="cpu"), VALUES)
    for wrong in (dict(stream=0), dict(dl_device=(2, 1)), dict(dl_device=(1, 0), copy=False)):
        with pytest.raises(BufferError):
            tensor.__dlpack__(**wrong)


def test_running_out_of_memory_loses_nothing(cuda):
    column = cuda(np.broadcast_to(np.float32(1), (2**20, 1)))
    with pytest.raises(phi.OutOfMemoryError, match="on cuda:0"):
        phi.add(column, phi.transpose(column, [1, 0]))
    assert_array_equal(cuda(VALUES) * 2, VALUES * 2)


def test_freed_memory_is_reused_and_can_be_given_back(run_with_cuda):
    run_with_cuda("""
        x = phi.Tensor(np.ones(1000, np.float32)).to("cuda")
        for _ in range(5):
            x + x
        assert phi.cuda.memory_info() == (4000, 8000, 4096)
        phi.cuda.empty_cache()
        assert phi.cuda.memory_info().pooled_bytes == 0 and (x + x).numpy().sum() == 2000
    """)


def test_tensors_cross_threads(run_with_cuda):
    run_with_cuda("""
        from concurrent.futures import ThreadPoolExecutor

        def stream_of(tensor):
            return tensor.__cuda_array_interface__["stream"]

        x = phi.Tensor(np.ones(1000, np.float32)).to("cuda")
        with ThreadPoolExecutor(1) as other:
            assert other.submit(stream_of, x).result() != stream_of(x)
            # The other stream has to wait for this one to compute it.
            doubled = x + x
            assert other.submit(lambda: (doubled + x).tolist()).result() == [3] * 1000
            # And this one has to wait for the other to read it, before it reuses the memory.
            queued = other.submit(lambda: doubled * doubled).result()
            del doubled
            reused = [x - x for _ in range(3)]
            phi.cuda.synchronize()
            assert queued.tolist() == [4] * 1000
    """)


def test_a_new_thread_may_begin_with_a_library_call(run_with_cuda):
    """It inherits a stream, a handle and pooled memory, so it asks nothing of the runtime first."""
    run_with_cuda("""
        import time
        from concurrent.futures import ThreadPoolExecutor

        def on_a_new_thread(job):
            with ThreadPoolExecutor(1) as thread:
                result = thread.submit(job).result()
            time.sleep(0.1)  # A thread leaves its stream a moment after it has been joined.
            return result

        x = on_a_new_thread(lambda: phi.Tensor(np.ones((4, 4), np.float32)).to("cuda"))
        for _ in range(3):
            assert on_a_new_thread(lambda: (x @ x).tolist()) == [[4] * 4] * 4
    """)


@pytest.mark.parametrize(
    "write",
    [
        "phi.add_(x, ones)",
        "push_sparse(x, keys, ones, 0.5)",
        "push_sparse(table, keys, ones, 0.5, optimizer='adagrad', moment=x)",
    ],
)
def test_a_call_in_place_waits_for_the_reads_of_other_threads(run_with_cuda, write):
    run_with_cuda(f"""
        from concurrent.futures import ThreadPoolExecutor
        from phi_kernels.sparse import push_sparse

        keys = phi.Tensor(np.arange(4)).to("cuda")
        table, ones = (phi.Tensor(np.ones((4, 2), np.float32)).to("cuda") for _ in range(2))
        with ThreadPoolExecutor(1) as other:
            here, there = (lambda job: job()), (lambda job: other.submit(job).result())
            for reader, writer in (there, here), (here, there):
                x = ones * ones
                there(lambda: [each.tolist() for each in (x, table, ones, keys)])
                earlier = reader(lambda: phi.relu(x))
                writer(lambda: {write})
                assert (earlier.numpy() == 1).all() and (x.numpy() != 1).all()
    """)
