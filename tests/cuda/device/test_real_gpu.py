"""What the emulator cannot stand in for: PyTorch on the same device, and very large tensors."""

import os

import numpy as np
import pytest

import phi_kernels as phi

if os.environ["PHI_TEST_CUDA"] != "gpu":
    pytest.skip("it needs a real GPU", allow_module_level=True)
torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_pytorch_shares_memory_both_ways(dtype):
    x = torch.randn(6, 8, 10, device="cuda", dtype=dtype).permute(2, 0, 1)[1:, :, ::2]
    back = torch.from_dlpack(phi.Tensor(x))
    assert (back.data_ptr(), back.stride(), back.dtype) == (x.data_ptr(), x.stride(), dtype)
    assert_close(torch.from_dlpack(phi.softmax(x)), x.softmax(-1))


def test_pytorch_reads_the_cuda_array_interface(cuda):
    values = np.arange(12, dtype=np.float32).reshape(3, 4).T
    doubled = cuda(values) * 2
    phi.cuda.synchronize()  # PyTorch ignores the interface's stream.
    assert torch.as_tensor(doubled, device="cuda").tolist() == (values * 2).tolist()


@pytest.mark.parametrize("on_a_side_stream", [False, True])
def test_each_side_waits_for_the_others_stream(run_with_cuda, on_a_side_stream):
    run_with_cuda(f"""
        import torch

        if {on_a_side_stream}:
            torch.cuda.set_stream(torch.cuda.Stream())
        ones = phi.Tensor(torch.ones(4096, 4096, device="cuda"))
        for turn in range(1, 5):
            x = torch.zeros(2**20, device="cuda")
            torch.cuda._sleep(10**8)
            x += turn
            assert (phi.relu(x).numpy() == turn).all()
            slow = phi.matmul(ones * turn, ones, use_cudnn=False)
            assert (torch.from_dlpack(slow) == 4096 * turn).all()
    """)


def test_a_wrapper_stays_in_order_with_pytorchs_default_stream():
    x = torch.zeros(2**20, device="cuda")
    wrapped = phi.Tensor(x)
    for turn in range(1, 5):
        torch.cuda._sleep(10**8)
        x += 1
        assert (phi.relu(wrapped).numpy() == turn).all()


def test_memory_that_pytorch_still_reads_is_not_reused(run_with_cuda):
    run_with_cuda("""
        import torch

        ones = phi.Tensor(np.ones(2**20, np.float32)).to("cuda")
        for _ in range(3):
            lent = torch.from_dlpack(ones + ones)
            torch.cuda._sleep(10**8)
            total = lent.sum()
            del lent
            zeros = ones - ones
            assert total.item() == 2**21
    """)


def test_the_pytorch_operators_and_their_gradients():
    import phi_kernels.torch as ops

    functional = torch.nn.functional
    x, w = torch.randn(4, 8, 12, 12), torch.randn(8, 8, 3, 3) / 8
    weights = torch.randn(4, 8, 6, 6)

    def run(block, device):
        leaves = [each.to(device).requires_grad_() for each in (x.clone(), w.clone())]
        y = block(*leaves)
        return [each.cpu() for each in (y, *torch.autograd.grad(y, leaves, weights.to(device)))]

    def ours(x, w):
        return ops.softmax(ops.pool2d(ops.relu(ops.conv2d(x, w, paddings=1)), 2, 2))

    def theirs(x, w):
        return functional.max_pool2d(functional.conv2d(x, w, padding=1).relu(), 2).softmax(-1)

    for block in (ours, torch.compile(ours, backend="aot_eager", fullgraph=True)):
        assert_close(run(block, "cuda"), run(theirs, "cpu"), rtol=1e-4, atol=1e-4)


def test_a_tensor_of_over_2_to_the_32_elements():
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("it needs 40 GB of device memory")
    x = torch.randn(4100, 1, 1024, 1024, device="cuda", dtype=torch.float16)
    shared, w = phi.Tensor(x), torch.randn(1, 1, 2, 2, device="cuda", dtype=torch.float16)
    for ours, theirs in [
        (phi.relu, torch.relu),
        (phi.softmax, lambda x: x.softmax(-1)),
        (lambda x: phi.pool2d(x, 2, 2), lambda x: torch.max_pool2d(x, 2)),
        (lambda x: phi.conv2d(x, w, 2), lambda x: torch.conv2d(x, w, stride=2)),
    ]:
        result = torch.from_dlpack(ours(shared))
        for part in (slice(0, 1), slice(2047, 2049), slice(4095, None)):
            assert_close(result[part], theirs(x[part]), rtol=2e-3, atol=1e-4)
        del result
