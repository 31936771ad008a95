"""Times element-wise operators against PyTorch eager, for docs/elementwise.md."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import phi_kernels as phi
from phi_kernels.benchmarks.timing import Workload, measure

IMAGE, TOKENS = (1, 96, 56, 56), (128, 1536)


def workloads() -> list[Workload]:
    rng = np.random.default_rng(0)

    def row(
        name: str, ours: Callable[..., Any], theirs: Callable[..., Any], *shapes: tuple[int, ...]
    ) -> Workload:
        plain = [torch.from_numpy(rng.standard_normal(shape, np.float32)) for shape in shapes]
        if name == "sqrt":
            plain = [x.abs() for x in plain]
        layouts = {"row-major": plain}
        if len(shapes[0]) == 4:
            layouts["channels-last"] = [x.to(memory_format=torch.channels_last) for x in plain]
        arrays = [x.numpy() for x in layouts.get("channels-last", plain)]
        return Workload(
            f"{name} {', '.join('x'.join(map(str, shape)) for shape in shapes)}",
            partial(ours, *arrays),
            {layout: partial(theirs, *inputs) for layout, inputs in layouts.items()},
        )

    return [
        row("add", phi.add, torch.add, IMAGE, IMAGE),
        row("multiply", phi.multiply, torch.mul, IMAGE, (1, 96, 1, 1)),
        row("add", phi.add, torch.add, TOKENS, (1536,)),
        row("divide", phi.divide, torch.div, TOKENS, (128, 1)),
        row(
            "add + relu",
            partial(phi.fused_elementwise_add, fuse_activation="relu"),
            lambda x, y: (x + y).relu_(),
            IMAGE,
            IMAGE,
        ),
        row("clip", lambda x: phi.clip(x, 0, 6), lambda x: x.clamp(0, 6), IMAGE),
        row("scale", lambda x: phi.scale(x, 0.5), lambda x: x * 0.5, IMAGE),
        row("hardswish", phi.hardswish, functional.hardswish, IMAGE),
        row("sigmoid", phi.sigmoid, torch.sigmoid, IMAGE),
        row("tanh", phi.tanh, torch.tanh, TOKENS),
        row("erf", phi.erf, torch.erf, TOKENS),
        row("gelu", phi.gelu, functional.gelu, TOKENS),
        row("sqrt", phi.sqrt, torch.sqrt, TOKENS),
        row("pow 2", lambda x: phi.pow(x, 2), lambda x: x.pow(2), TOKENS),
        row("add", phi.add, torch.add, (1, 8), (1, 8)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    phi.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    print("| work | ours, µs | PyTorch, µs | ratio |\n| --- | --- | --- | --- |")
    with torch.inference_mode():
        for workload in workloads():
            timing = measure(workload, options.rounds)
            ours, theirs = timing.ours_ms * 1000, timing.peer_ms * 1000
            print(f"| {timing.name} | {ours:.1f} | {theirs:.1f} | {timing.ratio:.2f} |")


if __name__ == "__main__":
    main()
