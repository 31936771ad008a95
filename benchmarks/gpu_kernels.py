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

aten = torch.ops.aten

ROUNDS, ROUND_SECONDS, MOST_CALLS = 5, 0.004, 200
# Of the largest magnitude in the result.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
LAYOUTS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}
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
HEADINGS = f"{'native':>9}{'library':>9}{'default':>9}{'PyTorch':>9}{'speedup':>9}{'bandwidth':>11}"


class Workload(NamedTuple):
    name: str
    ours: Callable[..., Any]  # takes use_cudnn
    peer: Callable[[], Any]
    bytes_moved: int = 0  # at the least, where memory is the limit


def normal(*shape: int, dtype: torch.dtype, layout: str = "NCHW") -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype).to(memory_format=LAYOUTS[layout])


def bind(op: Callable[..., Any], *args: Any, **attrs: Any) -> Callable[..., Any]:
    shared = [phi.Tensor(arg) if isinstance(arg, torch.Tensor) else arg for arg in args]
    return partial(op, *shared, **attrs)


def softmaxes(dtype: torch.dtype) -> Iterator[Workload]:
    for rows, length in SOFTMAX_SHAPES:
        x, dy = normal(rows, length, dtype=dtype), normal(rows, length, dtype=dtype)
        y, shape = x.softmax(-1), f"{rows}x{length}"
        yield Workload(
            f"softmax {shape}", bind(phi.softmax, x), partial(x.softmax, -1), 2 * x.nbytes
        )
        peer = partial(aten._softmax_backward_data, dy, y, -1, dtype)
        yield Workload(f"softmax_grad {shape}", bind(phi.softmax_grad, y, dy), peer, 3 * x.nbytes)


def pools(dtype: torch.dtype) -> Iterator[Workload]:
    for layout in LAYOUTS:
        x = normal(BATCH, 64, 112, 112, dtype=dtype, layout=layout)
        for window, pad in ((3, 1), (2, 0)):
            sizes, name = ([window] * 2, [2, 2], [pad] * 2), f"{layout} {window}x{window}"
            y, places = functional.max_pool2d(x, *sizes, return_indices=True)
            dy, moved = torch.randn_like(y), x.nbytes + y.nbytes
            peer = partial(functional.max_pool2d, x, *sizes)
            yield Workload(f"max pool {name}", bind(phi.pool2d, x, *sizes), peer, moved)
            # PyTorch has kept the places of the maxima, and we find them again.
            peer = partial(
                aten.max_pool2d_with_indices_backward, dy, x, *sizes, [1, 1], False, places
            )
            ours = bind(phi.pool2d_grad, x, y, dy, *sizes)
            yield Workload(f"max pool grad {name}", ours, peer, moved + x.nbytes)
            peer = partial(functional.avg_pool2d, x, *sizes, count_include_pad=False)
            ours = bind(phi.pool2d, x, *sizes, pooling_type="avg")
            yield Workload(f"avg pool {name}", ours, peer, moved)
        peer = partial(aten.avg_pool2d_backward, dy, x, *sizes, False, False, None)
        ours = bind(phi.pool2d_grad, x, y, dy, *sizes, pooling_type="avg")
        yield Workload(f"avg pool grad {name}", ours, peer, moved)
        x = normal(8 * BATCH, 2048, 7, 7, dtype=dtype, layout=layout)
        ours = bind(phi.pool2d, x, pooling_type="avg", global_pooling=True)
        peer = partial(functional.adaptive_avg_pool2d, x, 1)
        yield Workload(f"global avg pool {layout} 7x7", ours, peer, x.nbytes)


