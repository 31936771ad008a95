"""Times both kernel sets of the cuda backend beside PyTorch, after checking that they agree.

Each side works on the same device memory, with TF32 off, and may search for its best algorithm.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import phi_kernels as phi

ROUNDS, CALLS = 7, 20
# Of the largest magnitude in the result.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
SOFTMAX_SHAPES = [(2**19, 128), (2**16, 1024), (2**14, 4096), (2048, 32000), (1024, 50257)]
# Of ResNet-50 and MobileNet, at a batch of 32: channels in and out, size, window, stride, groups.
CONVOLUTIONS = [
    (3, 64, 224, 7, 2, 1),
    (64, 64, 56, 3, 1, 1),
    (256, 64, 56, 1, 1, 1),
    (256, 256, 14, 3, 1, 1),
    (144, 144, 56, 3, 1, 144),
]
BATCH, MATRIX_SIDE, COPIED_BYTES = 32, 4096, 2**29
HEADINGS = f"{'kernel':<10}{'ms':>9}{'PyTorch ms':>12}{'speedup':>9}{'bandwidth':>11}"


class Workload(NamedTuple):
    name: str
    ours: Callable[..., Any]  # takes use_cudnn
    peer: Callable[[], torch.Tensor]
    bytes_moved: int = 0  # at the least, where memory is the limit


def normal(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def softmaxes(dtype: torch.dtype) -> Iterator[Workload]:
    for rows, length in SOFTMAX_SHAPES:
        x, dy = normal(rows, length, dtype=dtype), normal(rows, length, dtype=dtype)
        y = x.softmax(-1)
        ours = partial(phi.softmax, phi.Tensor(x))
        yield Workload(f"softmax {rows}x{length}", ours, partial(x.softmax, -1), 2 * x.nbytes)
        ours = partial(phi.softmax_grad, phi.Tensor(y), phi.Tensor(dy))
        peer = partial(torch.ops.aten._softmax_backward_data, dy, y, -1, dtype)
        yield Workload(f"softmax_grad {rows}x{length}", ours, peer, 3 * x.nbytes)


def images(dtype: torch.dtype) -> Iterator[Workload]:
    for layout, memory in (("NCHW", torch.contiguous_format), ("NHWC", torch.channels_last)):
        for inputs, outputs, size, window, stride, groups in CONVOLUTIONS:
            x = normal(BATCH, inputs, size, size, dtype=dtype).to(memory_format=memory)
            w = normal(outputs, inputs // groups, window, window, dtype=dtype)
            w, pad = w.to(memory_format=memory), window // 2
            tensors = phi.Tensor(x), phi.Tensor(w)
            yield Workload(
                f"conv2d {layout} {inputs}>{outputs} at {size}, {window}x{window} g{groups}",
                partial(phi.conv2d, *tensors, stride, pad, groups=groups, exhaustive_search=True),
                partial(functional.conv2d, x, w, None, stride, pad, 1, groups),
            )
        x = normal(BATCH, 64, 112, 112, dtype=dtype).to(memory_format=memory)
        ours, peer = (
            partial(phi.pool2d, phi.Tensor(x), 3, 2, 1),
            partial(functional.max_pool2d, x, 3, 2, 1),
        )
        yield Workload(f"max pool {layout}", ours, peer, x.nbytes * 5 // 4)


def products(dtype: torch.dtype) -> Iterator[Workload]:
    a, b = (normal(MATRIX_SIDE, MATRIX_SIDE, dtype=dtype) for _ in range(2))
    ours = partial(phi.matmul, phi.Tensor(a), phi.Tensor(b))
    yield Workload(f"matmul {MATRIX_SIDE}", ours, partial(torch.matmul, a, b))


def seconds_per_call(*jobs: Callable[[], object]) -> list[float]:
    """Medians over interleaved rounds, from the first launch until the device is idle."""

    def once(job: Callable[[], object]) -> float:
        job()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            job()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / CALLS

    rounds = [[once(job) for job in jobs] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def copy_bandwidth() -> float:
    source = normal(COPIED_BYTES // 4, dtype=torch.float32)
    return 2 * source.nbytes / seconds_per_call(partial(torch.empty_like(source).copy_, source))[0]


def report(workload: Workload, bandwidth: float) -> bool:
    """Prints a row for each kernel set, and says whether both gave PyTorch's result."""
    expected = workload.peer()
    bound = TOLERANCES[expected.dtype] * expected.abs().max().item()
    jobs = [partial(workload.ours, use_cudnn=use_cudnn) for use_cudnn in (False, True)]
    errors = [(torch.from_dlpack(job()).float() - expected).abs().max().item() for job in jobs]
    *times, peer = seconds_per_call(*jobs, workload.peer)
    for job, error, seconds in zip(jobs, errors, times, strict=True):
        row = f"{workload.name:<40}{phi.explain_all(job)[0].kernel.name:<10}"
        if not error <= bound:
            print(f"{row}differs from PyTorch by {error:.3g}")
            continue
        share = f"{workload.bytes_moved / seconds / bandwidth:.0%}" if workload.bytes_moved else ""
        print(f"{row}{seconds * 1e3:9.3f}{peer * 1e3:12.3f}{peer / seconds:9.2f}{share:>11}")
    return all(error <= bound for error in errors)


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    phi.cuda.load()
    bandwidth = copy_bandwidth()
    print(f"{phi.backends()['cuda']}; PyTorch {torch.__version__}")
    print(f"Bandwidth is a share of what a plain copy reaches here: {bandwidth / 1e9:.0f} GB/s.")
    agreed = True
    for dtype in TOLERANCES:
        print(f"\n{dtype!s:<40}{HEADINGS}")
        for family in (softmaxes, images, products):
            for workload in family(dtype):
                agreed &= report(workload, bandwidth)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