def convolutions(dtype: torch.dtype) -> Iterator[Workload]:
    for layout in LAYOUTS:
        for inputs, outputs, size, window, stride, groups in CONVOLUTIONS:
            x = normal(BATCH, inputs, size, size, dtype=dtype, layout=layout)
            w = normal(outputs, inputs // groups, window, window, dtype=dtype, layout=layout)
            sizes = [stride] * 2, [window // 2] * 2
            name = f"{layout} {inputs}>{outputs} at {size}, {window}x{window} g{groups}"
            attrs = dict(groups=groups, exhaustive_search=True)
            peer = partial(functional.conv2d, x, w, None, *sizes, 1, groups)
            yield Workload(f"conv2d {name}", bind(phi.conv2d, x, w, *sizes, **attrs), peer)
            dy, rest = (
                torch.randn_like(peer()),
                ([1, 1], False, [0, 0], groups, [True, True, False]),
            )
            peer = partial(aten.convolution_backward, dy, x, w, None, *sizes, *rest)
            ours = bind(phi.conv2d_grad, x, w, dy, *sizes, **attrs)
            yield Workload(f"conv2d_grad {name}", ours, peer)


def products(dtype: torch.dtype) -> Iterator[Workload]:
    a, b = (normal(MATRIX_SIDE, MATRIX_SIDE, dtype=dtype) for _ in range(2))
    yield Workload(f"matmul {MATRIX_SIDE}", bind(phi.matmul, a, b), partial(torch.matmul, a, b))


def overheads(dtype: torch.dtype) -> Iterator[Workload]:
    """Calls so small that the host's share is all that counts."""
    x, w, a = (normal(*shape, dtype=dtype) for shape in ((1, 8, 8, 8), (8, 8, 3, 3), (16, 16)))
    yield Workload("tiny softmax", bind(phi.softmax, a), partial(a.softmax, -1))
    yield Workload("tiny max pool", bind(phi.pool2d, x, 2, 2), partial(torch.max_pool2d, x, 2))
    yield Workload("tiny conv2d", bind(phi.conv2d, x, w), partial(torch.conv2d, x, w))
    yield Workload("tiny matmul", bind(phi.matmul, a, a), partial(torch.matmul, a, a))


FAMILIES = {each.__name__: each for each in (softmaxes, pools, convolutions, products, overheads)}


def seconds_per_call(*jobs: Callable[[], object]) -> list[float]:
    """Medians over interleaved rounds, from the first launch until the device is idle."""

    def once(job: Callable[[], object], calls: int) -> float:
        job()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            job()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    counts = [min(int(ROUND_SECONDS / once(job, 2)) + 1, MOST_CALLS) for job in jobs]
    rounds = [list(map(once, jobs, counts)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def copy_bandwidth() -> float:
    source = normal(COPIED_BYTES // 4, dtype=torch.float32)
    return 2 * source.nbytes / seconds_per_call(partial(torch.empty_like(source).copy_, source))[0]


def difference(ours: Any, peers: Any) -> float:
    """The worst of the results, as a share of its tolerance."""
    pairs = zip(ours, peers, strict=False) if isinstance(ours, tuple) else [(ours, peers)]
    shares = [
        (torch.from_dlpack(got).float() - want).abs().max()
        / (TOLERANCES[want.dtype] * want.float().abs().max())
        for got, want in pairs
    ]
    return torch.stack(shares).max().item()


def report(workload: Workload, bandwidth: float) -> bool:
    """Prints a row, and says whether each choice of kernels gave PyTorch's result."""
    jobs = [partial(workload.ours, use_cudnn=choice) for choice in (False, True)] + [workload.ours]
    differences = [difference(job(), workload.peer()) for job in jobs]
    times = seconds_per_call(*jobs, workload.peer)
    default, peer = times[-2:]
    share = f"{workload.bytes_moved / default / bandwidth:.0%}" if workload.bytes_moved else ""
    cells = "".join(f"{seconds * 1e6:9.1f}" for seconds in times)
    print(f"{workload.name:<44}{cells}{peer / default:9.2f}{share:>11}")
    if not (agreed := all(each <= 1 for each in differences)):
        print("  DIFFERS from PyTorch, in tolerances:", *(f"{each:.3g}" for each in differences))
    return agreed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    families = parser.parse_args().only
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    phi.cuda.load()
    bandwidth = copy_bandwidth()
    print(f"{phi.backends()['cuda']}; cuDNN {torch.backends.cudnn.version()}; {torch.__version__=}")
    print("Microseconds with use_cudnn False, True and unset. The last two columns are for unset.")
    print(f"Bandwidth is a share of what a plain copy reaches here: {bandwidth / 1e9:.0f} GB/s.")
    agreed = True
    for dtype in TOLERANCES:
        print(f"\n{dtype!s:<44}{HEADINGS}")
        for family in families:
            for workload in FAMILIES[family](dtype):
                agreed &= report(workload, bandwidth)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
